"""The sums of the delayed signals."""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import attrs
import numpy as np

from pacore import Array, ChannelData, Grid, device, in_parallel
from pacore_plugins.common.acoustics.channel_noise import channel_noise
from pacore_plugins.common.acoustics.delay_kernels import sum_many, transpose_into
from pacore_plugins.common.acoustics.delays import Delays, parts_of
from pacore_plugins.common.acoustics.images import blank_images, each_image
from pacore_plugins.common.acoustics.noise import Noise, heard
from pacore_plugins.common.acoustics.patches import Patches, blank_records
from pacore_plugins.common.acoustics.sampling import Sampling, is_straight
from pacore_plugins.common.acoustics.tiles import Scratch, Span, for_each, paint
from pacore_plugins.common.lanes import WIDTH, aligned_zeros

EDGE_WEIGHTS = {"none": 1.0, "hann": 0.0, "hamming": 0.08}
_STACK_BYTES, _RECORDS_BYTES, _MOST_RECORDS = 75_000_000, 24_000_000, 24
#: From this many real images on, it pays to share their delays.
_WORTH_SHARING = 4
#: A band of rows stays in the cache while its parts and its sets of columns are filled in.
_BAND_BYTES, _STACKED_ROWS = 500_000, 128


def sums(
    data: ChannelData,
    grid: Grid,
    f_number: float | None = None,
    apodization: str = "none",
    *,
    y_mm: Sequence[float] = (0,),
    sampling: Sampling | None = None,
) -> Array:
    """`[frame, wavelength, z, x]`, with a frame for each of a frame's planes `y_mm`."""
    sampling = sampling or Sampling.of(data)
    images = blank_images(
        data, grid, is_complex=sampling.gives_complex, slices=len(y_mm), zeros=False
    )
    planes = images.reshape(len(y_mm), -1, *images.shape[1:])
    edge = EDGE_WEIGHTS[apodization]
    window = None
    if apodization != "none" and f_number is None:
        places = (np.arange(data.values.shape[2], dtype="f4") + 0.5) / data.values.shape[2]
        window = edge + (1 - edge) * np.sin(np.pi * places[:, None]) ** 2
    delays_at = partial(
        Delays, data, z_mm=grid.z_mm, sampling=sampling, f_number=f_number, edge_weight=edge
    )
    summing = partial(_Summing, sampling=sampling, window=window, y_mm=y_mm)
    # Columns that divide the pitch are several interleaved sets that lie a pitch apart.
    count = _columns_per_pitch(data.element_positions_mm, grid.x_mm)
    sets = [delays_at(grid.x_mm[first::count]) for first in range(count)]
    on_lattice = all(each.on_lattice for each in sets)
    real_images = planes[0, :, :, 0, 0].nbytes // 4
    if device() == "cuda":
        summing([delays_at(grid.x_mm, by_element=True)]).on_gpu(data, planes)
    elif on_lattice and real_images < _WORTH_SHARING:
        summing(sets).in_columns(data, planes)
    elif patches := Patches.over(delays := delays_at(grid.x_mm, lattice=False)):
        summing([delays]).in_patches(patches, data, planes)
    else:
        summing(sets if on_lattice else [delays]).in_columns(data, planes)
    return planes.swapaxes(0, 1).reshape(images.shape)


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
    """The ways to fill `planes[slice, frame, wavelength, z, x]`, a transmit at a time."""

    #: For each of the interleaved sets of columns. There are several only on a lattice.
    sets: list[Delays]
    sampling: Sampling
    #: `[element, 1]`
    window: Array | None
    y_mm: Sequence[float]

    @property
    def delays(self) -> Delays:
        return self.sets[0]

    def _signal(self, shot: Array, transmit: int) -> Array:
        signal = shot if self.sampling.is_ready(shot) else self.sampling.unfolded(shot, transmit)
        return signal if self.window is None else signal * self.window

    def on_gpu(self, data: ChannelData, planes: Array) -> None:
        from pacore_plugins.common.acoustics.gpu import Summer

        for y_mm, images in zip(self.y_mm, planes, strict=True):
            summed = Summer(self.delays.at(y_mm))
            for transmits, image in each_image(data, images):
                records = self.delays.lay_out(map(self._signal, transmits, itertools.count()))
                for part, own in zip(parts_of(image), records, strict=True):
                    summed(own, part)

    def in_patches(self, patches: Patches, data: ChannelData, planes: Array) -> None:
        """Many images at once, which share the work on their delays."""
        shots = [transmits for transmits, _ in each_image(data, planes[0])]
        floats = planes.reshape(len(planes), -1, *planes.shape[3:], 1).view(np.float32)
        elements, parts = data.values.shape[2], floats.shape[4]
        samples = (data.values.shape[3] - 1) * self.sampling.factor + 1
        most = np.clip(_RECORDS_BYTES // (4 * elements * samples), parts, _MOST_RECORDS) // parts
        size = math.ceil(len(shots) / math.ceil(len(shots) / most))
        memory = blank_records(size * parts, elements, samples)

        def lay_out(first: int, transmit: int, start: int, stop: int) -> None:
            for index in range(start, stop):
                signal = self._signal(shots[first + index][transmit], transmit)
                for record, part in enumerate(parts_of(signal), index * parts):
                    memory[record, :elements, :samples] = part

        for first, transmit in itertools.product(range(0, len(shots), size), range(len(shots[0]))):
            count = min(size, len(shots) - first)
            in_parallel(partial(lay_out, first, transmit), count)
            for y_mm, images in zip(self.y_mm, floats[:, first : first + count], strict=True):
                patches.add(
                    images, memory[: count * parts], samples, self.delays.at(y_mm), transmit
                )

    def in_columns(self, data: ChannelData, planes: Array) -> None:
        """For any processor and any grid: a column in each lane, or else an image."""
        shots = [transmits for transmits, _ in each_image(data, planes[0])]
        planes = planes.reshape(len(planes), -1, *planes.shape[3:])
        elements, samples = data.values.shape[2:]
        shape = (elements, (samples - 1) * self.sampling.factor + 3, WIDTH)
        delays, done, parts = self.delays, 0, planes.itemsize // 4
        is_weighted = delays.aperture[0] or delays.waves[0, -1]
        shares_gathers = len(delays.waves) == 1 and not (delays.on_lattice or is_weighted)
        stack = None
        if shares_gathers and 4 * math.prod(shape) < _STACK_BYTES and len(shots) > 1:
            while (len(shots) - done) * parts >= _WORTH_SHARING:
                stack = aligned_zeros(*shape) if stack is None else stack
                batch = slice(done, done + WIDTH // parts)
                self._together(_records_in(data, batch), stack, planes[:, batch])
                done = batch.stop
        for_each(lambda index: self._alone(shots[index], planes[:, index]), range(done, len(shots)))

    def _alone(self, shots: Array, planes: Array) -> None:
        """Form an image `planes[slice, z, x]` from its transmits."""

        def form(records: list[list[Array]], transmit: int, start: int, stop: int) -> None:
            for (sets, image), top in itertools.product(slices, range(start, stop, rows)):
                bottom = min(top + rows, stop)
                for part, (record,) in zip(parts_of(image[top:bottom]), records, strict=True):
                    for first, delays in enumerate(sets):
                        delays.sum_into(part[:, first :: len(sets)], top, record, transmit)

        moved = ([delays.at(y_mm) for delays in self.sets] for y_mm in self.y_mm)
        slices = list(zip(moved, planes, strict=True))
        rows = max(WIDTH, _BAND_BYTES // planes[0, 0].nbytes)
        for transmit, shot in enumerate(shots):
            records = self.delays.lay_out([self._signal(shot, transmit)])
            in_parallel(partial(form, records, transmit), planes.shape[1], grain=WIDTH)

    def _together(self, shots: Array, stack: Array, planes: Array) -> None:
        """Form an image from each shot, with the shots in the lanes."""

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

        floats = planes[..., None].view(np.float32)
        images, parts = floats.shape[1], floats.shape[4]

        def form(delays: Delays, span: Span, scratch: Scratch) -> Array:
            column, rows = span
            tile = scratch("tile", images * parts, rows.stop - rows.start)
            sum_many(
                stack, delays.elements, delays.waves[0], delays.x[column:], delays.z[rows], tile
            )
            return tile.reshape(images, -1, *tile.shape[1:]).transpose(2, 3, 0, 1)

        in_parallel(interleave, len(stack))
        spans = self.delays.spans(_STACKED_ROWS)
        for y_mm, plane in zip(self.y_mm, floats, strict=True):
            paint(plane.transpose(1, 2, 0, 3), spans, partial(form, self.delays.at(y_mm)))


def _records_in(data: ChannelData, batch: slice) -> Array:
    """Some of the records, counted through frames and wavelengths: a view where one will do."""
    shots = data.values.shape[1]
    first, skipped = divmod(batch.start, shots)
    frames = data.values[first : -(-batch.stop // shots)]
    return frames.reshape(-1, *frames.shape[2:])[skipped : skipped + batch.stop - batch.start]
