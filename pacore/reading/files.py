"""The input files that one worker has met: their hashes, and whether they have changed since."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.base.recent import Recent
from pacore.base.state import file_digest
from pacore.data.case import Case
from pacore.data.regions import Regions
from pacore.data.scan import LazyArray
from pacore.reading.open_scan import OpenScan
from pacore.reading.truth import read_truth

#: For each file: its `stamp`, and the SHA-256 that it then had.
Hashes: TypeAlias = dict[Path, tuple[object, str]]

_OPEN_BYTES = 64_000_000


def stamp(path: Path) -> tuple[int, ...] | None:
    """What changes whenever a file is written or replaced; none if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def require_stamp(path: Path, then: object) -> None:
    if stamp(path) != then:
        raise InputError(
            f"{path}: was changed or removed during the run. Run again once it is completely "
            "written."
        )


@attrs.frozen
class _Reopened:
    """A scan's values, which are opened again when needed, so that a header is light to keep.

    They cannot be mapped, since touching the map of a file that has shrunk kills the process.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    _open: Callable[[], LazyArray]

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        return self._open()[index]


@attrs.define
class Files:
    #: Cases whose headers have been read.
    cases: Recent = attrs.field(factory=lambda: Recent(5000))
    #: Label files, by their size in bytes.
    labels: Recent = attrs.field(factory=lambda: Recent(0))
    #: The SHA-256 of each file, and those that the run has not been told of yet.
    hashes: dict[Path, str] = attrs.field(factory=dict)
    new_hashes: Hashes = attrs.field(factory=dict)
    #: What other workers have found, which spares reading a file that is still as they met it.
    known: Hashes = attrs.field(factory=dict)
    _stamps: dict[Path, object] = attrs.field(factory=dict)
    _open: Recent = attrs.field(factory=lambda: Recent(_OPEN_BYTES))
    #: The current case's label files, however large, since each of its strips needs them.
    _current_labels: Recent = attrs.field(factory=lambda: Recent(3))

    def require_unchanged(self, paths: Iterable[Path]) -> None:
        """Refuse a file that differs from when it was first met, since its hash then lies."""
        for path in paths:
            require_stamp(path, self._stamps.setdefault(path, stamp(path)))

    def hash(self, path: Path) -> str:
        if path not in self.hashes:
            self.require_unchanged([path])
            then, found = self.known.get(path, ((), ""))
            if then != self._stamps[path]:
                found = file_digest(path)
                self.require_unchanged([path])
            self.hashes[path], self.new_hashes[path] = found, (self._stamps[path], found)
        return self.hashes[path]

    def kept_open(self, values: LazyArray, reopen: Callable[[], LazyArray]) -> LazyArray:
        """`values`, closed when other scans need the room. Two to eight stay open."""
        if getattr(values, "is_light", False):
            return _Reopened(values.shape, values.dtype, lambda: values)
        size_bytes, ticket = math.prod(values.shape) * values.dtype.itemsize, object()
        size = min(max(size_bytes, _OPEN_BYTES // 8), _OPEN_BYTES // 2)
        self._open.put(ticket, values, size)
        return _Reopened(
            values.shape, values.dtype, lambda: self._open.get(ticket, reopen, lambda _: size)
        )

    def marks(self, case: Case, name: str = "truth", on: OpenScan | None = None) -> Regions | None:
        """The case's `truth`, or a companion that is a label file, if it has one."""
        origin = case.truth if name == "truth" else case.companions.get(name)
        if origin is None:
            return None
        path, axes = origin if isinstance(origin, Path) else None, on and on.given.axes
        key = case.id, case.provenance, name, path, on and on.path, axes

        def size(truth: Regions) -> int:
            return 1000 if truth.picture is None else truth.picture.nbytes

        def read() -> Regions:
            self.require_unchanged(paths := [path] if path else [])
            try:
                return read_truth(origin, on)
            finally:
                self.require_unchanged(paths)

        return self._current_labels.get(key, lambda: self.labels.get(key, read, size))
