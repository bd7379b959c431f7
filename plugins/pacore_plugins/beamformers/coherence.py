"""Spatial coherence by lag, which the SLSC beamformers share."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from pacore import Array, ChannelData, Grid, InputError, require_memory
from pacore_plugins.beamformers.coherence_kernel import LAGS_AT_ONCE, PEAK, correlate
from pacore_plugins.beamformers.delays import Delays, Scratch, Span
from pacore_plugins.beamformers.lanes import WIDTH
from pacore_plugins.beamformers.sampling import Sampling, centred


@attrs.frozen(kw_only=True, eq=False)
class Kernels:
    """The axial kernel of each row of an image: the rows `first` up to `stop` of `z_mm`."""

    z_mm: Array
    first: Array
    stop: Array
    #: Rows of `z_mm` in a whole kernel, and from one image row to the next.
    length: int
    step: int

    @classmethod
    def about(cls, z_mm: Array, kernel_mm: float, sample_mm: float) -> Self:
        """Kernels that are sampled at least as finely as the data."""
        rows, gaps_mm = np.arange(z_mm.size), np.diff(z_mm)
        if gaps_mm.size and np.ptp(gaps_mm) < 1e-3 * sample_mm:
            step = max(1, math.ceil(gaps_mm.mean() / sample_mm - 0.05))
            length, count = _nearest_odd(kernel_mm * step / gaps_mm.mean()), rows[-1] * step + 1
            if step <= length <= count:  # The kernels touch, so they can share their rows.
                return cls(
                    z_mm=np.linspace(z_mm[0], z_mm[-1], count),
                    first=np.maximum(rows * step - length // 2, 0),
                    stop=np.minimum(rows * step + length // 2 + 1, count),
                    length=length,
                    step=step,
                )
        length = _nearest_odd(kernel_mm / sample_mm)
        return cls(
            z_mm=np.add.outer(z_mm, (np.arange(length) - length // 2) * sample_mm).ravel(),
            first=rows * length,
            stop=(rows + 1) * length,
            length=length,
            step=length,
        )


def _nearest_odd(count: float) -> int:
    return 2 * int(count / 2) + 1


def sample_depth_mm(data: ChannelData, sampling: Sampling) -> float:
    """The depth of one sample; for IQ and band-pass data, of a quarter of a cycle."""
    least_hz = 4 * sampling.centre_hz if sampling.factor > 1 else 0
    return data.depth_speed_mm_s / max(data.sampling_rate_hz, least_hz)


def coherent_signal(sampling: Sampling, shots: Array) -> list[Array]:
    """The RF of each transmit, scaled so that its squares stay within single precision."""
    signals = [np.ascontiguousarray(sampling.unfolded(shot).real) for shot in shots]
    peak = float(max(max(traces.max(), -traces.min()) for traces in signals))
    for traces in signals:
        np.ldexp(traces, math.frexp(PEAK)[1] - math.frexp(peak)[1], out=traces)
        # An offset would look perfectly coherent. Smaller means are left, as they may be signal.
        power = np.vecdot(traces, traces) / traces.shape[1]
        offset = traces.mean(axis=1) ** 2 > 0.1 * power
        traces[offset] = centred(traces[offset])
    return signals


class Coherence:
    """The coherence at lags 1 to `max_lag` on a grid."""

    def __init__(
        self, data: ChannelData, grid: Grid, sampling: Sampling, max_lag: int, kernel_mm: float
    ) -> None:
        elements = data.values.shape[2]
        if max_lag >= elements:
            raise InputError(
                f"max_lag is {max_lag}, and the array has {elements} elements. Set a smaller lag."
            )
        self.kernels = Kernels.about(grid.z_mm, kernel_mm, sample_depth_mm(data, sampling))
        self.delays = Delays(data, grid.x_mm, self.kernels.z_mm, sampling=sampling)
        self.shape = grid.shape
        self.pairs = elements - np.arange(1, max_lag + 1, dtype=np.float32)
        require_memory(20.0 * WIDTH * self.delays.slots * self.kernels.length, "kernel_mm")

    def spans(self, rows: range, columns: Sequence[int] = ()) -> list[Span]:
        """Tiles that cover these rows, in the strips that start at `columns` or in all."""
        gap, length = self.kernels.step * rows.step, self.kernels.length
        group = math.ceil(length / gap)
        count = group * max(4, self.delays.tile_rows() // (group * gap))
        parts = (rows[start : start + count] for start in range(0, len(rows), count))
        return [
            (column, slice(part.start, part.stop, part.step))
            for part in parts
            for column in columns or range(0, self.shape[1], WIDTH)
        ]

    def lags(self, records: Sequence[Array], span: Span, scratch: Scratch) -> Array:
        """The sum over pairs `[row, lag, lane]`; dividing by `pairs` gives the coherence."""
        column, rows = span
        first, stop = self.kernels.first[rows], self.kernels.stop[rows]
        slots, group = self.delays.slots + LAGS_AT_ONCE, min(first.size, self.kernels.length)
        tile = scratch("tile", slots, stop[-1] - first[0])
        tile[-LAGS_AT_ONCE:] = 0
        self.delays.fill(tile[:-LAGS_AT_ONCE], records, column, first[0])
        totals = scratch("totals", first.size, -(-self.pairs.size // LAGS_AT_ONCE) * LAGS_AT_ONCE)
        totals.fill(0)
        scales, upper = scratch("scales", slots, group), scratch("upper", group, LAGS_AT_ONCE)
        correlate(tile, first - first[0], stop - first[0], scales, upper, totals)
        return totals[:, : self.pairs.size]
