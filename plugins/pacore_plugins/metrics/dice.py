"""The overlap of two regions."""

import attrs
import numpy as np

from pacore import Array, Labels, Mask, Metric
from pacore_plugins.metrics.tally import Tally, one_against_rest, require_same_rows, share


@attrs.frozen(kw_only=True)
class Dice(Metric):
    """The overlap of a mask or a class with the truth: 2 |A ∩ B| / (|A| + |B|).

    On labels this is the F1 score. A mask should cover every true class but `background`. If the
    truth marks a `background`, unmarked pixels are ignored; if not, they are the background.

    Dice, Ecology 26(3), 1945.
    """

    higher_is_better = True
    #: The class to score. Without it, labels get the mean over all classes.
    positive: str | None = None

    def __call__(self, predicted: Mask | Labels, truth: Labels) -> float:
        if isinstance(predicted, Labels):
            return one_against_rest(_by_class, predicted, truth, self.positive)
        found = predicted.values.ravel()
        require_same_rows(found, truth.values)
        background = truth.renumbered(("background",)).values > 0
        if background.any():
            found = found & (truth.values > 0)
        if self.positive is None:
            return overlap(found, (truth.values > 0) & ~background)
        return overlap(found, truth.values == truth.number(self.positive))


def overlap(first: Array, second: Array) -> float:
    """The Dice coefficient of two boolean arrays; NaN if both are empty."""
    size = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / size) if size else np.nan


def _by_class(tally: Tally) -> Array:
    return share(2 * tally.hits, tally.false_alarms + tally.misses)
