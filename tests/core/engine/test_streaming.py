from pathlib import Path

import numpy as np
import pytest

import pacore
from tests.core import scenes
from tests.core.scenes import stored, table

pytestmark = pytest.mark.usefixtures("toys", "no_report")


def test_blocks_of_frames_give_the_whole_scans_result(monkeypatch):
    traces = np.random.default_rng(0).random((7, 2, 4, 10))
    np.save("scan.npy", traces)
    Path("p.toml").write_text(
        "step = [{ use = 'first-samples', save = true }, { use = 'above' }, { use = 'values' }]\n"
        "[data]\naxes = ['frame', 'wavelength', 'element', 'time']\nwavelengths_nm = [870, 710]\n"
        "pitch_mm = 0.3\nsampling_rate_hz = 4e7"
    )
    monkeypatch.setattr("pacore.engine.blocks._BLOCK_VALUES", 3 * traces[0].size)
    pacore.run("p.toml", "scan.npy")
    assert scenes.calls("beamform") == [["6"], ["6"], ["2"]]
    image = traces[:, ::-1].swapaxes(2, 3)
    assert np.array_equal(stored("scan", "first-samples/values"), image)
    assert stored("scan", "first-samples/wavelengths_nm").tolist() == [710, 870]
    assert np.array_equal(stored("scan", "values/where"), np.argwhere(image.max(axis=1) > 0.5))


def test_strips_of_a_cube_give_the_whole_cubes_result(monkeypatch):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, (11, 8))
    white = rng.uniform(1, 2, (3, 11, 8))
    spectra = np.array([(0.5, 0.5, 0.5), *scenes.SPECTRA.values()])[truth].transpose(2, 0, 1)
    for name, values in (
        ("cube", (spectra + rng.normal(0, 0.3, white.shape)) * white),
        ("truth", truth),
        ("white", white),
    ):
        np.save(name, values)
    scenes.write_manifest([{"file": "cube.npy", "truth": "truth.npy", "white": "white.npy"}])
    Path("p.toml").write_text(
        "step = [{ use = 'values' }, { use = 'nearest' }]\nevaluate.metrics = ['accuracy']"
        + scenes.DATA
    )
    pacore.run("p.toml", out="whole")
    monkeypatch.setattr("pacore.engine.blocks._STRIP_VALUES", 3 * 4 * 8)
    result = pacore.run("p.toml", out="strips")
    assert len(list(result.every_block(result.methods[0], result.methods[0].cases[0]))) == 3
    for name in ("nearest/values", "nearest/z_mm"):
        assert np.array_equal(stored("cube", name, "strips"), stored("cube", name, "whole"))
    assert table("strips/metrics.csv") == table("whole/metrics.csv")
