"""One block of one case, pulled through the steps.

An output is computed only when it is asked for and is not in the cache. Its key is made of the
keys of its step and its inputs, so a stored result never needs what came before it.
"""

import functools
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self

import attrs
import numpy as np

from pacore.base.annotations import members
from pacore.base.checks import Array
from pacore.base.errors import InputError, located
from pacore.base.notes import collecting_notes
from pacore.base.state import digest, size_bytes
from pacore.data.image import Image, Mask
from pacore.data.tables import Features
from pacore.engine import inputs, keys, seams
from pacore.engine.calling import call, describe, read_only
from pacore.engine.disk import is_worth_storing
from pacore.engine.history import Computed, History
from pacore.engine.joining import side_by_side
from pacore.engine.keys import Bands
from pacore.engine.plan import Plan
from pacore.engine.unknown import tested_slot
from pacore.pipeline.step import Step
from pacore.pipeline.wiring import GRID, SCAN, file_slot
from pacore.plugin import hooks
from pacore.plugin.stages import Output, Stage
from pacore.reading.blocks import Block


@attrs.frozen(eq=False)
class Outputs(Mapping[str, Any]):
    """Outputs by step name, with `data` and the companions, each computed on first use."""

    plan: Plan
    block: Block
    #: Whether an output that this block holds several parts of gives only the first.
    _glimpse: bool = False
    _computed: dict[tuple[str, Bands], Computed] = attrs.field(factory=dict, init=False)

    @classmethod
    def stream(cls, plan: Plan) -> Iterator[Self]:
        """Every block of the case in turn."""
        return (cls(plan, block) for block in plan.blocks.of(plan.steps))

    @classmethod
    def preview(cls, plan: Plan) -> Self:
        """The first frames, thinned if they are a large cube's."""
        return cls(plan, plan.blocks.preview(), glimpse=True)

    def __getitem__(self, name: str) -> Any:
        slot = name if name in self.plan.wiring.types else file_slot(name)
        if slot not in self.plan.wiring.types:
            raise KeyError(name)
        return (next(self.parts(slot)) if self._glimpse else self).computed(slot).value

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(slot.strip("<>") for slot in self.plan.wiring.types))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def parts(self, *slots: str) -> Iterator[Self]:
        """This block, in the pieces that suit these outputs.

        It is only too large for one piece where a later step makes one frame of many. What comes
        before a volume is the same for all its slices, and belongs to the first. So does what all
        of the scan's frames share.
        """
        descents = [self.plan.blocks.descent(slot) for slot in slots]
        is_shared = all(each.is_shared for each in descents)
        is_sliced = any(each.is_sliced for each in descents)

        def is_first(block: Block) -> bool:
            return not (block.frames.start and is_shared) and (is_sliced or not block.slices.start)

        blocks = self.plan.blocks.of(slots, self.block)
        return map(self._at, blocks if self._glimpse else filter(is_first, blocks))

    def inputs(self, name: str, bands: Bands | None = None) -> dict[str, Any]:
        """The arguments of a step."""
        slots = self.plan.wiring.inputs[name]
        first = next(iter(slots.values()))
        return {key: read_only(self.beside(slot, first, bands)) for key, slot in slots.items()}

    def beside(self, slot: str, of: str, bands: Bands | None = None) -> Any:
        """What `slot` holds. A companion is laid on the frames and pixels of the output `of`."""
        plan, name = self.plan, slot.strip("<>")
        if slot in (of, SCAN, GRID) or plan.wiring.sources(slot):
            return self.computed(slot, bands).value
        output = self.computed(of, bands).value
        if name not in plan.opened.scans:
            return inputs.marked(plan, name, self.block, of, output)
        return inputs.lined_up(plan, self.block, slot, self.computed(slot, bands).value, of, output)

    def tested(
        self, name: str, arguments: Mapping[str, Any], bands: Bands | None = None
    ) -> Features | None:
        """The features by which a step's rows are known or unknown, if any are."""
        slot = tested_slot(self.plan.pipeline, self.plan.wiring, name)
        own = (
            arguments[key] for key, each in self.plan.wiring.inputs[name].items() if each == slot
        )
        return None if slot is None else next(own, None) or self.computed(slot, bands).value

    def history(self, *slots: str, bands: Bands | None = None) -> History:
        """The times and notes of these outputs, and of all that they were made from."""
        made = filter(self.plan.wiring.sources, slots)  # A file has none, and is not read for it.
        return History.together(self.computed(slot, bands).history for slot in made)

    def store(self, name: str) -> None:
        """See that a step's output is on disk, without loading it if it is.

        Of the cheap steps, only features are stored: they are far smaller than their images.
        """
        disk, parts = self.plan.cache.disk, keys.stored_parts(self.plan, name)
        if disk and not all(disk.has(self._keys.of(name, part)) for part in parts):
            step = self.plan.steps[name]
            if step.stage.cheap and self.plan.wiring.types[name] is Features:
                self._through_disk(step, self.plan.selection.bands)
            else:
                self.computed(name)

    def computed(self, slot: str, bands: Bands | None = None) -> Computed:
        bands = bands or self.plan.selection.bands
        if (slot, bands) not in self._computed:
            self._computed[slot, bands] = self._obtain(slot, bands)
        return self._computed[slot, bands]

    def _at(self, block: Block) -> Self:
        return self if block == self.block else type(self)(self.plan, block)

    @functools.cached_property
    def _keys(self) -> keys.Keys:
        return keys.Keys(self.plan, self.block)

    def _obtain(self, slot: str, bands: Bands) -> Computed:
        plan, cache = self.plan, self.plan.cache
        if slot == GRID:
            return Computed(plan.grid)
        kind, step = plan.wiring.types[slot], plan.steps.get(slot)
        # A table's row is quicker to work on than to look up.
        keyed = cache.disk is not None and plan.scan.type is not Features

        def is_on_disk() -> bool:
            return cache.disk is not None and cache.disk.has(self._keys.of(slot, bands))

        def make() -> Computed:
            if parts := plan.wiring.joined.get(slot):
                with located(plan.scan.name):
                    table = side_by_side({each: self.computed(each, bands).value for each in parts})
                return Computed(table, self.history(*parts, bands=bands))
            if step is None:
                return Computed(inputs.read(plan, slot.strip("<>"), self.block, bands))
            stored = keyed and (not step.stage.cheap or (kind is Features and is_on_disk()))
            return (self._through_disk if stored else self._compute)(step, bands)

        asked_again = kind in (Features, Mask) or (kind is Image and step is None)
        if not (keyed and asked_again) or plan.blocks.in_strips:
            return make()
        return cache.values.get(
            self._keys.of(slot, bands), make, lambda c: size_bytes(c.value) + 2000
        )

    def _through_disk(self, step: Step, bands: Bands) -> Computed:
        disk = self.plan.cache.disk
        assert disk is not None

        def stored(part: Bands) -> Any:
            return disk.get(self._keys.of(step.name, part), Computed, *members(Output))

        pieces = {part: stored(part) for part in keys.stored_parts(self.plan, step.name, bands)}
        if missing := [part for part, piece in pieces.items() if piece is None]:
            # An output whose bands proved not to be separate is stored apart from its pieces.
            entangled = digest("entangled", self._keys.of(step.name, bands))
            by_band = keys.is_by_band(self.plan, step.name)
            if by_band and (whole := disk.get(entangled, Computed, *members(Output))):
                return Computed(whole.value, whole.history)
            start_s = time.process_time()
            made = self._compute(step, sum(missing, ()))
            seconds = time.process_time() - start_s
            worth = is_worth_storing(made.value, self._share(step, made.value), seconds)
            # What is lost at one wavelength is left out at the others.
            if by_band and (np.any(made.value.lost) or made.history.counts):
                made = made if len(missing) == len(pieces) else self._compute(step, bands)
                if worth:
                    disk.put(entangled, made)
                return made
            for index, part in enumerate(missing):
                pieces[part] = made if len(missing) == 1 else _one_band(made, index, len(missing))
                if worth:
                    disk.put(self._keys.of(step.name, part), pieces[part])
            if len(missing) == len(pieces):
                return made
        values = [piece.value for piece in pieces.values()]
        history = History.together((piece.history for piece in pieces.values()), add=True)
        return Computed(values[0].join(values, "wavelength"), history)

    def _share(self, step: Step, output: Output) -> float:
        """How much of the step's output for the whole scan this block's is."""
        frames, lines = self.plan.blocks.descent(step.name).frames, range(self.plan.scan.shape[2])
        return output.sizes["frame"] / frames.count * len(lines[self.block.z]) / len(lines)

    def _compute(self, step: Step, bands: Bands) -> Computed:
        if len(groups := self.plan.blocks.transmits(step.name, bands)) > 1:
            # Each group has outputs of its own, which are let go before the next is read.
            made = (type(self)(self.plan, self.block)._call(step, group) for group in groups)
            return functools.reduce(_added, made)
        slots = self.plan.wiring.inputs[step.name].values()
        merges = type(step.stage).merge is not Stage.merge
        merges = merges and not self.plan.blocks.descent(step.name).is_shared
        parts = self.plan.blocks.of(slots, self.block) if merges else [self.block]
        if len(parts) == 1 or self.plan.blocks.descent(step.name).pools is None:
            return self._call(step, bands)
        return self._merged(step, bands, parts)

    def _merged(self, step: Step, bands: Bands, parts: list[Block]) -> Computed:
        """Pools that are longer than a block, from one part after another."""
        descent = self.plan.blocks.descent(step.name)
        pooled: dict[int, tuple[Any, int]] = {}
        histories = []
        for block in parts:
            part, numbers = self._at(block), inputs.pools_in(self.plan, step.name, block)
            assert numbers is not None
            histories.append(
                part.history(*self.plan.wiring.inputs[step.name].values(), bands=bands)
            )
            # A pool at a time, since a stage cannot tell its pools from a part of the frames.
            for pool in dict.fromkeys(numbers.tolist()):
                made = part._call(step, bands, numbers == pool)
                frame, count = made.value, int((numbers == pool).sum())
                histories.append(made.history)
                if pool in pooled:
                    earlier, before = pooled[pool]
                    frame = step.stage.merge(earlier, frame, count / (before + count))
                    count += before
                pooled[pool] = frame, count
        frames = [frame for frame, _ in pooled.values()]
        whole, history = frames[0].join(frames, "frame"), History.together(histories, add=True)
        return Computed(whole.at(descent.frames.take(descent.span(self.block))), history)

    def _call(self, step: Step, bands: Bands, only: Array | None = None) -> Computed:
        """With `only` some frames, the history is that of this call alone."""
        plan, cache = self.plan, self.plan.cache
        slots, arguments = plan.wiring.inputs[step.name], self.inputs(step.name, bands)
        tested = self.tested(step.name, arguments, bands) if step.familiar else None
        if cache.announces:
            hooks.call("pacore_step_start", case=plan.case, step=step)
        start = time.perf_counter()
        stage, surveys_notes = self.surveyed(step) if step.stage.surveys else (step.stage, [])
        if stage.reach_pixels:
            stage = seams.with_neighbours(
                stage,
                self.block,
                plan.scan.shape[2],
                lambda at: self._at(at).inputs(step.name, bands),
            )
        pools = inputs.pools_in(plan, step.name, self.block)
        if only is not None and pools is not None and not only.all():
            framed = [
                k
                for k, v in arguments.items()
                if slots[k] != GRID and v.sizes["frame"] == len(only)
            ]
            arguments |= {name: arguments[name].take(frame=np.flatnonzero(only)) for name in framed}
            pools = pools[only]
        y_mm = None if plan.slices_mm is None else plan.slices_mm[self.block.slices]
        with located(plan.scan.name), located(describe(step, slots)), collecting_notes() as notes:
            output = call(step, stage, arguments, plan.wiring.types[step.name], pools, tested, y_mm)
        seconds = time.perf_counter() - start
        if cache.disk:
            step.require_unchanged()
        if cache.announces:
            hooks.call("pacore_step_end", case=plan.case, step=step, output=output, seconds=seconds)
        cold = type(stage) not in cache.warm
        cache.warm.add(type(stage))
        own = History.of_call(step.timer, seconds, [*surveys_notes, *notes], cold=cold)
        before = self.history(*slots.values() if only is None else (), bands=bands)
        return Computed(output, History.together([before, own]))

    def surveyed(self, step: Step) -> tuple[Stage, list[str]]:
        """The stage with what it finds once for the whole scan, and its notes on that."""
        plan, disk = self.plan, self.plan.cache.disk
        if step.name in plan.surveyed:
            return plan.surveyed[step.name]
        slots = plan.wiring.inputs[step.name]
        blocks = plan.blocks.of(slots.values())
        key = disk and len(blocks) > 1 and self._keys.of_survey(step.name)
        if not (disk and key and (found := disk.get(key, type(step.stage)))):
            arguments = _Arguments(self, step.name, blocks)
            with located(plan.scan.name), located(describe(step, slots)):
                with collecting_notes() as notes:
                    found = step.stage.survey(arguments), notes
                if not isinstance(found[0], type(step.stage)):
                    raise InputError("its survey must return a copy, made by attrs.evolve.")
            if disk and key:
                step.require_unchanged()
                disk.put(key, found)
        return plan.surveyed.setdefault(step.name, found)


def _added(first: Computed, second: Computed) -> Computed:
    history = History.together([first.history, second.history], add=True)
    return Computed(first.value.plus(second.value), history)


def _one_band(made: Computed, index: int, count: int) -> Computed:
    return Computed(made.value.take(wavelength=index), made.history.shared_out(count))


@attrs.frozen
class _Arguments:
    """A step's arguments for each block, computed afresh each time that they are iterated."""

    outputs: Outputs
    name: str
    blocks: list[Block]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self.outputs._at(block).inputs(self.name) for block in self.blocks)
