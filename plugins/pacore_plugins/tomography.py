"""The forward model of photoacoustic tomography, for scripts and plugins."""

from collections.abc import Callable

import attrs
import numpy as np

from pacore import Array, ChannelData, Grid, Image, InputError, require_memory
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.lanes import WIDTH, aligned_zeros
from pacore_plugins.common.tomography.arcs import Arcs, reach_mm
from pacore_plugins.common.tomography.hearing import batches, lanes, require_model
from pacore_plugins.common.tomography.timeline import Timeline, fine_sample_mm, record_mm, windows

__all__ = ["ForwardModel"]

#: The traces are then right to about 1%. The solvers weigh high frequencies less, and do without.
_FINER = 4


class ForwardModel:
    """From pictures of the initial pressure to the traces that an array records, with no matrix.

    A picture is a slice 1 mm thick whose sound spreads in three dimensions:
    `p(t) = h * ∂/∂t Σ p0 ΔV δ(t − r/c) / (4π c² r)`. Frequencies that the pixels are too large to
    hold are left out.

    `like` gives the elements, the record's timing and length, the sound speed and the impulse
    response h; its values are not used. `phase_deg` advances every frequency by that angle.
    """

    def __init__(self, like: ChannelData, grid: Grid, *, phase_deg: float = 0) -> None:
        require_model(like)
        if Sampling.of(like).gives_complex:
            raise InputError("The forward model gives real RF. Give it real, fully sampled data.")
        self.like, self.grid = like, grid
        tiles, sample_mm = _whole_tiles(grid), fine_sample_mm(like) * Sampling.of(like).factor
        first_mm, last_mm = record_mm(like)
        near_mm, far_mm = reach_mm(like.element_positions_mm, tiles)
        # One period holds the record, all that is heard, and the filters' tails.
        spare_mm = 0.5 * (far_mm - near_mm).max() + 8 * max(*grid.pixel_mm, sample_mm)
        if like.impulse_response is not None:
            spare_mm += sample_mm * like.impulse_response.size
        self._before = int(np.ceil(max(0, first_mm - near_mm.min() + spare_mm) / sample_mm))
        first_mm -= self._before * sample_mm
        length_mm = max(last_mm, far_mm.max()) + spare_mm - first_mm
        require_memory(32 * _FINER * len(near_mm) * length_mm / sample_mm, "The forward model")
        self._line = line = Timeline.of(first_mm, length_mm, sample_mm, max(grid.pixel_mm), _FINER)
        self._arcs = Arcs.of(like.element_positions_mm, tiles, first_mm, line.step_mm)
        self._spreading = 1 / np.maximum(self._arcs.distances_mm, np.float32(line.pixel_mm))
        self._response = (
            line.detector(like.impulse_response, phase_deg)
            * (0.5j * line.cycles_per_mm * np.prod(grid.pixel_mm) / line.step_mm)
            * (line.pixel_band(line.cycles_per_mm) / line.interpolation())
        )

    def forward(self, pictures: Array) -> Array:
        """The traces `[..., element, time]` of `pictures[..., z, x]`, in single precision."""
        return self._each(self._forward, pictures, self.grid.shape, self.like.values.shape[2:])

    def adjoint(self, traces: Array) -> Array:
        """The transpose of `forward`: `[..., z, x]` from `traces[..., element, time]`."""
        return self._each(self._adjoint, traces, self.like.values.shape[2:], self.grid.shape)

    def simulate(self, pressure: Image) -> ChannelData:
        """The channel data of an image on this grid, with its frames and wavelengths."""
        return attrs.evolve(
            self.like,
            values=self.forward(pressure.values),
            wavelengths_nm=pressure.wavelengths_nm,
            pulse_energy=pressure.pulse_energy,
            times_s=pressure.times_s,
            y_mm=pressure.y_mm,
            lost=None,
        )

    def _each(
        self,
        apply: Callable[[Array, Array], None],
        values: Array,
        takes: tuple[int, ...],
        gives: tuple[int, ...],
    ) -> Array:
        values = np.asarray(values)
        if values.shape[-2:] != takes or values.dtype.kind == "c" or not np.isfinite(values).all():
            raise InputError(
                f"The forward model needs finite, real values whose shape ends in {takes}, and "
                f"got {values.dtype} of shape {values.shape}."
            )
        sources = values.reshape(-1, *takes)
        targets = np.empty((len(sources), *gives), np.float32)
        for batch in batches(len(sources), self.grid):
            apply(sources[batch], targets[batch])
        return targets.reshape(*values.shape[:-2], *gives)

    def _forward(self, pictures: Array, records: Array) -> None:
        stack, (rows, columns) = self._arcs.blank(lanes(pictures)), self.grid.shape
        stack[:rows, :columns, : len(pictures)] = np.moveaxis(pictures, 0, -1)
        sums = self._arcs.project(stack)
        for lane, record in enumerate(records):
            whole = windows(sums[..., lane] * self._spreading, -self._arcs.starts, self._line.steps)
            traces = self._line.to_samples(whole, self._response)
            record[:] = traces[:, self._before :][:, : record.shape[1]]

    def _adjoint(self, records: Array, pictures: Array) -> None:
        arcs, line, (rows, columns) = self._arcs, self._line, self.grid.shape
        sums = aligned_zeros(*self._spreading.shape, lanes(records))
        for lane, record in enumerate(records):
            traces = np.pad(record.astype(np.float32), [(0, 0), (self._before, 0)])
            whole = line.to_steps(traces, self._response.conj() * line.samples / line.steps)
            sums[..., lane] = windows(whole, arcs.starts, arcs.samples) * self._spreading
        stack = arcs.backproject(sums, arcs.blank(lanes(records)))
        pictures[:] = np.moveaxis(stack[:rows, :columns, : len(records)], -1, 0)


def _whole_tiles(grid: Grid) -> Grid:
    for centres_mm, pixel_mm in zip((grid.z_mm, grid.x_mm), grid.pixel_mm, strict=True):
        if centres_mm.size < 2 or np.ptp(np.diff(centres_mm)) > 1e-3 * pixel_mm:
            raise InputError(
                "The forward model needs evenly spaced pixels, and two or more each way."
            )
    z_mm, x_mm = (
        np.append(
            centres_mm, centres_mm[-1] + pixel_mm * np.arange(1, 1 + -centres_mm.size % WIDTH)
        )
        for centres_mm, pixel_mm in zip((grid.z_mm, grid.x_mm), grid.pixel_mm, strict=True)
    )
    return Grid(x_mm=x_mm, z_mm=z_mm)
