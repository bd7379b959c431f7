"""A stack as the array that napari slices: `[moment, wavelength, slice, z, x]`."""

import math
import time
from collections.abc import Callable
from itertools import product
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

import pacore
from pacore import Array, Estimates, Image, Labels, plots
from pacore_napari.stacks import Stack
from pacore_napari.work import Progress

#: A moment, a band and a slice.
Position: TypeAlias = tuple[int, int, int]
Wanted: TypeAlias = tuple[range, ...]
#: A longer picture is shown by every few pixels, since a graphics card may not take it.
_LONGEST = 4096
_MOST_VOXELS = 256_000_000
#: Where a frame's bands lie side by side in the file, one band costs as much as all of them.
_GLIMPSED_VALUES = 30_000_000
_SLOW_S = 0.2


@attrs.frozen(eq=False)
class Extent:
    """What the sliders span. A map or a mean that lacks an axis stays in view all along it."""

    moments: int
    bands: int
    slices_mm: Array

    @classmethod
    def of(cls, stacks: list[Stack]) -> Self:
        return cls(
            max(len(stack.layout) for stack in stacks),
            max(stack.bands if isinstance(stack.like, Image) else 1 for stack in stacks),
            max((stack.slices_mm for stack in stacks), key=len),
        )


@attrs.define(eq=False)
class Planes:
    """It never waits: it gives what it holds, and asks for what it lacks."""

    stack: Stack
    extent: Extent
    #: Which of an estimate's quantities it shows.
    quantity: int = 0
    in_colour: bool = False
    ask: Callable[[Wanted], object] = lambda _wanted: None
    _held: tuple[Wanted, Array] | None = None
    _asked: Wanted | None = None
    #: 0 dB, which is the peak of the first picture that has one.
    _peak: float = 0
    #: How long the last whole picture took to get.
    _took_s: float = math.inf

    @property
    def name(self) -> str:
        like = self.stack.like
        if isinstance(like, Estimates):
            return like.heading(self.quantity)
        return f"{self.stack.name}{', in colour' * self.in_colour}{' (dB)' * self.is_in_db}"

    @property
    def is_in_db(self) -> bool:
        like = self.stack.like
        return isinstance(like, Image) and (like.kind == "envelope" or np.iscomplexobj(like.values))

    @property
    def step(self) -> int:
        return math.ceil(max(self.stack.grid.shape) / _LONGEST)

    @property
    def shape(self) -> tuple[int, ...]:
        spans = self.extent.moments, self.extent.bands, len(self.extent.slices_mm)
        own = zip(self._own_extent, spans, strict=True)
        area = (math.ceil(size / self.step) for size in self.stack.grid.shape)
        return *(size if size > 1 else shared for size, shared in own), *area, *[3] * self.in_colour

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        like = self.stack.like
        if isinstance(like, Image | Estimates):
            return np.dtype(np.float32)
        return np.min_scalar_type(len(like.classes) if isinstance(like, Labels) else 1)

    @property
    def slices_mm(self) -> Array:
        return self.stack.slices_mm if self._own_extent[2] > 1 else self.extent.slices_mm

    @property
    def is_secondary(self) -> bool:
        """Such a layer begins hidden: a further quantity, a projection, or false colours."""
        is_projection = self._own_extent[2] < len(self.slices_mm)
        return (
            bool(self.quantity) or is_projection or (self.in_colour and not self._is_visible_light)
        )

    @property
    def _is_visible_light(self) -> bool:
        nm = self.stack.wavelengths_nm
        return self.stack.bands == 3 if nm is None else bool(nm.min() < 520 and nm.max() > 600)

    @property
    def held(self) -> Array:
        assert self._held is not None
        return self._held[1]

    @property
    def glimpse(self) -> int:
        """Where a picture is slow to read, every so many of its rows are read first."""
        size = self.stack.bands * math.prod(self.stack.grid.shape)
        return 1 if self.stack.is_computed else math.ceil(size / _GLIMPSED_VALUES)

    @property
    def is_slow(self) -> bool:
        return self.glimpse > 1 and self._took_s > _SLOW_S

    def __getitem__(self, index: Any) -> Array:
        index = (*np.index_exp[index], *[slice(None)] * self.ndim)[: self.ndim]
        parts = [range(size)[part] for size, part in zip(self.shape[:3], index, strict=False)]
        wanted = self._wanted(parts)
        # What is held may be about to give way to a part that was asked for since.
        if wanted != (self._asked or (self._held and self._held[0])):
            self._asked = wanted
            self.ask(wanted)
        lengths = [len(part) if isinstance(part, range) else 1 for part in parts]
        fits = self._held is not None and self.held.shape[:3] == tuple(map(len, wanted))
        block = np.broadcast_to(self.held if fits else self._blank, (*lengths, *self.shape[3:]))
        first = (slice(None) if isinstance(part, range) else 0 for part in parts)
        return block[(*first, *index[3:])]

    def at(self, position: Position) -> Wanted:
        return self._wanted(np.minimum(position, np.subtract(self.shape[:3], 1)).tolist())

    def load(self, wanted: Wanted, progress: Progress, *, roughly: bool = False) -> None:
        """Read or compute that part, which may take long."""
        shape = (*map(len, wanted), *self.shape[3:])
        if math.prod(shape) > _MOST_VOXELS:
            raise pacore.InputError(
                f"{self.name}: {math.prod(shape):,} voxels are too many to show at once, and the "
                f"limit is {_MOST_VOXELS:,}. Go through it slice by slice."
            )
        block, places = np.empty(shape, self.dtype), list(product(*wanted))
        coarser, start_s = self.glimpse if roughly else 1, time.perf_counter()
        for number, (moment, band, place) in enumerate(places):
            if len(places) > 1:
                progress(number, len(places))
            plane = self._plane(moment, band, place, coarser)
            block[np.unravel_index(number, shape[:3])] = plane
        self._held = (wanted if coarser == 1 else ()), block
        if coarser == 1:
            self._took_s = (time.perf_counter() - start_s) / len(places)

    def clear(self, wanted: Wanted) -> None:
        """That part could not be had, and no other may pass for it."""
        self._held = wanted, np.broadcast_to(self._blank, (*map(len, wanted), *self.shape[3:]))

    @property
    def _own_extent(self) -> Position:
        moments, slices = self.stack.layout.shape
        has_bands = isinstance(self.stack.like, Image) and not self.in_colour
        return moments, self.stack.bands if has_bands else 1, slices

    @property
    def _blank(self) -> Array:
        return np.array(np.nan if self.dtype.kind == "f" else 0, self.dtype)

    def _wanted(self, parts: list[Any]) -> Wanted:
        ranges = (part if isinstance(part, range) else range(part, part + 1) for part in parts)
        pairs = zip(ranges, self._own_extent, strict=True)
        return tuple(part if size > 1 else range(1) for part, size in pairs)

    def _plane(self, moment: int, band: int, place: int, coarser: int) -> Array:
        stack, like = self.stack, self.stack.like
        if (frame := stack.frame_at(moment, place)) < 0:
            return self._blank
        part = slice(None, None, self.step * coarser), slice(None, None, self.step)
        if self.in_colour and isinstance(like, Image):
            rgb = [stack.values(frame, each, *part)[0] for each in plots.colour_bands(like)]
            plane = plots.pseudo_colour(Image(values=[rgb[::-1]]))
        else:
            index = band if isinstance(like, Image) else self.quantity
            plane = stack.values(frame, index, *part)[0]
        if self.is_in_db:
            self._peak = self._peak or float(np.nanmax(np.abs(plane), initial=0))
            plane = plots.decibels(plane, self._peak)
        return plane.repeat(coarser, axis=0)[: self.shape[3]] if coarser > 1 else plane


def planes_of(stacks: list[Stack], extent: Extent, position: Position) -> list[Planes]:
    """What is shown of these stacks, with a first picture at that position loaded."""
    found = []
    for stack in stacks:
        like = stack.like
        quantities = range(stack.bands if isinstance(like, Estimates) else 1)
        found += [Planes(stack, extent, quantity) for quantity in quantities]
        if (
            isinstance(like, Image)
            and stack.bands > 2
            and like.kind in ("raw", "reflectance", "grey")
        ):
            found += [] if np.iscomplexobj(like.values) else [Planes(stack, extent, in_colour=True)]
    for planes in found:
        planes.load(planes.at(position), lambda *_: None, roughly=True)
    return found
