"""Reconstruction in the Fourier domain."""

import math

import attrs
import numpy as np

from pacore import (
    Array,
    Beamformer,
    ChannelData,
    Grid,
    Image,
    InputError,
    require_memory,
    thread_count,
)
from pacore_plugins.common.acoustics.images import blank_images, each_image, rf_image
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.acoustics.summing import noise_peak
from pacore_plugins.common.acoustics.waves import Wave, waves_of

#: Padding in time, which makes spectra smooth enough to interpolate.
_OVERSAMPLING = 4
_BLOCK = 64


@attrs.frozen(kw_only=True)
class Fk(Beamformer):
    """Fourier (f-k) reconstruction, for a straight array of evenly spaced elements.

    The record's spectrum over position and time is mapped onto the image's spectrum over x and z,
    which is then summed at the pixels. For photoacoustic data it estimates the initial pressure.

    Köstli et al., 2001; Garcia et al., IEEE TUFFC 60(9), 2013.
    """

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        data = mended(data)
        sampling = Sampling.of(data)
        order = np.argsort(data.element_positions_mm[:, 0])
        images = blank_images(data, grid, is_complex=sampling.gives_complex)
        migration = _Migration(data, data.element_positions_mm[order], grid, sampling)
        waves = waves_of(data)
        if not all(wave.is_plane for wave in waves):
            raise InputError("it needs plane waves from the whole array. Use das.")
        for shots, image in each_image(data, images):
            spectrum = np.zeros((migration.kx.size, migration.kz.size), np.complex64)
            for number, (shot, wave) in enumerate(zip(shots, waves, strict=True)):
                traces = sampling.unfolded(shot[order], number).real
                migration.add_to(spectrum, traces, wave, migration.starts_mm[number])
            migration.sum_into(image, spectrum)
        return rf_image(data, images, grid, noise_peak(data, grid))


def _turned(phase: Array) -> Array:
    """`exp(i phase)` in single precision, however large the phase."""
    turns = phase / (2 * np.pi)
    angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.asarray(np.cos(angle) + 1j * np.sin(angle))


class _Migration:
    """Stolt's mapping. Times are given as paths in mm, and wavenumbers in radians per mm."""

    def __init__(self, data: ChannelData, positions_mm: Array, grid: Grid, sampling: Sampling):
        from scipy import fft

        count, self.origin_mm = len(positions_mm), positions_mm[0]
        pitch_mm = np.ptp(positions_mm[:, 0]) / max(1, count - 1)
        expected_mm = self.origin_mm * [1, 0, 1] + np.outer(range(count), [pitch_mm, 0, 0])
        if np.abs(positions_mm - expected_mm).max() >= 0.05 * pitch_mm:
            raise InputError(
                "it needs a straight array of evenly spaced elements along x. Use backprojection."
            )
        speed_mm_s = 1e3 * data.sound_speed_m_s
        self.elements_mm = positions_mm[:, 0] - self.origin_mm[0]
        self.step_mm = speed_mm_s / (sampling.rate_hz * sampling.factor)
        self.starts_mm = speed_mm_s * data.start_times_s
        self.x_mm, self.z_mm = grid.x_mm - self.origin_mm[0], grid.z_mm - self.origin_mm[2]

        # Sums of waves repeat: the periods must hold all that the record can have heard.
        start_s = np.max(data.start_times_s - data.fire_times_s)
        end_s = start_s + (data.values.shape[-1] - 1) / sampling.rate_hz
        reach_mm, width_mm = max(end_s * data.depth_speed_mm_s, self.step_mm), self.elements_mm[-1]
        self.columns = np.abs(self.x_mm - width_mm / 2) <= width_mm / 2 + reach_mm
        self.rows = np.flatnonzero((self.z_mm >= 0) & (self.z_mm <= reach_mm + 1e-6))
        span_mm = np.ptp([0, width_mm, *self.x_mm[self.columns]]) + reach_mm
        self.kx = 2 * np.pi * fft.fftfreq(fft.next_fast_len(int(span_mm / pitch_mm) + 1), pitch_mm)
        self.kz_step = 2 * np.pi / (1.5 * reach_mm)
        top_hz = sampling.centre_hz * (sampling.factor > 1) + sampling.rate_hz / 2
        rows = math.ceil(2 * np.pi * top_hz / data.depth_speed_mm_s / self.kz_step)
        require_memory(8.0 * rows * self.kx.size, "The image's spectrum")
        self.kz = self.kz_step * (np.arange(rows) + 0.5)

    def add_to(self, spectrum: Array, traces: Array, wave: Wave, start_mm: float) -> None:
        """Add one laser pulse or plane wave to the image's spectrum `[kx, kz]`."""
        from scipy import fft

        samples = traces.shape[1]
        length, middle = fft.next_fast_len(_OVERSAMPLING * samples, real=True), samples // 2
        # Interpolating a spectrum fades the record away from time 0, so centre and boost it.
        fading = np.sinc((np.arange(samples) - middle) / length).astype(np.float32) ** 2
        by_time = fft.rfft(traces / fading, length, workers=thread_count())
        k_step = 2 * np.pi / (length * self.step_mm)
        sine, _, cosine = wave.axis
        angle = math.atan2(sine, cosine) if cosine else None
        shifts_mm = middle * self.step_mm + sine * self.elements_mm
        for line, shift_mm in zip(by_time, shifts_mm, strict=True):
            line *= _turned(shift_mm * k_step * np.arange(line.size))
        passing_mm = wave.path_mm + (self.origin_mm - wave.source_mm) @ wave.axis
        middle_mm = start_mm + middle * self.step_mm - passing_mm
        # Twice for the negative frequencies, and twice for the sound that went the other way.
        scale = 4 * self.kz_step * self.step_mm / (2 * np.pi * self.kx.size)
        for first in range(0, self.kx.size, _BLOCK):
            block = slice(first, first + _BLOCK)
            measured = _turned(-np.outer(self.kx[block], self.elements_mm)) @ by_time
            k, slope = _wavenumbers(self.kx[block, None], self.kz, angle)
            place = k / k_step
            before = np.minimum(place, measured.shape[1] - 2).astype(int)
            low, high = (np.take_along_axis(measured, before + n, 1) for n in (0, 1))
            weight = np.where(place < measured.shape[1] - 1, slope, 0) * _turned(-k * middle_mm)
            spectrum[block] += scale * weight * (low + (place - before) * (high - low))

    def sum_into(self, image: Array, spectrum: Array) -> None:
        by_depth = spectrum.T @ _turned(np.outer(self.kx, self.x_mm)) * self.columns
        z_mm = self.z_mm[self.rows]
        if z_mm.size > _BLOCK and np.ptp(np.diff(z_mm)) * z_mm.size < 1e-3 * self.step_mm:
            values = self._at_even_depths(by_depth.T, z_mm).T
        else:
            blocks = np.array_split(z_mm, 1 + z_mm.size // _BLOCK)
            values = np.vstack([_turned(np.outer(each, self.kz)) @ by_depth for each in blocks])
        image[self.rows] = values if image.dtype.kind == "c" else values.real

    def _at_even_depths(self, waves: Array, z_mm: Array) -> Array:
        """`[x, z]` from `waves[x, kz]`, as a convolution with a chirp (Bluestein's method)."""
        from scipy import fft

        rate = self.kz_step * np.ptp(z_mm) / (z_mm.size - 1) / 2
        terms, rows = np.arange(self.kz.size), np.arange(z_mm.size)
        length = fft.next_fast_len(terms.size + rows.size - 1)
        chirp = _turned(-rate * np.arange(1 - terms.size, rows.size) ** 2)
        ahead = waves * _turned(z_mm[0] * self.kz_step * terms + rate * terms**2)
        spectra = fft.fft(ahead, length, workers=thread_count()) * fft.fft(chirp, length)
        sums = fft.ifft(spectra, overwrite_x=True, workers=thread_count())[:, terms.size - 1 :]
        return np.asarray(sums[:, : rows.size] * _turned(z_mm * self.kz[0] + rate * rows**2))


def _wavenumbers(kx: Array, kz: Array, angle: float | None) -> tuple[Array, Array]:
    """The sound's wavenumber k for each of the image's, and dk/dkz, which is 0 where unheard."""
    if angle is None:
        k = np.hypot(kx, kz)
        return k, kz / k
    along = np.maximum(kx * math.sin(angle) + kz * math.cos(angle), 1e-9)
    k = (kx**2 + kz**2) / (2 * along)
    return k, np.maximum(kz - k * math.cos(angle), 0) / along
