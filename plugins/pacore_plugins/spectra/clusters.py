"""k-means centres, and each row's distance to them."""

from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from pacore import Array, Example, Features, InputError, TrainingSet
from pacore_plugins.spectra.bands import on_bands

_BLOCK_VALUES = 1 << 18


@attrs.frozen(kw_only=True, eq=False)
class Centres:
    """The centres of some clusters, and the features that they were found in."""

    #: `[cluster, feature]`
    values: Array
    names: tuple[str, ...]
    wavelengths_nm: Array | None

    def __attrs_post_init__(self) -> None:
        bands = len(self.names if self.wavelengths_nm is None else self.wavelengths_nm)
        if self.values.shape[1:] != (bands,) or len(self.names) != bands or not self.values.size:
            raise InputError("The cluster centres do not match their features. Fit them again.")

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
        centres = found.cluster_centers_[by_size]
        return cls(values=centres, names=rows.names, wavelengths_nm=rows.wavelengths_nm)

    def matching(self, features: Features) -> Array:
        """The centres on these features' bands."""
        if self.wavelengths_nm is None and features.wavelengths_nm is None:
            if features.names != self.names:
                raise InputError(
                    f"it learned from {_listed(self.names)} and got {_listed(features.names)}. "
                    "Use data like those that it learned from, or fit it again."
                )
            return self.values
        count = len(features.names)
        return on_bands(
            self.values, self.wavelengths_nm, features.wavelengths_nm, count, "The clustering"
        )


def _listed(names: tuple[str, ...]) -> str:
    return f"{len(names)} features ({names[0]} to {names[-1]})"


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


def closeness(squared: Array) -> Array:
    """Shares that sum to 1 and fall with the squared distance, as in fuzzy c-means."""
    squared = np.maximum(squared, np.finfo(float).tiny)
    weights = squared.min(axis=1, keepdims=True) / squared
    shares: Array = weights / weights.sum(axis=1, keepdims=True)
    return shares


def answerable(features: Features) -> Array:
    """The rows that are finite and, if they are pixels, not zero throughout."""
    finite: Array = np.isfinite(features.values).all(axis=1)
    return finite if features.rows.shape is None else finite & features.values.any(axis=1)


def without_blanks(examples: Iterable[Example]) -> Iterator[Example]:
    for example in examples:
        features, truth = example.inputs["features"], example.truth
        keep = answerable(features)
        if not keep.all():
            features, truth = features.select(keep), truth and truth.select(keep)
        yield attrs.evolve(example, inputs={"features": features}, truth=truth)
