"""Linear discriminant analysis."""

from typing import Any

import attrs

from pacore import TrainingSet
from pacore_plugins.common.learning.choosing import Learned, learned_or_between
from pacore_plugins.common.learning.discriminant import SHRINKAGES, Discriminant, fisher


@attrs.frozen(kw_only=True)
class Lda(Discriminant):
    """Names each row by linear discriminant analysis: Gaussian classes with one covariance.

    Scores are probabilities. All classes count as equally likely beforehand, since a class's
    number of pixels says only how large its training targets were.
    """

    #: How far the covariance is drawn towards its diagonal, so that it can be inverted.
    #: `"learned"` chooses it on held-out training groups.
    shrinkage: float | Learned = attrs.field(default=1e-3, validator=learned_or_between(0, 1))

    def candidates(self, training: TrainingSet) -> tuple[float, ...]:
        return SHRINKAGES if self.shrinkage == "learned" else ()

    def learn(self, training: TrainingSet) -> dict[str, Any]:
        weights, offsets = fisher(training.values, training.truth, self.settled(self.shrinkage))
        return {"weights": weights, "offsets": offsets}
