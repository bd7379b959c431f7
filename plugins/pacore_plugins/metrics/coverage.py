"""How often a classifier answers at all."""

import attrs
import numpy as np

from pacore import Labels, Metric
from pacore_plugins.metrics.tally import require_same_rows


@attrs.frozen(kw_only=True)
class Coverage(Metric):
    """The share of rows with truth that are given a class, whether right or wrong.

    Read it beside `accuracy`, for which an unanswered row is wrong: accuracy / coverage is the
    share of the answers that are right.
    """

    higher_is_better = True

    def __call__(self, predicted: Labels, truth: Labels) -> float:
        require_same_rows(predicted.values, truth.values)
        answered = predicted.values[truth.values > 0] > 0
        return float(answered.mean()) if answered.size else np.nan
