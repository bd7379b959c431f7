"""A linear discriminant for spectra under uneven light."""

from collections.abc import Iterable
from itertools import product
from typing import Any, Self

import attrs
import numpy as np

from pacore import Array, Example, Labels, TrainingSet, between, fitted, gather, require_fitted
from pacore_plugins.common.learning.choosing import choose
from pacore_plugins.common.learning.discriminant import SHRINKAGES, Discriminant, fisher


@attrs.frozen(kw_only=True)
class SpectralLda(Discriminant):
    """`lda` for spectra, which finds out whether to go by their shape or by their plain values.

    The shape is safe from shadows, but it blows up the noise of a dark class. So both ways are
    tried, each with several shrinkages, on held-out marks that are also dimmed and brightened.
    Scores are probabilities.
    """

    #: How much the light may vary away from the marks: the deviation of its natural logarithm.
    light_spread: float = attrs.field(default=0.3, validator=between(0, 10))

    #: Whether it takes spectra of length 1, with the logarithm of the length as one more feature.
    by_shape: bool = fitted(default=False)

    def state_shapes(self, features: int, classes: int) -> dict[str, tuple[int | None, ...]]:
        return super().state_shapes(features + self.by_shape, classes)

    def fit(self, examples: Iterable[Example]) -> Self:
        training = gather(examples, Labels, max_rows=self.rows_per_class)
        chosen = choose(
            list(product((True, False), SHRINKAGES)),
            training,
            lambda each, known, new: self._trained_as(*each, known).losses(new),
        )
        return self._trained_as(*chosen, training)

    def _trained_as(self, by_shape: bool, shrinkage: float, rows: TrainingSet) -> Self:
        return attrs.evolve(self, layout=None, by_shape=by_shape).trained(shrinkage, rows)

    def learn(self, training: TrainingSet) -> dict[str, Any]:
        values = self._features(training.values.astype(np.float64))
        unseen = np.zeros(values.shape[1])
        unseen[len(training.names) :] = self.light_spread
        weights, offsets = fisher(values, training.truth, require_fitted(self.chosen), unseen)
        return {"weights": weights, "offsets": offsets}

    def losses(self, rows: TrainingSet) -> Array:
        # Three equally likely gains with that spread.
        gains = np.exp(np.array([-1, 0, 1]) * 1.5**0.5 * self.light_spread)
        lit = (attrs.evolve(rows, values=gain * rows.values) for gain in gains)
        mean: Array = np.mean([Discriminant.losses(self, each) for each in lit], axis=0)
        return mean

    def answer(self, values: Array) -> tuple[Array, Array]:
        return super().answer(self._features(values))

    def _features(self, values: Array) -> Array:
        if not self.by_shape:
            return values
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + np.finfo(float).tiny
        return np.hstack([values / lengths, np.log(lengths)])
