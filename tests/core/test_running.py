from pathlib import Path

import h5py
import numpy as np
import pytest

import pacore
from pacore import InputError
from tests.core import scenes
from tests.core.scenes import stored, study, table

pytestmark = pytest.mark.usefixtures("toys", "no_report")


def split(row):
    return "test" if row["patient"] == "P3" else "train"


def test_results_are_laid_out_as_documented():
    study(split=split)
    result = pacore.run("toy.toml", set={"values.save": True, "above.save": True})
    with h5py.File("results/cases/red3.h5") as file:
        labels = file["nearest/values"]
        assert list(labels.attrs["classes"]) == ["blue", "red"]
        assert labels[0, 1].tolist() == [0, 0, 0, 0, 2, 2, 2, 0]
        assert labels.dims[2][0][()].tolist() == list(range(8))
        assert file["values/values"].shape == (6, 3)
        assert file["values/where"][0].tolist() == [0, 1, 4]
        assert file["above/values"][()].sum() == 6
    cases = table("results/cases.csv")
    assert list(cases[0])[:3] == ["method", "setting", "id"]
    assert all(row["predicted"] == row["label"] for row in cases)
    scores = table("results/metrics.csv")
    assert ",".join(scores[0]) == "method,setting,split,metric,level,value,low,high,n"
    counts = {(row["split"], row["level"]): row["n"] for row in scores}
    assert counts == {
        ("test", "pixel"): "12",
        ("test", "case"): "2",
        ("train", "pixel"): "36",
        ("train", "case"): "6",
    }
    assert result.model.pipeline.step("nearest").stage.groups == ("P0", "P1", "P2")
    assert len(scenes.record()["inputs"]) == 8


def test_without_a_split_the_scores_are_marked_train():
    study()
    pacore.run("toy.toml")
    assert {row["split"] for row in table("results/metrics.csv")} == {"train"}


def test_estimates_are_maps_with_nan_outside_the_mask():
    study(1, value=lambda row: "70%" if row["label"] == "red" else "0.1")
    steps = scenes.STEPS.replace("nearest", "share")
    Path("toy.toml").write_text(f"{scenes.DATA}[evaluate]\nmetrics = ['mae']\n{steps}")
    pacore.run("toy.toml")
    share = stored("red0", "share/values")
    assert share.shape == (1, 1, 6, 8)
    assert np.isfinite(share).sum() == 6
    assert np.nanmax(stored("red0", "share/high") - share) == pytest.approx(0.1)
    assert float(table("results/cases.csv")[0]["predicted"]) == pytest.approx(np.nanmedian(share))


def test_train_where_limits_what_is_fitted():
    study()
    result = pacore.run("toy.toml", set={"train.where": {"patient": ["p1", "P2"]}})
    assert result.model.pipeline.step("nearest").stage.groups == ("P1", "P2")


def test_pixel_truth_wins_over_the_label():
    rows = study(1, truth=lambda row: f"{row['label']}.csv")
    for label, name in (("red", "artery"), ("blue", "vein")):
        Path(f"{label}.csv").write_text(f"label,x0_mm,x1_mm,z0_mm,z1_mm\n{name},0,5,0,9\n")
    method = pacore.run("toy.toml", set={"evaluate.positive": "artery"}).methods[0]
    assert list(method.predicted.values()) == ["artery", "vein"]
    assert method.score("accuracy", "train", "pixel").n == 4 * len(rows)


def test_later_steps_learn_from_outputs_fitted_without_their_group():
    study(6)
    Path("toy.toml").write_text(
        scenes.DATA
        + '[[step]]\nuse = "familiar"\nsave = true\n[[step]]\nuse = "nearest"\nmemorise = true'
    )
    result = pacore.run("toy.toml")
    assert not result.model.pipeline.step("nearest").stage.points.any()
    assert stored("red0", "familiar/values").item() == 1


def test_a_bad_scan_fails_alone():
    study()
    Path("red1.npy").write_bytes(Path("red1.npy").read_bytes()[:300])
    np.save("blue2.npy", scenes.cube("blue") * 1e9)
    result = pacore.run("toy.toml")
    assert "red1.npy" in result.failures[0]
    assert "ZeroDivisionError: too bright" in result.failures[1]
    assert len(list(Path("results/cases").iterdir())) == 6
    # The unreadable scan is nobody's fault; the one that the method fails on counts against it.
    assert result.methods[0].score("accuracy", "train", "case").value == pytest.approx(6 / 7)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"split": lambda row: "test" if row["file"] == "red0.npy" else "train"},
            "patient 'P0' is in both",
        ),
        ({"label": lambda _: "red"}, "only one class, 'red'"),
        ({"label": lambda _: ""}, "no rows with a `label`"),
        ({"patient": lambda row: row["patient"].replace("P1", "")}, "'red1' has no patient"),
    ],
)
def test_an_unsound_study_is_refused(columns, message):
    study(**columns)
    with pytest.raises(InputError, match=message):
        pacore.run("toy.toml")


def test_a_step_that_does_not_fit_names_both_steps():
    np.save("scan.npy", np.random.default_rng(0).normal(size=(16, 200)))
    Path("p.toml").write_text(
        "data = { axes = ['element', 'time'], pitch_mm = 0.3, sampling_rate_hz = 4e7 }\n"
        "step = [{ use = 'slsc' }, { use = 'envelope' }]"
    )
    with pytest.raises(InputError, match=r"scan\.npy: step 'envelope' \(after 'slsc'\).*coherence"):
        pacore.run("p.toml", "scan.npy")


def test_a_companion_may_be_a_single_spectrum():
    study(1, white=lambda _: "white.npy")
    np.save("white.npy", [2.0, 4, 8])
    pacore.run("toy.toml", set={"values.save": True, "data.select_nm": [710, 700]})
    assert stored("red0", "values/values").mean(axis=0) == pytest.approx([0.455, 0.028], abs=0.004)


def test_a_case_that_is_left_out_of_training_is_a_failure():
    study(2, truth=lambda row: "truth.npy" if row["file"] == "red1.npy" else "")
    np.save("truth.npy", np.ones((8, 6), int))
    (failure,) = pacore.run("toy.toml", set={"evaluate.metrics": []}).failures
    assert (
        "truth.npy: the label image has the shape (8, 6) (z, x), but the image has (6, 8)"
        in failure
    )


def test_a_mask_of_rectangles_is_drawn_on_each_cases_own_pixels():
    study(1, mask=lambda _: "box.csv", pixel_mm=lambda row: 1 if row["label"] == "red" else 0.5)
    Path("box.csv").write_text("label,x0_mm,x1_mm,z0_mm,z1_mm\nany,0,1,0,1\n")
    Path("toy.toml").write_text(scenes.DATA + "[[step]]\nuse = 'values'")
    pacore.run("toy.toml")
    assert [len(stored(case, "values/values")) for case in ("red0", "blue0")] == [4, 9]


def test_a_step_cannot_change_what_others_share(monkeypatch):
    def in_place(_self, image: pacore.Image) -> pacore.Mask:
        image.values[...] = 0

    study(1)
    monkeypatch.setattr(type(pacore.create("above")), "__call__", in_place)
    with pytest.raises(InputError, match="above writes to its input"):
        pacore.run("toy.toml")


def test_a_lost_acquisition_gives_no_answer():
    traces = np.random.default_rng(0).normal(0, 0.01, (2, 64, 600))
    arrivals = np.hypot(pacore.linear_array(64, 0.3)[:, :1], 10) / 1.54 * 40
    traces += np.exp(-(((np.arange(600) - arrivals) / 4) ** 2))
    np.save("whole.npy", traces)
    np.save("half.npy", traces * [[[1]], [[0]]])
    keys = {"axes": ["wavelength", "element", "time"], "wavelengths_nm": [750, 850]}
    keys |= {"pitch_mm": 0.3, "sampling_rate_hz": 40e6}
    result = pacore.run("oximetry", "whole.npy", "half.npy", set={"data": keys})
    whole, half = result.methods[0].predicted.values()
    assert (0 < whole < 1, half) == (True, "none")


def test_what_is_given_but_cannot_count_is_noted():
    study(1, dark=lambda row: row["file"], truth=lambda row: f"{row['label']}.csv")
    for label in scenes.SPECTRA:
        Path(f"{label}.csv").write_text(
            f"label,x0_mm,x1_mm,z0_mm,z1_mm\n{label},0,9,0,9\nfar,0,9,20,30"
        )
    notes = " ".join(pacore.run("toy.toml").notes)
    assert "No step uses the dark files" in notes
    assert "'far' holds no pixel" in notes
