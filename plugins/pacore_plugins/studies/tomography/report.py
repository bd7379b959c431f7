"""The sections of the tomography study."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from pacore import Case, Image, MethodResult, Result, Section, plots
from pacore_plugins.metrics.amplitude import amplitudes

#: The columns that the study varies, one at a time.
_VARIED = {"views": "elements", "arc_deg": "arc (°)", "snr_db": "peak channel SNR (dB)"}
_CONDITION, _COLUMNS = "condition", 4


def sections(result: Result) -> Iterator[Section]:
    methods = list({row.method: row for row in result.methods if row.scored}.values())
    cases = methods[0].cases if methods else []
    if not cases or not {*_VARIED, _CONDITION} <= cases[0].row.keys():
        return
    trial = [case for case in cases if result.groups[case.id] == result.groups[cases[0].id]]
    series = {column: _varying(trial, column) for column in _VARIED}
    hardest = {each[0].id: each[0] for each in ([trial[0]], *series.values())}
    yield Section(
        title="Images",
        text="Each image is on a linear scale, from 0 to its own 99.8th percentile. After the "
        "first scan come those with the fewest elements, the shortest arc and the most noise.",
        figures=[_side_by_side(result, methods, case) for case in hardest.values()],
        first=True,
    )
    if result.followups and (varied := {k: each for k, each in series.items() if len(each) > 1}):
        yield Section(title="Views, arc and noise", figures=[_curves(result, varied)])


def _varying(cases: Sequence[Case], column: str) -> list[Case]:
    """The cases that differ from the first in that column alone, by its value."""
    others = _VARIED.keys() - {column}
    alike = [case for case in cases if all(case.row[k] == cases[0].row[k] for k in others)]
    return sorted(alike, key=lambda case: float(case.row[column]))


def _side_by_side(result: Result, methods: Sequence[MethodResult], case: Case) -> Figure:
    images = {"true pressure": result.outputs(methods[0], case)["reference"]}
    for method in methods:
        if case.id not in method.failures:
            images[method.method] = result.outputs(method, case)[method.pipeline.steps[-1].name]
    columns = min(_COLUMNS, len(images))
    rows = -(-len(images) // columns)
    figure, panels = plots.figure(case.row[_CONDITION], columns, rows, size_in=(2.3, 2.4))
    for panel in panels:
        panel.set_axis_off()
    for panel, (name, image) in zip(panels, images.items(), strict=False):
        if isinstance(image, Image):
            picture = amplitudes(image.frame(0))[0, 0]
            top = float(np.nanquantile(picture, 0.998)) or 1
            plots.show(panel, picture, image.grid, cmap="gray", vmin=0, vmax=top)
            panel.set_title(name, fontsize=10)
    return figure


def _curves(result: Result, series: dict[str, list[Case]]) -> Figure:
    """The first metric: a panel for each column, with a line for each method."""
    scores: dict[str, dict[str, float]] = {}
    for each in result.followups:
        if each.rank == 1 and each.scores:
            scores.setdefault(each.method, {})[each.condition] = each.scores[0].value
    metric = next(iter(result.methods[0].pipeline.evaluate.scorers))
    figure, panels = plots.figure(
        f"{metric} with the true pressure", len(series), size_in=(3.6, 3.3)
    )
    for panel, (column, cases) in zip(panels, series.items(), strict=True):
        labels = [case.row[column] for case in cases]
        for index, (method, by_condition) in enumerate(scores.items()):
            values = [by_condition.get(case.row[_CONDITION], np.nan) for case in cases]
            panel.plot(labels, values, ms=4, lw=1.2, label=method, **plots.style(index))
        panel.set(xlabel=_VARIED[column], ylabel=metric)
    for panel in panels[1:]:
        panel.sharey(panels[0])
    panels[0].autoscale(axis="y")
    plots.legend_beside(panels[-1], fontsize=8)
    return figure
