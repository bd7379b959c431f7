"""Spectral angles with a cut-off of its own for each endmember."""

import math
from collections.abc import Iterable
from typing import Self

import attrs

from pacore import (
    Array,
    Example,
    Features,
    InputError,
    between,
    class_key,
    fitted,
    note,
    suggest,
)
from pacore_plugins.classifiers.sam import AngleClassifier
from pacore_plugins.common.learning.layout import damaged
from pacore_plugins.common.spectra.cutoffs import FILL_ANGLES_RAD, Survey, find_cutoffs
from pacore_plugins.common.spectra.library import Library
from pacore_plugins.common.spectra.marked import require_library

#: Below the noise of any camera, so next to no pixel would pass.
_NARROW_RAD = 0.005


@attrs.frozen(kw_only=True)
class Osca(AngleClassifier):
    """Spectral angles that answer only when no other tissue comes as close.

    Each endmember's cut-off, its orthogonalized spectral correlation angle, is the least angle
    from it to any pixel of a reference that holds none of its tissue: the training cubes whose
    `reference_for` column names the tissue (or is `*`), or else the other tissues' marked pixels.
    A pixel takes the class of least angle among those under their own cut-off, and else none.

    Reconstructed from Hwang et al., Journal of Biomedical Optics 29(9), 2024.
    """

    #: The share of a reference's pixels that may lie under the cut-off. At 0, one stray sets it.
    quantile: float = attrs.field(default=0.0, validator=between(0, 0.5))
    #: Use the reference cubes. Without them, each tissue is held against all the others that are
    #: marked, which gives narrower cut-offs and more pixels that are none.
    reference_cubes: bool = True
    #: Cut-offs that replace the learned ones, by tissue or endmember: `{ blood = 0.2 }`.
    cutoffs_rad: dict[str, float] = attrs.field(factory=dict)

    #: `[endmember, angle]`: the share of its reference within each of 0, 0.005, ... 0.4 radians.
    fill: Array | None = fitted()
    #: The background level of a stored model that has no test of unknown rows. Training clears it.
    darkest: float = fitted(default=0.1)

    def __attrs_post_init__(self) -> None:
        for name, cutoff_rad in self.cutoffs_rad.items():
            if not 0 <= cutoff_rad <= math.pi:
                raise InputError(f"cutoffs_rad.{name} is {cutoff_rad:g}, expected 0 to π radians.")
        if self.known is not None:
            self.cutoffs(self.known)
            shape = len(self.known.endmembers), len(FILL_ANGLES_RAD)
            if self.fill is not None and self.fill.shape != shape:
                raise damaged("curves")

    def fit(self, examples: Iterable[Example]) -> Self:
        if not self.learns:
            return self
        survey = Survey()
        library = require_library(survey.watching(examples), per_group=self.per_group)
        if not self.reference_cubes:
            survey.cells.clear()
        cutoffs_rad, fill = find_cutoffs(library, examples, self.quantile, survey)
        learned = attrs.evolve(self, known=library.with_cutoffs(cutoffs_rad), fill=fill, darkest=0)
        _note_narrow_cutoffs(learned.in_use)
        return learned

    def dark_share(self, features: Features) -> float:
        # Only learned endmembers are sure to be on the cube's own scale.
        return self.darkest if self.learns and features.kind == "reflectance" else 0

    def cutoffs(self, known: Library) -> list[float | None]:
        names = {name for each in known.endmembers for name in (each.name, each.tissue)}
        for name in self.cutoffs_rad:
            if class_key(name) not in map(class_key, names):
                raise InputError(f"cutoffs_rad names {name!r}, unknown. {suggest(name, names)}")
        given = {class_key(name): cutoff for name, cutoff in self.cutoffs_rad.items()}
        found = [
            given.get(class_key(each.name), given.get(class_key(each.tissue), each.cutoff_rad))
            for each in known.endmembers
        ]
        if None in found:
            remedy = (
                "Mark a second tissue, add a cube with a `reference_for` column,"
                if self.learns
                else "Fill in the library's `cutoff_rad` column, use `sam`,"
            )
            name = known.endmembers[found.index(None)].name
            raise InputError(f"{name!r} has no cut-off. {remedy} or set cutoffs_rad.")
        return found


def _note_narrow_cutoffs(library: Library) -> None:
    for each in library.endmembers:
        if (each.cutoff_rad or 0) < _NARROW_RAD:
            note(
                f"The cut-off of {each.name} is only {each.cutoff_rad:.2g} rad, because its "
                "reference holds a pixel just like it. Check the marked regions, or set quantile."
            )
