"""Intervals and paired tests. Both resample whole groups, since pixels are not independent."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.tables import Estimates, Labels
from pacore.evaluation.samples import Answers, Sample

Scorer: TypeAlias = Callable[[Any, Any], float]

SEED = 0
_RESAMPLES = 400


def tolerant(scorer: Scorer, pair: tuple[Any, Any]) -> float:
    """A resample may lack a class, which a metric's author need not foresee."""
    try:
        return scorer(*pair)
    except (ArithmeticError, ValueError):
        return np.nan


def bootstrap(
    statistic: Callable[[Array], Sequence[float]], groups: Array, *, shares: bool = False
) -> Array:
    """`[value, (low, high)]`: 95% intervals of what `statistic` gives for some rows.

    This is the percentile bootstrap, widened for few groups as in Hesterberg, The American
    Statistician 69(4), 2015. With fewer than two groups the ends are NaN.

    A share that came out near 1 by luck also varies too little between resamples. So with `shares`,
    a value between 0 and 1 gets Wilson's interval, for as many outcomes as would vary that much.
    """
    from scipy.special import ndtr, stdtrit

    _, group = np.unique(groups, return_inverse=True)
    count, rows = group.max() + 1, np.arange(len(group))
    found = statistic(rows)
    if count < 2:
        return np.full((len(found), 2), np.nan)

    @cache  # Few groups give the same draw many times.
    def drawn(times: bytes) -> Sequence[float]:
        return statistic(np.repeat(rows, np.frombuffer(times, np.uint8)[group]))

    random, chances = np.random.default_rng(SEED), np.full(count, 1 / count)
    draws = (random.multinomial(count, chances).astype(np.uint8) for _ in range(_RESAMPLES))
    resampled = np.array([drawn(times.tobytes()) for times in draws])
    deviations = np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.975)

    def ends(value: float, others: Array) -> Any:
        if not (others := others[np.isfinite(others)]).size:
            return np.nan, np.nan
        if shares and 0 < value < 1 and 0 <= others.min() <= others.max() <= 1:
            # A few groups may all score alike by chance.
            outcomes = value * (1 - value) / others.var() if np.ptp(others) > 1e-12 else count
            return wilson(value, outcomes, deviations)
        return np.quantile(others, ndtr([-deviations, deviations]))

    return np.array(list(map(ends, found, resampled.T)))


def wilson(share: Any, count: Any, deviations: float = 1.96) -> tuple[Any, Any]:
    """Wilson's interval for a share of so many independent outcomes; by default that of 95%."""
    added = deviations**2 / count
    reach = np.sqrt(added * share * (1 - share) + added**2 / 4)
    return (share + added / 2 - reach) / (1 + added), (share + added / 2 + reach) / (1 + added)


def intervals(scorers: Sequence[Scorer], sample: Sample, *, shares: bool = False) -> Array:
    """`[scorer, (low, high)]`"""

    def scores(rows: Array) -> list[float]:
        pair = sample.select(rows).pair()
        return [tolerant(scorer, pair) for scorer in scorers]

    return bootstrap(scores, sample.groups, shares=shares)


def difference_interval(scorer: Scorer, first: Sample, second: Sample) -> tuple[float, float]:
    """Of the first method's score less the second's, with the same groups drawn for both."""

    def difference(rows: Array) -> list[float]:
        one = first.select(rows[rows < len(first)])
        other = second.select(rows[rows >= len(first)] - len(first))
        return [tolerant(scorer, one.pair()) - tolerant(scorer, other.pair())]

    low, high = bootstrap(difference, np.r_[first.groups, second.groups])[0].tolist()
    return low, high


def exact_interval(scorer: Scorer, sample: Sample, share: float) -> tuple[float, float]:
    """Clopper and Pearson's, for a share of 0 or 1, over the groups that count towards it.

    Five of five does not prove a share of 1, though every resample says so. An AUC rests on the
    rarer class: if losing one group costs a third of the score, it is as sure as three of three.
    """
    groups = np.unique(sample.groups)
    alone = [tolerant(scorer, sample.select(sample.groups == group).pair()) for group in groups]
    weight = 1 / (np.isfinite(alone).sum() or len(groups))
    predicted, truth = sample.pair()
    for first in np.unique(truth.values, return_index=True)[1]:
        values = predicted.values * (sample.groups != sample.groups[first])
        without = tolerant(scorer, (attrs.evolve(predicted, values=values), truth))
        weight = np.fmax(weight, abs(without - share))
    limit = float(0.025**weight)
    return (limit, 1) if share else (0, 1 - limit)


def paired_p_value(scorer: Scorer, first: Sample, second: Sample, swaps: int = 1024) -> float:
    """The chance of so large a difference if the two methods could trade places in any group."""
    from scipy.stats import permutation_test

    both = Sample.join(_on_one_scale(scorer, [first, second]))
    names, group = np.unique(both.groups, return_inverse=True)
    is_first = np.arange(len(both)) < len(first)
    if len(names) < 2:
        return 1.0

    @cache
    def gap(swapped: bytes) -> float:
        side = is_first ^ np.frombuffer(swapped, bool)[group]
        one, other = (tolerant(scorer, both.select(rows).pair()) for rows in (side, ~side))
        return float(np.nan_to_num(round(abs(one - other), 12), nan=1e300))

    return float(
        permutation_test(
            (np.zeros(len(names)), np.ones(len(names))),
            # Swapping every group gives the same gap, so the first may stay.
            lambda swapped, _: gap((swapped != swapped[0]).tobytes()),
            permutation_type="samples",
            alternative="greater",
            n_resamples=swaps,
            batch=64,
            rng=SEED,
        ).pvalue
    )


def _on_one_scale(scorer: Scorer, samples: Sequence[Sample]) -> Sequence[Sample]:
    """The same answers in a form whose rows can be mixed, and that scores as they do.

    One method's margins would otherwise outrank all of another's probabilities in an AUC.
    """
    scores = [tolerant(scorer, each.pair()) for each in samples]
    for form in (_as_ranks, _as_probabilities):
        changed = [attrs.evolve(each, predicted=form(each.predicted)) for each in samples]
        if np.allclose([tolerant(scorer, each.pair()) for each in changed], scores, 1e-9, 0):
            return changed
    return samples


def _as_ranks(answers: Answers) -> Answers:
    from scipy.stats import rankdata

    def ranks(values: Array) -> Array:
        return np.asarray(rankdata(values, axis=0, nan_policy="omit") / len(values))

    if isinstance(answers, Estimates):
        return attrs.evolve(answers, values=ranks(answers.values))
    return attrs.evolve(
        answers, scores=ranks(_sure(answers) if answers.scores is None else answers.scores)
    )


def _as_probabilities(answers: Answers) -> Answers:
    if isinstance(answers, Estimates) or answers.probabilities is not None:
        return answers
    return attrs.evolve(answers, scores=_sure(answers))


def _sure(labels: Labels) -> Array:
    """`[row, class]`: 1 for each row's own class."""
    return np.eye(len(labels.classes) + 1)[labels.values, 1:]


def holm(p_values: Sequence[float]) -> Array:
    """P-values corrected for their number, by Holm's method."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return corrected
