"""CUDA kernels for DAS and SLSC, on the geometry and the formulas of the processor's kernels.

Neighbouring threads take neighbouring rows when they read a trace, so their reads coalesce.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import cuda, float32, int32

from pacore import Array
from pacore_plugins.common.acoustics import delay_kernels, sampling

_jit: Callable[..., Callable[[Callable[..., Any]], Any]] = cuda.jit
_device = _jit(device=True, fastmath=True)
_departure, _interpolated, _raised_cosine = (
    _device(vars(delay_kernels)[name].py_func)
    for name in ("departure", "interpolated", "raised_cosine")
)
_SLACK, _SILENT = delay_kernels.SLACK, sampling.SILENT


@_device
def _delayed(records: Array, elements: Array, waves: Array, element: int, x: Any, z: Any) -> Any:
    """One element's signal at a pixel, from `records[transmit, element, time]`, compounded."""
    dx, dy, dz = x - elements[element, 0], elements[element, 1], z - elements[element, 2]
    distance = float32(math.sqrt(dx * dx + dy * dy + dz * dz))
    last = float32(records.shape[2] - 3)
    slack, total = float32(_SLACK) * last, float32(0)
    for transmit in range(len(waves)):
        leaving, weight = _departure(waves[transmit], x, z)
        position = leaving + distance
        if weight > float32(0) and -slack <= position <= last + slack:
            trace, whole = records[transmit, element], int32(position)
            part = position - float32(whole)
            total += weight * _interpolated(trace[whole], trace[whole + 1], part)
    return total


@_jit(fastmath=True)
def delay_and_sum(
    records: Array, elements: Array, waves: Array, aperture: Array, x: Array, z: Array, image: Array
) -> None:
    """A thread for each pixel."""
    row, column = cuda.grid(2)
    if row >= image.shape[0] or column >= image.shape[1]:
        return
    total = float32(0)
    for element in range(len(elements)):
        weight = float32(1)
        if aperture[0] > float32(0):
            dx, dz = x[column] - elements[element, 0], z[row] - elements[element, 2]
            tx, tz = elements[element, 3], elements[element, 4]
            reach = (
                abs(dx * tx + dz * tz) * aperture[0] / (abs(dz * tx - dx * tz) + float32(_SLACK))
            )
            if reach >= float32(1):
                continue
            weight = _raised_cosine(reach, aperture[1])
        total += weight * _delayed(records, elements, waves, element, x[column], z[row])
    image[row, column] = total


@cache
def coherence_kernel(length: int, step: int, group: int, lags: int, threads: int) -> Any:
    """A kernel with its sizes built in, so that its loops unroll and its sums stay in registers.

    A block takes `group` windows of one column, and a thread one element. A window is a sum up to
    the row that the group shares plus a sum onward, since subtraction fails behind a bright source.
    """
    rows, width = (group - 1) * step + length, (threads + lags) | 1  # Odd: no bank conflicts.

    @_device
    def window_sums(tile: Array, own: int, other: int, sums: Array) -> None:
        running = float32(0)
        for back in range(length):
            row = length - 1 - back
            running += tile[row, own] * tile[row, other]
            if row % step == 0 and row // step < group:
                sums[row // step] = running
        running = float32(0)
        for onward in range(1, rows - length + 1):
            running += tile[length - 1 + onward, own] * tile[length - 1 + onward, other]
            if onward % step == 0:
                sums[onward // step] += running

    @_jit(fastmath=True)
    def correlate(
        records: Array,
        elements: Array,
        waves: Array,
        weights: Array,
        x: Array,
        z: Array,
        overhang: int,
        image: Array,
    ) -> None:
        tile = cuda.shared.array((rows, width), float32)
        scales = cuda.shared.array((group, width), float32)
        sums, totals = cuda.local.array(group, float32), cuda.local.array(group, float32)
        thread, first, column = cuda.threadIdx.x, cuda.blockIdx.x * group, cuda.blockIdx.y
        for window in range(group):
            totals[window] = 0
        for start in range(0, len(elements), threads):
            for index in range(thread, rows * width, threads):
                slot, row = index // rows, index % rows
                at, value = first * step - overhang + row, float32(0)
                if start + slot < len(elements) and 0 <= at < z.size:
                    value = _delayed(records, elements, waves, start + slot, x[column], z[at])
                tile[row, slot] = value
            cuda.syncthreads()
            for slot in range(thread, width, threads):
                window_sums(tile, slot, slot, sums)
                for window in range(group):
                    scale = float32(0)
                    if sums[window] > float32(_SILENT):
                        scale = float32(1) / math.sqrt(sums[window])
                    scales[window, slot] = scale
            cuda.syncthreads()
            for lag in range(1, lags + 1):
                window_sums(tile, thread, thread + lag, sums)
                for window in range(group):
                    share = sums[window] * scales[window, thread] * scales[window, thread + lag]
                    totals[window] += weights[lag - 1] * share
            cuda.syncthreads()
        # Adding in a fixed order, without atomics, gives the same numbers every time.
        for window in range(group):
            scales[window, thread] = totals[window]
        cuda.syncthreads()
        if thread < group and first + thread < image.shape[0]:
            total = float32(0)
            for slot in range(threads):
                total += scales[thread, slot]
            image[first + thread, column] = total

    return correlate
