from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore import InputError
from tests.core import scenes
from tests.core.scenes import study, table

pytestmark = pytest.mark.usefixtures("toys", "no_report")


def bench(*methods, head=scenes.DATA + scenes.EVALUATE, **options):
    tables = "".join(f"[[method]]\npipeline = 'toy.toml'\n{method}\n" for method in methods)
    Path("bench.toml").write_text(head + tables)
    return pacore.bench("bench.toml", **options)


def test_every_method_sees_the_same_folds_and_no_group_leaks():
    study(7)
    result = bench("name = 'means'", "name = 'rows'\nset.nearest.memorise = true")
    for method in result.methods:
        assert len(method.folds) == 5
        assert method.score("accuracy", level="case").n == 14
        for case in method.cases:
            seen = result.fitted(method, case).step("nearest").stage.groups
            assert len(seen) >= 5
            assert case.columns["patient"] not in seen


def test_labels_that_follow_only_the_patient_score_at_chance():
    rng = np.random.default_rng(0)
    rows = study(100, label=lambda row: ["red", "blue"][int(row["patient"][1:]) % 2])
    looks = {row["patient"]: rng.uniform(1, 2, (3, 1, 1)) for row in rows}
    for row in rows:
        np.save(row["file"], looks[row["patient"]] + rng.normal(0, 1e-3, (3, 1, 1)))
    memorising = "set.nearest.memorise = true"
    honest = bench(memorising).methods[0].score("accuracy")
    assert 0.35 < honest.value < 0.65
    assert bench(memorising, set={"evaluate.group": "id"}).methods[0].score("accuracy").value > 0.8


def test_abstaining_never_raises_a_score():
    study(4)
    np.save("red0.npy", scenes.cube("red") * 0.7)
    everything, picky, blind = bench(
        "name = 'all'\nset.nearest.answer_unknown = true",
        "name = 'picky'\nset.nearest.limit = 0.2",
        "name = 'blind'\nset.above.level = 0.8",
    ).methods
    assert everything.score("accuracy").value == 1
    for method in (picky, blind):
        assert method.score("accuracy").value == method.score("coverage").value == 7 / 8
        assert method.predicted["red0"] == "none"


def test_a_method_that_fails_or_does_not_apply_is_a_row_with_its_reason():
    study(3)
    result = bench(
        "name = 'fine'",
        "name = 'empty'\nset.above.level = 5",
        "name = 'masks'\nset.evaluate.step = 'above'",
        "name = 'echo'\nwhen = 'ultrasound'",
    )
    reasons = {row["method"]: (row["metric"], row["level"]) for row in table("results/metrics.csv")}
    assert reasons["empty"][0] == "failed"
    assert "no rows" in reasons["empty"][1]
    assert reasons["masks"][0] == reasons["echo"][0] == "not applicable"
    assert len(result.failures) == 1


def test_a_sweep_over_pairs_beamforms_each_wavelength_once():
    for row in study(3):
        np.save(row["file"], np.tile(np.load(row["file"]), (2, 1, 1)))
    Path("toy.toml").write_text("[[step]]\nuse = 'first-samples'" + scenes.STEPS)
    head = (
        "[data]\nmanifest = 'cases.csv'\naxes = ['wavelength', 'time', 'element']\npitch_mm = 0.3\n"
        f"sampling_rate_hz = 4e7\nwavelengths_nm = {list(range(700, 760, 10))}{scenes.EVALUATE}"
    )
    result = bench(
        "sweep.'data.select_nm' = { combinations = 2 }\nset.above.level = 0.05", head=head
    )
    assert len(result.methods) == 15
    assert sum(int(planes) for (planes,) in scenes.calls("beamform")) == 6 * 6


def test_a_setting_is_chosen_on_training_data_alone():
    # In training only the first band tells the classes apart, and in the test only the last.
    for row in study(6, split=lambda row: "test" if row["patient"] == "P5" else "train"):
        sign = 1 if row["label"] == "red" else -1
        weak = sign * (1 if int(row["patient"][1]) % 5 < 3 else -0.5)
        first = -sign if row["split"] == "test" else sign
        np.save(row["file"], np.reshape([5 + first, 5, 5 + weak], (3, 1, 1)))
    first, last, chosen = bench("sweep.'data.select_nm' = [[700], [720]]\nchoose = true").methods
    assert (first.score("accuracy").value, last.score("accuracy").value) == (0, 1)
    assert chosen.choices == ["data.select_nm=700"]
    assert chosen.score("accuracy").value == 0


def test_other_conditions_are_tested_and_never_trained_on():
    rows = study(3, condition=lambda _: "baseline")
    swapped = [
        row | {"id": f"odd{n}", "condition": "swapped", "label": rows[n ^ 1]["label"]}
        for n, row in enumerate(rows)
    ]
    scenes.write_manifest(rows + swapped)
    result = bench("", head=f"{scenes.DATA}{scenes.EVALUATE}[followup]\n")
    assert {each.condition: each.scores[0].value for each in result.followups} == {
        "baseline": 1,
        "swapped": 0,
    }


def test_an_organ_is_positive_if_any_of_its_images_is():
    rows = study(4, side=lambda row: "left" if row["label"] == "red" else "right")
    for name, looks, of in (("missed", "blue", rows[0]), ("alarm", "red", rows[3])):
        np.save(name, scenes.cube(looks) + 1e-4)
        rows.append(of | {"file": f"{name}.npy"})
    scenes.write_manifest(rows)
    method = bench("", set={"evaluate.levels": {"side": "any", "absent": "any"}}).methods[0]
    assert method.score("sensitivity", level="case").value == 4 / 5
    four_of_four = method.score("sensitivity", level="side")
    assert (four_of_four.value, round(four_of_four.low, 4)) == (1, 0.3976)  # Clopper and Pearson.
    assert method.score("accuracy", level="side").value == 7 / 8


@pytest.mark.parametrize(
    ("method", "changes", "message"),
    [
        ("", {"evaluate.folds": 4}, "4 folds need as many groups, but there are only 3"),
        ("", {"evaluate.group": "patent"}, "Did you mean 'patient'"),
        ("", {"evaluate.positive": "rde"}, "no class 'rde'"),
        ("", {"nerest.limit": 1}, "cannot set 'nerest.limit'"),
        ("sweep.nearest.limt = [1, 2]", {}, "Did you mean 'limit'"),
        (
            "sweep.nearest.limit = { combinations = 9, of = " + str(list(range(99))) + " }",
            {},
            "limit is 10,000",
        ),
    ],
)
def test_an_unsound_benchmark_is_refused(method, changes, message):
    study(3)
    with pytest.raises(InputError, match=message):
        bench(method, set=changes)


def test_an_unreadable_training_case_is_reported():
    study(3, split=lambda row: "test" if row["patient"] == "P2" else "train")
    Path("red0.npy").write_bytes(b"")
    (failure,) = bench("").failures
    assert "red0.npy" in failure


def test_a_pipelines_own_group_decides_the_folds():
    study(4, cage=lambda row: int(row["patient"][1]) // 2)
    Path("toy.toml").write_text(scenes.EVALUATE + "group = 'cage'" + scenes.STEPS)
    assert len(bench("").methods[0].folds) == 2


def test_a_tight_mask_shows_in_its_coverage():
    study(2, truth=lambda row: f"{row['label']}.csv")
    for label in scenes.SPECTRA:
        Path(f"{label}.csv").write_text(f"label,x0_mm,x1_mm,z0_mm,z1_mm\n{label},4,7,0,5\n")
    assert bench("").methods[0].score("mask-coverage").value == 6 / 24


def test_methods_on_two_manifests_read_their_own_scans():
    rows = study(2)
    Path("other").mkdir()
    scenes.write_manifest(rows, "other/cases.csv")
    for number, row in enumerate(rows):
        np.save(Path("other", row["file"]), scenes.cube("red") + 1e-4 * number)
    own, other = bench("name = 'a'", "name = 'b'\nset.data.manifest = 'other/cases.csv'").methods
    assert (own.score("accuracy").value, other.score("accuracy").value) == (1, 0.5)


def test_a_value_that_the_caller_sets_replaces_its_sweep():
    study(2)
    (only,) = bench("sweep.nearest.limit = [1, 2]", set={"nearest.limit": 3}).methods
    assert only.pipeline.step("nearest").stage.limit == 3
