import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.metrics import mean_absolute_error, r2_score

from pacore import Estimates, create

ORACLES = {"mae": mean_absolute_error, "r2": r2_score, "spearman": lambda *xy: spearmanr(*xy)[0]}


def column(values):
    return np.array(values, float).reshape(-1, 1)


def estimates(values, **interval):
    ends = {end: column(each) for end, each in interval.items()}
    return Estimates(values=column(values), names=["fraction"], **ends)


def noisy_levels(seed, rows=200):
    random = np.random.default_rng(seed)
    true = random.integers(0, 11, rows) / 10
    return np.clip(0.1 + 0.8 * true + random.normal(0, 0.15, rows), 0, 1).round(2), true


@pytest.mark.parametrize("name", ORACLES)
def test_scores_match_their_oracles_on_the_rows_with_truth(name):
    said, true = noisy_levels(0)
    true[:20] = np.nan
    wanted = ORACLES[name](true[20:], said[20:])
    assert create(name)(estimates(said), estimates(true)) == pytest.approx(wanted)


def test_r2_is_against_the_identity_and_not_a_fitted_line():
    assert create("r2")(estimates([1, 2]), estimates([0, 1])) == -3


@given(st.integers(0, 999), st.integers(1, 200))
def test_withholding_the_worst_answers_never_improves_a_score(seed, count):
    said, true = noisy_levels(seed)
    coy = said.copy()
    coy[np.argsort(-np.abs(said - true))[:count]] = np.nan
    for metric in map(create, ORACLES):
        gain = metric(estimates(coy), estimates(true)) - metric(estimates(said), estimates(true))
        assert (gain if metric.higher_is_better else -gain) <= 1e-12


@pytest.mark.parametrize(("true", "worst"), [([0.3], 0.7), ([0], 1), ([40], 40), ([10, 50], 45)])
def test_an_unanswered_row_gets_the_worst_error(true, worst):
    assert create("mae")(estimates([np.nan] * len(true)), estimates(true)) == pytest.approx(worst)


@pytest.mark.parametrize("name", [*ORACLES, "interval-coverage"])
@pytest.mark.parametrize("true", [[], [np.nan]])
def test_no_truth_has_no_score(name, true):
    ones = [1] * len(true)
    assert math.isnan(create(name)(estimates(ones, low=ones, high=ones), estimates(true)))


@pytest.mark.parametrize("name", ["r2", "spearman"])
def test_one_level_has_no_correlation(name):
    assert math.isnan(create(name)(estimates([0, 0.1, 0.2]), estimates([0.1] * 3)))


def test_coverage_includes_the_ends_and_counts_unanswered_rows_as_missed():
    said = estimates(
        [0.1, 0.5, 0.5, np.nan, 0], low=[0, 0.4, 0.4, 0, 0], high=[0.2, 0.6, 0.6, 1, 1]
    )
    truth = estimates([0, 0.6, 0.7, 0.5, np.nan])
    assert create("interval-coverage")(said, truth) == 0.5
    assert math.isnan(create("interval-coverage")(truth, truth))
