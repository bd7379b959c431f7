"""Vessels in even tissue, by finite differences: a model of light beside the Monte Carlo."""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import pacore
from pacore_plugins.common.optics.absorption import absorption_per_cm

PIXEL_MM = 1 / 3
NM = np.arange(700.0, 901, 20)
DEPTHS_MM = (3, 6, 9, 12, 15)
_ROWS, _COLUMNS, _WATER_ROWS, _SEEN_ROWS = 78, 66, 3, 60


@cache
def phantom(seed, beam_mm=np.inf, melanin=0.0, so2s=(0.4, 1)):
    """An image with noise, and each vessel's pixels and saturation."""
    random = np.random.default_rng(seed)
    hb, hbo2, water, fat = absorption_per_cm(["Hb", "HbO2", "water", "lipid"], NM) / 10
    z_mm, x_mm = (np.indices((_ROWS, _COLUMNS)) + 0.5) * PIXEL_MM
    blood, so2, wet = random.uniform([0.01, 0.55, 0.4], [0.04, 0.85, 0.8])
    tissue = blood * (hb + so2 * (hbo2 - hb)) + wet * water + (0.9 - wet) * fat
    absorption = np.tile(tissue, (_ROWS, _COLUMNS, 1))
    scattering = random.uniform(0.6, 1.4) * (NM / 800) ** -random.uniform(0.6, 1.6)
    vessels = []
    for place_mm, depth_mm in zip(random.permutation([3, 7, 11, 15, 19]), DEPTHS_MM, strict=True):
        inside = np.hypot(x_mm - place_mm, z_mm - depth_mm) < random.uniform(0.5, 1.2)
        so2 = random.uniform(*so2s)
        absorption[inside] = hb + so2 * (hbo2 - hb)
        vessels.append((_seen(inside), so2))

    curvature = sparse.kronsum(_second_differences(_COLUMNS), _second_differences(_ROWS))
    beam, values = np.exp(-(((x_mm - x_mm.mean()) / beam_mm) ** 2)), []
    for mua, mus, nm in zip(np.moveaxis(absorption, 2, 0), scattering, NM, strict=True):
        lost = mua + np.where(z_mm < PIXEL_MM, 0.25 / PIXEL_MM, 0)  # Through the surface.
        source = beam * mus * np.exp(-mus * z_mm - melanin * (nm / 800) ** -3.3)
        matrix = (curvature / (3 * mus) + sparse.diags(lost.ravel())).tocsc()
        values.append(_seen(mua * spsolve(matrix, source.ravel()).reshape(mua.shape)))
    values = np.array(values) * random.lognormal(0, 0.01, (len(NM), 1, 1))
    values += 3e-4 * random.normal(size=values.shape)
    grid = pacore.Grid.regular(values.shape[1:], PIXEL_MM)
    return pacore.Image(values=values[None], kind="pressure", wavelengths_nm=NM, grid=grid), vessels


def _seen(picture):
    return np.pad(picture, ((_WATER_ROWS, 0), (0, 0)))[:_SEEN_ROWS]


def _second_differences(count):
    middle = np.r_[1, [2] * (count - 2), 1]
    return sparse.diags([-1.0, middle, -1.0], [-1, 0, 1], (count, count)) / PIXEL_MM**2
