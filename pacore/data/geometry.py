"""Transducer arrays, and the grid that suits each."""

from typing import Literal

import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid

_PIXELS_ACROSS, _VOXELS_ACROSS = 512, 192
#: Rays whose sines differ by less are parallel, but for the rounding of the delays.
_PARALLEL = 0.05


def linear_array(elements: int, pitch_mm: float) -> Array:
    """Positions `[element, xyz]` along x, centred on the origin."""
    positions_mm = np.zeros((elements, 3))
    positions_mm[:, 0] = (np.arange(elements) - (elements - 1) / 2) * pitch_mm
    return positions_mm


def ring_array(elements: int, radius_mm: float) -> Array:
    """Positions `[element, xyz]` all around the origin, from +x towards +z."""
    angles = np.arange(elements) * 2 * np.pi / elements
    return np.column_stack([radius_mm * np.cos(angles), 0 * angles, radius_mm * np.sin(angles)])


def into_plane(positions_mm: Array, normal: int | None = None) -> Array:
    """Reorder the axes of `[element, 3]` positions so that the imaged plane is y = 0.

    `normal` is the axis that leaves the plane: by default one along which the array is flat, the
    second if there is a choice. A straight array then lies along x. A matrix array, whose elements
    fill a plane, faces along z instead.
    """
    if not (len(positions_mm) and (np.abs(positions_mm) < 1e12).all()):
        raise InputError(
            "the elements' positions are missing, or are no lengths. Set element_positions_mm in "
            "[data] to a table with a row for each."
        )
    extent_mm = np.ptp(positions_mm, axis=0)
    flat = extent_mm <= 1e-3 * extent_mm.max()
    if flat.sum() == 1 and _fills_plane(positions_mm[:, ~flat]):
        across = [axis for axis in range(3) if not flat[axis]]
        return positions_mm[:, [*sorted(across, key=lambda a: a == normal), flat.argmax()]] * 1.0
    if normal is None:
        normal = next((axis for axis in (1, 2, 0) if flat[axis]), 1)
    lateral, depth = (axis for axis in range(3) if axis != normal)
    if flat[lateral] and not flat[depth]:
        lateral, depth = depth, lateral
    turned_mm = positions_mm[:, [lateral, normal, depth]].astype(float)
    if flat[normal]:
        turned_mm[:, 1] = 0
    return turned_mm


def _fills_plane(points_mm: Array) -> bool:
    """Whether some lie at their middle, and they follow no line or circle."""
    offsets_mm = points_mm - points_mm.mean(axis=0)
    from_middle_mm = np.linalg.norm(offsets_mm, axis=1)
    from_nearest_mm = np.linalg.norm(points_mm - points_mm[from_middle_mm.argmin()], axis=1)
    pitch_mm = from_nearest_mm[from_nearest_mm > 0].min(initial=np.inf)
    if from_middle_mm.min() > max(pitch_mm, 0.1 * from_middle_mm.max()):
        return False
    centre_mm, radius_mm = _sphere(points_mm)
    off_circle_mm = np.std(np.linalg.norm(points_mm - centre_mm, axis=1) - radius_mm)
    off_line_mm = np.linalg.svd(offsets_mm, compute_uv=False)[-1] / np.sqrt(len(points_mm))
    return bool(min(off_circle_mm, off_line_mm) > 0.4 * pitch_mm)


def array_shape(
    positions_mm: Array,
) -> Literal["linear", "convex", "ring", "arc", "matrix", "bowl"]:
    """The last two reach out of the imaged plane: a matrix is flat, and a bowl is not."""
    x_mm, y_mm, z_mm = positions_mm.T
    if np.ptp(y_mm) > 0.01 * np.ptp(x_mm) > 0:
        return "matrix" if np.ptp(z_mm) <= 0.01 * np.ptp(x_mm) else "bowl"
    if _is_straight(x_mm, z_mm):
        return "linear"
    (centre_x_mm, centre_z_mm), radius_mm = _sphere(positions_mm[:, ::2])
    # A convex probe has its face at the origin and its centre of curvature behind it.
    if centre_z_mm < min(z_mm.min(), -radius_mm / 2):
        return "convex"
    angles = np.sort(np.arctan2(z_mm - centre_z_mm, x_mm - centre_x_mm))
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    return "ring" if gaps.max() < 3 * np.median(gaps) else "arc"


def _is_straight(x_mm: Array, z_mm: Array) -> bool:
    """Whether a row runs along x without bending. It may be a little tilted or crooked."""
    width_mm, height_mm = np.ptp(x_mm), np.ptp(z_mm)
    if not 0.01 * width_mm < height_mm < 0.2 * width_mm:
        return bool(height_mm <= 0.01 * width_mm)
    across = 2 * (x_mm - x_mm.min()) / width_mm - 1
    sag_mm = np.linalg.lstsq(np.vander(across, 3), z_mm - z_mm.mean())[0][0]
    return bool(abs(sag_mm) <= 0.01 * width_mm)


def array_pitch_mm(positions_mm: Array) -> float:
    """The usual distance from an element to the nearest other; infinite if there is none."""
    some_mm = positions_mm[:: 1 + len(positions_mm) // 32, None]
    gaps_mm = np.linalg.norm(positions_mm - some_mm, axis=2)
    return float(np.median(gaps_mm.min(axis=1, where=gaps_mm > 0, initial=np.inf)))


def sector_deg(data: ChannelData) -> tuple[float, float] | None:
    """The outermost directions of a phased array's beams, and none for any other scan.

    A phased array is a straight one that sends focused or diverging waves from all its elements.
    """
    if data.transmit_delays_s is None or array_shape(data.element_positions_mm) != "linear":
        return None
    fired = np.flatnonzero(np.isfinite(data.transmit_delays_s).all(axis=0))
    x_mm, order = np.unique(data.element_positions_mm[fired, 0], return_index=True)
    if x_mm.size < max(3, 0.9 * len(data.element_positions_mm)):
        return None
    # Along the array, the delays grow by the sine of the direction in which the sound leaves.
    paths_mm = 1e3 * data.sound_speed_m_s * data.transmit_delays_s[:, fired[order]]
    end = max(1, x_mm.size // 16)
    left, middle, right = (
        (paths_mm[:, last] - paths_mm[:, first]) / (x_mm[last] - x_mm[first])
        for first, last in ((0, end), (0, -1), (-1 - end, -1))
    )
    if np.abs(right - left).max() < _PARALLEL:
        return None
    # A diverging wave reaches furthest by its edges. A focused one's edges turn towards its axis.
    sines = np.clip([np.minimum(left, middle).min(), np.maximum(right, middle).max()], -1, 1)
    first_deg, last_deg = np.degrees(np.arcsin(sines)).tolist()
    return first_deg, last_deg


def default_grid(data: ChannelData) -> Grid:
    """For a linear array, a column per element and a row per sample.

    A phased array's columns go on to the edges of its sector. A ring or an arc gets the largest
    square inside its circle, a bowl the largest cube inside its sphere, and a convex probe or a
    matrix array the field ahead.
    """
    x_mm, z_mm = _default_axes(data)
    return Grid(x_mm=x_mm, z_mm=z_mm, default_field=True, default_pixel=True)


def _default_axes(data: ChannelData) -> tuple[Array, Array]:
    x_mm, _, z_mm = data.element_positions_mm.T
    starts_s = data.start_times_s - data.fire_times_s
    samples = data.values.shape[-1] + round(np.ptp(starts_s) * data.sampling_rate_hz)
    times_s = starts_s.min() + np.arange(samples) / data.sampling_rate_hz
    depths_mm = times_s[times_s >= 0] * data.depth_speed_mm_s
    if depths_mm.size == 0:
        raise InputError("The record ends before time 0. Check start_time_s.")
    shape = array_shape(data.element_positions_mm)
    if shape == "linear":
        return _columns_mm(data, depths_mm[-1]), z_mm.mean() + depths_mm
    if shape == "matrix":
        pitch_mm = array_pitch_mm(data.element_positions_mm)
        columns = min(round(np.ptp(x_mm) / pitch_mm) + 1, _PIXELS_ACROSS)
        # It hears both sides alike, so one that lies far beyond the origin looks back at it.
        if z_mm.mean() > 0.1 * np.ptp(x_mm) and not data.is_pulse_echo:
            depths_mm = -depths_mm[::-1]
        return np.linspace(x_mm.min(), x_mm.max(), columns), z_mm.mean() + depths_mm

    in_use = slice(None) if shape == "bowl" else slice(None, None, 2)
    (centre_x_mm, *_, centre_z_mm), radius_mm = _sphere(data.element_positions_mm[:, in_use])
    if shape == "convex":
        spread = 1 + depths_mm[-1] / radius_mm
        left_mm, right_mm = centre_x_mm + spread * (np.sort(x_mm)[[0, -1]] - centre_x_mm)
        return np.linspace(left_mm, right_mm, _PIXELS_ACROSS), z_mm.max() + depths_mm
    count, axes = (_VOXELS_ACROSS, 3) if shape == "bowl" else (_PIXELS_ACROSS, 2)
    offsets_mm = np.linspace(-1, 1, count) * radius_mm / np.sqrt(axes)
    return centre_x_mm + offsets_mm, centre_z_mm + offsets_mm


def _columns_mm(data: ChannelData, range_mm: float) -> Array:
    """A straight array's elements, continued at their pitch over the sector, if it scans one."""
    x_mm = np.unique(data.element_positions_mm[:, 0])
    if (sector := sector_deg(data)) is None:
        return x_mm
    pitch_mm = np.ptp(x_mm) / (x_mm.size - 1)
    first, last = np.rint(range_mm * np.sin(np.radians(sector)) / pitch_mm)
    return np.asarray(x_mm[0] + pitch_mm * np.arange(min(first, 0), x_mm.size + max(last, 0)))


def default_slab(positions_mm: Array) -> tuple[float, float] | None:
    """The ends in y of a matrix array's or a bowl's volume; none for a row, however crooked."""
    x_mm, y_mm, _ = (positions_mm - positions_mm.mean(axis=0)).T
    if not x_mm.any() or np.std(y_mm - x_mm * (x_mm @ y_mm) / (x_mm @ x_mm)) < 0.2 * np.std(x_mm):
        return None
    if array_shape(positions_mm) == "matrix":
        return positions_mm[:, 1].min(), positions_mm[:, 1].max()
    centre_mm, radius_mm = _sphere(positions_mm)
    return centre_mm[1] - radius_mm / np.sqrt(3), centre_mm[1] + radius_mm / np.sqrt(3)


def _sphere(points: Array) -> tuple[Array, float]:
    """The centre and radius of the circle or sphere that fits `points[point, axis]` best."""
    design = np.column_stack([2 * points, np.ones(len(points))])
    *centre, rest = np.linalg.lstsq(design, (points**2).sum(axis=1))[0]
    return np.array(centre), np.sqrt(rest + np.square(centre).sum())
