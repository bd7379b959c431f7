"""The recipes `tissue-map` and `tissue-clusters`, and the files of any classifier's map."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

import pacore

NM = np.arange(500, 620, 10)
SPECTRA = np.array([np.linspace(0.2, 0.6, 12), np.linspace(0.6, 0.2, 12), np.full(12, 0.4)])
TRUTH = np.repeat([1, 2, 3], [10, 20, 10])[:, None] * np.ones((1, 30), "u1")
DATA = {"axes": ["wavelength", "z", "x"], "wavelengths_nm": NM.tolist(), "pixel_mm": 0.5}

pytestmark = pytest.mark.usefixtures("workdir")


def save_cube(noise=0.02, light=1.0, spectra=SPECTRA):
    cube = np.moveaxis(spectra[TRUTH - 1], -1, 0) * light
    cube += np.random.default_rng(0).normal(0, noise, cube.shape)
    np.save("cube.npy", cube)
    np.save("marks.npy", (TRUTH * (np.arange(30) == 25)).astype("u1"))
    Path("cases.csv").write_text("file,truth\ncube.npy,marks.npy\n")
    return cube


def mapped(recipe="tissue-map", scans="cases.csv", **changes):
    result = pacore.run(recipe, scans, out="out", set={"data": DATA} | changes)
    assert not [note for note in result.notes if "failed" in note]
    return tifffile.imread("out/maps/cube.tif").squeeze()


def column(path, name):
    return [row.cells[name] for row in pacore.read_table(Path(path)).rows]


def test_one_stroke_maps_a_shaded_cube_and_leaves_ink_as_none():
    cube = save_cube(light=np.linspace(0.5, 1, 30))
    cube[:, :3, :3] = np.resize([0.05, 0.7], 12)[:, None, None]
    np.save("cube.npy", cube)
    expected = TRUTH.copy()
    expected[:3, :3] = 0
    np.testing.assert_array_equal(mapped(), expected)
    assert column("out/areas.csv", "area_mm2") == ["2.25", "72.75", "150.0", "75.0"]
    assert "Spectra of the classes" in Path("out/report.html").read_text()


@pytest.mark.usefixtures("no_report")
class TestWithoutPictures:
    def test_tissues_that_differ_in_brightness_alone_are_told_apart(self):
        save_cube(0.005, spectra=np.outer([0.2, 0.5, 1.2], SPECTRA[0]))
        assert np.mean(mapped() == TRUTH) > 0.9
        sure = mapped(**{"classifier.light_spread": 0})
        np.testing.assert_array_equal(sure, TRUTH)

    @pytest.mark.parametrize("use", ["svm", "pls-da"])
    def test_any_classifier_gets_maps_and_areas(self, use):
        save_cube()
        np.testing.assert_array_equal(mapped("margins", **{"osca.use": use}), TRUTH)
        assert column("out/areas.csv", "pixels") == ["0", "300", "600", "300"]

    def test_clusters_and_their_spectra_need_no_marks(self):
        save_cube()
        found = mapped("tissue-clusters", "cube.npy", **{"kmeans.k": 3})
        assert len(set(zip(found.flat, TRUTH.flat, strict=True))) == 3
        assert column("out/spectra.csv", "pixels") == ["600", "300", "300"]
        assert float(column("out/spectra.csv", "500_nm")[0]) == pytest.approx(0.6, abs=0.01)


def test_normalize_removes_the_light():
    values = np.array([[3, 4], [30, 40], [0, 0]], np.uint8)
    with pytest.warns(UserWarning, match="1 pixels are zero"):
        found = pacore.create("normalize")(
            pacore.Features(values=values, names=["a", "b"], kind="raw")
        )
    expected = [[0.6, 0.8], [0.6, 0.8], [np.nan] * 2]
    np.testing.assert_allclose(found.values, expected, rtol=1e-6)
