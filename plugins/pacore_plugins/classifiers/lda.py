"""Linear discriminant analysis."""

from typing import Any

import attrs
import numpy as np

from pacore import InputError, TrainingSet, between, suggest
from pacore_plugins.common.learning.choosing import Learned, learned_or_between
from pacore_plugins.common.learning.discriminant import Discriminant, fisher


@attrs.frozen(kw_only=True)
class Lda(Discriminant):
    """Names each row by linear discriminant analysis: Gaussian classes with one covariance.

    Scores are probabilities. All classes count as equally likely beforehand, since a class's
    number of pixels says only how large its training targets were.
    """

    #: How far the covariance is drawn towards its diagonal, so that it can be inverted.
    #: `"learned"` chooses it on held-out training groups.
    shrinkage: float | Learned = attrs.field(default=1e-3, validator=learned_or_between(0, 1))
    #: For some features by name, a standard deviation that new rows have on top of the one that the
    #: training rows show. A few marks in one spot say nothing of uneven lighting, for example.
    unseen_spread: dict[str, float] = attrs.field(
        factory=dict, validator=attrs.validators.deep_mapping(lambda *_: None, between(0, 1e12))
    )

    def candidates(self, training: TrainingSet) -> tuple[float, ...]:
        return (0.9, 0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4) if self.shrinkage == "learned" else ()

    def learn(self, training: TrainingSet) -> dict[str, Any]:
        for name in self.unseen_spread.keys() - training.names:
            raise InputError(f"unseen_spread names {name!r}. {suggest(name, training.names)}")
        unseen = np.array([self.unseen_spread.get(name, 0) for name in training.names])
        shrinkage = self.settled(self.shrinkage)
        weights, offsets = fisher(training.values, training.truth, shrinkage, unseen)
        return {"weights": weights, "offsets": offsets}
