"""Spectral angles, and the endmember of least angle.

The search runs in float32 on tiles of pixels that stay in the cache. Wherever rounding could
have changed its answer, that pixel is done again in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pacore import Array, in_parallel, kernel
from pacore_plugins.common.lanes import (
    WIDTH,
    if_less,
    load,
    prefetch,
    splat,
    sqrt,
    store,
    transpose,
)
from pacore_plugins.common.spectra.counts import for_kernel

#: Pixels that are brought into the cache at once. Not a power of two, or the rows of a tile would
#: share a few of its sets.
_TILE = 9 * WIDTH
#: Endmembers go this many at a time: as many sums as sixteen 256-bit registers hold.
_AT_ONCE = 7
_GRAIN = 8192


def angles_rad(spectra: Array, endmembers: Array) -> Array:
    """`[row, endmember]` in float64; NaN for a row that is zero or not finite."""
    spectra, units = _prepared(spectra, endmembers)
    found = np.empty((len(spectra), len(units)))
    in_parallel(lambda *span: _all_angles(spectra, units, found, *span), len(spectra), grain=_GRAIN)
    return found


class Usual(NamedTuple):
    """A usual row lies within this angle of its endmember, and between these lengths."""

    angle_rad: float
    least_length: float
    greatest_length: float


ANYTHING = Usual(np.pi, 0, np.inf)


def least_angle(
    spectra: Array,
    endmembers: Array,
    cutoffs_rad: Array,
    numbers: Array,
    usual: Usual = ANYTHING,
    darkest: float = 0,
) -> tuple[Array, Array]:
    """For each row, the number of the nearest endmember that is under its cut-off, else 0.

    A row that is shorter than `darkest` gets 0 too. The second array says which rows have a number
    but may not be `usual`.
    """
    spectra, units = _prepared(spectra, endmembers)
    spare = -len(units) % _AT_ONCE
    by_band = np.vstack([units, np.zeros((spare, units.shape[1]))], dtype=np.float32).T.copy()
    cosines = np.where(cutoffs_rad > np.pi, -2, np.cos(np.minimum(cutoffs_rad, np.pi)))
    rough = by_band, np.concatenate([cosines, np.full(spare, 2)], dtype=np.float32)
    exact = units, cutoffs_rad.astype(np.float64)
    lookup = np.array([0, *numbers], np.uint16)
    found, unusual = np.empty(len(spectra), np.uint16), np.empty(len(spectra), bool)
    # Narrowed by more than rounding can move a length.
    lengths = darkest, 1.001 * usual.least_length, 0.999 * usual.greatest_length
    bounds = np.array([*np.square(lengths), np.cos(min(usual.angle_rad, np.pi))])

    def work(start: int, stop: int) -> None:
        _search(spectra, rough, exact, bounds, lookup, found, unusual, start, stop)

    in_parallel(work, len(spectra), grain=_GRAIN)
    return found.astype(np.min_scalar_type(lookup.max()), copy=False), unusual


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


@kernel(inline="always")
def _plus_products(sums: Any, values: Any, units: Array, band: int, first: int) -> Any:
    return (
        sums[0] + values * units[band, first],
        sums[1] + values * units[band, first + 1],
        sums[2] + values * units[band, first + 2],
        sums[3] + values * units[band, first + 3],
        sums[4] + values * units[band, first + 4],
        sums[5] + values * units[band, first + 5],
        sums[6] + values * units[band, first + 6],
    )


@kernel()
def _winners(
    tile: Array,
    units: Array,
    least_cosines: Array,
    bounds: Array,
    winners: Array,
    coming: Array,
) -> None:
    """Each pixel's endmember from 1, 0 for none, or -1 if rounding leaves a doubt.

    A half is added where it is not usual: `bounds` holds the squares of the darkest, the least
    usual and the greatest usual length, and the least usual cosine.
    Meanwhile the first rows of `coming` are fetched, whichever way they are stored.
    """
    # The worst case: a rounding for each term of a product, and half as much in the length.
    slack, zero = np.float32(2 * (1.5 * len(tile) + 8) * 2.0**-24), splat(0)
    for pixel in range(0, _TILE, WIDTH):
        best, second, needed, winner = splat(-4), splat(-8), splat(-8), zero
        squares = zero
        for first in range(0, len(least_cosines), _AT_ONCE):
            sums, squares = (zero, zero, zero, zero, zero, zero, zero), zero
            for band in range(len(tile)):
                prefetch(coming, (pixel + (band & (WIDTH - 1)), band))
                values = load(tile, (band, pixel))
                sums = _plus_products(sums, values, units, band, first)
                squares += values * values
            scale = 1 / sqrt(squares)
            for index in range(_AT_ONCE):
                cosine, least = sums[index] * scale, least_cosines[first + index]
                # Whatever might pass its cut-off competes; the winner must then pass beyond doubt.
                cosine = if_less(least - slack, cosine, cosine, -8)
                loser = if_less(best, cosine, best, cosine)
                second = if_less(second, loser, loser, second)
                winner = if_less(best, cosine, first + index + 1, winner)
                needed = if_less(best, cosine, least, needed)
                best = if_less(best, cosine, cosine, best)
        odd = if_less(bounds[1], squares, if_less(squares, bounds[2], 0, 0.5), 0.5)
        winner = if_less(0, winner, winner + if_less(bounds[3] + slack, best, odd, 0.5), 0)
        winner = if_less(slack, best - second, if_less(slack, best - needed, winner, -1), -1)
        winner = if_less(1e-30, squares, if_less(squares, 1e37, winner, -1), -1)
        store(winners, (pixel,), if_less(squares, bounds[0], 0, winner))


@kernel()
def _load(spectra: Array, first: int, size: int, tile: Array) -> None:
    """Some rows as `tile[band, pixel]`."""
    bands, whole = spectra.shape[1], size - size % WIDTH
    if spectra.strides[0] == spectra.itemsize:
        for band in range(bands):
            for pixel in range(0, whole, WIDTH):
                store(tile, (band, pixel), load(spectra, (first + pixel, band)))
    elif spectra.strides[1] == spectra.itemsize and bands >= WIDTH:
        for pixel in range(0, whole, WIDTH):
            for each in range(0, bands, WIDTH):
                band = min(each, bands - WIDTH)
                transpose(spectra, (first + pixel, band), tile, (band, pixel), (WIDTH, WIDTH))
    else:
        whole = 0
    for pixel in range(whole, size):
        for band in range(bands):
            tile[band, pixel] = spectra[first + pixel, band]


@kernel()
def _search(
    spectra: Array,
    rough: tuple[Array, Array],
    exact: tuple[Array, Array],
    bounds: Array,
    lookup: Array,
    found: Array,
    unusual: Array,
    start: int,
    stop: int,
) -> None:
    units, cutoffs_rad = exact
    count, bands = units.shape
    tile, winners = np.zeros((bands, _TILE), np.float32), np.empty(_TILE, np.float32)
    spectrum, angles = np.empty(bands), np.empty(count)
    for first in range(start, stop, _TILE):
        size = min(_TILE, stop - first)
        _load(spectra, first, size, tile)
        _winners(tile, rough[0], rough[1], bounds, winners, spectra[first + size :])
        for pixel in range(size):
            chosen = int(winners[pixel])
            unusual[first + pixel] = chosen != winners[pixel]
            if chosen < 0:
                for band in range(bands):
                    spectrum[band] = spectra[first + pixel, band]
                _exact(spectrum, units, angles)
                chosen, least = 0, math.inf
                for member in range(count):
                    if angles[member] < cutoffs_rad[member] and angles[member] < least:
                        chosen, least = member + 1, angles[member]
                unusual[first + pixel] = chosen > 0
            found[first + pixel] = lookup[chosen]
