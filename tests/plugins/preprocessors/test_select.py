import attrs
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import pacore
from pacore import Estimates, Example, InputError
from tests.plugins.classifiers.blobs import blobs, example, table

pytestmark = pytest.mark.filterwarnings("ignore:select keeps")


def test_each_step_adds_the_feature_that_fits_best():
    random = np.random.default_rng(0)
    values = random.normal(size=(80, 9)) @ random.normal(size=(9, 9))
    target = values @ random.normal(size=9) + random.normal(size=80)
    expected = []
    for _ in range(5):
        tries = [[*expected, column] for column in range(9) if column not in expected]
        expected = max(
            tries,
            key=lambda c: LinearRegression().fit(values[:, c], target).score(values[:, c], target),
        )
    truth = Estimates(values=target[:, None], names=["value"])
    examples = [Example(inputs={"features": table(values)}, truth=truth)]
    assert pacore.create("select", count=5).fit(examples).kept.tolist() == expected


def test_it_learns_how_many_bands_tell_and_passes_over_copies():
    values, labels = blobs(0, apart=5, dimensions=20)
    values[:, 5], values[:, 6] = values[:, 0], 7
    fitted = pacore.create("select").fit([example(values, labels)])
    assert sorted(fitted.kept % 5) == [0, 1, 2]
    values[0, 19] = np.nan
    found = fitted(table(values))
    assert found.usable().tolist() == [False] + [True] * 239
    assert len(pacore.create("select", count=99).fit([example(values, labels)]).kept) == 18


def test_a_damaged_choice_is_refused():
    fitted = pacore.create("select", count=2).fit([example(*blobs(0))])
    with pytest.raises(InputError, match="damaged"):
        attrs.evolve(fitted, kept=np.array([0, 3]))
