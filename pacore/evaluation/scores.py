"""Pools the cases' evidence at each level, and scores it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.rows import Estimates, Labels, Rows
from pacore.engine import truths
from pacore.evaluation import samples
from pacore.evaluation.evidence import Evidence
from pacore.evaluation.resampling import Scorer, intervals, with_exact_bound
from pacore.evaluation.samples import Sample
from pacore.pipeline.settings import Evaluate
from pacore.reading.cells import column_key

#: Rows that are kept for intervals, paired tests and plots. A score itself uses them all.
_KEPT_ROWS = 6000

Judged = Sequence[tuple[Case, Evidence]]


@attrs.frozen(kw_only=True)
class Score:
    """A row of metrics.csv."""

    split: str
    metric: str
    level: str
    value: float
    low: float
    high: float
    n: int


@attrs.frozen(kw_only=True, eq=False)
class Scored:
    """One split at one level."""

    split: str
    level: str
    scores: tuple[Score, ...]
    #: Thinned to a few thousand rows.
    sample: Sample
    #: For labels, the counts `[true class, none and each predicted class]` of all rows.
    confusion: Any = None


def scorers(evaluate: Evaluate, sample: Sample) -> dict[str, Scorer]:
    """A function for each metric, and for the share of rows that were answered."""
    if sample.truth is None:  # The frames were scored one by one.
        return {name: _mean_of(column) for column, name in enumerate(evaluate.scorers)}
    return {**evaluate.scorers, "coverage": lambda predicted, _: samples.answered(predicted).mean()}


def _mean_of(column: int) -> Scorer:
    return lambda scores, _truth: float(scores.values[:, column].mean())


def score(
    judged: Judged, groups: Mapping[str, str], evaluate: Evaluate, split: str
) -> list[Scored]:
    """The scores at every level that the truth allows, the finest first."""
    results = []
    for level, sample in pooled(judged, groups, evaluate).items():
        functions, (predicted, truth) = scorers(evaluate, sample), sample.pair()
        thinned = sample.thinned(_KEPT_ROWS)
        with located("[evaluate]"):
            values = [float(function(predicted, truth)) for function in functions.values()]
        bounds = intervals(list(functions.values()), thinned, values)
        if level != "pixel" and isinstance(truth, Labels):
            for index, metric in enumerate(evaluate.scorers.values()):
                bounds[index] = with_exact_bound(metric, thinned, bounds[index])
        rows = len(predicted.values)
        scores = tuple(
            Score(split=split, metric=name, level=level, value=value, low=low, high=high, n=rows)
            for name, value, (low, high) in zip(functions, values, bounds, strict=True)
        )
        if level == "pixel" and (marked := sum(evidence.marked for _, evidence in judged)):
            share = sum(evidence.reached for _, evidence in judged) / marked
            scores += (
                attrs.evolve(
                    scores[0],
                    metric="mask-coverage",
                    value=share,
                    low=np.nan,
                    high=np.nan,
                    n=marked,
                ),
            )
        confusion = predicted.confusion(truth) if isinstance(truth, Labels) else None
        results.append(
            Scored(split=split, level=level, scores=scores, sample=thinned, confusion=confusion)
        )
    if results and (finest := results[0]).confusion is not None:
        _note_strange_classes(finest.confusion, finest.sample.truth.classes)
    return results


def _note_strange_classes(confusion: Array, classes: Sequence[str]) -> None:
    strange = confusion[:, 1:].any(axis=0) & ~confusion.any(axis=1)
    if names := [repr(classes[index]) for index in np.flatnonzero(strange).tolist()]:
        note(
            f"Some rows were called {', '.join(names)}, which no truth is. They are wrong in "
            "accuracy, but count as negatives in specificity. Check the classes' names."
        )


def first_score(judged: Judged, groups: Mapping[str, str], evaluate: Evaluate) -> float:
    """The first metric at the finest level, signed so that higher is better."""
    for sample in pooled(judged, groups, evaluate).values():
        function = next(iter(scorers(evaluate, sample).values()))
        return better_sign(evaluate) * float(function(*sample.pair()))
    return np.nan


def better_sign(evaluate: Evaluate) -> int:
    return 1 if next(iter(evaluate.scorers.values())).higher_is_better else -1


def pooled(judged: Judged, groups: Mapping[str, str], evaluate: Evaluate) -> dict[str, Sample]:
    """A sample for each level."""
    if not evaluate.scorers:
        return {}
    numbers = {group: number for number, group in enumerate(sorted(set(groups.values())))}

    def number(case: Case) -> int:
        return numbers[groups[case.id]]

    cases = [
        (case, (evidence.answer, truth))
        for case, evidence in judged
        if (truth := _case_truth(case, evidence))
    ]
    found = {"pixel": _frames(judged, number, evaluate) or _pixels(judged, number)}
    if cases:
        by_case = found["case"] = Sample.of([p for _, p in cases], [number(c) for c, _ in cases])
        # A training case is judged once by each fold, and each fold's verdicts stand alone.
        counters: dict[str, Iterator[int]] = defaultdict(count)
        turns = [next(counters[case.id]) for case, _ in cases]
        for column, rule in evaluate.levels.items():
            units = [case.row.get(column_key(column), "") for case, _ in cases]
            if any(units):
                found[column] = _by_unit(by_case, units, turns, rule, str(evaluate.positive))
    return {level: sample for level, sample in found.items() if sample and len(sample.groups)}


def _case_truth(case: Case, evidence: Evidence) -> Any:
    spread = {Labels: truths.case_labels, Estimates: truths.case_values}.get(evidence.kind)
    return spread and spread(case, Rows(frames=1))


def _frames(judged: Judged, number: Callable[[Case], int], evaluate: Evaluate) -> Sample | None:
    rows = [(row, number(case)) for case, evidence in judged for row in evidence.frame_scores]
    if not rows:
        return None
    values, groups = zip(*rows, strict=True)
    table = Estimates(values=np.array(values), names=evaluate.scorers)
    return Sample(predicted=table, truth=None, groups=np.array(groups))


def _pixels(judged: Judged, number: Callable[[Case], int]) -> Sample | None:
    stride = max((evidence.pixels.stride for _, evidence in judged), default=1)
    pairs = [
        (pair, number(case)) for case, each in judged for pair in each.pixels.at_stride(stride)
    ]
    if not pairs:
        return None
    # A target that the mask misses counts as one of the usual size, all of it unanswered.
    found = sum(evidence.found for _, evidence in judged)
    usual_size = max(1, round(sum(len(truth.values) for (_, truth), _ in pairs) / max(1, found)))
    like = pairs[0][0][0]
    for case, evidence in judged:
        for targets in evidence.missed:
            truth = targets.select(np.repeat(np.arange(len(targets.values)), usual_size))
            pairs.append(((samples.unanswered(like, len(truth.values)), truth), number(case)))
    return Sample.of(*zip(*pairs, strict=True))


def _by_unit(
    cases: Sample, units: Sequence[str], turns: Sequence[int], rule: str, positive: str
) -> Sample:
    if (rule == "mean") != isinstance(cases.truth, Estimates):
        raise InputError(
            '[evaluate]: a level of "mean" suits estimates; "any" and "majority", labels.'
        )
    named = np.flatnonzero([bool(unit) for unit in units])
    if rule == "mean":
        return attrs.evolve(cases, units=np.unique(units, return_inverse=True)[1]).select(named)
    # Within a group, since every patient may have a "left" and a "right".
    members = defaultdict(list)
    for row in named.tolist():
        members[cases.groups[row], units[row], turns[row]].append(row)

    def verdict(labels: Labels) -> Any:
        return (
            samples.any_positive(labels, positive) if rule == "any" else samples.consensus(labels)
        )

    parts = [cases.select(np.array(rows)) for rows in members.values()]
    with located("[evaluate]: positive"):
        pairs = [(verdict(part.predicted), verdict(part.truth)) for part in parts]
    return Sample.of(pairs, [group for group, *_ in members])
