import attrs
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from pacore import InputError
from pacore_plugins.classifiers.scikit import Sklearn
from tests.plugins.classifiers.scored_rows import clouds, examples, table

VALUES, TRUTH = clouds((40, 30, 30), apart=5)
NEW, NEW_TRUTH = clouds((30, 30, 30), apart=5, seed=1)


def test_matches_scikit_learn_and_trains_again_to_the_same_answers():
    trained = Sklearn(parameters={"n_estimators": 10}, seed=3).fit(examples(VALUES, TRUTH))
    names = np.array(trained.classes)
    oracle = RandomForestClassifier(10, random_state=3).fit(VALUES, names[TRUTH])
    for model in (trained, attrs.evolve(trained)):
        labels = model(table(NEW))
        assert (names[labels.values - 1] == oracle.predict(NEW)).all()
        assert labels.scores[:, np.argsort(names)] == pytest.approx(oracle.predict_proba(NEW))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        ("KNeighborsClassifier", {"n_neighbors": 3}),
        ("SVC", {"decision_function_shape": "ovo"}),
        ("RidgeClassifier", {"class_weight": {"ant": 2}}),
        ("OutputCodeClassifier", {"estimator": "SVC", "estimator__C": 10, "code_size": 5}),
        ("VotingClassifier", {"estimators": ["GaussianNB", "SVC"], "SVC__C": 2}),
    ],
)
def test_classifiers_of_every_sort_give_scores(estimator, parameters, classes):
    model = Sklearn(estimator=estimator, parameters=parameters, standardize=True)
    known, asked = classes > TRUTH, classes > NEW_TRUTH
    labels = model.fit(examples(VALUES[known], TRUTH[known]))(table(NEW[asked]))
    assert (labels.values - 1 == NEW_TRUTH[asked]).mean() > 0.9
    assert (labels.scores.argmax(axis=1) == labels.values - 1).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"estimator": "RandomForest"}, "Did you mean 'RandomForestClassifier'"),
        ({"estimator": "sklearn.svm.SVC"}, "no classifier"),
        ({"estimator": "LinearRegression"}, "no classifier"),
        ({"estimator": "BaggingClassifier", "parameters": {"estimator": "a.B"}}, "no classifier"),
        ({"estimator": "OneVsRestClassifier"}, "needs 'estimator'"),
        ({"parameters": {"n_estimator": 3}}, "Did you mean 'n_estimators'"),
        ({"parameters": {"n_jobs": 3}}, "--workers"),
    ],
)
def test_a_wrong_name_is_refused_before_training(keys, message):
    with pytest.raises(InputError, match=message):
        Sklearn(**keys)


def test_a_wrong_value_is_refused_in_training():
    with pytest.raises(InputError, match="n_estimators"):
        Sklearn(parameters={"n_estimators": -1}).fit(examples(VALUES, TRUTH))


def test_a_model_from_another_version_says_so_and_a_damaged_one_is_refused():
    trained = Sklearn(estimator="GaussianNB").fit(examples(VALUES, TRUTH))
    with pytest.warns(UserWarning, match="scikit-learn 0.1 "):
        attrs.evolve(trained, trained_with="0.1")(table(NEW))
    with pytest.raises(InputError, match="damaged"):
        attrs.evolve(trained, truth=TRUTH + 1)
