"""The kernels that delay signals. Lengths are in samples, and `WIDTH` pixels go at a time.

Each kernel adds to `tile[row, slot, lane]`: one element to a slot, or all of them to a tile that
has a single slot. A trace ends in two zeros, which pixels outside the record read.
"""

import math
from typing import Any

import numpy as np

from pacore import Array, kernel
from pacore_plugins.common.lanes import (
    WIDTH,
    absolute,
    aligned_empty,
    if_less,
    load,
    neighbours,
    splat,
    split,
    sqrt,
    store,
    transpose,
)

#: Rounding must not push the first and last samples out of the record: a share of its length.
SLACK = 4e-7
#: Elements that are added to a sum while it is in a register.
_AT_ONCE = 3
#: So many rows go at a time, for `WIDTH` slots, since they read much the same samples.
_LATTICE_ROWS = 64


# Single precision throughout, since the GPU's kernels compile the next three functions too.
_ZERO, _ONE, _TWO, _BEAM_ENDS = map(np.float32, (0, 1, 2, 1.25))
_COSINE = tuple(map(np.float32, (-1.23369922, 0.25365568, -0.02081884, 0.00086253)))


@kernel(forceinline=True)
def departure(wave: Any, x: Any, z: Any) -> Any:
    """The sample at which sound leaves a pixel, and the pixel's weight. `Delays` lays `wave` out.

    Within a focused beam, the sound is a sphere about the focus. Beside the focus it is taken to be
    flat, which joins the two halves without a step. The weight is a half at the beam's edge, and
    falls as the beam widens, so that overlapping beams add up evenly.
    """
    dx, dz = x - wave[1], z - wave[3]
    square = dx * dx + dz * dz + wave[2] * wave[2]
    along, distance = dx * wave[4] + dz * wave[6] - wave[2] * wave[5], math.sqrt(square)
    path = max(min(along * wave[7], distance), wave[8] * distance)
    narrow = _ONE / math.sqrt(_ONE + along * along * wave[9])
    reach = math.sqrt(max(square - along * along, _ZERO)) * wave[10] * narrow
    return wave[0] + path, max(min(_TWO * (_BEAM_ENDS - reach), _ONE), _ZERO) * math.sqrt(narrow)


@kernel(inline="always")
def interpolated(before: Any, after: Any, part: Any) -> Any:
    return before + part * (after - before)


@kernel(inline="always")
def raised_cosine(reach: Any, edge: Any) -> Any:
    """From 1 in the aperture's middle down to `edge` at a reach of 1, by a series for cos(πr/2)."""
    r2 = reach * reach
    cosine = _ONE + r2 * (_COSINE[0] + r2 * (_COSINE[1] + r2 * (_COSINE[2] + r2 * _COSINE[3])))
    return edge + (_ONE - edge) * cosine * cosine


@kernel(inline="always")
def _in_record(position: Any, samples: int) -> Any:
    position = if_less(position, samples - 1 + SLACK * samples, position, samples)
    return if_less(position, -SLACK * samples, samples, position)


@kernel()
def _departures(wave: Array, x: Array, z: Array) -> tuple[Array, Array]:
    """`departure` as two arrays `[row, lane]`."""
    leaving, weights = np.empty((z.size, WIDTH), np.float32), np.empty((z.size, WIDTH), np.float32)
    for row in range(z.size):
        sample, weight = departure(wave, load(x, (0,)), splat(z[row]))
        store(leaving, (row, 0), sample)
        store(weights, (row, 0), weight)
    return leaving, weights


@kernel()
def _locate(
    element: Array, leaving: Array, x: Array, z: Array, samples: int, wholes: Array, parts: Array
) -> None:
    """The sample, whole and fraction, at which an element hears each pixel `[row, lane]`."""
    columns, depth = load(x, (0,)), element[2]
    aside = (columns - element[0]) * (columns - element[0]) + element[1] * element[1]
    for row in range(z.size):
        dz = splat(z[row] - depth)
        position = load(leaving, (row, 0)) + sqrt(aside + dz * dz)
        store(parts, (row, 0), split(wholes, (row, 0), _in_record(position, samples)))


@kernel(forceinline=True)
def window(tx: float, tz: float, narrowness: float, edge: float, dx: Any, dz: Any) -> Any:
    """The weight of an element with this tangent, for pixels so far from it."""
    reach = absolute(dx * tx + dz * tz) * narrowness / (absolute(dz * tx - dx * tz) + SLACK)
    return if_less(reach, 1, raised_cosine(reach, edge), 0)


@kernel()
def delay_anywhere(
    traces: Array, elements: Array, wave: Array, aperture: Array, x: Array, z: Array, tile: Array
) -> None:
    """Any array and grid: `traces[element, time]`, with columns `x` in the lanes.

    `elements` holds x, y, z and the unit tangent (x, z). `aperture` is twice the f-number, or 0,
    and the window's weight at its edge.
    """
    samples = traces.shape[1] - 2
    wholes = np.empty((z.size, WIDTH), np.int32)
    parts = np.empty((z.size, WIDTH), np.float32)
    windowed = aperture[0] > 0
    leaving, weights = _departures(wave, x, z)
    if not weights.any():
        return
    for element in range(len(traces)):
        slot = min(element, tile.shape[1] - 1)
        own = elements[element]
        _locate(own, leaving, x, z, samples, wholes, parts)
        for row in range(z.size):
            before, after = neighbours(traces, (element, 0), wholes, (row, 0))
            value = interpolated(before, after, load(parts, (row, 0))) * load(weights, (row, 0))
            if windowed:
                dx, dz = load(x, (0,)) - own[0], splat(z[row] - own[2])
                value *= window(own[3], own[4], aperture[0], aperture[1], dx, dz)
            store(tile, (row, slot, 0), load(tile, (row, slot, 0)) + value)


@kernel()
def _locate_on_lattice(
    by_time: Array, aside: Array, element: Array, wave: Array, z: Array, places: Array, parts: Array
) -> None:
    """Where in `by_time` the rows `z` are heard from each offset: `[row, offset]`."""
    samples, stride = len(by_time) - 2, by_time.shape[1]
    for row in range(z.size):
        leaving, dz = wave[0] + wave[6] * (z[row] - wave[3]), z[row] - element[2]
        ahead = dz * dz + element[1] * element[1]
        for at in range(0, places.shape[1], WIDTH):
            position = leaving + sqrt(load(aside, (at,)) + ahead)
            store(parts, (row, at), split(places, (row, at), _in_record(position, samples)))
        for at in range(places.shape[1]):
            places[row, at] = places[row, at] * stride + at


@kernel(inline="always")
def _tables(offsets: int) -> tuple[Array, Array]:
    shape = (_LATTICE_ROWS, offsets)
    return np.empty(shape, np.int32), np.empty(shape, np.float32)


@kernel()
def delay_on_lattice(
    by_time: Array, aside: Array, element: Array, wave: Array, z: Array, tile: Array, adds: bool
) -> None:
    """A straight array, at the y and z of its `element`, under columns that are a pitch apart.

    The wave is a laser pulse, or flat and not steered.
    One delay then serves all lanes, each with its own element, so nothing is gathered: lane k of
    slot s reads `by_time[:, s + k]`, whose element lies the root of `aside[s]` beside its column.
    The slots are a multiple of `WIDTH`. Unless it `adds`, it replaces what the tile held.
    """
    record, stride, slots = by_time.ravel(), by_time.shape[1], by_time.shape[1] - WIDTH + 1
    places, parts = _tables(slots)
    for top in range(0, len(tile), _LATTICE_ROWS):
        rows = z[top : min(top + _LATTICE_ROWS, len(tile))]
        _locate_on_lattice(by_time, aside, element, wave, rows, places, parts)
        for group in range(0, slots, WIDTH):
            for row in range(rows.size):
                for slot in range(np.uint64(group), np.uint64(group + WIDTH)):
                    at, to = places[row, slot], (top + row, slot, 0)
                    after = load(record, (at + stride,))
                    value = interpolated(load(record, (at,)), after, parts[row, slot])
                    store(tile, to, load(tile, to) + value if adds else value)


@kernel()
def sum_on_lattice(
    by_time: Array, aside: Array, element: Array, wave: Array, z: Array, image: Array, adds: bool
) -> None:
    """As `delay_on_lattice`, summed for all strips of the image, which share their delays.

    `aside` begins with the slots of the last strip.
    """
    record, stride, slots = by_time.ravel(), by_time.shape[1], by_time.shape[1] - WIDTH + 1
    last = (image.shape[1] - 1) // WIDTH * WIDTH
    sums = aligned_empty(_LATTICE_ROWS * WIDTH).reshape(_LATTICE_ROWS, WIDTH)
    places, parts = _tables(slots + last)
    for top in range(0, len(image), _LATTICE_ROWS):
        rows = z[top : min(top + _LATTICE_ROWS, len(image))]
        _locate_on_lattice(by_time, aside, element, wave, rows, places, parts)
        for first in range(0, last + 1, WIDTH):
            sums[:] = 0
            for group in range(first, first + slots, WIDTH):
                for row in range(rows.size):
                    # Two sums, which do not wait for each other.
                    level, rise = load(sums, (row, 0)), splat(0)
                    for one in range(WIDTH):
                        offset = np.uint64(group + one)
                        at = places[row, offset] - first
                        before = load(record, (at,))
                        level += before
                        rise += parts[row, offset] * (load(record, (at + stride,)) - before)
                    store(sums, (row, 0), level + rise)
            strip = image[top : top + rows.size, last - first : last - first + WIDTH]
            for row in range(strip.shape[0]):
                for lane in range(strip.shape[1]):
                    strip[row, lane] = sums[row, lane] + (strip[row, lane] if adds else 0)


@kernel()
def sum_many(stack: Array, elements: Array, wave: Array, x: Array, z: Array, images: Array) -> None:
    """Delay and sum `stack[element, time, record]` into `images[record, row, column]`.

    The records lie in the lanes, so each delay is computed once for all of them.
    """
    samples, pixels = stack.shape[1] - 2, z.size * WIDTH
    wholes = np.empty((_AT_ONCE, z.size, WIDTH), np.int32)
    parts = np.empty((_AT_ONCE, z.size, WIDTH), np.float32)
    sums = aligned_empty(pixels * WIDTH)
    sums[:] = 0
    leaving = _departures(wave, x, z)[0]
    records, stride = stack.ravel(), (samples + 2) * WIDTH
    places, shares = wholes.reshape(_AT_ONCE, pixels), parts.reshape(_AT_ONCE, pixels)
    for first in range(0, len(stack), _AT_ONCE):
        for one in range(_AT_ONCE):
            if first + one < len(stack):
                _locate(elements[first + one], leaving, x, z, samples, wholes[one], parts[one])
            else:  # There is no such element, so read the zeros after an earlier one's trace.
                wholes[one], parts[one] = samples - one * (samples + 2), 0
        for pixel in range(pixels):
            total = load(sums, (pixel * WIDTH,))
            for one in range(_AT_ONCE):
                at = (first + one) * stride + places[one, pixel] * WIDTH
                after = load(records, (at + WIDTH,))
                total += interpolated(load(records, (at,)), after, shares[one, pixel])
            store(sums, (pixel * WIDTH,), total)
    by_pixel, by_record = sums.reshape(pixels, WIDTH), images.reshape(len(images), pixels)
    for pixel in range(0, pixels, WIDTH):
        transpose(by_pixel, (pixel, 0), by_record, (0, pixel), (WIDTH, len(images)))


@kernel()
def transpose_into(source: Array, target: Array, column: int) -> None:
    """Write `source.T` into `target`, from `column` on. The lines of both must be contiguous.

    A target of `WIDTH` columns is filled up with the last line.
    """
    lines, length = source.shape
    if length < WIDTH or (lines < WIDTH < target.shape[1]):
        for line in range(lines):
            for index in range(length):
                target[index, column + line] = source[line, index]
        return
    for each in range(0, lines, WIDTH):
        line = max(0, min(each, lines - WIDTH))
        for step in range(0, length, WIDTH):
            index = min(step, length - WIDTH)
            transpose(source, (line, index), target, (index, column + line), (lines - line, WIDTH))
