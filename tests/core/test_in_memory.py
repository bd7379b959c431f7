"""Data in memory give what the same data give from files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

import pacore
from tests.core import scenes

pytestmark = pytest.mark.usefixtures("toys", "no_report")

PIPELINE = {
    "step": [{"use": use} for use in ("above", "values", "nearest")],
    "evaluate": {"metrics": ["accuracy"]},
}


def image(label, seed=0):
    return pacore.Image(values=scenes.cube(label, seed)[None], wavelengths_nm=[700, 710, 720])


def manifest(patients=3):
    rows = [(label, patient) for patient in range(patients) for label in scenes.SPECTRA]
    frame = pd.DataFrame(rows, columns=["label", "patient"])
    return frame.assign(file=[image(label, seed) for seed, (label, _) in enumerate(rows)])


def test_a_data_frame_of_paths_is_the_manifest_that_it_was_read_from():
    scenes.study(split=lambda row: "test" if row["patient"] == "P0" else "train")
    pacore.run("toy.toml", out="file")
    pacore.run("toy.toml", pd.read_csv("cases.csv"), out="frame")
    for name in ("cases.csv", "metrics.csv"):
        assert Path("frame", name).read_text() == Path("file", name).read_text()


def test_a_dict_runs_on_a_data_frame_of_images_and_knows_them_again():
    frame = manifest().assign(dose=[1, None, 2, 2, 3, 3])
    model = pacore.run(PIPELINE, frame).model
    rows = scenes.table("results/cases.csv")
    assert [row["predicted"] for row in rows] == frame["label"].tolist()
    assert [(row["id"], row["dose"]) for row in rows[:2]] == [("scan-1", "1"), ("scan-2", "")]
    assert scenes.record()["data"]["held"] == "data in memory"
    old = pacore.Case(id="old", data=image("red", 0), label="red")
    new = pacore.Case(id="new", data=image("red", 99), label="red")
    pacore.apply(model, [old, new], out="again")
    assert {row["split"] for row in scenes.table("again/metrics.csv")} == {"train", "test"}


def test_scans_and_paths_mix_and_a_changed_array_is_not_served_from_the_cache():
    share = {"step": [{"use": use} for use in ("above", "values", "share")]}
    np.save("blue.npy", scenes.cube("blue"))
    scan, keys = image("red"), {"data.axes": ["wavelength", "z", "x"]}
    for expected in (0.69, 0.08):
        pacore.run(share, [scan, "blue.npy"], set=keys)
        found = {row["id"]: float(row["predicted"]) for row in scenes.table("results/cases.csv")}
        assert found == pytest.approx({"scan-1": expected, "blue": 0.08}, abs=0.02)
        scan.values[:] = scenes.cube("blue")


def test_fit_learns_from_a_label_map_and_writes_nothing():
    scan, marks = image("red"), np.zeros((6, 8), int)
    marks[1, 4], marks[5, 0] = 1, 2
    truth = pacore.Labels(values=marks.ravel(), classes=["red", "dark"], rows=pacore.Rows.of(scan))
    steps = {"step": [{"use": "values"}, {"use": "nearest"}]}
    model = pacore.fit(steps, pacore.Case(id="a", data=scan, truth=truth))
    assert np.array_equal(model(scan)["nearest"].where("red").values, scan.values[:, 0] > 0.5)
    assert [path.name for path in Path().iterdir()] == ["calls.log"]


def test_a_benchmark_takes_a_table_of_spectra_and_keeps_patients_apart():
    frame = manifest(4).drop(columns="file")
    spectra = [np.add(scenes.SPECTRA[label], 0.01 * n) for n, label in enumerate(frame["label"])]
    frame[[700, 710, 720]] = spectra
    benchmark = {"method": [{"name": "m", "step": [{"use": "nearest"}]}]}
    (method,) = pacore.bench(benchmark | {"evaluate": PIPELINE["evaluate"]}, frame).methods
    assert method.score("accuracy").value == 1
    assert method.cases[0].data.wavelengths_nm.tolist() == [700, 710, 720]
    assert all(len(fold.test) % 2 == 0 for fold, _ in method.folds)


def test_a_bad_cell_is_named_by_its_row():
    with pytest.raises(pacore.InputError, match="the DataFrame, row 1: split is 'x'"):
        pacore.run(PIPELINE, manifest(1).assign(split=["train", "x"]))


def test_scikit_learn_takes_a_classifier_for_its_own():
    random = np.random.default_rng(0)
    labels = np.repeat(["fat", "blood", "nerve"], 40)
    rows = random.normal(size=(120, 3)) + 2 * (labels[:, None] == np.unique(labels))
    ours, theirs = (
        cross_val_predict(each, rows, labels)
        for each in (pacore.SklearnClassifier("lda"), LinearDiscriminantAnalysis())
    )
    assert np.mean(ours == theirs) > 0.95
    search = GridSearchCV(pacore.SklearnClassifier("nearest"), {"memorise": [True, False]})
    assert search.fit(rows, labels).best_params_ == {"memorise": False}
    checks = check_estimator(pacore.SklearnClassifier("lda"), on_fail=None, on_skip=None)
    assert [(c["check_name"], c["exception"]) for c in checks if c["status"] == "failed"] == []


def test_one_image_cannot_lie_on_both_sides_of_a_split():
    frame = manifest(2).assign(split=["train", "train", "test", "test"])
    frame["file"] = [image("red"), image("blue"), image("red"), image("blue", 1)]
    with pytest.raises(pacore.InputError, match="both train and test"):
        pacore.run(PIPELINE, frame)


def test_fit_says_which_case_it_could_not_read():
    Path("cut.npy").write_bytes(b"\x93NUMPY")
    frame = manifest(2)
    frame.loc[3, "file"] = "cut.npy"
    with pytest.warns(UserWarning, match="cut was left out of the training"):
        pacore.fit(PIPELINE, frame)
