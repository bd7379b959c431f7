"""Spectral angles, and the endmember of least angle.

The search runs in float32 on tiles of pixels that stay in the cache. Wherever rounding could
have changed its answer, that pixel is done again in float64.
"""

import math

import numpy as np

from pacore import Array, in_parallel, kernel
from pacore_plugins.spectra.counts import for_kernel

#: Not a power of two, or the rows of a tile would share a few sets of the cache.
_TILE = 544
#: Bands and endmembers are taken four at a time: sixteen products for every eight loads.
_STEP = 4
_GRAIN = 16 * _TILE


def angles_rad(spectra: Array, endmembers: Array) -> Array:
    """`[row, endmember]` in float64; NaN for a row that is zero or not finite."""
    spectra, units = _prepared(spectra, endmembers)
    found = np.empty((len(spectra), len(units)))
    in_parallel(lambda *span: _all_angles(spectra, units, found, *span), len(spectra), grain=_GRAIN)
    return found


def least_angle(spectra: Array, endmembers: Array, cutoffs_rad: Array, numbers: Array) -> Array:
    """For each row, the number of the nearest endmember that is under its cut-off, else 0."""
    spectra, units = _prepared(spectra, endmembers)
    count, bands = units.shape
    padded = np.zeros((count + -count % _STEP, bands + -bands % _STEP), np.float32)
    padded[:count, :bands] = units
    least_cosines = np.where(cutoffs_rad > np.pi, -2, np.cos(np.minimum(cutoffs_rad, np.pi)))
    limits = least_cosines.astype(np.float32), cutoffs_rad.astype(np.float64)
    lookup = np.array([0, *numbers], np.uint16)
    found = np.empty(len(spectra), np.uint16)
    by_band = abs(spectra.strides[0]) < abs(spectra.strides[1])

    def work(start: int, stop: int) -> None:
        _search(spectra, by_band, units, padded, *limits, lookup, found, start, stop)

    in_parallel(work, len(spectra), grain=_GRAIN)
    return found.astype(np.min_scalar_type(lookup.max()), copy=False)


def _prepared(spectra: Array, endmembers: Array) -> tuple[Array, Array]:
    """The spectra in a type that numba reads, and the endmembers at unit length."""
    endmembers = np.ascontiguousarray(endmembers, np.float64)
    return for_kernel(spectra), endmembers / np.linalg.norm(endmembers, axis=1, keepdims=True)


# Without fastmath, so that the pixel that set a cut-off gives that very angle again.
@kernel(fastmath=False)
def _exact(spectrum: Array, units: Array, angles: Array) -> None:
    squares = 0.0
    for value in spectrum:
        squares += value * value
    if not 0 < squares < math.inf:
        angles[:] = np.nan
        return
    for member in range(len(units)):
        product = 0.0
        for band in range(len(spectrum)):
            product += spectrum[band] * units[member, band]
        angles[member] = math.acos(min(1.0, max(-1.0, product / math.sqrt(squares))))


@kernel(fastmath=False)
def _all_angles(spectra: Array, units: Array, found: Array, start: int, stop: int) -> None:
    spectrum = np.empty(spectra.shape[1])
    for row in range(start, stop):
        for band in range(len(spectrum)):
            spectrum[band] = spectra[row, band]
        _exact(spectrum, units, found[row])


@kernel()
def _products(tile: Array, units: Array, products: Array, squares: Array) -> None:
    """Each pixel's squared length, and its product with each endmember."""
    products[:] = 0
    squares[:] = 0
    for band in range(0, len(tile), _STEP):
        x0, x1, x2, x3 = tile[band], tile[band + 1], tile[band + 2], tile[band + 3]
        for i in range(_TILE):
            squares[i] += x0[i] * x0[i] + x1[i] * x1[i] + x2[i] * x2[i] + x3[i] * x3[i]
        for member in range(0, len(units), _STEP):
            a0, a1, a2, a3 = _four(units[member], band)
            b0, b1, b2, b3 = _four(units[member + 1], band)
            c0, c1, c2, c3 = _four(units[member + 2], band)
            d0, d1, d2, d3 = _four(units[member + 3], band)
            a, b = products[member], products[member + 1]
            c, d = products[member + 2], products[member + 3]
            for i in range(_TILE):
                v0, v1, v2, v3 = x0[i], x1[i], x2[i], x3[i]
                a[i] = a[i] + a0 * v0 + a1 * v1 + a2 * v2 + a3 * v3
                b[i] = b[i] + b0 * v0 + b1 * v1 + b2 * v2 + b3 * v3
                c[i] = c[i] + c0 * v0 + c1 * v1 + c2 * v2 + c3 * v3
                d[i] = d[i] + d0 * v0 + d1 * v1 + d2 * v2 + d3 * v3


@kernel(inline="always")
def _four(values: Array, start: int) -> tuple[float, float, float, float]:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@kernel()
def _winners(
    products: Array, squares: Array, least_cosines: Array, error: float, work: Array, winner: Array
) -> None:
    """Each pixel's endmember from 1, 0 for none, or -1 if the cosines' `error` leaves a doubt."""
    scale, best, margin = work[0], work[1], work[2]
    for i in range(_TILE):
        scale[i] = np.float32(1) / np.sqrt(squares[i])
        best[i], margin[i], winner[i] = -4, 4, 0
    for member in range(len(least_cosines)):
        row, least, number = products[member], least_cosines[member], np.int32(member + 1)
        for i in range(_TILE):
            cosine, leader, gap, chosen = row[i] * scale[i], best[i], margin[i], winner[i]
            wins = (cosine > least) & (cosine > leader)
            margin[i] = min(gap, min(abs(cosine - least), abs(cosine - leader)))
            best[i] = cosine if wins else leader
            winner[i] = number if wins else chosen
    for i in range(_TILE):
        in_range = (squares[i] > np.float32(1e-30)) & (squares[i] < np.float32(1e37))
        winner[i] = winner[i] if in_range & (margin[i] > 2 * error) else -1


@kernel()
def _search(
    spectra: Array,
    by_band: bool,
    units: Array,
    padded: Array,
    least_cosines: Array,
    cutoffs_rad: Array,
    lookup: Array,
    found: Array,
    start: int,
    stop: int,
) -> None:
    count, bands = units.shape
    tile = np.zeros((padded.shape[1], _TILE), np.float32)
    products = np.empty((len(padded), _TILE), np.float32)
    squares, work = np.empty(_TILE, np.float32), np.empty((3, _TILE), np.float32)
    winner = np.empty(_TILE, np.int32)
    spectrum, angles = np.empty(bands), np.empty(count)
    # The worst case: a rounding for each term of a product, and half as much in the length.
    error = (1.5 * bands + 8) * 2.0**-24
    for first in range(start, stop, _TILE):
        size, row = min(_TILE, stop - first), np.uint64(first)
        if by_band:
            for band in range(bands):
                for i in range(size):
                    tile[band, i] = spectra[row + np.uint64(i), band]
        else:
            for i in range(size):
                for band in range(bands):
                    tile[band, i] = spectra[row + np.uint64(i), band]
        _products(tile, padded, products, squares)
        _winners(products, squares, least_cosines, error, work, winner)
        for i in range(size):
            chosen = winner[i]
            if chosen < 0:
                for band in range(bands):
                    spectrum[band] = spectra[first + i, band]
                _exact(spectrum, units, angles)
                chosen, least = 0, math.inf
                for member in range(count):
                    if angles[member] < cutoffs_rad[member] and angles[member] < least:
                        chosen, least = member + 1, angles[member]
            found[row + np.uint64(i)] = lookup[chosen]
