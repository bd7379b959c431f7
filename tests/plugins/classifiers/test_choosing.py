"""Settings that are chosen on held-out training groups, and PLS-DA."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import pacore
from pacore_plugins.common.learning.choosing import inner_folds
from tests.plugins.classifiers.blobs import blobs, example, table

LEARNED = {
    "glm": {"ridge": "learned"},
    "lda": {"shrinkage": "learned"},
    "pls-da": {"components": "learned"},
    "spectral-lda": {},
    "svm": {"cost": "learned", "kernel": "linear"},
}


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=60))
def test_no_inner_fold_takes_a_whole_class(pairs):
    classes, groups = np.transpose(pairs)
    folds = inner_folds(classes, groups)
    for fold in set(folds) - {-1}:
        assert set(classes[folds != fold]) == set(classes)


def test_a_group_is_held_out_whole():
    groups = np.repeat(np.arange(12), 6)
    folds = inner_folds((np.arange(72) % 3 + groups % 2) % 4, groups)
    assert set(folds) == set(range(5))
    assert np.ptp(folds.reshape(12, 6), axis=1).max() == 0


def test_a_patients_copies_do_not_talk_glm_into_learning_noise():
    random = np.random.default_rng(0)
    patients, labels = random.normal(size=(20, 30)), np.arange(20) % 2 + 1
    stage = pacore.create("glm", ridge="learned")
    grouped = [example(np.tile(patients[i], (5, 1)), [labels[i]] * 5, str(i)) for i in range(20)]
    leaky = example(np.tile(patients, (5, 1)), np.tile(labels, 5))
    assert stage.fit(grouped).chosen >= 300
    assert stage.fit([leaky]).chosen <= 1


@pytest.mark.parametrize("name", LEARNED)
def test_little_is_held_back_where_only_a_fine_contrast_tells(name):
    def rows(seed):
        random, labels = np.random.default_rng(seed), np.arange(120) % 2
        values = random.normal(0, 0.02, (120, 3)) + random.normal(size=(120, 1))
        return values + np.outer(labels, [0.2, 0, 0]), labels + 1

    values, labels = rows(1)
    fitted = pacore.create(name, **LEARNED[name]).fit([example(*rows(0))])
    assert np.mean(fitted(table(values)).values == labels) > 0.97


@pytest.mark.parametrize("name", LEARNED)
def test_one_row_a_class_is_enough(name):
    fitted = pacore.create(name, **LEARNED[name]).fit([example([[0, 1], [5, 3]], [1, 2])])
    assert fitted(table([[0.1, 1], [4.9, 3]])).values.tolist() == [1, 2]


def test_pls_da_matches_scikit_learn():
    values, labels = blobs(0, apart=1.5, dimensions=12)
    values = values @ np.random.default_rng(1).normal(size=(12, 12)) + 50
    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    pls = PLSRegression(4, scale=False, tol=1e-20, max_iter=9999).fit(scaled, np.eye(3)[labels - 1])
    scores = pls.transform(scaled)
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(scores, labels).predict_proba(scores)
    found = pacore.create("pls-da", components=4).fit([example(values, labels)])(table(values))
    np.testing.assert_allclose(found.scores, oracle, atol=1e-4)


def test_spectral_lda_goes_by_shape_unless_brightness_is_what_tells():
    random, labels = np.random.default_rng(0), np.arange(60) % 2
    noise, stage = random.normal(0, 0.01, (60, 3)), pacore.create("spectral-lda")
    colours = np.array([[1, 1, 1.1], [1.3, 1.2, 1.2]])
    fitted = stage.fit([example(colours[labels] + noise, labels + 1)])
    assert fitted(table(colours * [[2], [0.5]])).values.tolist() == [1, 2]
    greys = np.array([[0.02] * 3, [1] * 3])
    fitted = stage.fit([example(greys[labels] + noise, labels + 1)])
    assert fitted(table([[0.1, -0.1, 0], [0.8] * 3])).values.tolist() == [1, 2]
