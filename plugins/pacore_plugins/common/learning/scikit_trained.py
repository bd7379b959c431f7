"""What the classifiers that scikit-learn trains have in common."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import numpy as np

from pacore import Array, TrainingSet, between, fitted, note, require_fitted, serial_libraries
from pacore_plugins.common.learning.layout import damaged, require_state
from pacore_plugins.common.learning.rowwise import softmax
from pacore_plugins.common.learning.scaling import Scaling
from pacore_plugins.common.learning.supervised import Supervised, best


@attrs.frozen(kw_only=True)
class ScikitTrained(Supervised):
    """Learns from a bounded sample of scaled rows."""

    #: At most this many rows of each class are drawn for training.
    max_rows: int = attrs.field(default=5000, validator=between(1, 10_000_000))
    #: Scale the features to unit spread first. After the step `standardize`, it changes nothing.
    standardize: bool = True

    scaling: Scaling | None = fitted()

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.layout is None:
            return
        if len(self.classes) < 2:
            raise damaged("classes")
        if self.standardize:
            require_state(require_fitted(self.scaling), means=(len(self.layout),))

    @abstractmethod
    def train(self, values: Array, truth: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        """The learned fields, from scaled rows. `truth` indexes `classes`."""

    @abstractmethod
    def scores(self, values: Array) -> Array:
        """`[row, class]` for scaled rows."""

    @property
    def rows_per_class(self) -> int:
        return self.max_rows

    def learn(self, training: TrainingSet) -> dict[str, Any]:
        scaling = Scaling.of(training.values) if self.standardize else None
        values = scaled(training.values.astype(np.float64), scaling)
        return {"scaling": scaling, **self.train(values, training.truth, training.classes)}

    def answer(self, values: Array) -> tuple[Array, Array]:
        return best(self.scores(scaled(values, self.scaling)))


def scaled(values: Array, scaling: Scaling | None) -> Array:
    return values if scaling is None else scaling(values)


def output_count(classes: tuple[str, ...]) -> int:
    """Two classes share one output: the log odds of the second."""
    return 1 if len(classes) == 2 else len(classes)


def probabilities(log_odds: Array) -> Array:
    """`[row, class]` from `[row, output]`."""
    if log_odds.shape[1] == 1:
        log_odds = np.hstack([np.zeros_like(log_odds), log_odds])
    return softmax(log_odds)


@contextmanager
def steady_training(unfinished: str | None = None) -> Iterator[None]:
    """Train on one thread, so that the numbers do not depend on the machine's cores.

    `unfinished` is noted if the optimiser stops at its limit. Import the estimator first: only
    the libraries that are loaded can be limited.
    """
    from sklearn.exceptions import ConvergenceWarning

    with serial_libraries(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    for warning in caught:
        if not issubclass(warning.category, ConvergenceWarning):
            note(f"scikit-learn: {warning.message}")
        elif unfinished:
            note(unfinished)
