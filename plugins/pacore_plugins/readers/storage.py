"""Arrays that stay in their files until they are needed."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np
import numpy.typing as npt

from pacore import Array, InputError, require_memory, suggest

Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = tuple[slice, ...]


@attrs.frozen
class Deferred:
    """An array that cannot be mapped. `read` fetches a part, and leaves no file open."""

    shape: Shape
    dtype: np.dtype[Any]
    read: Callable[[Index], Array]

    def __getitem__(self, index: Index) -> Array:
        return self.read((*index, *[slice(None)] * (len(self.shape) - len(index))))


Stored: TypeAlias = Array | Deferred


def mapped(path: Path, shape: Shape, dtype: npt.DTypeLike, offset: int = 0) -> Array:
    """A read-only memory map of C-ordered values, once it is certain that they are all there."""
    if min(shape, default=1) < 1:
        raise InputError(f"holds no values: its array has the shape {shape}. Export it again.")
    needed = offset + math.prod(shape) * np.dtype(dtype).itemsize
    require_length(path.stat().st_size, needed, f"its {describe(shape)} array of {np.dtype(dtype)}")
    return np.memmap(path, np.dtype(dtype), "r", offset, shape)


def decoded(shape: Shape, dtype: npt.DTypeLike, decode: Callable[[], Array]) -> Deferred:
    """An array that can only be decoded whole, which happens once, on first use."""
    require_room(shape, dtype)
    whole = cache(decode)
    return Deferred(shape, np.dtype(dtype), lambda index: whole()[index])


def stacked(
    count: int, shape: Shape, dtype: npt.DTypeLike, get: Callable[[int], Stored]
) -> Deferred:
    """`count` arrays of `shape` along a new first axis. Only those that are asked for are read."""

    def read(index: Index) -> Array:
        chosen = range(count)[index[0]]
        values = np.empty((len(chosen), *shape_of(shape, index[1:])), dtype)
        for place, number in enumerate(chosen):
            values[place] = get(number)[index[1:]]
        return values

    return Deferred((count, *shape), np.dtype(dtype), read)


def shape_of(shape: Shape, index: Index) -> Shape:
    """The shape of that part of an array."""
    return tuple(len(range(size)[part]) for size, part in zip(shape, index, strict=True))


def require_room(shape: Shape, dtype: npt.DTypeLike) -> None:
    require_memory(math.prod(shape) * np.dtype(dtype).itemsize, f"Its {describe(shape)} array")


def require_length(have_bytes: int, needed_bytes: int, what: str) -> None:
    if have_bytes < needed_bytes:
        raise InputError(
            f"is cut off: {what} needs {needed_bytes:,} bytes, and the last "
            f"{needed_bytes - have_bytes:,} are missing. Copy or export it again."
        )


def choose(shapes: Mapping[str, Shape], variable: str | None) -> str:
    """The array that the user named, or else the file's only one. Scalars do not count.

    Nor does a vector beside a larger array: it is an axis, such as the wavelengths.
    """
    if variable is not None:
        if variable not in shapes:
            raise InputError(
                f"has no array of numbers called {variable!r}. {suggest(variable, shapes)}"
            )
        return variable
    ranks = {name: min(2, sum(size > 1 for size in shape)) for name, shape in shapes.items()}
    highest = max([1, *ranks.values()])
    arrays = [name for name, rank in ranks.items() if rank == highest]
    if not arrays:
        raise InputError(
            "holds no array of numbers. Save the scan as a plain array, not in a cell or table."
        )
    if len(arrays) > 1:
        listed = ", ".join(f"{name} ({describe(shapes[name])})" for name in arrays[:12])
        raise InputError(
            f"holds {len(arrays)} arrays: {listed}{', ...' * (len(arrays) > 12)}. "
            f'Set variable in [data], such as variable = "{arrays[0]}".'
        )
    return arrays[0]


def describe(shape: Shape) -> str:
    return " x ".join(map(str, shape))
