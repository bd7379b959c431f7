"""Reads part of a stored array, without keeping the rest in memory."""

import mmap
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.axes import Part
from pacore.data.scan import LazyArray

_SLAB_BYTES = 32_000_000


@attrs.frozen(kw_only=True)
class Block:
    """Some frames of a scan; of a large cube, some of its rows and columns too."""

    frames: slice = slice(None)
    z: slice = slice(None)
    x: slice = slice(None)
    #: Of the slices that beamformers make of each frame.
    slices: slice = slice(None)

    def parts(self, bands: Part) -> dict[str, Any]:
        """By axis, as `take` wants them."""
        return {"frame": self.frames, "wavelength": bands, "z": self.z, "x": self.x}


def as_map(values: LazyArray) -> Array | None:
    """All the values as a memory map, where they are one or a method `mapped` gives one.

    Never for a run: touching the map of a file that has shrunk kills the process.
    """
    found = values.mapped() if hasattr(values, "mapped") else values
    return found if isinstance(found, np.memmap) and found.dtype.isnative else None


def load(values: LazyArray, index: tuple[slice, ...]) -> Array:
    """`values[index]`, in memory."""
    part = np.asarray(values[index])
    mapping = _mapping_behind(part)
    if mapping is None or part.flags.writeable:
        return part
    # Mapped pages count as this process's memory, and a strided block touches all of the file's.
    copy = np.empty_like(part, subok=False)
    slowest = max(
        range(part.ndim), key=lambda axis: abs(part.strides[axis]) * (part.shape[axis] > 1)
    )
    source, target = np.moveaxis(part, slowest, 0), np.moveaxis(copy, slowest, 0)
    step = max(1, _SLAB_BYTES // max(1, abs(source.strides[0])))
    for start in range(0, len(source), step):
        target[start : start + step] = source[start : start + step]
        if hasattr(mmap, "MADV_DONTNEED"):
            mapping.madvise(mmap.MADV_DONTNEED)
    return copy


def _mapping_behind(values: object) -> mmap.mmap | None:
    while isinstance(values, np.ndarray):
        values = values.base
    return values if isinstance(values, mmap.mmap) else None
