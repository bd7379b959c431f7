"""The phantom's recordings. Each (frame, wavelength) plane is simulated when it is read."""

from abc import ABC, abstractmethod
from functools import cache, lru_cache
from typing import Any

import attrs
import numpy as np

from pacore import Array, Metadata, Scan
from pacore_plugins.datasets import phantom_physics as physics
from pacore_plugins.datasets.phantom_physics import (
    CENTER_FREQUENCY_HZ,
    CHAMBER_RADIUS_MM,
    ELEMENT_X_MM,
    ELEMENTS,
    SAMPLING_RATE_HZ,
    SOUND_SPEED_M_S,
    Chamber,
    Probe,
)

_SAMPLES_PER_MM = SAMPLING_RATE_HZ / (1e3 * SOUND_SPEED_M_S)
_RINGING_SAMPLES = 512
_SPECKLE_PER_MM2 = 8
_WALL_STEP_MM = 0.05
_ECHO_PEAK = 3.0

#: Whole blood under 1 mJ at 800 nm and a depth of 25 mm gives channels that peak at 1.
_UNIT = Chamber(x_mm=0, z_mm=25, dye_fraction=0, so2=0.7, scattering_per_cm=12, energy_mj=1)


@attrs.frozen(kw_only=True)
class Scene:
    """All that decides one case's numbers."""

    chambers: tuple[Chamber, ...]
    fat_mm: float
    frames: int
    samples: int
    noise: float
    seed: tuple[int, ...]

    def random(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, so that none depends on what else was read."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))

    @property
    def probe(self) -> Probe:
        return Probe.drawn(self.random(0), self.fat_mm)


@attrs.frozen(kw_only=True)
class _Recording(ABC):
    """A lazy `[frame, shot, element, time]` array. Calling it gives the scan."""

    scene: Scene

    @property
    @abstractmethod
    def _shots(self) -> dict[str, Any]:
        """The metadata key that lists the second axis."""

    @abstractmethod
    def _plane(self, frame: int, shot: int) -> Array: ...

    @property
    def shape(self) -> tuple[int, ...]:
        (shots,) = self._shots.values()
        return self.scene.frames, len(shots), ELEMENTS, self.scene.samples

    @property
    def dtype(self) -> np.dtype[np.float32]:
        return np.dtype(np.float32)

    def __call__(self) -> Scan:
        metadata = Metadata(
            axes=("frame", "wavelength", "element", "time"),
            sampling_rate_hz=SAMPLING_RATE_HZ,
            sound_speed_m_s=SOUND_SPEED_M_S,
            center_frequency_hz=CENTER_FREQUENCY_HZ,
            pitch_mm=physics.PITCH_MM,
            **self._shots,
        )
        return Scan(values=self, metadata=metadata)

    def __getitem__(self, index: tuple[slice, ...], /) -> Array:
        index = (*index, *[slice(None)] * (4 - len(index)))
        spans = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
        values = np.empty([len(span) for span in spans], self.dtype)
        for frame, shot in np.ndindex(values.shape[:2]):
            values[frame, shot] = self._plane(spans[0][frame], spans[1][shot])[index[2:]]
        return values

    def _noisy(self, clean: Array, random: np.random.Generator) -> Array:
        plane = random.standard_normal((ELEMENTS, self.scene.samples), np.float32)
        plane *= self.scene.noise
        plane[:, : clean.shape[1]] += clean[:, : self.scene.samples]
        return plane


@attrs.frozen(kw_only=True)
class Photoacoustic(_Recording):
    """The sound that each laser pulse makes."""

    wavelengths_nm: tuple[float, ...]
    pulse_jitter: float

    @property
    def _shots(self) -> dict[str, Any]:
        return {"wavelengths_nm": np.array(self.wavelengths_nm)}

    def _plane(self, frame: int, shot: int) -> Array:
        from scipy.fft import irfft

        wavelength_nm = self.wavelengths_nm[shot]
        random = self.scene.random(1, frame, round(10 * wavelength_nm))
        pulse = random.lognormal(0, self.pulse_jitter) / _unit_peak()
        frequencies_hz, paths = _paths(self.scene)
        spectra = sum(
            path * (pulse * chamber.source(wavelength_nm, frequencies_hz)).astype(np.complex64)
            for chamber, path in zip(self.scene.chambers, paths, strict=True)
        )
        return self._noisy(irfft(spectra), random)


@attrs.frozen(kw_only=True)
class PulseEcho(_Recording):
    """One unsteered plane wave's echoes from the chambers' walls and the speckle around them."""

    @property
    def _shots(self) -> dict[str, Any]:
        return {"transmit_angles_deg": np.zeros(1)}

    def _plane(self, frame: int, shot: int) -> Array:
        return self._noisy(_echoes(self.scene), self.scene.random(2, frame))


def _frequencies_hz(longest_path_mm: float) -> Array:
    """Of a record so long that nothing wraps round, however short the one that is kept."""
    blocks = np.ceil(longest_path_mm * _SAMPLES_PER_MM / _RINGING_SAMPLES) + 1
    return np.fft.rfftfreq(int(blocks) * _RINGING_SAMPLES, 1 / SAMPLING_RATE_HZ)


@lru_cache(maxsize=4)
def _paths(scene: Scene) -> tuple[Array, list[Array]]:
    """The frequencies, and the spectrum of the way from each chamber into each channel."""
    places_mm = [(chamber.x_mm, chamber.z_mm) for chamber in scene.chambers]
    frequencies_hz = _frequencies_hz(max(np.hypot(ELEMENT_X_MM - x, z).max() for x, z in places_mm))
    response = scene.probe.response(frequencies_hz)
    paths = [response * physics.travel(*place_mm, frequencies_hz) for place_mm in places_mm]
    return frequencies_hz, [path.astype(np.complex64) for path in paths]


@cache
def _unit_peak() -> float:
    frequencies_hz = _frequencies_hz(2 * _UNIT.z_mm)
    path = physics.travel(_UNIT.x_mm, _UNIT.z_mm, frequencies_hz)[ELEMENTS // 2]
    spectrum = _UNIT.source(800, frequencies_hz) * physics.band(frequencies_hz) * path
    return float(np.abs(np.fft.irfft(spectrum)).max())


@lru_cache(maxsize=2)
def _echoes(scene: Scene) -> Array:
    """Single scattering, with the attenuation made up for as a scanner's depth gain does."""
    x_mm, z_mm, strengths = _scatterers(scene)
    frequencies_hz = _frequencies_hz(z_mm.max() + np.hypot(np.ptp(x_mm), z_mm.max()))
    samples = 2 * (len(frequencies_hz) - 1)
    spikes = np.empty((ELEMENTS, 4 * samples))  # Finer than the record, to place each echo well.
    for trace, element_x_mm in zip(spikes, ELEMENT_X_MM, strict=True):
        back_mm = np.hypot(x_mm - element_x_mm, z_mm)
        gains = strengths * physics.directivity(x_mm - element_x_mm, back_mm, CENTER_FREQUENCY_HZ)
        arrivals = np.rint((z_mm + back_mm) * 4 * _SAMPLES_PER_MM).astype(np.intp)
        trace[:] = np.bincount(arrivals, gains, len(trace))
    spectra = np.fft.rfft(spikes)[:, : len(frequencies_hz)]
    echoes = np.fft.irfft(
        spectra * physics.band(frequencies_hz) * scene.probe.response(frequencies_hz)
    )
    scaled: Array = (echoes * (_ECHO_PEAK / np.abs(echoes).max())).astype(np.float32)
    return scaled


def _scatterers(scene: Scene) -> tuple[Array, Array, Array]:
    """x, z and strength: random ones in the plastic, none in the liquid, and a row on each wall."""
    random = scene.random(3)
    width_mm = np.ptp(ELEMENT_X_MM)
    depth_mm = max(chamber.z_mm for chamber in scene.chambers) + 3 * CHAMBER_RADIUS_MM
    count = round(_SPECKLE_PER_MM2 * width_mm * depth_mm)
    places_mm = random.uniform(-0.5, 0.5, count) * width_mm + 1j * random.uniform(
        1, depth_mm, count
    )
    centres_mm = np.array([[chamber.x_mm + 1j * chamber.z_mm] for chamber in scene.chambers])
    places_mm = places_mm[(np.abs(places_mm - centres_mm) > CHAMBER_RADIUS_MM).all(axis=0)]
    angles = np.arange(0, 2 * np.pi, _WALL_STEP_MM / CHAMBER_RADIUS_MM)
    walls_mm = (centres_mm + CHAMBER_RADIUS_MM * np.exp(1j * angles)).ravel()
    strengths = np.append(random.standard_normal(len(places_mm)), np.ones(len(walls_mm)))
    places_mm = np.append(places_mm, walls_mm)
    return places_mm.real, places_mm.imag, strengths
