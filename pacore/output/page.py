"""Renders the sections into one HTML file that needs no network."""

import base64
import re
import warnings
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Any

import attrs
import jinja2
import matplotlib
import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from pacore.base.errors import caught, explain
from pacore.base.notes import note
from pacore.data.plots import png
from pacore.evaluation.result import Result
from pacore.output import contents, score_sections
from pacore.output.records import environment
from pacore.output.section import Section, cell_text
from pacore.output.tables import condensed
from pacore.plugin import hooks

_PRINT_DPI = 300
_MAX_VECTOR_POINTS = 2000
_MAX_LISTED = 20


@attrs.frozen
class _Printer:
    """Turns the figures into pictures for the page, and into SVG files."""

    simulated: bool
    folder: Path | None
    _names: Counter[str] = attrs.field(factory=Counter)

    def picture(self, figure: Figure, section: str) -> dict[str, Any]:
        if self.simulated:
            figure.text(0.005, 0.005, "simulated", ha="left", va="bottom", color="0.4", fontsize=7)
        caption, data = str(figure.get_label()) or section, base64.b64encode(png(figure)).decode()
        if self.folder:
            self.folder.mkdir(exist_ok=True)
            _write_svg(figure, self.folder / f"{self._name(section, caption)}.svg")
        return {"caption": caption, "data": data, "width": round(figure.get_figwidth() * 96)}

    def _name(self, section: str, caption: str) -> str:
        leads = (re.split("[,;]", text)[0].lower() for text in (section, caption))
        slugs = ("-".join(re.findall(r"[^\W_]+", lead))[:40] or "figure" for lead in leads)
        name = "_".join(dict.fromkeys(slugs))
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}_{self._names[name]}"


def _write_svg(figure: Figure, path: Path) -> None:
    for points in figure.findobj(PathCollection):
        points.set_rasterized(np.shape(points.get_offsets())[0] > _MAX_VECTOR_POINTS)
    for image in figure.findobj(AxesImage):
        image.set_interpolation("none")  # Its own pixels: exact, and quicker than resampling.
    # Text stays text, and a figure that has not changed gives the same file.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pacore"}),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        figure.savefig(path, dpi=_PRINT_DPI, metadata={"Date": None})


def _rendered(section: Section, printer: _Printer) -> dict[str, Any]:
    pictures = []
    while section.figures:  # Each is let go once it is drawn.
        with caught() as errors:
            pictures.append(printer.picture(section.figures.pop(0), section.title))
        for error in errors:
            note(f"A picture of {section.title} failed: {explain(error)}")
    rows = [[(cell_text(cell), not isinstance(cell, str)) for cell in row] for row in section.rows]
    return {"section": section, "pictures": pictures, "rows": rows}


def write_report(result: Result, path: Path) -> None:
    main, appendix = (
        (contents.benchmark_sections, score_sections.benchmark_appendix)
        if result.is_benchmark
        else (contents.run_sections, contents.run_appendix)
    )
    added: list[Section] = hooks.call(
        "pacore_report_sections", result.report.sections, result=result
    )
    sections = chain(
        (section for section in added if section.first),
        main(result),
        (section for section in added if not section.first),
        appendix(result),
    )
    printer = _Printer(result.simulated, path.parent / "figures" if result.report.svg else None)
    parts = [_rendered(section, printer) for section in sections]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        result=result,
        parts=parts,
        notes=condensed(result.notes),
        environment=environment(),
        most=_MAX_LISTED,
    )
    path.write_text(page, encoding="utf-8", errors="backslashreplace")
