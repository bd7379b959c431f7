"""How one pipeline meets one case: what feeds each step, and on which bands, grid and blocks."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs

from pacore.base.checks import Array
from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.data.case import REFERENCE, Case
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.engine.blocks import Blocks
from pacore.engine.cache import Cache
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.step import Step
from pacore.pipeline.wiring import SCAN, Wiring, file_slot, takes_reference, wire
from pacore.plugin.stages import Stage
from pacore.reading.open_case import OpenCase
from pacore.reading.open_scan import OpenScan
from pacore.reading.selection import Selection


@attrs.frozen(kw_only=True, eq=False)
class Plan:
    """It only decides. `Outputs` reads and computes."""

    pipeline: Pipeline
    cache: Cache
    opened: OpenCase
    wiring: Wiring
    selection: Selection
    #: Whether the scan goes in one block, whatever its size.
    _whole: bool
    #: Each stage that has surveyed this scan, with its notes.
    surveyed: dict[str, tuple[Stage, list[str]]] = attrs.field(factory=dict, init=False)

    @classmethod
    def make(cls, pipeline: Pipeline, case: Case, cache: Cache, *, whole: bool = False) -> Self:
        opened = OpenCase.open(case, pipeline.data, pipeline.companions, cache.files)
        for text in opened.notes:
            note(text)
        with located(opened.scan.name):
            keys = pipeline.data.given.under(case.metadata)
            selection = Selection.of(opened.scan, keys, pipeline.wavelengths_nm)
            wiring = cache.plans.get(
                (pipeline.layout, *opened.types.items()),
                lambda: wire(pipeline.steps, opened.types, pipeline.report.backdrop),
            )
        plan = cls(
            pipeline=pipeline,
            cache=cache,
            opened=opened,
            wiring=wiring,
            selection=selection,
            whole=whole,
        )
        if REFERENCE in opened.types:
            plan._require_blind()
        return plan

    def _require_blind(self) -> None:
        """What is scored against the reference must not be made of it."""
        scorers, slot = self.pipeline.evaluate.scorers, file_slot(REFERENCE)
        metrics = [name for name, metric in scorers.items() if takes_reference(metric)]
        for name in sorted(self.wiring.needed_for(self.scored)) if metrics else ():
            if slot in self.wiring.sources(name):
                raise InputError(
                    f"step {name!r} takes the {REFERENCE}, which is the truth that {metrics[0]} "
                    "scores against. Learn from it in `fit`, or give the input another name."
                )

    @classmethod
    def first(cls, pipeline: Pipeline, cases: Sequence[Case], cache: Cache) -> Self:
        """That of the first case that has one, so that a mistake in the wiring is found at once."""
        errors = []
        for case in cases:
            try:
                return cls.make(pipeline, case, cache)
            except InputError as error:
                errors.append(error)
        raise errors[0]

    @property
    def case(self) -> Case:
        return self.opened.case

    @property
    def scan(self) -> OpenScan:
        return self.opened.scan

    @cached_property
    def steps(self) -> dict[str, Step]:
        """Those that run for this case, in order."""
        return {step.name: step for step in self.pipeline.steps if step.name in self.wiring.inputs}

    @property
    def last(self) -> str:
        return next(reversed(self.steps), SCAN)

    @property
    def scored(self) -> str:
        wanted = self.pipeline.evaluate.step
        return wanted if wanted in self.steps else self.last

    @property
    def idle(self) -> list[str]:
        """The steps on which nothing depends that is saved, scored or shown."""
        ends = {self.last, self.scored, *self.pipeline.report.backdrop}
        ends |= {n for n, step in self.steps.items() if step.save or hasattr(step.stage, "figures")}
        needed = {slot for name in ends for slot in self.wiring.needed_for(name)}
        return [name for name in self.steps if name not in needed]

    @cached_property
    def drawn_grid(self) -> Grid | None:
        """The grid that label images are drawn on: an image's own, or else `[grid]` unrefined."""
        header, settings = self.scan.header, self.pipeline.grid
        if not isinstance(header, ChannelData):
            return header.grid
        marked = None if settings.around_truth_mm is None else self.opened.marks()
        with located("[grid]"):
            grid = settings.over(header, marked.rectangles if marked else ())
        # A true image that says where it lies is what the images will be held against.
        reference = self.opened.scans.get(REFERENCE)
        if reference and grid.default_field and grid.default_pixel:
            return reference.metadata.grid or grid
        return grid

    @cached_property
    def grid(self) -> Grid:
        """What beamformers image onto. The scan decides, so that its companions line up with it."""
        header = self.scan.header
        if not isinstance(header, ChannelData):
            return header.require_grid()
        assert self.drawn_grid is not None
        return self.pipeline.grid.refined(self.drawn_grid, header)

    @cached_property
    def slices_mm(self) -> Array | None:
        """The planes that beamformers image, if they make a volume of each frame."""
        header = self.scan.header
        if not isinstance(header, ChannelData):
            return None
        with located(self.scan.name), located("[grid]"):
            return self.pipeline.grid.slices(self.grid, header)

    @cached_property
    def blocks(self) -> Blocks:
        beamformed = self.scan.type is ChannelData and not self._whole
        is_picture = self.wiring.types[self.scored] in (Image, Mask)
        return Blocks(
            opened=self.opened,
            wiring=self.wiring,
            steps=self.steps,
            pixels=math.prod(self.grid.shape) if beamformed else 0,
            slices_mm=self.slices_mm,
            whole=self._whole,
            scores_frames=is_picture and bool(self.pipeline.evaluate.metrics),
        )
