"""What a linear array records from a slice of an ovary."""

import attrs
import numpy as np

from pacore import Array, ChannelData, linear_array
from pacore_plugins.datasets.ovary_slices import (
    ECHO_NOISE,
    FIELD_MM,
    FWHM_PER_SIGMA,
    PROBES,
    SOUND_MM_PER_US,
    Slice,
)

_ELEMENTS, _PITCH_MM = 128, 0.3
_RATE_MHZ = 40.0
_SOURCES = 3000


@attrs.frozen(kw_only=True)
class Recording:
    """Point sources with random signs, as dense as the slice is bright, in a lossless medium."""

    plane: Slice

    def photoacoustic(self, noise: float) -> ChannelData:
        return self._heard(self.plane.pressure(), noise, passes=1)

    def ultrasound(self) -> ChannelData:
        echoes = self._heard(self.plane.reflectivity(), ECHO_NOISE, passes=2)
        return attrs.evolve(echoes, transmit_angles_deg=np.zeros(1))

    def _heard(self, strength: Array, noise: float, passes: int) -> ChannelData:
        random, power = self.plane.random(4 + passes), np.square(strength, dtype=float).ravel()
        pixels = np.divmod(
            random.choice(power.size, _SOURCES, p=power / power.sum()), len(strength)
        )
        z_mm, x_mm = (pixels + random.random((2, _SOURCES))) * self.plane.pixel_mm
        signs = random.choice([-1, 1], _SOURCES) * np.sqrt(power.mean() / _SOURCES) * FIELD_MM
        positions_mm = linear_array(_ELEMENTS, _PITCH_MM)
        frequency_mhz, bandwidth = PROBES[self.plane.probe]
        pitch_wavelengths = _PITCH_MM * frequency_mhz / SOUND_MM_PER_US
        samples = 2048 * passes
        spikes = np.empty((_ELEMENTS, samples))
        for trace, element_x_mm in zip(spikes, positions_mm[:, 0], strict=True):
            aside_mm = x_mm - FIELD_MM / 2 - element_x_mm
            back_mm = np.hypot(aside_mm, z_mm)
            directivity = np.sinc(pitch_wavelengths * aside_mm / back_mm) * z_mm / back_mm
            arrivals = np.rint((back_mm + (passes - 1) * z_mm) * _RATE_MHZ / SOUND_MM_PER_US)
            trace[:] = np.bincount(arrivals.astype(int), signs * directivity, samples)[:samples]
        spikes += noise * random.standard_normal(spikes.shape, np.float32)
        detuning = np.fft.rfftfreq(samples, 1 / _RATE_MHZ) / frequency_mhz - 1
        band = np.exp(-0.5 * (detuning * FWHM_PER_SIGMA / bandwidth) ** 2)
        return ChannelData(
            values=np.fft.irfft(np.fft.rfft(spikes) * band).astype(np.float32)[None, None],
            element_positions_mm=positions_mm,
            sampling_rate_hz=_RATE_MHZ * 1e6,
            sound_speed_m_s=SOUND_MM_PER_US * 1e3,
            center_frequency_hz=frequency_mhz * 1e6,
        )
