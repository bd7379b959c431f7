"""The wave that each transmit sends out, found from the times at which its elements fired.

Times are given as paths: how far sound travels in them, in mm.
"""

import math
from functools import lru_cache
from typing import Self

import attrs
import numpy as np

from pacore import Array, ChannelData, InputError, array_shape
from pacore_plugins.common.acoustics.arrays import wavelength_mm

#: In wavelengths: the root mean square by which delays may miss a plane, and any wave.
_OFF_PLANE, _OFF_WAVE = 1 / 100, 1 / 8
#: In wavelengths: an unfocused aperture up to this width spreads its sound like a point.
_POINT_WIDTH = 6
_STEEPEST_CONE = 3.0


@attrs.frozen(kw_only=True, eq=False)
class Wave:
    """A plane wave, or a sphere that diverges from `source_mm` or converges on it and goes on."""

    #: A point on the beam's axis, and when the wave passes it.
    source_mm: Array = attrs.field(factory=lambda: np.zeros(3))
    path_mm: float = 0
    #: A unit vector. A laser pulse is everywhere at once, and has zeros.
    axis: Array = attrs.field(factory=lambda: np.zeros(3))
    diverges: bool = False
    #: The beam's half width at the source, and the tangent of the angle by which it widens.
    waist_mm: float = math.inf
    cone: float = 0

    @property
    def is_plane(self) -> bool:
        """Whether it is flat and comes from the whole array."""
        return not self.diverges and self.waist_mm == math.inf


def waves_of(data: ChannelData) -> tuple[Wave, ...]:
    """One for each transmit, or one for all laser pulses."""
    if data.transmit_angles_deg is not None:
        angles = np.radians(data.transmit_angles_deg)
        return tuple(Wave(axis=np.array([np.sin(a), 0, np.cos(a)])) for a in angles)
    if data.transmit_delays_s is None:
        return (Wave(),)
    paths_mm = 1e3 * data.sound_speed_m_s * data.transmit_delays_s
    return _fitted(data.element_positions_mm.tobytes(), paths_mm.tobytes(), wavelength_mm(data))


@lru_cache(4)  # Every block of a scan has the same.
def _fitted(positions: bytes, paths: bytes, wavelength_mm: float) -> tuple[Wave, ...]:
    array = _Array.of(np.frombuffer(positions).reshape(-1, 3), wavelength_mm)
    waves = []
    for number, paths_mm in enumerate(np.frombuffer(paths).reshape(-1, len(array.positions_mm))):
        if (wave := array.wave(paths_mm)) is None:
            raise InputError(
                f"the delays of transmit {number} make no plane, focused or diverging wave. Check "
                "that transmit_delays_s is [transmit, element], in seconds, in the order of the "
                "elements, and NaN where one did not fire. Several beams at once are not supported."
            )
        waves.append(wave)
    return tuple(waves)


@attrs.frozen(eq=False)
class _Array:
    positions_mm: Array
    wavelength_mm: float
    #: The axes in which it can steer: x and z for a row of elements.
    steers: list[int]
    is_concave: bool

    @classmethod
    def of(cls, positions_mm: Array, wavelength_mm: float) -> Self:
        shape = array_shape(positions_mm)
        steers = [0, 1, 2] if shape in ("matrix", "bowl") else [0, 2]
        return cls(positions_mm, wavelength_mm, steers, shape in ("ring", "arc", "bowl"))

    def wave(self, paths_mm: Array) -> Wave | None:
        """The one that fits `paths_mm[element]`, if any does."""
        fired = np.isfinite(paths_mm)
        places_mm, paths_mm = self.positions_mm[fired], paths_mm[fired]
        centre_mm = places_mm.mean(axis=0)
        from_centre_mm = np.linalg.norm(places_mm - centre_mm, axis=1)
        middle, radius_mm = from_centre_mm.argmin(), from_centre_mm.max()
        if 2 * radius_mm <= _POINT_WIDTH * self.wavelength_mm and np.ptp(paths_mm) <= 1e-9:
            return Wave(source_mm=centre_mm, path_mm=paths_mm[0], diverges=True)
        offsets_mm, frame = places_mm - places_mm[middle], self._frame(places_mm[middle])
        local_mm, lags_mm = offsets_mm @ frame.T, paths_mm - paths_mm[middle]
        direction, bend, lag_mm, miss_mm = _fit(local_mm, lags_mm, curved=False)
        if miss_mm > _OFF_PLANE * self.wavelength_mm:
            direction, bend, lag_mm, miss_mm = _fit(local_mm, lags_mm, curved=True)
        if not miss_mm <= _OFF_WAVE * self.wavelength_mm:
            return None
        axis, path_mm = direction @ frame, paths_mm[middle] + lag_mm
        # Delays that were rounded to a clock's ticks seem to bend a little.
        if abs(bend) * radius_mm**2 < 8 * _OFF_PLANE * self.wavelength_mm:
            is_whole = np.ptp(places_mm, axis=0).sum() > 0.9 * np.ptp(self.positions_mm, 0).sum()
            return Wave(
                source_mm=centre_mm,
                path_mm=path_mm + (centre_mm - places_mm[middle]) @ axis,
                axis=axis,
                waist_mm=math.inf if is_whole else radius_mm,
            )
        wave = Wave(source_mm=places_mm[middle] + axis / bend, path_mm=path_mm + 1 / bend)
        if bend < 0:
            return attrs.evolve(wave, diverges=True)
        along_mm = offsets_mm @ axis
        across_mm = np.linalg.norm(offsets_mm - np.outer(along_mm, axis), axis=1)
        cone = min(np.max(across_mm / (1 / bend - along_mm).clip(1e-9)), _STEEPEST_CONE)
        # The beam then ends at the first zero of its focus, which is λ / (2 tan) from the axis.
        return attrs.evolve(wave, axis=axis, cone=cone, waist_mm=0.4 * self.wavelength_mm / cone)

    def _frame(self, place_mm: Array) -> Array:
        """Unit vectors `[direction, xyz]` at an element: along its face, and lastly ahead of it."""
        offsets_mm = self.positions_mm - place_mm
        nearest = np.argsort(np.linalg.norm(offsets_mm, axis=1))[: 3 ** (len(self.steers) - 1)]
        near_mm = offsets_mm[nearest][:, self.steers]
        frame = np.zeros((len(self.steers), 3))
        frame[:, self.steers] = np.linalg.svd(near_mm - near_mm.mean(axis=0))[2]
        if not np.ptp(self.positions_mm[:, 2]):
            frame = np.eye(3)[self.steers]
        ahead = offsets_mm.mean(axis=0) if self.is_concave else np.array([0, 0, 1])
        frame[-1] *= np.copysign(1, frame[-1] @ ahead)
        return frame


def _fit(places_mm: Array, lags_mm: Array, *, curved: bool) -> tuple[Array, float, float, float]:
    """A wave's direction d, curvature κ and lag at the origin, and by how much it misses.

    A wave that converges on d / κ passes the place e with a lag q = d·e - κ(e² - q²) / 2. That is
    linear in all but the last part of d, which makes d a unit vector.
    """
    aside_mm, height_mm = places_mm[:, :-1], places_mm[:, -1]
    sag = curved * (lags_mm**2 - np.sum(places_mm**2, axis=1)) / 2
    slopes: Array = np.zeros(aside_mm.shape[1])
    upright = 1.0
    for _ in range(12 if height_mm.any() else 1):
        design = np.column_stack(
            [aside_mm - np.outer(height_mm, slopes / upright), sag, 1 + 0 * sag]
        )
        solution = np.linalg.lstsq(design, lags_mm - height_mm / upright)[0]
        slopes, (bend, lag_mm) = solution[:-2], solution[-2:]
        if slopes @ slopes >= 1:
            return slopes, 0, 0, math.inf
        upright = math.sqrt(1 - slopes @ slopes)
    direction = np.append(slopes, upright)
    misses_mm = places_mm @ direction + bend * sag + lag_mm - lags_mm
    return direction, float(bend), float(lag_mm), math.sqrt(np.mean(misses_mm**2))
