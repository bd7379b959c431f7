"""The kernel that correlates neighbouring elements.

A window's sums slide down from those of the window above. Behind a bright source, rounding would
ruin what the subtraction leaves, so they start afresh wherever an element's energy has faded.

Arrays here have their slots and lanes on one axis, so that neighbours lie at constant offsets.
Tuples are written out, since a loop over one becomes a table of jumps.
"""

from typing import Any

import numpy as np

from pacore import Array, kernel
from pacore_plugins.common.acoustics.sampling import SILENT
from pacore_plugins.common.lanes import (
    WIDTH,
    aligned_empty,
    any_less,
    if_less,
    inverse_sqrt,
    load,
    splat,
    store,
)

#: Lags go this many at a time, for `_SLOTS` slots, to keep their sums in registers.
AT_ONCE, _SLOTS = 5, 3
#: The empty slots that a tile needs after its last.
SPARE = AT_ONCE + _SLOTS - 2
#: A group of windows has a bit for each in an integer.
MOST_WINDOWS = 63
#: With this share of its energy left, a pair's correlation is still right to about 1e-4.
_FADED = 1e-3


@kernel(forceinline=True)
def _plus_products(sums: Any, signal: Any, values: Array, other: int) -> Any:
    return (
        sums[0] + signal * load(values, (other,)),
        sums[1] + signal * load(values, (other + WIDTH,)),
        sums[2] + signal * load(values, (other + 2 * WIDTH,)),
        sums[3] + signal * load(values, (other + 3 * WIDTH,)),
        sums[4] + signal * load(values, (other + 4 * WIDTH,)),
    )


@kernel(forceinline=True)
def _with_row(sums: Any, sign: int, values: Array, own: int, other: int) -> Any:
    """The sums `[slot][lag]`, plus or minus one row's products."""
    return (
        _plus_products(sums[0], sign * load(values, (own,)), values, other),
        _plus_products(sums[1], sign * load(values, (own + WIDTH,)), values, other + WIDTH),
        _plus_products(sums[2], sign * load(values, (own + 2 * WIDTH,)), values, other + 2 * WIDTH),
    )


@kernel(forceinline=True)
def _shares(sums: Any, scales: Array, other: int) -> Any:
    """The correlations of a slot with the others, but for its own scale."""
    return (
        sums[0] * load(scales, (other,)),
        sums[1] * load(scales, (other + WIDTH,)),
        sums[2] * load(scales, (other + 2 * WIDTH,)),
        sums[3] * load(scales, (other + 3 * WIDTH,)),
        sums[4] * load(scales, (other + 4 * WIDTH,)),
    )


@kernel(forceinline=True)
def _add(totals: Array, at: tuple[int, ...], value: Any) -> None:
    store(totals, at, load(totals, at) + value)


@kernel(forceinline=True)
def _dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4]


@kernel(forceinline=True)
def _across(shares: Any, lag: int, scales: Any) -> Any:
    return shares[0][lag] * scales[0] + shares[1][lag] * scales[1] + shares[2][lag] * scales[2]


@kernel(forceinline=True)
def _square(tile: Array, row: int, at: int) -> Any:
    return load(tile, (row, at)) * load(tile, (row, at))


@kernel()
def _find_scales(tile: Array, length: int, step: int, scales: Array, afresh: Array) -> None:
    """One over each slot's root energy in each window, and the windows where its sums start."""
    line, slides = tile.shape[1], 2 * step < length
    energies, peaks = aligned_empty(line), aligned_empty(line)
    afresh[:] = 1 if slides else -1
    for window in range(len(scales)):
        top = window * step
        if window and slides:
            for row in range(top - step, top):
                for at in range(0, line, WIDTH):
                    _add(energies, (at,), _square(tile, row + length, at) - _square(tile, row, at))
        else:
            energies[:] = peaks[:] = 0
            for row in range(top, top + length):
                for at in range(0, line, WIDTH):
                    _add(energies, (at,), _square(tile, row, at))
        for at in range(0, line, WIDTH):
            energy = load(energies, (at,))
            peak = max(load(peaks, (at,)), energy)
            if any_less(energy, _FADED * peak):
                afresh[at // WIDTH] |= 1 << window
                energy = splat(0)
                for row in range(top, top + length):
                    energy += _square(tile, row, at)
                store(energies, (at,), energy)
                peak = energy
            store(peaks, (at,), peak)
            store(scales, (window, at), if_less(SILENT, energy, inverse_sqrt(energy), 0))


@kernel()
def _add_lags(
    tile: Array, length: int, step: int, scales: Array, afresh: Array, weights: Array, totals: Array
) -> None:
    """Add the weighted correlations of all pairs to the totals of a group of windows."""
    line, values, scale, zero = tile.shape[1], tile.ravel(), scales.ravel(), splat(0)
    zeros, span = (zero, zero, zero, zero, zero), length * line
    for lag in range(0, weights.size, AT_ONCE):
        weight = (
            weights[lag],
            weights[lag + 1],
            weights[lag + 2],
            weights[lag + 3],
            weights[lag + 4],
        )
        gap = (lag + 1) * WIDTH
        for slot in range(0, len(afresh) - SPARE - lag - 1, _SLOTS):
            starts = afresh[slot] | afresh[slot + 1] | afresh[slot + 2]
            for other in range(AT_ONCE + _SLOTS - 1):
                starts |= afresh[slot + lag + 1 + other]
            sums, here = (zeros, zeros, zeros), slot * WIDTH
            top = at = here
            for window in range(len(scales)):
                if starts & 1:
                    sums, at = (zeros, zeros, zeros), top + span
                    while at > top:
                        at -= line
                        sums = _with_row(sums, 1, values, at, at + gap)
                else:
                    while True:
                        sums = _with_row(sums, -1, values, at, at + gap)
                        sums = _with_row(sums, 1, values, at + span, at + span + gap)
                        at += line
                        if at >= top:
                            break
                own = (
                    load(scale, (here,)),
                    load(scale, (here + WIDTH,)),
                    load(scale, (here + 2 * WIDTH,)),
                )
                shares = (
                    _shares(sums[0], scale, here + gap),
                    _shares(sums[1], scale, here + gap + WIDTH),
                    _shares(sums[2], scale, here + gap + 2 * WIDTH),
                )
                if totals.ndim == 3:
                    _add(totals, (window, lag, 0), weight[0] * _across(shares, 0, own))
                    _add(totals, (window, lag + 1, 0), weight[1] * _across(shares, 1, own))
                    _add(totals, (window, lag + 2, 0), weight[2] * _across(shares, 2, own))
                    _add(totals, (window, lag + 3, 0), weight[3] * _across(shares, 3, own))
                    _add(totals, (window, lag + 4, 0), weight[4] * _across(shares, 4, own))
                else:
                    total = own[0] * _dot(shares[0], weight) + own[1] * _dot(shares[1], weight)
                    _add(totals, (window, 0), total + own[2] * _dot(shares[2], weight))
                top, here, starts = top + step * line, here + line, starts >> 1


@kernel()
def correlate(
    tile: Array, length: int, step: int, weights: Array, scales: Array, totals: Array
) -> None:
    """Sum the correlations of all pairs, weighted by lag, in windows that are `step` rows apart.

    `totals` is `[window, lag, lane]`, or `[window, lane]` for the sum over lags. `scales` is
    scratch, for one group of windows.
    """
    totals[:] = 0
    afresh = np.empty(tile.shape[1] // WIDTH, np.int64)
    for first in range(0, len(totals), len(scales)):
        rows, group = tile[first * step :], scales[: len(totals) - first]
        _find_scales(rows, length, step, group, afresh)
        _add_lags(rows, length, step, group, afresh, weights, totals[first:])
