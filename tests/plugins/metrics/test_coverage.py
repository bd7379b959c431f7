import numpy as np

from pacore import Labels
from pacore_plugins.metrics.coverage import Coverage


def labels(*values):
    return Labels(values=np.array(values), classes=("a", "b"))


def test_wrong_answers_count_and_rows_without_truth_do_not():
    assert Coverage()(labels(1, 2, 0, 0, 0, 1), labels(1, 1, 1, 2, 0, 0)) == 0.5
    assert np.isnan(Coverage()(labels(1), labels(0)))
