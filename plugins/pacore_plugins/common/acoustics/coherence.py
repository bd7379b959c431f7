"""Spatial coherence by lag, which the SLSC beamformers share."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from pacore import Array, ChannelData, Grid, InputError, require_memory
from pacore_plugins.common.acoustics.coherence_kernel import (
    AT_ONCE,
    MOST_WINDOWS,
    SPARE,
    correlate,
)
from pacore_plugins.common.acoustics.delays import Delays
from pacore_plugins.common.acoustics.sampling import Sampling, without_offset
from pacore_plugins.common.acoustics.signals import Fill, Signals
from pacore_plugins.common.acoustics.tiles import Scratch, Span
from pacore_plugins.common.lanes import WIDTH

#: A group of windows starts its sums afresh, and its rows must stay in the fastest cache.
_GROUP_ROWS = 22


@attrs.frozen(kw_only=True, eq=False)
class Kernels:
    """Each image row's axial kernel: `length` rows of `z_mm`, from `row * step - overhang` on."""

    z_mm: Array
    length: int
    step: int
    overhang: int

    @classmethod
    def about(cls, z_mm: Array, kernel_mm: float, sample_mm: float) -> Self:
        """Kernels that are sampled at least as finely as the data."""
        gaps_mm = np.diff(z_mm)
        if gaps_mm.size and np.ptp(gaps_mm) < 1e-3 * sample_mm:
            step = max(1, math.ceil(gaps_mm.mean() / sample_mm - 0.05))
            length, count = _nearest_odd(kernel_mm * step / gaps_mm.mean()), gaps_mm.size * step + 1
            if step <= length <= count:  # The kernels touch, so they can share their rows.
                shared_mm = np.linspace(z_mm[0], z_mm[-1], count)
                return cls(z_mm=shared_mm, length=length, step=step, overhang=length // 2)
        length = _nearest_odd(kernel_mm / sample_mm)
        apart_mm = np.add.outer(z_mm, (np.arange(length) - length // 2) * sample_mm).ravel()
        return cls(z_mm=apart_mm, length=length, step=length, overhang=0)


def _nearest_odd(count: float) -> int:
    return 2 * int(count / 2) + 1


def sample_depth_mm(data: ChannelData, sampling: Sampling) -> float:
    """The depth of one sample; for IQ and band-pass data, of a quarter of a cycle."""
    least_hz = 4 * sampling.centre_hz if sampling.factor > 1 else 0
    return data.depth_speed_mm_s / max(data.sampling_rate_hz, least_hz)


def coherent_signals(shots: Array, sampling: Sampling, delays: Delays) -> Signals:
    """The RF of each transmit, without offsets, which would look perfectly coherent."""
    return Signals(shots, sampling, delays, lambda signal, _: without_offset(signal.real))


class Coherence:
    """The coherence at each lag from 1 on, times its weight, on a grid."""

    def __init__(
        self,
        data: ChannelData,
        grid: Grid,
        sampling: Sampling,
        weights: Array,
        kernel_mm: float,
        *,
        thinning: int = 1,
        by_element: bool = False,
    ) -> None:
        elements, max_lag = data.values.shape[2], weights.size
        if max_lag >= elements:
            raise InputError(
                f"max_lag is {max_lag}, and the array has {elements} elements. Set a smaller lag."
            )
        self.kernels = Kernels.about(
            grid.z_mm, kernel_mm, thinning * sample_depth_mm(data, sampling)
        )
        self.delays = Delays(
            data, grid.x_mm, self.kernels.z_mm, sampling=sampling, by_element=by_element
        )
        self.shape = grid.shape
        self.max_lag = max_lag
        rows = max(_GROUP_ROWS, 1.5 * self.kernels.length)
        self._group = min(math.ceil(rows / self.kernels.step), MOST_WINDOWS * 2 // 3)
        per_pair = weights / (elements - np.arange(1, max_lag + 1))
        self.weights = np.append(per_pair, np.zeros(-max_lag % AT_ONCE)).astype(np.float32)
        require_memory(20.0 * WIDTH * self.delays.slots * self.kernels.length, "kernel_mm")

    def spans(self, rows: range | None = None, columns: Sequence[int] = ()) -> list[Span]:
        """Tiles that cover these rows, or all, in the strips that start at `columns`, or all."""
        rows, step = range(self.shape[0]) if rows is None else rows, self.kernels.step
        count = self._group * max(2, self.delays.tile_rows() // (self._group * step))
        parts = (rows[start : start + count] for start in range(0, len(rows), count))
        return [
            (column, slice(part.start, part.stop))
            for part in parts
            for column in columns or range(0, self.shape[1], WIDTH)
        ]

    def measure(self, fill: Fill, span: Span, scratch: Scratch, *, by_lag: bool = False) -> Array:
        """The sum over lags `[row, lane]`, or else `[row, lane, lag]`."""
        column, rows = span
        kernels, slots = self.kernels, self.delays.slots + SPARE
        count, step = rows.stop - rows.start, kernels.step
        top = rows.start * kernels.step - kernels.overhang
        # Nothing writes to the spare slots, so they stay empty.
        tile = scratch("tile", (count - 1) * step + kernels.length, slots)
        above, below = max(0, -top), kernels.z_mm.size - top
        tile[:above] = tile[below:] = 0
        fill(tile[above:below], column, top + above)

        group = math.ceil(count / max(1, round(count / self._group)))  # Up to half as many again.
        totals = scratch("totals", count, self.weights.size) if by_lag else scratch("totals", count)
        correlate(
            tile.reshape(len(tile), -1),
            kernels.length,
            step,
            self.weights,
            scratch("scales", group, slots).reshape(group, -1),
            totals,
        )
        return totals[:, : self.max_lag].transpose(0, 2, 1) if by_lag else totals
