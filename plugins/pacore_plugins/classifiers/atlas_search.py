"""Exact nearest neighbours, by the quickest means for the data and the device."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from pacore import Array, device, in_parallel
from pacore_plugins.classifiers.supervised import squared_distances

#: In more dimensions than this, a k-d tree visits most points and a matrix product is quicker.
_TREE_DIMENSIONS = 12
_PAIRS_AT_ONCE = 2_000_000


@attrs.frozen(eq=False)
class Search:
    """Finds the nearest of `points[point, feature]`."""

    points: Array

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, leafsize=24, balanced_tree=False)

    def nearest(self, rows: Array, count: int) -> tuple[Array, Array]:
        """The L2 distances and the indices `[row, neighbour]`, nearest first."""
        count = min(count, len(self.points))
        if device() == "cuda":
            from pacore_plugins.classifiers.atlas_cuda import nearest_on_gpu

            return nearest_on_gpu(self.points, rows, count)
        distances, indices = np.empty((len(rows), count)), np.empty((len(rows), count), np.intp)
        if self.points.shape[1] > _TREE_DIMENSIONS:
            step = max(1, _PAIRS_AT_ONCE // len(self.points))
            for start in range(0, len(rows), step):
                span = slice(start, start + step)
                distances[span], indices[span] = self._compare_all(rows[span], count)
            return distances, indices
        tree = self._tree

        def query(start: int, stop: int) -> None:
            found = tree.query(rows[start:stop], range(1, count + 1))
            distances[start:stop], indices[start:stop] = found

        in_parallel(query, len(rows), grain=1000)
        return distances, indices

    def _compare_all(self, rows: Array, count: int) -> tuple[Array, Array]:
        squares = squared_distances(rows, self.points.astype(np.float64, copy=False))
        indices = np.argpartition(squares, count - 1, axis=1)[:, :count]
        distances = np.linalg.norm(self.points[indices] - rows[:, None], axis=2)
        order = distances.argsort(axis=1, kind="stable")
        return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)
