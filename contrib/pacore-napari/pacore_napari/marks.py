"""Turns painted pixels and drawn shapes into pacore's outlines, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from pacore import Array, Grid, InputError, Outline, Regions
from pacore_napari.stacks import Stack

_ELLIPSE_CORNERS = 72


def traced(painted: Array, classes: Sequence[str], grid: Grid, on: Stack) -> list[Outline]:
    """Outlines that hold exactly the painted pixels of `[z, x]` or `[slice, z, x]`."""
    outlines = []
    for index, plane in enumerate(painted.reshape(-1, *painted.shape[-2:])):
        where = _where(on, index if painted.ndim == 3 else None)
        for number, box in enumerate(ndimage.find_objects(plane.astype(np.uint16)), 1):
            if box is None:
                continue
            if number > len(classes):
                raise InputError(f"The painted label {number} has no name. Add a class for it.")
            for rings in _patches(plane[box] == number):
                placed = [_on_grid(ring + _corner(box), grid) for ring in rings]
                outlines.append(Outline(label=classes[number - 1], rings=placed, **where))
    return outlines


def painted(outlines: Sequence[Outline], classes: Sequence[str], on: Stack) -> Array:
    """`[z, x]`, or of a volume `[slice, z, x]`: 0 for unmarked, k for the k-th class."""
    stack = np.zeros((len(on.slices_mm), *on.grid.shape), np.uint8)
    for outline in outlines:
        for index in slices_of(outline, on):
            outline.fill(stack[index], classes.index(outline.label) + 1, on.grid.x_mm, on.grid.z_mm)
    return stack if len(stack) > 1 else stack[0]


def slices_of(outline: Outline, on: Stack) -> Sequence[int]:
    every = range(len(on.slices_mm))
    if outline.y_mm is not None:
        return [int(np.abs(on.slices_mm - outline.y_mm).argmin())]
    return every if outline.plane is None or len(every) == 1 else every[outline.plane :][:1]


def outlines_of(regions: Regions, on: Stack, usual: Grid | None) -> list[Outline]:
    """Any file's marks in the stack's unit. Those in pixels were made on the `usual` grid."""
    planes = () if regions.picture is None else regions.picture.shape[:-2]
    is_by_frame = regions.has_planes and len(on.slices_mm) == 1 and on.frames.count > 1
    if is_by_frame or regions.in_scan_order or planes not in ((), on.slices_mm.shape):
        raise InputError(
            f"{regions.name}: its marks differ from frame to frame, so they stay shut."
        )
    shape = regions.shape if regions.picture is None else regions.picture.shape[-2:]
    grid = on.grid if usual is None or shape == on.grid.shape else usual
    if shape not in (None, grid.shape):
        raise InputError(
            f"{regions.name}: was drawn on {shape} pixels, and the scan has {grid.shape}."
        )
    if regions.picture is not None:
        return traced(regions.picture, regions.classes, grid, on)
    if not on.in_mm and any(outline.in_mm for outline in regions.outlines):
        raise InputError(f"{regions.name}: its regions are in mm, so give the key pixel_mm.")
    return [
        outline
        if outline.in_mm
        else attrs.evolve(
            outline, rings=[_on_grid(r[:, ::-1], grid) for r in outline.rings], in_mm=on.in_mm
        )
        for outline in regions.outlines
    ]


def corners_of(outline: Outline, on: Stack) -> Iterator[Array]:
    """A shape for each of its slices, in the stack's pixels. A cut leads to each hole and back."""
    edge, *holes = outline.rings
    rings = [np.vstack([ring, ring[:1]]) for ring in outline.rings]
    path = np.vstack([part for ring in rings for part in (ring, edge[:1])]) if holes else edge
    origin, pixel = _origin_and_pixel(on.grid)
    corners = (path[:, ::-1] - origin) / pixel
    for index in slices_of(outline, on):
        yield np.insert(corners, 0, index, axis=1) if len(on.slices_mm) > 1 else corners


def drawn(name: str, kind: str, corners: Array, on: Stack) -> Outline:
    """One of napari's shapes, whose corners count the stack's pixels."""
    if len(corners) < 3:
        raise InputError(f"The region {name!r} is a line, which holds no pixels. Delete it.")
    where = _where(on, round(float(corners[0, 0])) if corners.shape[1] == 3 else None)
    corners = corners[:, -2:].astype(float)
    if kind == "ellipse":  # Its corners are those of the box around it.
        turns = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
        radii = (corners[[1, 3]] - corners[0]) / 2
        corners = corners.mean(axis=0) + np.column_stack([np.cos(turns), np.sin(turns)]) @ radii
    return Outline(label=name, rings=[_on_grid(corners, on.grid)], **where)


def _where(on: Stack, index: int | None) -> dict[str, Any]:
    return {"in_mm": on.in_mm, "y_mm": None if index is None else float(on.slices_mm[index])}


def _patches(inside: Array) -> Iterator[list[Array]]:
    """For each patch of pixels, its edge and then its holes, as `[corner, (row, column)]`."""
    numbered, _ = ndimage.label(inside)
    for number, box in enumerate(ndimage.find_objects(numbered), 1):
        rings = find_contours(np.pad(numbered[box] == number, 1), 0.5)
        rings.sort(key=lambda ring: ring[:, 0].min())
        yield [_bends(ring[:-1]) + _corner(box) - 1 for ring in rings]


def _corner(box: tuple[slice, ...]) -> Array:
    return np.array([part.start for part in box])


def _bends(ring: Array) -> Array:
    steps = np.roll(ring, -1, axis=0) - ring
    return np.asarray(ring[(steps != np.roll(steps, 1, axis=0)).any(axis=1)])


def _origin_and_pixel(grid: Grid) -> tuple[Array, Array]:
    return np.array([grid.z_mm[0], grid.x_mm[0]]), np.nan_to_num(grid.pixel_mm, nan=1)


def _on_grid(corners: Array, grid: Grid) -> Array:
    """`(row, column)` as `(x, z)`, rounded to keep the file short."""
    origin, pixel = _origin_and_pixel(grid)
    return np.asarray((origin + corners * pixel)[:, ::-1].round(7))
