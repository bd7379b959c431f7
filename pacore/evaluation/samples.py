"""Predictions beside their truth, pooled over cases."""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.rows import Estimates, Labels
from pacore.reading.truth import ordered_classes

Answers: TypeAlias = Labels | Estimates

_MAX_ROWS = 2_200_000


def stack(tables: Sequence[Any], classes: tuple[str, ...] | None = None) -> Any:
    """The rows of several `Labels` or `Estimates`, end to end."""
    if isinstance(tables[0], Labels):
        if classes is None:
            classes = ordered_classes(name for table in tables for name in table.classes)
        tables = [table.renumbered(classes) for table in tables]
        return Labels(classes=classes, **_columns(tables, "values", "scores"))
    return Estimates(names=tables[0].names, **_columns(tables, "values", "low", "high"))


def _columns(tables: Sequence[Any], *names: str) -> dict[str, Any]:
    columns = {}
    for name in names:
        parts = [getattr(table, name) for table in tables]
        if like := [part for part in parts if part is not None][:1]:
            shapes = [(len(table.values), *like[0].shape[1:]) for table in tables]
            filled = [
                np.full(shape, np.nan, np.float32) if part is None else part
                for part, shape in zip(parts, shapes, strict=True)
            ]
            columns[name] = np.concatenate(filled)
    return columns


def first_quantity(estimates: Estimates) -> Estimates:
    columns = {name: getattr(estimates, name) for name in ("values", "low", "high")}
    firsts = {name: values[:, :1] for name, values in columns.items() if values is not None}
    return attrs.evolve(estimates, names=estimates.names[:1], **firsts)


def unanswered(like: Answers, count: int) -> Any:
    if isinstance(like, Labels):
        return Labels(values=np.zeros(count, np.uint8), classes=like.classes)
    return Estimates(values=np.full((count, 1), np.nan), names=like.names[:1])


def answered(table: Answers) -> Array:
    return table.values > 0 if isinstance(table, Labels) else np.isfinite(table.values[:, 0])


def consensus(table: Answers) -> Any:
    """One row for many: the commonest class with the mean scores, or the median."""
    table = table.select(answered(table))
    if len(table.values) == 0:
        return unanswered(table, 1)
    if isinstance(table, Labels):
        scores = None if table.scores is None else table.scores.mean(axis=0, keepdims=True)
        commonest = [np.bincount(table.values).argmax()]
        return Labels(values=commonest, classes=table.classes, scores=scores)
    columns = _columns([table], "values", "low", "high")
    medians = {name: np.median(values, axis=0, keepdims=True) for name, values in columns.items()}
    return Estimates(names=table.names, **medians)


def in_words(answer: Answers) -> str | float:
    """One row's class or value, or "none"."""
    if not answered(answer)[0]:
        return "none"
    value = answer.values.flat[0].item()
    return answer.classes[value - 1] if isinstance(answer, Labels) else float(f"{value:.7g}")


def any_positive(labels: Labels, positive: str) -> Labels:
    """One row for many: positive if any is, and negative only if every row was answered."""
    number = labels.number(positive)
    verdict = consensus(labels) if labels.values.all() else unanswered(labels, 1)
    values = np.array([number]) if number in labels.values else verdict.values
    scores = labels.scores
    if scores is not None:
        scores = scores[[np.nan_to_num(scores[:, number - 1], nan=-np.inf).argmax()]]
    return Labels(values=values, classes=labels.classes, scores=scores)


@attrs.define
class Reservoir:
    """Rows from a stream of tables. Past a limit it keeps every few, so that memory stays flat."""

    parts: list[tuple[Any, ...]] = attrs.field(factory=list)
    #: One row in so many is kept.
    stride: int = 1

    def add(self, chosen: Array, *tables: Answers) -> None:
        """The `chosen` rows of tables that go together."""
        rows = np.flatnonzero(chosen)[:: self.stride]
        self.parts.append(tuple(table.select(rows) for table in tables))
        while sum(len(part[0].values) for part in self.parts) > _MAX_ROWS:
            self.parts, self.stride = self.at_stride(3 * self.stride), 3 * self.stride

    def at_stride(self, stride: int) -> list[tuple[Any, ...]]:
        step = stride // self.stride
        if step == 1:
            return self.parts
        return [tuple(t.select(np.arange(0, len(t.values), step)) for t in p) for p in self.parts]


@attrs.frozen(kw_only=True, eq=False)
class Sample:
    """Rows to score."""

    predicted: Any
    #: None where `predicted` holds scores that were taken frame by frame.
    truth: Any
    #: `[row]`: the number of its group.
    groups: Array
    #: `[row]`: where given, the rows of each unit are averaged before they are scored.
    units: Array | None = None

    @classmethod
    def of(cls, pairs: Sequence[tuple[Any, Any]], groups: Sequence[int]) -> Self:
        """From (predicted, truth) tables, which then share one list of classes."""
        classes = None
        if isinstance(pairs[0][1], Labels):
            classes = ordered_classes(name for pair in pairs for t in pair for name in t.classes)
        predicted, truth = (stack(tables, classes) for tables in zip(*pairs, strict=True))
        sizes = [len(pair[1].values) for pair in pairs]
        return cls(
            predicted=predicted, truth=truth, groups=np.repeat(np.array(groups, np.int32), sizes)
        )

    def select(self, rows: Array) -> Self:
        return attrs.evolve(
            self,
            predicted=self.predicted.select(rows),
            truth=self.truth and self.truth.select(rows),
            groups=self.groups[rows],
            units=None if self.units is None else self.units[rows],
        )

    def thinned(self, limit: int) -> Self:
        """At most `limit` rows, which keep the share of each group, truth and prediction."""
        if len(self.groups) <= limit or self.truth is None:
            return self
        keys = [
            table.values.reshape(len(self.groups), -1)[:, 0]
            for table in (self.predicted, self.truth)
        ]
        order = np.lexsort([*keys, self.groups])
        return self.select(order[((np.arange(limit) + 0.5) * len(order) / limit).astype(int)])

    def pair(self) -> tuple[Any, Any]:
        """(predicted, truth), as a metric takes them."""
        if self.units is None:
            return self.predicted, self.truth
        _, unit, counts = np.unique(self.units, return_inverse=True, return_counts=True)

        def means(table: Estimates) -> Estimates:
            values = np.bincount(unit, table.values[:, 0]) / counts
            return Estimates(values=values[:, None], names=table.names[:1])

        return means(self.predicted), means(self.truth)
