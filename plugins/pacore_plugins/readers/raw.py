"""Reads any part of an array that lies uncompressed in a file."""

import math
import operator
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias
from weakref import WeakKeyDictionary

import attrs
import numpy as np

from pacore import Array, InputError

Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = tuple[slice, ...]

#: Small enough to stay in the processor's cache while the wanted values are picked from it.
_BUFFER_BYTES = 1_000_000
#: One more call to the system takes about as long as reading this much.
_CALL_BYTES = 24_000
_AHEAD_BYTES = 32_000_000


def in_full(index: Index, shape: Shape) -> Index:
    """With a slice for every axis."""
    return (*index, *[slice(None)] * (len(shape) - len(index)))


@attrs.frozen(eq=False)
class Raw:
    """Values that lie in a file as they do in memory.

    A part is read, not mapped: touching a map of a file that has shrunk kills the process.
    """

    is_light = True

    path: Path
    shape: Shape
    dtype: np.dtype[Any]
    offset: int = 0
    order: Literal["C", "F"] = "C"

    def transposed(self) -> Self:
        return attrs.evolve(self, shape=self.shape[::-1], order="F" if self.order == "C" else "C")

    def mapped(self) -> Array:
        """All the values as a memory map, which `pacore.read` hands out for a large file."""
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape, self.order)

    def __getitem__(self, index: Index) -> Array:
        if not self.shape:
            return self._read([range(1)], (1,)).reshape(())
        parts = zip(self.shape, in_full(index, self.shape), strict=True)
        chosen = [range(size)[part] for size, part in parts]
        if self.order == "F":
            return self._part(chosen[::-1], self.shape[::-1]).T
        return self._part(chosen, self.shape)

    def _part(self, chosen: list[range], shape: Shape) -> Array:
        """Frames that lie on the fastest axis are strewn over the whole file: read many at once."""
        if not all(chosen) or any(part.step != 1 for part in chosen):
            return self._read(chosen, shape)
        if self not in _ahead:  # The first part may well be the only one.
            _ahead[self] = None, None
            return self._read(chosen, shape)
        held, values = _ahead[self]
        if not held or not all(
            have.start <= want.start and want.stop <= have.stop
            for have, want in zip(held, chosen, strict=True)
        ):
            if (held := _widened(chosen, shape, self.dtype.itemsize)) is None:
                return self._read(chosen, shape)
            _ahead.update(dict.fromkeys(_ahead, (None, None)))
            values = self._read(held, shape)
            _ahead[self] = held, values
        within = (
            slice(want.start - have.start, want.stop - have.start)
            for have, want in zip(held, chosen, strict=True)
        )
        return np.array(values[tuple(within)])

    def _read(self, chosen: list[range], shape: Shape) -> Array:
        """Stretches along one axis, each with all that lies on the faster axes."""
        values = np.empty([len(part) for part in chosen], self.dtype)
        if not values.size:
            return values
        axis, _ = _cheapest_axis(chosen, shape, self.dtype.itemsize)
        strides = _strides(shape, self.dtype.itemsize)
        along, stride = chosen[axis], strides[axis]
        slower = np.ix_(*(np.arange(r.start, r.stop, r.step) for r in chosen[:axis]))
        starts = np.ravel(self.offset + sum(map(operator.mul, slower, strides))).tolist()
        with self.path.open("rb", buffering=0) as file:
            if _is_unbroken(chosen, shape, axis):
                space, size = _bytes_of(values), len(along) * stride
                for number, start in enumerate(starts):
                    target = space[number * size : (number + 1) * size]
                    _read_into(target, file, start + along[0] * stride)
                return values
            buffer = np.empty((_BUFFER_BYTES // stride, *shape[axis + 1 :]), self.dtype)
            at_once = max(1, len(buffer) // abs(along.step))
            faster = [slice(r.start, None if r.stop < 0 else r.stop, r.step) for r in chosen]
            wanted = (slice(None, None, along.step), *faster[axis + 1 :])
            space, parts = _bytes_of(buffer), values.reshape(-1, *values.shape[axis:])
            for part, start in zip(parts, starts, strict=True):
                for done in range(0, len(along), at_once):
                    some = along[done : done + at_once]
                    first, count = min(some[0], some[-1]), abs(some[-1] - some[0]) + 1
                    _read_into(space[: count * stride], file, start + first * stride)
                    _copy(buffer[:count][wanted], part[done : done + at_once])
        return values


#: The arrays in use that have been read from. At most one of them holds what was read ahead.
_ahead: WeakKeyDictionary[Raw, tuple[Any, Any]] = WeakKeyDictionary()


def _strides(shape: Shape, itemsize: int) -> list[int]:
    return [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _is_unbroken(chosen: list[range], shape: Shape, axis: int) -> bool:
    return chosen[axis].step == 1 and chosen[axis + 1 :] == list(map(range, shape[axis + 1 :]))


def _cheapest_axis(chosen: list[range], shape: Shape, itemsize: int) -> tuple[int, int]:
    """The axis to read along, and what that costs, in bytes."""
    costs = {
        axis: math.prod(map(len, chosen[:axis]))
        * (_CALL_BYTES + stride * (abs(chosen[axis][-1] - chosen[axis][0]) + 1))
        for axis, stride in enumerate(_strides(shape, itemsize))
        if stride <= _BUFFER_BYTES or _is_unbroken(chosen, shape, axis)
    }
    return min(costs.items(), key=lambda pair: pair[1])


def _widened(chosen: list[range], shape: Shape, itemsize: int) -> list[range] | None:
    """The part with what follows it, if reading it passes over far more than it keeps."""
    axis, cost = _cheapest_axis(chosen, shape, itemsize)
    if cost < max(_BUFFER_BYTES, 3 * itemsize * math.prod(map(len, chosen))):
        return None
    wide = list(chosen)
    for faster in sorted(range(axis + 1, len(shape)), key=shape.__getitem__):
        room = len(wide[faster]) * (_AHEAD_BYTES // (itemsize * math.prod(map(len, wide))))
        if room:
            start = 0 if room >= shape[faster] else wide[faster].start
            wide[faster] = range(shape[faster])[start : start + room]
    return None if wide == chosen else wide


def _copy(source: Array, target: Array) -> None:
    """NumPy copies a short run of values twice as fast if it takes them as one item."""
    if source.shape[-1] > 1 and source.strides[-1] == source.itemsize:
        run = np.dtype((np.void, source.shape[-1] * source.itemsize))
        source, target = source.view(run), target.view(run)
    target[...] = source


def _bytes_of(values: Array) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


def _read_into(space: memoryview, file: Any, start: int) -> None:
    file.seek(start)
    while space.nbytes:
        if not (count := file.readinto(space)):
            raise InputError(
                "was cut short while it was being read. Run it again once it is whole."
            )
        space = space[count:]
