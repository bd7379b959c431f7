"""What the classifiers that learn from labelled rows share."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import attrs
import numpy as np

from pacore import (
    Array,
    Classifier,
    Example,
    Features,
    Labels,
    TrainingSet,
    fitted,
    gather,
    require_fitted,
)
from pacore_plugins.common.learning.choosing import Learned, choose
from pacore_plugins.common.learning.layout import FeatureLayout, require_state
from pacore_plugins.common.learning.rowwise import answer_rows


@attrs.frozen(kw_only=True)
class Supervised(Classifier):
    """Names each finite row after its best score."""

    layout: FeatureLayout | None = fitted()
    classes: tuple[str, ...] = fitted(default=())
    #: The value that training chose for the parameter that is `"learned"`.
    chosen: float | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.layout is not None:
            require_state(self, **self.state_shapes(len(self.layout), len(self.classes)))

    @abstractmethod
    def state_shapes(self, features: int, classes: int) -> dict[str, tuple[int | None, ...]]:
        """The shape that each learned array must have."""

    @abstractmethod
    def learn(self, training: TrainingSet) -> dict[str, Any]:
        """The learned fields, by name."""

    @abstractmethod
    def answer(self, values: Array) -> tuple[Array, Array]:
        """The label (0 for none) and the scores of finite rows."""

    def candidates(self, training: TrainingSet) -> tuple[float, ...]:
        """The values to try for a parameter that is `"learned"`, the most cautious first."""
        return ()

    def settled(self, parameter: float | Learned) -> float:
        return require_fitted(self.chosen) if parameter == "learned" else parameter

    def losses(self, rows: TrainingSet) -> Array:
        """`[row]`: what a candidate is judged by. For probabilities it is the Brier score."""
        scores = self.answer(rows.values.astype(np.float64))[1]
        squares: Array = np.square(scores - np.eye(len(self.classes))[rows.truth]).sum(axis=1)
        return squares

    @property
    def rows_per_class(self) -> int:
        return 20_000

    @property
    def block_rows(self) -> int:
        """Few enough for the work on them to stay in the processor's cache."""
        return 2048

    @property
    def per_pixel(self) -> bool:
        return True

    def fit(self, examples: Iterable[Example]) -> Self:
        training = gather(examples, Labels, max_rows=self.rows_per_class)
        if not (candidates := self.candidates(training)):
            return self.trained(None, training)
        chosen = choose(
            candidates, training, lambda each, known, new: self.trained(each, known).losses(new)
        )
        return self.trained(chosen, training)

    def trained(self, chosen: float | None, training: TrainingSet) -> Self:
        stage, layout = attrs.evolve(self, chosen=chosen), FeatureLayout.of(training)
        return attrs.evolve(stage, layout=layout, classes=training.classes, **stage.learn(training))

    def __call__(self, features: Features) -> Labels:
        values, usable = require_fitted(self.layout).values(features)
        labels = np.zeros(len(values), np.min_scalar_type(len(self.classes)))
        scores = np.zeros((len(values), len(self.classes)), np.float32)
        answer_rows(
            lambda block: self.answer(block.astype(np.float64)),
            values,
            usable,
            (labels, scores),
            self.block_rows,
        )
        return Labels(values=labels, classes=self.classes, scores=scores, rows=features.rows)


def best(scores: Array) -> tuple[Array, Array]:
    """The answer that names every row after its highest score."""
    return scores.argmax(axis=1) + 1, scores
