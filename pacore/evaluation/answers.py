"""One answer for many rows: for a map, for a case, for an organ."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.tables import Estimates, Labels
from pacore.evaluation.samples import Answers, answered, stack, unanswered
from pacore.pipeline.settings import Evaluate

#: A map with a smaller share of answered pixels has no answer as a whole.
_LEAST_ANSWERED = 0.05
_MAX_ROWS = 2_200_000


@attrs.define
class Vote:
    """The answer of all the rows that are added, a block at a time."""

    _evaluate: Evaluate
    #: The rows of each class, and those of none.
    counts: Counter[str] = attrs.field(factory=Counter)
    _is_map: bool = False
    _rows: int = 0
    _answered: int = 0
    #: One answered row in `_stride` is kept, so that memory stays flat.
    _kept: list[Answers] = attrs.field(factory=list)
    _stride: int = 1
    _has_patch: bool = False
    #: The last lines of positive pixels, since a patch may lie across two strips.
    _edge: Array | None = None

    def add(self, table: Answers, *, continues: bool = False) -> None:
        """`continues` says that the table is the next strip of the same frame."""
        self._is_map, rows = table.rows.shape is not None, np.flatnonzero(answered(table))
        self._rows += len(table.values)
        self._answered += len(rows)
        self._kept.append(table.select(rows[:: self._stride]))
        if self._answered > _MAX_ROWS * self._stride:
            self._kept = [t.select(np.arange(0, len(t.values), 3)) for t in self._kept]
            self._stride *= 3
        if isinstance(table, Labels):
            counts = np.bincount(table.values, minlength=len(table.classes) + 1).tolist()
            self.counts.update(dict(zip(table.classes, counts[1:], strict=True)))
            self.counts["none"] += counts[0]
            if self._is_map and "any" in self._evaluate.levels.values() and not self._has_patch:
                self._look_for_patch(table, continues)

    def _look_for_patch(self, labels: Labels, continues: bool) -> None:
        from scipy.ndimage import label

        least = self._evaluate.patch_pixels
        for found in labels.marked(str(self._evaluate.positive)).values:
            if continues and self._edge is not None:
                found = np.concatenate([self._edge, found])
            self._edge = found[-least:]
            self._has_patch |= np.bincount(label(found)[0][found]).max(initial=0) >= least

    def answer(self) -> Any:
        """One row."""
        table = stack(self._kept, getattr(self._kept[0], "classes", None))
        if self._has_patch:
            number = table.number(str(self._evaluate.positive))
            patch = consensus(table.select(table.values == number))
            return attrs.evolve(patch, values=np.array([number]))
        if self._is_map and self._answered < _LEAST_ANSWERED * self._rows:
            return unanswered(table, 1)
        return consensus(table)

    def shares(self) -> dict[str, float]:
        """Of each class among the rows; a single row has none."""
        several = self._rows > 1 or (self._is_map and self._rows)
        return {name: count / self._rows for name, count in self.counts.items()} if several else {}


def consensus(table: Answers) -> Any:
    """One row for many: the commonest class with the mean scores, or the median.

    The scores break a tie, as between a patient's two pictures.
    """
    if not (chosen := answered(table)).any():
        return unanswered(table, 1)
    if len(chosen) == 1:
        return table
    table = table if chosen.all() else table.select(chosen)
    if isinstance(table, Labels):
        scores = None if table.scores is None else table.scores.mean(axis=0, keepdims=True)
        votes = np.bincount(table.values)
        tied = np.flatnonzero(votes == votes.max())
        likeliest = 0 if scores is None else scores[0, tied - 1].argmax()
        return Labels(values=tied[[likeliest]], classes=table.classes, scores=scores)
    columns = {name: getattr(table, name) for name in ("values", "low", "high")}
    medians = {k: np.median(v, axis=0, keepdims=True) for k, v in columns.items() if v is not None}
    return Estimates(names=table.names, **medians)


def any_positive(labels: Labels, positive: str) -> Labels:
    """One row for many: positive if any is, and negative only if every row was answered."""
    number = labels.number(positive)
    otherwise = consensus(labels) if labels.values.all() else unanswered(labels, 1)
    values = np.array([number]) if number in labels.values else otherwise.values
    scores = labels.scores
    if scores is not None:
        known = np.where(labels.values > 0, scores[:, number - 1], np.nan)
        scores = scores[[np.nan_to_num(known, nan=-np.inf).argmax()]]
    return Labels(values=values, classes=labels.classes, scores=scores)


def in_words(answer: Answers) -> str | float:
    """One row's class or value, or "none"."""
    if not answered(answer)[0]:
        return "none"
    value = answer.values.flat[0].item()
    return answer.classes[value - 1] if isinstance(answer, Labels) else float(f"{value:.7g}")


def certainty(answers: Sequence[Answers]) -> dict[str, Array]:
    """Columns for rows of answers: each class's probability or score, or an interval's ends."""
    table = stack(answers)
    if isinstance(table, Estimates):
        ends = {"low": table.low, "high": table.high}
        return {name: values[:, 0] for name, values in ends.items() if values is not None}
    if table.scores is None:
        return {}
    chances = table.probabilities
    kind, columns = ("score", table.scores) if chances is None else ("probability", chances)
    columns = np.where((table.values[:, None] > 0) & np.isfinite(columns), columns, np.nan)
    return {f"{kind}_{name}": each for name, each in zip(table.classes, columns.T, strict=True)}
