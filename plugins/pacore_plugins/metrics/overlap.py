"""How well a region that was found matches the true one."""

import attrs
import numpy as np

from pacore import Array, Labels, Mask, Metric, between
from pacore_plugins.metrics.tally import Tally, one_against_rest, require_same_rows, share


@attrs.frozen(kw_only=True)
class Dice(Metric):
    """The overlap of a mask or a class with the truth: 2 |A ∩ B| / (|A| + |B|).

    On labels this is the F1 score. A mask should cover every true class but `background`. If the
    truth marks a `background`, unmarked pixels are ignored; if not, they are the background.

    Dice, Ecology 26(3), 1945.
    """

    higher_is_better = True
    #: The class to score. Without it, labels get the mean over all classes.
    positive: str | None = None

    def __call__(self, predicted: Mask | Labels, truth: Labels) -> float:
        if isinstance(predicted, Labels):
            return one_against_rest(_dice, predicted, truth, self.positive)
        return overlap(*_regions(predicted, truth, self.positive))


@attrs.frozen(kw_only=True)
class Iou(Metric):
    """Intersection over union, or the Jaccard index: |A ∩ B| / |A ∪ B|.

    It takes the same regions as `dice`.
    """

    higher_is_better = True
    #: The class to score. Without it, labels get the mean over all classes.
    positive: str | None = None

    def __call__(self, predicted: Mask | Labels, truth: Labels) -> float:
        if isinstance(predicted, Labels):
            return one_against_rest(_iou, predicted, truth, self.positive)
        dice = overlap(*_regions(predicted, truth, self.positive))
        return dice / (2 - dice)


@attrs.frozen(kw_only=True)
class Hausdorff(Metric):
    """The farthest that either outline, a mask's or the true one, strays from the other.

    It is in mm, or in pixels if their size is unknown. It takes the same regions as `dice`. If
    only one of them is empty, the distance is the picture's diagonal.
    """

    higher_is_better = False
    #: The class to score. Without it, every class but `background` belongs to the region.
    positive: str | None = None
    #: 95 gives HD95, which forgives the worst 5% of each outline.
    percentile: float = attrs.field(default=100, validator=between(1, 100))

    def __call__(self, predicted: Mask, truth: Labels) -> float:
        from scipy.ndimage import binary_erosion
        from scipy.spatial import KDTree

        shape, grid = predicted.values.shape[1:], predicted.grid
        z, x = (grid.z_mm, grid.x_mm) if grid else map(np.arange, shape)
        regions = [each.reshape(shape) for each in _regions(predicted, truth, self.positive)]
        edges = [np.nonzero(region & ~binary_erosion(region)) for region in regions]
        found, true = (np.c_[z[rows], x[columns]] for rows, columns in edges)
        if not (len(found) and len(true)):
            return float(np.hypot(np.ptp(z), np.ptp(x))) if len(found) + len(true) else np.nan
        both_ways = (KDTree(to).query(of)[0] for of, to in ((found, true), (true, found)))
        return float(max(np.percentile(distances, self.percentile) for distances in both_ways))


def _regions(predicted: Mask, truth: Labels, positive: str | None) -> tuple[Array, Array]:
    """`[pixel]`: the found and the true region."""
    found = predicted.values.ravel()
    require_same_rows(found, truth.values)
    background = truth.renumbered(("background",)).values > 0
    if background.any():
        found = found & (truth.values > 0)
    if positive is None:
        return found, (truth.values > 0) & ~background
    return found, truth.renumbered((positive,)).values > 0


def overlap(first: Array, second: Array) -> float:
    """The Dice coefficient of two boolean arrays; NaN if both are empty."""
    size = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / size) if size else np.nan


def _dice(tally: Tally) -> Array:
    return share(2 * tally.hits, tally.false_alarms + tally.misses)


def _iou(tally: Tally) -> Array:
    return share(tally.hits, tally.false_alarms + tally.misses)
