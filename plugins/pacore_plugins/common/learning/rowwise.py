"""What the stages that learn do with many rows."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pacore import Array, in_parallel


def answer_rows(
    answer: Callable[[Array], tuple[Array, ...]],
    values: Array,
    usable: Array,
    outputs: tuple[Array, ...],
    block_rows: int = 2048,
) -> None:
    """Fill the `usable` rows of `outputs` from blocks that stay in the cache, on all cores."""
    known = np.flatnonzero(usable)

    def work(blocks: list[Array], start: int, stop: int) -> None:
        for rows in filter(len, blocks[start:stop]):
            span = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
            for output, found in zip(outputs, answer(values[span]), strict=True):
                output[span] = found

    # A few rows go ahead, so that what is made on first use is made once.
    ahead = len(known) if len(known) <= block_rows else min(16, block_rows)
    work([known[:ahead]], 0, 1)
    # An even number of blocks, whatever the cores, since their sizes can change the rounding.
    if count := 2 * math.ceil((len(known) - ahead) / (2 * block_rows)):
        in_parallel(partial(work, np.array_split(known[ahead:], count)), count)


def shares(weights: Array) -> Array:
    """Each row divided by its sum."""
    found: Array = weights / np.einsum("ij->i", weights)[:, None]
    return found


def softmax(logits: Array) -> Array:
    """`[row, class]` as probabilities."""
    by_class = logits.T.copy()  # NumPy is slow to reduce along a short last axis.
    by_class -= by_class.max(axis=0)
    np.exp(by_class, out=by_class)
    by_class /= by_class.sum(axis=0)
    return by_class.T


def squared_distances(rows: Array, centres: Array) -> Array:
    """`[row, centre]`"""
    origin = centres.mean(axis=0)  # Far from it, the terms below would cancel.
    rows, centres = rows - origin, centres - origin
    found: Array = rows @ (-2 * centres.T)
    found += np.einsum("ij,ij->i", rows, rows)[:, None]
    found += np.einsum("ij,ij->i", centres, centres)
    np.maximum(found, 0, out=found)
    return found


def memberships(rows: Array, centres: Array, fuzziness: float = 2) -> Array:
    """`[row, centre]`, as in fuzzy c-means: they fall with the distance, and sum to 1."""
    squares = np.ascontiguousarray(squared_distances(rows, centres).T) + 1e-300
    return shares(((squares.min(axis=0) / squares) ** (1 / (fuzziness - 1))).T)
