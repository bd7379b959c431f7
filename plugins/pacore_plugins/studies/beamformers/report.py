"""The sections of the beamformer study."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from pacore import Case, Image, MethodResult, Result, Score, Section, plots
from pacore_plugins.metrics.amplitude import amplitudes

_SPEED = "data.sound_speed_m_s"
_COLUMNS = 5

#: For each method, its scores at each value along the x axis.
Curves: TypeAlias = Mapping[str, Mapping[str, Sequence[Score]]]


def sections(result: Result) -> Iterator[Section]:
    # A method's last row is its chosen setting, or its only one.
    methods = list({row.method: row for row in result.methods if row.scored}.values())
    if not methods:
        return
    if figures := [_side_by_side(result, methods, case) for case in _pictured(result, methods[0])]:
        yield Section(
            title="Images",
            text=f"Amplitudes span {_range_db(result):g} dB below each image's own peak, and "
            "coherence runs from 0 to it. The first panel outlines the regions that are scored.",
            figures=figures,
            first=True,
        )

    noise: dict[str, dict[str, Sequence[Score]]] = {}
    for each in result.followups:
        if each.rank == 1 and each.scores:
            noise.setdefault(each.method, {})[each.condition] = each.scores
    if noise:
        label = "peak channel SNR (dB)" if "snr_db" in methods[0].cases[0].row else "condition"
        yield Section(title="Noise", figures=[_curves(noise, label)])

    speeds: dict[str, dict[str, Sequence[Score]]] = {}
    for row in result.methods:
        if _SPEED in row.settings and (scored := row.at("test")):
            speeds.setdefault(row.method, {})[f"{row.settings[_SPEED]:g}"] = scored.scores
    if speeds:
        yield Section(title="Sound speed", figures=[_curves(speeds, "assumed sound speed (m/s)")])


def _range_db(result: Result) -> float:
    """One for all images, so that they can be compared."""
    return result.report.range_db or 40


def _pictured(result: Result, method: MethodResult) -> list[Case]:
    """The first scored case, and one from the middle of its group's other conditions."""
    first = next((case for case in method.cases if case.id in method.predicted), None)
    if first is None:
        return []
    group = [case for case in method.cases if result.groups[case.id] == result.groups[first.id]]
    others = [case for case in group if case.id not in method.predicted and case.has_truth]
    return [first, *others[(len(others) - 1) // 2 :][:1]]


def _side_by_side(result: Result, methods: Sequence[MethodResult], case: Case) -> Figure:
    columns = min(_COLUMNS, len(methods))
    figure, panels = plots.figure(
        case.id, columns, -(-len(methods) // columns), size_in=(2.25, 2.1)
    )
    bars = {}
    for index, (panel, method) in enumerate(zip(panels, methods, strict=False)):
        image = result.outputs(method, case)[method.pipeline.steps[-1].name]
        if not isinstance(image, Image):
            continue
        picture = amplitudes(image.frame(0))[0, 0]
        if image.kind == "coherence":
            shares = picture / (np.nanmax(picture) or 1)
            bars["coherence / peak"] = plots.show(
                panel, shares, image.grid, cmap="gray", vmin=0, vmax=1
            )
        else:
            scale = {"cmap": "inferno", "vmin": -_range_db(result), "vmax": 0}
            bars["amplitude (dB)"] = plots.show(panel, plots.decibels(picture), image.grid, **scale)
        panel.set_title(method.method, fontsize=10)
        if index % columns:
            panel.set(ylabel="", yticklabels=[])
    for box in case.truth if isinstance(case.truth, tuple) else ():
        corner, size = (box.x0_mm, box.z0_mm), (box.x1_mm - box.x0_mm, box.z1_mm - box.z0_mm)
        line = "--" if box.label == "background" else "-"
        panels[0].add_patch(Rectangle(corner, *size, fill=False, color="cyan", lw=0.6, ls=line))
    spare = panels[len(methods) :]
    for panel in spare:
        panel.set_axis_off()
    for index, (label, drawn) in enumerate(bars.items()):
        place = spare[0].inset_axes((0.55 * index, 0, 0.06, 1)) if spare else None
        figure.colorbar(drawn, cax=place, ax=panels, label=label)
    return figure


def _curves(curves: Curves, label: str) -> Figure:
    """A panel for each metric, with a line for each method."""
    first = next(iter(next(iter(curves.values())).values()))
    figure, panels = plots.figure(f"Held-out scores by {label}", len(first), size_in=(3.7, 3.3))
    for index, (method, points) in enumerate(curves.items()):
        for column, panel in enumerate(panels):
            values = [scores[column].value for scores in points.values()]
            panel.plot(list(points), values, ms=4, lw=1.2, label=method, **plots.style(index))
    for panel, score in zip(panels, first, strict=True):
        panel.set(xlabel=label, ylabel=score.metric.replace("fwhm", "fwhm (mm)"))
        panel.set_ylim(0, 1.03 * panel.get_ylim()[1])
    plots.legend_beside(panels[-1], fontsize=8)
    return figure
