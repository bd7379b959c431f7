"""When and where each frame was taken."""

from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from pacore.base.checks import Array, optional_floats

#: A stage repeats a position to within this.
_SAME_SLICE_MM = 1e-3
_ROUNDING_MM = 1e-6


@attrs.frozen(kw_only=True, eq=False)
class Frames:
    """The frame axis of some data. A volume is a stack of frames with different `y_mm`."""

    count: int
    #: `[frame]`: seconds after the scan's first frame.
    times_s: Array | None = attrs.field(default=None, converter=optional_floats)
    #: `[frame]`: the position of the imaged plane.
    y_mm: Array | None = attrs.field(default=None, converter=optional_floats)

    @classmethod
    def of(cls, data: Any) -> Self:
        """Those of any data type."""
        return cls(count=data.sizes["frame"], times_s=data.times_s, y_mm=data.y_mm)

    @property
    def coordinates(self) -> dict[str, Any]:
        """Those of `times_s` and `y_mm` that are known."""
        known = {"times_s": self.times_s, "y_mm": self.y_mm}
        return {name: values for name, values in known.items() if values is not None}

    @cached_property
    def slices(self) -> Array:
        """`[frame]`: the number of its slice, by rising `y_mm`. Frames at one place share one."""
        if self.y_mm is None:
            return np.zeros(self.count, int)
        order = np.argsort(self.y_mm, kind="stable")
        rising_mm, numbers = self.y_mm[order], np.empty(self.count, int)
        steps_mm = np.diff(rising_mm, prepend=rising_mm[:1])
        is_new = steps_mm > _SAME_SLICE_MM + _ROUNDING_MM
        # Small steps that add up are no error of the stage, but the fine slices of a microscope.
        widths_mm = np.bincount(np.cumsum(is_new), steps_mm * ~is_new)
        if widths_mm.max(initial=0) > 2 * (_SAME_SLICE_MM + _ROUNDING_MM):
            is_new = steps_mm > _ROUNDING_MM
        numbers[order] = np.cumsum(is_new)
        return numbers

    @property
    def planes(self) -> Array:
        """`[frame]`: the plane of a marked stack that it goes with: its slice, or else its own."""
        return self.slices if self.slices.any() else np.arange(self.count)

    @property
    def moments(self) -> Array:
        """`[frame]`: the number of its volume. The k-th frames of all slices make the k-th."""
        order = np.argsort(self.slices, kind="stable")
        ordered, numbers = self.slices[order], np.empty(self.count, int)
        numbers[order] = np.arange(self.count) - np.searchsorted(ordered, ordered)
        return numbers

    def take(self, part: slice | Array) -> Self:
        chosen = {name: values[part] for name, values in self.coordinates.items()}
        return type(self)(count=len(np.arange(self.count)[part]), **chosen)

    def sliced(self, y_mm: Array) -> Self:
        """Each frame at each of these distances from its own plane, a volume after a volume."""
        repeated = self.take(np.repeat(np.arange(self.count), len(y_mm)))
        own_mm = 0 if repeated.y_mm is None else repeated.y_mm
        return attrs.evolve(repeated, y_mm=own_mm + np.tile(y_mm, self.count))

    def pooled(self, pools: Array) -> Self:
        """A frame for each of the `pools[frame]`, numbered from 0, at its mean time and place."""
        counts = np.bincount(pools)
        means = {name: np.bincount(pools, each) / counts for name, each in self.coordinates.items()}
        return type(self)(count=len(counts), **means)


def in_order_met(pools: Array) -> Array:
    """The same grouping of frames, numbered from 0 in the order of each group's first frame."""
    _, firsts, numbers = np.unique(pools, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(firsts))[numbers])
