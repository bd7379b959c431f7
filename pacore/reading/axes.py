"""Works out which axis of a stored array is which, and refuses to guess.

One principle decides. Programs drop and add axes of length 1, so the names are laid on the array in
every way that differs only in such axes. A way counts if it agrees with the lengths that are known,
and keeps the record (a trace for each element, or a picture) as whole as any way does. If those
ways do not all mean the same, the user is asked.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, permutations
from typing import TypeAlias

import numpy as np

from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.data.scan import Metadata

#: A name for each stored axis; none for a spare axis of length 1.
Layout: TypeAlias = tuple[str | None, ...]

#: Other names for the axes of the data types.
_SAME_AS = {"transmit": "wavelength", "y": "frame"}
#: The axes of a record. An array with room for only one of them has the first.
_TRACES, _PICTURE = ("time", "element"), ("x", "z")
#: The keys that only channel data have.
_CHANNEL_KEYS = {"sampling_rate_hz", "pitch_mm", "ring_radius_mm", "element_positions_mm"}
_CHANNEL_KEYS |= {"transmit_angles_deg", "transmit_delays_s"}


def is_raster(axes: Iterable[str] | None) -> bool:
    """Whether there is a trace at each place, so that the traces make an image as they are."""
    return {"x", "time"} <= set(axes or ())


def layout_of(shape: tuple[int, ...], known: Metadata, of_image: tuple[int, ...] | None) -> Layout:
    """From all that is stated. `of_image` is the shape of the image that this is a companion of."""
    sizes = {}
    for per_band in (known.wavelengths_nm, known.transmit_angles_deg):
        if per_band is not None:
            sizes["wavelength"] = np.size(per_band)
    if isinstance(known.transmit_delays_s, np.ndarray):
        sizes["wavelength"], sizes["element"] = np.atleast_2d(known.transmit_delays_s).shape[:2]
    if of_image is not None and of_image[1] in shape and shape != of_image[2:]:
        sizes.setdefault("wavelength", of_image[1])
    elif of_image is not None and len(shape) < len(known.axes or ()):
        sizes.setdefault("wavelength", 1)  # It lacks the image's bands, and states none itself.
    if isinstance(known.element_positions_mm, np.ndarray):
        sizes["element"] = len(known.element_positions_mm)
    if known.axes is not None:
        return named_layout(shape, known.axes, sizes, companion=of_image is not None)
    if of_image is not None and sizes.get("wavelength") == np.prod(shape):
        return tuple("wavelength" if size > 1 else None for size in shape)
    return inferred_layout(shape, sizes, channels=means_channels(known))


def means_channels(known: Metadata) -> bool:
    return bool(known.stated().keys() & _CHANNEL_KEYS)


def named_layout(
    shape: tuple[int, ...], axes: tuple[str, ...], sizes: Mapping[str, int], *, companion: bool
) -> Layout:
    """Lay `axes` on the array in their order. `sizes` are the lengths that are known.

    An image's companion may be less than a picture: a single line or spectrum.
    """
    same_as = _SAME_AS | {"time": "z"} if is_raster(axes) else _SAME_AS
    names = tuple(same_as.get(axis, axis) for axis in axes)
    once = set(names)
    complete = {"time"} <= once <= set(ChannelData.axes) or set(_PICTURE) <= once <= set(Image.axes)
    if len(once) < len(names) or not complete:
        raise InputError(
            f"axes is {list(axes)}. Name each once: element and time for channel data, z and x "
            "for an image, or x and time for a raster scan. Add frame or y, and wavelength or "
            "transmit, where the array has them."
        )
    if len(shape) == len(names):
        return names
    record = [axis for axis in (*_TRACES, *_PICTURE) if axis in names]
    free = sum(size > 1 for size in shape) - (sizes.get("wavelength", 1) > 1)
    needed = set(record[:free]) if companion else once & {"time", *_PICTURE}
    fits = [
        fit
        for fit in _pairings(shape, names)
        if needed <= set(fit) and _agrees(shape, fit, sizes, long=once & {"time"})
    ]
    fits = [fit for fit in fits if _agrees(shape, fit, sizes, long=record)] or fits
    if _meanings(shape, fits) != 1:
        lengths = "".join(f" Its {axis} has the length {size}." for axis, size in sizes.items())
        raise InputError(
            f"axes names {len(axes)} axes, {list(axes)}, but the array has the shape {shape}."
            f"{lengths} List one name for each axis."
        )
    return fits[0]


def inferred_layout(shape: tuple[int, ...], sizes: Mapping[str, int], *, channels: bool) -> Layout:
    """With no names given: a single record, in any order. A picture's z comes before its x."""
    if channels and sum(size > 1 for size in shape) == 1 and max(sizes.values(), default=1) == 1:
        return tuple("time" if size > 1 else None for size in shape)
    record = _TRACES if channels else _PICTURE
    names = (*record, *["wavelength"] * (sizes.get("wavelength", 1) > 1))
    fits = [
        fit
        for order in permutations(names)
        if len(order) <= len(shape) and (channels or order.index("z") < order.index("x"))
        for fit in _pairings(shape, order)
        if _agrees(shape, fit, sizes, long=record if len(shape) > 2 else ())
    ]
    if _meanings(shape, fits) != 1:
        example = ["time", "element", "frame"] if channels else ["z", "x", "wavelength"]
        example = [*example, "wavelength" if channels else "frame"][: max(2, len(shape))]
        raise InputError(
            f"The axis order of an array of shape {shape} is ambiguous. Set axes in [data], such "
            f"as axes = {json.dumps(example)}, from: frame, wavelength, transmit, element, time, "
            "z, y, x."
        )
    return fits[0]


def _pairings(shape: tuple[int, ...], names: tuple[str, ...]) -> Iterator[Layout]:
    """In order, leaving out either some of the names or some axes of length 1."""
    if len(shape) < len(names):
        yield from combinations(names, len(shape))
    thin = [place for place, size in enumerate(shape) if size == 1]
    for spare in combinations(thin, len(shape) - len(names)) if len(shape) >= len(names) else ():
        rest = iter(names)
        yield tuple(None if place in spare else next(rest) for place in range(len(shape)))


def _agrees(
    shape: tuple[int, ...], fit: Layout, sizes: Mapping[str, int], long: Iterable[str]
) -> bool:
    actual = dict(zip(fit, shape, strict=True))
    as_known = all(actual.get(axis, 1) == size for axis, size in sizes.items())
    return as_known and all(actual.get(axis, 1) > 1 for axis in long)


def _meanings(shape: tuple[int, ...], fits: Iterable[Layout]) -> int:
    """It makes no difference what an axis of length 1 is called."""
    return len({tuple(axis for axis, n in zip(fit, shape, strict=True) if n > 1) for fit in fits})
