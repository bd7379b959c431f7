import numpy as np
import pytest
from scipy import stats

from pacore import Estimates
from pacore.evaluation.resampling import holm, intervals, paired_p_value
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
