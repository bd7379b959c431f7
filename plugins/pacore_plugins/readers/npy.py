"""NumPy's own files.

NumPy parses the headers. `numpy.load` would then map the values of a .npy file, which is not safe
during a run, and load those of a .npz file whole, so their place in the file is found here.
"""

import math
import struct
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan
from pacore_plugins.readers import choice, storage

_LIBRARIES = ("numpy.lib.format", "numpy.lib._format", "numpy.lib._npyio", "zipfile")
_ZIP_HEADER = struct.Struct("<26xHH")


@attrs.frozen(kw_only=True)
class Numpy(Reader):
    """An array in a .npy or .npz file.

    `variable` names an array of a .npz file; its only array needs no name. All else comes from
    [data]. Pickled objects are never loaded.
    """

    suffixes = (".npy", ".npz")
    generic = True

    def __call__(self, path: Path, given: Metadata) -> Scan:
        with storage.parsed_by(*_LIBRARIES), path.open("rb") as file:
            if file.read(2) == b"PK":
                shapes, get = choice.paired(*_archive(path), but=given.variable)
                name = choice.array(shapes, given.variable)
                settings = partial(_settings, path)
                return Scan(values=get(name), metadata=Metadata(variable=name), settings=settings)
            file.seek(0)
            header = _Header.read(file)
        if not header.is_numeric:
            raise InputError(
                f"holds values of type {header.dtype}, and only numbers are read. "
                "Save a plain numeric array."
            )
        return Scan(values=header.stored(path, 0))


class _Header(NamedTuple):
    shape: storage.Shape
    fortran_order: bool
    dtype: np.dtype[Any]
    length: int

    @classmethod
    def read(cls, file: IO[bytes]) -> "_Header":
        npy = np.lib.format
        is_first_version = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        return cls(*read(file), file.tell())

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "biufc"

    def stored(self, path: Path, start: int) -> storage.Raw:
        if self.fortran_order:
            return storage.raw(path, self.shape[::-1], self.dtype, start + self.length).transposed()
        return storage.raw(path, self.shape, self.dtype, start + self.length)


def _settings(path: Path) -> dict[str, float]:
    with storage.parsed_by(*_LIBRARIES):
        return choice.single_numbers(*_archive(path))


def _archive(path: Path) -> choice.Contents:
    if not zipfile.is_zipfile(path):
        raise InputError("is cut off: the list of arrays at its end is missing. Copy it again.")
    headers = {}
    with zipfile.ZipFile(path) as archive:
        places = {
            one.filename[:-4]: one for one in archive.infolist() if one.filename.endswith(".npy")
        }
        for name, place in places.items():
            with archive.open(place) as member:
                headers[name] = _Header.read(member)
    shapes = {name: header.shape for name, header in headers.items() if header.is_numeric}
    return shapes, lambda name: _member(path, name, headers[name], places[name])


def _member(path: Path, name: str, header: _Header, place: zipfile.ZipInfo) -> storage.Stored:
    needed = header.length + math.prod(header.shape) * header.dtype.itemsize
    storage.require_length(place.file_size, needed, f"its array {name}")
    if place.compress_type == zipfile.ZIP_STORED:
        with path.open("rb") as file:
            file.seek(place.header_offset)
            name_and_extra_bytes = sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size)))
            return header.stored(path, file.tell() + name_and_extra_bytes)

    def decode() -> Array:
        with storage.parsed_by(*_LIBRARIES), np.load(path, allow_pickle=False) as arrays:
            return np.asarray(arrays[name])

    return storage.decoded(header.shape, header.dtype, decode)
