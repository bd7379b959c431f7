"""A memory of bounded size."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class Recent:
    """Keeps what was used last, up to a total size."""

    def __init__(self, size: int) -> None:
        self._items: Any = LRUCache(size, getsizeof=lambda sized: sized[1])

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
        with suppress(ValueError):  # It is larger than the whole memory.
            self._items[key] = value, size
