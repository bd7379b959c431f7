"""How a case is cut into blocks that fit in memory, where its steps allow a cut."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError, located
from pacore.data.frames import Frames, in_order_met
from pacore.data.image import Image
from pacore.pipeline.step import Step
from pacore.pipeline.wiring import GRID, SCAN, Wiring
from pacore.plugin.stages import Beamformer
from pacore.reading.blocks import Block
from pacore.reading.open_case import OpenCase

#: Samples or pixels that are worked on at once: a dozen frames of 128 × 2048.
_BLOCK_VALUES = 3_200_000
#: A cube with more values than this in a frame goes in strips of that many.
_STRIP_VALUES = 12_000_000
_PREVIEW_PIXELS = 800


@attrs.frozen(eq=False)
class Descent:
    """How the frames of an output come from those of the scan."""

    frames: Frames
    #: `[frame of the scan, slice]`: the frame of the output that it goes into. There is one slice,
    #: unless a beamformer has made several.
    into: Array
    #: `[frame of the scan]`: whether a block may begin there.
    cuts: Array
    #: `[frame of the input]`: its pool, if the step that gives the output makes pools.
    pools: Array | None = None
    #: It comes from a companion with frames of its own, all of which go with every block.
    is_shared: bool = False

    @property
    def is_sliced(self) -> bool:
        return bool(self.into.shape[1] > 1)

    def within(self, block: Block) -> Array:
        """That block of `into`."""
        return np.asarray(self.into[block.frames, block.slices if self.is_sliced else slice(None)])

    def span(self, block: Block) -> slice:
        """The output's frames that come from a block of the scan."""
        if self.is_shared and not self.is_sliced:
            return slice(0, self.frames.count)
        into = self.within(block)
        return slice(int(into.min()), int(into.max()) + 1)


@attrs.frozen(kw_only=True, eq=False)
class Blocks:
    """They do not depend on the wavelengths chosen, so that a sweep can share its work."""

    _opened: OpenCase
    _wiring: Wiring
    _steps: Mapping[str, Step]
    #: The pixels of a frame that beamformers make of the scan.
    _pixels: int
    #: Where their planes lie, if they make a volume.
    _slices_mm: Array | None
    #: Data that are in memory anyway go in one piece.
    _whole: bool
    #: Whether a metric has to see each frame in one piece.
    _scores_frames: bool
    _descents: dict[str, Descent] = attrs.field(factory=dict, init=False)

    @cached_property
    def in_strips(self) -> bool:
        scan = self._opened.scan
        large = scan.type is Image and math.prod(scan.shape[1:]) > _STRIP_VALUES
        if not large or self._whole or self._scores_frames:
            return False
        return all(
            (step.stage.per_pixel or step.stage.reach_pixels) and self.descent(name).cuts.all()
            for name, step in self._steps.items()
        )

    def of(self, slots: Iterable[str], within: Block | None = None) -> list[Block]:
        """The blocks in which these outputs are computed: all, or the parts of a larger block."""
        if self.in_strips or self._whole:
            return [within] if within else self._strips() if self.in_strips else [Block()]
        slots, whole = list(slots), within or Block()
        spans = self._spans(slots, whole.frames)
        blocks = [
            each for span in spans for each in self._sliced(slots, attrs.evolve(whole, frames=span))
        ]
        return [within] if within and len(blocks) == 1 else blocks

    def _spans(self, slots: list[str], frames: slice) -> list[slice]:
        count, shots, depth, width = self._opened.scan.shape
        if count == 1:
            return [frames]
        pixels = self._pixels * max((self.descent(s).into.shape[1] for s in slots), default=1)
        start, stop, _ = frames.indices(count)
        wanted = max((step.stage.records_at_once for step in self._steps.values()), default=1)
        size = max(1, max(wanted, _BLOCK_VALUES // max(depth * width, pixels)) // shots)
        cuts = np.logical_and.reduce([np.ones(count, bool), *(self.descent(s).cuts for s in slots)])
        ends, spans = np.r_[np.flatnonzero(cuts[:stop]), stop], []
        while start < stop:
            fitting, next_one = np.searchsorted(ends, [start + size, start], "right")
            end = int(ends[max(fitting - 1, next_one)])
            spans.append(slice(start, end))
            start = end
        return spans

    def _sliced(self, slots: list[str], block: Block) -> list[Block]:
        """The block a few slices at a time, if it is one volume whose slices stay apart."""
        if self._slices_mm is None:
            return [block]
        needed = {each for slot in slots for each in self._wiring.needed_for(slot)}
        sliced = [slot for slot in needed if self.descent(slot).is_sliced]
        for slot in sliced:
            into = self.descent(slot).into[block.frames]
            is_apart = (into == into[0, 0] + np.arange(into.shape[1])).all()
            if not is_apart or self._steps[slot].stage.spans_frames:
                return [block]
        images = 1 if self._opened.scan.is_pulse_echo else self._opened.scan.shape[1]
        start, stop, _ = block.slices.indices(len(self._slices_mm))
        size = max(1, _BLOCK_VALUES // (images * self._pixels))
        if not sliced or size >= stop - start:
            return [block]
        firsts = range(start, stop, size)
        return [attrs.evolve(block, slices=slice(at, min(at + size, stop))) for at in firsts]

    def transmits(self, slot: str, bands: tuple[int, ...]) -> list[tuple[int, ...]]:
        """The scan's transmits in groups whose images a step adds up, or else all bands in one."""
        scan, before = self._opened.scan, self._wiring.needed_for(slot) - {slot, GRID, SCAN}
        size = max(1, _BLOCK_VALUES // math.prod(scan.shape[2:]))
        adds = getattr(self._steps[slot].stage, "adds_transmits", False) and not self._whole
        stages = [self._steps[each].stage for each in before & self._steps.keys()]
        apart = len(before) == sum(each.per_wavelength and not each.surveys for each in stages)
        if not (adds and apart and scan.is_pulse_echo):
            return [bands]
        return [bands[first : first + size] for first in range(0, len(bands), size)]

    def preview(self) -> Block:
        """The first block; a volume's middle; of a large cube, every few pixels of one frame."""
        if not self.in_strips:
            blocks = self.of(self._steps)
            last = self.descent([SCAN, *self._steps][-1])
            middle = np.argmax(last.frames.slices == last.frames.slices.max() // 2)
            return next((block for block in blocks if middle in last.within(block)), blocks[0])
        longest = max(self._opened.scan.shape[2:])
        every = slice(None, None, max(2, -(-longest // _PREVIEW_PIXELS)))
        return Block(frames=slice(0, 1), z=every, x=every)

    def descent(self, slot: str) -> Descent:
        if slot not in self._descents:
            self._descents[slot] = self._descend(slot)
        return self._descents[slot]

    def _descend(self, slot: str) -> Descent:
        if not (sources := [self.descent(s) for s in self._wiring.sources(slot) if s != GRID]):
            return self._of_file(slot.strip("<>"))
        first = next((each for each in sources if not each.is_shared), sources[0])
        cuts = np.logical_and.reduce([each.cuts for each in sources])
        own = attrs.evolve(first, cuts=cuts, pools=None)
        if slot in self._wiring.joined:
            return own
        stage = self._steps[slot].stage
        with located(self._opened.scan.name), located(f"step {slot!r}"):
            pools = stage.pools(first.frames)
            if pools is not None and np.shape(pools) != (first.frames.count,):
                raise InputError("its pools() must give one number for each frame.")
        if stage.spans_frames and not own.is_shared:
            cuts[1:] = False
        if self._slices_mm is not None and isinstance(stage, Beamformer):
            count = len(self._slices_mm)
            into = first.into * count + np.arange(count)
            return attrs.evolve(own, frames=first.frames.sliced(self._slices_mm), into=into)
        if pools is None:
            return own
        pools = in_order_met(pools)
        into = pools[first.into]
        if not own.is_shared:
            so_far = np.maximum.accumulate(into.max(axis=1))
            to_come = np.minimum.accumulate(into.min(axis=1)[::-1])[::-1]
            cuts[1:] &= so_far[:-1] < to_come[1:]
        return attrs.evolve(own, frames=first.frames.pooled(pools), into=into, pools=pools)

    def _of_file(self, name: str) -> Descent:
        scan = self._opened.scan
        count, opened = scan.shape[0], self._opened.scans.get(name, scan)
        anywhere = np.ones(count, bool)
        if opened.shape[0] == count:
            return Descent(Frames.of(scan.header), np.arange(count)[:, None], anywhere)
        into = np.zeros((count, 1), int)
        return Descent(Frames.of(opened.header), into, anywhere, is_shared=True)

    def _strips(self) -> list[Block]:
        frames, shots, depth, width = self._opened.scan.shape
        rows = max(1, _STRIP_VALUES // (shots * width))
        # A reference with as many lines as a strip would be taken for that strip's own.
        heights = {each.shape[2] for each in self._opened.scans.values()} - {1, depth}
        while heights & {rows, depth % rows}:
            rows += 1
        return [
            Block(frames=slice(frame, frame + 1), z=slice(z, min(z + rows, depth)))
            for frame in range(frames)
            for z in range(0, depth, rows)
        ]
