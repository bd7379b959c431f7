"""The table of contents of a MAT file of version 5 to 7.

SciPy decodes the values. Its own table of contents, `whosmat`, does not say where they lie, whether
they are complex or whether the file is whole. A large uncompressed array could then not be read a
block at a time, nor a cut-off file be refused on opening, so the headers are read here.
"""

import struct
import warnings
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError
from pacore_plugins.readers import storage

_HEADER_BYTES = 128
_PREVIEW_BYTES = 1024
_MATRIX, _COMPRESSED = 14, 15
_CELL, _STRUCT, _OPAQUE = 1, 2, 17
_COMPLEX, _LOGICAL = 0x800, 0x200
_CLASSES = dict(enumerate(("f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 6))
_STORED_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4"), 1))
_STORED_TYPES |= {9: "f8", 12: "i8", 13: "u8"}


@attrs.frozen(kw_only=True)
class Variable:
    path: Path
    name: str
    shape: storage.Shape
    #: Its type in MATLAB, which stores whole numbers in a smaller one. None unless it is numeric.
    dtype: np.dtype[Any] | None = None
    #: For a cell or struct: its bytes, and so the most values that it can hold.
    nested_bytes: int = 0
    #: Where the values start, if they lie there as they are.
    offset: int | None = None

    def stored(self) -> storage.Stored:
        if self.dtype is None:
            raise InputError(f"its variable {self.name} holds no numbers. Export it again.")
        if self.offset is not None:
            return storage.raw(self.path, self.shape[::-1], self.dtype, self.offset).transposed()
        return storage.decoded(self.shape, self.dtype, self._decode)

    def _decode(self) -> Array:
        return np.asarray(load(self.path, [self.name])[self.name], self.dtype)


def byte_order(path: Path) -> str | None:
    """`<` or `>` for a file of these versions, and none for any other."""
    with path.open("rb") as file:
        return {b"\0\1IM": "<", b"\1\0MI": ">"}.get(file.read(_HEADER_BYTES)[124:])


def variables(path: Path) -> dict[str, Variable]:
    order = byte_order(path)
    if order is None:
        storage.require_length(path.stat().st_size, _HEADER_BYTES, "the header of a MAT file")
        raise InputError("is not a MAT file of version 5 or later. Save it with -v7 or -v7.3.")
    found = {}
    position, file_bytes = _HEADER_BYTES, path.stat().st_size
    with path.open("rb") as file:
        while position < file_bytes:
            file.seek(position)
            head = file.read(_PREVIEW_BYTES)
            storage.require_length(file_bytes, position + 8, "its next variable")
            kind, length = struct.unpack_from(f"{order}II", head)
            end = position + 8 + length
            try:
                if kind == _COMPRESSED:
                    head = zlib.decompressobj().decompress(head[8:], _PREVIEW_BYTES)
                variable = _describe(path, head, order, position if kind == _MATRIX else None)
            except (struct.error, zlib.error, KeyError, ValueError):
                storage.require_length(file_bytes, end, "its last variable")
                raise InputError(f"is damaged at byte {position:,}. Save it again.") from None
            storage.require_length(file_bytes, end, f"its variable {variable.name}")
            if variable.name:
                found[variable.name] = variable
            position = end
    return found


def _describe(path: Path, head: bytes, order: str, position: int | None) -> Variable:
    """A variable from its first bytes, which lie at `position` unless they were compressed."""
    length, flags = struct.unpack_from(f"{order}4xI8xI", head)
    if flags & 0xFF == _OPAQUE:  # A string, table or other object: it has no dimensions.
        return Variable(path=path, name="", shape=())
    _, dimensions, following = _element(head, 24, order)
    _, letters, following = _element(head, following, order)
    shape = tuple(np.frombuffer(head[dimensions], f"{order}u4").tolist())
    name = head[letters].decode("latin-1")
    if flags & 0xFF not in _CLASSES:
        nested_bytes = length if flags & 0xFF in (_CELL, _STRUCT) else 0
        return Variable(path=path, name=name, shape=shape, nested_bytes=nested_bytes)
    kind, values, _ = _element(head, following, order)
    dtype, on_disk = np.dtype(order + _CLASSES[flags & 0xFF]), np.dtype(order + _STORED_TYPES[kind])
    if values.stop - values.start != np.prod(shape, dtype=object) * on_disk.itemsize:
        raise ValueError("the values do not fill the shape")
    if flags & _COMPLEX:
        dtype = np.result_type(dtype, np.complex64)
    elif flags & _LOGICAL:
        dtype = np.dtype(bool)
    offset = position + values.start if position is not None and dtype == on_disk else None
    return Variable(path=path, name=name, shape=shape, dtype=dtype, offset=offset)


def _element(head: bytes, start: int, order: str) -> tuple[int, slice, int]:
    """A data element's type, where its content lies, and where the next one starts."""
    (kind,) = struct.unpack_from(f"{order}I", head, start)
    if short_length := kind >> 16:  # Up to four bytes are packed into the tag.
        return kind & 0xFFFF, slice(start + 4, start + 4 + short_length), start + 8
    (length,) = struct.unpack_from(f"{order}I", head, start + 4)
    return kind, slice(start + 8, start + 8 + length), start + 8 + length + -length % 8


def fields(path: Path, *names: str, as_in_matlab: bool = False) -> dict[str, Array]:
    """Every array inside these cells and structs, under names such as `scans{2}.probe(1).RF`.

    Whole numbers come in the small type that they were stored in. `as_in_matlab` restores their
    own, but SciPy then drops the imaginary part of any complex field.
    """
    with warnings.catch_warnings(action="ignore", category=np.exceptions.ComplexWarning):
        loaded = load(path, names, mat_dtype=as_in_matlab)
    return {key: array for name, value in loaded.items() for key, array in _inside(name, value)}


def load(path: Path, names: Sequence[str], **options: bool) -> dict[str, Any]:
    from scipy.io import loadmat

    with storage.parsed_by("scipy.io"):
        return dict(loadmat(path, variable_names=names, **options))


def _inside(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    if type(value) is not np.ndarray:  # SciPy's subclasses stand for functions and objects.
        return
    if value.dtype.names:
        for number, member in enumerate(value.ravel("F"), 1):
            place = f"({number})" if value.size > 1 else ""
            for key in value.dtype.names:
                yield from _inside(f"{name}{place}.{key}", member[key])
    elif value.dtype == object:
        for number, member in enumerate(value.ravel("F"), 1):
            yield from _inside(f"{name}{{{number}}}", member)
    else:
        yield name, value
