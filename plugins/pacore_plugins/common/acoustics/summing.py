"""The sums of the delayed signals."""

import math
from functools import partial

import attrs
import numpy as np

from pacore import Array, ChannelData, Grid, device, in_parallel
from pacore_plugins.common.acoustics.channel_noise import channel_noise
from pacore_plugins.common.acoustics.delay_kernels import sum_many, transpose_into
from pacore_plugins.common.acoustics.delays import Delays, parts_of
from pacore_plugins.common.acoustics.images import blank_images, each_image
from pacore_plugins.common.acoustics.noise import Noise, heard
from pacore_plugins.common.acoustics.sampling import Sampling, is_straight
from pacore_plugins.common.acoustics.tiles import Scratch, Span, paint
from pacore_plugins.common.lanes import WIDTH, aligned_zeros

EDGE_WEIGHTS = {"none": 1.0, "hann": 0.0, "hamming": 0.08}
_STACK_BYTES = 75_000_000
#: From this many real images on, it pays to put them in the lanes.
_WORTH_STACKING = 4
_ROWS, _STACKED_ROWS = 256, 128


def sums(
    data: ChannelData,
    grid: Grid,
    f_number: float | None = None,
    apodization: str = "none",
    *,
    sampling: Sampling | None = None,
) -> Array:
    """`[frame, wavelength, z, x]`"""
    sampling = sampling or Sampling.of(data)
    images = blank_images(data, grid, is_complex=sampling.gives_complex)
    edge = EDGE_WEIGHTS[apodization]
    on_gpu = device() == "cuda"
    delays_at = partial(
        Delays,
        data,
        z_mm=grid.z_mm,
        sampling=sampling,
        f_number=f_number,
        edge_weight=edge,
        by_element=on_gpu,
    )
    # Columns that divide the pitch are several interleaved sets that lie a pitch apart.
    sets = _columns_per_pitch(data.element_positions_mm, grid.x_mm)
    delays = [delays_at(grid.x_mm[first::sets]) for first in range(sets)]
    if sets > 1 and not all(each.on_lattice for each in delays):
        delays = [delays_at(grid.x_mm)]
    window = None
    if apodization != "none" and f_number is None:
        places = (np.arange(data.values.shape[2], dtype="f4") + 0.5) / data.values.shape[2]
        window = edge + (1 - edge) * np.sin(np.pi * places[:, None]) ** 2
    summing = _Summing(delays, sampling, window)
    (summing.on_gpu if on_gpu else summing.on_cpu)(data, images)
    return images


def _columns_per_pitch(positions_mm: Array, x_mm: Array) -> int:
    """The nearest whole number, or 1 if there are too few columns to fill the lanes with."""
    if min(len(positions_mm), len(x_mm)) < 2 or np.ptp(positions_mm[:, 2]):
        return 1
    pitch_mm = (positions_mm[-1, 0] - positions_mm[0, 0]) / (len(positions_mm) - 1)
    ratio = float(pitch_mm / (x_mm[1] - x_mm[0]))
    is_whole = abs(ratio - round(ratio)) < 1e-3
    return round(ratio) if is_whole and 1 < ratio <= 2 * len(x_mm) / WIDTH else 1


def noise_peak(data: ChannelData, grid: Grid, f_number: float | None = None) -> Array:
    """`[frame, wavelength]`: infinite where the grid holds nothing but noise, and else 0.

    It is for beamformers whose own noise is not Gaussian. Unless an echo plainly stands out of the
    channels, it makes the test on their sum.
    """
    deviations, has_echo = channel_noise(data)
    peaks = np.zeros(deviations.shape)
    for frame, wavelength in np.argwhere(~has_echo).tolist():
        record = data.take(frame=frame)
        record = record if data.is_pulse_echo else record.take(wavelength=wavelength)
        sampling = attrs.evolve(Sampling.of(record), centres=True)
        if not is_straight(data.element_positions_mm):  # Opposite elements' real signals cancel.
            sampling = sampling.as_complex()
        image = sums(record, grid, f_number, sampling=sampling)[0, 0]
        amplitudes, parts = heard(image), 1 + np.iscomplexobj(image)
        noise = Noise.measure(amplitudes, parts, at_most=deviations[frame, wavelength])
        peaks[frame, wavelength] = 0 if noise.exceeded_by(amplitudes).any() else np.inf
    return peaks


@attrs.frozen(eq=False)
class _Summing:
    """The ways to form the sums: on a GPU, an image at a time, or many images together."""

    #: For each of the interleaved sets of columns. There are several only on a lattice.
    sets: list[Delays]
    sampling: Sampling
    #: `[element, 1]`
    window: Array | None

    @property
    def delays(self) -> Delays:
        return self.sets[0]

    def _records(self, transmits: Array, first: int = 0) -> list[list[Array]]:
        signals = (self.sampling.unfolded(shot, n) for n, shot in enumerate(transmits, first))
        if self.window is not None:
            signals = (signal * self.window for signal in signals)
        return self.delays.lay_out(signals)

    def on_gpu(self, data: ChannelData, images: Array) -> None:
        from pacore_plugins.common.acoustics.gpu import Summer

        summed = Summer(self.delays)
        for transmits, image in each_image(data, images):
            for part, records in zip(parts_of(image), self._records(transmits), strict=True):
                summed(records, part)

    def on_cpu(self, data: ChannelData, images: Array) -> None:
        shots = [transmits for transmits, _ in each_image(data, images)]
        images = images.reshape(-1, *images.shape[2:])
        elements, samples = data.values.shape[2:]
        shape = (elements, (samples - 1) * self.sampling.factor + 3, WIDTH)
        delays, done, parts = self.delays, 0, images.itemsize // 4
        is_weighted = delays.aperture[0] or delays.waves[0, -1]
        shares_gathers = len(delays.waves) == 1 and not (delays.on_lattice or is_weighted)
        stack = None
        if shares_gathers and 4 * math.prod(shape) < _STACK_BYTES and len(shots) > 1:
            while (len(shots) - done) * parts >= _WORTH_STACKING:
                stack = aligned_zeros(*shape) if stack is None else stack
                batch = slice(done, done + WIDTH // parts)
                self._together(_records_in(data, batch), stack, images[batch])
                done = batch.stop
        for transmits, image in zip(shots[done:], images[done:], strict=True):
            self._alone(transmits, image)

    def _alone(self, transmits: Array, image: Array) -> None:
        """One transmit at a time, so that many of them need no more memory than one."""

        def form(
            delays: Delays,
            part: Array,
            records: list[Array],
            index: int,
            span: Span,
            scratch: Scratch,
        ) -> Array:
            column, rows = span
            tile = scratch("tile", rows.stop - rows.start, 1)
            tile.fill(0)
            delays.add(tile, records, column, rows.start, index)
            if index:
                so_far = part[rows, column : column + WIDTH]
                tile[:, 0, : so_far.shape[1]] += so_far
            return tile[:, 0]

        for index, shot in enumerate(transmits):
            for part, records in zip(
                parts_of(image), self._records(shot[None], index), strict=True
            ):
                for first, delays in enumerate(self.sets):
                    own = part[:, first :: len(self.sets)]
                    paint(own, delays.spans(_ROWS), partial(form, delays, own, records, index))

    def _together(self, shots: Array, stack: Array, images: Array) -> None:
        """Form an image from each shot, with the shots in the lanes."""
        delays = self.delays

        def interleave(start: int, stop: int) -> None:
            for first in range(start, stop, 4):
                block = slice(first, min(first + 4, stop))
                signals = self.sampling.unfolded(shots[:, block].swapaxes(0, 1))
                if self.window is not None:
                    signals *= self.window[block, None]
                if signals.dtype.kind == "c":  # Each record's parts in neighbouring lanes.
                    signals = np.stack(parts_of(signals), 2).reshape(
                        len(signals), -1, signals.shape[2]
                    )
                for traces, lanes in zip(signals, stack[block], strict=True):
                    transpose_into(traces, lanes, 0)

        floats = images[..., None].view(np.float32)

        def form(span: Span, scratch: Scratch) -> Array:
            column, rows = span
            tile = scratch("tile", len(floats) * floats.shape[3], rows.stop - rows.start)
            sum_many(
                stack, delays.elements, delays.waves[0], delays.x[column:], delays.z[rows], tile
            )
            return tile.reshape(len(floats), -1, *tile.shape[1:]).transpose(2, 3, 0, 1)

        in_parallel(interleave, len(stack))
        paint(floats.transpose(1, 2, 0, 3), delays.spans(_STACKED_ROWS), form)


def _records_in(data: ChannelData, batch: slice) -> Array:
    """Some of the records, counted through frames and wavelengths: a view where one will do."""
    shots = data.values.shape[1]
    first, skipped = divmod(batch.start, shots)
    frames = data.values[first : -(-batch.stop // shots)]
    return frames.reshape(-1, *frames.shape[2:])[skipped : skipped + batch.stop - batch.start]
