"""Transducer arrays, and the grid that suits each."""

from typing import Literal

import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid

_PIXELS_ACROSS = 512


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
    second if there is a choice. A straight array then lies along x.
    """
    extent_mm = np.ptp(positions_mm, axis=0)
    flat = extent_mm <= 1e-3 * extent_mm.max()
    if normal is None:
        normal = next((axis for axis in (1, 2, 0) if flat[axis]), 1)
    lateral, depth = (axis for axis in range(3) if axis != normal)
    if flat[lateral] and not flat[depth]:
        lateral, depth = depth, lateral
    turned_mm = positions_mm[:, [lateral, normal, depth]].astype(float)
    if flat[normal]:
        turned_mm[:, 1] = 0
    return turned_mm


def array_shape(positions_mm: Array) -> Literal["linear", "convex", "ring", "arc"]:
    x_mm, _, z_mm = positions_mm.T
    if np.ptp(z_mm) <= 0.01 * np.ptp(x_mm):
        return "linear"
    centre_x_mm, centre_z_mm, radius_mm = _circle(x_mm, z_mm)
    # A convex probe has its face at the origin and its centre of curvature behind it.
    if centre_z_mm < min(z_mm.min(), -radius_mm / 2):
        return "convex"
    angles = np.sort(np.arctan2(z_mm - centre_z_mm, x_mm - centre_x_mm))
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    return "ring" if gaps.max() < 3 * np.median(gaps) else "arc"


def default_grid(data: ChannelData) -> Grid:
    """For a linear array, a column per element and a row per sample.

    A ring or an arc gets the largest square inside its circle, and a convex probe the field ahead.
    """
    x_mm, _, z_mm = data.element_positions_mm.T
    times_s = data.start_time_s + np.arange(data.values.shape[-1]) / data.sampling_rate_hz
    depths_mm = times_s[times_s >= 0] * data.depth_speed_mm_s
    if depths_mm.size == 0:
        raise InputError("The record ends before time 0. Check start_time_s.")
    shape = array_shape(data.element_positions_mm)
    if shape == "linear":
        return Grid(x_mm=np.unique(x_mm), z_mm=z_mm.mean() + depths_mm)

    centre_x_mm, centre_z_mm, radius_mm = _circle(x_mm, z_mm)
    if shape == "convex":
        spread = 1 + depths_mm[-1] / radius_mm
        left_mm, right_mm = centre_x_mm + spread * (np.sort(x_mm)[[0, -1]] - centre_x_mm)
        return Grid(
            x_mm=np.linspace(left_mm, right_mm, _PIXELS_ACROSS), z_mm=z_mm.max() + depths_mm
        )
    offsets_mm = np.linspace(-1, 1, _PIXELS_ACROSS) * radius_mm / np.sqrt(2)
    return Grid(x_mm=centre_x_mm + offsets_mm, z_mm=centre_z_mm + offsets_mm)


def _circle(x: Array, z: Array) -> tuple[float, float, float]:
    """The centre and radius of the circle that fits the points best."""
    design = np.column_stack([2 * x, 2 * z, np.ones_like(x)])
    centre_x, centre_z, rest = np.linalg.lstsq(design, x**2 + z**2)[0]
    return centre_x, centre_z, np.sqrt(rest + centre_x**2 + centre_z**2)
