"""The tables of a pipeline that are not steps."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import attrs
import numpy as np

from pacore.base.checks import between
from pacore.base.errors import InputError, located, suggest
from pacore.base.parameters import build, convert, parameters
from pacore.data.case import Case
from pacore.data.look import Ends, known_colours, rising_ends
from pacore.data.names import class_key
from pacore.pipeline.grid import GridSettings
from pacore.plugin import hooks, registry
from pacore.plugin.stages import Metric, Plugin
from pacore.reading.cells import column_key, is_number

#: The columns that name the independent units unless `group` does: the first that exists.
GROUP_COLUMNS = tuple(
    name + ending
    for name in (
        *("patient", "subject", "participant", "volunteer", "donor", "animal", "mouse", "rat"),
        *("pig", "specimen", "trial"),
    )
    for ending in ("", "_id", "id", "_no", "_no.", "_nr", "_number", "_#", "_code", "_name")
)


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
    with suppress(ValueError):
        if is_number(cell):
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
    #: How often a benchmark deals the groups into folds, each time with the next seed.
    repeats: int = attrs.field(default=1, validator=between(1, 100))
    seed: int = attrs.field(default=0, validator=between(0, 2**32))
    levels: dict[str, Literal["any", "majority", "mean"]] = attrs.field(factory=dict)
    #: With a level of "any": so many positive pixels, joined at their sides, make a map positive.
    patch_pixels: int = attrs.field(default=16, validator=between(1, 1e9))
    #: A benchmark also scores each fold's model on its own training cases.
    training_scores: bool = False
    #: A benchmark also finds which features mattered, by shuffling each on the held-out cases.
    importance: bool = False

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


def _offered(_: object, field: "attrs.Attribute[Any]", names: tuple[str, ...] | None) -> None:
    for name in names or ():
        if name not in (known := hooks.offered(field.name)):
            raise InputError(f"{field.name} lists the unknown {name!r}. {suggest(name, known)}")


@attrs.frozen(kw_only=True)
class ReportSettings:
    """`[report]`"""

    #: How many cases are pictured.
    cases: int = attrs.field(default=6, validator=between(0, 1000))
    #: The steps whose image may lie in grey under a map; the first that exists is used.
    backdrop: tuple[str, ...] = ()
    #: The range of amplitude pictures: by default 40, or less where the background is brighter.
    range_db: float | None = attrs.field(default=None, validator=between(1, 200))
    #: The colours of the last step's picture, or those of any quantities and images by name.
    colour_map: str | dict[str, str] | None = attrs.field(default=None, validator=known_colours)
    #: The ends of that colour scale, or of several.
    range: Ends | dict[str, Ends] | None = attrs.field(default=None, validator=rising_ends)
    #: Without axes, a picture shows its size by the scale bar alone.
    axes: bool = True
    #: Whether each figure is also written to `figures/`.
    svg: bool = True
    #: A paragraph under the title.
    text: str = ""
    #: Further sections and files, by the names under which plugins offer them.
    sections: tuple[str, ...] | None = attrs.field(default=None, validator=_offered)
    files: tuple[str, ...] | None = attrs.field(default=None, validator=_offered)
    #: Whether to name the recipes that are made for the scans' array.
    recommend: bool = False


#: The tables that a saved model keeps, and that `--set` can change afterwards.
KEPT_TABLES: dict[str, type] = {
    "grid": GridSettings,
    "evaluate": Evaluate,
    "report": ReportSettings,
}
