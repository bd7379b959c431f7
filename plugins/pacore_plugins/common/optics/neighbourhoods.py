"""Pixels that lie close together, and are about as bright, share their light.

They are pooled on the nodes of a coarse lattice over z, x and brightness (a bilateral grid), so a
vessel mixes neither with the tissue around it nor with the skin above it.
"""

from typing import Self

import attrs
import numpy as np

from pacore import Array, Grid, kernel
from pacore_plugins.common import lanes

_SPACING_MM = 1.0
#: Each level is so many times darker than the one before. The last holds all that is darker still.
_LEVEL_RATIO, _LEVELS = 3.0, 10


@attrs.frozen(eq=False)
class Neighbourhoods:
    #: `[3, pixel]`: where each lies on the lattice.
    places: Array
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, grid: Grid, pixels: Array, brightness: Array) -> Self:
        """For flat indices into one frame, and a positive brightness for each."""
        places = np.empty((3, len(pixels)), np.float32)
        indices = np.divmod(pixels.astype(np.int32), np.int32(len(grid.x_mm)))
        for place, mm, index in zip(places, (grid.z_mm, grid.x_mm), indices, strict=False):
            spacing_mm = max(_SPACING_MM, 2 * np.ptp(mm) / len(mm))
            place[:] = ((mm - mm.min()) / spacing_mm)[index]
        places[2] = np.log(brightness.max() / brightness) / np.log(_LEVEL_RATIO)
        places[2].clip(0, _LEVELS, out=places[2])
        depth, width, levels = (int(last) + 2 for last in places.max(axis=1))
        return cls(places, (depth, width, levels))

    def pooled(self, *parts: Array) -> tuple[Array, Array]:
        """The nodes with any pixel near them, and their sums `[column, node]` of the parts.

        Each part is `[pixel, column]`. The first column must be positive.
        """
        count = sum(part.shape[1] for part in parts)
        values = _in_lanes(self.places.shape[1], count)
        np.concatenate(parts, axis=1, out=values[:, :count])
        sums = _in_lanes(int(np.prod(self.shape)), count)
        _exchange(self.places, self.shape, values, sums, True)
        nodes = np.flatnonzero(sums[:, 0])
        return nodes, np.ascontiguousarray(sums[nodes, :count].T)

    def spread(self, nodes: Array, found: Array) -> Array:
        """`found[column, node]`, interpolated as `[column, pixel]`."""
        table = _in_lanes(int(np.prod(self.shape)), len(found))
        table[nodes, : len(found)] = found.T
        values = _in_lanes(self.places.shape[1], len(found))
        _exchange(self.places, self.shape, values, table, False)
        return values[:, : len(found)].T


def _in_lanes(rows: int, columns: int) -> Array:
    return lanes.aligned_zeros(rows, columns + -columns % lanes.WIDTH)


@kernel()
def _exchange(
    places: Array, shape: tuple[int, int, int], values: Array, table: Array, pooling: bool
) -> None:
    """Add each pixel to the eight nodes around it, or those to the pixel, with linear weights."""
    for pixel in range(len(values)):
        z, x, level = places[0, pixel], places[1, pixel], places[2, pixel]
        first = (int(z) * shape[1] + int(x)) * shape[2] + int(level)
        z, x, level = z - int(z), x - int(x), level - int(level)
        for lane in range(0, values.shape[1], lanes.WIDTH):
            own = lanes.load(values, (pixel, lane))
            for corner in range(8):
                down, across, darker = corner >> 2, corner >> 1 & 1, corner & 1
                node = first + (down * shape[1] + across) * shape[2] + darker
                weight = (z if down else 1 - z) * (x if across else 1 - x)
                weight *= level if darker else 1 - level
                if pooling:
                    lanes.store(table, (node, lane), lanes.load(table, (node, lane)) + own * weight)
                else:
                    own += lanes.load(table, (node, lane)) * weight
            lanes.store(values, (pixel, lane), own)
