"""A small study of cubes, and a model of it from each built-in classifier and estimator."""

import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import pacore
from pacore.plugin import registry

NM = np.arange(700.0, 751, 10)
RISING = np.linspace(0.1, 0.9, len(NM))
DATA = {"axes": ["wavelength", "z", "x"], "wavelengths_nm": NM.tolist(), "pixel_mm": 1}
METHODS = [
    entry.name
    for kind in ("classifier", "estimator")
    for entry in registry.entries(kind)
    # These answer only for bead phantoms, and for the reflectance of tissue.
    if entry.distribution == "pacore" and entry.name not in ("scattering", "tissue-indices")
]
_STEPS = {
    "largest": "{ use = 'unmix' }, { use = 'largest' }",
    "kmeans-abundance": "{ use = 'kmeans-abundance', k = 2 }",
}


def spectra(shares, nm=NM, seed=0):
    """`[wavelength, z, x]`: a falling spectrum, mixed with each pixel's share of a rising one."""
    rising = np.interp(nm, NM, RISING)[:, None, None]
    values = shares * rising + (1 - shares) * (1 - rising)
    return values * np.random.default_rng(seed).normal(1, 0.01, values.shape)


def image(values, nm=NM, **known):
    grid = pacore.Grid.regular(values.shape[1:], 1)
    return pacore.Image(values=values[None], wavelengths_nm=nm, grid=grid, **known)


HALVES = np.repeat([[0.0], [1.0]], 12, axis=1)


@cache
def model(method, scale=1):
    """Trained on cubes whose values reach `scale`."""
    with (
        TemporaryDirectory() as name,
        patch("pacore.output.page.write_report", lambda _, path: path.touch()),
    ):
        folder, lines = Path(name), ["file,label,value,trial"]
        for number, share in enumerate([0, 0.2, 0.8, 1] * 2):
            np.save(folder / str(number), scale * spectra(np.full((5, 8), share), seed=number + 1))
            label = "rising" if share > 0.5 else "falling"
            lines.append(f"{number}.npy,{label},{share},{number // 4}")
        (folder / "cases.csv").write_text("\n".join(lines))
        steps = _STEPS.get(method, f"{{ use = '{method}' }}")
        (folder / "p.toml").write_text(f"step = [{{ use = 'pixel-spectra' }}, {steps}]")
        pacore.run(folder / "p.toml", folder / "cases.csv", out=folder / "out", set={"data": DATA})
        return pacore.load(folder / "out" / "model.npz")


def answers(method, cube, scale=1):
    """`[z, x]`: each pixel's class number or first estimate, and NaN where it has none."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        output = model(method, scale)(cube)[method]
    assert not np.isinf(output.values).any()
    if isinstance(output, pacore.Labels):
        values = np.where(output.values > 0, output.values, np.nan)
    else:
        values = output.values[:, 0].astype(float)
    return output.rows.scatter(values, np.nan)[0]
