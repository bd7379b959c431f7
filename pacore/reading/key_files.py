"""The `[data]` keys that are too long to type, from files of their own."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import attrs
import numpy as np

from pacore.base.checks import Array, require_memory
from pacore.base.errors import InputError, located, suggest
from pacore.base.notes import note
from pacore.data.geometry import into_plane
from pacore.data.scan import Metadata
from pacore.reading.cells import column_key, is_number
from pacore.reading.opening import open_scan, reading
from pacore.reading.table import TABLE_SUFFIXES, Table, read_table
from pacore.reading.units import factor, split_unit

_AXIS_NAMES = {"x": 0, "lateral": 0, "y": 1, "elevation": 1, "z": 2, "depth": 2, "axial": 2}
#: Where no unit is stated: no array is so small in millimetres, and none so large in metres.
_NARROWEST_MM = 0.5


@attrs.frozen(kw_only=True)
class KeyFile:
    """A table, or an array in any file that pacore reads."""

    file: Path
    variable: str | None = None

    @property
    def is_table(self) -> bool:
        return self.file.suffix.lower() in TABLE_SUFFIXES

    def array(self, unit: str | None = None) -> Array:
        """With two axes. A table's columns are converted to `unit`, if they state another."""
        if self.is_table:
            return self._columns(read_table(self.file), unit)
        scan = open_scan(self.file, Metadata(variable=self.variable))
        shape = scan.values.shape
        with reading(self.file):
            require_memory(8.0 * np.prod(shape, dtype=float), f"Its array of shape {shape}")
            if sum(size > 1 for size in shape) > 2 or scan.values.dtype.kind == "c":
                raise self.mistake(shape, "a table of real numbers")
            return np.atleast_2d(np.asarray(scan).squeeze().astype(float))

    def _columns(self, table: Table, unit: str | None) -> Array:
        """The one that `variable` names, or else all that hold numbers."""
        keys = [key for key in table.headings if any(_is_value(r.cells[key]) for r in table.rows)]
        if not keys:
            raise InputError(f"{self.file}: has no numbers under its header. Add some.")
        if self.variable is not None:
            names = {split_unit(table.headings[key])[0] or key: key for key in keys}
            wanted = column_key(self.variable)
            keys = [key for name, key in names.items() if wanted in (key, column_key(name))]
            if not keys:
                advice = suggest(self.variable, names)
                raise InputError(f"{self.file}: has no column {self.variable!r}. {advice}")
        with located(self.file):
            factors = [table.name_and_factor(key, unit)[1] if unit else 1 for key in keys]
        values = [
            [np.nan if row.cells[key].lower() == "nan" else row.number(key) for key in keys]
            for row in table.rows
        ]
        return np.multiply(values, factors)

    def mistake(self, shape: tuple[int, ...], expected: str) -> InputError:
        whole, parts = ("table", "one of its columns") if self.is_table else ("array", "another")
        return InputError(
            f"{self.file}: its {whole} has the shape {shape}, expected {expected}. To read "
            f'{parts}, give the key as {{ file = "...", variable = "NAME" }}.'
        )


def _is_value(text: str) -> bool:
    return is_number(text) or text.lower() == "nan"


def read_positions(source: KeyFile) -> Array:
    """`[element, xyz]` in mm, from x, from x and z, or from all three."""
    if source.is_table and (table := read_table(source.file)).header_line:
        positions, has_unit = _named_positions(table, source.file)
    else:
        stored = source.array()
        positions, has_unit = stored if stored.shape[1] <= 3 else stored.T, False
        if positions.shape[1] > 3:
            raise source.mistake(stored.shape, "x, or x and z, or x, y and z for each element")
    if not np.isfinite(positions).all():
        raise InputError(f"{source.file}: not every position is a finite number. Mend it.")
    if not has_unit and 0 < np.ptp(positions, axis=0).max() < _NARROWEST_MM:
        note(f"The element positions in {source.file.name} have no unit, and were taken as metres.")
        positions = 1e3 * positions
    if positions.shape[1] == 3:
        return into_plane(positions)
    return np.insert(positions, [1] * (3 - positions.shape[1]), 0, axis=1)


def _named_positions(table: Table, path: Path) -> tuple[Array, bool]:
    """And whether the headings state a unit."""
    named = {}
    for key, heading in table.headings.items():
        name, unit = split_unit(heading)
        if (axis := _AXIS_NAMES.get(column_key(name))) is not None:
            with located(f"{path}, column {heading!r}"):
                named[axis] = key, unit, factor(unit, "mm")
        elif re.fullmatch(rf"({'|'.join(_AXIS_NAMES)})\s*[(\[].*", heading.lower()):
            raise InputError(f"{path}: the unit of {heading!r} is not known. Give it in mm.")
    columns = [named[axis] for axis in sorted(named)]
    if len(columns) < 2 or not table.rows:
        raise InputError(
            f"{path}: expected a row for each element under the headings x_mm and z_mm, or x_mm, "
            f"y_mm and z_mm. It has: {', '.join(table.headings.values())}."
        )
    positions = np.array([[mm * row.number(key) for key, _, mm in columns] for row in table.rows])
    return positions, any(unit for _, unit, _ in columns)


def read_list(source: KeyFile, unit: str | None = None) -> Array:
    """From a single row or column."""
    values = source.array(unit)
    if min(values.shape) > 1:
        raise source.mistake(values.shape, "a single row or column")
    if not np.isfinite(values).all():
        place = np.isfinite(values).argmin() + 1
        raise InputError(f"{source.file}: its value number {place} is not finite. Mend it.")
    return values.ravel()


READERS: dict[str, Callable[[KeyFile], Array]] = {
    "element_positions_mm": read_positions,
    # `[transmit, element]`, with NaN for an element that did not fire.
    "transmit_delays_s": partial(KeyFile.array, unit="s"),
    "impulse_response": read_list,
    "wavelengths_nm": partial(read_list, unit="nm"),
    "times_s": partial(read_list, unit="s"),
    "y_mm": partial(read_list, unit="mm"),
}
