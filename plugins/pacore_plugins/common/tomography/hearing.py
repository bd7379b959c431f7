"""How one array hears one grid: records become windows on the arcs, and those a first picture."""

import math
from collections.abc import Iterator, Sequence, Sized
from functools import cached_property

import numpy as np

from pacore import Array, ChannelData, Grid, InputError, array_shape, require_memory
from pacore_plugins.common.acoustics.sampling import Sampling, centred
from pacore_plugins.common.lanes import WIDTH, aligned_zeros
from pacore_plugins.common.tomography.arcs import ALL, Arcs, reach_mm
from pacore_plugins.common.tomography.timeline import Timeline, fine_sample_mm, record_mm, windows
from pacore_plugins.common.tomography.views import Views

#: The detector is undone only where it passes more than this share of its best response.
_WEAKEST_RESPONSE = 0.05
#: Silence after a record, as a share of it, keeps the filters from wrapping round.
_PADDING = 0.25
_WORTH_THE_LANES, _MOST_PIXELS_IN_LANES = 6, 600_000


def real_traces(data: ChannelData, record: Array) -> Array:
    """`[element, time]` as RF without offsets, `Sampling.factor` times as finely sampled."""
    return centred(np.ascontiguousarray(Sampling.of(data).unfolded(record).real))


class Hearing:
    """The grid has square pixels, and its sides are multiples of `WIDTH`."""

    def __init__(self, data: ChannelData, grid: Grid, phase_deg: float) -> None:
        require_memory(32.0 * np.prod(grid.shape, dtype=float), f"Solving for {grid.shape} pixels")
        self.grid, self.views = grid, Views.of(data)
        self.record_mm = first_mm, last_mm = record_mm(data)
        self.line = Timeline.of(
            first_mm,
            (1 + _PADDING) * (last_mm - first_mm) + fine_sample_mm(data),
            fine_sample_mm(data),
            grid.pixel_mm[0],
        )
        self.arcs = Arcs.of(self.views.positions_mm, grid, first_mm, self.line.step_mm)
        detector = self.line.detector(data.impulse_response, phase_deg, Sampling.of(data).factor)
        strength = np.abs(detector)
        limited = np.hypot(strength, _WEAKEST_RESPONSE * strength.max())
        limited *= strength.max() / limited.max()
        #: Data filtered by `undoing` are the pressure at the elements, filtered by `passed`.
        self.undoing = np.exp(-1j * np.angle(detector)) / limited
        self.passed = strength / limited

    @cached_property
    def recorded(self) -> Array:
        """`[view, time]`: which samples of the windows lie within the record."""
        first_mm, last_mm = self.record_mm
        slack_mm, distances_mm = self.line.step_mm / 2, self.arcs.distances_mm
        return np.asarray(
            (distances_mm > first_mm - slack_mm) & (distances_mm < last_mm + slack_mm)
        )

    def unheard(self, grid: Grid) -> Array | None:
        """`[z, x]` of a grid within ours: the pixels whose sound is in no record, if any may be."""
        (near_mm, far_mm), (first_mm, last_mm) = (
            reach_mm(self.views.positions_mm, grid),
            self.record_mm,
        )
        if ((near_mm >= first_mm) & (far_mm <= last_mm)).any():
            return None
        counts = self.arcs.backproject(self.recorded[..., None], self.arcs.blank(1))[..., 0]
        return np.asarray(counts[np.ix_(*self.grid.nearest(grid))] == 0)

    def windows(self, records: Sequence[Array], response: Array, views: slice = ALL) -> Array:
        """`[view, time, record]`: the filtered `[view, sample]` records, and silent spare lanes."""
        stack = aligned_zeros(*self.recorded[views].shape, lanes(records))
        for lane, record in enumerate(records):
            filtered = self.line.to_steps(record[views], self.undoing * response)
            stack[..., lane] = windows(filtered, self.arcs.starts[views], self.arcs.samples)
        stack *= self.recorded[views, :, None]
        return stack

    def widths_mm(self, records: Sequence[Array]) -> Array:
        """`[view, 1, record]`: what each element counts for, which is 0 for a dead one."""
        widths_mm = np.zeros((self.views.order.size, 1, lanes(records)), np.float32)
        for lane, record in enumerate(records):
            widths_mm[:, 0, lane] = self.views.widths_mm(np.asarray(record.any(axis=1)))
        return widths_mm

    def filtered(self, records: Sequence[Array], turn_deg: float = 0, views: slice = ALL) -> Array:
        """The weighted `windows` to back-project, for a detector that is turned that much more.

        The ramp filter, on the integral of the pressure, is a Hilbert transform.
        """
        frequencies = self.line.cycles_per_mm
        band = self.passed * self.line.pixel_band(frequencies) / self.line.interpolation()
        turn = np.exp(-1j * np.radians(90 + turn_deg))
        stack = self.windows(records, 2 * turn * band * (frequencies > 0), views)
        stack *= self.widths_mm(records)[views]
        return stack

    def filtered_backprojection(self, records: Sequence[Array], turn_deg: float = 0) -> Array:
        """`[z, x, record]`"""
        filtered = self.filtered(records, turn_deg)
        return self.arcs.backproject(filtered, self.arcs.blank(lanes(records)))


def lanes(records: Sized) -> int:
    return 1 if len(records) == 1 else WIDTH


def batches(count: int, grid: Grid) -> Iterator[slice]:
    """Records go into the lanes together where that pays, and one by one otherwise."""
    start, fits = 0, math.prod(grid.shape) <= _MOST_PIXELS_IN_LANES
    while start < count:
        size = WIDTH if fits and count - start >= _WORTH_THE_LANES else 1
        yield slice(start, start + size)
        start += size


def is_modelled(data: ChannelData) -> bool:
    """Whether the data are photoacoustic, from an array in one plane."""
    positions_mm = data.element_positions_mm
    flat = len(positions_mm) > 1 and array_shape(positions_mm) not in ("matrix", "bowl")
    return flat and not data.is_pulse_echo


def states_phase(data: ChannelData) -> bool:
    """Whether the scan has an impulse response with a phase. A file of gains gives an even one."""
    if (impulse := data.impulse_response) is None:
        return False
    odd_part = np.fft.rfft(np.fft.ifftshift(impulse)).imag
    return bool(np.abs(odd_part).max() > 1e-4 * np.abs(impulse).sum())


def require_model(data: ChannelData) -> None:
    """Refuse data that the forward model does not describe."""
    if data.is_pulse_echo:
        raise InputError(
            "it models photoacoustic sources, and these data are pulse-echo. Use `das`, as the "
            "`image` recipe does."
        )
    if not is_modelled(data):
        raise InputError(
            "it needs an array of several elements in one plane. Use `das` or `backprojection` "
            "for these data."
        )
    impulse = data.impulse_response
    if impulse is not None and not (impulse.ndim == 1 and 0 < np.abs(impulse).sum() < np.inf):
        raise InputError(
            "impulse_response is zero or blank, or is not one list of samples. Give one for all "
            "elements, or none."
        )


def require_recorded(data: ChannelData, grid: Grid) -> None:
    near_mm, far_mm = reach_mm(data.element_positions_mm, grid)
    first_mm, last_mm = record_mm(data)
    if ((near_mm > last_mm) | (far_mm < first_mm)).all():
        raise InputError(
            f"the grid lies outside the record. It is {near_mm.min():.1f} to {far_mm.max():.1f} mm "
            f"from the elements, which heard {first_mm:.1f} to {last_mm:.1f} mm. Check [grid], and "
            "start_time_s and sampling_rate_hz in [data]."
        )
