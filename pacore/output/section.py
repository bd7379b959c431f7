"""A part of the report."""

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import attrs

from pacore.evaluation.scores import Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _listed(figures: Iterable["Figure"]) -> list["Figure"]:
    return list(figures)


@attrs.frozen(kw_only=True)
class Section:
    """A heading, a paragraph, figures and a table; any may be left out. Text is never markup."""

    title: str
    text: str = ""
    #: Each is captioned with its label, which `pacore.plots.figure` sets.
    figures: list["Figure"] = attrs.field(factory=list, converter=_listed)
    header: Sequence[str] = ()
    #: A cell may be text, a number or a `Score`, which is shown with its interval.
    rows: Sequence[Sequence[object]] = ()
    #: Whether it comes before the standard sections.
    first: bool = False


def cell_text(cell: object, *, interval: bool = True) -> str:
    """A table's cell as people read it."""
    value = cell.value if isinstance(cell, Score) else cell
    if value is None or (isinstance(value, numbers.Real) and math.isnan(value)):
        return "–"
    if isinstance(cell, Score):
        if isinstance(cell.value, int):
            return f"{cell.value:,}"
        shown = interval and math.isfinite(cell.low)
        return f"{cell.value:.3f}" + (
            f" [{cell.low:.3f},\N{NO-BREAK SPACE}{cell.high:.3f}]" if shown else ""
        )
    if isinstance(cell, numbers.Real):
        return (
            f"{cell:,.0f}"
            if isinstance(cell, numbers.Integral) or abs(float(cell)) >= 100
            else f"{cell:.3g}"
        )
    return str(cell)
