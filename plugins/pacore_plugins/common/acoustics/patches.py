"""Delay and sum without a gather, for pixels that lie close together.

The lanes hold a small patch of pixels, which an element hears within a short stretch of its trace.
That stretch fits a register or two, and a shuffle hands each lane its sample. Lengths are in
samples.
"""

import math
from typing import Any, Self

import attrs
import numpy as np

from pacore import Array, in_parallel, kernel
from pacore_plugins.common.acoustics.delay_kernels import SLACK, departure, interpolated, window
from pacore_plugins.common.acoustics.delays import Delays
from pacore_plugins.common.lanes import (
    WIDTH,
    absolute,
    aligned_zeros,
    can_shuffle,
    if_less,
    load,
    shuffled,
    splat,
    split,
    sqrt,
    store,
    truncated,
)

#: The patches along each side of a tile, and the elements that are added to a sum at once.
_SIDE, _AT_ONCE = 12, 4
_PATCHES = _SIDE * _SIDE
#: Up to this reach, a patch's samples and the one after them fit a single register.
_NARROW = (WIDTH - 2) / 2
#: The lines of a tile's table `[line, patch]`, which describe each patch's middle.
_X, _Z, _EARLIEST = range(3)
#: A thread's scratch holds x, z, the departure and the weight for each patch's pixels; then what
#: belongs to the elements at hand (places, each patch's first sample, weights); then the sums.
_PIXELS = 4 * WIDTH
_OWN = (_PATCHES + 1) * _PIXELS
_STARTS = 3 * _AT_ONCE * WIDTH
_WEIGHTS = _STARTS + _AT_ONCE * _PATCHES
_SUMS = _OWN + _WEIGHTS + _PATCHES * _PIXELS


@attrs.frozen(eq=False)
class Patches:
    """A grid in patches of `WIDTH` pixels, in C order within each."""

    #: `[patch across, lane]` and `[patch down, lane]`
    x: Array
    z: Array
    columns: int
    #: By how much the samples of a patch can differ from that of its middle.
    reach: float

    @classmethod
    def over(cls, delays: Delays) -> Self | None:
        """The most compact ones; none if they reach too far, or the processor cannot shuffle."""
        if not can_shuffle():
            return None
        options = []
        for columns in (1, 2, 4, 8, 16):
            across = _cut(delays.x, delays.shape[1], columns)
            down = _cut(delays.z, delays.shape[0], WIDTH // columns)
            width, height = (np.abs(each[:, -1] - each[:, 0]).max() for each in (across, down))
            radius = math.hypot(width, height) / 2
            if (reach := radius * (1 + delays.steepest) + 0.1) < WIDTH - 1:
                # Lanes beyond the image's edge are wasted, and a long reach is slower.
                cost = len(across) * len(down) * (1 + reach / WIDTH)
                options.append((cost, columns, reach, across, down))
        if not options:
            return None
        _, columns, reach, across, down = min(options)
        return cls(np.tile(across, WIDTH // columns), np.repeat(down, columns, 1), columns, reach)

    def add(
        self, images: Array, records: Array, samples: int, delays: Delays, transmit: int
    ) -> None:
        """Add a transmit's `records` to `images[image, z, x, part]`; the first replaces them."""
        # Loads that start on a cache line are twice as quick, and leave half the stretch to use.
        alignment = WIDTH if _NARROW < self.reach < (WIDTH - 1) / 2 else 1
        settings = np.array([self.reach, alignment, samples, *delays.aperture], np.float32)
        geometry = delays.elements, delays.waves[transmit], settings, self.x, self.z
        shape = (len(records), _SIDE, len(self.x), WIDTH)
        column, part = np.divmod(np.arange(images.shape[2] * images.shape[3]), images.shape[3])
        across, lane = np.divmod(column, self.columns)
        places = np.ravel_multi_index((part, 0, across, lane), shape).astype(np.uint32)
        lines = images.reshape(*images.shape[:2], -1)
        # Threads take turns at the strips, so that a busy core holds nobody up.
        waiting = iter(strips := range(0, len(self.z), _SIDE))

        def work(_start: int, _stop: int) -> None:
            tile = aligned_zeros(_SUMS + _PATCHES * len(records) * WIDTH)
            strip = aligned_zeros(*shape)
            for top in waiting:
                _sum_strip(records, *geometry, top, tile, strip)
                row = top * WIDTH // self.columns
                _unpack(strip, places, self.columns, transmit > 0, row, lines)

        in_parallel(work, len(strips))


def blank_records(count: int, elements: int, samples: int) -> Array:
    """`[record, element, time]`, with room to read past the last sample and the last element."""
    # An odd number of cache lines keeps the traces out of each other's way.
    lines = (samples // WIDTH + 3) | 1
    return aligned_zeros(count, -(-elements // _AT_ONCE) * _AT_ONCE | 1, lines * WIDTH)


def _cut(padded: Array, count: int, size: int) -> Array:
    return padded[: -(-count // size) * size].reshape(-1, size)


@kernel(forceinline=True)
def _distance(places: Array, one: int, x: Any, z: Any) -> Any:
    dx, dz = x - load(places, (3 * one * WIDTH,)), z - load(places, ((3 * one + 2) * WIDTH,))
    return sqrt(dx * dx + (dz * dz + load(places, ((3 * one + 1) * WIDTH,))))


@kernel(forceinline=True)
def _reading(position: Any, weight: Any, extent: Any, start: float) -> Any:
    """The whole samples after `start`, the fractions, and the weights: 0 off the record."""
    whole = truncated(position)
    weight = if_less(absolute(position - extent[0]), extent[1], weight, 0)
    return whole - start, position - whole, weight


@kernel(forceinline=True)
def _value(flat: Array, start: int, reading: Any, wide: bool) -> Any:
    before, after = shuffled(flat, (start,), reading[0], wide)
    return reading[2] * interpolated(before, after, reading[1])


@kernel(forceinline=True)
def _add_records(
    flat: Array, stride: int, starts: Any, readings: Any, sums: Array, place: int, wide: bool
) -> None:
    """Add what four elements heard of a patch to its sums, for each record."""
    record = 0
    while record < flat.size:
        some = _value(flat, record + starts[0], readings[0], wide) + load(sums, (place,))
        more = _value(flat, record + starts[1], readings[1], wide)
        some += _value(flat, record + starts[2], readings[2], wide)
        more += _value(flat, record + starts[3], readings[3], wide)
        store(sums, (place,), some + more)
        record, place = record + stride, place + WIDTH


@kernel()
def _prepare(
    elements: Array,
    first: int,
    settings: Array,
    middles: Array,
    count: int,
    pixels: Array,
    own: Array,
    wholes: Array,
) -> None:
    """Fill `own` and `wholes` for some elements. The last stands in for any beyond it."""
    for one in range(_AT_ONCE):
        x, y, z, tx, tz = elements[min(first + one, len(elements) - 1)]
        for axis, value in enumerate((x, y * y, z)):
            store(own, ((3 * one + axis) * WIDTH,), splat(value))
        for patch in range(0, count, WIDTH):
            start = _distance(own, one, load(middles, (_X, patch)), load(middles, (_Z, patch)))
            start = min(max(start + load(middles, (_EARLIEST, patch)), 0), settings[2])
            start = truncated(start * (1 / settings[1])) * settings[1]
            at = one * _PATCHES + patch
            store(own, (_STARTS + at,), start + split(wholes, (at,), start))
        for at in range(0, count * _PIXELS, _PIXELS) if settings[3] > 0 or not first else range(0):
            weight = load(pixels, (at + 3 * WIDTH,))
            if settings[3] > 0:
                dx, dz = load(pixels, (at,)) - x, load(pixels, (at + WIDTH,)) - z
                weight *= window(tx, tz, settings[3], settings[4], dx, dz)
            store(own, (_WEIGHTS + at + one * WIDTH,), weight)


@kernel()
def _sum_tile(
    records: Array, elements: Array, settings: Array, middles: Array, count: int, scratch: Array
) -> None:
    """Add to the sums `[patch, record, lane]` in `scratch`. Flat arrays spare the registers."""
    pixels, own, sums = scratch, scratch[_OWN:], scratch[_SUMS:]
    wholes, flat = np.empty(_AT_ONCE * _PATCHES, np.int32), records.ravel()
    samples, trace, stride = settings[2], records.shape[2], records.shape[1] * records.shape[2]
    extent = np.float32((samples - 1) / 2), np.float32((samples - 1) / 2 + SLACK * samples)
    is_wide = settings[0] > _NARROW
    for first in range(0, len(elements), _AT_ONCE):
        _prepare(elements, first, settings, middles, count, pixels, own, wholes)
        for at in range(_AT_ONCE * _PATCHES):
            wholes[at] += (first + at // _PATCHES) * trace
        x, z = load(pixels, (0,)), load(pixels, (WIDTH,))
        d0, d1 = _distance(own, 0, x, z), _distance(own, 1, x, z)
        d2, d3 = _distance(own, 2, x, z), _distance(own, 3, x, z)
        for patch in range(count):
            at, start = patch * _PIXELS, _STARTS + patch
            leaving, weights = load(pixels, (at + 2 * WIDTH,)), _WEIGHTS + at
            r0 = _reading(leaving + d0, load(own, (weights,)), extent, own[start])
            r1 = _reading(
                leaving + d1, load(own, (weights + WIDTH,)), extent, own[start + _PATCHES]
            )
            r2 = _reading(
                leaving + d2, load(own, (weights + 2 * WIDTH,)), extent, own[start + 2 * _PATCHES]
            )
            r3 = _reading(
                leaving + d3, load(own, (weights + 3 * WIDTH,)), extent, own[start + 3 * _PATCHES]
            )
            # Roots are slow, so the next patch's are begun before this one is summed.
            x, z = load(pixels, (at + _PIXELS,)), load(pixels, (at + _PIXELS + WIDTH,))
            d0, d1 = _distance(own, 0, x, z), _distance(own, 1, x, z)
            d2, d3 = _distance(own, 2, x, z), _distance(own, 3, x, z)
            s0, s1 = wholes[patch], wholes[patch + _PATCHES]
            s2, s3 = wholes[patch + 2 * _PATCHES], wholes[patch + 3 * _PATCHES]
            starts, readings = (s0, s1, s2, s3), (r0, r1, r2, r3)
            place = patch * len(records) * WIDTH
            if is_wide:
                _add_records(flat, stride, starts, readings, sums, place, True)
            else:
                _add_records(flat, stride, starts, readings, sums, place, False)


@kernel()
def _sum_strip(
    records: Array,
    elements: Array,
    wave: Array,
    settings: Array,
    x: Array,
    z: Array,
    top: int,
    tile: Array,
    strip: Array,
) -> None:
    """Set `strip[record, patch down, patch across, lane]`, from the patch `top` down.

    Patches that the beam misses are left out of the work.
    """
    middles = np.empty((3, _PATCHES), np.float32)
    places = np.empty((_PATCHES, 2), np.uint32)
    for left in range(0, len(x), _SIDE):
        count = left - left  # A literal 0 would compile `_sum_tile` a second time.
        for down in range(min(_SIDE, len(z) - top)):
            for across in range(left, min(left + _SIDE, len(x))):
                xs, zs = load(x, (across, 0)), load(z, (top + down, 0))
                leaving, weight = departure(wave, xs, zs)
                for index, lanes in enumerate((xs, zs, leaving, weight)):
                    store(tile, (count * _PIXELS + index * WIDTH,), lanes)
                for record in range(len(records)):
                    store(tile, (_SUMS + (count * len(records) + record) * WIDTH,), splat(0))
                    store(strip, (record, down, across, 0), splat(0))
                middles[_X, count] = (x[across, 0] + x[across, WIDTH - 1]) / 2
                middles[_Z, count] = (z[top + down, 0] + z[top + down, WIDTH - 1]) / 2
                places[count, 0], places[count, 1] = down, across
                together = np.float32(0)
                for lane in range(WIDTH):
                    together += tile[count * _PIXELS + 3 * WIDTH + lane]
                count += int(together > 0)
        for patch in range(0, count, WIDTH):
            leaving, _ = departure(wave, load(middles, (_X, patch)), load(middles, (_Z, patch)))
            store(middles, (_EARLIEST, patch), leaving - settings[0])
        if count:
            _sum_tile(records, elements, settings, middles, count, tile)
        for patch in range(count):
            for record in range(len(records)):
                total = load(tile, (_SUMS + (patch * len(records) + record) * WIDTH,))
                store(strip, (record, places[patch, 0], places[patch, 1], 0), total)


@kernel()
def _unpack(strip: Array, places: Array, columns: int, adds: bool, top: int, images: Array) -> None:
    """Put a strip's patches into the rows of `images[image, z, x * part]`, from `top` on.

    `places` says where in the strip each value of the first image's first row lies.
    """
    rows, flat = WIDTH // columns, strip.ravel()
    for image in range(len(images)):
        for row in range(min(_SIDE * rows, images.shape[1] - top)):
            start = image * (flat.size // len(images)) + row // rows * strip.shape[2] * WIDTH
            for at in range(images.shape[2]):
                value = flat[np.uint64(start + row % rows * columns) + places[at]]
                line = np.uint64(top + row)
                images[image, line, at] = images[image, line, at] + value if adds else value
