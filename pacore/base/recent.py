"""A memory of bounded size."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import attrs
from cachetools import Cache, LRUCache

Value = TypeVar("Value")


@attrs.define
class _Kept:
    value: Any
    size: int
    is_used: bool = True


class Recent:
    """Keeps what was used last, up to a total size."""

    def __init__(self, size: int) -> None:
        self._items: Any = LRUCache(size, getsizeof=lambda kept: kept.size)

    def get(
        self, key: object, make: Callable[[], Value], size: Callable[[Value], int] = lambda _: 1
    ) -> Value:
        if key in self._items:
            (kept := self._items[key]).is_used = True
            return cast(Value, kept.value)
        value = make()
        self.put(key, value, size(value))
        return value

    def put(self, key: object, value: object, size: int) -> None:
        with suppress(ValueError):  # It is larger than the whole memory.
            self._items[key] = _Kept(value, size)

    def drop_unused(self, which: Callable[[Any], bool]) -> None:
        """Let go of those values that nobody has asked for since the last time."""
        for key in list(self._items):
            kept = Cache.__getitem__(self._items, key)  # This look does not count as a use.
            if not kept.is_used and which(kept.value):
                del self._items[key]
            kept.is_used = False
