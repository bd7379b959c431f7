"""Means over the pixels around each pixel, as far as those look like it."""

import numpy as np

from pacore import Array, in_parallel, kernel

_SAMPLED_PAIRS = 4000


def local_means(values: Array, places: Array, guide: Array, radius: int) -> Array:
    """`values[row, column]` of one frame, each as a mean over a square of pixels.

    `places[z, x]` is the row at each pixel, or -1. Neighbours count for less the more their
    `guide[row, feature]` differs, by the measure of how much adjacent pixels usually do.
    """
    found = values.astype(np.float32, order="C")
    values, guide = found.copy(), np.array(guide, np.float32, order="C")
    scales = _scales(places, guide)
    in_parallel(
        lambda start, stop: _means(values, places, guide, scales, radius, found, start, stop),
        len(places),
        grain=1 + 20_000 // places.shape[1],
    )
    return found


def _scales(places: Array, guide: Array) -> Array:
    """`[feature]`: factors for the squared differences, by which a usual pair is 1/2 apart."""
    first = np.concatenate([places[:-1].ravel(), places[:, :-1].ravel()])
    second = np.concatenate([places[1:].ravel(), places[:, 1:].ravel()])
    pairs = np.flatnonzero((first >= 0) & (second >= 0))
    if len(pairs) == 0:
        return np.zeros(guide.shape[1], np.float32)
    if len(pairs) > _SAMPLED_PAIRS:
        pairs = np.random.default_rng(0).choice(pairs, _SAMPLED_PAIRS)
    steps = np.abs(guide[first[pairs]] - guide[second[pairs]], dtype=np.float64)
    usual = steps.mean(axis=0)
    scales = np.where(usual > 0, usual, np.inf) ** -2.0
    # Without noise most pairs are equal, and then every difference is an edge.
    typical = max(float(np.median(np.square(steps) @ scales)), 1e-6)
    found: Array = np.minimum(scales / (2 * typical), 1e30).astype(np.float32)
    return found


@kernel()
def _means(
    values: Array,
    places: Array,
    guide: Array,
    scales: Array,
    radius: int,
    found: Array,
    start: int,
    stop: int,
) -> None:
    depth, width = places.shape
    for z in range(start, stop):
        for x in range(width):
            row = places[z, x]
            if row < 0:
                continue
            total = np.float32(1)
            for near_z in range(max(0, z - radius), min(depth, z + radius + 1)):
                for near_x in range(max(0, x - radius), min(width, x + radius + 1)):
                    other = places[near_z, near_x]
                    if other < 0 or other == row:
                        continue
                    apart = np.float32(0)
                    for feature in range(guide.shape[1]):
                        step = guide[row, feature] - guide[other, feature]
                        apart += scales[feature] * step * step
                    weight = np.exp(-apart)
                    total += weight
                    for column in range(values.shape[1]):
                        found[row, column] += weight * values[other, column]
            for column in range(values.shape[1]):
                found[row, column] /= total
