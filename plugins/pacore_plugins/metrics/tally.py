"""Predicted classes counted against the truth, for the metrics on labels."""

from collections.abc import Callable

import attrs
import numpy as np

from pacore import Array, InputError, Labels


def require_same_rows(predicted: Array, truth: Array) -> None:
    """Refuse to score two tables that do not line up."""
    if len(predicted) != len(truth):
        raise InputError(
            f"there are {len(predicted)} predicted rows and {len(truth)} true ones. "
            "Give the truth on the rows of the prediction."
        )


def aligned(predicted: Labels, truth: Labels) -> tuple[Labels, Labels]:
    """Both under one list of classes, so that a class the truth lacks is still an answer."""
    require_same_rows(predicted.values, truth.values)
    if predicted.classes == truth.classes:
        return predicted, truth
    # A name takes its first place in the list, and its repeat stays empty.
    classes = truth.classes + predicted.classes
    return predicted.renumbered(classes), truth.renumbered(classes)


@attrs.frozen(kw_only=True)
class Tally:
    """Each class against the rest, as `[class]`. An unanswered row is on the wrong side."""

    hits: Array
    misses: Array
    false_alarms: Array
    rejections: Array


def share(right: Array, wrong: Array) -> Array:
    """The share that is right; NaN where there is nothing to count."""
    with np.errstate(invalid="ignore"):
        shares: Array = right / (right + wrong)
    return shares


def one_against_rest(
    score: Callable[[Tally], Array], predicted: Labels, truth: Labels, positive: str | None
) -> float:
    """The score of the `positive` class, or else the mean over the classes that occur."""
    predicted, truth = aligned(predicted, truth)
    counts = predicted.confusion(truth)
    unanswered, answers, members = counts[:, 0], counts[:, 1:], counts.sum(axis=1)
    hits = answers.diagonal()
    false_alarms = answers.sum(axis=0) - hits + unanswered.sum() - unanswered
    tally = Tally(
        hits=hits,
        misses=members - hits,
        false_alarms=false_alarms,
        rejections=members.sum() - members - false_alarms,
    )
    scores = score(tally)
    if positive is not None:
        return float(scores[truth.number(positive) - 1])
    scores = scores[members > 0]
    # Leaving out a class that is never predicted would reward ignoring it.
    return np.nan if np.isnan(scores).all() else float(np.nansum(scores) / len(scores))
