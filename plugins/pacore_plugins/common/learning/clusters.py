"""k-means centres, and each row's distance to them."""

import attrs
import numpy as np

from pacore import Array, Features, InputError, TrainingSet, serial_libraries
from pacore_plugins.common.learning.layout import FeatureLayout, require_state
from pacore_plugins.common.learning.rowwise import answer_rows, memberships, squared_distances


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

        count, init, tries = (
            (start, "k-means++", 10) if isinstance(start, int) else (len(start), start, 1)
        )
        values = rows.values.astype(np.float64)
        # Equal rows fall together on any one direction, and different ones almost never do.
        along = np.einsum("ij,j->i", values, np.random.default_rng(0).random(values.shape[1]))
        if (distinct := len(np.unique(along))) < count:
            raise InputError(
                f"{count} clusters need as many different rows, and there are {distinct}. "
                "Ask for fewer clusters, or add cases."
            )
        # On one thread, sums keep their order, so the result is the same on any machine.
        with serial_libraries():
            found = KMeans(count, init=init, n_init=tries, tol=0, random_state=seed, copy_x=False)
            found.fit(values)
        by_size = np.argsort(-np.bincount(found.labels_, minlength=count), kind="stable")
        return cls(values=found.cluster_centers_[by_size], layout=FeatureLayout.of(rows))


def nearest(values: Array, centres: Array) -> Array:
    """The index of each row's nearest centre."""
    return np.asarray(squared_distances(values, centres).argmin(axis=1))


def closeness(features: Features, centres: Centres) -> tuple[Array, Array]:
    """Each row's nearest cluster, and its `memberships`. A blank row has -1, and NaN."""
    values, usable = centres.layout.values(features)
    clusters = np.full(len(values), -1, np.int16)
    degrees = np.full((len(values), len(centres.values)), np.nan, np.float32)

    def answer(block: Array) -> tuple[Array, Array]:
        found = memberships(block, centres.values)
        return found.argmax(axis=1), found

    answer_rows(answer, values, usable, (clusters, degrees))
    return clusters, degrees
