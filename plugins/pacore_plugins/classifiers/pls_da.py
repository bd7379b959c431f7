"""Partial least squares discriminant analysis."""

from typing import Any

import attrs
import numpy as np

from pacore import Array, TrainingSet
from pacore_plugins.common.learning.choosing import Learned, learned_or_between
from pacore_plugins.common.learning.discriminant import Discriminant, fisher
from pacore_plugins.common.learning.scaling import Scaling


@attrs.frozen(kw_only=True)
class PlsDa(Discriminant):
    """PLS-DA: a linear discriminant on the few directions that covary most with the classes.

    It suits many correlated features and few rows, as in spectroscopy. The features are scaled to
    unit spread first. Scores are probabilities, with all classes equally likely beforehand.
    """

    #: How many directions to keep. `"learned"` chooses that on held-out training groups.
    components: int | Learned = attrs.field(
        default="learned", validator=learned_or_between(1, 10_000)
    )

    def candidates(self, training: TrainingSet) -> tuple[float, ...]:
        counts = (1, 2, 3, 4, 6, 8, 12, 16, 24) if self.components == "learned" else ()
        return tuple(dict.fromkeys(min(count, len(training.names)) for count in counts))

    def learn(self, training: TrainingSet) -> dict[str, Any]:
        scaling = Scaling.of(training.values)
        values = scaling(training.values.astype(np.float64))
        members = np.eye(len(training.classes))[training.truth]
        directions = _directions(values, members, int(self.settled(self.components)))
        slopes, offsets = fisher(values @ directions, training.truth, 1e-6)
        weights = directions @ slopes / scaling.deviations[:, None]
        return {"weights": weights, "offsets": offsets - scaling.means @ weights}


def _directions(centred: Array, targets: Array, count: int) -> Array:
    """`[feature, component]`. Each covaries most with what the earlier ones leave unexplained."""
    cross = centred.T @ targets
    spent = 1e-9 * np.linalg.norm(cross)
    directions = loadings = np.empty((len(cross), 0))
    while directions.shape[1] < count and np.linalg.norm(cross) > spent:
        direction = np.linalg.svd(cross, full_matrices=False)[0][:, 0]
        direction = direction - directions @ (direction @ loadings)
        scores = centred @ direction
        loading = scores @ centred / (scores @ scores)
        cross = cross - np.outer(loading, direction @ cross)
        directions = np.column_stack([directions, direction])
        loadings = np.column_stack([loadings, loading])
    return directions
