"""Scans of Gaussian spheres, whose sound is known in closed form."""

import numpy as np

import pacore
from pacore_plugins.datasets import sheet_physics as physics
from tests.plugins.beamformers import oracle

RATE_HZ, SPEED_M_S = 40e6, 1500
GRID = pacore.Grid(x_mm=np.linspace(-5, 5, 101), z_mm=np.linspace(-5, 5, 101))
SUBJECT = physics.disc(-1.5 + 1j, 3) + physics.disc(2 - 2j, 1, 2) + physics.disc(2.5 + 2j, 0.6)
RING = pacore.ring_array(64, 15)
ARC = oracle.arc(64, 15, 200)


def scan(spheres=SUBJECT, positions_mm=RING, *, response=lambda _mhz: 1, noise=0.003, **keys):
    """`response` is the detector's, and `noise` a share of the peak."""
    samples = int(2 * np.linalg.norm(positions_mm, axis=1).max() * RATE_HZ / SPEED_M_S / 1e3)
    sound = spheres.sound(positions_mm, 1e3 * SPEED_M_S / RATE_HZ, samples)
    gains = response(np.fft.rfftfreq(4 * samples, 1e6 / RATE_HZ))
    traces = np.fft.irfft(np.fft.rfft(sound, 4 * samples) * gains)[:, :samples]
    traces += noise * np.abs(traces).max() * np.random.default_rng(0).normal(size=traces.shape)
    return pacore.ChannelData(
        values=traces.astype(np.float32)[None, None],
        element_positions_mm=positions_mm,
        **{"sampling_rate_hz": RATE_HZ, "sound_speed_m_s": SPEED_M_S} | keys,
    )


def correlation(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


def error(picture, true):
    """Relative to the truth, with no gain fitted."""
    return np.linalg.norm(np.squeeze(picture) - np.squeeze(true)) / np.linalg.norm(true)
