"""The table `[grid]`: where channel data are imaged."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from pacore.base.checks import Array, between, require_memory
from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.data.geometry import array_shape, default_grid
from pacore.data.grid import Grid
from pacore.data.regions import Rectangle


@attrs.frozen(kw_only=True)
class GridSettings:
    """`[grid]`: what is left out follows the array's default grid."""

    x_mm: tuple[float, float] | None = attrs.field(default=None, validator=between(-1e4, 1e4))
    z_mm: tuple[float, float] | None = attrs.field(default=None, validator=between(-1e4, 1e4))
    shape: tuple[int, int] | None = attrs.field(default=None, validator=between(1, 1e9))
    #: In place of `shape`: one number, or (z, x).
    pixel_mm: float | tuple[float, float] | None = attrs.field(
        default=None, validator=between(1e-4, 100, "mm")
    )
    #: Where neither is given, a linear array's grid has so many columns from element to element,
    columns_per_pitch: int = attrs.field(default=1, validator=between(1, 64))
    #: and a row for every so many samples. IQ and band-pass data count as four samples a cycle.
    samples_per_row: float = attrs.field(default=1, validator=between(0.01, 1000))
    #: In place of the ends: the rectangles of each case's truth, with this margin.
    around_truth_mm: float | None = attrs.field(default=None, validator=between(0, 1e4))

    def __attrs_post_init__(self) -> None:
        for name, ends in (("x_mm", self.x_mm), ("z_mm", self.z_mm)):
            if ends and ends[0] > ends[1]:
                raise InputError(f"{name} is {list(ends)}. Put the smaller end first.")
        if self.shape:
            _require_room(self.shape)

    def over(self, data: ChannelData, marked: Sequence[Rectangle] = ()) -> Grid:
        """`marked` are the rectangles of the case's truth."""
        default = default_grid(data)
        stated_mm = np.abs([*(self.z_mm or ()), *(self.x_mm or ())])
        if self.z_mm and 0 < stated_mm.max() < 0.2 and np.ptp(default.z_mm) > 5:
            raise InputError("it lies within 0.2 mm of the origin. Give its ends in millimetres.")
        defaults_mm, ends_mm = (default.z_mm, default.x_mm), [self.z_mm, self.x_mm]
        if marked and (margin_mm := self.around_truth_mm) is not None:
            edges_mm = [(b.z0_mm, b.z1_mm) for b in marked], [(b.x0_mm, b.x1_mm) for b in marked]
            ends_mm = [
                stated or (np.min(edges) - margin_mm, np.max(edges) + margin_mm)
                for stated, edges in zip(ends_mm, edges_mm, strict=True)
            ]
        spans_mm = np.array([e or d[[0, -1]] for e, d in zip(ends_mm, defaults_mm, strict=True)])
        steps_mm = self.pixel_mm or np.nan_to_num(default.pixel_mm, nan=0.1)
        shape = self.shape or tuple(np.rint(np.ptp(spans_mm, axis=1) / steps_mm).astype(int) + 1)
        _require_room(shape)
        z_mm, x_mm = (
            np.linspace(spans_mm[axis, 0], spans_mm[axis, 1], shape[axis])
            if ends_mm[axis] or self.shape or self.pixel_mm
            else defaults_mm[axis]
            for axis in (0, 1)
        )
        free = {
            "default_field": not any(ends_mm),
            "default_pixel": not (self.shape or self.pixel_mm),
        }
        return Grid(x_mm=x_mm, z_mm=z_mm, **free)

    def refined(self, grid: Grid, data: ChannelData) -> Grid:
        """The field of a linear array's `grid`, with our columns and rows."""
        as_it_is = not grid.default_pixel or self.columns_per_pitch == self.samples_per_row == 1
        if as_it_is or array_shape(data.element_positions_mm) != "linear":
            return grid
        rows, columns = grid.shape
        centre_hz = data.demodulation_frequency_hz or data.center_frequency_hz or 0
        is_sparse = data.values.dtype.kind == "c" or 2 * centre_hz >= data.sampling_rate_hz
        finer = max(1, is_sparse * 4 * centre_hz / data.sampling_rate_hz)
        return attrs.evolve(
            grid,
            x_mm=_resampled(grid.x_mm, (columns - 1) * self.columns_per_pitch + 1),
            z_mm=_resampled(grid.z_mm, math.ceil((rows - 1) * finer / self.samples_per_row) + 1),
        )


def _resampled(centres_mm: Array, count: int) -> Array:
    places = np.arange(len(centres_mm))
    return np.asarray(np.interp(np.linspace(0, places[-1], count), places, centres_mm))


def _require_room(shape: tuple[int, ...]) -> None:
    # A complex image and the temporaries of the steps after it.
    require_memory(32 * math.prod(map(float, shape)), f"A grid of {shape[0]} by {shape[1]} pixels")
