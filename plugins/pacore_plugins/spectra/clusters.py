"""k-means centres, and each row's distance to them."""

from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from pacore import Array, Example, Features, InputError, TrainingSet
from pacore_plugins.feature_layout import FeatureLayout, require_state

_BLOCK_VALUES = 1 << 18


@attrs.frozen(kw_only=True, eq=False)
class Centres:
    """The centres of some clusters, and the features that they were found in."""

    #: `[cluster, feature]`
    values: Array
    layout: FeatureLayout

    def __attrs_post_init__(self) -> None:
        require_state(self, values=(None, len(self.layout)))

    @classmethod
    def find(cls, rows: TrainingSet, start: int | Array, seed: int) -> "Centres":
        """Lloyd's algorithm: from given centres, or the best of ten tries for a number of them."""
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        count, init, tries = (
            (start, "k-means++", 10) if isinstance(start, int) else (len(start), start, 1)
        )
        values = rows.values.astype(np.float64)
        if (distinct := len(np.unique(values, axis=0))) < count:
            raise InputError(
                f"{count} clusters need as many different rows, and there are {distinct}. "
                "Ask for fewer clusters, or add cases."
            )
        # On one thread, sums keep their order, so the result is the same on any machine.
        with threadpool_limits(1):
            found = KMeans(count, init=init, n_init=tries, tol=0, random_state=seed).fit(values)
        by_size = np.argsort(-np.bincount(found.labels_, minlength=count), kind="stable")
        return cls(values=found.cluster_centers_[by_size], layout=FeatureLayout.of(rows))


def squared_distances(values: Array, centres: Array) -> Iterator[tuple[slice, Array]]:
    """Blocks of rows, each with its `[row, cluster]`."""
    from scipy.spatial.distance import cdist

    step = max(1, _BLOCK_VALUES // values.shape[1])
    for start in range(0, len(values), step):
        block = slice(start, start + step)
        yield block, cdist(values[block], centres, "sqeuclidean")


def nearest(values: Array, centres: Array) -> Array:
    """The index of each row's nearest centre."""
    return np.concatenate([each.argmin(axis=1) for _, each in squared_distances(values, centres)])


def closeness(features: Features, centres: Centres) -> Iterator[tuple[slice, Array, Array]]:
    """Blocks of rows, with each one's nearest cluster and `[row, cluster]` closeness.

    Closeness falls with the squared distance and sums to 1, as in fuzzy c-means. A blank row is
    nearest to -1, and NaN throughout.
    """
    values = centres.layout.values(features)
    for block, squared in squared_distances(values, centres.values):
        usable = _answerable(values[block], features)
        squared = np.where(usable[:, None], np.maximum(squared, np.finfo(float).tiny), np.nan)
        weights = squared.min(axis=1, keepdims=True) / squared
        shares = weights / weights.sum(axis=1, keepdims=True)
        yield block, np.where(usable, squared.argmin(axis=1), -1), shares


def _answerable(values: Array, features: Features) -> Array:
    """The rows that are finite and, if they are pixels, not zero throughout."""
    finite = np.asarray(np.isfinite(values).all(axis=1))
    return finite if features.rows.shape is None else finite & values.any(axis=1)


def without_blanks(examples: Iterable[Example]) -> Iterator[Example]:
    for example in examples:
        features, truth = example.inputs["features"], example.truth
        keep = _answerable(features.values, features)
        if not keep.all():
            features, truth = features.select(keep), truth and truth.select(keep)
        yield attrs.evolve(example, inputs={"features": features}, truth=truth)
