"""Minimum-variance beamforming."""

from functools import partial
from typing import Any

import attrs

from pacore import Array, Beamformer, ChannelData, Grid, Image, InputError, between, kernel
from pacore_plugins.common.acoustics.adaptive import combined
from pacore_plugins.common.acoustics.arrays import in_order
from pacore_plugins.common.acoustics.sampling import SILENT
from pacore_plugins.common.lanes import WIDTH, aligned_zeros, if_less, load, splat, sqrt, store


@attrs.frozen(kw_only=True)
class Mv(Beamformer):
    """Minimum variance (Capon): each pixel's weights pass its own signal and least of the rest.

    The covariance of the analytic signals is averaged over subarrays and diagonally loaded. The
    image is complex, and scaled like delay and sum.

    Synnevåg, Austeng and Holm, IEEE TUFFC 56(9), 2009.
    """

    #: Elements in a subarray: longer is sharper and less robust. Unset: a quarter of the array.
    subarray: int | None = attrs.field(default=None, validator=between(1, 512))
    #: The share of the mean diagonal that is added to the covariance's diagonal.
    loading: float = attrs.field(default=0.01, validator=between(1e-3, 1e6))

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        elements = data.values.shape[2]
        length = self.subarray or max(1, elements // 4)
        if length > elements:
            raise InputError(f"subarray is {length}, and the array has {elements} elements.")
        combine = partial(_combine, length, self.loading)
        return combined(in_order(data, "a subarray"), grid, combine, analytic=True, by_element=True)


@kernel(inline="always")
def _get(array: Array, first: int, second: int) -> Any:
    return load(array, (first, second, 0, 0)), load(array, (first, second, 1, 0))


@kernel(inline="always")
def _put(array: Array, first: int, second: int, value: Any) -> None:
    store(array, (first, second, 0, 0), value[0])
    store(array, (first, second, 1, 0), value[1])


@kernel(inline="always")
def _plus(total: Any, a: Any, b: Any) -> Any:
    """`total + a conj(b)`, for complex numbers as pairs."""
    return total[0] + (a[0] * b[0] + a[1] * b[1]), total[1] + (a[1] * b[0] - a[0] * b[1])


@kernel(inline="always")
def _minus(total: Any, a: Any, b: Any) -> Any:
    return total[0] - (a[0] * b[0] + a[1] * b[1]), total[1] - (a[1] * b[0] - a[0] * b[1])


@kernel()
def _fill_system(signals: Array, loading: float, system: Array) -> None:
    """The covariance's lower triangle, and below it two rows: ones, and the summed subarray."""
    zero, length = splat(0), system.shape[1]
    count = len(signals) - length + 1
    for lag in range(length):
        total = mean = (zero, zero)
        for start in range(count):
            signal = _get(signals, start + lag, 0)
            total = _plus(total, signal, _get(signals, start, 0))
            mean = (mean[0] + signal[0], mean[1] - signal[1])
        _put(system, length, lag, (splat(1), zero))
        _put(system, length + 1, lag, mean)
        _put(system, lag, 0, total)
        for start in range(length - lag - 1):  # Along a diagonal, one product comes and one goes.
            end = start + count
            total = _plus(total, _get(signals, end + lag, 0), _get(signals, end, 0))
            total = _minus(total, _get(signals, start + lag, 0), _get(signals, start, 0))
            _put(system, start + lag + 1, start + 1, total)
    trace = zero
    for index in range(length):
        trace += _get(system, index, index)[0]
    extra = if_less(SILENT, trace, trace * (loading / length), 1)
    for index in range(length):
        _put(system, index, index, (_get(system, index, index)[0] + extra, zero))


@kernel()
def _factorise(system: Array) -> None:
    """Cholesky's method in place, which also solves for the rows below the square."""
    for column in range(system.shape[1]):
        scale = splat(0)
        for row in range(column, len(system)):
            rest = _get(system, row, column)
            for inner in range(column):
                rest = _minus(rest, _get(system, row, inner), _get(system, column, inner))
            if row == column:
                scale = if_less(0, rest[0], 1 / sqrt(rest[0]), 0)
            _put(system, row, column, (rest[0] * scale, rest[1] * scale))


def _combine(length: int, loading: float, tile: Array, result: Array) -> None:
    signals = aligned_zeros(tile.shape[2], 1, 2, WIDTH)
    _capon(loading, signals, aligned_zeros(length + 2, length, 2, WIDTH), tile, result)


@kernel()
def _capon(loading: float, signals: Array, system: Array, tile: Array, result: Array) -> None:
    """With R = CCᴴ and m the mean subarray, the output is `(C⁻¹1)ᴴ(C⁻¹m) / |C⁻¹1|²`."""
    elements, length, zero = len(signals), system.shape[1], splat(0)
    for row in range(tile.shape[1]):
        for slot in range(elements):
            _put(signals, slot, 0, (load(tile, (0, row, slot, 0)), load(tile, (1, row, slot, 0))))
        _fill_system(signals, loading, system)
        _factorise(system)
        passed = norm = (zero, zero)
        for index in range(length):
            ones = _get(system, length, index)
            passed = _plus(passed, ones, _get(system, length + 1, index))
            norm = _plus(norm, ones, ones)
        for part in range(2):
            output = passed[part] / norm[0] * (elements / (elements - length + 1))
            store(result, (part, row, 0), if_less(0, norm[0], output, 0))
