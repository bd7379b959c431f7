"""Classifiers whose log probabilities are linear in the features."""

import attrs
import numpy as np

from pacore import Array, fitted, require_fitted, require_memory
from pacore_plugins.common.learning.rowwise import softmax
from pacore_plugins.common.learning.supervised import Supervised, best

SHRINKAGES = (0.9, 0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4)


@attrs.frozen(kw_only=True)
class Discriminant(Supervised):
    """Its scores are probabilities."""

    cheap = True

    #: `[feature, class]`
    weights: Array | None = fitted()
    #: `[class]`
    offsets: Array | None = fitted()

    def state_shapes(self, features: int, classes: int) -> dict[str, tuple[int | None, ...]]:
        return {"weights": (features, classes), "offsets": (classes,)}

    def answer(self, values: Array) -> tuple[Array, Array]:
        logits = values @ require_fitted(self.weights) + require_fitted(self.offsets)
        return best(softmax(logits))


def fisher(
    values: Array, truth: Array, shrinkage: float, unseen: Array | float = 0
) -> tuple[Array, Array]:
    """The weights and offsets of equally likely Gaussian classes with one covariance.

    `unseen[feature]` is a standard deviation that is added to the one in the rows.
    """
    count = values.shape[1]
    require_memory(48.0 * count**2, f"The covariance of {count:,} features")
    origin = values.mean(axis=0, dtype=np.float64)
    centred = values - origin
    scale = np.where(np.ptp(centred, axis=0) > 0, centred.std(axis=0), 1)
    values = centred / scale
    means = np.array([values[truth == k].mean(0) for k in np.unique(truth)])
    within = values - means[truth]
    covariance = within.T @ within / len(within)
    # The last term keeps a feature that is constant within each class.
    diagonal = shrinkage * np.diag(covariance) + (unseen / scale) ** 2 + 1e-10
    slopes = np.linalg.solve((1 - shrinkage) * covariance + np.diag(diagonal), means.T)
    weights = slopes / scale[:, None]
    return weights, -np.einsum("kf,fk->k", means, slopes) / 2 - origin @ weights
