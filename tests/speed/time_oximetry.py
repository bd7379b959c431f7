"""The correction for the light, beside a loop that corrects nothing, and the camera's indices."""

import warnings

import numpy as np
from scipy.optimize import nnls

import pacore
from pacore_plugins.common.optics.absorption import absorption_per_cm
from tests.speed.harness import Timing, best_of

CORRECTED = pacore.create("unmix", first="so2", fluence="tissue")


def loop(features):
    matrix = absorption_per_cm(["Hb", "HbO2"], features.wavelengths_nm).T.copy()
    return np.array([nnls(matrix, row)[0] for row in features.values])


def beside_the_loop(work, features, image=None):
    ours, theirs = best_of(lambda: CORRECTED(features, image)), best_of(lambda: loop(features), 2)
    return Timing(work, ours, "a loop over scipy.optimize.nnls", theirs, "10×")


def spectra(count, nm):
    """Half of them bare blood, for which both must agree, and half of them coloured."""
    random = np.random.default_rng(0)
    so2, tilt = random.random((count, 1)), np.arange(count)[:, None] % 2
    values = np.hstack([1 - so2, so2]) @ absorption_per_cm(["Hb", "HbO2"], nm)
    values *= np.exp(-tilt * absorption_per_cm(["water"], nm) * 5)
    features = pacore.Features(values=values, names=nm, wavelengths_nm=nm)
    bare = features.select(np.arange(0, 2000, 2))
    np.testing.assert_allclose(CORRECTED(bare).values[:, 1:3], loop(bare), atol=1e-4)
    return beside_the_loop(f"`unmix` with the correction, {count:,} spectra × {len(nm)}", features)


def image():
    small = pacore.create("vessels", subjects=1, skin=["light"])()[0].data()
    values = small.values.repeat(4, axis=2).repeat(4, axis=3)[..., :300, :334]
    grid = pacore.Grid.regular(values.shape[2:], small.grid.pixel_mm[0] / 4)
    fine = pacore.Image(
        values=values, grid=grid, wavelengths_nm=small.wavelengths_nm, kind="pressure"
    )
    features = pacore.create("pixel-spectra")(fine)
    assert CORRECTED.survey([{"features": features, "envelope": fine}]).shows_light
    return beside_the_loop("The same with the light from the image, 300 × 334 × 11", features, fine)


def cube():
    small = pacore.create("flaps")()[0].data()
    values = np.tile(small.values, (10, 10))
    large = pacore.Image(values=values, wavelengths_nm=small.wavelengths_nm, kind="reflectance")
    model = pacore.load("perfusion")
    return Timing("`perfusion`, 480 × 640 × 100", best_of(lambda: model(large), 3))


def measure():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield spectra(100_000, np.arange(700.0, 901, 20))
        yield spectra(60_000, np.arange(700.0, 901, 10))
        yield image()
        yield cube()
