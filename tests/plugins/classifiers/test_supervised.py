import attrs
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import pacore
from pacore import InputError
from tests.plugins.classifiers.blobs import CLASSES, blobs, example, table


@pytest.fixture(params=["atlas", "lda", "fuzzy-cmeans", "sparse"])
def stage(request):
    return pacore.create(request.param)


def test_it_tells_three_classes_apart(stage):
    values, labels = blobs(1)
    found = stage.fit([example(*blobs(0))])(table(values))
    assert found.classes == CLASSES
    np.testing.assert_array_equal(found.values, labels)
    np.testing.assert_array_equal(found.scores.argmax(axis=1) + 1, labels)
    np.testing.assert_allclose(found.scores.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.filterwarnings("error")
def test_two_mirrored_classes_of_identical_rows_are_told_apart(stage):
    fitted = stage.fit([example([[-1], [-1], [1], [1]], [1, 1, 2, 2])])
    assert fitted(table([[-1.01], [0.99]])).values.tolist() == [1, 2]


def test_blank_rows_are_none_and_no_rows_are_fine(stage):
    fitted = stage.fit([example(*blobs(0))])
    assert fitted(table([[np.nan, 0, 0], [0, 10, 0], [np.inf, 0, 0]])).values.tolist() == [0, 2, 0]
    assert fitted(table(np.empty((0, 3)))).scores.shape == (0, 3)


def test_mistakes_are_refused(stage):
    with pytest.raises(InputError, match="only one class"):
        stage.fit([example([[0], [1]], [1, 1])])
    fitted = stage.fit([example(*blobs(0))])
    with pytest.raises(InputError, match=r"learned from 3 features.*got 2"):
        fitted(table([[0, 0]]))
    with pytest.raises(InputError, match="damaged"):
        attrs.evolve(fitted, classes=("a", "b"))


def test_lda_matches_scikit_learn():
    values, labels = blobs(0, apart=1.5)
    values = values @ [[1, 2, 0], [0, 30, 1], [1, 0, 0.1]] + 50
    found = pacore.create("lda", shrinkage=0).fit([example(values, labels)])(table(values))
    oracle = LinearDiscriminantAnalysis(solver="lsqr").fit(values, labels)
    np.testing.assert_allclose(found.scores, oracle.predict_proba(values), atol=1e-5)


def test_fuzzy_centres_minimise_bezdek_s_objective():
    values, labels = blobs(0, apart=3)
    fitted = pacore.create("fuzzy-cmeans").fit([example(values, labels)])

    def objective(centres):  # With m = 2 and the best memberships put in.
        return (1 / (1 / ((values[:, None] - centres) ** 2).sum(axis=2)).sum(axis=1)).sum()

    nudges = np.random.default_rng(0).normal(0, 0.01, (20, 3, 3))
    assert all(objective(fitted.centres) < objective(fitted.centres + each) for each in nudges)
    between = fitted(table([fitted.centres[:2].mean(axis=0)])).scores[0]
    assert between[0] == pytest.approx(between[1])


def test_sparse_tells_subspaces_apart_that_share_their_mean():
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2
    values = np.einsum(
        "rk,rkf->rf", random.normal(size=(400, 2)), random.normal(size=(2, 2, 9))[labels]
    )
    fitted = pacore.create("sparse").fit([example(values[:300], labels[:300] + 1)])
    assert (fitted(table(values[300:])).values == labels[300:] + 1).mean() > 0.95
