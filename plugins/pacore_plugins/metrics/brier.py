"""How good a classifier's probabilities are."""

import attrs
import numpy as np

from pacore import Labels, Metric, note
from pacore_plugins.metrics.tally import aligned


@attrs.frozen(kw_only=True)
class Brier(Metric):
    """The mean squared error of the probabilities: 0 is perfect, and 1 is surely wrong.

    With two classes, saying 0.5 every time scores 0.25. A classifier without probabilities counts
    as sure of each answer, and an unanswered row as surely wrong.
    """

    higher_is_better = False
    #: The class whose probability is scored. Without it, the score is half the sum over classes.
    positive: str | None = None

    def __call__(self, predicted: Labels, truth: Labels) -> float:
        predicted, truth = aligned(predicted, truth)
        numbers = np.arange(len(truth.classes)) + 1
        if (given := predicted.probabilities) is None:
            given = predicted.values[:, None] == numbers
            if given.any():
                note(
                    "A method gives no probabilities, so `brier` takes each of its answers as "
                    "certain. Put the step `calibrate` after its classifier."
                )
        squares = np.square(given.astype(float) - (truth.values[:, None] == numbers))
        if self.positive is None:
            errors = squares.sum(axis=1) / 2
        else:
            errors = squares[:, truth.number(self.positive) - 1]
        errors = np.where(predicted.values > 0, errors, 1)[truth.values > 0]
        return float(errors.mean()) if errors.size else np.nan
