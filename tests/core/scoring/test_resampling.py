import attrs
import numpy as np
import pytest
from scipy import stats

from pacore import Estimates, Labels, create
from pacore.evaluation.resampling import (
    difference_interval,
    exact_interval,
    holm,
    intervals,
    paired_p_value,
)
from pacore.evaluation.samples import Sample


def sample(errors, rows=1):
    """Each group's rows share one error."""
    values = np.repeat(errors, rows)[:, None]
    predicted, truth = (Estimates(values=each, names=["v"]) for each in (values, 0 * values))
    return Sample(predicted=predicted, truth=truth, groups=np.repeat(np.arange(len(errors)), rows))


def bias(predicted, truth):
    return (predicted.values - truth.values).mean()


def test_intervals_cover_the_truth_however_many_pixels_a_group_has():
    errors = np.random.default_rng(0).normal(size=(100, 8))
    bounds = np.array([intervals([bias], sample(each, 30))[0] for each in errors])
    assert 0.88 <= ((bounds[:, 0] < 0) & (bounds[:, 1] > 0)).mean() <= 0.99
    assert intervals([bias], sample(errors[0]))[0] == pytest.approx(bounds[0])


def test_one_group_has_no_interval():
    assert np.isnan(intervals([bias], sample([1.0], 50))).all()


def test_the_paired_test_on_pixels_is_the_exact_one_on_their_groups():
    first, second = np.random.default_rng(1).normal([[0], [0.8]], size=(2, 9))
    exact = stats.permutation_test(
        (first, second), lambda a, b: a.mean() - b.mean(), permutation_type="samples"
    )
    assert paired_p_value(bias, sample(first, 5), sample(second, 5)) == pytest.approx(exact.pvalue)


def test_holm_steps_down():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_thinning_keeps_each_groups_share():
    errors = np.random.default_rng(2).normal(size=5)
    thinned = sample(errors, 10_000).thinned(500)
    assert np.bincount(thinned.groups).tolist() == [100] * 5
    assert bias(*thinned.pair()) == pytest.approx(errors.mean())


def test_the_interval_of_a_difference_is_that_of_the_paired_t_test():
    common, first, second = np.random.default_rng(3).normal(0, [[9], [1], [1]], (3, 60))
    wanted = stats.ttest_rel(first, second).confidence_interval()
    found = difference_interval(bias, sample(common + first, 2), sample(common + second, 3))
    assert found == pytest.approx(tuple(wanted), abs=0.06)


def diagnosed(ill, marker, form=lambda scores: scores):
    truth, scores = Labels(values=1 + ill, classes=["well", "ill"]), np.c_[-marker, marker]
    predicted = Labels(values=1 + (marker > 0), classes=truth.classes, scores=form(scores))
    return Sample(predicted=predicted, truth=truth, groups=np.arange(len(ill)))


@pytest.mark.parametrize(
    ("metric", "count"), [("auc", 4), ("sensitivity", 4), ("specificity", 36), ("ppv", 4)]
)
def test_a_perfect_score_is_only_as_sure_as_the_cases_that_it_rests_on(metric, count):
    ill = np.arange(40) < 4
    found = exact_interval(create(metric, positive="ill"), diagnosed(ill, ill - 0.5), 1)
    assert found == pytest.approx(tuple(stats.binomtest(count, count).proportion_ci()))


def test_the_test_of_two_aucs_does_not_depend_on_the_scale_of_their_scores():
    ill, auc = np.arange(80) % 2 == 0, create("auc", positive="ill")
    good, poor = np.random.default_rng(0).normal(np.outer([1.8, 0.9], ill - 0.5))
    first = diagnosed(ill, good)
    alike = paired_p_value(auc, first, diagnosed(ill, poor), 200)
    assert alike < 0.1
    assert paired_p_value(auc, first, diagnosed(ill, poor, lambda s: s / 9 + 50), 200) == alike
    # Answers without scores rank by their class.
    by_class = paired_p_value(auc, first, diagnosed(ill, poor, np.sign), 200)
    assert paired_p_value(auc, first, diagnosed(ill, poor, lambda _: None), 200) == by_class


def test_a_sensitivity_near_1_has_the_interval_of_its_counts():
    ill = np.arange(100) < 20
    found = diagnosed(ill, np.where(np.arange(100) < 19, 1, -1))
    (ends,) = intervals([create("sensitivity", positive="ill")], found, shares=True)
    wanted = stats.binomtest(19, 20).proportion_ci(method="wilson")
    assert ends == pytest.approx(tuple(wanted), abs=0.02)


def test_two_patients_who_score_alike_prove_little():
    found = diagnosed(np.ones(8, bool), np.tile([1, 1, 1, -1], 2))
    found = attrs.evolve(found, groups=np.arange(8) // 4)
    ((low, high),) = intervals([create("accuracy")], found, shares=True)
    assert low < 0.5 < 0.9 < high
