"""The sections that the mixture estimators add to a report."""

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacore import Case, Estimates, Image, MethodResult, Result, Section, plots
from pacore_plugins.studies.mixture import spectra, sweeps

_MAX_LEVELS = 21
_MAX_MAPS = 6
#: Half the side of a map, which then holds a chamber 15 mm wide.
_REACH_MM = 10


def sections(result: Result) -> Iterator[Section]:
    methods = [method for method in result.methods if method.scored and not method.setting]
    if violins := [figure for method in methods if (figure := _violins(method))]:
        yield Section(
            title="Estimates by level",
            text="Each violin holds a level's pixels and the dot is their mean; a bar is their "
            "mean interval. A perfect method lies on the grey line.",
            figures=violins,
        )
    if not result.is_benchmark:
        return

    if methods and (cases := one_per_level(methods[0])):
        pictured = {case.id: _backdrop(result, case.id) for case in plots.spread(cases, _MAX_MAPS)}
        yield Section(
            title="Maps",
            text="The first frame of one held-out scan at each of several levels, over its "
            "LW-SLSC ultrasound image where it has one.",
            figures=[_maps(result, method, pictured) for method in methods],
        )
    if paper := next((method for method in methods if method.uses("atlas-mixture")), None):
        yield from spectra.sections(result, paper)
        yield from sweeps.mask_sections(result, paper, one_per_level(paper))
    yield from sweeps.setting_sections(result)


def one_per_level(method: MethodResult) -> list[Case]:
    """The first held-out case of each level, by rising level."""
    judged = [case for case in reversed(method.cases) if case.id in method.predicted]
    first = {case.value: case for case in judged if case.value is not None}
    return [first[level] for level in sorted(first)]


def _violins(method: MethodResult) -> Figure | None:
    scored = method.at("test") or method.at("train")
    if scored is None or not isinstance(predicted := scored.sample.predicted, Estimates):
        return None
    true, estimate = scored.sample.truth.values[:, 0], predicted.values[:, 0]
    answered = np.isfinite(estimate)
    levels = np.unique(true[answered])
    if not 2 <= len(levels) <= _MAX_LEVELS:
        return None
    members = [answered & (true == level) for level in levels]
    side = "held-out" if scored.split == "test" else "training"
    figure, (panel,) = plots.figure(f"{method.label}: {side} scans", size_in=(3.7, 3.5))
    panel.plot(levels[[0, -1]], levels[[0, -1]], color="0.6", linewidth=1)
    panel.violinplot(
        [estimate[rows] for rows in members],
        levels,
        widths=0.8 * np.ptp(levels) / len(levels),
        showextrema=False,
    )
    colour = plots.COLOURS[1]
    if predicted.low is not None and predicted.high is not None:
        low, high = (
            [end[rows].mean() for rows in members] for end in (predicted.low, predicted.high)
        )
        panel.vlines(levels, low, high, colour, linewidth=1)
    panel.plot(levels, [estimate[rows].mean() for rows in members], "o", color=colour, markersize=4)
    panel.set(xlabel="true value", ylabel=f"estimated {predicted.names[0]}")
    panel.set_title(method.label, fontsize=10)
    return figure


def _maps(result: Result, method: MethodResult, backdrops: Mapping[str, Image | None]) -> Figure:
    """A panel for each case that `backdrops` names."""
    cases = {case.id: case for case in method.cases if case.id in method.predicted}
    figure, panels = plots.figure(method.label, len(backdrops), size_in=(1.85, 2.2))
    values = [0, 1, *(case.value for case in method.cases if case.value is not None)]
    for panel, (name, backdrop) in zip(panels, backdrops.items(), strict=True):
        if name not in cases:
            continue
        outputs = result.outputs(method, cases[name])
        if backdrop:
            plots.show_image(panel, backdrop, backdrop=True)
        estimates = outputs[method.pipeline.steps[-1].name].frame(0)
        picture = estimates.rows.scatter(estimates.values[:, 0], np.nan)[0]
        scale = {"vmin": min(values), "vmax": max(values), "interpolation": "nearest"}
        drawn = plots.show(panel, picture, estimates.rows.grid, cmap="viridis", **scale)
        found = picture[np.isfinite(picture)]
        said = f"median {np.median(found):.2f}" if found.size else "nothing found"
        panel.set_title(f"true {cases[name].value:g}\n{said}", fontsize=9)
        _close_in(panel, estimates)
        if panel is not panels[0]:
            panel.set_ylabel("")
        if panel is panels[-1]:
            plots.colour_bar(panel, drawn, "estimate")
    return figure


def _backdrop(result: Result, case_id: str) -> Image | None:
    """From the first method, so that those without an ultrasound step have it too."""
    method = result.methods[0]
    if case_id not in method.predicted:
        return None
    outputs = result.outputs(method, next(case for case in method.cases if case.id == case_id))
    name = next((each for each in method.pipeline.report.backdrop if each in outputs), None)
    image: Image | None
    if step := next((each for each in method.steps_using("lw-slsc") if each.name == name), None):
        inputs = outputs.inputs(step.name)  # It is slow, and only the first frame is shown.
        image = step.stage(inputs["data"].frame(0), inputs["grid"])
    else:
        image = outputs[name] if name else None
    return image


def _close_in(panel: Axes, estimates: Estimates) -> None:
    grid, pixels = estimates.rows.grid, estimates.rows.pixels
    if grid is not None and pixels is not None and pixels.size:
        rows, columns = np.unravel_index(pixels, grid.shape)
        x_mm, z_mm = np.median(grid.x_mm[columns]), np.median(grid.z_mm[rows])
        panel.set(
            xlim=(x_mm - _REACH_MM, x_mm + _REACH_MM), ylim=(z_mm + _REACH_MM, z_mm - _REACH_MM)
        )
