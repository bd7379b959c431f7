"""One case, ready to be shown."""

from collections.abc import Mapping
from typing import Any, Self

import attrs

import pacore
from pacore import Case, ChannelData, Image, InputError
from pacore_napari import stacks
from pacore_napari.marks import Marks
from pacore_napari.planes import Extent, Planes, Position, planes_of
from pacore_napari.stacks import Stack, Trial
from pacore_napari.study import REGIONS, TRUTH, Study, file_of, marks_file

#: The recipe by which channel data and RF images are shown.
IMAGING = "image"


@attrs.frozen(kw_only=True)
class Opened:
    study: Study
    number: int
    scan: pacore.LazyData | None
    shown: list[Planes]
    position: Position
    #: Of `truth` and `regions`. For a file that cannot be edited, the reason.
    marks: Mapping[str, Marks | str]

    @property
    def case(self) -> Case:
        return self.study.cases[self.number]

    @property
    def ground(self) -> Stack:
        """What marks are made on."""
        return self.shown[0].stack

    @property
    def extent(self) -> Extent:
        return self.shown[0].extent

    def companions(self, model: pacore.Model) -> dict[str, Any]:
        """Those that the model takes. Regions change nothing that is computed."""
        wanted = model.pipeline.companions.keys() - {REGIONS}
        return {name: path for name, path in self.case.companions.items() if name in wanted}

    def tried(self, model: pacore.Model, position: Position) -> list[Planes]:
        """What a model makes of the scan."""
        if self.scan is None:
            raise InputError("The scan of this case was not found. Open its file to try a method.")
        moment, band, place = position
        frames = pacore.Frames.of(self.scan.header)
        there = (frames.moments == moment) & (frames.slices == min(place, frames.slices.max()))
        found = Trial(model, self.scan, self.companions(model)).stacks(int(there.argmax()), band)
        return planes_of(found, self.extent, position)

    @classmethod
    def load(cls, study: Study, number: int) -> Self:
        case, scan = study.cases[number], None
        found = _saved_steps(study.results, case.id) if study.results else []
        if study.has_scan(case):
            scan = pacore.read_lazily(file_of(case), **study.keys_of(case))
            if not any(isinstance(stack.like, Image) for stack in found):
                found = [_picture_of(scan, case.id), *found]
        if not found:
            raise InputError(f"{case.id}: none of its saved steps is a picture.")
        found.sort(key=lambda stack: (not isinstance(stack.like, Image), len(stack.slices_mm) == 1))
        extent, ground = Extent.of(found), found[0]
        # A cube's first band and a volume's first slice often hold nothing but noise.
        position = 0, _first_band(extent.bands), len(extent.slices_mm) // 2
        return cls(
            study=study,
            number=number,
            scan=scan,
            shown=planes_of(found, extent, position),
            position=position,
            marks={column: _marks(case, column, ground, scan) for column in (TRUTH, REGIONS)},
        )


def needs_imaging(scan: pacore.LazyData) -> bool:
    return isinstance(scan.header, ChannelData) or scan.header.kind == "rf"


def _first_band(count: int) -> int:
    return count // 2 if count > 3 else 0


def _saved_steps(results: pacore.SavedResults, name: str) -> list[Stack]:
    steps = results.steps(name)
    files = (pacore.read_lazily(results.path(name), variable=step) for step in steps)
    return list(filter(None, map(stacks.in_file, steps, files)))


def _picture_of(scan: pacore.LazyData, name: str) -> Stack:
    if needs_imaging(scan):
        band = _first_band(scan.header.sizes["wavelength"])
        return Trial(pacore.load(IMAGING), scan).stacks(0, band)[0]
    if (stack := stacks.in_file("scan", scan)) is None:
        raise InputError(f"{name}: holds a table, and no picture.")
    return stack


def _marks(case: Case, column: str, ground: Stack, scan: pacore.LazyData | None) -> Marks | str:
    if (path := marks_file(case, column)) is None:
        return Marks.none(ground)
    try:
        marks = Marks.of((scan or pacore).read_regions(path), ground, scan.header if scan else None)
    except InputError as error:
        pacore.note(str(error))
        return str(error)
    if marks.are_by_frame:
        pacore.note(
            f"The marks in {path.name} differ from frame to frame. One that you add there holds "
            "only for the frame in view."
        )
    return marks
