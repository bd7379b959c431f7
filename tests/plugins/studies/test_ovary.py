import numpy as np
import PIL.Image
import pytest

import pacore
from pacore import Labels
from pacore_plugins.common.ovary.window import centroid_mm
from pacore_plugins.datasets.ovary_slices import FIELD_MM
from pacore_plugins.studies.ovary.sections import STATEMENT
from tests.measured import prepare
from tests.plugins.common.ovary import oracle
from tests.plugins.common.ovary.scenes import pair


@pytest.fixture
def without_reports(monkeypatch):
    monkeypatch.setattr("pacore.output.page.write_report", lambda _, path: path.write_text(""))


def write_study(folder, labels, spread_mm, images=2):
    """A patient's images are grey pictures of one lesion, each in another place."""
    random, lines = np.random.default_rng(0), ["file,ultrasound,label,patient,ovary,pixel_mm"]
    for patient, label in enumerate(labels):
        for index in range(images):
            drawn = pair(random.uniform(20, 40, 2), (96, 96), patient, spread_mm(label))
            names = [f"{patient}-{index}-{name}.png" for name in drawn]
            for name, image, range_db in zip(names, drawn.values(), (15, 40), strict=True):
                grey = 255 * oracle.compress(image.values[0, 0], range_db)
                PIL.Image.fromarray(grey.astype(np.uint8)).save(folder / name)
            lines.append(",".join([*names, label, str(patient), "left", "0.625"]))
    (folder / "cases.csv").write_text("\n".join(lines))
    return folder / "cases.csv"


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Cancers are the compact lesions."""
    folder, labels = tmp_path_factory.mktemp("study"), ["Cancer", "normal"] * 6
    return write_study(folder, labels, {"Cancer": 1.0, "normal": 3.5}.get)


def test_the_recipe_learns_a_user_s_classes_and_its_model_answers_alike(manifest, tmp_path):
    result = pacore.run("ovary", manifest, out=tmp_path, set={"evaluate.positive": "cancer"})
    (method,) = result.methods
    assert method.score("sensitivity", "train", "ovary").value == 1
    assert method.score("specificity", "train", "case").value == 1
    report = (tmp_path / "report.html").read_text()
    for words in (STATEMENT, "Radon transforms", "histogram by class", "ROC", "Misjudged cases"):
        assert words in report
    assert not result.notes

    model = pacore.load(tmp_path / "model.npz")
    for patient, label in ((0, "Cancer"), (1, "normal")):
        image, ultrasound = (
            pacore.read(manifest.with_name(f"{patient}-0-{name}.png"), pixel_mm=0.625)
            for name in ("image", "ultrasound")
        )
        answer = model(image, ultrasound=ultrasound)["svm"]
        assert answer.values.tolist() == [answer.number(label)]


def test_the_study_runs_on_a_user_s_manifest(manifest, tmp_path):
    changes = {"evaluate.positive": "cancer", "evaluate.folds": 2, "report.svg": False}
    result = pacore.bench("ovary-study", manifest, out=tmp_path, set=changes)
    assert not result.failures
    assert not result.notes
    rows = {row.method: row for row in result.methods}
    for name in ("GLM", "MLP", "SVM"):
        assert rows[name].score("auc").value > 0.9
        assert {(s.split, s.level) for s in rows[name].scored} == {
            (split, level) for split in ("train", "test") for level in ("case", "ovary")
        }
    case = rows["SVM"].cases[0]
    counts = [len(result.fitted(row, case).steps[-1].learned_on) for row in rows.values()]
    assert counts == [24, 24, 24, 112, 22, 2, 9, 4, 24, 24]
    assert "Training beside held-out" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("without_reports")
@pytest.mark.parametrize("step", ["glm", "mlp", "svm", "sklearn"])
def test_each_classifier_survives_saving(manifest, tmp_path, step):
    changes = {"evaluate.positive": "cancer", "evaluate.metrics": [], "svm.use": step}
    result = pacore.run("ovary", manifest, out=tmp_path, set=changes)
    method = result.methods[0]
    outputs = result.outputs(method, method.cases[0])
    loaded = pacore.load(tmp_path / "model.npz")(outputs["data"], ultrasound=outputs["ultrasound"])
    assert (loaded[step].scores == outputs[step].scores).all()


@pytest.mark.usefixtures("without_reports")
def test_labels_that_follow_only_the_patient_score_at_chance(tmp_path):
    manifest = write_study(tmp_path, ["malignant", "benign"] * 12, lambda _: 2.0, images=3)
    benchmark = tmp_path / "null.toml"
    benchmark.write_text(
        '[evaluate]\nmetrics = ["auc"]\nfolds = 3\npositive = "malignant"\n'
        '[[method]]\npipeline = "ovary"'
    )
    honest, leaky = (
        pacore.bench(benchmark, manifest, out=tmp_path / group, set={"evaluate.group": group})
        .methods[0]
        .score("auc")
        for group in ("patient", "id")
    )
    assert honest.low < 0.5 < honest.high
    assert leaky.low > 0.5  # The patients can be told apart, so the test above could fail.


@pytest.mark.usefixtures("without_reports")
def test_a_blank_image_fails_alone_and_by_name(tmp_path):
    manifest = write_study(tmp_path, ["malignant", "benign"] * 3, lambda _: 2.0, images=1)
    PIL.Image.new("L", (96, 96)).save(tmp_path / "0-0-image.png")
    result = pacore.run("ovary", manifest, out=tmp_path / "out")
    [failure] = result.failures
    assert "0-0-image.png" in failure
    assert "blank" in failure
    assert len(result.methods[0].predicted) == 5


@pytest.mark.usefixtures("without_reports")
def test_channel_data_give_the_window_that_the_simulated_images_give(tmp_path):
    keys = {"patients": 4, "images": 1, "malignant_share": 0.5}
    changes = {"data": keys | {"split": False}, "evaluate.metrics": []}
    result = pacore.demo("ovary-channels", out=tmp_path, set=changes)
    (method,) = result.methods
    assert not result.failures
    offsets_mm = []
    for case, twin in zip(method.cases, pacore.create("ovaries", **keys)(), strict=True):
        outputs = result.outputs(method, case)
        assert np.isfinite(outputs["ovarian"].values).sum() == 24
        assert (outputs.inputs("ovarian")["ultrasound"].values == outputs["echo"].values).all()
        windows = outputs["radon-window"], pacore.create("radon-window")(twin.data())
        ours, theirs = (centroid_mm(w.values[0], w.grid.z_mm, w.grid.x_mm) for w in windows)
        offsets_mm.append(np.linalg.norm(ours - theirs + np.array([0, FIELD_MM / 2])))
    assert np.median(offsets_mm) < 2


@pytest.mark.parametrize(
    ("counts", "percentages"),
    [
        ((10, 13, 78, 82), (76.92, 95.12, 71.43, 96.30)),
        ((4, 4, 29, 33), (100, 87.88, 50, 100)),
    ],
)
def test_the_paper_s_counts_give_its_percentages(counts, percentages):
    found, cancers, cleared, others = counts
    truth = np.repeat([2, 1], [cancers, others])
    predicted = np.repeat([2, 1, 1, 2], [found, cancers - found, cleared, others - cleared])
    labels = [Labels(values=each, classes=["benign", "malignant"]) for each in (predicted, truth)]
    for name, expected in zip(
        ("sensitivity", "specificity", "ppv", "npv"), percentages, strict=True
    ):
        score = pacore.create(name, positive="malignant")(*labels)
        assert 100 * score == pytest.approx(expected, abs=0.005)


@pytest.mark.usefixtures("without_reports")
def test_real_breast_images_score_above_chance_and_below_a_leak(real_data, tmp_path):
    prepare.breast(real_data / "ultrasound/breast_usg/breast_usg_128.npz", tmp_path)
    study = {
        "method": [{"pipeline": "ovary"}, {"pipeline": "lesion"}],
        "evaluate": {"metrics": ["auc"], "positive": "malignant"},
    }
    changes = {"ovarian.modality": "ultrasound"}
    result = pacore.bench(study, tmp_path / "lesions-mm.csv", out=tmp_path / "out", set=changes)
    assert not result.failures
    for row in result.methods:
        auc = row.score("auc")
        assert (auc.n, len(row.folds)) == (252, 5)
        assert 0.5 < auc.low < auc.high < 0.95
