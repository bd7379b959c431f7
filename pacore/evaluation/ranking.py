"""The order of a benchmark's methods, and whether they really differ."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, groupby

import attrs
import numpy as np

from pacore.evaluation.pixels import on_shared_pixels
from pacore.evaluation.resampling import difference_interval, holm, paired_p_value
from pacore.evaluation.result import Comparison, MethodResult
from pacore.evaluation.samples import Sample
from pacore.evaluation.scores import RESAMPLED_PIXELS, first_metric

_MAX_TESTED = 12


def on_one_level(rows: Sequence[MethodResult]) -> list[MethodResult]:
    """The rows, each with its scores at the finest level that all have put first."""
    levels = [
        [at.level for at in row.scored if at.split == "test"] for row in rows if row.at("test")
    ]
    shared = next((each for own in levels for each in own if all(each in o for o in levels)), None)
    return [
        attrs.evolve(row, scored=sorted(row.scored, key=lambda at: (at.split, at.level != shared)))
        for row in rows
    ]


def leaderboard(rows: Sequence[MethodResult]) -> list[MethodResult]:
    """The contenders, by how many others each beats on the same rows. A tie goes to the wider mask.

    After them comes the best setting of each long sweep that chose none, and what has no score.
    """
    contenders = [row for row in rows if row.contends and math.isfinite(_merit(row))]
    wins = Counter[MethodResult]()
    for first, second in combinations(contenders, 2):
        if pair := _Pair.of(first, second):
            wins[first] += pair.lead
            wins[second] -= pair.lead
    contenders.sort(key=lambda row: (-wins[row], -_mask_pixels(row), -_merit(row)))
    others = []
    for _, group in groupby(rows, key=lambda row: row.method):
        settings = list(group)
        own = [row for row in settings if row.contends] or [max(settings, key=_merit)]
        others += [row for row in own if row not in contenders]
    return contenders + sorted(others, key=lambda row: -_merit(row))


def compare(leaders: Sequence[MethodResult]) -> list[Comparison]:
    """Every pair of the leading contenders."""
    tested = [row for row in leaders if row.contends and row.at("test")][:_MAX_TESTED]
    pairs = [pair for two in combinations(tested, 2) if (pair := _Pair.of(*two))]
    # Enough swaps that a p-value can still be below 0.05 once it is corrected.
    p_values = [pair.p_value(max(1024, 25 * len(pairs))) for pair in pairs]
    return [
        Comparison(
            first=pair.first.label,
            second=pair.second.label,
            metric=next(iter(pair.first.pipeline.evaluate.scorers)),
            difference=pair.difference,
            **pair.interval(),
            p=p,
            p_holm=float(corrected),
            level=pair.level,
            n=pair.count,
        )
        for pair, p, corrected in zip(pairs, p_values, holm(p_values), strict=True)
    ]


def _merit(row: MethodResult) -> float:
    """The first held-out score, signed so that higher is better."""
    if (held_out := row.at("test")) is None or math.isnan(value := held_out.scores[0].value):
        return -math.inf
    return first_metric(row.pipeline.evaluate, held_out.sample)[2] * value


def _mask_pixels(row: MethodResult) -> float:
    held_out = row.at("test")
    size = held_out.value("mask-pixels") if held_out else None
    return math.inf if size is None else size


@attrs.frozen
class _Pair:
    """Two methods on the same rows."""

    first: MethodResult
    second: MethodResult
    level: str
    count: int
    difference: float
    #: Thinned, where they are pixels.
    samples: tuple[Sample, Sample]

    @classmethod
    def of(cls, first: MethodResult, second: MethodResult) -> "_Pair | None":
        """At the finest level at which the two have rows in common, if there is one."""
        for one in (at for at in first.scored if at.split == "test"):
            other = second.at("test", one.level)
            if other is None or type(one.sample.truth) is not type(other.sample.truth):
                continue
            if not (one.on_own_mask or other.on_own_mask):
                gap = one.scores[0].value - other.scores[0].value
                return cls(
                    first, second, one.level, one.scores[0].n, gap, (one.sample, other.sample)
                )
            if one.pixels and other.pixels and (both := on_shared_pixels(one.pixels, other.pixels)):
                _, scorer, _ = first_metric(first.pipeline.evaluate, one.sample)
                gap = float(scorer(*both[0].pair()) - scorer(*both[1].pair()))
                thinned = both[0].thinned(RESAMPLED_PIXELS), both[1].thinned(RESAMPLED_PIXELS)
                return cls(first, second, one.level, len(both[0]), gap, thinned)
        return None

    @property
    def lead(self) -> int:
        """1 if the first is better, -1 if the second is, and else 0."""
        _, _, sign = first_metric(self.first.pipeline.evaluate, self.samples[0])
        return sign * int(np.sign(np.nan_to_num(round(self.difference, 12))))

    def interval(self) -> dict[str, float]:
        """The `low` and `high` end of that of the difference."""
        _, scorer, _ = first_metric(self.first.pipeline.evaluate, self.samples[0])
        low, high = difference_interval(scorer, *self.samples)
        # The samples may be thinned, or hold repeats.
        scale = self.count / len(self.samples[0]) if getattr(scorer, "is_count", False) else 1
        return {
            "low": min(scale * low, self.difference),
            "high": max(scale * high, self.difference),
        }

    def p_value(self, swaps: int) -> float:
        _, scorer, _ = first_metric(self.first.pipeline.evaluate, self.samples[0])
        return paired_p_value(scorer, *self.samples, swaps)
