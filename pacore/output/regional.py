"""The sections of a report that show regions and groups."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacore.data import plots
from pacore.evaluation.groups import Study
from pacore.evaluation.regions import Course, known_mean
from pacore.evaluation.result import Result
from pacore.output.section import Section

_MAX_REGIONS, _MAX_ROWS = 6, 200


def regional_sections(result: Result) -> Iterator[Section]:
    method, study = result.methods[0], result.study
    if study:
        yield _groups(study)
    # By step and region, each case's course.
    courses: dict[str, dict[str, dict[str, Course]]] = defaultdict(lambda: defaultdict(dict))
    for name, own in method.regions.items():
        for course in own:
            courses[course.step][course.region][name] = course
    if not courses:
        return
    figures = [
        figure
        for step, regions in courses.items()
        for figure in _figures(step, dict(islice(regions.items(), _MAX_REGIONS)), study)
    ]
    scored = next(iter(courses.values()))
    first = next(course for by_case in scored.values() for course in by_case.values())
    rows = [
        [name, region, round(course.pixels.mean()), _answered(course), *course.mean_over()[:4]]
        for region, by_case in scored.items()
        for name, course in by_case.items()
    ]
    yield Section(
        title="Regions",
        text=f"The table gives the step {first.step}, as the mean over all frames. regions.csv "
        "has every frame of every saved step.",
        figures=figures,
        header=["id", "region", "pixels", "answered", *first.headings[:4]],
        rows=rows[:_MAX_ROWS],
    )


def _answered(course: Course) -> str:
    return f"{course.answered[:, :1].sum() / course.pixels.sum():.0%}"


def _groups(study: Study) -> Section:
    compare, quantities = study.compare, list(study.headings)
    measure = "its mean over the region and over all frames"
    if compare.response_s:
        measure = "its regional mean from {:g} to {:g} s".format(*compare.response_s)
    if compare.baseline_s:
        measure += ", minus that from {:g} to {:g} s".format(*compare.baseline_s)
    return Section(
        title=f"Groups by {compare.by}",
        text=f"Each point is one animal: {measure}. The difference is b − a with Welch's 95% "
        "interval, and p is corrected by Holm's method over the regions of each quantity. "
        "groups.csv has every quantity.",
        figures=[_animals(study, quantity) for quantity in quantities],
        header=["region", "quantity", "a", "b", "difference", "low", "high", "p", "animals"],
        rows=[
            [
                row.region,
                study.headings[row.quantity],
                *attrs.astuple(row)[2:8],
                f"{row.n_a}, {row.n_b}",
            ]
            for row in study.differences
            if row.quantity in quantities
        ][:_MAX_ROWS],
    )


def _animals(study: Study, quantity: str) -> Figure:
    regions = dict(islice(study.measures[quantity].items(), _MAX_REGIONS))
    change = "change in " if study.compare.baseline_s else ""
    groups = list(next(iter(regions.values())))
    figure, (panel,) = plots.figure(
        f"{change}{quantity} by group; each animal, and the mean ± standard deviation",
        size_in=(2.4 + 0.55 * len(groups) * len(regions), 3.3),
    )
    for place, (region, measures) in enumerate(regions.items()):
        for index, (group, values) in enumerate(measures.items()):
            centre = place + 0.8 * ((index + 0.5) / len(groups) - 0.5)
            offsets = np.linspace(-1, 1, len(values)) * 0.12 / len(groups)
            name = plots.literal(group) if place == 0 else None
            panel.plot(centre + offsets, values, ls="", ms=5, label=name, **plots.style(index))
            if len(values) > 1:
                mean, spread = np.mean(values), np.std(values, ddof=1)
                panel.errorbar(centre + 0.26 / len(groups), mean, spread, fmt="_", color="k", ms=8)
        tests = [d.p for d in study.differences if (d.region, d.quantity) == (region, quantity)]
        if len(tests) == 1 and np.isfinite(tests[0]):
            said = "p < 0.001" if tests[0] < 0.001 else f"p = {tests[0]:.2g}"
            panel.text(place, 1, said, transform=panel.get_xaxis_transform(), ha="center")
    if change:
        panel.axhline(0, color="0.75", lw=0.8, zorder=0)
    panel.set_xticks(range(len(regions)), list(map(plots.literal, regions)))
    panel.set(
        xlim=(-0.5, len(regions) - 0.5), ylabel=plots.literal(change + study.headings[quantity])
    )
    panel.margins(y=0.1)
    plots.legend_beside(panel)
    return figure


def _figures(
    step: str, regions: dict[str, dict[str, Course]], study: Study | None
) -> Iterator[Figure]:
    every = [course for by_case in regions.values() for course in by_case.values()]
    first = every[0]
    if first.wavelengths_nm is not None and len(first.quantities) > 1:
        yield _spectra(step, regions)
    elif any(len(course.frames) > 1 for course in every):
        for quantity, heading in first.featured.items():
            yield _time_courses(quantity, heading, regions, study)


def _spectra(step: str, regions: dict[str, dict[str, Course]]) -> Figure:
    figure, (panel,) = plots.figure(
        f"{step}: mean spectra; the band is the standard deviation between cases",
        size_in=(5.2, 3.3),
    )
    for index, (region, by_case) in enumerate(regions.items()):
        first, *_ = courses = list(by_case.values())
        spectra = np.array([c.mean_over() for c in courses if c.quantities == first.quantities])
        assert first.wavelengths_nm is not None
        mean, style = known_mean(spectra), plots.style(index)
        every = max(1, len(mean) // 12)
        name = plots.literal(region)
        panel.plot(first.wavelengths_nm, mean, ms=4, markevery=every, label=name, **style)
        if len(spectra) > 1:
            spread = spectra.std(axis=0, ddof=1)
            ends = mean - spread, mean + spread
            panel.fill_between(first.wavelengths_nm, *ends, color=style["color"], alpha=0.2, lw=0)
    panel.set(xlabel="wavelength (nm)", ylabel="mean value")
    plots.legend_beside(panel)
    return figure


def _time_courses(
    quantity: str, heading: str, regions: dict[str, dict[str, Course]], study: Study | None
) -> Figure:
    columns = min(3, len(regions))
    rows = -(-len(regions) // columns)
    said = "; a line for each scan" + (
        ", with the windows that are compared shaded" * bool(study and study.compare.response_s)
    )
    figure, panels = plots.figure(f"{quantity} over time{said}", columns, rows, (3.7, 2.9))
    lines: dict[str, dict[str, Any]] = {}
    for panel, (region, by_case) in zip(panels, regions.items(), strict=False):
        timed = all(course.times_s is not None for course in by_case.values())
        for name, course in by_case.items():
            if quantity in course.quantities:
                group = study.group_of[name] if study else name
                style = lines.setdefault(group, plots.style(len(lines)))
                values = course.mean[:, course.quantities.index(quantity)]
                along: Any = course.times_s if timed else course.frames
                panel.plot(along, values, lw=1, ms=3, markevery=max(1, len(values) // 20), **style)
        panel.set(xlabel="time (s)" if timed else "frame", title=plots.literal(region))
        panel.title.set_fontsize(10)
        panel.set_ylabel(plots.literal(heading))
        if panel is not panels[0]:
            panel.sharey(panels[0])
        _shade(panel, [study.compare.baseline_s, study.compare.response_s] if study else [])
    for unused in panels[len(regions) :]:
        unused.set_visible(False)
    panels[0].autoscale(axis="y")
    if len(lines) <= len(plots.COLOURS):
        for name, style in lines.items():
            panels[columns - 1].plot([], [], ms=3, label=plots.literal(name), **style)
        plots.legend_beside(panels[columns - 1])
        figure.set_figwidth(figure.get_figwidth() + 1.1)
    return figure


def _shade(panel: Axes, windows_s: Sequence[tuple[float, float] | None]) -> None:
    ends = panel.get_xlim()
    for window_s in filter(None, windows_s):
        panel.axvspan(*window_s, color="0.92", zorder=0)
    panel.set_xlim(ends)
