"""The kernel that correlates neighbouring elements.

A window's sum is never made by subtraction, which rounding ruins behind a bright source. Windows
that share a row form a group, and each is a sum up to that row plus a sum onward from it.
"""

from typing import Any

from pacore import Array, kernel
from pacore_plugins.beamformers.lanes import if_less, load, splat, sqrt, store

#: Lags go this many at a time, to keep their sums in registers. A tile needs that many spare slots.
LAGS_AT_ONCE = 5
#: The energy below which a channel is silent, once the record's peak is `PEAK`.
SILENT, PEAK = 1e-30, 2.0**30


@kernel(inline="always")
def _plus_products(sums: Any, tile: Array, slot: int, other: int, row: int) -> Any:
    signal = load(tile, (slot, row, 0))
    return (
        sums[0] + signal * load(tile, (other, row, 0)),
        sums[1] + signal * load(tile, (other + 1, row, 0)),
        sums[2] + signal * load(tile, (other + 2, row, 0)),
        sums[3] + signal * load(tile, (other + 3, row, 0)),
        sums[4] + signal * load(tile, (other + 4, row, 0)),
    )


@kernel()
def _find_scales(tile: Array, first: Array, stop: Array, scales: Array) -> None:
    """One over each slot's root energy in each window of a group."""
    for slot in range(len(tile)):
        energy, row = splat(0), stop[0]
        for window in range(first.size - 1, -1, -1):
            while row > first[window]:
                row -= 1
                energy += load(tile, (slot, row, 0)) * load(tile, (slot, row, 0))
            store(scales, (slot, window, 0), energy)
        energy, row = splat(0), stop[0]
        for window in range(first.size):
            while row < stop[window]:
                energy += load(tile, (slot, row, 0)) * load(tile, (slot, row, 0))
                row += 1
            whole = energy + load(scales, (slot, window, 0))
            store(scales, (slot, window, 0), if_less(SILENT, whole, 1 / sqrt(whole), 0))


@kernel()
def _add_lags(
    tile: Array, first: Array, stop: Array, scales: Array, lag: int, upper: Array, totals: Array
) -> None:
    """Add up the correlations of all pairs at five lags, in each window of a group."""
    zero = splat(0)
    for slot in range(len(tile) - LAGS_AT_ONCE - lag):
        other = slot + lag
        sums, row = (zero, zero, zero, zero, zero), stop[0]
        for window in range(first.size - 1, -1, -1):
            while row > first[window]:
                row -= 1
                sums = _plus_products(sums, tile, slot, other, row)
            for index in range(LAGS_AT_ONCE):
                store(upper, (window, index, 0), sums[index])
        sums, row = (zero, zero, zero, zero, zero), stop[0]
        for window in range(first.size):
            while row < stop[window]:
                sums = _plus_products(sums, tile, slot, other, row)
                row += 1
            own = load(scales, (slot, window, 0))
            for index in range(LAGS_AT_ONCE):
                whole = sums[index] + load(upper, (window, index, 0))
                share = whole * own * load(scales, (other + index, window, 0))
                at = (window, lag - 1 + index, 0)
                store(totals, at, load(totals, at) + share)


@kernel()
def correlate(
    tile: Array, first: Array, stop: Array, scales: Array, upper: Array, totals: Array
) -> None:
    """Set `totals[window, lag - 1, lane]` to the sum of the correlations of all pairs at that lag.

    A window covers the rows from `first` up to `stop`; both rise. `scales` and `upper` are scratch.
    """
    begin = 0
    while begin < first.size:
        end = begin + 1
        while end < first.size and first[end] < stop[begin] and end - begin < len(upper):
            end += 1
        group = slice(begin, end)
        _find_scales(tile, first[group], stop[group], scales)
        for lag in range(1, totals.shape[1] + 1, LAGS_AT_ONCE):
            _add_lags(tile, first[group], stop[group], scales, lag, upper, totals[group])
        begin = end
