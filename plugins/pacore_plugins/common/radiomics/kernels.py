"""The loops over a lesion's pixels."""

import math

import numpy as np

from pacore import Array, kernel


@kernel()
def near(marked: Array, reach: float, dz: float, dx: float, found: Array) -> None:
    """Sets `found[z, x]` where a marked pixel lies within `reach`."""
    depth, width = marked.shape
    rows = int(reach / dz)
    spans = np.full(rows + 2, -1, np.int32)  # How far along x, at each distance along z.
    for row in range(rows + 1):
        spans[row] = int(math.sqrt(max(0.0, reach**2 - (row * dz) ** 2)) / dx)
    apart = np.empty((depth, width), np.int32)
    for z in range(depth):
        for x in range(width):
            apart[z, x] = 0 if marked[z, x] else apart[z - 1, x] + 1 if z else rows + 1
    for z in range(depth - 2, -1, -1):
        for x in range(width):
            apart[z, x] = min(apart[z, x], apart[z + 1, x] + 1)
    for z in range(depth):
        left = right = -1
        for x in range(width):
            left = max(left - 1, spans[min(apart[z, x], rows + 1)])
            right = max(right - 1, spans[min(apart[z, width - 1 - x], rows + 1)])
            found[z, x] |= left >= 0
            found[z, width - 1 - x] |= right >= 0


@kernel()
def blur(padded: Array, weights: Array, found: Array) -> None:
    """Adds to `found[z, x]` the picture filtered along both axes, less the padding."""
    line = np.empty(padded.shape[1], np.float32)
    for z in range(len(found)):
        line[:] = 0
        for tap in range(len(weights)):
            weight, row = weights[tap], padded[z + tap]
            for x in range(len(line)):
                line[x] += weight * row[x]
        for tap in range(len(weights)):
            weight, shifted, row = weights[tap], line[tap:], found[z]
            for x in range(len(row)):
                row[x] += weight * shifted[x]


@kernel()
def derivatives(padded: Array, z0: float, x0: float, found: Array) -> None:
    """`found[3, z, x]`: the gradient's size, its part away from (z0, x0), and the Laplacian."""
    half, centre_z, centre_x = np.float32(0.5), np.float32(z0), np.float32(x0)
    for z in range(found.shape[1]):
        above, row, below = padded[z], padded[z + 1], padded[z + 2]
        size, outward, curvature = found[0, z], found[1, z], found[2, z]
        down = np.float32(z) - centre_z
        for x in range(len(size)):
            along_z, along_x = half * (below[x + 1] - above[x + 1]), half * (row[x + 2] - row[x])
            across = np.float32(x) - centre_x
            radius = math.sqrt(down * down + across * across) + np.float32(1e-6)
            size[x] = math.sqrt(along_z * along_z + along_x * along_x)
            outward[x] = (along_z * down + along_x * across) / radius
            around = above[x + 1] + below[x + 1] + row[x] + row[x + 2]
            curvature[x] = around - np.float32(4) * row[x + 1]


@kernel()
def count_pairs(levels: Array, step: int, counts: Array) -> None:
    """Adds the pairs of `levels[z, x]` that lie `step` apart in any of four directions."""
    depth, width = levels.shape
    for down, across in ((0, step), (step, step), (step, 0), (step, -step)):
        for z in range(depth - down):
            first = levels[z, max(0, -across) : width - max(0, across)]
            second = levels[z + down, max(0, across) :]
            for x in range(width - abs(across)):
                counts[first[x], second[x]] += 1
