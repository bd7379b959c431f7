"""The `[data]` keys that are too long to type, from files of their own."""

import re
from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np

from pacore.base.checks import Array, require_memory
from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.data.geometry import into_plane
from pacore.data.scan import Metadata
from pacore.reading.cells import column_key
from pacore.reading.opening import open_scan, reading
from pacore.reading.table import TABLE_SUFFIXES, read_table
from pacore.reading.units import factor, split_unit

_AXIS_NAMES = {"x": 0, "lateral": 0, "y": 1, "elevation": 1, "z": 2, "depth": 2, "axial": 2}
#: No array is so small in millimetres, and none so large in metres.
_NARROWEST_MM = 0.5


@attrs.frozen(kw_only=True)
class KeyFile:
    """A table, or an array in any file that pacore reads."""

    file: Path
    variable: str | None = None

    @property
    def is_table(self) -> bool:
        return self.file.suffix.lower() in TABLE_SUFFIXES

    def array(self) -> Array:
        """With two axes."""
        scan = open_scan(self.file, Metadata(variable=self.variable))
        shape = scan.values.shape
        with reading(self.file):
            require_memory(8.0 * np.prod(shape, dtype=float), f"Its array of shape {shape}")
            if sum(size > 1 for size in shape) > 2 or scan.values.dtype.kind == "c":
                raise self.mistake(shape, "a table of real numbers")
            return np.atleast_2d(np.asarray(scan).squeeze().astype(float))

    def mistake(self, shape: tuple[int, ...], expected: str) -> InputError:
        return InputError(
            f"{self.file}: its array has the shape {shape}, expected {expected}. To read another "
            'of its arrays, give the key as { file = "...", variable = "NAME" }.'
        )


def read_positions(source: KeyFile) -> Array:
    """`[element, xyz]`, from x and z or from x, y and z."""
    positions_mm = _positions_in_table(source.file) if source.is_table else _positions(source)
    if not np.isfinite(positions_mm).all():
        raise InputError(f"{source.file}: not every position is a finite number. Mend it.")
    is_flat = positions_mm.shape[1] == 2
    return np.insert(positions_mm, 1, 0, axis=1) if is_flat else into_plane(positions_mm)


def _positions(source: KeyFile) -> Array:
    """An array states no unit, and only metres can be told from millimetres."""
    stored = source.array()
    positions = stored if stored.shape[1] in (2, 3) else stored.T
    if positions.shape[1] == 1:
        positions = np.insert(positions, 1, 0, axis=1)
    if positions.shape[1] > 3:
        raise source.mistake(stored.shape, "x, or x and z, or x, y and z for each element")
    if not (np.isfinite(positions).all() and 0 < np.ptp(positions, axis=0).max() < _NARROWEST_MM):
        return positions
    note(f"The element positions in {source.file.name} have no unit, and were taken as metres.")
    return 1e3 * positions


def _positions_in_table(path: Path) -> Array:
    """Without a header, the columns are in their usual order and in mm."""
    table = read_table(path)
    named = {}
    for key, heading in table.headings.items():
        name, unit = split_unit(heading)
        if (axis := _AXIS_NAMES.get(column_key(name))) is not None:
            with located(f"{path}, column {heading!r}"):
                named[axis] = key, factor(unit, "mm")
        elif re.fullmatch(rf"({'|'.join(_AXIS_NAMES)})\s*[(\[].*", heading.lower()):
            raise InputError(f"{path}: the unit of {heading!r} is not known. Give it in mm.")
    columns = [named[axis] for axis in sorted(named)]
    if "1" in table.headings:
        columns = [(key, 1) for key in table.headings]
    if len(columns) not in (2, 3) or not table.rows:
        raise InputError(
            f"{path}: expected a row for each element under the headings x_mm and z_mm, or x_mm, "
            f"y_mm and z_mm. It has: {', '.join(table.headings.values())}."
        )
    return np.array([[mm * row.number(key) for key, mm in columns] for row in table.rows])


def read_delays(source: KeyFile) -> Array:
    """`[transmit, element]`. In a table, NaN marks an element that did not fire."""
    if not source.is_table:
        return source.array()
    table = read_table(source.file)
    with located(source.file):
        seconds = {key: table.name_and_factor(key, "s")[1] for key in table.headings}
    return np.array(
        [
            [
                np.nan if row.cells[k].lower() == "nan" else s * row.number(k)
                for k, s in seconds.items()
            ]
            for row in table.rows
        ]
    )


def read_list(source: KeyFile) -> Array:
    """From a single row or column."""
    if source.is_table:
        rows = read_table(source.file).rows
        values = np.array([[row.number(key) for key in row.cells] for row in rows], ndmin=2)
    else:
        values = source.array()
    if min(values.shape) > 1:
        raise source.mistake(values.shape, "a single row or column")
    return values.ravel()


READERS: dict[str, Callable[[KeyFile], Array]] = {
    "element_positions_mm": read_positions,
    "transmit_delays_s": read_delays,
    **dict.fromkeys(("impulse_response", "wavelengths_nm", "times_s", "y_mm"), read_list),
}
