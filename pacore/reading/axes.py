"""Works out which axis of a stored array is which, and refuses to guess."""

from collections.abc import Mapping
from itertools import combinations, permutations
from typing import TypeAlias

from pacore.errors import InputError

CHANNEL_AXES = ("frame", "wavelength", "element", "time")
IMAGE_AXES = ("frame", "wavelength", "z", "x")

#: A name for each stored axis; none for a spare axis of length 1.
Layout: TypeAlias = tuple[str | None, ...]


def named_layout(
    shape: tuple[int, ...], axes: tuple[str, ...], sizes: Mapping[str, int], *, companion: bool
) -> Layout:
    """Fit `axes` to an array that may have lost or gained axes of length 1.

    `sizes` are the lengths known from elsewhere, such as the number of wavelengths. A companion
    may also be a single line or spectrum.
    """
    axes = tuple("wavelength" if axis == "transmit" else axis for axis in axes)
    complete = any(set(full[2:]) <= set(axes) <= set(full) for full in (CHANNEL_AXES, IMAGE_AXES))
    if len(set(axes)) < len(axes) or not complete:
        raise InputError(
            f"axes is {list(axes)}. Name each once: element and time for channel data, or z and x "
            "for an image, with frame and wavelength where the array has them."
        )
    if len(shape) == len(axes):
        return axes
    if len(shape) > len(axes):
        spare = [i for i, size in enumerate(shape) if size == 1][: len(shape) - len(axes)]
        names = iter(axes)
        if len(shape) - len(spare) == len(axes):
            return tuple(None if i in spare else next(names) for i in range(len(shape)))
    else:
        droppable = {"frame", "wavelength"} | ({"z", "x"} if companion else set())
        fits = [
            kept
            for kept in combinations(axes, len(shape))
            if set(axes) - set(kept) <= droppable and _agrees(shape, kept, sizes)
        ]
        if companion:  # Keep as much of the picture as the shape allows.
            fits = sorted(fits, key=lambda kept: ("x" not in kept, "z" not in kept))[:1]
        if len(fits) == 1:
            return fits[0]
    raise InputError(
        f"axes names {len(axes)} axes, {list(axes)}, but the array has the shape {shape}. "
        "List one name for each axis."
    )


def inferred_layout(shape: tuple[int, ...], sizes: Mapping[str, int], *, channels: bool) -> Layout:
    """The one order that agrees with `sizes`. A picture's z comes before its x."""
    long = [i for i, size in enumerate(shape) if size > 1] if len(shape) > 2 else range(len(shape))
    needed = ["element", "time"] if channels else ["z", "x"]
    if sizes.get("wavelength", 1) > 1:
        needed.append("wavelength")
    fits = [
        order
        for order in permutations(needed)
        if len(order) == len(long)
        and _agrees(tuple(shape[i] for i in long), order, sizes)
        and (channels or order.index("z") < order.index("x"))
    ]
    if len(fits) != 1:
        example = ["time", "element", "frame"] if channels else ["z", "x", "wavelength"]
        example = [*example, "wavelength" if channels else "frame"][: max(2, len(shape))]
        raise InputError(
            f"The axis order of an array of shape {shape} is ambiguous. Set axes in [data], such "
            f"as axes = {example}, from: frame, wavelength, element, time, z, x.".replace("'", '"')
        )
    names = dict(zip(long, fits[0], strict=True))
    return tuple(names.get(i) for i in range(len(shape)))


def _agrees(shape: tuple[int, ...], axes: tuple[str, ...], sizes: Mapping[str, int]) -> bool:
    actual = dict(zip(axes, shape, strict=True))
    return all(actual.get(axis, 1) == size for axis, size in sizes.items())
