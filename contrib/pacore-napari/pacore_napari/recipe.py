"""A recipe or a TOML file, with the changes that the user has made to it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import tomlkit

import pacore
from pacore_napari.files import replace


@attrs.frozen
class Recipe:
    path: Path
    #: By `step.parameter` or `table.key`. None takes a key out.
    changes: Mapping[str, Any] = attrs.field(factory=dict)

    def model(self) -> pacore.Model:
        with pacore.located(self.path.name):
            return pacore.load(self._document(Path()).unwrap())

    def save(self, path: Path, keys: Mapping[str, Any]) -> None:
        """With its comments, and with `keys` in its `[data]`."""
        changes = {f"data.{key}": value for key, value in keys.items()} | dict(self.changes)
        text = tomlkit.dumps(attrs.evolve(self, changes=changes)._document(path.parent))
        replace(path, lambda staged: staged.write_text(text, "utf-8"))

    def _document(self, folder: Path) -> Any:
        """With the paths in it relative to `folder`."""
        document: Any = tomlkit.loads(pacore.read_text(self.path))
        _move(document, self.path.parent, folder)
        steps = {
            step.get("name") or step.get("use", "").rpartition(":")[2]: step
            for step in document.get("step", [])
        }
        for address, value in self.changes.items():
            owner, key = address.split(".", 1)
            table = steps[owner] if owner in steps else document.setdefault(owner, tomlkit.table())
            if value is None:
                table.pop(key, None)
            else:
                table[key] = value.tolist() if hasattr(value, "tolist") else value
        return document


def as_toml(value: Any) -> str:
    """On one line."""
    if attrs.has(type(value)):
        value = attrs.asdict(value, filter=lambda _, each: each is not None)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{as_toml(key)} = {as_toml(value[key])}' for key in value)}}}"
    if isinstance(value, list | tuple | range):
        return f"[{', '.join(map(as_toml, value))}]"
    return str(tomlkit.item(value if isinstance(value, int | float) else str(value)).as_string())


def _move(values: Any, old: Path, new: Path) -> None:
    for key, value in list(values.items() if isinstance(values, dict) else enumerate(values)):
        if isinstance(value, dict | list):
            _move(value, old, new)
        # Unlike Path.is_file, this takes a paragraph of text for a missing file.
        elif isinstance(value, str) and os.path.isfile(old / value) and not old.samefile(new):  # noqa: PTH113
            values[key] = (old / value).resolve().as_posix()
