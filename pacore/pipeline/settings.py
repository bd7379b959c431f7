"""The tables of a pipeline that are not steps."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import attrs
import numpy as np

from pacore.base.checks import Array, between, require_memory
from pacore.base.errors import InputError, located
from pacore.base.parameters import build, convert, parameters
from pacore.base.state import digest
from pacore.data.case import COMPANIONS, Case, Rectangle
from pacore.data.grid import Grid
from pacore.data.rows import class_key
from pacore.data.scan import Metadata
from pacore.plugin import registry
from pacore.plugin.stages import Metric, Plugin
from pacore.reading.keys import metadata_from
from pacore.reading.table import column_key, is_number


@attrs.frozen(kw_only=True, eq=False)
class DataSettings:
    """The keys of `[data]` that describe the scans."""

    #: These override the files.
    given: Metadata = attrs.field(factory=Metadata)
    #: These only fill in what a file leaves out.
    defaults: Metadata = attrs.field(factory=Metadata)
    #: The keys that replaced what a file said. A saved model goes on overriding those.
    overriding: tuple[str, ...] = ()
    #: From `[data.white]` and the like: keys for one companion alone.
    companions: dict[str, Metadata] = attrs.field(factory=dict)

    #: From `white = "file"` and the like: for the cases without their own. No model keeps them.
    files: dict[str, Path] = attrs.field(factory=dict)

    @classmethod
    def parse(cls, table: Mapping[str, Any]) -> Self:
        companions, files = {}, {}
        for name in sorted(table.keys() & COMPANIONS):
            stated = convert(name, table[name], Path | dict[str, Any])
            own = {"file": stated} if isinstance(stated, Path) else stated
            with located(name):
                if "file" in own:
                    files[name] = convert("file", own.pop("file"), Path)
                if own:
                    companions[name] = metadata_from(own)
        keys = {key: value for key, value in table.items() if key not in COMPANIONS}
        return cls(given=metadata_from(keys), companions=companions, files=files)

    def with_echoes(self) -> Self:
        """Where there is an ultrasound companion, the transmit angles can only be meant for it."""
        angles = Metadata(transmit_angles_deg=self.defaults.under(self.given).transmit_angles_deg)
        own = {"ultrasound": angles.under(self.companions.get("ultrasound", Metadata()))}
        given, defaults = (
            attrs.evolve(each, transmit_angles_deg=None) for each in (self.given, self.defaults)
        )
        return attrs.evolve(self, given=given, defaults=defaults, companions=self.companions | own)

    @cached_property
    def key(self) -> str:
        """Leaves out the choice of bands, so that a sweep over wavelengths shares its work."""
        return digest(self.given.without_selection(), self.defaults, self.companions, self.files)


@attrs.frozen(kw_only=True)
class GridSettings:
    """`[grid]`: what is left out follows the array's default grid."""

    x_mm: tuple[float, float] | None = attrs.field(default=None, validator=between(-1e4, 1e4))
    z_mm: tuple[float, float] | None = attrs.field(default=None, validator=between(-1e4, 1e4))
    shape: tuple[int, int] | None = attrs.field(default=None, validator=between(1, 1e9))
    #: In place of `shape`: one number, or (z, x).
    pixel_mm: float | tuple[float, float] | None = attrs.field(
        default=None, validator=between(1e-4, 100, "mm")
    )
    #: Where neither is given, a linear array's grid has so many columns from element to element,
    columns_per_pitch: int = attrs.field(default=1, validator=between(1, 64))
    #: and a row for every so many samples.
    samples_per_row: float = attrs.field(default=1, validator=between(0.01, 1000))
    #: In place of the ends: the rectangles of each case's truth, with this margin.
    around_truth_mm: float | None = attrs.field(default=None, validator=between(0, 1e4))

    def __attrs_post_init__(self) -> None:
        for name, ends in (("x_mm", self.x_mm), ("z_mm", self.z_mm)):
            if ends and ends[0] > ends[1]:
                raise InputError(f"{name} is {list(ends)}. Put the smaller end first.")
        if self.shape:
            _require_room(self.shape)

    def over(self, default: Grid, marked: Sequence[Rectangle] = ()) -> Grid:
        """`marked` are the rectangles of the case's truth."""
        stated_mm = np.abs([*(self.z_mm or ()), *(self.x_mm or ())])
        if self.z_mm and 0 < stated_mm.max() < 0.2 and np.ptp(default.z_mm) > 5:
            raise InputError("it lies within 0.2 mm of the origin. Give its ends in millimetres.")
        defaults_mm, ends_mm = (default.z_mm, default.x_mm), [self.z_mm, self.x_mm]
        if marked and (margin_mm := self.around_truth_mm) is not None:
            edges_mm = [(b.z0_mm, b.z1_mm) for b in marked], [(b.x0_mm, b.x1_mm) for b in marked]
            ends_mm = [
                stated or (np.min(edges) - margin_mm, np.max(edges) + margin_mm)
                for stated, edges in zip(ends_mm, edges_mm, strict=True)
            ]
        spans_mm = np.array([e or d[[0, -1]] for e, d in zip(ends_mm, defaults_mm, strict=True)])
        steps_mm = self.pixel_mm or np.nan_to_num(default.pixel_mm, nan=0.1)
        shape = self.shape or tuple(np.rint(np.ptp(spans_mm, axis=1) / steps_mm).astype(int) + 1)
        _require_room(shape)
        z_mm, x_mm = (
            np.linspace(spans_mm[axis, 0], spans_mm[axis, 1], shape[axis])
            if ends_mm[axis] or self.shape or self.pixel_mm
            else defaults_mm[axis]
            for axis in (0, 1)
        )
        return Grid(x_mm=x_mm, z_mm=z_mm)

    def refined(self, grid: Grid) -> Grid:
        """The field of a linear array's `grid`, with our columns and rows."""
        if self.shape or self.pixel_mm:
            return grid
        rows, columns = grid.shape
        return Grid(
            x_mm=_resampled(grid.x_mm, (columns - 1) * self.columns_per_pitch + 1),
            z_mm=_resampled(grid.z_mm, math.ceil((rows - 1) / self.samples_per_row) + 1),
        )


def _resampled(centres_mm: Array, count: int) -> Array:
    places = np.arange(len(centres_mm))
    return np.asarray(np.interp(np.linspace(0, places[-1], count), places, centres_mm))


def _require_room(shape: tuple[int, ...]) -> None:
    # A complex image and the temporaries of the steps after it.
    require_memory(32 * math.prod(map(float, shape)), f"A grid of {shape[0]} by {shape[1]} pixels")


@attrs.frozen(kw_only=True)
class Train:
    """`[train]`: the cases that every `fit` sees."""

    where: dict[str, str | float | tuple[str | float, ...]] = attrs.field(factory=dict)

    def admits(self, case: Case) -> bool:
        row = case.row
        return all(
            any(same(row.get(column_key(column), ""), each) for each in np.atleast_1d(wanted))
            for column, wanted in self.where.items()
        )


def same(cell: str, wanted: object) -> bool:
    """Whether a manifest's cell holds this text or number."""
    if is_number(cell) and is_number(str(wanted)) and not {"%", ","} & {*cell, *str(wanted)}:
        return math.isclose(float(cell), float(str(wanted)), abs_tol=1e-9)
    return class_key(cell) == class_key(str(wanted))


@attrs.frozen(kw_only=True)
class Evaluate:
    """`[evaluate]`: what is scored, and how."""

    #: Names, or tables with `use`, parameters and perhaps a `name`.
    metrics: tuple[str | dict[str, Any], ...] = ()
    positive: str | int | None = None
    step: str | None = None
    group: str | None = None
    folds: int | None = attrs.field(default=None, validator=between(2, 1e6))
    levels: dict[str, Literal["any", "majority", "mean"]] = attrs.field(factory=dict)
    #: A benchmark also scores each fold's model on its own training cases.
    training_scores: bool = False

    def __attrs_post_init__(self) -> None:
        if "any" in self.levels.values() and self.positive is None:
            raise InputError('a level of "any" needs positive, the class that one case decides.')

    @cached_property
    def scorers(self) -> dict[str, Metric]:
        """The metrics by name."""
        found = {}
        for entry in self.metrics:
            table = dict(entry) if isinstance(entry, dict) else {"use": entry}
            name = convert("use", table.pop("use", None), str)
            cls = registry.find(name, "metric").load()
            label = convert("name", table.pop("name", name), str)
            with located(name):
                if label in found:
                    raise InputError("is listed twice. Give each a `name`.")
                if not hasattr(cls, "higher_is_better"):
                    raise InputError("its class must declare higher_is_better = True or False.")
                found[label] = self.plugin(cls, table)
        return found

    def plugin(self, cls: type[Plugin], table: Mapping[str, Any]) -> Any:
        """Build a plugin. One with a parameter `positive` takes ours unless it has its own."""
        shares = self.positive is not None and "positive" in parameters(cls)
        return build(cls, {"positive": str(self.positive), **table} if shares else table)


@attrs.frozen(kw_only=True)
class ReportSettings:
    """`[report]`"""

    #: How many cases are pictured.
    cases: int = attrs.field(default=6, validator=between(0, 1000))
    #: The steps whose image may lie in grey under a map; the first that exists is used.
    backdrop: tuple[str, ...] = ()
    #: The range of amplitude pictures: by default 40, or less where the background is brighter.
    range_db: float | None = attrs.field(default=None, validator=between(1, 200))
    #: A paragraph under the title.
    text: str = ""


#: The tables that a saved model keeps, and that `--set` can change afterwards.
KEPT_TABLES: dict[str, type] = {
    "grid": GridSettings,
    "evaluate": Evaluate,
    "report": ReportSettings,
}
