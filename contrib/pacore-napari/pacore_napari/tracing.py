"""Turns pixels into outlines, and finds the pixels of an outline."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from pacore import Array, Grid, InputError, Outline


def traced(picture: Array, classes: Sequence[str], grid: Grid) -> Iterator[tuple[str, list[Array]]]:
    """The class and the rings of each patch. They hold exactly the pixels of `picture[z, x]`."""
    for number, box in enumerate(ndimage.find_objects(picture.astype(np.uint16)), 1):
        if box is None:
            continue
        if number > len(classes):
            raise InputError(f"The painted label {number} has no name. Add a class for it.")
        for rings in _patches(picture[box] == number):
            yield classes[number - 1], [on_grid(ring + _corner(box), grid) for ring in rings]


def box_of(outline: Outline, grid: Grid) -> tuple[slice, slice]:
    """The rows and the columns that it spans."""
    box = outline.bounds
    z0, z1 = np.searchsorted(grid.z_mm, box.z0_mm), np.searchsorted(grid.z_mm, box.z1_mm, "right")
    x0, x1 = np.searchsorted(grid.x_mm, box.x0_mm), np.searchsorted(grid.x_mm, box.x1_mm, "right")
    return slice(z0, z1), slice(x0, x1)


def inside(outline: Outline, grid: Grid, z: slice, x: slice) -> Array:
    """Which of the pixels in those rows and columns it holds."""
    held = np.zeros((len(grid.z_mm[z]), len(grid.x_mm[x])), bool)
    outline.fill(held, True, grid.x_mm[x], grid.z_mm[z])
    return held


def beyond(outline: Outline, grid: Grid) -> Iterator[list[Array]]:
    """The rings of its parts that lie outside the field, which no painting can hold."""
    rings = [in_pixels(ring, grid) for ring in outline.rings]
    for axis, size in enumerate(grid.shape):
        for edge, side in ((-0.5, -1), (size - 0.5, 1)):
            if outer := _clipped(rings, axis, edge, side):
                yield [on_grid(ring, grid) for ring in outer]
            rings = _clipped(rings, axis, edge, -side)


def _clipped(rings: Sequence[Array], axis: int, edge: float, side: int) -> list[Array]:
    """What lies on one side of a line, by the method of Sutherland and Hodgman."""
    found = []
    for ring in rings:
        past, corners = side * (ring[:, axis] - edge), []
        steps = zip(ring, np.roll(ring, -1, axis=0), past, np.roll(past, -1), strict=True)
        for start, end, here, there in steps:
            corners += [start] * bool(here >= 0)
            if here * there < 0:
                corners.append(start + (end - start) * here / (here - there))
        if past.max() > 0.01:  # Less is the rounding of an outline that ends at the edge.
            found.append(np.array(corners))
    return found


def on_grid(corners: Array, grid: Grid) -> Array:
    """`(row, column)` as `(x, z)`, rounded to keep the file short."""
    origin, pixel = _origin_and_pixel(grid)
    return np.asarray((origin + corners * pixel)[:, ::-1].round(7))


def in_pixels(corners: Array, grid: Grid) -> Array:
    """`(x, z)` as `(row, column)`."""
    origin, pixel = _origin_and_pixel(grid)
    return np.asarray((corners[:, ::-1] - origin) / pixel)


def _origin_and_pixel(grid: Grid) -> tuple[Array, Array]:
    return np.array([grid.z_mm[0], grid.x_mm[0]]), np.nan_to_num(grid.pixel_mm, nan=1)


def _patches(marked: Array) -> Iterator[list[Array]]:
    """For each patch of pixels, its edge and then its holes, as `[corner, (row, column)]`."""
    numbered, _ = ndimage.label(marked)
    for number, box in enumerate(ndimage.find_objects(numbered), 1):
        rings = find_contours(np.pad(numbered[box] == number, 1), 0.5)
        rings.sort(key=lambda ring: ring[:, 0].min())
        yield [_bends(ring[:-1]) + _corner(box) - 1 for ring in rings]


def _corner(box: tuple[slice, ...]) -> Array:
    return np.array([part.start for part in box])


def _bends(ring: Array) -> Array:
    steps = np.roll(ring, -1, axis=0) - ring
    return np.asarray(ring[(steps != np.roll(steps, 1, axis=0)).any(axis=1)])
