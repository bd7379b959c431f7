"""Keeps the fitted pipelines of a benchmark, which for a long sweep would not fit in memory."""

import pickle
import tempfile
import weakref
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import attrs

from pacore.pipeline.spec import Pipeline

_IN_MEMORY_BYTES = 50_000_000


class ModelFile:
    """A nameless temporary file that only this process writes and reads."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.load = lru_cache(16)(self._load)

    def keep(self, models: Sequence[Pipeline]) -> Sequence[Pipeline]:
        """The same models, each read back when it is asked for."""
        places = []
        for model in models:
            places.append(self._file.seek(0, 2))
            pickle.dump(model, self._file)
        return _Kept(self, places)

    def _load(self, place: int) -> Any:
        self._file.seek(place)
        return pickle.load(self._file)


@attrs.frozen(eq=False)
class _Kept(Sequence[Pipeline]):
    _file: ModelFile
    _places: Sequence[int]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        return self._file.load(self._places[index])
