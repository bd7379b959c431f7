"""Finished work on disk, by the key of its content. The folder may be deleted at any time."""

import json
import os
import re
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

import attrs
import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from pacore.base import state
from pacore.base.checks import Array
from pacore.base.errors import writing

#: Earlier releases wrote .npz files, which make room like any other.
_OURS = re.compile(r"[0-9a-f]{64}\.(arrays|npz|[0-9a-f]{32}\.part)")
#: An output that is larger than this for a whole scan is stored only if it is slow to make.
_BULKY_BYTES = 50_000_000
_SLOW_BYTES_PER_S = 25_000_000


def is_worth_storing(output: Any, share: float, seconds: float) -> bool:
    """`output` is that `share` of a scan's, and took so many seconds of the processor's time."""
    return state.size_bytes(output) <= max(share * _BULKY_BYTES, seconds * _SLOW_BYTES_PER_S)


@attrs.define
class Disk:
    folder: Path
    limit_bytes: float
    #: The keys that were read, and those that were written, since they were last cleared.
    found: set[str] = attrs.field(factory=set)
    made: set[str] = attrs.field(factory=set)
    _bytes_since_trim: int = 0

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.arrays"

    def has(self, key: str) -> bool:
        """Whether `key` is stored. It then counts as just used."""
        try:
            os.utime(self._path(key))
        except OSError:
            return False
        self.found.add(key)
        return True

    def get(self, key: str, *classes: type) -> Any:
        """What was put under `key`, which may be built of `classes`; or none."""
        if not self.has(key):
            return None
        try:
            with self._path(key).open("rb") as file:
                return state.decode(*_read(file), *classes)
        except Exception:  # A damaged entry is a missing one.
            self.found.discard(key)
            return None

    def put(self, key: str, value: Any) -> None:
        arrays: dict[str, Array] = {}
        header = state.encode(value, arrays)
        size_bytes = sum(array.nbytes for array in arrays.values())
        if size_bytes >= self.limit_bytes:
            return
        part = self.folder / f"{key}.{uuid.uuid4().hex}.part"
        with writing(self.folder), suppress(FileNotFoundError):
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                with part.open("wb") as file:
                    _write(file, header, arrays)
                with suppress(PermissionError):  # On Windows, while a twin is being read.
                    part.replace(self._path(key))
            finally:
                part.unlink(missing_ok=True)
        self.made.add(key)
        self._bytes_since_trim += size_bytes
        if self._bytes_since_trim > self.limit_bytes / 10:
            self.trim()

    def trim(self) -> None:
        """Delete the entries that were used longest ago, down to the limit."""
        self._bytes_since_trim = 0
        entries = []
        for path in self.folder.glob("*"):
            with suppress(OSError):
                if _OURS.fullmatch(path.name):
                    status = path.stat()
                    entries.append((status.st_mtime, status.st_size, path))
        excess_bytes = sum(size for _, size, _ in entries) - self.limit_bytes
        for _, size, path in sorted(entries):
            if excess_bytes <= 0:
                return
            with suppress(OSError):
                path.unlink()
            excess_bytes -= size


def _write(file: BinaryIO, header: Any, arrays: Mapping[str, Array]) -> None:
    """A line of JSON, the arrays' bytes, and a checksum. An .npz takes several times as long."""
    layouts = {
        name: (array.shape, dtype_to_descr(array.dtype), "F" if np.isfortran(array) else "C")
        for name, array in arrays.items()
    }
    file.write(line := json.dumps([header, layouts]).encode() + b"\n")
    crc = zlib.crc32(line)
    for data in _bytes_of(arrays):
        file.write(data)
        crc = zlib.crc32(data, crc)
    file.write(crc.to_bytes(4))


def _read(file: BufferedReader) -> tuple[Any, dict[str, Array]]:
    header, layouts = json.loads(line := file.readline())
    arrays = {
        name: np.empty(shape, descr_to_dtype(dtype), order)
        for name, (shape, dtype, order) in layouts.items()
    }
    crc = zlib.crc32(line)
    for data in _bytes_of(arrays):
        file.readinto(data)
        crc = zlib.crc32(data, crc)
    if file.read() != crc.to_bytes(4):
        raise ValueError("The entry is damaged.")
    return header, arrays


def _bytes_of(arrays: Mapping[str, Array]) -> Iterator[memoryview]:
    """Those of a contiguous array are its own. An array of objects has none, and raises."""
    return (array.ravel("A").view(np.uint8).data for array in arrays.values())
