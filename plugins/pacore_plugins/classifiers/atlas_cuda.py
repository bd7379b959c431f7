"""The atlas's neighbour search on a GPU."""

from typing import Any

import numpy as np
from numba import cuda

from pacore import Array

_THREADS = 128


def nearest_on_gpu(points: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """The L2 distances and the indices `[row, neighbour]`, nearest first."""
    # Rows run along the last axis, so that a warp's threads read and write side by side.
    squares = cuda.device_array((count, len(rows)), np.float32)
    indices = cuda.device_array((count, len(rows)), np.int32)
    origin = points.mean(axis=0, dtype=np.float64)  # Spends float32's digits on the differences.
    _search[-(-len(rows) // _THREADS), _THREADS](
        cuda.to_device(np.ascontiguousarray(points - origin, np.float32)),
        cuda.to_device(np.ascontiguousarray((rows - origin).T, np.float32)),
        squares,
        indices,
    )
    return np.sqrt(squares.copy_to_host().T), indices.copy_to_host().T


@cuda.jit  # type: ignore[untyped-decorator]
def _search(points: Any, rows: Any, squares: Any, indices: Any) -> None:
    """A thread for each row, which keeps its best points in order as it passes them all."""
    row, count = cuda.grid(1), squares.shape[0]
    if row >= rows.shape[1]:
        return
    worst = np.float32(np.inf)
    for place in range(count):
        squares[place, row], indices[place, row] = worst, place
    for point in range(points.shape[0]):
        square = np.float32(0)
        for feature in range(points.shape[1]):
            difference = rows[feature, row] - points[point, feature]
            square += difference * difference
        if square < worst:
            place = count - 1
            while place > 0 and squares[place - 1, row] > square:
                squares[place, row] = squares[place - 1, row]
                indices[place, row] = indices[place - 1, row]
                place -= 1
            squares[place, row], indices[place, row] = square, point
            worst = squares[count - 1, row]
