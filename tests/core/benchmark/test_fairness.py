"""Nothing leaks from test to training, and all methods are scored alike."""

import hashlib
import shutil
from pathlib import Path

import attrs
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
    is_count = True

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


@pytest.mark.parametrize("names", [["1", "01", "1.0", "10"], ["P1", "p01", "P001", "P1.01"]])
def test_one_patient_under_three_spellings_is_one_group(names):
    study(patient=lambda row: names[int(row["patient"][1])])
    assert set(bench("").groups.values()) == {names[0], names[3]}
    assert sorted(map(len, scenes.record()["folds"])) == [2, 6]


@pytest.mark.parametrize("split", [False, True])
def test_a_column_that_repeats_without_a_role_stops_a_benchmark(split):
    sides = {"split": lambda row: "test" if row["file"].endswith("3.npy") else "train"}
    rows = study(site=lambda _: "A", taken=lambda row: row["file"], **sides if split else {})
    scenes.write_manifest([{"PatientName": row.pop("patient"), **row} for row in rows])
    with pytest.raises(InputError, match=r"a value of patientname\. .* evaluate.group"):
        bench("")
    assert len(set(bench("", set={"evaluate.group": "PatientName"}).groups.values())) == 4
    assert len(set(bench("", set={"evaluate.group": "id"}).groups.values())) == 8


def test_a_run_tells_of_a_column_that_lies_across_its_split():
    rows = study(split=lambda row: "test" if row["file"] == "red0.npy" else "train")
    scenes.write_manifest([{"owner": row.pop("patient"), **row} for row in rows])
    assert "Train and test share values of owner." in " ".join(pacore.run("toy.toml").notes)


def test_a_case_that_one_method_cannot_take_counts_against_it():
    bands = {"blue0.npy": "690 700 710"}
    study(wavelengths_nm=lambda row: bands.get(row["file"], "700 710 720"))
    np.save("blue0.npy", np.roll(np.load("blue0.npy"), 1, axis=0))
    Path("blue1.npy").write_bytes(b"")  # No method can open this one.
    methods = (f"name = '{nm}'\nset.data.select_nm = {nm}" for nm in ([700, 710], [700, 710, 720]))
    able, unable = bench(*methods).methods
    for level, count in (("pixel", 42), ("case", 7)):
        scores = [each.score("accuracy", level=level) for each in (able, unable)]
        assert [(each.value, each.n) for each in scores] == [(1, count), (6 / 7, count)]


def test_a_column_with_a_role_or_beside_the_patient_does_not():
    rows = study(sex=lambda row: int(row["patient"][1]) % 2)
    assert len(set(bench("").groups.values())) == 4
    scenes.write_manifest(
        [{"file": r["file"], "label": r["label"], "pixel_mm": r["sex"] + 1} for r in rows]
    )
    assert len(set(bench("").groups.values())) == 8


def spectra_with_copies(**columns):
    """Labels that have nothing to do with the rows, each of which comes three times."""
    study(1)
    random = np.random.default_rng(0)
    distinct = [dict(zip("abc", row, strict=True)) for row in random.normal(size=(60, 3))]
    rows = [row | {"label": ["red", "blue"][n % 2]} for n, row in enumerate(distinct)] * 3
    rows = [row | {k: make(n) for k, make in columns.items()} for n, row in enumerate(rows)]
    scenes.write_manifest(rows, "rows.csv")
    Path("toy.toml").write_text(
        "step = [{ use = 'nearest', memorise = true, answer_unknown = true }]"
    )
    return "[data]\ntable = 'rows.csv'\n" + scenes.EVALUATE


@pytest.mark.parametrize(
    ("columns", "changes"),
    [
        ({}, {}),
        ({}, {"evaluate.group": "id"}),
        ({"patient": lambda n: f"P{n // 7}"}, {}),
        ({"split": lambda n: "test" if n >= 150 else "train"}, {}),
    ],
)
def test_copies_of_a_tables_row_never_lie_on_both_sides(columns, changes):
    (method,) = bench("", head=spectra_with_copies(**columns), set=changes).methods
    for fold, _ in method.folds:
        train, test = ({(int(c.id) - 1) % 60 for c in side} for side in (fold.train, fold.test))
        assert train and not train & test
    assert method.score("accuracy").value < 0.7


def test_each_scan_is_hashed_once(monkeypatch):
    study(split=lambda row: "test" if row["patient"] == "P3" else "train")
    hashed, original = [], hashlib.file_digest
    monkeypatch.setattr(
        hashlib, "file_digest", lambda f, n: hashed.append(f.name) or original(f, n)
    )
    for name in Path().glob("*.npy"):  # Files that only differ at one place look most alike.
        np.save(name, np.pad(np.load(name), [(0, 0), (100, 0), (0, 100)]))
    for job in (lambda: bench(""), lambda: pacore.run("toy.toml", out="run")):
        hashed.clear()
        job()
        assert len([name for name in hashed if str(name).endswith(".npy")]) == 8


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


def test_a_counts_interval_is_that_of_all_its_pixels(monkeypatch):
    monkeypatch.setattr("pacore.evaluation.scores.RESAMPLED_PIXELS", 16)
    study()
    options = with_steps("above", "values", "hoarder")
    right, wrong = pacore.bench(**options, set={"evaluate.metrics": ["mistakes"]}).methods
    assert attrs.astuple(wrong.score("mistakes"))[3:6] == (48, 48, 48)
    assert right.score("mistakes", level="case").high == 0


@pytest.mark.parametrize("with_old_scans", [False, True])
def test_new_scans_of_a_training_patient_are_not_held_out(with_old_scans):
    rows = study(2, patient=lambda row: {"P0": "Ada Byron", "P1": "007"}[row["patient"]])
    pacore.run("toy.toml", out="trained")
    kept = pacore.load("trained/model.npz").pipeline.learned_groups
    assert [len(bytes.fromhex(each)) for each in kept] == [32, 32]
    rows = rows * with_old_scans
    for number, patient in enumerate(["ada  byron", "7", "P9"]):
        np.save(f"new{number}.npy", scenes.cube("red", seed=50 + number))
        rows.append({"file": f"new{number}.npy", "label": "red", "patient": patient})
    scenes.write_manifest(rows)
    ((fold, _),) = pacore.apply("trained/model.npz", "cases.csv").methods[0].folds
    assert [case.id for case in fold.test] == ["new2"]


@pytest.mark.parametrize(("seeds", "split"), [("12", "test"), ("11", "train"), (("", ""), "test")])
def test_a_simulated_patient_is_the_same_only_under_the_same_seed(seeds, split):
    study(2, simulated=lambda _: "yes", seed=lambda _: seeds[0])
    model = pacore.fit("toy.toml")
    np.save("new.npy", scenes.cube("red", seed=50))
    Path("new.csv").write_text(f"file,label,patient,simulated,seed\nnew.npy,red,P0,yes,{seeds[1]}")
    assert {score.split for score in pacore.apply(model, "new.csv").methods[0].scores} == {split}


def test_a_benchmark_keeps_its_models():
    study()
    result = bench("sweep.nearest.limit = [1, 2, 3, 4, 5, 6]\nchoose = true", cache_gb=0)
    scenes.clear_calls()
    for method in result.methods:
        assert len(result.fitted(method, method.cases[0]).step("nearest").stage.groups) == 3
    assert not scenes.calls("fit")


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


def test_a_class_that_is_never_answered_is_pointed_out():
    study(4, label=lambda row: "empty" if row["file"] == "red0.npy" else row["label"])
    np.save("red0.npy", scenes.cube("nothing"))
    assert [text for text in bench("").notes if "Nothing that is truly 'empty'" in text]
