"""Which rows of a benchmark contend, in what order, and whether they really differ."""

import math
from collections.abc import Sequence
from itertools import combinations, groupby

import attrs

from pacore.evaluation.resampling import holm, paired_p_value
from pacore.evaluation.result import Comparison, MethodResult
from pacore.evaluation.scores import better_sign, scorers

CHOSEN = "chosen"
_FEW_SETTINGS = 5
_MAX_COMPARED = 12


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


def merit(row: MethodResult) -> float:
    """The first held-out score, signed so that higher is better."""
    held_out = row.at("test")
    value = held_out.scores[0].value if held_out else math.nan
    return -math.inf if math.isnan(value) else better_sign(row.pipeline.evaluate) * value


def leaderboard(rows: Sequence[MethodResult]) -> list[tuple[MethodResult, bool]]:
    """The rows to show, best first, each with whether it was picked by its own test score.

    A sweep is represented by its chosen row, or by all its settings if they are few.
    """
    shown = []
    for _, group in groupby(rows, key=lambda row: row.method):
        settings = list(group)
        if chosen := [row for row in settings if row.setting == CHOSEN]:
            shown.append((chosen[0], False))
        elif len(settings) <= _FEW_SETTINGS:
            shown += [(row, False) for row in settings]
        else:
            shown.append((max(settings, key=merit), True))
    return sorted(shown, key=lambda pair: -merit(pair[0]))


def compare(rows: Sequence[MethodResult]) -> list[Comparison]:
    """Every pair of the leading rows that were not picked by their test scores."""
    fair = [(row, at) for row, peeked in leaderboard(rows) if not peeked and (at := row.at("test"))]
    tested = []
    for (first, one), (second, other) in combinations(fair[:_MAX_COMPARED], 2):
        if one.level == other.level and type(one.sample.truth) is type(other.sample.truth):
            name, scorer = next(iter(scorers(first.pipeline.evaluate, one.sample).items()))
            difference = one.scores[0].value - other.scores[0].value
            p = paired_p_value(scorer, one.sample, other.sample)
            tested.append((first.label, second.label, name, difference, p))
    return [
        Comparison(
            first=first, second=second, metric=name, difference=gap, p=p, p_holm=float(fixed)
        )
        for (first, second, name, gap, p), fixed in zip(
            tested, holm([t[-1] for t in tested]), strict=True
        )
    ]
