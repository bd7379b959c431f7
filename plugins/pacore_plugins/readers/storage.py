"""Arrays that stay in their files until they are needed."""

import math
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import attrs
import numpy as np
import numpy.typing as npt

from pacore import Array, InputError, require_memory
from pacore_plugins.readers.raw import Index as Index
from pacore_plugins.readers.raw import Raw as Raw
from pacore_plugins.readers.raw import Shape as Shape
from pacore_plugins.readers.raw import in_full

Found = TypeVar("Found")


@attrs.frozen
class Deferred:
    """An array that has to be decoded. `read` fetches a part, and leaves no file open."""

    shape: Shape
    dtype: np.dtype[Any]
    read: Callable[[Index], Array]

    def __getitem__(self, index: Index) -> Array:
        return self.read(in_full(index, self.shape))


Stored: TypeAlias = Array | Raw | Deferred


def raw(path: Path, shape: Shape, dtype: npt.DTypeLike, offset: int = 0) -> Raw:
    """C-ordered values, once it is certain that they are all there."""
    require_values(shape)
    needed = offset + math.prod(shape) * np.dtype(dtype).itemsize
    require_length(path.stat().st_size, needed, f"its {describe(shape)} array of {np.dtype(dtype)}")
    return Raw(path, tuple(shape), np.dtype(dtype), offset)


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


def transposed(values: Stored, order: Sequence[int]) -> Deferred:
    """As `numpy.transpose`."""
    back = np.argsort(order)
    return Deferred(
        tuple(values.shape[axis] for axis in order),
        values.dtype,
        lambda index: values[tuple(index[axis] for axis in back)].transpose(order),
    )


def reversed_axes(values: Stored) -> Stored:
    """For a format whose first axis runs fastest."""
    if isinstance(values, Raw):
        return values.transposed()
    return transposed(values, range(len(values.shape))[::-1])


def taken(values: Stored, axis: int, places: Array) -> Deferred:
    """As `numpy.take`."""

    def read(index: Index) -> Array:
        wanted = places[index[axis]]
        low, high = wanted.min(initial=values.shape[axis]), wanted.max(initial=-1) + 1
        part = values[(*index[:axis], slice(low, high), *index[axis + 1 :])]
        return np.asarray(part.take(wanted - low, axis))

    shape = (*values.shape[:axis], len(places), *values.shape[axis + 1 :])
    return Deferred(shape, values.dtype, read)


def flipped(values: Stored, axis: int) -> Deferred:
    """As `numpy.flip`."""

    def read(index: Index) -> Array:
        wanted = range(values.shape[axis])[::-1][index[axis]]
        low, high = sorted((wanted[0], wanted[-1])) if wanted else (0, -1)
        part = values[(*index[:axis], slice(low, high + 1), *index[axis + 1 :])]
        return part[(*[slice(None)] * axis, slice(None, None, wanted.step))]

    return Deferred(values.shape, values.dtype, read)


def as_complex(real: Stored, imag: Stored) -> Deferred:
    if real.shape != imag.shape:
        raise InputError(
            f"its real part is {describe(real.shape)} and its imaginary part "
            f"{describe(imag.shape)}. Export it again."
        )
    dtype = np.result_type(real.dtype, imag.dtype, np.complex64)

    def read(index: Index) -> Array:
        values = np.empty(shape_of(real.shape, index), dtype)
        values.real, values.imag = real[index], imag[index]
        return values

    return Deferred(real.shape, dtype, read)


def upright(values: Stored, orientation: object, axis: int) -> Stored:
    """Turned as a TIFF or EXIF orientation says. The rows lie on `axis`, before the columns."""
    flips = {2: [1], 3: [0, 1], 4: [0], 6: [0], 7: [0, 1], 8: [1]}
    for along in flips.get(orientation, []) if isinstance(orientation, int) else []:
        values = flipped(values, axis + along)
    if orientation not in (5, 6, 7, 8):
        return values
    return transposed(values, [*range(axis), axis + 1, axis, *range(axis + 2, len(values.shape))])


def frames_in_a_row(values: Stored, axes: Sequence[str]) -> tuple[Deferred, tuple[Any, ...]]:
    """Make one axis of frames out of several, such as time and focus. The last runs fastest."""
    counts = [size for size, axis in zip(values.shape, axes, strict=True) if axis == "frame"]
    rest = {axis: size for size, axis in zip(values.shape, axes, strict=True) if axis != "frame"}
    shape = tuple(rest.values())

    def frame(number: int) -> Deferred:
        def read(index: Index) -> Array:
            places = iter(slice(place, place + 1) for place in np.unravel_index(number, counts))
            parts = iter(index)
            whole = tuple(next(places if axis == "frame" else parts) for axis in axes)
            return values[whole].reshape(shape_of(shape, index))

        return Deferred(shape, values.dtype, read)

    return stacked(math.prod(counts), shape, values.dtype, frame), ("frame", *rest)


def converted(values: Stored, convert: Callable[..., Array], *terms: Array) -> Deferred:
    """`convert(values, *terms)`, value by value. Each term broadcasts against the values."""

    def read(index: Index) -> Array:
        parts = [np.broadcast_to(term, values.shape)[index] for term in terms]
        return convert(values[index], *parts)

    nothing = [np.empty(0, each.dtype) for each in (values, *terms)]
    return Deferred(values.shape, convert(*nothing).dtype, read)


def calibrated(
    values: Stored, gains: Array, offsets: Array, missing: float | None, top: float | None = None
) -> Deferred:
    """`values * gains + offsets`, with NaN where the stored value is `missing` or reaches `top`."""

    def calibrate(stored: Array, gain: Array, offset: Array) -> Array:
        found: Array = stored * gain + offset
        if missing is not None:
            found[stored == missing] = np.nan
        if top is not None:
            found[stored >= top] = np.nan
        return found

    dtype = float_type(values.dtype)
    return converted(values, calibrate, gains.astype(dtype), offsets.astype(dtype))


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The smallest floating type, of single precision or more, that holds these values."""
    return np.result_type(dtype, np.float32)


def shape_of(shape: Shape, index: Index) -> Shape:
    """The shape of that part of an array."""
    return tuple(len(range(size)[part]) for size, part in zip(shape, index, strict=True))


def require_values(shape: Shape) -> None:
    if min(shape, default=1) < 1:
        raise InputError(f"holds no values: its array has the shape {shape}. Export it again.")


def require_room(shape: Shape, dtype: npt.DTypeLike) -> None:
    require_memory(math.prod(shape) * np.dtype(dtype).itemsize, f"Its {describe(shape)} array")


def require_length(have_bytes: int, needed_bytes: int, what: str) -> None:
    if have_bytes < needed_bytes:
        raise InputError(
            f"is cut off: {what} needs {needed_bytes:,} bytes, and the last "
            f"{needed_bytes - have_bytes:,} are missing. Copy or export it again."
        )


@contextmanager
def parsed_by(*libraries: str) -> Iterator[None]:
    """Blame the file for what goes wrong inside these libraries, and for nothing else.

    They meet a damaged file with errors of every type, so only the place tells it from a bug.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
        is_the_systems = isinstance(error, PermissionError | FileNotFoundError | IsADirectoryError)
        if is_the_systems or not any(module.startswith(libraries) for module in modules):
            raise
        raise InputError(
            f"cannot be read, and may be cut off or damaged ({type(error).__name__}: {error}). "
            "Copy or export it again."
        ) from error


def while_unchanged(look: Callable[[Path], Found]) -> Callable[[Path], Found]:
    """Keep the last answer, since several readers in a row ask what a file holds."""
    remembered = lru_cache(maxsize=1)(lambda path, _stamp: look(path))

    def looked(path: Path) -> Found:
        status = path.stat()
        return remembered(path, (status.st_ino, status.st_size, status.st_mtime_ns))

    return looked


def describe(shape: Shape) -> str:
    return " x ".join(map(str, shape))
