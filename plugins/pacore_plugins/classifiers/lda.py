"""Linear discriminant analysis."""

from typing import Any

import attrs
import numpy as np

from pacore import Array, TrainingSet, between, fitted, require_fitted, require_memory
from pacore_plugins.common.learning.rowwise import softmax
from pacore_plugins.common.learning.supervised import Supervised, best


@attrs.frozen(kw_only=True)
class Lda(Supervised):
    """Names each row by linear discriminant analysis: Gaussian classes with one covariance.

    Scores are probabilities. All classes count as equally likely beforehand, since a class's
    number of pixels says only how large its training targets were.
    """

    #: How far the covariance is drawn towards its diagonal, so that it can be inverted.
    shrinkage: float = attrs.field(default=1e-3, validator=between(0, 1))

    #: `[feature, class]`
    weights: Array | None = fitted()
    #: `[class]`
    offsets: Array | None = fitted()

    def state_shapes(self, features: int, classes: int) -> dict[str, tuple[int | None, ...]]:
        return {"weights": (features, classes), "offsets": (classes,)}

    def learn(self, training: TrainingSet) -> dict[str, Any]:
        count = len(training.names)
        require_memory(48.0 * count**2, f"The covariance of {count:,} features")
        origin = training.values.mean(axis=0, dtype=np.float64)
        centred = training.values - origin
        scale = np.where(np.ptp(centred, axis=0) > 0, centred.std(axis=0), 1)
        values = centred / scale
        means = np.array([values[training.truth == k].mean(0) for k in np.unique(training.truth)])
        within = values - means[training.truth]
        covariance = within.T @ within / len(within)
        # The last term keeps a feature that is constant within each class.
        diagonal = self.shrinkage * np.diag(covariance) + 1e-10
        slopes = np.linalg.solve((1 - self.shrinkage) * covariance + np.diag(diagonal), means.T)
        weights = slopes / scale[:, None]
        offsets = -np.einsum("kf,fk->k", means, slopes) / 2 - origin @ weights
        return {"weights": weights, "offsets": offsets}

    def answer(self, values: Array) -> tuple[Array, Array]:
        logits = values @ require_fitted(self.weights) + require_fitted(self.offsets)
        return best(softmax(logits))
