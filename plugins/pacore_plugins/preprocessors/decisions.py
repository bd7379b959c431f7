"""Steps after a classifier, which learn from its scores on cases that it has not seen."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Self

import attrs
import numpy as np

from pacore import (
    Array,
    Example,
    Features,
    InputError,
    Labels,
    Preprocessor,
    Rows,
    TrainingSet,
    between,
    class_key,
    fitted,
    gather,
    require_fitted,
)

_LEAST_PROBABILITY = 1e-7


@attrs.frozen(kw_only=True)
class _AfterClassifier(Preprocessor):
    per_pixel = True
    learns_from = Labels
    needs_held_out = True

    def samples(self) -> Iterator[Example]:
        """Scores that are mostly right, for `pacore check`."""
        classes, rows = ("other", getattr(self, "positive", "target")), Rows(frames=2, shape=(6, 8))
        truth = Labels(values=1 + np.arange(len(rows)) % 2, classes=classes, rows=rows)
        for seed in range(3):
            scores = np.random.default_rng(seed).normal(np.eye(2)[truth.values - 1])
            labels = attrs.evolve(truth, values=scores.argmax(axis=1) + 1, scores=scores)
            yield Example(inputs={"labels": labels}, truth=truth, group=str(seed))


@attrs.frozen(kw_only=True)
class Calibrate(_AfterClassifier):
    """Turns a classifier's scores into probabilities that mean what they say.

    It fits softmax(a × score + b) with one slope and an offset for each class, taking the
    logarithm of scores that are probabilities already. With two classes this is Platt's scaling.
    The probabilities hold for classes as common as they were in training. Each row keeps its class.
    """

    classes: tuple[str, ...] = fitted(default=())
    slope: float = fitted(default=1.0)
    #: `[class]`
    offsets: Array | None = fitted()

    def fit(self, examples: Iterable[Example]) -> Self:
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        training, totals = _training(examples, logarithm=True)
        scores, count = training.values.astype(float), len(training.classes)
        spread = float(np.std(scores - scores.mean(axis=1, keepdims=True))) or 1.0
        members = np.bincount(training.truth)
        weights = (totals / members)[training.truth, None] / totals.sum()
        # Platt's targets: a few rows that are all right do not prove a probability of 1.
        doubt = 1 / (members[training.truth, None] + 2)
        targets = np.where(
            np.eye(count, dtype=bool)[training.truth], 1 - doubt, doubt / (count - 1)
        )

        def loss(terms: Array) -> tuple[float, Array]:
            logs = log_softmax(terms[0] * scores / spread + terms[1:], axis=1)
            errors = weights * (np.exp(logs) - targets)
            slopes = np.r_[(errors * scores).sum() / spread, errors.sum(axis=0)]
            return -float((weights * targets * logs).sum()), slopes

        # A slope above 0 keeps the classifier's own order of the rows.
        bounds = [(1e-3, None), *[(None, None)] * count]
        terms = minimize(loss, np.r_[1, np.zeros(count)], jac=True, bounds=bounds).x
        slope = float(terms[0]) / spread
        return attrs.evolve(self, classes=training.classes, slope=slope, offsets=terms[1:])

    def __call__(self, labels: Labels) -> Labels:
        from scipy.special import softmax

        offsets, labels = require_fitted(self.offsets), labels.renumbered(self.classes)
        chances = softmax(self.slope * _scores(labels, logarithm=True) + offsets, axis=1)
        return attrs.evolve(labels, scores=np.nan_to_num(chances).astype(np.float32))


@attrs.frozen(kw_only=True)
class OperatingPoint(_AfterClassifier):
    """Calls a row positive above a cut-off that gives a wanted specificity or sensitivity.

    The cut-off is set on the training cases alone, so that on average new cases reach the wanted
    rate. Any other row takes the likeliest of the other classes. The scores are left as they are.
    """

    #: The class whose score is cut. `[evaluate] positive` sets it.
    positive: str = "positive"
    #: The share of negative rows to clear. It is 0.9 unless this or `sensitivity` is set.
    specificity: float | None = attrs.field(default=None, validator=between(0.01, 0.9999))
    #: The share of positive rows to find.
    sensitivity: float | None = attrs.field(default=None, validator=between(0.01, 0.9999))

    #: A row is positive if its score is above this.
    cutoff: float | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.specificity and self.sensitivity:
            raise InputError("it has both specificity and sensitivity. One decides the other.")

    def fit(self, examples: Iterable[Example]) -> Self:
        training, _ = _training(examples, logarithm=False)
        keys = [class_key(name) for name in training.classes]
        if class_key(self.positive) not in keys:
            raise InputError(
                "it must know which class to cut. Set positive in [evaluate] to one of: "
                f"{', '.join(training.classes)}."
            )
        column = keys.index(class_key(self.positive))
        scores, is_positive = training.values[:, column].astype(float), training.truth == column
        if self.sensitivity:
            lowest = -_covering(-scores[is_positive], self.sensitivity, "positive")
            return attrs.evolve(self, cutoff=float(np.nextafter(lowest, -np.inf)))
        cutoff = _covering(scores[~is_positive], self.specificity or 0.9, "negative")
        return attrs.evolve(self, cutoff=cutoff)

    def __call__(self, labels: Labels) -> Labels:
        cutoff, number = require_fitted(self.cutoff), labels.number(self.positive)
        scores = _scores(labels, logarithm=False)
        others = np.where(np.arange(len(labels.classes)) == number - 1, -np.inf, scores)
        values = np.where(scores[:, number - 1] > cutoff, number, others.argmax(axis=1) + 1)
        values = np.where(np.isnan(scores).any(axis=1), 0, values)
        return attrs.evolve(labels, values=values.astype(labels.values.dtype))


def _covering(scores: Array, share: float, side: str) -> float:
    """The score that a new row like these stays at or below, with at least this chance.

    A new row is as likely to take any of the n + 1 ranks among n others.
    """
    rank = math.ceil(share * (len(scores) + 1) - 1e-9)
    if rank > len(scores):
        raise InputError(
            f"a rate of {share:g} needs {math.ceil(share / (1 - share) - 1e-9)} {side} training "
            f"rows, and there are {len(scores)}. Add cases, or ask for a lower rate."
        )
    return float(np.sort(scores)[rank - 1])


def _scores(labels: Labels, *, logarithm: bool) -> Array:
    """`[row, class]`, NaN where there is no answer."""
    if labels.scores is None:
        raise InputError("the classifier before it gives no scores. Choose one that does.")
    scores = labels.scores.astype(float)
    if (chances := labels.probabilities) is not None:
        scores = chances.astype(float)
        scores = np.log(np.maximum(scores, _LEAST_PROBABILITY)) if logarithm else scores
    # A class that the classifier never met is as unlikely as its least likely one.
    least = np.where(np.isneginf(scores), np.inf, scores).min(axis=1, keepdims=True)
    return np.where(labels.values[:, None] > 0, np.maximum(scores, least), np.nan)


def _training(examples: Iterable[Example], *, logarithm: bool) -> tuple[TrainingSet, Array]:
    """A sample of the scores with a column for each of its classes, and each class's full size."""
    totals = Counter[str]()

    def scored() -> Iterator[Example]:
        for example in examples:
            if isinstance(truth := example.truth, Labels):
                labels = example.inputs["labels"].renumbered(truth.classes)
                sizes = labels.confusion(truth)[:, 1:].sum(axis=1)
                totals.update(dict(zip(truth.classes, sizes.tolist(), strict=True)))
                values = _scores(labels, logarithm=logarithm)
                rows = Features(values=values, names=truth.classes)
                yield attrs.evolve(example, inputs={"features": rows})

    training = gather(scored(), Labels)
    columns = [training.names.index(name) for name in training.classes]
    training = attrs.evolve(training, values=training.values[:, columns])
    return training, np.array([totals[name] for name in training.classes])
