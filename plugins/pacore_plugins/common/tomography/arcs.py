"""Sums of pictures along the arcs about each element, on all cores.

Pictures are `[z, x, record]` and traces `[element, time, record]`, with 1 record or `WIDTH`.
"""

import math
from typing import Self

import attrs
import numpy as np

from pacore import Array, Grid, in_parallel
from pacore_plugins.common.lanes import WIDTH, aligned_zeros
from pacore_plugins.common.tomography import arc_kernels as kernels

#: Less work than this, in pixels times elements, does not pay for a thread.
_WORTH_A_THREAD = 300_000
#: The share by which a trace reaches beyond the pixels, at each end.
MARGIN = 0.06
ALL = slice(None)


def reach_mm(positions_mm: Array, grid: Grid) -> tuple[Array, Array]:
    """`[element]`: the distances to the nearest and the farthest point of the grid."""
    corners_mm = np.array([grid.x_mm[[0, -1]], [0, 0], grid.z_mm[[0, -1]]]).T
    nearest_mm = positions_mm - positions_mm.clip(*corners_mm)
    farthest_mm = np.abs(positions_mm - corners_mm[:, None]).max(axis=0)
    return np.linalg.norm(nearest_mm, axis=1), np.linalg.norm(farthest_mm, axis=1)


@attrs.frozen(kw_only=True, eq=False)
class Arcs:
    """Each element's trace is the window of a common axis of distances that covers the grid."""

    #: `[element]`: where each window begins on that axis.
    starts: Array
    #: `[element, time]`
    distances_mm: Array
    #: What the kernels take.
    elements: Array
    x: Array
    z: Array

    @classmethod
    def of(cls, positions_mm: Array, grid: Grid, first_mm: float, step_mm: float) -> Self:
        """The axis runs from `first_mm` in steps. The grid's sides must be multiples of `WIDTH`."""
        from scipy import fft

        assert not any(side % WIDTH for side in grid.shape)
        near_mm, far_mm = reach_mm(positions_mm, grid)
        span = (far_mm - near_mm).max() / step_mm
        samples = fft.next_fast_len(math.ceil(span * (1 + 2 * MARGIN)) + 8, real=True)
        starts = np.rint(((near_mm + far_mm) / 2 - first_mm) / step_mm - samples / 2).astype(int)
        firsts = first_mm / step_mm + starts
        # Measuring from the grid keeps single precision enough.
        origin_mm = np.array([grid.x_mm[0], 0, grid.z_mm[0]])
        return cls(
            starts=starts,
            distances_mm=(np.add.outer(firsts, np.arange(samples)) * step_mm).astype(np.float32),
            elements=np.column_stack([(positions_mm - origin_mm) / step_mm, firsts]).astype("f4"),
            x=((grid.x_mm - origin_mm[0]) / step_mm).astype(np.float32),
            z=((grid.z_mm - origin_mm[2]) / step_mm).astype(np.float32),
        )

    @property
    def samples(self) -> int:
        return int(self.distances_mm.shape[1])

    def blank(self, records: int) -> Array:
        return aligned_zeros(self.z.size, self.x.size, records)

    def project(self, pictures: Array, views: slice = ALL) -> Array:
        """The traces of those elements. Each pixel is shared between its two nearest samples."""
        elements = np.ascontiguousarray(self.elements[views])
        traces = aligned_zeros(len(elements), self.samples, pictures.shape[2])
        alone = pictures.shape[2] == 1
        project = kernels.project_one if alone else kernels.project_many
        source, target = (pictures[..., 0], traces[..., 0]) if alone else (pictures, traces)

        def work(start: int, stop: int) -> None:
            project(source, self.x, self.z, elements[start:stop], target[start:stop])

        in_parallel(work, len(elements), grain=1 + _WORTH_A_THREAD // pictures.size)
        return traces

    def backproject(self, traces: Array, pictures: Array, views: slice = ALL) -> Array:
        """Set `pictures` to the transpose of `project`, and return them."""
        elements = np.ascontiguousarray(self.elements[views])
        assert traces.shape == (len(elements), self.samples, pictures.shape[2])
        traces = np.ascontiguousarray(traces, np.float32)
        alone = pictures.shape[2] == 1
        backproject = kernels.backproject_one if alone else kernels.backproject_many
        source, target = (traces[..., 0], pictures[..., 0]) if alone else (traces, pictures)

        def work(start: int, stop: int) -> None:
            rows = slice(start * WIDTH, stop * WIDTH)
            target[rows] = 0
            backproject(source, elements, self.x, self.z[rows], target[rows])

        grain = 1 + _WORTH_A_THREAD // (pictures[:WIDTH].size * len(elements))
        in_parallel(work, len(pictures) // WIDTH, grain=grain)
        return pictures
