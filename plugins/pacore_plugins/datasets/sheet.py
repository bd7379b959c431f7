"""A simulated test object for tomography, with its true initial pressure."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from attrs.validators import max_len, min_len

from pacore import (
    Array,
    Case,
    ChannelData,
    Dataset,
    Grid,
    Image,
    InputError,
    Rectangle,
    between,
)
from pacore_plugins.datasets import sheet_physics as physics
from pacore_plugins.datasets.phantom import Phantom

_RADIUS_MM, _RATE_HZ, _SAMPLES, _SPEED_M_S = 40, 40e6, 1536, 1500
_GRID = Grid(x_mm=np.linspace(-10, 10, 201), z_mm=np.linspace(-10, 10, 201))
#: Each disc's centre, x + iz, and its width.
DISCS_MM = ((-4 - 3j, 5.0), (3.5 - 4.5j, 3.0), (5.5 + 0j, 1.5), (1 - 1j, 0.6))
#: Each vessel's start, bend, end and width.
_VESSELS_MM = (
    (-7.5 + 2j, -2 + 1j, 6 + 5j, 0.5),
    (-5 + 4j, -4 + 8j, 1 + 7.5j, 0.3),
    (2 + 1.2j, 8.5 + 4.5j, 7.5 - 3j, 0.2),
)
_POINT_MM = -0.5 + 5j
_BEND_MM, _JITTER_MM = 0.7, 0.15
_SOME: list[Any] = [min_len(1), max_len(100)]


@attrs.frozen(kw_only=True)
class Sheet(Dataset):
    """Discs and vessels in a thin sheet, heard by a ring or an arc of elements (simulated).

    Four discs, 0.6 to 5 mm wide, and three vessels all have an initial pressure of 1. They are
    made of Gaussian spheres whose waves are known in closed form, so the data owe nothing to any
    grid. The elements are points on a circle of 40 mm radius, and the sound speed is 1500 m/s.
    The companion `reference` is the true pressure, at 0.1 mm from −10 to 10 mm. The truth marks a
    `point`, and an `edge` of the largest disc.

    The first of `views`, `arc_deg` and `snr_db` make a case. Each further value makes a case that
    differs from it in that alone. The columns have the same names, and `condition` says all three.
    """

    #: The number of elements.
    views: tuple[int, ...] = attrs.field(default=(256,), validator=[*_SOME, between(4, 4096)])
    #: The angle that they cover. An arc lies above the sheet, on the side of negative z.
    arc_deg: tuple[float, ...] = attrs.field(default=(360.0,), validator=[*_SOME, between(10, 360)])
    #: The channels' peak over the noise's standard deviation.
    snr_db: tuple[float, ...] = attrs.field(default=(40.0,), validator=[*_SOME, between(-60, 200)])
    #: The detectors advance every frequency by this angle, which the scans do not state.
    phase_deg: float = attrs.field(default=0, validator=between(-360, 360))
    #: Repeats with other vessels, places and noise, in the column `trial`.
    trials: int = attrs.field(default=1, validator=between(1, 1000))
    #: Another seed gives other trials.
    seed: int = attrs.field(default=0, validator=between(0, 2**32 - 1))

    def __attrs_post_init__(self) -> None:
        for name, values in self._varied().items():
            if len(set(values)) < len(values):
                raise InputError(f"{name} holds a value twice. Keep one.")

    def _varied(self) -> dict[str, tuple[Any, ...]]:
        return {"views": self.views, "arc_deg": self.arc_deg, "snr_db": self.snr_db}

    def __call__(self) -> list[Case]:
        first = {name: values[0] for name, values in self._varied().items()}
        others = [
            {**first, name: value}
            for name, values in self._varied().items()
            for value in values[1:]
        ]
        return [
            Case(
                id="trial-{}-{views}-views-{arc_deg:g}-deg-{snr_db:g}-db".format(trial, **setting),
                data=partial(_recording, (self.seed, trial), self.phase_deg, **setting),
                truth=_truth(),
                companions={"reference": partial(_reference, (self.seed, trial))},
                columns={
                    "trial": str(trial),
                    "condition": "{views} views, {arc_deg:g}°, {snr_db:g} dB".format(**setting),
                    **{name: f"{value:g}" for name, value in setting.items()},
                },
            )
            for trial in range(1, self.trials + 1)
            for setting in (first, *others)
        ]

    def write(self, data: ChannelData | Image, stem: Path) -> Path:
        if isinstance(data, ChannelData):
            return Phantom().write(data, stem)
        np.save(path := stem.with_name(f"{stem.name}.npy"), data.values[0, 0])
        return path


def _spheres(seed: tuple[int, int]) -> physics.Spheres:
    random = np.random.default_rng(seed)

    def near(place_mm: complex, within_mm: float = _JITTER_MM) -> complex:
        return place_mm + complex(*random.uniform(-within_mm, within_mm, 2))

    discs = [physics.disc(near(centre_mm), width_mm) for centre_mm, width_mm in DISCS_MM]
    vessels = [
        physics.vessel(near(start_mm), near(bend_mm, _BEND_MM), near(end_mm), width_mm)
        for start_mm, bend_mm, end_mm, width_mm in _VESSELS_MM
    ]
    return sum(discs + vessels, physics.point(near(_POINT_MM)))


def _reference(seed: tuple[int, int]) -> Image:
    values = _spheres(seed).pressure(_GRID).astype(np.float32)
    return Image(values=values[None, None], kind="pressure", grid=_GRID)


def _positions_mm(views: int, arc_deg: float) -> Array:
    angles = np.radians(arc_deg) * ((np.arange(views) + 0.5) / views - 0.5)
    return np.column_stack([_RADIUS_MM * np.sin(angles), 0 * angles, -_RADIUS_MM * np.cos(angles)])


@lru_cache(maxsize=16)
def _sound(seed: tuple[int, int], views: int, arc_deg: float) -> Array:
    return _spheres(seed).sound(
        _positions_mm(views, arc_deg), 1e3 * _SPEED_M_S / _RATE_HZ, _SAMPLES
    )


def _recording(
    seed: tuple[int, int], phase_deg: float, *, views: int, arc_deg: float, snr_db: float
) -> ChannelData:
    # Far longer than the record, since a turned wave has long tails that must not wrap round.
    spectra = np.fft.rfft(_sound(seed, views, arc_deg), 4 * _SAMPLES)
    traces = np.fft.irfft(spectra * np.exp(1j * np.radians(phase_deg)))[:, :_SAMPLES]
    noise = np.random.default_rng((*seed, 1)).standard_normal(traces.shape)
    traces += noise * np.abs(traces).max() * 10 ** (-snr_db / 20)
    return ChannelData(
        values=traces.astype(np.float32)[None, None],
        element_positions_mm=_positions_mm(views, arc_deg),
        sampling_rate_hz=_RATE_HZ,
        sound_speed_m_s=_SPEED_M_S,
    )


def _truth() -> tuple[Rectangle, ...]:
    centre_mm, width_mm = DISCS_MM[0]
    return tuple(
        Rectangle(
            label=label,
            x0_mm=place_mm.real - 0.8,
            x1_mm=place_mm.real + 0.8,
            z0_mm=place_mm.imag - 0.8,
            z1_mm=place_mm.imag + 0.8,
        )
        for label, place_mm in (("point", _POINT_MM), ("edge", centre_mm - 0.5j * width_mm))
    )
