"""What one worker remembers during a run, within fixed bounds."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import attrs
from cachetools import LRUCache

from pacore.base.state import file_digest
from pacore.engine.cache import Cache

Value = TypeVar("Value")

_SCAN_BYTES = 64_000_000


@attrs.define
class Shelf:
    """Keeps what was used last, up to a total size."""

    _items: Any

    @classmethod
    def of(cls, size: int) -> "Shelf":
        return cls(LRUCache(size, getsizeof=lambda sized: sized[1]))

    def get(
        self, key: object, make: Callable[[], Value], size: Callable[[Value], int] = lambda _: 1
    ) -> Value:
        if key in self._items:
            kept: Value = self._items[key][0]
            return kept
        value = make()
        self.put(key, value, size(value))
        return value

    def put(self, key: object, value: object, size: int) -> None:
        with suppress(ValueError):  # Larger than the whole shelf.
            self._items[key] = value, size


@attrs.define
class Store:
    """Without a cache nothing is keyed or hashed, which suits live use."""

    cache: Cache | None = None
    #: Whether steps call their hooks.
    announces: bool = False
    headers: Shelf = attrs.field(factory=lambda: Shelf.of(5000))
    scans: Shelf = attrs.field(factory=lambda: Shelf.of(_SCAN_BYTES))
    #: Masks, feature rows and pixel truth.
    recent: Shelf = attrs.field(factory=lambda: Shelf.of(0))
    #: Decoded pictures and cubes.
    images: Shelf = attrs.field(factory=lambda: Shelf.of(0))
    #: The current case's truth and mask, however large, since each of its strips needs them.
    labels: Shelf = attrs.field(factory=lambda: Shelf.of(2))
    #: The SHA-256 of each input file, and those that the run has not been told of yet.
    hashes: dict[Path, str] = attrs.field(factory=dict)
    new_hashes: dict[Path, str] = attrs.field(factory=dict)
    #: The plugins that have been called once, and so are compiled and imported.
    warm: set[type] = attrs.field(factory=set)

    def hash(self, path: Path) -> str:
        if path not in self.hashes:
            self.hashes[path] = self.new_hashes[path] = file_digest(path)
        return self.hashes[path]

    @staticmethod
    def scan_size(size_bytes: int) -> int:
        """Between two and eight scans stay open, whatever their size."""
        return min(max(size_bytes, _SCAN_BYTES // 8), _SCAN_BYTES // 2)
