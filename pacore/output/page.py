"""Renders the sections into one HTML file that needs no network."""

import base64
import io
import warnings
from itertools import chain
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure
from matplotlib.text import Text

from pacore.base.errors import explain
from pacore.base.notes import note
from pacore.evaluation.result import Result
from pacore.output import contents, score_sections
from pacore.output.records import environment
from pacore.output.section import Section, cell_text
from pacore.plugin import hooks

_DPI = 110
_MAX_LISTED = 20


def png(figure: Figure, *, simulated: bool = False) -> bytes:
    for text in figure.findobj(Text):
        # A class called "$5 or $6" is no formula.
        if "$" in text.get_text() and "mathdefault" not in text.get_text():
            text.set_parse_math(False)
    if simulated:
        figure.text(0.005, 0.005, "simulated", ha="left", va="bottom", color="0.4", fontsize=7)
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Missing glyphs, layout.
        figure.savefig(buffer, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def _rendered(section: Section, *, simulated: bool) -> dict[str, Any]:
    pictures = []
    while section.figures:  # Each is let go once it is drawn.
        figure = section.figures.pop(0)
        try:
            data = base64.b64encode(png(figure, simulated=simulated)).decode()
        except Exception as error:
            note(f"A picture of {section.title} failed: {explain(error)}")
            continue
        width_px = round(figure.get_figwidth() * 96)
        pictures.append(
            {"caption": figure.get_label() or section.title, "data": data, "width": width_px}
        )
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
    parts = [_rendered(section, simulated=result.simulated) for section in sections]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        result=result, parts=parts, environment=environment(), most=_MAX_LISTED
    )
    path.write_text(page, encoding="utf-8", errors="backslashreplace")
