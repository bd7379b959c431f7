"""Nothing leaks from test to training, and all methods are scored alike."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore import InputError
from tests.core import scenes
from tests.core.benchmark.test_bench import bench
from tests.core.scenes import study

pytestmark = pytest.mark.usefixtures("toys", "no_report")

HEAD = scenes.DATA + "[evaluate]\nmetrics = ['accuracy', 'sensitivity']\n"
PLUGINS = """
import attrs, numpy as np, pacore
from pacore import Features, Image, Labels, Mask

@attrs.frozen(kw_only=True)
class Hoarder(pacore.Classifier):
    seen: dict = pacore.fitted(default={})

    def fit(self, examples):
        self.seen.update({example.group: 1 for example in examples})
        return attrs.evolve(self)

    def __call__(self, features: Features) -> Labels:
        return Labels(values=np.ones(len(features.values), int), classes=["x"], rows=features.rows)

@attrs.frozen(kw_only=True)
class Whole(pacore.FeatureExtractor):
    def __call__(self, image: Image, mask: Mask) -> Features:
        return Features(values=image.values.max(axis=(2, 3)), names=["a", "b", "c"])

@attrs.frozen(kw_only=True)
class Mistakes(pacore.Metric):
    higher_is_better = False

    def __call__(self, predicted: Labels, truth: Labels) -> float:
        return float(np.sum(predicted.values != truth.values))
"""


def with_steps(*names):
    Path("more.py").write_text(PLUGINS)
    steps = ", ".join(f"{{ use = '{name}' }}" for name in names)
    Path("other.toml").write_text(f"step = [{steps}]")
    methods = "".join(f"[[method]]\npipeline = '{name}.toml'\n" for name in ("toy", "other"))
    Path("bench.toml").write_text(HEAD + methods)
    return {"benchmark": "bench.toml", "plugins": ["more.py"]}


@pytest.mark.parametrize("split", [False, True])
def test_a_copy_of_a_training_scan_is_never_tested(split):
    study(**{"split": lambda row: "test" if row["patient"] == "P3" else "train"} if split else {})
    shutil.copy("red0.npy", "red3.npy")
    with pytest.raises(InputError, match=r"a copy of red\d.npy, is in both train and test"):
        pacore.run("toy.toml") if split else bench("")


def test_one_patient_under_three_spellings_is_one_group():
    spellings = {"P0": "1", "P1": "01", "P2": "1.0", "P3": "2"}
    study(patient=lambda row: spellings[row["patient"]])
    assert set(bench("").groups.values()) == {"1", "2"}
    assert sorted(map(len, scenes.record()["folds"])) == [2, 6]


def test_a_source_that_no_usual_column_names_is_pointed_out():
    rows = study()
    scenes.write_manifest([{"cage": row.pop("patient"), **row} for row in rows])
    assert any(note.endswith("[evaluate]: cage?") for note in bench("").notes)


def test_a_fit_that_changes_itself_carries_nothing_to_the_next_fold():
    study()
    result = pacore.bench(**with_steps("above", "values", "hoarder"))
    method = result.methods[1]
    for case in method.cases:
        assert case.columns["patient"] not in result.fitted(method, case).steps[-1].stage.seen
    assert any("called 'x', which no truth is" in note for note in result.notes)


def test_one_methods_positive_class_holds_for_all():
    study()
    np.save("blue0.npy", scenes.cube("red", seed=99))
    recipe, inline = pacore.bench(**with_steps("above", "values", "nearest")).methods
    assert recipe.score("sensitivity").value == inline.score("sensitivity").value == 1


def test_one_method_cannot_regroup_the_others():
    study(site=lambda row: row["label"])
    with pytest.raises(InputError, match="by site, and the others by patient"):
        bench("name = 'a'", "name = 'b'\nset.evaluate.group = 'site'")


def test_methods_are_ranked_at_a_level_that_all_have():
    study()
    result = pacore.bench(**with_steps("above", "whole", "nearest"))
    assert [method.at("test").level for method in result.methods] == ["case", "case"]
    assert result.methods[0].at("test", "pixel") and len(result.comparisons) == 1


def test_a_count_gets_no_interval_from_a_thinned_sample(monkeypatch):
    monkeypatch.setattr("pacore.evaluation.scores._KEPT_ROWS", 16)
    study()
    options = with_steps("above", "values", "hoarder")
    result = pacore.bench(**options, set={"evaluate.metrics": ["mistakes"]})
    mistakes = result.methods[1].score("mistakes")
    assert mistakes.value == 48 and np.isnan(mistakes.low)


def test_new_scans_of_a_training_patient_are_not_held_out():
    rows = study(2)
    pacore.run("toy.toml", out="trained")
    for number, patient in enumerate(["P0", "P9"]):
        np.save(f"new{number}.npy", scenes.cube("red", seed=50 + number))
        rows.append({"file": f"new{number}.npy", "label": "red", "patient": patient})
    scenes.write_manifest(rows)
    ((fold, _),) = pacore.apply("trained/model.npz", "cases.csv").methods[0].folds
    assert [case.id for case in fold.test] == ["new1"]


def test_cubes_with_one_header_are_told_apart(cli):
    cli("simulate", "darkfield", "--set", "pixels=32", "--set", "specimens=2", "--out", "cubes")
    header, *rows = Path("cubes/cases.csv").read_text().splitlines()
    Path("cubes/first.csv").write_text("\n".join([header, *rows[:2]]))
    pacore.run("margins", "cubes/first.csv", out="trained")
    ((fold, _),) = pacore.apply("trained/model.npz", "cubes/cases.csv").methods[0].folds
    assert [case.columns["specimen"] for case in fold.train] == ["specimen 1"] * 2


def test_one_scan_serves_both_sides_only_with_pixels_of_their_own():
    study(1)
    np.save("both.npy", np.maximum(scenes.cube("red"), scenes.cube("blue")[:, ::-1]))
    truth = np.zeros((6, 8), np.uint8)
    truth[1:3], truth[3:5] = 1, 2
    np.save("left.npy", truth * (np.arange(8) < 5))
    Path("cases.csv").write_text(
        "file,truth,split\nboth.npy,left.npy,train\nboth.npy,right.npy,test"
    )
    np.save("right.npy", truth * (np.arange(8) >= 5))
    assert "only its test pixels" in " ".join(
        pacore.run("toy.toml", set={"evaluate.positive": 1}).notes
    )
    np.save("right.npy", truth * (np.arange(8) >= 4))
    with pytest.raises(InputError, match="in both train and test"):
        pacore.run("toy.toml")
