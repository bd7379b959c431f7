"""How well a record is focused at each sound speed, by measures that suit extended objects."""

import attrs
import numpy as np

from pacore import Array, ChannelData, default_grid
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.tomography.fields import box_mm
from pacore_plugins.common.tomography.hearing import Hearing, batches, real_traces, states_phase
from pacore_plugins.common.tomography.solver import Misfit, solve
from pacore_plugins.common.tomography.subject import Band
from pacore_plugins.common.tomography.survey import encloses, most_positive, search_grid
from pacore_plugins.common.tomography.timeline import fine_sample_mm
from pacore_plugins.common.tomography.views import Views

_MOST_VIEWS = 128
_VARIATION, _ITERATIONS = 0.02, 12
#: Interpolating between samples this much finer blurs no speed more than another.
_FINER = 4


class Focus:
    """Scores the speeds up to `highest_m_s` on the data's only record.

    Each speed's record is stretched in time to look as if sound went at the highest. They then
    share their delays, and are solved together.
    """

    def __init__(self, data: ChannelData, highest_m_s: float) -> None:
        from scipy import fft

        order = Views.of(data).order
        data = data.take(element=order[:: -(-order.size // _MOST_VIEWS)])
        self._data = data = attrs.evolve(data, sound_speed_m_s=highest_m_s)
        record = real_traces(data, data.values[0, 0][Views.of(data).order])
        record /= np.abs(record).max() or 1
        band = Band.of(record, fine_sample_mm(data))
        self._hearing = Hearing(data, search_grid(data, band.usual_mm), 0)
        self._misfit = Misfit(self._hearing)
        self._first = data.start_times_s[0] * data.sampling_rate_hz * Sampling.of(data).factor
        self._samples = record.shape[1]
        length = fft.next_fast_len(2 * self._samples, real=True)
        frequencies = fft.rfftfreq(length, fine_sample_mm(data))
        # Outside the signal's band, the model would only be judged on noise.
        clarity = np.interp(frequencies, band.cycles_per_mm, band.clarity).astype(np.float32)
        spectra = fft.rfft(record, length) * clarity
        self._fine = [fft.irfft(spectra * turn, _FINER * length) for turn in (1, -1j)]
        #: The change of speed that could step over a focus. Under a linear array, a wrong speed
        #: mostly moves the picture, but a ring's views all move apart.
        radius_mm = np.ptp(box_mm(default_grid(data))[0]) / np.sqrt(2)
        self.width_m_s = (
            highest_m_s * 0.45 * band.usual_mm / radius_mm if encloses(data) else np.inf
        )

    def agreement(self, speeds_m_s: Array) -> Array:
        """From 0 to 1: how far opposite views put the same edges in the same places.

        Where they do, every pixel has the detector's phase or its opposite, whatever that is.
        """
        scores = np.zeros(len(speeds_m_s))
        for batch in batches(len(scores), self._hearing.grid):
            records = [self._stretched(self._fine[0], speed) for speed in speeds_m_s[batch]]
            plain, turned = self._pictures(records)
            squares = (plain + 1j * turned)[..., : len(records)] ** 2
            sizes = np.abs(squares).sum(axis=(0, 1), dtype=float).clip(1e-30)
            scores[batch] = np.abs(squares.sum(axis=(0, 1), dtype=complex)) / sizes
        return scores

    def fit(self, speeds_m_s: Array) -> Array:
        """The share that a non-negative picture explains, times how compact that picture is.

        A wrong speed can shrink discs to sharp points, but their far edges then go unexplained.
        """
        scores, misfit = np.zeros(len(speeds_m_s)), self._misfit
        for batch in batches(len(scores), self._hearing.grid):
            records = self._records(speeds_m_s[batch])
            pictures = solve(misfit, records, _VARIATION, _ITERATIONS)
            sizes = pictures.sum(axis=0).sum(axis=0, dtype=float)
            compactness = np.linalg.norm(pictures, axis=(0, 1)) / sizes.clip(1e-30)
            scores[batch] = ((1 - misfit.unexplained(pictures, records)) * compactness)[
                : len(records)
            ]
        return scores

    def _records(self, speeds_m_s: Array) -> list[Array]:
        """Each is turned back by the detector's phase that suits its speed best."""
        records = [self._stretched(self._fine[0], speed) for speed in speeds_m_s]
        if states_phase(self._data):
            return records
        plain, turned = self._pictures(records)
        for lane, (record, speed) in enumerate(zip(records, speeds_m_s, strict=True)):
            phase = np.radians(most_positive(plain[..., lane], turned[..., lane])[0])
            record *= np.cos(phase)
            record += np.sin(phase) * self._stretched(self._fine[1], speed)
        return records

    def _pictures(self, records: list[Array]) -> list[Array]:
        return [self._hearing.filtered_backprojection(records, turn) for turn in (0, 90)]

    def _stretched(self, fine: Array, speed_m_s: float) -> Array:
        times = (self._first + np.arange(self._samples)) * self._data.sound_speed_m_s / speed_m_s
        places = _FINER * (times - self._first)
        inside = (places >= 0) & (places < _FINER * (self._samples - 1))
        whole, part = np.divmod(places * inside, 1)
        before, after = (fine[:, whole.astype(int) + step] for step in (0, 1))
        return np.ascontiguousarray((before + part.astype("f4") * (after - before)) * inside)
