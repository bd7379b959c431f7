"""Spectral angles through a loaded model, against Spectral Python and a NumPy product."""

import tempfile
from pathlib import Path

import numpy as np

import pacore
from pacore_peers.spectral_sam import SpectralSam
from tests.speed.harness import Timing, best_of

SIDE, BANDS, CLASSES = 512, 35, 14
WAVELENGTHS_NM = np.linspace(480, 650, BANDS)
PIPELINE = '[[step]]\nuse = "pixel-spectra"\n[[step]]\nuse = "{}"\nlibrary = "library.csv"\n'


def scene():
    """Smooth endmembers, and a cube `[z, x, band]` of their mixtures in a camera's counts."""
    random = np.random.default_rng(0)
    endmembers = 2000 + random.normal(0, 100, (CLASSES, BANDS)).cumsum(axis=1)
    shares = random.dirichlet(np.full(CLASSES, 0.05), (SIDE, SIDE))
    cube = shares @ endmembers * random.uniform(0.5, 1, (SIDE, SIDE, 1))
    return endmembers, random.normal(cube, 20).round()


def loaded(name, endmembers, cube):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        header = ["tissue", "cutoff_rad", *(f"{nm:g} nm" for nm in WAVELENGTHS_NM)]
        rows = [[f"tissue {index}", 0.1, *each] for index, each in enumerate(endmembers)]
        pacore.write_table(folder / "library.csv", header, rows)
        (folder / "pipeline.toml").write_text(PIPELINE.format(name))
        np.save(folder / "cube.npy", cube[:16, :16])
        data = {"axes": ["z", "x", "wavelength"], "wavelengths_nm": WAVELENGTHS_NM.tolist()}
        settings = {"data": data, "report.cases": 0}
        pacore.run(folder / "pipeline.toml", folder / "cube.npy", out=folder / "out", set=settings)
        return pacore.load(folder / "out" / "model.npz")


def product(cube, endmembers):
    pixels = cube.reshape(-1, BANDS).astype(endmembers.dtype, copy=False)
    lengths = np.linalg.norm(pixels, axis=1)[:, None] * np.linalg.norm(endmembers, axis=1)
    return np.arccos(np.clip(pixels @ endmembers.T / lengths, -1, 1))


def measure():
    endmembers, cube = scene()
    exact, single = product(cube, endmembers), endmembers.astype(np.float32)
    nearest = exact.argmin(axis=1) + 1
    expected = {"sam": nearest, "osca": np.where(exact.min(axis=1) < 0.1, nearest, 0)}
    # The peers get their best case, float32 with bands last: uint16 overflows Spectral Python.
    floats = cube.astype(np.float32)
    spectra = pacore.Features(values=floats.reshape(-1, BANDS), names=WAVELENGTHS_NM)
    spectral = SpectralSam(endmembers=single, classes=tuple(map(str, range(CLASSES))))
    peers = {
        ("Spectral Python", "8×"): lambda: spectral(spectra).values,
        ("NumPy product", "5×"): lambda: product(floats, single).argmin(axis=1) + 1,
    }
    assert all((peer() == nearest).mean() > 0.999 for peer in peers.values())
    peer_seconds = {key: best_of(peer) for key, peer in peers.items()}

    for name in expected:
        model = loaded(name, endmembers, cube)
        for dtype in ("float32", "uint16"):
            last = np.moveaxis(cube.astype(dtype), -1, 0)[None]
            for order, values in (("first", last.copy()), ("last", last)):
                image = pacore.Image(values=values, wavelengths_nm=WAVELENGTHS_NM)
                assert np.array_equal(model(image)[name].values, expected[name])
                seconds = best_of(lambda model=model, image=image: model(image), 25)
                for (peer, target), theirs in peer_seconds.items():
                    work = f"{name}, 512 × 512 × 35, 14 classes, {dtype}, bands {order}"
                    yield Timing(work, seconds, peer, theirs, target)
