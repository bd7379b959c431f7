"""Intervals and paired tests. Both resample whole groups, since pixels are not independent."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, TypeAlias

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.evaluation.samples import Sample, stack

Scorer: TypeAlias = Callable[[Any, Any], float]

SEED = 0
_RESAMPLES = 400
_SWAPS = 1024


def _tolerant(scorer: Scorer, pair: tuple[Any, Any]) -> float:
    """A resample may lack a class, which a metric's author need not foresee."""
    try:
        return scorer(*pair)
    except (ArithmeticError, ValueError):
        return np.nan


def intervals(
    scorers: Sequence[Scorer], sample: Sample, values: Sequence[float]
) -> list[tuple[float, float]]:
    """A 95% interval around each scorer's value; NaN with fewer than two groups.

    This is the percentile bootstrap, widened for few groups as in Hesterberg, The American
    Statistician 69(4), 2015.
    """
    from scipy.special import ndtr, stdtrit

    _, group = np.unique(sample.groups, return_inverse=True)
    count = group.max() + 1
    if count < 2:
        return [(np.nan, np.nan)] * len(scorers)
    draws = np.random.default_rng(SEED).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    distinct, which = np.unique(draws, axis=0, return_inverse=True)
    rows = np.arange(len(group))
    pairs = (sample.select(np.repeat(rows, times[group])).pair() for times in distinct)
    scores = np.array([[_tolerant(scorer, pair) for scorer in scorers] for pair in pairs])[
        which.reshape(-1)
    ]
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    bounds = []
    for column, value in zip(scores.T, values, strict=True):
        defined = column[np.isfinite(column)]
        low, high = np.quantile(defined, [tail, 1 - tail]) if defined.size else (np.nan, np.nan)
        # A count grows with the rows, so a thinned sample says nothing of its spread.
        if abs(value - np.clip(value, low, high)) > max(high - low, 0.05 * abs(value), 0.05):
            low = high = np.nan
        bounds.append((float(np.minimum(low, value)), float(np.maximum(high, value))))
    return bounds


def with_exact_bound(
    scorer: Scorer, sample: Sample, bounds: tuple[float, float]
) -> tuple[float, float]:
    """Five of five does not prove a share of 1, though every resample says so.

    Such an interval becomes Clopper and Pearson's, for the groups that count towards the share.
    """
    if bounds not in ((0, 0), (1, 1)):
        return bounds
    groups = np.unique(sample.groups)
    alone = [_tolerant(scorer, sample.select(sample.groups == group).pair()) for group in groups]
    limit = 0.025 ** (1 / int(np.isfinite(alone).sum() or len(groups)))
    return (limit, 1) if bounds[0] else (0, 1 - limit)


def paired_p_value(scorer: Scorer, first: Sample, second: Sample) -> float:
    """The chance of so large a difference if the two methods could trade places in any group."""
    both = _together(first, second)
    _, group = np.unique(both.groups, return_inverse=True)
    count = group.max() + 1
    is_first = np.arange(len(group)) < len(first.groups)
    # Swapping every group gives the same difference, so the first may stay.
    if 2 ** (int(count) - 1) <= _SWAPS:
        swaps = np.array([(False, *rest) for rest in product([False, True], repeat=count - 1)])
    else:
        swaps = np.random.default_rng(SEED).random((_SWAPS, count)) < 0.5
        swaps[0] = False

    def difference(swap: Array) -> float:
        side = is_first ^ swap[group]
        return abs(
            _tolerant(scorer, both.select(side).pair())
            - _tolerant(scorer, both.select(~side).pair())
        )

    differences = np.array([difference(swap) for swap in swaps])
    return float(np.mean(~(differences < differences[0] - 1e-12)))


def _together(first: Sample, second: Sample) -> Sample:
    groups = np.concatenate([first.groups, second.groups])
    if first.truth is None:
        return Sample(
            predicted=stack([first.predicted, second.predicted]), truth=None, groups=groups
        )
    both = Sample.of([(first.predicted, first.truth), (second.predicted, second.truth)], [0, 0])
    return attrs.evolve(both, groups=groups)


def holm(p_values: Sequence[float]) -> Array:
    """P-values corrected for their number, by Holm's method."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return corrected
