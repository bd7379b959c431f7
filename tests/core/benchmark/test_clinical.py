"""Probabilities, operating points and importances, on rows whose true posterior is known."""

from pathlib import Path

import attrs
import numpy as np
import pandas
import pytest
from scipy import stats
from scipy.special import expit, ndtr
from sklearn import metrics as oracle

import pacore
from pacore import Example, InputError, Labels, create
from pacore.output import charts
from tests.core import scenes

EVALUATE = {"metrics": ["auc", "brier", "sensitivity", "specificity"], "positive": "ill"}


def patients(count, seed=0, noise=2):
    """A quarter are ill, and lie 1.5 higher in `marker`. The other columns are noise."""
    random = np.random.default_rng(seed)
    ill = np.arange(count) % 4 == 0
    rows = pandas.DataFrame(random.normal(size=(count, noise))).add_prefix("noise ")
    rows["marker"] = random.normal(size=count) + 1.5 * ill
    return rows.assign(label=np.where(ill, "ill", "well"))


def margins(rows):
    """A classifier's output whose scores are on no particular scale."""
    scores = 7 * np.c_[rows.marker, -rows.marker] + 3
    truth = Labels(values=1 + (rows.label == "well").to_numpy(), classes=["ill", "well"])
    labels = Labels(values=scores.argmax(axis=1) + 1, classes=truth.classes, scores=scores)
    return Example(inputs={"labels": labels}, truth=truth)


def test_calibration_finds_the_true_posterior():
    new = patients(200, seed=1)
    calibrated = create("calibrate").fit([margins(patients(8000))])(**margins(new).inputs)
    posterior = expit(1.5 * new.marker - 1.5**2 / 2 - np.log(3))
    assert calibrated.probabilities[:, 0] == pytest.approx(posterior.to_numpy(), abs=0.02)
    assert (calibrated.values == margins(new).inputs["labels"].values).all()


@pytest.mark.parametrize("rate", ["specificity", "sensitivity"])
def test_an_operating_point_reaches_its_rate_on_average_even_from_few_cases(rate):
    stage = create("operating-point", positive="ill", **{rate: 0.8})
    cuts = [(stage.fit([margins(patients(36, seed))]).cutoff - 3) / 7 for seed in range(150)]
    reached = ndtr(cuts) if rate == "specificity" else ndtr(1.5 - np.array(cuts))
    assert 0.78 < reached.mean() < 0.85


def test_too_few_cases_for_a_rate_are_refused():
    with pytest.raises(InputError, match="needs 19 positive training rows, and there are 9"):
        create("operating-point", positive="ill", sensitivity=0.95).fit([margins(patients(36))])


@pytest.mark.usefixtures("workdir")
@pytest.mark.filterwarnings("ignore:select keeps")
@pytest.mark.parametrize(("noise", "first"), [(50, []), (400, [{"use": "select", "count": 10}])])
def test_the_cut_off_comes_from_cases_that_the_classifier_has_not_seen(noise, first):
    # With so many features the classifier tells its own training rows apart almost perfectly.
    steps = [{"use": "glm", "ridge": 0.01, "answer_unknown": True}, {"use": "operating-point"}]
    patients(120, noise=noise).to_csv("known.csv", index=False)
    model = pacore.fit({"step": first + steps, "evaluate": EVALUATE}, "known.csv")
    new = patients(4000, seed=1, noise=noise)
    features = pacore.Features(values=new.to_numpy()[:, :-1].astype(float), names=new.columns[:-1])
    called = model(features)["operating-point"]
    well = called.values[new.label == "well"] == called.number("well")
    assert 0.82 < well.mean() < 0.96


@pytest.fixture(scope="module")
def clinical(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinical")
    patients(160).to_csv(folder / "rows.csv", index=False)
    lda = {"step": [{"use": "lda"}]}
    methods = [
        {"name": "plain", "pipeline": lda},
        {
            "name": "strict",
            "pipeline": lda,
            "step": [{"use": "calibrate"}, {"use": "operating-point"}],
        },
    ]
    evaluate = EVALUATE | {"importance": True, "folds": 2}
    document = {"data": {"table": folder / "rows.csv"}, "evaluate": evaluate, "method": methods}
    return pacore.bench(document, out=folder / "out")


def test_cases_csv_holds_the_probabilities_behind_the_scores(clinical):
    for method in clinical.methods:
        rows = clinical.table("cases").query(f"method == '{method.method}'")
        ill, chances = rows.label == "ill", rows.probability_ill
        assert method.score("auc").value == pytest.approx(oracle.roc_auc_score(ill, chances))
        assert method.score("brier").value == pytest.approx(oracle.brier_score_loss(ill, chances))
    plain, strict = clinical.methods
    assert strict.score("brier").value < plain.score("brier").value
    assert plain.score("specificity").value < 0.85 < strict.score("specificity").value


def test_only_the_feature_that_tells_the_classes_apart_matters(clinical):
    marker, *noise = clinical.table("importance").query("method == 'strict'").itertuples()
    assert marker.feature == "marker"
    assert marker.low < clinical.methods[1].score("auc").value - 0.5 < marker.high
    assert [abs(each.loss) < 0.05 for each in noise] == [True, True]


def test_the_calibration_curve_shows_what_was_observed(clinical):
    method = clinical.methods[0]
    *_, figure = charts.agreement([("plain", method.at("test"))], "ill")
    said, observed = figure.axes[0].lines[-1].get_data()
    assert np.mean(observed) == pytest.approx(0.25, abs=0.02)
    assert np.mean(said) == pytest.approx(np.mean(method.by_case["probability_ill"]), abs=0.02)
    page = (clinical.out / "report.html").read_text(encoding="utf-8")
    assert "Calibration for ill" in page
    assert "Which features mattered" in page


def test_a_segmentations_best_median_and_worst_case_are_drawn(toys):
    for shift, row in enumerate(scenes.study(3, truth=lambda row: f"true-{row['file']}")):
        true = np.zeros((6, 8), np.uint8)
        true[1:3, max(0, 4 - shift) : 7] = 1
        true[3] = shift == 5
        np.save(row["truth"], true)
    Path("p.toml").write_text(
        f"{scenes.DATA}[[step]]\nuse = 'above'\n[evaluate]\nmetrics = ['iou']"
    )
    result = pacore.bench("p.toml", set={"report.cases": 1})
    overlaps = [6 / 6, 6 / 8, 6 / 10, 6 / 12, 6 / 14, 6 / 22]
    assert result.table("cases").iou.tolist() == pytest.approx(overlaps)
    page = Path("results/report.html").read_text(encoding="utf-8")
    for caption in ("Best: red0, iou 1", "Median: blue1, iou 0.5", "Worst: blue2, iou 0.273"):
        assert f"{caption}; true outlines are dashed" in page


def test_the_figures_give_each_auc_and_keep_each_methods_colour(clinical):
    plain, strict = (method.at("test") for method in clinical.methods)
    margins = attrs.evolve(plain.sample.predicted, scores=plain.sample.predicted.scores - 3)
    plain = attrs.evolve(plain, sample=attrs.evolve(plain.sample, predicted=margins))
    confusion, _, roc, calibration = charts.agreement([("a", plain), ("b", strict)], "ill")
    assert [each.get_text() for each in confusion.axes[0].get_xticklabels()] == ["ill", "well"]
    curve = roc.axes[0].lines[-1]
    assert curve.get_label().startswith(f"b, AUC {strict.value('auc'):.3f} [")
    (line,) = calibration.axes[0].lines[1:]
    assert line.get_color() == curve.get_color()
    size, observed = 27, line.get_ydata()[0]  # Six bins of 160 patients.
    wanted = stats.binomtest(round(size * observed), size).proportion_ci(method="wilson")
    bar = calibration.axes[0].collections[0].get_segments()[0][:, 1]
    assert bar == pytest.approx(tuple(wanted), abs=1e-4)


def test_an_operating_point_asks_for_its_class():
    with pytest.raises(InputError, match=r"Set positive in \[evaluate\] to one of: ill, well"):
        create("operating-point").fit([margins(patients(36))])
