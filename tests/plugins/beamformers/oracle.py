"""The beamformers' definitions in plain float64 NumPy, and small scans to try them on."""

import attrs
import numpy as np
from scipy.optimize import nnls

from pacore import ChannelData, Grid, linear_array, ring_array

RATE_HZ = 40e6
SAMPLE_MM = 1540e3 / RATE_HZ


def arc(elements, radius_mm, degrees):
    angles = np.radians(np.linspace(-degrees / 2, degrees / 2, elements, endpoint=False))
    return radius_mm * np.column_stack([np.sin(angles), 0 * angles, -np.cos(angles)])


def noise(positions_mm=None, samples=256, shots=1, frames=1, seed=0, **keys):
    positions_mm = linear_array(24, 0.3) if positions_mm is None else positions_mm
    values = np.random.default_rng(seed).normal(size=(frames, shots, len(positions_mm), samples))
    keys = {"sampling_rate_hz": RATE_HZ, **keys}
    return ChannelData(values=values, element_positions_mm=positions_mm, **keys)


def arrival_times_s(data, x_mm, z_mm, shot=0):
    """`[..., element]`, after the first sample."""
    x_mm, z_mm = (np.asarray(axis, float)[..., None] for axis in (x_mm, z_mm))
    ex, ey, ez = data.element_positions_mm.T
    path_mm = np.sqrt((x_mm - ex) ** 2 + ey**2 + (z_mm - ez) ** 2)
    if data.is_pulse_echo:
        angle = np.radians(data.transmit_angles_deg[shot])
        path_mm = path_mm + z_mm * np.cos(angle) + x_mm * np.sin(angle)
    return path_mm / (1e3 * data.sound_speed_m_s) - data.start_time_s


def with_points(data, points, frequency_hz=5e6, cycles=0.6, analytic=False):
    """The same acquisition, hearing only a Gaussian tone from each (x, z, amplitude)."""
    values = np.zeros(data.values.shape, complex)
    times_s = np.arange(values.shape[-1]) / data.sampling_rate_hz
    for shot in range(values.shape[1]):
        for x_mm, z_mm, amplitude in points:
            turns = (times_s - arrival_times_s(data, x_mm, z_mm, shot)[:, None]) * frequency_hz
            values[:, shot] += amplitude * np.exp(2j * np.pi * turns - (turns / cycles) ** 2 / 2)
    return attrs.evolve(data, values=values if analytic else values.real)


def peak_mm(image, near=None, within_mm=1.5):
    """Where the first image is brightest: (x, z)."""
    x_mm, z_mm = np.meshgrid(image.grid.x_mm, image.grid.z_mm)
    values = image.values[0, 0]
    values = values if image.kind == "coherence" else np.abs(values)
    if near is not None:
        values = values * (np.hypot(x_mm - near[0], z_mm - near[1]) < within_mm)
    return x_mm.flat[values.argmax()], z_mm.flat[values.argmax()]


def delayed(data, grid, frame=0, wavelength=0):
    """`[z, x, element]`, with plane waves compounded."""
    samples, total = np.arange(data.values.shape[-1]), 0
    for shot in range(data.values.shape[1]) if data.is_pulse_echo else [wavelength]:
        times_s = arrival_times_s(data, *np.meshgrid(grid.x_mm, grid.z_mm), shot)
        places = np.moveaxis(np.round(times_s * data.sampling_rate_hz, 8), -1, 0)
        pairs = zip(places, data.values[frame, shot], strict=True)
        total = total + np.stack([np.interp(at, samples, s, 0, 0) for at, s in pairs], axis=-1)
    return total


def kernel_sums(values, rows):
    padded = np.pad(values, [(rows // 2, rows // 2)] + [(0, 0)] * (values.ndim - 1))
    return sum(padded[start : start + len(values)] for start in range(rows))


def lags(data, grid, max_lag, rows):
    """`[z, x, lag]`, with a kernel of that many of the grid's rows."""
    signals = delayed(data, grid).real
    root = np.sqrt(kernel_sums(signals**2, rows))
    result = []
    for lag in range(1, max_lag + 1):
        cross = kernel_sums(signals[..., :-lag] * signals[..., lag:], rows)
        scale = root[..., :-lag] * root[..., lag:]
        result.append(np.divide(cross, scale, np.zeros_like(cross), where=scale > 0).mean(axis=-1))
    return np.stack(result, axis=-1)


def slsc(data, grid, weights, rows=15):
    return lags(data, grid, len(weights), rows) @ weights / np.sum(weights)


def lw_slsc(data, grid, max_lag, patch, alpha=1, rows=15):
    """On the native grid, with patches of `patch` = (rows, columns)."""
    coherence = lags(data, grid, max_lag, rows)
    difference = np.diff(np.eye(max_lag), axis=0)
    axes = []
    for count, size in zip(grid.shape, patch, strict=True):
        starts = np.array([*range(0, count - size, size // 2), count - size])
        fades = [
            np.interp(range(count), starts + (size - 1) / 2, one) for one in np.eye(len(starts))
        ]
        axes.append([(slice(at, at + size), fade) for at, fade in zip(starts, fades, strict=True)])
    image = np.zeros(grid.shape)
    for down, fade_z in axes[0]:
        for across, fade_x in axes[1]:
            slopes = [np.diff(coherence[down, across], axis=a).reshape(-1, max_lag) for a in (0, 1)]
            stacked = np.vstack([*slopes, alpha * difference])
            root = np.linalg.cholesky(stacked.T @ stacked + 1e-9 * np.eye(max_lag))
            best = nnls(root.T, np.linalg.solve(root, np.ones(max_lag)))[0]
            image += np.outer(fade_z, fade_x) * (coherence @ best) / best.sum()
    return image


def native(data, rows=slice(None)):
    times_s = data.start_time_s + np.arange(data.values.shape[-1]) / data.sampling_rate_hz
    return Grid(x_mm=data.element_positions_mm[:, 0], z_mm=(times_s * data.depth_speed_mm_s)[rows])


def assert_close(values, expected, share=3e-4):
    """Equal, to a share of the largest expected value."""
    np.testing.assert_allclose(values, expected, rtol=0, atol=share * np.abs(expected).max() + 1e-9)


FREE_GRID = Grid(x_mm=np.linspace(-4.1, 3.3, 19), z_mm=2.01 + np.arange(70) * SAMPLE_MM)
_STEERED = noise(shots=3, transmit_angles_deg=[-9, 0, 12], start_time_s=-0.7e-6)
_ECHO = noise(transmit_angles_deg=[0], start_time_s=2e-6)
#: Every kind of array and transmit, each with rows that are a sample apart.
SCENES = {
    "native": (noise(), native(noise())),
    "free columns": (noise(start_time_s=1e-6), FREE_GRID),
    "uneven columns": (noise(), attrs.evolve(FREE_GRID, x_mm=[-9, -1, 0.2, 0.3, 14])),
    "one column": (noise(), attrs.evolve(FREE_GRID, x_mm=[0.4])),
    "reversed array": (noise(linear_array(24, 0.3)[::-1]), native(noise())),
    "off the plane": (noise(linear_array(24, 0.3) + np.array([1.5, 2, -1])), native(noise())),
    "ring": (noise(ring_array(24, 5)), FREE_GRID),
    "convex": (noise(-arc(24, 20, 25) - [0, 0, 20]), FREE_GRID),
    "echo": (_ECHO, native(_ECHO)),
    "steered": (_STEERED, native(_STEERED, slice(60, 200))),
}


def kernel_rows(data):
    return 29 if data.is_pulse_echo else 15
