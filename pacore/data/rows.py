"""Where the rows of a table lie: at pixels, or one to a frame."""

import math
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np

from pacore.base import checks
from pacore.base.checks import Array
from pacore.data.axes import as_index
from pacore.data.frames import Frames
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.shown import Shown, counted


@attrs.frozen(kw_only=True, eq=False)
class Rows(Shown):
    """Where each row of a table lies: at a mask's pixels, at every pixel, or one to a frame."""

    frames: int
    #: The pixels of a frame (z, x), or none for one row to a frame.
    shape: tuple[int, int] | None = None
    #: Increasing flat indices into `[frame, z, x]`, or none for every pixel.
    pixels: Array | None = None
    grid: Grid | None = None
    #: `[frame]`, as in an image.
    times_s: Array | None = attrs.field(default=None, converter=checks.optional_floats)
    y_mm: Array | None = attrs.field(default=None, converter=checks.optional_floats)

    def __attrs_post_init__(self) -> None:
        for name in ("times_s", "y_mm"):
            checks.require_shape(name, getattr(self, name), (self.frames,), "one for each frame")

    @classmethod
    def of(cls, image: Image, mask: Mask | None = None) -> Self:
        """A row for each of the mask's pixels, or for every pixel of the image."""
        frames, _, depth, width = image.values.shape
        pixels = None if mask is None else np.flatnonzero(mask.over(image))
        when = Frames.of(image).coordinates
        return cls(frames=frames, shape=(depth, width), pixels=pixels, grid=image.grid, **when)

    def __len__(self) -> int:
        return self.frames * self._per_frame if self.pixels is None else len(self.pixels)

    def _facts(self) -> dict[str, str | None]:
        where = "one to a frame" if self.shape is None else "of {} by {} pixels".format(*self.shape)
        size = f"{counted({'row': len(self)})} in {counted({'frame': self.frames})}"
        return {
            "Size": f"{size}{',' * (self.shape is None)} {where}",
            "Field": self.grid.extent if self.grid else None,
        }

    @property
    def _per_frame(self) -> int:
        return math.prod(self.shape or ())

    def in_frame(self, index: int) -> slice:
        """The rows that belong to one frame."""
        bounds = np.array([index, index + 1]) * self._per_frame
        start, stop = bounds if self.pixels is None else np.searchsorted(self.pixels, bounds)
        return slice(int(start), int(stop))

    def frame(self, index: int) -> Self:
        """That frame alone."""
        return self.in_frames(as_index(index))[0]

    def in_frames(self, part: slice | Array) -> tuple[Self, slice | Array]:
        """Those frames alone, and which of our rows they hold."""
        chosen = np.arange(self.frames)[part]
        spans = [self.in_frame(frame) for frame in chosen.tolist()]
        pixels = None
        if self.pixels is not None:
            shifts = (np.arange(len(chosen)) - chosen) * self._per_frame
            moved = (self.pixels[span] + shift for span, shift in zip(spans, shifts, strict=True))
            pixels = np.concatenate([self.pixels[:0], *moved])
        frames = Frames(count=self.frames, times_s=self.times_s, y_mm=self.y_mm).take(part)
        rows = attrs.evolve(self, frames=frames.count, pixels=pixels, **frames.coordinates)
        if spans and (np.diff(chosen) == 1).all():  # A slice copies nothing.
            return rows, slice(spans[0].start, spans[-1].stop)
        return rows, np.r_[slice(0), *spans]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Their frames, end to end."""
        first, counts = parts[0], [part.frames for part in parts]
        joined: dict[str, Any] = {}
        for name in ("times_s", "y_mm"):
            stated = [getattr(part, name) for part in parts]
            joined[name] = None if any(s is None for s in stated) else np.concatenate(stated)
        if any(part.pixels is not None for part in parts):
            starts = np.cumsum([0, *counts[:-1]]) * first._per_frame
            own = (np.arange(len(p)) if p.pixels is None else p.pixels for p in parts)
            joined["pixels"] = np.concatenate([p + s for p, s in zip(own, starts, strict=True)])
        return attrs.evolve(first, frames=sum(counts), **joined)

    def take(self, picture: Array) -> Array:
        """A value for each row from `picture[frame, z, x]`, or from one frame that serves all."""
        flat = picture.reshape(-1)
        if self.pixels is None:
            return np.tile(flat, len(self) // max(1, flat.size))
        return flat.take(self.pixels % flat.size)

    def scatter(self, values: Array, fill: float) -> Array:
        """`values[row, ...]` laid out as `[frame, z, x, ...]`, with `fill` elsewhere."""
        shape = (self.frames, *(self.shape or ()), *values.shape[1:])
        if self.pixels is None:
            return values.reshape(shape)
        flat = np.full((self.frames * self._per_frame, *values.shape[1:]), fill, values.dtype)
        flat[self.pixels] = values
        return flat.reshape(shape)
