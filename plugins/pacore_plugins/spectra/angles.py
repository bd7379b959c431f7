"""Spectral angles, and the endmember of least angle.

The search runs in float32 on tiles of pixels that stay in the cache. Wherever rounding could
have changed its answer, that pixel is done again in float64.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from pacore import Array, in_parallel, kernel
from pacore_plugins.spectra.counts import for_kernel

#: Not a power of two, or the rows of a tile would share a few sets of the cache.
_TILE = 544
#: Bands and endmembers are taken four at a time: sixteen products for every eight loads.
_STEP = 4
#: The side of the squares in which a cube with its bands last is transposed.
_SIDE = 8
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

    def work(start: int, stop: int) -> None:
        _search(spectra, units, padded, *limits, lookup, found, start, stop)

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
    scale, best, second, needed = work[0], work[1], work[2], work[3]
    slack, lowest = np.float32(2 * error), np.float32(-4)
    for i in range(_TILE):
        scale[i] = np.float32(1) / np.sqrt(squares[i])
        best[i], second[i], needed[i], winner[i] = lowest, 2 * lowest, 2 * lowest, 0
    for member in range(len(least_cosines)):
        row, least, number = products[member], least_cosines[member], np.int32(member + 1)
        for i in range(_TILE):
            cosine, leader, rival = row[i] * scale[i], best[i], second[i]
            chosen, its_least = winner[i], needed[i]
            # Whatever might pass its cut-off competes; the winner must then pass beyond doubt.
            cosine = cosine if cosine > least - slack else 2 * lowest
            wins = cosine > leader
            loser = leader if wins else cosine
            second[i] = loser if loser > rival else rival
            best[i] = cosine if wins else leader
            winner[i] = number if wins else chosen
            needed[i] = least if wins else its_least
    for i in range(_TILE):
        in_range = (squares[i] > np.float32(1e-30)) & (squares[i] < np.float32(1e37))
        clear = (best[i] - second[i] > slack) & (best[i] - needed[i] > slack)
        winner[i] = winner[i] if in_range & clear else -1


@intrinsic  # type: ignore[untyped-decorator]
def _transpose(_typing: Any, spectra: Any, tile: Any, row: Any, band: Any, column: Any) -> Any:
    """Copy a square from `spectra[row:, band:]` to `tile[band:, column:]` in vector registers.

    Numba would move the values one by one, which takes longer than all of the products.
    """

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        def pointer(which: int, kind: Any, first: Any, step: int, second: Any) -> Any:
            array = context.make_array(kind)(context, builder, values[which])
            index = [builder.add(first, first.type(step)), second]
            item = cgutils.get_item_pointer(context, builder, kind, array, index)
            return builder.bitcast(item, ir.VectorType(item.type.pointee, _SIDE).as_pointer())

        floats, stored = ir.VectorType(ir.FloatType(), _SIDE), spectra.dtype
        convert = builder.fptrunc
        if isinstance(stored, types.Integer):
            convert = builder.sitofp if stored.signed else builder.uitofp
        loads = (pointer(0, spectra, values[2], step, values[3]) for step in range(_SIDE))
        lines = [convert(builder.load(each, align=1), floats) for each in loads]
        # Three perfect shuffles transpose eight lines of eight.
        half, lanes = _SIDE // 2, ir.VectorType(ir.IntType(32), _SIDE)
        zipped = [lane + _SIDE * side for lane in range(_SIDE) for side in (0, 1)]
        for _ in range(3):
            lines = [
                builder.shuffle_vector(lines[line], lines[line + half], lanes(mask))
                for line in range(half)
                for mask in (zipped[:_SIDE], zipped[_SIDE:])
            ]
        for step, line in enumerate(lines):
            builder.store(line, pointer(1, tile, values[3], step, values[4]), align=1)

    return types.void(spectra, tile, types.intp, types.intp, types.intp), generate


@kernel()
def _load(spectra: Array, first: int, size: int, tile: Array) -> None:
    """Some rows as `tile[band, pixel]`."""
    bands, done, row = spectra.shape[1], 0, np.uint64(first)
    if spectra.strides[1] == spectra.itemsize and bands >= _SIDE:
        done = size - size % _SIDE
        for i in range(0, done, _SIDE):
            for band in range(0, bands, _SIDE):
                _transpose(spectra, tile, first + i, min(band, bands - _SIDE), i)
    for band in range(bands):
        for i in range(np.uint64(done), np.uint64(size)):
            tile[band, i] = spectra[row + i, band]


@kernel()
def _search(
    spectra: Array,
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
    squares, work = np.empty(_TILE, np.float32), np.empty((4, _TILE), np.float32)
    winner = np.empty(_TILE, np.int32)
    spectrum, angles = np.empty(bands), np.empty(count)
    # The worst case: a rounding for each term of a product, and half as much in the length.
    error = (1.5 * bands + 8) * 2.0**-24
    for first in range(start, stop, _TILE):
        size, row = min(_TILE, stop - first), np.uint64(first)
        _load(spectra, first, size, tile)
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
