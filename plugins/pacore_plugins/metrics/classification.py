"""Scores from the confusion matrix."""

from abc import abstractmethod

import attrs
import numpy as np

from pacore import Array, Labels, Metric
from pacore_plugins.metrics.tally import Tally, aligned, one_against_rest, share


@attrs.frozen(kw_only=True)
class Accuracy(Metric):
    """The share of rows with the right class.

    Rows without truth are ignored, and an unanswered row is wrong.
    """

    higher_is_better = True

    def __call__(self, predicted: Labels, truth: Labels) -> float:
        predicted, truth = aligned(predicted, truth)
        counts = predicted.confusion(truth)
        return float(counts.trace(offset=1) / counts.sum()) if counts.any() else np.nan


@attrs.frozen(kw_only=True)
class BalancedAccuracy(Metric):
    """The mean over the true classes of the share that is right, so a rare class counts in full.

    Guessing scores 1 / classes. An unanswered row is wrong.
    """

    higher_is_better = True

    def __call__(self, predicted: Labels, truth: Labels) -> float:
        return one_against_rest(Sensitivity.score, predicted, truth, None)


@attrs.frozen(kw_only=True)
class _OneAgainstRest(Metric):
    higher_is_better = True
    #: The class that counts as positive. Without it, the score is the mean over all classes.
    positive: str | None = None

    def __call__(self, predicted: Labels, truth: Labels) -> float:
        return one_against_rest(self.score, predicted, truth, self.positive)

    @staticmethod
    @abstractmethod
    def score(tally: Tally) -> Array:
        """The score with each class as the positive one."""


@attrs.frozen(kw_only=True)
class Sensitivity(_OneAgainstRest):
    """The share of positive rows that are found: TP / (TP + FN).

    An unanswered positive row is a miss.
    """

    @staticmethod
    def score(tally: Tally) -> Array:
        return share(tally.hits, tally.misses)


@attrs.frozen(kw_only=True)
class Specificity(_OneAgainstRest):
    """The share of negative rows that are cleared: TN / (TN + FP).

    An unanswered negative row is a false alarm.
    """

    @staticmethod
    def score(tally: Tally) -> Array:
        return share(tally.rejections, tally.false_alarms)


@attrs.frozen(kw_only=True)
class Ppv(_OneAgainstRest):
    """Positive predictive value, or precision: TP / (TP + FP).

    An unanswered negative row is a false alarm. It depends on how common the class is.
    """

    @staticmethod
    def score(tally: Tally) -> Array:
        return share(tally.hits, tally.false_alarms)


@attrs.frozen(kw_only=True)
class Npv(_OneAgainstRest):
    """Negative predictive value: TN / (TN + FN).

    An unanswered positive row is a miss. It depends on how common the class is.
    """

    @staticmethod
    def score(tally: Tally) -> Array:
        return share(tally.rejections, tally.misses)


@attrs.frozen(kw_only=True)
class FValue(_OneAgainstRest):
    """The mean of accuracy and balanced accuracy: ((sensitivity + specificity) / 2 + accuracy) / 2.

    This is not the F1 score, which is `dice`.

    From "Acoustic frequency-based approach for identification of photoacoustic surgical
    biomarkers", Frontiers in Photonics, 2021.
    """

    @staticmethod
    def score(tally: Tally) -> Array:
        right, wrong = tally.hits + tally.rejections, tally.misses + tally.false_alarms
        balanced = (Sensitivity.score(tally) + Specificity.score(tally)) / 2
        value: Array = (balanced + share(right, wrong)) / 2
        return value
