import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from pacore import Features, InputError
from pacore_plugins.classifiers.glm import Glm
from pacore_plugins.classifiers.mlp import Mlp
from pacore_plugins.classifiers.svm import Svm
from tests.plugins.classifiers.scored_rows import clouds, examples, table

COUNTS = [(90, 10), (40, 20, 30, 10)]
RARE = clouds((360, 40))


@pytest.fixture(scope="module", params=[Glm, Mlp, Svm])
def trained(request):
    return request.param().fit(examples(*RARE))


@pytest.mark.parametrize("counts", COUNTS)
def test_glm_matches_scikit_learn(counts):
    (values, truth), (new, _) = clouds(counts), clouds(counts, seed=1)
    oracle = make_pipeline(StandardScaler(), LogisticRegression(C=0.5, class_weight="balanced"))
    labels = Glm(ridge=2).fit(examples(values, truth))(table(new))
    assert labels.scores == pytest.approx(oracle.fit(values, truth).predict_proba(new), abs=1e-6)


@pytest.mark.parametrize("counts", COUNTS)
@pytest.mark.parametrize("kernel", ["polynomial", "rbf", "linear"])
def test_svm_matches_scikit_learn(counts, kernel):
    (values, truth), (new, _) = clouds(counts), clouds([700] * len(counts), seed=1)
    name = {"polynomial": "poly"}.get(kernel, kernel)
    svc = SVC(kernel=name, coef0=1, class_weight="balanced", break_ties=True)
    oracle = make_pipeline(StandardScaler(), svc).fit(values, truth)
    labels = Svm(kernel=kernel, cost=1).fit(examples(values, truth))(table(new))
    scores = labels.scores[:, 1] if len(counts) == 2 else labels.scores
    assert scores == pytest.approx(oracle.decision_function(new), abs=1e-5)
    assert (labels.values == oracle.predict(new) + 1).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("counts", COUNTS)
def test_mlp_matches_scikit_learn(counts):
    (values, truth), (new, _) = clouds(counts), clouds(counts, seed=1)
    network = MLPClassifier(
        (104, 52, 52, 52, 13),
        activation="tanh",
        alpha=1,
        learning_rate_init=0.003,
        max_iter=20,
        random_state=0,
    )
    oracle = make_pipeline(StandardScaler(), network).fit(values, truth)
    labels = Mlp(batches=20, balanced=False).fit(examples(values, truth))(table(new))
    assert labels.scores == pytest.approx(oracle.predict_proba(new), abs=1e-3)


def test_a_class_of_one_in_ten_is_found(trained):
    values, truth = clouds((900, 100), seed=1)
    labels = trained(table(values))
    assert roc_auc_score(truth, labels.scores[:, 1]) > 0.95
    assert recall_score(truth, labels.values - 1, average=None).min() > 0.75


def test_blank_rows_are_unanswered_and_spoil_no_others(trained):
    values = RARE[0][:5].copy()
    clean = trained(table(values))
    values[1, 2], values[3, 0] = np.nan, np.inf
    labels = trained(table(values))
    assert labels.values[[1, 3]].tolist() == [0, 0]
    assert labels.scores[::2] == pytest.approx(clean.scores[::2], abs=1e-5)
    assert trained(table(values[:0])).scores.shape == (0, 2)


@given(st.lists(st.integers(0, 299), min_size=1, max_size=20))
def test_a_row_gets_the_same_answer_in_any_company(trained, chosen):
    whole, part = trained(table(RARE[0])), trained(table(RARE[0][chosen]))
    assert part.scores == pytest.approx(whole.scores[chosen], abs=1e-5)


def test_training_does_not_depend_on_the_cores(trained):
    with threadpool_limits(3):
        again = type(trained)().fit(examples(*RARE))
    assert (again(table(RARE[0])).scores == trained(table(RARE[0])).scores).all()


def test_other_features_are_refused(trained):
    with pytest.raises(InputError, match="learned from 6 features"):
        trained(Features(values=np.zeros((1, 2)), names=["a", "b"]))


def test_damaged_state_is_refused(trained):
    field = "network" if isinstance(trained, Mlp) else "weights"
    for change in ({field: getattr(trained, field)[1:]}, {"classes": ("a", "b", "c")}):
        with pytest.raises(InputError, match="damaged"):
            attrs.evolve(trained, **change)


@pytest.mark.parametrize("kind", [Glm, Mlp, Svm])
def test_mistakes_in_training_are_named(kind):
    with pytest.raises(InputError, match="must learn first"):
        kind()(table(RARE[0]))
    with pytest.raises(InputError, match="only one class"):
        kind().fit(examples(*clouds((20,))))


def test_training_rows_are_bounded():
    trained = Svm(max_rows=50).fit(examples(*clouds((5000, 5000), apart=0)))
    assert len(trained.vectors) <= 100


def test_a_huge_network_is_refused():
    with pytest.raises(InputError, match="GB"):
        Mlp(layers=(100_000,) * 100).fit(examples(*RARE))
