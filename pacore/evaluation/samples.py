"""Predictions beside their truth, pooled over cases."""

from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.names import ordered_classes
from pacore.data.tables import Estimates, Labels

Answers: TypeAlias = Labels | Estimates


def stack(tables: Sequence[Any], classes: tuple[str, ...] | None = None) -> Any:
    """The rows of several `Labels` or `Estimates`, end to end."""
    if isinstance(tables[0], Labels):
        classes = _classes(tables) if classes is None else classes
        tables = [table.renumbered(classes) for table in tables]
        return Labels(classes=classes, **_columns(tables, "values", "scores"))
    named = next((table for table in tables if answered(table).any()), tables[0])
    return Estimates(names=named.names, **_columns(tables, "values", "low", "high"))


def _classes(tables: Sequence[Labels]) -> tuple[str, ...]:
    return ordered_classes(dict.fromkeys(name for table in tables for name in table.classes))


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
    return Estimates(names=estimates.names[:1], rows=estimates.rows, **firsts)


def unanswered(like: Answers, count: int) -> Any:
    if isinstance(like, Labels):
        return Labels(values=np.zeros(count, np.uint8), classes=like.classes)
    return Estimates(values=np.full((count, 1), np.nan), names=like.names[:1])


def answered(table: Answers) -> Array:
    return table.values > 0 if isinstance(table, Labels) else np.isfinite(table.values[:, 0])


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

    def __len__(self) -> int:
        return len(self.groups)

    @classmethod
    def of(cls, predicted: Sequence[Any], truth: Sequence[Any], **columns: Any) -> Self:
        """From tables end to end, which then share one list of classes."""
        classes = _classes([*predicted, *truth]) if isinstance(truth[0], Labels) else None
        return cls(
            predicted=stack(predicted, classes),
            truth=None if truth[0] is None else stack(truth, classes),
            **{name: np.asarray(values) for name, values in columns.items()},
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        each = [part._columns() for part in parts]
        columns = {name: np.concatenate([own[name] for own in each]) for name in each[0]}
        return cls.of([p.predicted for p in parts], [p.truth for p in parts], **columns)

    def _columns(self) -> dict[str, Array]:
        fields = attrs.asdict(self, recurse=False).items()
        return {name: values for name, values in fields if isinstance(values, np.ndarray)}

    def select(self, rows: Array) -> Self:
        columns = {name: values[rows] for name, values in self._columns().items()}
        truth = None if self.truth is None else self.truth.select(rows)
        return type(self)(predicted=self.predicted.select(rows), truth=truth, **columns)

    def thinned(self, limit: int) -> "Sample":
        """At most `limit` rows, which keep the share of each group, truth and prediction."""
        plain = Sample(predicted=self.predicted, truth=self.truth, groups=self.groups)
        if len(self) <= limit:
            return plain
        keys = [table.values.reshape(len(self), -1)[:, 0] for table in self.pair()]
        order = np.lexsort([*keys, self.groups])
        return plain.select(order[((np.arange(limit) + 0.5) * len(order) / limit).astype(int)])

    def pair(self) -> tuple[Any, Any]:
        """(predicted, truth), as a metric takes them."""
        if self.units is None:
            return self.predicted, self.truth
        _, unit, counts = np.unique(self.units, return_inverse=True, return_counts=True)

        def means(table: Estimates) -> Estimates:
            values = np.bincount(unit, table.values[:, 0]) / counts
            return Estimates(values=values[:, None], names=table.names[:1])

        return means(self.predicted), means(self.truth)
