"""A simulated test object for beamformers."""

from functools import lru_cache
from pathlib import Path

import attrs
import numpy as np
from attrs.validators import max_len, min_len

from pacore import (
    Array,
    Case,
    ChannelData,
    Dataset,
    Image,
    InputError,
    Rectangle,
    between,
    linear_array,
)
from pacore_plugins.datasets import phantom_physics as physics
from pacore_plugins.datasets.phantom import Phantom

_SAMPLES = 1024
#: The probe hears nothing above this.
_HIGHEST_HZ = 14e6
#: Places are x + iz.
_POINTS_MM = (-4 + 16j, -4 + 20j, -4 + 24j)
_DISC_MM = 3 + 20j
_DISC_RADIUS_MM = 1.8
_DISC_ABSORBERS = 150
#: Each of the disc's absorbers against a point, so that both look about as bright.
_DISC_STRENGTH = 0.5
_JITTER_MM = 0.15


@attrs.frozen(kw_only=True)
class Targets(Dataset):
    """Three point absorbers and a disc, heard by a 128-element linear array (simulated).

    The points lie at depths of 16, 20 and 24 mm. The disc, 3.6 mm wide, is filled with small
    absorbers, as tissue is with capillaries. The truth marks a box about each `point`, a square
    `target` inside the disc, and `background` beside it, where its side lobes fall. The probe and
    the medium are those of `phantom`, so the true sound speed is 1540 m/s.
    """

    #: Repeats with other absorbers, element gains and noise, in the column `trial`.
    trials: int = attrs.field(default=3, validator=between(1, 1000))
    #: The channels' peak over the noise's standard deviation: a case for each, in the column
    #: `snr_db`.
    snr_db: tuple[float, ...] = attrs.field(
        default=(40.0, 20.0, 10.0), validator=[min_len(1), max_len(100), between(-60, 200)]
    )
    #: Another seed gives other absorbers and noise.
    seed: int = attrs.field(default=0, validator=between(0, 2**32 - 1))

    def __attrs_post_init__(self) -> None:
        if len(set(self.snr_db)) < len(self.snr_db):
            raise InputError("snr_db holds a value twice. Keep one.")

    def __call__(self) -> list[Case]:
        return [
            Case(
                id=f"trial-{trial}-snr-{snr_db:g}-db",
                data=_Recording(seed=(self.seed, trial), snr_db=snr_db),
                truth=_truth(),
                columns={"trial": str(trial), "snr_db": f"{snr_db:g}"},
            )
            for trial in range(1, self.trials + 1)
            for snr_db in self.snr_db
        ]

    def write(self, data: ChannelData | Image, stem: Path) -> Path:
        return Phantom().write(data, stem)


@attrs.frozen(kw_only=True)
class _Recording:
    seed: tuple[int, int]
    snr_db: float

    def __call__(self) -> ChannelData:
        clean = _channels(self.seed)
        noise = np.random.default_rng((*self.seed, 1)).standard_normal(clean.shape, np.float32)
        return ChannelData(
            values=(clean + noise * 10 ** (-self.snr_db / 20))[None, None],
            element_positions_mm=linear_array(physics.ELEMENTS, physics.PITCH_MM),
            sampling_rate_hz=physics.SAMPLING_RATE_HZ,
            sound_speed_m_s=physics.SOUND_SPEED_M_S,
            center_frequency_hz=physics.CENTER_FREQUENCY_HZ,
        )


@lru_cache(maxsize=16)
def _channels(seed: tuple[int, int]) -> Array:
    """`[element, time]` without noise, peaking at 1."""
    random = np.random.default_rng(seed)
    # Off the pixel centres, which would flatter the sharpest beamformers.
    points_mm = _POINTS_MM + random.uniform(-_JITTER_MM, _JITTER_MM, (len(_POINTS_MM), 2)) @ [1, 1j]
    areas, turns = random.random((2, _DISC_ABSORBERS))
    disc_mm = _DISC_MM + _DISC_RADIUS_MM * np.sqrt(areas) * np.exp(2j * np.pi * turns)
    # Twice the record, so that nothing wraps round.
    frequencies_hz = np.fft.rfftfreq(2 * _SAMPLES, 1 / physics.SAMPLING_RATE_HZ)
    frequencies_hz = frequencies_hz[frequencies_hz < _HIGHEST_HZ]
    points, disc = (
        sum(physics.travel(place.real, place.imag, frequencies_hz) for place in places_mm)
        for places_mm in (points_mm, disc_mm)
    )
    # An absorber far smaller than the wavelength radiates the derivative of the laser's pulse.
    heard = 1j * frequencies_hz * physics.Probe.drawn(random, 0).response(frequencies_hz)
    channels = np.fft.irfft(heard * (points + _DISC_STRENGTH * disc), 2 * _SAMPLES)[:, :_SAMPLES]
    scaled: Array = (channels / np.abs(channels).max()).astype(np.float32)
    return scaled


def _truth() -> tuple[Rectangle, ...]:
    inner_mm = _DISC_RADIUS_MM / np.sqrt(2)
    return (
        # Large enough to hold a point that a wrong sound speed has moved and spread.
        *(_box("point", place_mm, 1.5, 1.5) for place_mm in _POINTS_MM),
        _box("target", _DISC_MM, inner_mm, inner_mm),
        *(_box("background", _DISC_MM + side * 3.2, 0.8, inner_mm) for side in (-1, 1)),
    )


def _box(label: str, centre_mm: complex, half_width_mm: float, half_height_mm: float) -> Rectangle:
    return Rectangle(
        label=label,
        x0_mm=centre_mm.real - half_width_mm,
        x1_mm=centre_mm.real + half_width_mm,
        z0_mm=centre_mm.imag - half_height_mm,
        z1_mm=centre_mm.imag + half_height_mm,
    )
