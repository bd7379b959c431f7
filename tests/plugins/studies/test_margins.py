import csv

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile

import pacore
from tests.plugins.common.spectra.helper import scene

NM = [500, 510, 520, 530]
#: The classes 1, 10 and 14.
COLOURS = np.zeros((15, 4))
COLOURS[[1, 10, 14]] = [[0.8, 0.6, 0.3, 0.2], [0.2, 0.3, 0.6, 0.8], [0.2, 0.7, 0.7, 0.2]]
LAMP = np.array([1000, 20_000, 60_000, 5000])
PICTURE = np.array([[1, 1, 1, 10, 10, 14]] * 3 + [[1, 1, 14, 14, 14, 14]], np.uint8)
DATA = {"axes": ["z", "x", "wavelength"], "wavelengths_nm": NM, "pixel_mm": 0.5}
NO_PICTURES = {"report.cases": 0}
PHOTOACOUSTIC = """
data = { use = "phantom", trials = 2, frames = 1, wavelengths_nm = [870, 710, 780] }
step = [
    { use = "bandpass", high_hz = 6e6 },
    { use = "das" },
    { use = "envelope" },
    { use = "m-slsc" },
    { use = "threshold", inputs.image = "m-slsc", level_db = -3 },
    { use = "pixel-spectra", inputs.image = "envelope" },
    { use = "CLASSIFIER" },
]
evaluate.metrics = ["accuracy"]
report.cases = 1
"""


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def stored(out, case, step="osca"):
    with h5py.File(out / "cases" / f"{case}.h5") as file:
        values = file[step]["values"]
        return np.array(["none", *values.attrs["classes"]])[values[0]]


def pipeline(folder, *steps):
    path = folder / "pipeline.toml"
    path.write_text("".join(f'[[step]]\nuse = "{step}"\n' for step in steps))
    return path


def nothing_failed(result):
    return not result.failures and not any("failed" in text for text in result.notes)


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """Two fields side by side as raw counts, of which the left is marked, and their results."""
    folder = tmp_path_factory.mktemp("slide")
    for name, picture in (("left", PICTURE), ("right", PICTURE[:, ::-1])):
        np.save(folder / f"{name}.npy", (100 + COLOURS[picture] * LAMP).astype(np.uint16))
    np.save(folder / "white.npy", np.broadcast_to(100 + LAMP, (9, 6, 4)))
    np.save(folder / "dark.npy", np.full(4, 100))
    np.save(folder / "marks.npy", PICTURE)
    (folder / "cases.csv").write_text(
        "file,truth,white,dark,specimen,x_mm\n"
        "left.npy,marks.npy,white.npy,dark.npy,A,0\nright.npy,,white.npy,dark.npy,A,3.5\n"
    )
    settings = {"data": DATA, "evaluate.positive": 14, "report.cases": 1}
    return folder, pacore.run("margins", folder / "cases.csv", out=folder / "out", set=settings)


def test_raw_cubes_become_maps_that_keep_the_users_numbers(slide):
    folder, result = slide
    assert nothing_failed(result)
    maps = folder / "out" / "maps"
    assert np.array_equal(tifffile.imread(maps / "right.tif").squeeze(), PICTURE[:, ::-1])
    stitched = np.hstack([PICTURE, np.zeros((4, 1)), PICTURE[:, ::-1]])
    again = pacore.read(maps / "stitched" / "left.tif")
    assert np.array_equal(again.values[0, 0], stitched)
    assert again.grid.pixel_mm == pytest.approx((0.5, 0.5))
    areas = {row["class"]: float(row["area_mm2"]) for row in rows(folder / "out" / "areas.csv")}
    assert areas == {"none": 0, "1": 22 / 4, "10": 12 / 4, "14": 14 / 4}


def test_the_report_has_every_picture(slide):
    report = (slide[0] / "out" / "report.html").read_text(encoding="utf-8")
    wanted = [
        "Tissue maps",
        "outline is that of 14",
        "29.2%",
        "Endmembers",
        "Fill factor",
        "Coverage",
    ]
    assert [words for words in wanted if words not in report] == []


def test_the_library_serves_a_sample_without_marks_or_references_on_other_bands(slide, tmp_path):
    library = slide[0] / "out" / "library.csv"
    assert [float(row["510 nm"]) for row in rows(library)] == pytest.approx([0.6, 0.3, 0.7])
    other_nm = np.arange(494, 538, 2)
    other = np.array([np.interp(other_nm, NM, each) for each in COLOURS])[PICTURE.T]
    other[0, 0] = 0
    np.save(tmp_path / "next.npy", other)
    data = DATA | {"wavelengths_nm": other_nm.tolist()}
    settings = {"data": data, "osca.library": str(library), **NO_PICTURES}
    result = pacore.run("margins", tmp_path / "next.npy", out=tmp_path / "out", set=settings)
    expected = PICTURE.T.astype("U4")
    expected[0, 0] = "none"
    assert np.array_equal(stored(tmp_path / "out", "next"), expected)
    assert any("only those that the library needs" in text for text in result.notes)


def test_a_saved_model_takes_new_cutoffs_and_spots_raw_counts(slide, tmp_path):
    folder, _ = slide
    model = folder / "out" / "model.npz"
    settings = {"osca.cutoffs_rad": {"10": 0}, **NO_PICTURES}
    pacore.apply(model, folder / "cases.csv", out=tmp_path, set=settings)
    assert "10" not in stored(tmp_path, "right")
    with pytest.raises(pacore.InputError, match="give it a `white`"):
        pacore.load(model)(pacore.read(folder / "right.npy", **DATA))


def test_strips_give_the_same_library_and_maps(slide, tmp_path, monkeypatch):
    folder, _ = slide
    monkeypatch.setattr("pacore.engine.blocks._STRIP_VALUES", 24)
    settings = {"data": DATA, "report.cases": 1}
    assert nothing_failed(pacore.run("margins", folder / "cases.csv", out=tmp_path, set=settings))
    for name in ("areas.csv", "maps/stitched/left.tif"):
        assert (tmp_path / name).read_bytes() == (folder / "out" / name).read_bytes()
    cutoffs = [
        [float(r["cutoff_rad"]) for r in rows(out / "library.csv")]
        for out in (tmp_path, folder / "out")
    ]
    assert cutoffs[0] == pytest.approx(cutoffs[1])


def test_fields_that_cannot_be_placed_are_mapped_one_by_one(slide, tmp_path):
    folder, _ = slide
    manifest = folder / "micrometres.csv"
    manifest.write_text((folder / "cases.csv").read_text().replace("3.5", "3500"))
    result = pacore.run("margins", manifest, out=tmp_path, set={"data": DATA, **NO_PICTURES})
    assert any("not stitched" in text and "millimetres" in text for text in result.notes)
    assert {row["specimen"] for row in rows(tmp_path / "areas.csv")} == {"left", "right"}


@pytest.mark.parametrize(
    ("name", "right", "n"), [("samson", 8819, 9025), ("jasper-ridge", 9390, 10_000)]
)
def test_sam_scores_the_public_scenes_exactly(real_data, tmp_path, name, right, n):
    cube, labels, _ = scene(real_data, name)
    scipy.io.savemat(tmp_path / "cube.mat", {"cube": cube})
    scipy.io.savemat(tmp_path / "labels.mat", {"labels": labels})
    (tmp_path / "cases.csv").write_text("file,truth\ncube.mat,labels.mat\n")
    settings = {"data.axes": DATA["axes"], "osca.use": "sam", **NO_PICTURES}
    result = pacore.run("margins", tmp_path / "cases.csv", out=tmp_path / "out", set=settings)
    score = result.methods[0].score("accuracy", "train")
    assert (score.value, score.n) == (right / n, n)


@pytest.mark.parametrize("classifier", ["sam", "kmeans"])
def test_the_same_plugins_tell_dye_from_blood_in_a_photoacoustic_image(tmp_path, classifier):
    (tmp_path / "acoustic.toml").write_text(PHOTOACOUSTIC.replace("CLASSIFIER", classifier))
    result = pacore.run(tmp_path / "acoustic.toml", out=tmp_path / "out")
    assert nothing_failed(result)
    assert result.methods[0].score("accuracy", "train").value > (
        0.9 if classifier == "sam" else 0.7
    )


def test_abundance_maps_can_be_a_step_of_their_own(tmp_path):
    data = {"use": "darkfield", "specimens": 1, "pixels": 32, "references": False}
    steps = pipeline(tmp_path, "reflectance", "pixel-spectra", "kmeans-abundance")
    report = {"cases": 1, "sections": ["tissue-maps"]}
    result = pacore.run(steps, out=tmp_path / "out", set={"data": data, "report": report})
    assert nothing_failed(result)
    report = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert all(words in report for words in ("Abundance in", "(blood)", "largest residual"))


def test_the_study_holds_out_whole_specimens(tmp_path):
    settings = {"data.specimens": 3, "data.pixels": 24, "data.subtypes": False, **NO_PICTURES}
    result = pacore.bench("margins-study", out=tmp_path, set=settings)
    assert nothing_failed(result)
    methods = {method.method: method for method in result.methods}
    assert {"SAM", "OSCA", "k-means", "SVM"} < set(methods)
    for fold, _ in methods["OSCA"].folds:
        train, test = (
            {case.columns["specimen"] for case in side} for side in (fold.train, fold.test)
        )
        assert "fat reference" in train and not train & test
    assert methods["SAM"].score("accuracy").value > 0.8
    assert "Coverage beside accuracy" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_fields_of_two_mice_are_not_stitched_together(slide, tmp_path):
    folder, _ = slide
    text = (folder / "cases.csv").read_text().replace("specimen", "mouse")
    (folder / "mice.csv").write_text(text.replace("A,3.5", "B,3.5"))
    pacore.run("margins", folder / "mice.csv", out=tmp_path, set={"data": DATA, **NO_PICTURES})
    assert {row["specimen"] for row in rows(tmp_path / "areas.csv")} == {"A", "B"}
