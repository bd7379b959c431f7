import math

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from pacore import Grid, InputError, Labels, Mask, Rows, create

CLASSES = ("dye", "blood", "fat")
BY_CLASS = ("sensitivity", "specificity", "ppv", "npv", "f-value", "auc", "dice", "iou")


def labels(values, classes=CLASSES, scores=None):
    return Labels(values=np.array(values, np.uint8), classes=classes, scores=scores)


def guesses(seed=0, rows=400):
    """Predictions that are mostly right, with tied scores, and their truth."""
    random = np.random.default_rng(seed)
    truth = random.choice([1, 2, 3], rows, p=[0.5, 0.3, 0.2])
    scores = np.round(np.eye(3)[truth - 1] + random.normal(0, 0.7, (rows, 3)), 1)
    return labels(scores.argmax(axis=1) + 1, scores=scores), labels(truth)


def expected(name, predicted, truth, number):
    true, said = truth.values == number, predicted.values == number
    return {
        "sensitivity": oracle.recall_score(true, said),
        "specificity": oracle.recall_score(~true, ~said),
        "ppv": oracle.precision_score(true, said),
        "npv": oracle.precision_score(~true, ~said),
        "f-value": (oracle.balanced_accuracy_score(true, said) + np.mean(true == said)) / 2,
        "auc": oracle.roc_auc_score(true, predicted.scores[:, number - 1]),
        "dice": oracle.f1_score(true, said),
        "iou": oracle.jaccard_score(true, said),
    }[name]


def test_accuracy_matches_scikit_learn():
    predicted, truth = guesses()
    wanted = oracle.accuracy_score(truth.values, predicted.values)
    assert create("accuracy")(predicted, truth) == pytest.approx(wanted)


def test_balanced_accuracy_matches_scikit_learn():
    predicted, truth = guesses()
    wanted = oracle.balanced_accuracy_score(truth.values, predicted.values)
    assert create("balanced-accuracy")(predicted, truth) == pytest.approx(wanted)


def test_brier_matches_scikit_learn():
    predicted, truth = guesses()
    chances = np.exp(predicted.scores) / np.exp(predicted.scores).sum(axis=1, keepdims=True)
    predicted = attrs.evolve(predicted, scores=chances)
    whole = oracle.brier_score_loss(truth.values, chances, scale_by_half=True)
    one = oracle.brier_score_loss(truth.values == 2, chances[:, 1])
    assert create("brier")(predicted, truth) == pytest.approx(whole)
    assert create("brier", positive="blood")(predicted, truth) == pytest.approx(one)


@pytest.mark.filterwarnings("ignore:A method gives no probabilities")
def test_brier_takes_other_scores_as_sure_and_no_answer_as_wrong():
    margins = [[3, -3, 0], [3, -3, 0], [0, 0, 0], [-1, 1, 0]]
    assert create("brier")(labels([1, 1, 0, 2], scores=margins), labels([1, 2, 1, 2])) == 0.5


@pytest.mark.parametrize("name", BY_CLASS)
def test_each_class_and_their_mean_match_scikit_learn(name):
    pair = guesses()
    wanted = [expected(name, *pair, number) for number in (1, 2, 3)]
    assert [create(name, positive=each)(*pair) for each in CLASSES] == pytest.approx(wanted)
    assert create(name)(*pair) == pytest.approx(np.mean(wanted))


@pytest.mark.parametrize(
    ("counts", "percentages"),
    [((10, 3, 78, 4), [76.92, 95.12]), ((4, 0, 29, 4), [100, 87.88])],
)
def test_the_ovary_papers_counts_give_its_percentages(counts, percentages):
    classes = ("benign", "malignant")
    truth, said = (
        labels(np.repeat(each, counts), classes) for each in ([2, 2, 1, 1], [2, 1, 1, 2])
    )
    scores = [create(name, positive="malignant")(said, truth) for name in BY_CLASS[:2]]
    assert np.round(np.multiply(scores, 100), 2).tolist() == percentages


@pytest.mark.parametrize("name", ["accuracy", *BY_CLASS])
def test_classes_are_matched_by_name_and_rows_without_truth_are_ignored(name):
    predicted, truth = guesses()
    truth = labels(np.where(np.arange(400) < 100, 0, truth.values))
    respelled = attrs.evolve(predicted.renumbered(CLASSES[::-1]), classes=("Fat", "blood ", "DYE"))
    known = truth.values > 0
    wanted = create(name)(predicted.select(known), truth.select(known))
    assert create(name)(respelled, truth) == pytest.approx(wanted)


@given(st.integers(0, 999), st.sampled_from([None, *CLASSES]), st.floats(0, 1), st.booleans())
def test_withholding_answers_never_raises_a_score(seed, positive, share, only_wrong):
    predicted, truth = guesses(seed, 60)
    withheld = np.random.default_rng(seed + 1).random(60) < share
    if only_wrong:
        withheld &= predicted.values != truth.values
    coy = attrs.evolve(predicted, values=np.where(withheld, 0, predicted.values))
    for metric in (create("accuracy"), *(create(name, positive=positive) for name in BY_CLASS)):
        assert metric(coy, truth) <= metric(predicted, truth) + 1e-12


@pytest.mark.parametrize("name", ["accuracy", *BY_CLASS])
def test_no_answers_score_zero_and_no_rows_have_no_score(name):
    assert create(name)(labels([0, 0], scores=np.eye(3)[:2]), labels([1, 2])) == 0
    assert math.isnan(create(name)(labels([]), labels([])))
    assert math.isnan(create(name)(labels([1, 2]), labels([0, 0])))


@pytest.mark.parametrize("name", ["specificity", "f-value", "auc"])
@pytest.mark.parametrize("positive", [None, "dye"])
def test_one_true_class_has_no_score(name, positive):
    assert math.isnan(create(name, positive=positive)(labels([1, 2]), labels([1, 1])))


def test_a_class_that_the_truth_lacks_is_an_answer():
    said, truth = labels([3, 1]), labels([1, 1], ("blood",))
    assert create("specificity", positive="dye")(said, truth) == 0.5
    assert math.isnan(create("sensitivity", positive="dye")(said, truth))


def test_a_class_that_is_never_predicted_lowers_the_mean_precision():
    assert create("ppv")(labels([1, 1, 1, 1]), labels([1, 1, 1, 2])) == 0.75 / 2


def test_auc_without_scores_is_the_balanced_accuracy():
    assert create("auc")(labels([1, 1, 1, 2]), labels([1, 1, 2, 2])) == 0.75


def test_mistakes_are_named():
    with pytest.raises(InputError, match=r"no class 'blod'.*blood"):
        create("ppv", positive="blod")(*guesses())
    with pytest.raises(InputError, match="1 predicted rows and 2 true"):
        create("accuracy")(labels([1]), labels([1, 2]))


@pytest.mark.parametrize(
    ("classes", "positive", "wanted"),
    [
        (("target", "background"), None, 2 * 2 / (3 + 3)),
        (("dye", "blood"), None, 2 * 3 / (4 + 5)),
        (("dye", "blood"), "dye", 2 * 2 / (4 + 3)),
    ],
)
def test_dice_of_a_mask(classes, positive, wanted):
    mask = Mask(values=[[[1, 1, 0, 1, 0, 1, 0]]])
    rows = Rows(frames=1, shape=(1, 7))
    truth = Labels(values=[1, 1, 1, 2, 2, 0, 0], classes=classes, rows=rows)
    assert create("dice", positive=positive)(mask, truth) == pytest.approx(wanted)
    iou = create("iou", positive=positive)(mask, truth)
    assert iou == pytest.approx(wanted / (2 - wanted))


def test_hausdorff_is_the_widest_gap_between_the_outlines():
    grid = Grid(x_mm=np.arange(50) * 0.2, z_mm=np.arange(40) * 0.1)
    true = np.zeros((40, 50), bool)
    true[10:30, 10:30] = True
    truth = Labels(values=true.ravel() * 1, classes=["lesion"], rows=Rows(frames=1, shape=(40, 50)))

    def distance(found, grid=None, **parameters):
        return create("hausdorff", **parameters)(Mask(values=[found], grid=grid), truth)

    assert distance(np.roll(true, 5, axis=1)) == 5
    assert distance(np.roll(true, 5, axis=1), grid) == pytest.approx(1)
    assert distance(np.roll(true, 5, axis=0), grid) == pytest.approx(0.5)
    speck = true.copy()
    speck[35, 37] = True
    assert (distance(speck), distance(speck, percentile=95)) == (10, 0)
    assert distance(true & False) == np.hypot(39, 49)
