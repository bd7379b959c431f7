"""Plugins and data as JSON plus plain arrays: for models, the cache and content keys.

Nothing here is pickled, and nothing that is read can name code to import.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import Any, BinaryIO, get_args

import attrs
import numpy as np

from pacore.base.annotations import annotations
from pacore.base.checks import Array
from pacore.base.errors import InputError


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """`value` as JSON. Its arrays are moved to `arrays`."""
    match value:
        case np.bool_() | np.integer() | np.floating():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if not value.dtype.hasobject:
            name = f"array{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        case PurePath():
            return {"path": value.as_posix()}
        case list():
            return [encode(item, arrays) for item in value]
        case tuple() if type(value) is tuple:
            return {"tuple": encode(list(value), arrays)}
        case Mapping():
            return {"dict": [encode(list(pair), arrays) for pair in value.items()]}
        case _ if attrs.has(type(value)):
            fields = [field for field in attrs.fields(type(value)) if field.init]
            state = {field.alias: encode(getattr(value, field.name), arrays) for field in fields}
            return {"class": type(value).__name__, "fields": state}
    raise InputError(
        f"A {type(value).__name__} cannot be saved without pickle. Keep arrays, numbers and text "
        "in fields, or tuples, dicts and attrs classes of those."
    )


def decode(value: Any, arrays: Mapping[str, Array], *roots: type) -> Any:
    """The reverse of `encode`. Only `roots`, and classes that their fields name, can be built."""
    match value:
        case list():
            return [decode(item, arrays, *roots) for item in value]
        case {"array": name}:
            return arrays[name]
        case {"path": path}:
            return Path(path)
        case {"tuple": items}:
            return tuple(decode(items, arrays, *roots))
        case {"dict": pairs}:
            return dict(decode(pairs, arrays, *roots))
        case {"class": name, "fields": dict(fields)}:
            state = {key: decode(item, arrays, *roots) for key, item in fields.items()}
            return _classes(roots)[name](**state)
    return value


@cache
def _classes(roots: tuple[type, ...]) -> dict[str, type]:
    found: dict[str, type] = {}
    waiting: list[Any] = list(roots)
    while waiting:
        annotation = waiting.pop(0)
        waiting += get_args(annotation)
        is_record = isinstance(annotation, type) and attrs.has(annotation)
        if is_record and annotation.__name__ not in found:
            found[annotation.__name__] = annotation
            waiting += annotations(annotation).values()
    return found


def digest(*values: Any) -> str:
    """A key that changes whenever the content of `values` does."""
    arrays: dict[str, Array] = {}
    hasher = hashlib.sha256(json.dumps(encode(list(values), arrays)).encode())
    for array in arrays.values():
        hasher.update(f"{array.dtype}{array.shape}".encode())
        hasher.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return hasher.hexdigest()


def size_bytes(value: Any) -> int:
    """Of all the arrays in `value`."""
    encode(value, arrays := dict[str, Array]())
    return sum(array.nbytes for array in arrays.values())


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    return digest([file_digest(path) for path in paths])


def write_archive(file: BinaryIO, header: Any, arrays: Mapping[str, Array]) -> None:
    """An .npz file with `header` as JSON text beside the arrays."""
    np.savez(file, allow_pickle=False, header=np.array(json.dumps(header)), **arrays)


def read_archive(path: Path) -> tuple[Any, dict[str, Array]]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").item()), arrays


def plain(value: Any) -> Any:
    """`value` as JSON for people to read."""
    if attrs.has(type(value)):
        return plain(
            attrs.asdict(value, recurse=False, filter=lambda f, _: not f.metadata.get("fitted"))
        )
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else str(value)
