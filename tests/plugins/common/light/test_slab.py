"""The Monte Carlo in a pictured slab, against transport theory."""

import numpy as np
import pytest
from scipy.optimize import brentq

from pacore_plugins.common.light.photons import Medium, trace
from pacore_plugins.common.light.slab import Slab, light

ABSORPTION, SCATTERING = np.array([0.02, 0.03, 0.05]), np.array([1.2, 1.0, 0.8])


def half_space(absorption=ABSORPTION, scattering=SCATTERING, film=0.0, index=1.0, photons=30_000):
    """A narrow beam in a wide picture: the sum along x is what a broad beam would give."""
    even = np.ones((60, 160, 1))
    slab = Slab(
        absorption_per_mm=even * absorption,
        scattering_per_mm=even * scattering,
        pixel_mm=0.5,
        beam_mm=0.5,
        film=np.full(len(absorption), film),
        index=index,
    )
    fluence, in_film = light(slab, photons=photons)
    return fluence.sum(axis=1), in_film.sum(axis=0)


def test_deep_light_fades_at_the_exact_rate_at_every_wavelength():
    fluence, _ = half_space()
    slopes = -np.polyfit(0.5 * np.arange(8, 32), np.log(fluence[8:32]), 1)[0]
    for slope, total, scattering in zip(slopes, ABSORPTION + SCATTERING, SCATTERING, strict=True):
        # The discrete eigenvalue of the transport equation for isotropic scattering.
        albedo = scattering / total
        exact = total * brentq(lambda k, a=albedo: a * np.arctanh(k) - k, 0.01, 0.99)
        assert slope == pytest.approx(exact, rel=0.03)


def test_what_is_not_reflected_is_absorbed():
    fluence, _ = half_space(index=1.4)
    absorbed = 0.5 * fluence.sum(axis=0) * ABSORPTION
    for share, albedo in zip(absorbed, SCATTERING / (SCATTERING + ABSORPTION), strict=True):
        medium = Medium(phase=np.full(101, 0.25 / np.pi), albedo=albedo, index=1.4)
        reflected = trace(medium, photons=30_000, reach=1e3).reflected
        assert share + reflected + (0.4 / 2.4) ** 2 == pytest.approx(1, abs=0.015)


def test_a_film_over_a_black_medium_follows_beer_s_law():
    fluence, in_film = half_space(np.array([0.3]), np.array([1e-9]), film=0.5)
    assert in_film == pytest.approx(1 - np.exp(-0.5), rel=1e-3)
    expected = np.exp(-0.5 - 0.3 * 0.5 * (np.arange(10) + 0.5))
    np.testing.assert_allclose(fluence[:10, 0], expected, rtol=0.06)
