"""The delayed signals that feed every beamformer, a cache-sized tile at a time."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from pacore import Array, ChannelData
from pacore_plugins.common.acoustics.arrays import tangents
from pacore_plugins.common.acoustics.delay_kernels import (
    delay_anywhere,
    delay_on_lattice,
    sum_on_lattice,
    transpose_into,
)
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.acoustics.tiles import Span
from pacore_plugins.common.acoustics.waves import Wave, waves_of
from pacore_plugins.common.lanes import WIDTH, aligned_zeros

_TILE_BYTES = 1_400_000


def parts_of(values: Array) -> tuple[Array, ...]:
    """Views of the real part, and of the imaginary one if there is one."""
    return (values.real, values.imag) if values.dtype.kind == "c" else (values,)


def _padded(centres: Array) -> Array:
    """Whole lanes can then be read from any index."""
    return np.concatenate([centres, np.full(WIDTH, centres[-1])], dtype=np.float32)


class Delays:
    """An array's geometry and a set of pixels, in samples, as the kernels take them.

    A tile is `[row, slot, lane]`, with a column in each lane. Neighbouring slots hold neighbouring
    elements. Unless `by_element` is set, some slots may be empty, and not the same in each lane.
    """

    def __init__(
        self,
        data: ChannelData,
        x_mm: Array,
        z_mm: Array,
        *,
        sampling: Sampling,
        f_number: float | None = None,
        edge_weight: float = 1,
        by_element: bool = False,
        lattice: bool = True,
    ) -> None:
        rate_hz = data.sampling_rate_hz * sampling.factor
        per_mm = rate_hz / (1e3 * data.sound_speed_m_s)
        # Measuring from the array keeps single precision enough.
        origin_mm = data.element_positions_mm[0] * [1, 0, 1]
        places = (data.element_positions_mm - origin_mm) * per_mm
        x, z = (x_mm - origin_mm[0]) * per_mm, (z_mm - origin_mm[2]) * per_mm
        waves = waves_of(data)
        starts = (data.start_times_s * rate_hz).tolist()

        self.shape, self._per_mm = (z.size, x.size), per_mm
        self.x, self.z = _padded(x), _padded(z)
        rows = [_row(*each, origin_mm, per_mm) for each in zip(waves, starts, strict=False)]
        self.waves = np.array(rows, np.float32)
        #: The most that a departure changes from one place to another, over their distance.
        self.steepest = max(math.hypot(1, wave.cone) for wave in waves) * data.is_pulse_echo
        self.aperture = np.array([2 * (f_number or 0), edge_weight], np.float32)
        is_level = all(wave.is_plane and np.abs(wave.axis[:2]).max() < 1e-7 for wave in waves)
        self.on_lattice = (
            lattice and is_level and not (by_element or f_number) and _match(places, x)
        )
        needs_faces = f_number or by_element
        along = tangents(data.element_positions_mm) if needs_faces else 0 * places[:, :2]
        self.elements = np.column_stack([places, along]).astype(np.float32)
        self.slots = len(places)
        #: The column at which the last strip starts.
        self._last = (x.size - 1) // WIDTH * WIDTH
        if self.on_lattice:
            self.slots = math.ceil((len(places) + WIDTH - 1) / WIDTH) * WIDTH
            pitch = (places[-1, 0] - places[0, 0]) / (len(places) - 1)
            steps = np.arange(self.slots + self._last) - (WIDTH - 1) - self._last
            #: The squared distance of each slot's element from its column, last strip first.
            self._aside = ((places[0, 0] - x[0] + pitch * steps) ** 2).astype(np.float32)

    def at(self, y_mm: float) -> Self:
        """Those of the same pixels in another plane."""
        moved = copy.copy(self)
        moved.elements, moved.waves = self.elements.copy(), self.waves.copy()
        moved.elements[:, 1] -= y_mm * self._per_mm
        moved.waves[:, 2] -= y_mm * self._per_mm
        return moved

    def lay_out(self, signals: Iterable[Array]) -> list[list[Array]]:
        """Each transmit's `[element, time]` as `add` reads it: `[part][transmit]`."""
        by_transmit = [[self._record(part) for part in parts_of(signal)] for signal in signals]
        return [list(records) for records in zip(*by_transmit, strict=True)]

    def _record(self, traces: Array) -> Array:
        elements, samples = traces.shape
        if self.on_lattice:
            record = np.zeros((samples + 2, self.slots + WIDTH - 1), np.float32)
            lines = np.ascontiguousarray(traces).view()
            lines.flags.writeable = False  # So that one compiled version serves any input.
            transpose_into(lines, record, WIDTH - 1)
        else:
            record = np.zeros((elements, samples + 2), np.float32)
            record[:, :samples] = traces
        return record

    def add(
        self,
        tile: Array,
        records: Sequence[Array],
        column: int,
        row: int,
        transmit: int = 0,
        *,
        afresh: bool = False,
    ) -> None:
        """Add to the tile the delayed `records` of the transmits from `transmit` on."""
        if afresh and not self.on_lattice:
            tile.fill(0)
        for record, wave in zip(records, self.waves[transmit:], strict=False):
            if self.on_lattice:
                aside, z = self._aside[self._last - column :], self.z[row:]
                delay_on_lattice(record, aside, self.elements[0], wave, z, tile, not afresh)
                afresh = False
            else:
                x, z = self.x[column:], self.z[row : row + len(tile)]
                delay_anywhere(record, self.elements, wave, self.aperture, x, z, tile)

    def sum_into(self, rows: Array, top: int, record: Array, transmit: int) -> None:
        """Add a transmit's sums to an image's `rows` from `top` on. The first replaces them."""
        if self.on_lattice:
            wave, z = self.waves[transmit], self.z[top:]
            sum_on_lattice(record, self._aside, self.elements[0], wave, z, rows, transmit > 0)
            return
        tile = aligned_zeros(len(rows), 1, WIDTH)
        for column in range(0, self.shape[1], WIDTH):
            self.add(tile, [record], column, top, transmit, afresh=True)
            own = rows[:, column : column + WIDTH]
            own[...] = tile[:, 0, : own.shape[1]] + (own if transmit else 0)

    def tile_rows(self, planes: int = 1) -> int:
        """How many rows keep `planes` tiles in a core's cache."""
        return max(8, _TILE_BYTES // (4 * WIDTH * self.slots * planes)) | 1

    def spans(self, rows: int) -> list[Span]:
        """Tiles of up to `rows` rows that cover the pixels."""
        depth, width = self.shape
        return [
            (column, slice(row, min(row + rows, depth)))
            for row in range(0, depth, rows)
            for column in range(0, width, WIDTH)
        ]


def _row(wave: Wave, first_sample: float, origin_mm: Array, per_mm: float) -> list[float]:
    """A wave as `departure` takes it, for a record that starts so many samples after time 0."""
    narrowness = 1 / (wave.waist_mm * per_mm)
    return [
        wave.path_mm * per_mm - first_sample,
        *(wave.source_mm - origin_mm) * per_mm,
        *wave.axis,
        math.hypot(1, wave.cone),
        1 if wave.diverges else -1,
        (wave.cone * narrowness) ** 2,
        narrowness,
    ]


def _match(places: Array, x: Array) -> bool:
    """Whether the elements and the columns lie along x at one pitch."""
    if len(places) < 2:
        return False
    pitch = (places[-1, 0] - places[0, 0]) / (len(places) - 1)
    expected = places[0] + np.outer(np.arange(len(places)), [pitch, 0, 0])
    off_column = x - x[0] - pitch * np.arange(x.size)
    return bool(max(np.abs(places - expected).max(), np.abs(off_column).max()) < 1e-3)
