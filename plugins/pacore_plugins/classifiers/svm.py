"""A support vector machine."""

import math
from itertools import pairwise
from typing import Any, Literal

import attrs
import numpy as np

from pacore import Array, TrainingSet, between, fitted, require_fitted
from pacore_plugins.common.learning.choosing import Learned, learned_or_between
from pacore_plugins.common.learning.layout import damaged, require_state
from pacore_plugins.common.learning.rowwise import squared_distances
from pacore_plugins.common.learning.scikit_trained import ScikitTrained, steady_training

_KERNEL_BLOCK_VALUES = 2**16
_MAX_ITERATIONS = 2_000_000


@attrs.frozen(kw_only=True)
class Svm(ScikitTrained):
    """A support vector machine, by default with a cubic polynomial kernel.

    With two classes, a score is the signed margin, and the decision falls at 0. With more, every
    pair of classes votes, and the margins break ties.

    Alqasemi et al., Journal of Biomedical Optics 17(12), 2012.
    """

    #: At most this many rows of each class are drawn for training.
    max_rows: int = attrs.field(default=2000, validator=between(1, 10_000_000))
    #: `polynomial` is (gamma x·y + coef0)^degree, and `rbf` is exp(−gamma |x − y|²).
    kernel: Literal["polynomial", "rbf", "linear"] = "polynomial"
    #: The polynomial's degree.
    degree: int = attrs.field(default=3, validator=between(1, 10))
    #: The polynomial's constant, which lets its lower powers in.
    coef0: float = attrs.field(default=1.0, validator=between(0, 1e6))
    #: The kernel's scale. By default, 1 over the summed variance of the features.
    gamma: float | None = attrs.field(default=None, validator=between(1e-12, 1e12))
    #: The cost of a training row inside the margin, often called C. By default, 1 over the kernel
    #: of a typical row with itself, which keeps the margin soft enough for `balanced` to act.
    #: `"learned"` chooses a multiple of that on held-out training groups.
    cost: float | Learned | None = attrs.field(
        default=None, validator=learned_or_between(1e-9, 1e9)
    )
    #: Give every class the same weight in training, however rare it is.
    balanced: bool = True

    #: `[vector, feature]`, class by class.
    vectors: Array | None = fitted()
    #: `[class]`: how many of the vectors belong to each.
    counts: Array | None = fitted()
    #: `[vector, rival]`: a vector's weight against each other class, in their order.
    weights: Array | None = fitted()
    #: `[pair]`, in the order (0, 1), (0, 2), ... A positive margin favours the first.
    offsets: Array | None = fitted()
    fitted_gamma: float | None = fitted()

    def candidates(self, training: TrainingSet) -> tuple[float, ...]:
        return (0.1, 0.3, 1, 3, 10, 100, 1000) if self.cost == "learned" else ()

    def losses(self, rows: TrainingSet) -> Array:
        wrong: Array = self.answer(rows.values.astype(np.float64))[0] != rows.truth + 1
        return wrong

    def train(self, values: Array, truth: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        from sklearn.svm import SVC

        variance = float(values.var(axis=0).sum()) or 1
        gamma = self.gamma or 1 / variance
        typical = {"polynomial": (gamma * variance + self.coef0) ** self.degree, "linear": variance}
        usual = 1 / typical.get(self.kernel, 1)
        model = SVC(
            kernel=self.kernel.removesuffix("nomial"),
            degree=self.degree,
            coef0=self.coef0,
            gamma=gamma,
            C=usual * self.settled(self.cost) if self.cost == "learned" else self.cost or usual,
            class_weight="balanced" if self.balanced else None,
            max_iter=_MAX_ITERATIONS,
        )
        with steady_training("svm stopped before it had converged. Lower its cost or degree."):
            model.fit(values, truth)
        # scikit-learn turns the margin round when there are two classes.
        sign = -1 if len(classes) == 2 else 1
        return {
            "vectors": model.support_vectors_,
            "counts": model.n_support_,
            "weights": sign * model.dual_coef_.T,
            "offsets": sign * model.intercept_,
            "fitted_gamma": gamma,
        }

    def state_shapes(self, features: int, classes: int) -> dict[str, tuple[int | None, ...]]:
        require_state(self, counts=(classes,), offsets=(math.comb(classes, 2),), fitted_gamma=())
        counts = require_fitted(self.counts)
        if counts.dtype.kind == "f" or counts.min() < 0:
            raise damaged("counts")
        total = int(counts.sum())
        return {"vectors": (total, features), "weights": (total, classes - 1)}

    @property
    def block_rows(self) -> int:
        return max(32, min(1024, _KERNEL_BLOCK_VALUES // int(require_fitted(self.counts).max())))

    def scores(self, values: Array) -> Array:
        vectors, weights = require_fitted(self.vectors), require_fitted(self.weights)
        spans = pairwise([0, *np.cumsum(require_fitted(self.counts))])
        # [class, rival, row]
        pulls = np.stack([weights[a:b].T @ self._kernel(vectors[a:b], values) for a, b in spans])
        first, second = np.triu_indices(len(self.classes), 1)
        margins = (pulls[first, second - 1] + pulls[second, first]).T + require_fitted(self.offsets)
        if len(self.classes) == 2:
            return np.hstack([margins, -margins])
        members = np.eye(len(self.classes))
        sides = members[first] - members[second]
        votes = (margins >= 0) @ sides + members[second].sum(axis=0)
        total = margins @ sides
        # Squeezed to under a third of a vote, the margins can only break ties.
        scores: Array = votes + total / (3 * (np.abs(total) + 1))
        return scores

    def _kernel(self, vectors: Array, values: Array) -> Array:
        """`[vector, row]`"""
        gamma = require_fitted(self.fitted_gamma)
        if self.kernel == "rbf" and len(vectors):
            closeness: Array = np.exp(-gamma * squared_distances(values, vectors).T)
            return closeness
        products: Array = vectors @ values.T
        if self.kernel == "linear":
            return products
        products *= gamma
        products += self.coef0
        power = products.copy()
        for _ in range(self.degree - 1):  # Many times quicker than `**`.
            power *= products
        return power
