"""Records on the axis of distances that suits a size of pixel, and the filters on that axis."""

import math
from typing import Self

import attrs
import numpy as np

from pacore import Array, ChannelData, thread_count
from pacore_plugins.common.acoustics.sampling import Sampling

#: The pixels' band fades between these multiples of the highest frequency that they can hold.
_FADE = (0.8, 1.15)


@attrs.frozen(kw_only=True)
class Timeline:
    """One period of distances, in the record's own samples and in about two steps to a pixel.

    At that step, the pattern of the pixels themselves folds to beyond their band.
    """

    first_mm: float
    sample_mm: float
    samples: int
    steps: int
    pixel_mm: float

    @classmethod
    def of(
        cls, first_mm: float, length_mm: float, sample_mm: float, pixel_mm: float, finer: int = 1
    ) -> Self:
        """Steps that are `finer` fold back less of the pattern's harmonics."""
        from scipy import fft

        samples = fft.next_fast_len(math.ceil(length_mm / sample_mm), real=True)
        least = math.ceil(2 * finer * samples * sample_mm / max(pixel_mm, sample_mm))
        steps = fft.next_fast_len(max(least, 8), real=True)
        return cls(
            first_mm=first_mm, sample_mm=sample_mm, samples=samples, steps=steps, pixel_mm=pixel_mm
        )

    @property
    def step_mm(self) -> float:
        return self.samples * self.sample_mm / self.steps

    @property
    def cycles_per_mm(self) -> Array:
        """The frequencies that both samplings hold."""
        count = (min(self.samples, self.steps) + 1) // 2
        return np.arange(count) / (self.samples * self.sample_mm)

    def pixel_band(self, cycles_per_mm: Array) -> Array:
        """1 at the frequencies that the pixels can hold, and 0 beyond."""
        faded = np.interp(2 * self.pixel_mm * cycles_per_mm, _FADE, (0, np.pi / 2))
        return np.asarray(np.cos(faded) ** 2)

    def interpolation(self) -> Array:
        """The response of sharing a pixel between two steps."""
        return np.asarray(np.sinc(self.cycles_per_mm * self.step_mm) ** 2)

    def detector(self, impulse: Array | None, phase_deg: float, every: int = 1) -> Array:
        """A detector's response, turned by that angle. `impulse` holds `every` so many samples."""
        response = np.full(self.cycles_per_mm.size, np.exp(1j * np.radians(phase_deg)))
        if impulse is not None:
            period = np.zeros(self.samples)
            places = (np.arange(impulse.size) - impulse.size // 2) * every
            np.add.at(period, places % self.samples, impulse)
            response *= np.fft.rfft(period)[: response.size]
        return response

    def to_steps(self, traces: Array, response: Array) -> Array:
        """Filter `[element, sample]` into `[element, step]`."""
        return _resampled(traces, response, self.samples, self.steps)

    def to_samples(self, traces: Array, response: Array) -> Array:
        """Filter `[element, step]` into `[element, sample]`."""
        return _resampled(traces, response, self.steps, self.samples)


def _resampled(traces: Array, response: Array, before: int, after: int) -> Array:
    from scipy import fft

    spectra = fft.rfft(traces, before, norm="forward", workers=thread_count())[:, : response.size]
    spectra *= response.astype(np.complex64)
    return np.asarray(fft.irfft(spectra, after, norm="forward", workers=thread_count()))


def fine_sample_mm(data: ChannelData) -> float:
    """How far sound goes in one sample of the unfolded RF."""
    return data.depth_speed_mm_s / data.sampling_rate_hz / Sampling.of(data).factor


def record_mm(data: ChannelData) -> tuple[float, float]:
    """The distances that the first and the last sample hear."""
    last_s = data.start_times_s[0] + (data.values.shape[3] - 1) / data.sampling_rate_hz
    return data.depth_speed_mm_s * data.start_times_s[0], data.depth_speed_mm_s * last_s


def windows(traces: Array, starts: Array, samples: int) -> Array:
    """So many samples of each trace from its own start, and 0 beyond its ends."""
    starts = starts.clip(-samples, traces.shape[1])
    before, after = max(0, -starts.min()), max(0, starts.max() + samples - traces.shape[1])
    padded = np.pad(traces, [(0, 0), (before, after)]) if before or after else traces
    every = np.lib.stride_tricks.sliding_window_view(padded, samples, axis=1)
    return np.asarray(every[np.arange(len(traces)), starts + before])
