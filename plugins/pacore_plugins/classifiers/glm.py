"""Logistic regression."""

from typing import Any

import attrs

from pacore import Array, TrainingSet, fitted, require_fitted
from pacore_plugins.common.learning.choosing import Learned, learned_or_between
from pacore_plugins.common.learning.scikit_trained import (
    ScikitTrained,
    output_count,
    probabilities,
    steady_training,
)


@attrs.frozen(kw_only=True)
class Glm(ScikitTrained):
    """A generalised linear model: logistic regression with a ridge penalty.

    The ridge keeps it stable when features repeat each other. Its scores are probabilities; with
    `balanced`, they are those of a population in which all classes are equally common.

    Alqasemi et al., Journal of Biomedical Optics 17(12), 2012.
    """

    cheap = True

    #: The weight of the penalty on the squared coefficients. `"learned"` chooses it on held-out
    #: training groups.
    ridge: float | Learned = attrs.field(default=1.0, validator=learned_or_between(1e-9, 1e9))
    #: Give every class the same weight in training, however rare it is.
    balanced: bool = True

    #: `[feature, output]`
    weights: Array | None = fitted()
    #: `[output]`
    offsets: Array | None = fitted()

    def candidates(self, training: TrainingSet) -> tuple[float, ...]:
        return (1000, 300, 100, 30, 10, 3, 1, 0.1, 0.01) if self.ridge == "learned" else ()

    def train(self, values: Array, truth: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        from sklearn.linear_model import LogisticRegression

        weighting = "balanced" if self.balanced else None
        cost = 1 / self.settled(self.ridge)
        model = LogisticRegression(C=cost, class_weight=weighting, max_iter=1000)
        with steady_training("glm stopped before it had converged. Raise its ridge."):
            model.fit(values, truth)
        return {"weights": model.coef_.T, "offsets": model.intercept_}

    def state_shapes(self, features: int, classes: int) -> dict[str, tuple[int | None, ...]]:
        outputs = output_count(self.classes)
        return {"weights": (features, outputs), "offsets": (outputs,)}

    def scores(self, values: Array) -> Array:
        return probabilities(values @ require_fitted(self.weights) + self.offsets)
