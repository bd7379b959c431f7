"""Pools the cases' results at each level, and scores them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.tables import Estimates, Labels
from pacore.engine.truths import case_truth
from pacore.evaluation.answers import any_positive, consensus
from pacore.evaluation.applying import CaseResult
from pacore.evaluation.folds import group_key
from pacore.evaluation.pixels import PixelSample, at_most, on_own_mask, pooled_pixels
from pacore.evaluation.resampling import Scorer, exact_interval, intervals
from pacore.evaluation.samples import Sample, answered
from pacore.pipeline.settings import Evaluate
from pacore.reading.cells import column_key

#: The pixels that are resampled for intervals and tests, and drawn. A score itself uses them all.
RESAMPLED_PIXELS = 6000
#: The pixels that are kept, for comparing a method with others on those that they share.
_COMPARED_PIXELS = 400_000

Tested = Sequence[tuple[Case, CaseResult]]


@attrs.frozen(kw_only=True)
class Score:
    """A row of metrics.csv."""

    split: str
    metric: str
    level: str
    value: float
    low: float = np.nan
    high: float = np.nan
    n: int


@attrs.frozen(kw_only=True, eq=False)
class LevelScores:
    """The scores of one split at one level, with the rows behind them."""

    split: str
    level: str
    scores: tuple[Score, ...]
    #: Pixels are thinned to a few thousand.
    sample: Sample
    #: For labels, the counts `[true class, none and each predicted class]`, for one repeat.
    confusion: Any = None
    #: At the level of pixels, while a benchmark still has to compare its methods.
    pixels: PixelSample | None = None

    def value(self, metric: str) -> float | None:
        return next((score.value for score in self.scores if score.metric == metric), None)

    @property
    def on_own_mask(self) -> bool:
        """Whether the method itself chose the pixels that it is scored on."""
        return self.value("mask-pixels") is not None


def scorers(evaluate: Evaluate, sample: Sample) -> dict[str, Scorer]:
    """A function for each metric, and for the share of rows that were answered."""
    if sample.truth is None:  # The frames were scored one by one.
        return {name: _mean_of(column) for column, name in enumerate(evaluate.scorers)}
    return {**evaluate.scorers, "coverage": lambda predicted, _: answered(predicted).mean()}


def _mean_of(column: int) -> Scorer:
    return lambda scores, _truth: float(scores.values[:, column].mean())


def score(
    tested: Tested, groups: Mapping[str, str], evaluate: Evaluate, split: str, repeats: int = 1
) -> list[LevelScores]:
    """The scores at every level that the truth allows, the finest first."""
    levels = []
    for level, rows in pooled(tested, groups, evaluate).items():
        scored = _at_level(rows, evaluate, split, level, repeats)
        if isinstance(rows, PixelSample):
            sizes = _mask_size(tested, scored.scores[0], repeats)
            kept = at_most(rows, _COMPARED_PIXELS)
            scored = attrs.evolve(scored, scores=(*scored.scores, *sizes), pixels=kept)
        levels.append(scored)
    if levels and levels[0].confusion is not None:
        _note_strange_classes(levels[0])
        _note_unanswered_classes(levels[0])
    return levels


def _at_level(
    rows: Sample, evaluate: Evaluate, split: str, level: str, repeats: int
) -> LevelScores:
    whole = on_own_mask(rows) if isinstance(rows, PixelSample) else rows
    sample = whole.thinned(RESAMPLED_PIXELS) if isinstance(rows, PixelSample) else rows
    functions, (predicted, truth) = scorers(evaluate, sample), whole.pair()
    with located("[evaluate]"):
        values = [float(function(predicted, truth)) for function in functions.values()]
    are_shares = level != "pixel" and isinstance(truth, Labels)
    bounds = intervals(list(functions.values()), sample, shares=are_shares)
    count, scores = len(predicted.values) // (1 if rows.units is not None else repeats), []
    for (name, function), value, (low, high) in zip(functions.items(), values, bounds, strict=True):
        if getattr(function, "is_count", False):
            scale = len(whole) / len(sample) / repeats
            value, low, high = value / repeats, low * scale, high * scale
        elif low == high in (0, 1) and are_shares:
            low, high = (low, high) if name == "coverage" else exact_interval(function, sample, low)
        ends = {"low": float(np.minimum(low, value)), "high": float(np.maximum(high, value))}
        scores.append(Score(split=split, metric=name, level=level, value=value, n=count, **ends))
    confusion = predicted.confusion(truth) if isinstance(truth, Labels) else None
    confusion = confusion if confusion is None or repeats == 1 else confusion / repeats
    return LevelScores(
        split=split, level=level, scores=tuple(scores), sample=sample, confusion=confusion
    )


def _mask_size(tested: Tested, like: Score, repeats: int) -> list[Score]:
    """How many of the pixels with truth lie in the method's mask, if it has one."""
    pixels = [result.pixels for _, result in tested if result.pixels]
    marked, masked = sum(each.marked for each in pixels), sum(each.masked for each in pixels)
    if not marked:
        return []
    like = attrs.evolve(like, low=np.nan, high=np.nan)
    return [
        attrs.evolve(like, metric="mask-coverage", value=masked / marked, n=marked // repeats),
        attrs.evolve(like, metric="mask-pixels", value=masked // repeats),
    ]


def _note_strange_classes(scored: LevelScores) -> None:
    strange = scored.confusion[:, 1:].any(axis=0) & ~scored.confusion.any(axis=1)
    if names := [repr(scored.sample.truth.classes[n]) for n in np.flatnonzero(strange).tolist()]:
        note(
            f"Some rows were called {', '.join(names)}, which no truth is. They are wrong in "
            "accuracy, but count as negatives in specificity. Check the classes' names."
        )


def _note_unanswered_classes(scored: LevelScores) -> None:
    """A few such cases, as healthy ones without a mask, halve a mean over the classes."""
    silent = scored.confusion[:, 1:].sum(axis=1) == 0
    lost = np.flatnonzero(silent & (scored.confusion[:, 0] > 0)).tolist()
    if lost and not silent.all():
        names = " or ".join(repr(scored.sample.truth.classes[n]) for n in lost)
        note(
            f"Nothing that is truly {names} got an answer. It counts as wrong, and weighs as much "
            "as any other class in a mean over the classes. If the method is not meant for those "
            "cases, leave them out of the manifest."
        )


def first_metric(evaluate: Evaluate, sample: Sample) -> tuple[str, Scorer, int]:
    """The name and function of the metric that ranks, and 1 if higher is better or else -1."""
    name, function = next(iter(scorers(evaluate, sample).items()))
    return name, function, 1 if evaluate.scorers[name].higher_is_better else -1


def pooled(tested: Tested, groups: Mapping[str, str], evaluate: Evaluate) -> dict[str, Sample]:
    """A sample for each level."""
    if not evaluate.scorers:
        return {}
    numbers = {group: number for number, group in enumerate(sorted(set(groups.values())))}
    number = {case.id: numbers[groups[case.id]] for case, _ in tested}
    found: dict[str, Sample | None] = {
        "pixel": pooled_pixels([(c.id, number[c.id], r.pixels) for c, r in tested if r.pixels])
    }
    if frames := [(row, number[case.id]) for case, result in tested for row in result.frame_scores]:
        values, owners = zip(*frames, strict=True)
        table = Estimates(values=np.array(values), names=evaluate.scorers)
        found["pixel"] = Sample(predicted=table, truth=None, groups=np.array(owners))
    known = [(c, r.answer, truth) for c, r in tested if (truth := case_truth(c, r.kind))]
    if known:
        cases, answers, truths = zip(*known, strict=True)
        by_case = found["case"] = Sample.of(answers, truths, groups=[number[c.id] for c in cases])
        for column, rule in evaluate.levels.items():
            if any(units := [group_key(case.row.get(column_key(column), "")) for case in cases]):
                found[column] = _by_unit(by_case, cases, units, rule, str(evaluate.positive))
    return {level: sample for level, sample in found.items() if sample}


def _by_unit(
    sample: Sample, cases: Sequence[Case], units: Sequence[str], rule: str, positive: str
) -> Sample:
    if (rule == "mean") != isinstance(sample.truth, Estimates):
        raise InputError(
            '[evaluate]: a level of "mean" suits estimates; "any" and "majority", labels.'
        )
    named = np.flatnonzero([bool(unit) for unit in units])
    if rule == "mean":
        return attrs.evolve(sample, units=np.unique(units, return_inverse=True)[1]).select(named)
    # Within a group, since every patient may have a "left" and a "right". A case that is scored
    # again, by another fold or in another repeat, joins the others' next turn.
    members, turns = defaultdict(list), Counter[str]()
    for row in named.tolist():
        turns[cases[row].id] += 1
        members[sample.groups[row], units[row], turns[cases[row].id]].append(row)

    def answer(labels: Labels) -> Any:
        return any_positive(labels, positive) if rule == "any" else consensus(labels)

    parts = [sample.select(np.array(rows)) for rows in members.values()]
    with located("[evaluate]: positive"):
        answers, truths = ([answer(part.pair()[side]) for part in parts] for side in (0, 1))
    return Sample.of(answers, truths, groups=[group for group, *_ in members])
