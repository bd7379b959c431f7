import numpy as np
import pytest

import pacore
from pacore import Estimates, InputError

AMOUNTS = Estimates(
    values=[[0.5, 0.2, 0.2, 0.3], [0.5, 0.1, 0.1, 0.3], [np.nan] * 4, [0, -1, 0, -2]],
    names=["so2", "Hb", "HbO2", "methylene blue"],
)


def test_pooled_amounts_compete_and_fractions_do_not():
    found = pacore.create("largest", classes={"blood": ["Hb", "HbO2"]})(AMOUNTS)
    assert found.classes == ("blood", "methylene blue")
    assert found.values.tolist() == [1, 2, 0, 0]
    np.testing.assert_allclose(found.scores[1], [0.4, 0.6])


def test_each_amount_is_a_class_by_default():
    found = pacore.create("largest")(AMOUNTS)
    assert found.values.tolist() == [3, 3, 0, 0]


def test_a_wrong_pool_is_refused():
    with pytest.raises(InputError, match="Did you mean 'HbO2'"):
        pacore.create("largest", classes={"blood": ["Hb02"]})(AMOUNTS)
    with pytest.raises(InputError, match="each amount one class"):
        pacore.create("largest", classes={"a": ["Hb"], "b": ["Hb"]})
