"""The area under the ROC curve."""

import attrs
import numpy as np

from pacore import Labels, Metric
from pacore_plugins.metrics.tally import aligned


@attrs.frozen(kw_only=True)
class Auc(Metric):
    """Area under the ROC curve: the chance that a positive row outscores a negative one.

    A tie counts half, and an unanswered row loses every comparison. Labels without scores are
    ranked by their class alone.

    Hanley and McNeil, Radiology 143(1), 1982.
    """

    higher_is_better = True
    #: The class that counts as positive. Without it, the score is the mean over all classes.
    positive: str | None = None

    def __call__(self, predicted: Labels, truth: Labels) -> float:
        predicted, truth = aligned(predicted, truth)
        if self.positive is not None:
            return _area(predicted, truth, truth.number(self.positive))
        present = np.flatnonzero(np.bincount(truth.values.astype(np.intp))[1:]) + 1
        areas = [_area(predicted, truth, number) for number in present.tolist()]
        return float(np.mean(areas)) if areas else np.nan


def _area(predicted: Labels, truth: Labels, number: int) -> float:
    inside = truth.values == number
    outside = (truth.values > 0) & ~inside
    pairs = np.count_nonzero(inside) * np.count_nonzero(outside)
    if pairs == 0:
        return np.nan
    given = predicted.scores
    scores = (predicted.values == number) * 1.0 if given is None else given[:, number - 1]
    answered = (predicted.values > 0) & ~np.isnan(scores)
    positives, negatives = (np.sort(scores.compress(side & answered)) for side in (inside, outside))
    beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(beaten.sum() / (2 * pairs))
