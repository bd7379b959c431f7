"""What the classifiers that learn from labelled rows have in common."""

import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import attrs
import numpy as np

from pacore import (
    Array,
    Classifier,
    Example,
    Features,
    InputError,
    Labels,
    between,
    fitted,
    gather,
    note,
    require_fitted,
)
from pacore_plugins.feature_layout import FeatureLayout, require_state
from pacore_plugins.scaling import Scaling


@attrs.frozen(kw_only=True)
class ScoringClassifier(Classifier):
    """Scores every class for a block of rows at a time, and names the highest."""

    #: At most this many rows of each class are drawn for training.
    max_rows: int = attrs.field(default=5000, validator=between(1, 10_000_000))
    #: Scale the features to unit spread first. After the step `standardize`, it changes nothing.
    standardize: bool = True

    layout: FeatureLayout | None = fitted()
    classes: tuple[str, ...] = fitted(default=())
    scaling: Scaling | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.layout is None:
            return
        if len(self.classes) < 2:
            raise damaged("classes")
        if self.standardize:
            require_state(require_fitted(self.scaling), means=(len(self.layout),))
        self._check_state(len(self.layout))

    @abstractmethod
    def _learn(self, values: Array, truth: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        """The values of the subclass's `fitted()` fields. `truth` indexes `classes`."""

    @abstractmethod
    def _check_state(self, features: int) -> None:
        """Refuse fitted fields that do not fit each other."""

    @abstractmethod
    def _scores(self, values: Array) -> Array:
        """`[row, class]` for finite rows."""

    def _decide(self, values: Array) -> tuple[Array, Array]:
        """The index of each row's class, or -1 for none, and its scores."""
        scores = self._scores(values)
        return scores.argmax(axis=1), scores

    @property
    def _block_rows(self) -> int:
        """Few enough for the work on a block to stay in the processor's cache."""
        return 2048

    @property
    def per_pixel(self) -> bool:
        return True

    def fit(self, examples: Iterable[Example]) -> Self:
        training = gather(examples, Labels, max_rows=self.max_rows)
        scaling = Scaling.of(training.values) if self.standardize else None
        values = _scaled(training.values, scaling)
        state = self._learn(values, training.truth, training.classes)
        layout = FeatureLayout.of(training)
        return attrs.evolve(self, layout=layout, classes=training.classes, scaling=scaling, **state)

    def __call__(self, features: Features) -> Labels:
        values = require_fitted(self.layout).values(features)
        numbers = np.zeros(len(values), np.min_scalar_type(len(self.classes)))
        scores = np.full((len(values), len(self.classes)), np.nan)
        usable = np.flatnonzero(np.isfinite(values).all(axis=1))
        for start in range(0, len(usable), self._block_rows):
            rows = usable[start : start + self._block_rows]
            winners, scores[rows] = self._decide(_scaled(values[rows], self.scaling))
            numbers[rows] = winners + 1
        numbers[np.isnan(scores).any(axis=1)] = 0
        return Labels(values=numbers, classes=self.classes, scores=scores, rows=features.rows)


def _scaled(values: Array, scaling: Scaling | None) -> Array:
    values = values.astype(np.float64, copy=False)
    return values if scaling is None else scaling(values)


def damaged(part: str) -> InputError:
    return InputError(f"The model is damaged: its {part} do not fit. Train it again.")


def output_count(classes: tuple[str, ...]) -> int:
    """Two classes share one output: the log odds of the second."""
    return 1 if len(classes) == 2 else len(classes)


def probabilities(log_odds: Array) -> Array:
    """`[row, class]` from `[row, output]`."""
    if log_odds.shape[1] == 1:
        log_odds = np.hstack([np.zeros_like(log_odds), log_odds])
    odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True), dtype=np.float64)
    shares: Array = odds / odds.sum(axis=1, keepdims=True)
    return shares


@contextmanager
def steady_training(unfinished: str | None = None) -> Iterator[None]:
    """Train on one thread, so that the numbers do not depend on the machine's cores.

    `unfinished` is noted if the optimiser stops at its limit. Import the estimator first: only
    the libraries that are loaded can be limited.
    """
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for warning in caught:
        if not issubclass(warning.category, ConvergenceWarning):
            note(f"scikit-learn: {warning.message}")
        elif unfinished:
            note(unfinished)
