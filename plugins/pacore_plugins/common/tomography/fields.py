"""The grids of square pixels that are solved on, and the way back to the one asked for."""

import math

import numpy as np

from pacore import Array, Grid
from pacore_plugins.common.lanes import WIDTH


def box_mm(grid: Grid) -> Array:
    """`[xz, 2]`: the first and the last centres."""
    return np.array([grid.x_mm[[0, -1]], grid.z_mm[[0, -1]]])


def spans(grid: Grid, inner_mm: Array) -> tuple[slice, slice]:
    """The rows and the columns that reach just beyond a box."""
    x, z = (
        slice(max(0, np.searchsorted(centres, low) - 1), np.searchsorted(centres, high) + 1)
        for centres, (low, high) in zip((grid.x_mm, grid.z_mm), inner_mm, strict=True)
    )
    return z, x


def covering(boxes_mm: Array, pixel_mm: float, through_mm: Array | float = 0) -> Grid:
    """Whole tiles over `[box, xz, 2]`, with a pixel at `through_mm`.

    The tiles overhang towards +z, so that they stay in front of a linear array.
    """
    through_mm = np.broadcast_to(through_mm, 2)
    firsts = np.floor((boxes_mm[..., 0].min(axis=0) - through_mm) / pixel_mm + 1e-3)
    lasts = np.ceil((boxes_mm[..., 1].max(axis=0) - through_mm) / pixel_mm - 1e-3)
    counts = WIDTH * np.ceil((lasts - firsts + 1) / WIDTH)
    firsts[0] -= (counts[0] - 1 - (lasts[0] - firsts[0])) // 2
    x_mm, z_mm = (
        through + pixel_mm * (first + np.arange(count))
        for through, first, count in zip(through_mm, firsts, counts, strict=True)
    )
    return Grid(x_mm=x_mm, z_mm=z_mm)


def fitting_pixel_mm(grid: Grid, finest_mm: float, coarsest_mm: float) -> float:
    """The grid's smaller spacing, or the whole multiple or part of it that suits the data."""
    asked_mm = min((each for each in grid.pixel_mm if each > 0), default=finest_mm)
    if asked_mm > coarsest_mm:
        return asked_mm / math.ceil(asked_mm / coarsest_mm)
    return asked_mm * max(1, math.floor(finest_mm / asked_mm))


def resampled(pictures: Array, source: Grid, target: Grid) -> Array:
    """`[z, x, ...]` on a grid that lies within the source. Wider pixels take the mean of theirs."""
    for axis, (have_mm, want_mm) in enumerate(
        ((source.z_mm, target.z_mm), (source.x_mm, target.x_mm))
    ):
        places = (want_mm - have_mm[0]) / (have_mm[1] - have_mm[0])
        first = round(places[0])
        if np.abs(places - first - np.arange(places.size)).max() < 1e-2:
            pictures = pictures[(*[slice(None)] * axis, slice(first, first + places.size))]
        else:
            pictures = _interpolated(
                pictures, axis, places, target.pixel_mm[axis] / source.pixel_mm[axis]
            )
    return pictures


def _interpolated(pictures: Array, axis: int, places: Array, width: float) -> Array:
    from scipy import interpolate, ndimage

    if width > 1:
        pictures = ndimage.gaussian_filter1d(pictures, math.sqrt((width**2 - 1) / 12), axis)
    spline = interpolate.make_interp_spline(np.arange(pictures.shape[axis]), pictures, axis=axis)
    return np.asarray(spline(places), np.float32)
