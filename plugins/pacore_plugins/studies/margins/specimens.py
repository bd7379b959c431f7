"""A run's cases as specimens: one field of view, or several that the manifest places together."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from pacore import (
    Array,
    Case,
    Features,
    Grid,
    Image,
    InputError,
    Labels,
    Result,
    Step,
    class_key,
    note,
)
from pacore_plugins.studies.margins.mosaic import Mosaic

_SPECIMEN_COLUMNS = ("specimen", "sample", "patient", "subject")
_TUMOUR = re.compile(r"tumou?r|cancer|carcinoma|malignan|phyllodes|\b(idc|ilc|imc|dcis)\d*\b")
_BUT_NOT = re.compile(r"\b(no|non|not|free|benign|adjacent)\b|\b(non|peri)")


def last_step(result: Result, *plugins: str) -> Step | None:
    """The run's last step that uses one of these plugins."""
    return next(reversed(result.methods[0].steps_using(*plugins)), None)


def mapped_fields(result: Result) -> list["Field"]:
    """A run's cases under its last step that gives each pixel a class; none without such a step."""
    method = result.methods[0]
    cases = [] if result.is_benchmark else [c for c in method.cases if c.id in method.predicted]
    if not cases:
        return []
    maps = [name for name, each in result.streams(method, cases[0]).items() if each.type is Labels]
    if not maps or result.outputs(method, cases[0])[maps[-1]].rows.shape is None:
        return []
    return [Field(result=result, case=case, step=maps[-1]) for case in cases]


def tumour_classes(result: Result, classes: Sequence[str]) -> list[str]:
    """`[evaluate] positive`, or else the classes that are named like a tumour."""
    positive = result.methods[0].pipeline.evaluate.positive
    if positive is not None:
        return [name for name in classes if class_key(name) == class_key(str(positive))]
    words = {name: class_key(name.replace("_", " ")) for name in classes}
    return [n for n in classes if _TUMOUR.search(words[n]) and not _BUT_NOT.search(words[n])]


@attrs.frozen(kw_only=True, eq=False)
class Field:
    """One case."""

    result: Result
    case: Case
    #: The step that it is mapped by.
    step: str

    def outputs(self) -> Any:
        """Those of the first frame or frames, thinned if the cube is large."""
        return self.result.outputs(self.result.methods[0], self.case)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        labels: Labels = self.outputs()[self.step]
        return labels.classes

    def spectra(self, outputs: Any) -> Features:
        """The features that the map was made from, as they were extracted."""
        wiring = outputs.plan.wiring
        used = wiring.needed_for(self.step)
        slot = next(s for s in outputs.plan.steps if s in used and wiring.types[s] is Features)
        features: Features = outputs[slot]
        return features

    @property
    def is_cube(self) -> bool:
        """Whether its spectra are those of a camera's pixels."""
        header = self.outputs().plan.scan.header
        optical = isinstance(header, Image) and header.kind in ("raw", "reflectance", "grey")
        return optical and last_step(self.result, "pixel-spectra") is not None

    def labels(self) -> tuple[Array, Grid | None]:
        """`[frame, z, x]` in full, and where those pixels lie."""
        strips: dict[int, list[Array]] = defaultdict(list)
        for part in self.result.streams(self.result.methods[0], self.case)[self.step]:
            strips[part.frames.start].append(part.output.rows.scatter(part.output.values, 0))
        return np.concatenate([np.concatenate(each, axis=1) for each in strips.values()]), part.grid


@attrs.frozen(kw_only=True, eq=False)
class Specimen:
    name: str
    fields: Sequence[Field]
    #: (z, x) of each field's first pixel, where there are several.
    positions_mm: Sequence[tuple[float, float]] = ()

    def stitch(
        self, pictures: Sequence[Array], grids: Sequence[Grid | None], fill: float
    ) -> tuple[Array, Grid | None]:
        """One picture from each field's `[z, x, ...]`, with `fill` between them."""
        if len(self.fields) == 1:
            return pictures[0], grids[0]
        if None in grids:
            raise InputError("the size of its pixels is not known. Set pixel_mm in [data].")
        mosaic = Mosaic.of([grid for grid in grids if grid], self.positions_mm)
        return mosaic.stitch(pictures, fill), mosaic.grid

    def labels(self) -> tuple[Array, Grid | None]:
        """The first frame's `[z, x]` in full, with -1 between the fields."""
        stacks, grids = zip(*(field.labels() for field in self.fields), strict=True)
        if len(stacks) == 1:
            return stacks[0][0], grids[0]
        return self.stitch([stack[0].astype(np.int32) for stack in stacks], grids, -1)

    @cached_property
    def census(self) -> tuple[Array, float]:
        """The pixels that are none and of each class, and the area of one in mm², if known."""
        picture, grid = self.labels()
        counts = [np.count_nonzero(picture == n) for n in range(int(picture.max()) + 1)]
        return np.array(counts), math.prod(grid.pixel_mm) if grid else math.nan

    def pixels(self, *numbers: int) -> int:
        counts, _ = self.census
        return int(sum(counts[number] for number in numbers if number < len(counts)))


def specimens(result: Result, step: str) -> Iterator[Specimen]:
    """Those of the cases that were mapped, reference cubes aside."""
    method = result.methods[0]
    together: dict[tuple[str, bool], list[Field]] = defaultdict(list)
    for case in method.cases:
        if case.id in method.predicted and not case.columns.get("reference_for"):
            placed = any(case.columns.get(column) for column in ("x_mm", "y_mm", "z_mm"))
            names = [*filter(None, map(case.columns.get, _SPECIMEN_COLUMNS))]
            # The group's column may have any name. Without one, a group is named after a case.
            if (group := result.groups[case.id]) not in names and group not in result.groups:
                names.append(group)
            name = (", ".join(names) or "all fields") if placed else case.id
            together[name, placed].append(Field(result=result, case=case, step=step))
    for (name, _), fields in together.items():
        try:
            yield _placed(name, fields)
        except InputError as error:
            note(f"The fields of {name} were not stitched: {error}")
            yield from (Specimen(name=field.case.id, fields=[field]) for field in fields)


def _placed(name: str, fields: Sequence[Field]) -> Specimen:
    if len(fields) == 1:
        return Specimen(name=name, fields=fields)
    positions_mm = [_position_mm(field.case) for field in fields]
    if len(set(positions_mm)) < len(fields):
        raise InputError("two lie at one position. Tell them apart with a `specimen` column.")
    specimen = Specimen(name=name, fields=fields, positions_mm=positions_mm)
    _ = specimen.census  # Fields that do not fit together are found here.
    return specimen


def _position_mm(case: Case) -> tuple[float, float]:
    """A microscope's stage calls the second axis y."""
    cells = case.columns.get("z_mm") or case.columns.get("y_mm"), case.columns.get("x_mm")
    try:
        z_mm, x_mm = (float((cell or "0").replace(",", ".")) for cell in cells)
    except ValueError:
        raise InputError(f"the position of {case.id} is {cells}, expected numbers.") from None
    return z_mm, x_mm
