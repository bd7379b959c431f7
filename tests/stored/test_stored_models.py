"""Models that a release saved must open, and give the same answers, in every later one.

`format-N/` holds a model for each plugin that has state, and `answers.json` what it said of the
scans below. For a new format version: `python -m tests.stored.test_stored_models`.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore.engine.model_file import FORMAT_VERSION

HERE = Path(__file__).parent
RF = ["bandpass", "das", "threshold"]
SPECTRA = [*RF, "acoustic-spectra", "pca"]
PIXELS = ["pixel-spectra", "standardize"]
SETTINGS = {"report.cases": 0, "evaluate.positive": "malignant"}
PIPELINES = {
    "channels": [
        *([*SPECTRA, last] for last in ("atlas", "lda", "fuzzy-cmeans", "sparse")),
        *([*SPECTRA, last] for last in ("atlas-mixture", "calibrated-mixture")),
        [*RF, "calibrated-spectra", "kmeans"],
        ["analytic", "das", "envelope", "pixel-spectra", "nnls", "largest"],
    ],
    "cube": [
        *(["pixel-spectra", last] for last in ("sam", "osca", "kmeans-abundance")),
        *([*PIXELS, last] for last in ("glm", "mlp", "svm", "sklearn", "pls-da")),
        ["pixel-spectra", "select", "spectral-lda", "smooth"],
        [*PIXELS, "glm", "calibrate", "operating-point"],
    ],
    "picture": [["radon-window", "ovarian"], ["threshold", "radiomics", "standardize"]],
}


def scan(kind, share, seed):
    """Drawn here, so that a change to a simulator cannot move the answers."""
    noise = np.random.RandomState(seed).standard_normal
    amplitudes = np.array([1, 1 - 0.8 * share])[:, None, None]
    if kind == "channels":
        positions_mm = pacore.linear_array(16, 0.3)
        delays_us = np.arange(300) / 40 - np.hypot(positions_mm[:, :1], 6) / 1.54
        pulse = np.exp(-((delays_us / 0.2) ** 2)) * np.sin(2 * np.pi * 3 * delays_us)
        return pacore.ChannelData(
            values=amplitudes * pulse + 0.01 * noise((1, 2, 16, 300)),
            element_positions_mm=positions_mm,
            sampling_rate_hz=40e6,
            wavelengths_nm=[710, 870],
        )
    if kind == "cube":
        return pacore.Image(
            values=amplitudes + 0.01 * noise((1, 2, 4, 4)), wavelengths_nm=[710, 870]
        )
    spot = np.exp(-((np.hypot(*np.indices((32, 32)) - 15) / (3 + 3 * share)) ** 2))
    values = spot * (1 + 0.1 * noise((1, 1, 32, 32)))
    return pacore.Image(values=values, kind="envelope", grid=pacore.Grid.regular((32, 32), 1))


def answer(path):
    *_, output = pacore.load(path)(scan(path.stem.partition("-")[0], 0.8, seed=99)).values()
    return np.atleast_1d(np.nanmean(output.values, axis=0)).tolist()


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/*.npz")), ids=lambda path: path.stem)
def test_a_stored_model_gives_its_answer(path):
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    assert answer(path) == pytest.approx(expected, rel=0.02, abs=1e-3)


def store(folder):
    """Train each pipeline in the current folder, and keep its model."""
    answers = {}
    for kind, pipelines in PIPELINES.items():
        rows = []
        for seed, share in enumerate([0, 0.3, 1] * 3):
            data = scan(kind, share, seed)
            np.save(f"{seed}.npy", data.values[0])
            rows.append([f"{seed}.npy", "malignant" if share == 1 else "benign", share, seed // 3])
        pacore.write_table(Path("cases.csv"), ["file", "label", "value", "trial"], rows)
        keys = {"axes": ["wavelength", "z", "x"], "wavelengths_nm": [710, 870]}
        if kind == "channels":
            keys |= {
                "axes": ["wavelength", "element", "time"],
                "pitch_mm": 0.3,
                "sampling_rate_hz": 40e6,
            }
        elif kind == "picture":
            keys = {"axes": keys["axes"], "pixel_mm": 1, "kind": "envelope"}
        for steps in pipelines:
            Path("p.toml").write_text("".join(f'[[step]]\nuse = "{name}"\n' for name in steps))
            pacore.run("p.toml", "cases.csv", set={"data": keys, **SETTINGS})
            path = shutil.copy("results/model.npz", folder / f"{kind}-{steps[-1]}.npz")
            answers[path.stem] = answer(path)
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    target = HERE / f"format-{FORMAT_VERSION}"
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        store(target)
