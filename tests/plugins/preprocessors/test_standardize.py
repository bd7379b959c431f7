import attrs
import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

import pacore
from pacore import InputError
from pacore_plugins.preprocessors.standardize import Standardize
from tests.plugins.classifiers.scored_rows import clouds, examples, table

VALUES, TRUTH = clouds((30, 30))


def test_new_rows_are_scaled_by_the_training_rows():
    new = clouds((5, 5), seed=1)[0]
    scaled = Standardize().fit(examples(VALUES, TRUTH))(table(new))
    assert scaled.values == pytest.approx(StandardScaler().fit(VALUES).transform(new))


def test_a_constant_feature_is_only_shifted():
    values = np.full((60, 1), 0.1)
    trained = Standardize().fit(examples(values, TRUTH))
    assert trained(table(values + 2)).values == pytest.approx(2)


def test_counts_do_not_overflow_and_blanks_stay_put():
    counts = np.tile(np.array([[65535], [1]], np.uint16), (30, 1))
    trained = Standardize().fit(examples(counts, TRUTH))
    assert trained(table(counts[:2])).values.ravel() == pytest.approx([1, -1])
    assert np.isnan(trained(table(np.array([[np.nan], [1]]))).values.ravel()).tolist() == [1, 0]


def test_damaged_state_is_refused():
    scaling = Standardize().fit(examples(VALUES, TRUTH)).scaling
    with pytest.raises(InputError, match="damaged"):
        attrs.evolve(scaling, deviations=0 * scaling.deviations)


def test_keep_passes_some_features_on():
    whole = Standardize().fit(examples(VALUES, TRUTH))(table(VALUES))
    some = Standardize(keep=["*4", "f1"]).fit(examples(VALUES, TRUTH))(table(VALUES))
    assert some.names == ("f1", "f4")
    assert (some.values == whole.values[:, [1, 4]]).all()
    with pytest.raises(InputError, match="keep has 'g1', which matches no feature"):
        Standardize(keep=["f1", "g1"]).fit(examples(VALUES, TRUTH))
    with pytest.warns(UserWarning, match=r"'us_\*', which matches no feature"):
        Standardize(keep=["f1", "us_*"]).fit(examples(VALUES, TRUTH))


def test_the_variances_can_add_up_to_a_given_total():
    values = np.random.default_rng(0).normal(3, [1, 10, 100], (50, 3))
    features = pacore.Features(values=values, names=["a", "b", "c"])
    stage = pacore.create("standardize", total_variance=12)
    found = stage.fit([pacore.Example(inputs={"features": features})])(features)
    np.testing.assert_allclose(found.values.var(axis=0), 4)
