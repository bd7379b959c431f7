"""The user's `[data]` keys, from a TOML table, keywords or a manifest's cells."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError, located
from pacore.base.parameters import build, resolve
from pacore.data.geometry import into_plane
from pacore.data.image import Kind
from pacore.data.scan import Metadata
from pacore.reading.table import Row, column_key, read_table
from pacore.reading.units import factor, split_unit

# A study's own column may well be called "reader" or "lost", and the others do not fit in a cell.
_NO_COLUMNS = ("reader", "lost", "grid", "impulse_response")
DATA_COLUMNS = tuple(key for key in attrs.fields_dict(Metadata) if key not in _NO_COLUMNS)
_LISTS = ("pulse_energy", "times_s", "y_mm")
_AXIS_NAMES = {"x": 0, "lateral": 0, "y": 1, "elevation": 1, "z": 2, "depth": 2, "axial": 2}


def metadata_from(keys: Mapping[str, Any]) -> Metadata:
    """Checked keys, with a table of element positions read in."""
    metadata = build(Metadata, keys)
    if isinstance(metadata.element_positions_mm, Path):
        positions_mm = _read_positions(metadata.element_positions_mm)
        metadata = attrs.evolve(metadata, element_positions_mm=positions_mm)
    metadata.check()
    return metadata


def metadata_in(row: Row, folder: Path) -> Metadata:
    """The keys that a manifest gives one case."""
    keys: dict[str, Any] = {}
    for key in row.cells.keys() & DATA_COLUMNS:
        text = row.cells[key]
        # A comma parts a list unless it could be a decimal mark.
        parts = r"[\s;,]+" if "." in text or "[" in text or key == "axes" else r",?[\s;]+"
        items = [item.strip("\"'") for item in re.split(parts, text.strip("[]() ")) if item]
        if not items or (key == "kind" and text.lower() not in get_args(Kind)):
            continue
        if key == "element_positions_mm":
            keys[key] = resolve(text, folder)
        elif key in ("variable", "kind", "axes"):
            keys[key] = {"variable": text, "kind": text.lower(), "axes": items}[key]
        elif key.endswith(("_hz", "_m_s")):  # Never a list, so a space only groups its digits.
            keys[key] = row.number(key)
        else:
            numbers = [row.parse(key, item) for item in items]
            keys[key] = numbers[0] if len(numbers) == 1 and key not in _LISTS else numbers
    with located(row.where):
        return metadata_from(keys)


def _read_positions(path: Path) -> Array:
    """A table of x and z, or of x, y and z. Without a header, they are in that order and in mm."""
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
    positions_mm = np.array([[mm * row.number(key) for key, mm in columns] for row in table.rows])
    return np.insert(positions_mm, 1, 0, axis=1) if len(columns) == 2 else into_plane(positions_mm)
