"""What a stage learns from."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from pacore.base.arguments import ArgumentError
from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.data.tables import Estimates, Features, Labels

_COLUMNS = {Labels: " with a `label` or `truth`", Estimates: " with a `value`", None: ""}


@attrs.frozen(kw_only=True, eq=False)
class Example:
    """One training case, or one block of frames from a long one."""

    #: The stage's arguments, by name.
    inputs: Mapping[str, Any]
    #: Of the type that the stage `learns_from`, or none. `Labels` and `Estimates` lie on the rows
    #: of its input: for an image, on every pixel if there is pixel truth, and else one to a frame.
    truth: Any = None
    group: str = ""
    #: The case's row of the manifest.
    columns: Mapping[str, str] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True, eq=False)
class TrainingSet:
    """Usable feature rows from many examples, with their truth."""

    #: `[row, feature]`
    values: Array
    #: `[row]`: an index into `classes` (from 0), or the true value, or 0 if no truth was asked for.
    truth: Array
    #: `[row]`: a number for each group.
    groups: Array
    #: The classes that occur.
    classes: tuple[str, ...]
    names: tuple[str, ...]
    wavelengths_nm: Array | None


def gather(
    examples: Iterable[Example],
    truth: type[Labels] | type[Estimates] | None = None,
    *,
    max_rows: int = 20_000,
    min_classes: int = 2,
) -> TrainingSet:
    """Stream the examples' feature rows into a seeded sample, so that memory stays bounded.

    With `truth`, only rows that have that kind of truth are kept. `max_rows` holds for each class.
    The result has `values[row, feature]`, and for each row its `truth` and a number for its group
    in `groups`. A class is given as an index into `classes`, which counts from 0.
    """
    random = np.random.default_rng(0)
    classes: dict[str, int] = {}
    groups: dict[str, int] = {}
    sample = RowSample(max_rows, by_class=truth is Labels)
    for example in examples:
        if (table := first_table(example.inputs)) is None:
            raise ArgumentError(
                "gather() samples rows of Features, and this step takes none. Loop over the "
                "examples instead, as `pacore new classifier NAME --shape image` shows."
            )
        features = table
        targets = _targets(example.truth, truth, classes, len(features.values))
        usable = np.flatnonzero(np.isfinite(targets) & features.usable())
        group = np.full(len(usable), groups.setdefault(example.group, len(groups)))
        sample.add(features.values[usable], targets[usable], group, random.random(len(usable)))
    if sample.rows == 0:
        raise InputError(
            f"there are no rows{_COLUMNS[truth]} to learn from. Give a manifest with such training "
            "cases, and check that their masks are not empty."
        )

    values, targets, group, _ = sample.drawn()
    present: tuple[str, ...] = ()
    if truth is Labels:
        numbers, targets = np.unique(targets.astype(int), return_inverse=True)
        present = tuple(name for name, number in classes.items() if number in numbers)
        if len(present) < min_classes:
            raise InputError(
                f"the training rows hold only one class, {present[0]!r}. Add cases of another."
            )
    return TrainingSet(
        values=values.astype(np.result_type(values, np.float32), copy=False),
        truth=targets,
        groups=group,
        classes=present,
        names=features.names,
        wavelengths_nm=getattr(features, "wavelengths_nm", None),
    )


def first_table(arguments: Mapping[str, Any]) -> Features | Estimates | None:
    """The input that a stage learns from, if it learns from rows."""
    return next((x for x in arguments.values() if isinstance(x, Features | Estimates)), None)


def _targets(
    given: Labels | Estimates | None, wanted: type | None, classes: dict[str, int], rows: int
) -> Array:
    """A number for each row, NaN where the truth is unknown. New classes join `classes`."""
    if wanted is None:
        return np.zeros(rows)
    if wanted is Labels and isinstance(given, Labels):
        numbers = [classes.setdefault(name, len(classes)) for name in given.classes]
        return np.array([np.nan, *numbers])[given.values]
    if wanted is Estimates and isinstance(given, Estimates):
        return given.values[:, 0].astype(float)
    return np.full(rows, np.nan)


@attrs.define
class RowSample:
    """Keeps the rows with the lowest random tickets: a uniform sample of a stream."""

    limit: int
    by_class: bool
    rows: int = 0
    _kept: int = 0
    _parts: list[tuple[Array, ...]] = attrs.field(factory=list)

    def add(self, values: Array, targets: Array, groups: Array, tickets: Array) -> None:
        self._parts.append((values, targets, groups, tickets))
        self.rows += len(values)
        if self.rows > 2 * max(self.limit, self._kept):
            self._parts = [self.drawn()]
            self.rows = self._kept = len(self._parts[0][0])

    def drawn(self) -> tuple[Array, ...]:
        columns = tuple(np.concatenate(column) for column in zip(*self._parts, strict=True))
        _, targets, _, tickets = columns
        strata = targets if self.by_class else np.zeros(len(targets))
        keep = np.ones(len(targets), bool)
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            if len(members) > self.limit:
                keep[members[np.argpartition(tickets[members], self.limit)[self.limit :]]] = False
        return tuple(column[keep] for column in columns)
