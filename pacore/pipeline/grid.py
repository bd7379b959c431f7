"""The table `[grid]`: where channel data are imaged."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from pacore.base.checks import Array, between, require_memory
from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.data.geometry import array_shape, default_grid, default_slab
from pacore.data.grid import Grid
from pacore.data.regions import Rectangle

#: In samples.
_WIDEST_VOXEL = 16
_MOST_VOXELS_ACROSS, _MOST_SLICES = 257, 10_000


@attrs.frozen(kw_only=True)
class GridSettings:
    """`[grid]`: what is left out follows the array's default grid."""

    x_mm: tuple[float, float] | None = attrs.field(default=None, validator=between(-1e4, 1e4))
    z_mm: tuple[float, float] | None = attrs.field(default=None, validator=between(-1e4, 1e4))
    #: The first and last slice of a volume. A matrix or a bowl gets one unless this says otherwise.
    y_mm: tuple[float, float] | None = attrs.field(default=None, validator=between(-1e4, 1e4))
    #: The step between slices: by default that between columns.
    slice_mm: float | None = attrs.field(default=None, validator=between(2e-3, 100, "mm"))
    shape: tuple[int, int] | None = attrs.field(default=None, validator=between(1, 1e9))
    #: In place of `shape`: one number, or (z, x).
    pixel_mm: float | tuple[float, float] | None = attrs.field(
        default=None, validator=between(1e-4, 100, "mm")
    )
    #: Where neither is given, a flat array's grid has so many columns from element to element,
    columns_per_pitch: int = attrs.field(default=1, validator=between(1, 64))
    #: and a row for every so many samples. IQ and band-pass data count as four samples a cycle.
    samples_per_row: float = attrs.field(default=1, validator=between(0.01, 1000))
    #: In place of the ends: the rectangles of each case's truth, with this margin.
    around_truth_mm: float | None = attrs.field(default=None, validator=between(0, 1e4))

    def __attrs_post_init__(self) -> None:
        for name, ends in (("x_mm", self.x_mm), ("y_mm", self.y_mm), ("z_mm", self.z_mm)):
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
        is_free = not (self.shape or self.pixel_mm)
        return Grid(x_mm=x_mm, z_mm=z_mm, default_field=not any(ends_mm), default_pixel=is_free)

    def refined(self, grid: Grid, data: ChannelData) -> Grid:
        """The field of a flat array's `grid`, with our columns and rows."""
        as_it_is = not grid.default_pixel or self.columns_per_pitch == self.samples_per_row == 1
        if as_it_is or (shape := array_shape(data.element_positions_mm)) not in (
            "linear",
            "matrix",
        ):
            return grid
        rows, columns = grid.shape[0], (grid.shape[1] - 1) * self.columns_per_pitch + 1
        if shape == "matrix":  # Its pitch can be far wider than anything that it resolves.
            widest_mm = _WIDEST_VOXEL * 1e3 * data.sound_speed_m_s / data.sampling_rate_hz
            columns = min(max(columns, round(np.ptp(grid.x_mm) / widest_mm)), _MOST_VOXELS_ACROSS)
        centre_hz = data.demodulation_frequency_hz or data.center_frequency_hz or 0
        is_sparse = data.values.dtype.kind == "c" or 2 * centre_hz >= data.sampling_rate_hz
        finer = max(1, is_sparse * 4 * centre_hz / data.sampling_rate_hz)
        return attrs.evolve(
            grid,
            x_mm=_resampled(grid.x_mm, columns),
            z_mm=_resampled(grid.z_mm, math.ceil((rows - 1) * finer / self.samples_per_row) + 1),
        )

    def slices(self, grid: Grid, data: ChannelData) -> Array | None:
        """The planes of a volume on that grid; none for the plane y = 0 alone."""
        first_mm, last_mm = self.y_mm or default_slab(data.element_positions_mm) or (0, 0)
        if first_mm == last_mm:
            return np.array([first_mm], float) if first_mm else None
        if array_shape(data.element_positions_mm) not in ("matrix", "bowl"):
            raise InputError(
                "y_mm asks for a volume, and an array within one plane cannot tell the slices "
                "apart. Remove it. If the probe was swept, set slice_mm in [data]."
            )
        step_mm = self.slice_mm or np.nan_to_num(grid.pixel_mm[1], nan=0.1)
        count = max(2, round((last_mm - first_mm) / max(step_mm, 2e-3)) + 1)
        if count > _MOST_SLICES:
            raise InputError(
                f"y_mm makes {count:,} slices, and the limit is {_MOST_SLICES:,}. Set a larger "
                "slice_mm."
            )
        return np.linspace(first_mm, last_mm, count)


def _resampled(centres_mm: Array, count: int) -> Array:
    places = np.arange(len(centres_mm))
    return np.asarray(np.interp(np.linspace(0, places[-1], count), places, centres_mm))


def _require_room(shape: tuple[int, ...]) -> None:
    # A complex image and the temporaries of the steps after it.
    require_memory(32 * math.prod(map(float, shape)), f"A grid of {shape[0]} by {shape[1]} pixels")
