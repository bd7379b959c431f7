"""Sums of pictures along the arcs that elements hear at one time, and their transposes.

Lengths are in samples, and an element is its x, y, z and the distance of its first sample. Nothing
checks the bounds: each trace must reach every pixel, and the pictures must be whole tiles of
`WIDTH` × `WIDTH`. One picture has its columns in the lanes. `WIDTH` pictures lie in the lanes
themselves, and then share each delay and need neither a gather nor a scatter.
"""

import numpy as np

from pacore import Array, kernel
from pacore_plugins.common.lanes import (
    WIDTH,
    add_pairs,
    aligned_empty,
    load,
    neighbours,
    splat,
    split,
    sqrt,
    store,
)

_TILE = WIDTH * WIDTH
#: Elements that are added to a pixel while it is in a register.
_AT_ONCE = 4
#: Neighbours add to the same sample and would wait for each other, so a tile is walked in strides.
_STRIDE = 101


@kernel(inline="always")
def _locate(element: Array, x: Array, z: Array, wholes: Array, parts: Array) -> None:
    """The sample, whole and fraction, at which an element hears each pixel `[row, lane]`."""
    dx, depth, first = load(x, (0,)) - element[0], element[2], element[3]
    aside = dx * dx + element[1] * element[1]
    for row in range(z.size):
        dz = splat(z[row] - depth)
        store(parts, (row, 0), split(wholes, (row, 0), sqrt(aside + dz * dz) - first))


@kernel()
def project_one(picture: Array, x: Array, z: Array, elements: Array, traces: Array) -> None:
    """Set `traces[element, time]` from `picture[z, x]`."""
    wholes, parts = np.empty((WIDTH, WIDTH), np.int32), np.empty((WIDTH, WIDTH), np.float32)
    # Each sample's sum, and the share of it that belongs to the next sample.
    pairs = np.empty((traces.shape[1], 2), np.float32)
    for element in range(len(elements)):
        pairs[:] = 0
        for top in range(0, z.size, WIDTH):
            for left in range(0, x.size, WIDTH):
                _locate(elements[element], x[left:], z[top : top + WIDTH], wholes, parts)
                for row in range(WIDTH):
                    value = load(picture, (top + row, left))
                    later = value * load(parts, (row, 0))
                    add_pairs(pairs, (0, 0), wholes, (row, 0), value, later)
        carried = np.float32(0)
        for time in range(len(pairs)):
            traces[element, time] = pairs[time, 0] - pairs[time, 1] + carried
            carried = pairs[time, 1]


@kernel()
def backproject_one(traces: Array, elements: Array, x: Array, z: Array, picture: Array) -> None:
    """Add the transpose of `project_one` to the picture."""
    wholes, parts = np.empty((WIDTH, WIDTH), np.int32), np.empty((WIDTH, WIDTH), np.float32)
    for top in range(0, z.size, WIDTH):
        for element in range(len(elements)):
            for left in range(0, x.size, WIDTH):
                _locate(elements[element], x[left:], z[top : top + WIDTH], wholes, parts)
                for row in range(WIDTH):
                    before, after = neighbours(traces, (element, 0), wholes, (row, 0))
                    value = before + load(parts, (row, 0)) * (after - before)
                    store(picture, (top + row, left), load(picture, (top + row, left)) + value)


@kernel()
def project_many(pictures: Array, x: Array, z: Array, elements: Array, traces: Array) -> None:
    """Set `traces[element, time, lane]` from `pictures[z, x, lane]`."""
    wholes, parts = np.empty((WIDTH, WIDTH), np.int32), np.empty((WIDTH, WIDTH), np.float32)
    places, shares, tile = wholes.ravel(), parts.ravel(), aligned_empty(_TILE * WIDTH)
    traces[:] = 0
    for top in range(0, z.size, WIDTH):
        for left in range(0, x.size, WIDTH):
            for pixel in range(_TILE):
                value = load(pictures, (top + pixel // WIDTH, left + pixel % WIDTH, 0))
                store(tile, (pixel * WIDTH,), value)
            for element in range(len(elements)):
                _locate(elements[element], x[left:], z[top : top + WIDTH], wholes, parts)
                trace = traces[element].ravel()
                for step in range(_TILE):
                    pixel = step * _STRIDE & (_TILE - 1)
                    at, value = places[pixel] * WIDTH, load(tile, (pixel * WIDTH,))
                    later = value * shares[pixel]
                    store(trace, (at,), load(trace, (at,)) + (value - later))
                    store(trace, (at + WIDTH,), load(trace, (at + WIDTH,)) + later)


@kernel()
def backproject_many(traces: Array, elements: Array, x: Array, z: Array, pictures: Array) -> None:
    """Add the transpose of `project_many` to the pictures."""
    wholes = np.empty((_AT_ONCE, WIDTH, WIDTH), np.int32)
    parts = np.empty((_AT_ONCE, WIDTH, WIDTH), np.float32)
    places, shares = wholes.reshape(_AT_ONCE, _TILE), parts.reshape(_AT_ONCE, _TILE)
    tile, records, stride = aligned_empty(_TILE * WIDTH), traces.ravel(), traces.shape[1] * WIDTH
    for top in range(0, z.size, WIDTH):
        for left in range(0, x.size, WIDTH):
            tile[:] = 0
            for first in range(0, len(elements), _AT_ONCE):
                count = min(_AT_ONCE, len(elements) - first)
                for one in range(count):
                    element = elements[first + one]
                    _locate(element, x[left:], z[top : top + WIDTH], wholes[one], parts[one])
                for pixel in range(_TILE):
                    total = load(tile, (pixel * WIDTH,))
                    for one in range(_AT_ONCE):
                        if one < count:
                            at = (first + one) * stride + places[one, pixel] * WIDTH
                            before, after = load(records, (at,)), load(records, (at + WIDTH,))
                            total += before + shares[one, pixel] * (after - before)
                    store(tile, (pixel * WIDTH,), total)
            for pixel in range(_TILE):
                place = (top + pixel // WIDTH, left + pixel % WIDTH, 0)
                store(pictures, place, load(pictures, place) + load(tile, (pixel * WIDTH,)))
