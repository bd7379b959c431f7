"""What follows from the elements' positions: their order, their faces and their aperture."""

import math

import numpy as np

from pacore import Array, ChannelData, InputError, array_pitch_mm, array_shape, sector_deg

#: About f/2: a sparse array needs some aperture more than it needs to be free of lobes.
_LEAST_SINE = 0.25


def require_row(positions_mm: Array, purpose: str) -> None:
    """Refuse an array that spreads over a surface, whose elements have no order and no one face."""
    if (shape := array_shape(positions_mm)) not in ("matrix", "bowl"):
        return
    x_mm, y_mm, z_mm = np.diff(positions_mm[_walk(positions_mm)], axis=0).T
    # A row that is tilted or crooked still runs mainly within the plane.
    if np.abs(y_mm).sum() > 0.5 * np.hypot(x_mm, z_mm).sum():
        raise InputError(
            f"{purpose} needs elements that lie along one line or curve, and these form a {shape}. "
            "Use `das` without f_number and apodization, `cf` or `dmas`."
        )


def in_order(data: ChannelData, purpose: str) -> ChannelData:
    """The data with neighbouring elements next to each other."""
    require_row(data.element_positions_mm, purpose)
    order = _walk(data.element_positions_mm)
    steps = np.diff(order)
    if (steps == 1).all() or (steps == -1).all():
        return data
    return data.take(element=order)


def lobeless_f_number(data: ChannelData) -> float | None:
    """The widest aperture in which a row of elements hears echoes without grating lobes, if any.

    Sound from an angle θ is sampled finely enough while the pitch times sin θ is under half a
    wavelength. A photoacoustic pulse is too short for strong lobes, and needs every view.
    """
    positions_mm = data.element_positions_mm
    if not data.is_pulse_echo or array_shape(positions_mm) not in ("linear", "convex"):
        return None
    if (pitch_mm := array_pitch_mm(positions_mm)) == math.inf:
        return None
    sine = max(wavelength_mm(data) / (2 * pitch_mm), _LEAST_SINE)
    return math.sqrt(1 - sine**2) / (2 * sine) if sine < 1 else None


def wavelength_mm(data: ChannelData) -> float:
    """That of the sound at the centre frequency, or else that for which such a probe is built.

    A phased array has two elements to a wavelength, and other probes about one.
    """
    if centre_hz := data.center_frequency_hz or data.demodulation_frequency_hz:
        return 1e3 * data.sound_speed_m_s / centre_hz
    return array_pitch_mm(data.element_positions_mm) * (2 if sector_deg(data) else 1)


def _walk(positions_mm: Array) -> Array:
    """The shortest of three ways to visit the elements: along x, along z, or around their mean."""
    x_mm, y_mm, z_mm = positions_mm.T
    along_x = np.lexsort((y_mm, z_mm, x_mm))
    if not np.ptp(z_mm):
        return along_x
    points = x_mm + 1j * z_mm
    # A full ring starts at +x. The margin keeps rounding from moving that element to the end.
    around = np.lexsort((y_mm, (np.angle(points - points.mean()) + 1e-4) % (2 * np.pi)))
    gaps_mm = np.abs(points[around] - np.roll(points[around], 1))
    if gaps_mm.max() > 1.5 * np.median(gaps_mm):
        around = np.roll(around, -np.argmax(gaps_mm > 0.999 * gaps_mm.max()))
    ways = (along_x, np.lexsort((y_mm, x_mm, z_mm)), around)
    return np.asarray(min(ways, key=lambda way: np.abs(np.diff(points[way])).sum()))


def tangents(positions_mm: Array) -> Array:
    """The array's direction `[element, xz]` at each element, from its nearest neighbours."""
    points = positions_mm[:, 0] + 1j * positions_mm[:, 2]
    distinct = np.unique(points)
    if array_shape(positions_mm) in ("linear", "matrix") or distinct.size < 3:
        return np.tile([1.0, 0.0], (points.size, 1))
    nearest = np.array([distinct[np.argsort(np.abs(distinct - point))[1:3]] for point in points])
    along = np.sign(nearest[:, 0] - nearest[:, 1])
    return np.column_stack([along.real, along.imag])
