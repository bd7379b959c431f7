"""The user's `[data]` keys, from a TOML table, keywords or a manifest's cells."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import attrs

from pacore.base.annotations import annotations
from pacore.base.errors import located
from pacore.base.parameters import build, convert, resolve
from pacore.data.image import Kind
from pacore.data.scan import Metadata
from pacore.reading import key_files
from pacore.reading.cells import Row

# A study's own column may well be called "reader" or "lost", and the others do not fit in a cell.
_NO_COLUMNS = ("reader", "lost", "grid", "impulse_response")
DATA_COLUMNS = tuple(key for key in attrs.fields_dict(Metadata) if key not in _NO_COLUMNS)
_LISTS = ("pulse_energy", "times_s", "y_mm")


def metadata_from(keys: Mapping[str, Any]) -> Metadata:
    """Checked keys, with the files that they name read in."""
    keys = dict(keys)
    for key in keys.keys() & key_files.READERS:
        stated = keys[key]
        if not isinstance(stated, Mapping):
            stated = convert(key, stated, annotations(Metadata)[key])
        if isinstance(stated, Path | Mapping):
            table = {"file": stated} if isinstance(stated, Path) else stated
            keys[key] = key_files.READERS[key](convert(key, table, key_files.KeyFile))
    metadata = build(Metadata, keys)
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
        if key in ("element_positions_mm", "transmit_delays_s"):
            keys[key] = text if text == "single-element" else resolve(text, folder)
        elif key in ("variable", "kind", "axes"):
            keys[key] = {"variable": text, "kind": text.lower(), "axes": items}[key]
        elif key.endswith(("_hz", "_m_s")):  # Never a list, so a space only groups its digits.
            keys[key] = row.number(key)
        else:
            numbers = [row.parse(key, item) for item in items]
            keys[key] = numbers[0] if len(numbers) == 1 and key not in _LISTS else numbers
    with located(row.where):
        return metadata_from(keys)
