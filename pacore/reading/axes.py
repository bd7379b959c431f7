"""Works out which axis of a stored array is which, and refuses to guess."""

from collections.abc import Mapping
from itertools import combinations, permutations
from typing import TypeAlias

from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.data.image import Image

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
    names = set(axes)
    complete = {"time"} <= names <= set(ChannelData.axes) or {"z", "x"} <= names <= set(Image.axes)
    if len(names) < len(axes) or not complete:
        raise InputError(
            f"axes is {list(axes)}. Name each once: element and time for channel data, or z and x "
            "for an image, with frame and wavelength where the array has them."
        )
    if len(shape) == len(axes):
        return axes
    if len(shape) > len(axes):
        fits = _with_spare_axes(shape, axes, sizes)
    else:
        droppable = {"frame", "wavelength"} | ({"z", "x"} if companion else set())
        if len(shape) == 1:
            droppable.add("element")
        fits = [
            kept
            for kept in combinations(axes, len(shape))
            if names - set(kept) <= droppable and _agrees(shape, kept, sizes)
        ]
        if companion:  # Keep as much of the picture as the shape allows.
            fits = sorted(fits, key=lambda kept: ("x" not in kept, "z" not in kept))[:1]
    # It makes no difference what an axis of length 1 is called.
    meanings = {tuple(axis for axis, n in zip(fit, shape, strict=True) if n > 1) for fit in fits}
    if len(meanings) == 1:
        return fits[0]
    raise InputError(
        f"axes names {len(axes)} axes, {list(axes)}, but the array has the shape {shape}. "
        "List one name for each axis."
    )


def _with_spare_axes(
    shape: tuple[int, ...], axes: tuple[str, ...], sizes: Mapping[str, int]
) -> list[Layout]:
    """The ways to pass over axes of length 1 that leave a whole record or picture.

    Only an array with one long axis is taken for a single trace, row or column.
    """
    is_line = sum(size > 1 for size in shape) < 2
    long = {"time"} if is_line else {"element", "time", "z", "x"}
    fits: list[Layout] = []
    for places in combinations(range(len(shape)), len(axes)):
        names = dict(zip(places, axes, strict=True))
        fit = tuple(names.get(place) for place in range(len(shape)))
        lengths = zip(fit, shape, strict=True)
        if all(
            size == 1 if axis is None else size > 1 or axis not in long for axis, size in lengths
        ):
            fits.append(fit)
    return [fit for fit in fits if _agrees(shape, fit, sizes)] or fits


def inferred_layout(shape: tuple[int, ...], sizes: Mapping[str, int], *, channels: bool) -> Layout:
    """The one order that agrees with `sizes`. A picture's z comes before its x."""
    long = [i for i, size in enumerate(shape) if size > 1] if len(shape) > 2 else range(len(shape))
    if channels and sum(size > 1 for size in shape) == 1 and max(sizes.values(), default=1) == 1:
        return tuple("time" if size > 1 else None for size in shape)  # A single trace.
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


def _agrees(shape: tuple[int, ...], axes: Layout, sizes: Mapping[str, int]) -> bool:
    actual = dict(zip(axes, shape, strict=True))
    return all(actual.get(axis, 1) == size for axis, size in sizes.items())
