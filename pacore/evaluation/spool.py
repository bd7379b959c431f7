"""Keeps what each fold of a benchmark leaves, which for a long sweep would not fit in memory."""

import pickle
import tempfile
import weakref
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeVar

import attrs

Item = TypeVar("Item")


class Spool:
    """A nameless temporary file that only this process writes and reads."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.load = lru_cache(16)(self._load)

    def keep(self, items: Sequence[Item]) -> Sequence[Item]:
        """The same items, each read back when it is asked for."""
        places = []
        for item in items:
            places.append(self._file.seek(0, 2))
            pickle.dump(item, self._file)
        return _Kept(self, places)

    def _load(self, place: int) -> Any:
        self._file.seek(place)
        return pickle.load(self._file)


@attrs.frozen(eq=False)
class _Kept(Sequence[Any]):
    _file: Spool
    _places: Sequence[int]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        return self._file.load(self._places[index])

    def __reduce__(self) -> tuple[type, tuple[list[Any]]]:
        """A worker gets the items themselves."""
        return list, (list(self),)
