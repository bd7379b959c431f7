"""The kernel that correlates neighbouring elements.

A window's sum is never made by subtraction, which rounding ruins behind a bright source. Windows
that share a row form a group, and each is a sum up to that row plus a sum onward from it.

Arrays here have their slots and lanes on one axis, so that neighbours lie at constant offsets.
Tuples are written out, since a loop over one becomes a table of jumps.
"""

from typing import Any

from pacore import Array, kernel
from pacore_plugins.common.acoustics.sampling import SILENT
from pacore_plugins.common.lanes import WIDTH, if_less, load, splat, sqrt, store

#: Lags go this many at a time, for two slots, to keep their sums in registers.
AT_ONCE = 5
#: The empty slots that a tile needs after its last.
SPARE = AT_ONCE + 1


@kernel(forceinline=True)
def _plus_products(sums: Any, values: Array, own: int, other: int) -> Any:
    signal = load(values, (own,))
    return (
        sums[0] + signal * load(values, (other,)),
        sums[1] + signal * load(values, (other + WIDTH,)),
        sums[2] + signal * load(values, (other + 2 * WIDTH,)),
        sums[3] + signal * load(values, (other + 3 * WIDTH,)),
        sums[4] + signal * load(values, (other + 4 * WIDTH,)),
    )


@kernel(forceinline=True)
def _keep(sums: Any, upper: Array, at: int) -> None:
    store(upper, (at,), sums[0])
    store(upper, (at + WIDTH,), sums[1])
    store(upper, (at + 2 * WIDTH,), sums[2])
    store(upper, (at + 3 * WIDTH,), sums[3])
    store(upper, (at + 4 * WIDTH,), sums[4])


@kernel(forceinline=True)
def _shares(sums: Any, upper: Array, at: int, scales: Array, other: int) -> Any:
    """The correlations of a slot with the others, but for its own scale."""
    return (
        (sums[0] + load(upper, (at,))) * load(scales, (other,)),
        (sums[1] + load(upper, (at + WIDTH,))) * load(scales, (other + WIDTH,)),
        (sums[2] + load(upper, (at + 2 * WIDTH,))) * load(scales, (other + 2 * WIDTH,)),
        (sums[3] + load(upper, (at + 3 * WIDTH,))) * load(scales, (other + 3 * WIDTH,)),
        (sums[4] + load(upper, (at + 4 * WIDTH,))) * load(scales, (other + 4 * WIDTH,)),
    )


@kernel(forceinline=True)
def _add(totals: Array, at: int, value: Any) -> None:
    store(totals, (at,), load(totals, (at,)) + value)


@kernel(forceinline=True)
def _dot(a: Any, b: Any) -> Any:
    """In two chains, which do not wait for each other."""
    return (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) + (a[3] * b[3] + a[4] * b[4])


@kernel()
def _find_scales(tile: Array, length: int, step: int, scales: Array) -> None:
    """One over each slot's root energy, in each window of a group."""
    last = (len(scales) - 1) * step
    for own in range(0, tile.shape[1], WIDTH):
        energy, window = splat(0), len(scales) - 1
        for row in range(length - 1, -1, -1):
            energy += load(tile, (row, own)) * load(tile, (row, own))
            if row == window * step:
                store(scales, (window, own), energy)
                window -= 1
        energy, window = splat(0), 0
        for row in range(length - 1, length + last):
            if row >= length:
                energy += load(tile, (row, own)) * load(tile, (row, own))
            if row == window * step + length - 1:
                whole = energy + load(scales, (window, own))
                store(scales, (window, own), if_less(SILENT, whole, 1 / sqrt(whole), 0))
                window += 1


@kernel()
def _add_lags(
    tile: Array, length: int, step: int, scales: Array, weights: Array, upper: Array, totals: Array
) -> None:
    """Add the weighted correlations of all pairs to the totals of a group of windows."""
    zero, count, line, apart = splat(0), len(scales), tile.shape[1], totals.shape[1] > WIDTH
    values, scale, sums, block = tile.ravel(), scales.ravel(), totals.ravel(), AT_ONCE * WIDTH
    for lag in range(0, weights.size, AT_ONCE):
        weight = (
            weights[lag],
            weights[lag + 1],
            weights[lag + 2],
            weights[lag + 3],
            weights[lag + 4],
        )
        gap = (lag + 1) * WIDTH
        for own in range(0, line - SPARE * WIDTH - gap, 2 * WIDTH):
            left = right = (zero, zero, zero, zero, zero)
            at, due, kept = (
                own + (length - 1) * line,
                own + (count - 1) * step * line,
                count * 2 * block,
            )
            while at >= own:
                left = _plus_products(left, values, at, at + gap)
                right = _plus_products(right, values, at + WIDTH, at + WIDTH + gap)
                if at == due:
                    due, kept = due - step * line, kept - 2 * block
                    _keep(left, upper, kept)
                    _keep(right, upper, kept + block)
                at -= line
            left = right = (zero, zero, zero, zero, zero)
            at = due = own + length * line
            for window in range(count):
                while at < due:
                    left = _plus_products(left, values, at, at + gap)
                    right = _plus_products(right, values, at + WIDTH, at + WIDTH + gap)
                    at += line
                here = window * line + own
                first, second = load(scale, (here,)), load(scale, (here + WIDTH,))
                one = _shares(left, upper, kept, scale, here + gap)
                two = _shares(right, upper, kept + block, scale, here + WIDTH + gap)
                if apart:
                    to = window * totals.shape[1] + lag * WIDTH
                    _add(sums, to, weight[0] * (one[0] * first + two[0] * second))
                    _add(sums, to + WIDTH, weight[1] * (one[1] * first + two[1] * second))
                    _add(sums, to + 2 * WIDTH, weight[2] * (one[2] * first + two[2] * second))
                    _add(sums, to + 3 * WIDTH, weight[3] * (one[3] * first + two[3] * second))
                    _add(sums, to + 4 * WIDTH, weight[4] * (one[4] * first + two[4] * second))
                else:
                    _add(
                        sums, window * WIDTH, _dot(one, weight) * first + _dot(two, weight) * second
                    )
                due, kept = due + step * line, kept + 2 * block


@kernel()
def correlate(
    tile: Array, length: int, step: int, scales: Array, weights: Array, upper: Array, totals: Array
) -> None:
    """Sum the correlations of all pairs, weighted by lag, in windows that are `step` rows apart.

    `totals[window]` has lanes for each lag, or one set for their sum. `scales` and `upper` are
    scratch, for one group.
    """
    totals[:] = 0
    for first in range(0, len(totals), len(scales)):
        rows, group = tile[first * step :], scales[: len(totals) - first]
        _find_scales(rows, length, step, group)
        _add_lags(rows, length, step, group, weights, upper, totals[first:])
