"""Scores of an estimated quantity. They read the first one, and ignore rows without truth."""

import attrs
import numpy as np

from pacore import Array, Estimates, Metric
from pacore_plugins.metrics.tally import require_same_rows


@attrs.frozen(kw_only=True)
class Mae(Metric):
    """Mean absolute error, in the unit of the value.

    An unanswered row gets the worst error in the range of the values, which for a fraction is at
    least 0 to 1.
    """

    higher_is_better = False

    def __call__(self, predicted: Estimates, truth: Estimates) -> float:
        true, estimate = _with_truth(truth, predicted.values)
        return float(_errors(true, estimate).mean()) if len(true) else np.nan


@attrs.frozen(kw_only=True)
class R2(Metric):
    """The share of the truth's variance that is explained, against the line estimate = truth.

    No line is fitted, so a bias lowers it, and it can be negative. An unanswered row gets the
    worst error, as in `mae`.
    """

    higher_is_better = True

    def __call__(self, predicted: Estimates, truth: Estimates) -> float:
        true, estimate = _with_truth(truth, predicted.values)
        if len(true) == 0 or np.ptp(true) == 0:
            return np.nan
        return float(1 - np.square(_errors(true, estimate)).mean() / true.var())


@attrs.frozen(kw_only=True)
class Spearman(Metric):
    """Rank correlation: 1 if the estimate rises whenever the truth does.

    Ties share their mean rank. An unanswered row is ranked at the wrong end.

    Spearman, American Journal of Psychology 15(1), 1904.
    """

    higher_is_better = True

    def __call__(self, predicted: Estimates, truth: Estimates) -> float:
        true, estimate = _with_truth(truth, predicted.values)
        wanted, given = centred_ranks(true), centred_ranks(estimate)
        if (unanswered := ~np.isfinite(estimate)).any():
            wrong_end = -wanted - np.copysign(len(true), wanted)
            given = centred_ranks(np.where(unanswered, wrong_end, given))
        scale = np.sqrt(np.square(wanted).sum() * np.square(given).sum())
        return float((wanted * given).sum() / scale) if scale else np.nan


@attrs.frozen(kw_only=True)
class IntervalCoverage(Metric):
    """The share of true values that lie inside their interval, from `low` to `high`.

    It should be close to what the estimator promises: a needlessly wide interval also scores 1.
    An unanswered row is not covered, and estimates without intervals have no score.
    """

    higher_is_better = True

    def __call__(self, predicted: Estimates, truth: Estimates) -> float:
        if predicted.low is None or predicted.high is None:
            return np.nan
        true, estimate, low, high = _with_truth(
            truth, predicted.values, predicted.low, predicted.high
        )
        covered = np.isfinite(estimate) & (low <= true) & (true <= high)
        return float(covered.mean()) if len(true) else np.nan


def centred_ranks(values: Array) -> Array:
    """Ranks less their mean, with ties sharing theirs."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Array = (counts.cumsum() - (counts + len(values)) / 2)[level]
    return ranks


def _with_truth(truth: Estimates, *tables: Array) -> list[Array]:
    """The first quantity of the truth and of each table, on the rows whose truth is known."""
    require_same_rows(tables[0], truth.values)
    columns = [np.asarray(table[:, 0], float) for table in (truth.values, *tables)]
    known = np.isfinite(columns[0])
    return columns if known.all() else [column[known] for column in columns]


def _errors(true: Array, estimate: Array) -> Array:
    errors: Array = np.abs(estimate - true)
    answered = np.isfinite(errors)
    if answered.all():
        return errors
    is_fraction = true.min() >= 0 and true.max() <= 1
    seen = np.concatenate([true, estimate[answered], [0, is_fraction]])
    return np.where(answered, errors, np.maximum(true - seen.min(), seen.max() - true))
