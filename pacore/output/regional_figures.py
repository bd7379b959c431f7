"""The figures of a study: each animal by group, time courses and mean spectra."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from pacore.base.checks import Array
from pacore.data import plots
from pacore.evaluation.groups import Study
from pacore.evaluation.regions import WHOLE, Course, known_mean, known_sd

#: By region and case.
Courses: TypeAlias = Mapping[str, Mapping[str, Course]]

#: More comparisons than this are left to the table.
_MAX_BRACKETS, _BRACKET_PT = 3, 16
_MAX_GROUPS_ACROSS = 10
#: Arbitrary units are often far from 1.
_POWERS: dict[str, Any] = {"scilimits": (-3, 4), "useMathText": True}


def first_of(regions: Courses) -> Course:
    return next(course for by_case in regions.values() for course in by_case.values())


def _measured(study: Study | None, heading: str) -> str:
    return f"change in {heading}" if study and study.compare.baseline_s else heading


def _without_unit(heading: str) -> str:
    return heading.partition(" (")[0]


def of_animals(study: Study, quantity: str, heading: str, regions: Sequence[str]) -> Figure:
    groups, heading = study.groups, _measured(study, heading)
    pairs = math.comb(len(groups), 2)
    brackets = pairs if pairs <= _MAX_BRACKETS else 0
    columns = min(len(regions), max(1, _MAX_GROUPS_ACROSS // len(groups)))
    figure, panels = _panels(
        f"{_without_unit(heading)} by group; each animal, and the mean ± standard deviation",
        len(regions),
        columns,
        (0.4 + 0.8 * len(groups) + 0.8 / columns, 3.1 + brackets * _BRACKET_PT / 72),
    )
    for panel, region in zip(panels, regions, strict=True):
        _animals(panel, study.values[quantity][region], joined=study.compare.paired)
        tests = [d for d in study.differences if (d.region, d.quantity) == (region, quantity)]
        tests = sorted(tests, key=lambda d: groups.index(d.b) - groups.index(d.a))
        for level, test in enumerate(tests[:brackets]):
            _bracket(panel, groups.index(test.a), groups.index(test.b), level, test.p)
        panel.set_xticks(range(len(groups)), [textwrap.fill(group, 10) for group in groups])
        panel.set(xlim=(-0.5, len(groups) - 0.5), xlabel=study.compare.by)
        title = "" if region == WHOLE else region
        panel.set_title(title, fontsize=10, y=1, pad=10 + _BRACKET_PT * brackets)
        if study.compare.baseline_s:
            panel.axhline(0, color="0.75", lw=0.8, zorder=0)
    _share_y(panels, heading, columns)
    return figure


def _animals(panel: Axes, groups: Mapping[str, Mapping[str, float]], *, joined: bool) -> None:
    points: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for place, own in enumerate(groups.values()):
        values = list(own.values())
        along = place + np.linspace(-0.22, 0.22, len(values) + 2)[1:-1]
        panel.plot(along, values, ls="", ms=5, alpha=0.85, zorder=3, **plots.style(place))
        if len(values) > 1:
            mean, spread = known_mean(values), known_sd(values)
            panel.errorbar(place, mean, spread, fmt="_", color="k", ms=26, lw=1, capsize=5)
        for animal, x, value in zip(own, along, values, strict=True):
            points[animal].append((x, value))
    for line in points.values() if joined else ():
        panel.plot(*np.transpose(line), color="0.7", lw=0.7, zorder=1)


def _bracket(panel: Axes, first: int, second: int, level: int, p: float) -> None:
    """Above the panel, so that it hides no animal."""
    if np.isfinite(p):
        figure: Any = panel.figure
        lift_pt = 6 + _BRACKET_PT * level
        above = offset_copy(panel.get_xaxis_transform(), figure, y=lift_pt, units="points")
        corners = [first, first, second, second], [0.985, 1, 1, 0.985]
        panel.plot(*corners, color="k", lw=0.7, transform=above, clip_on=False, scaley=False)
        said = "p < 0.001" if p < 0.001 else "p > 0.99" if p > 0.99 else f"p = {p:.2g}"
        panel.text((first + second) / 2, 1, said, transform=above, ha="center", va="bottom", size=9)


def _panels(
    title: str, count: int, columns: int, size_in: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    figure, panels = plots.figure(title, columns, math.ceil(count / columns), size_in)
    for unused in panels[count:]:
        unused.set_visible(False)
    return figure, panels[:count]


def _legend(panel: Axes, names: Iterable[str]) -> None:
    """By hand, since matplotlib would hide a name that starts with an underscore."""
    keys = {name: Line2D([], [], ms=4, **plots.style(index)) for index, name in enumerate(names)}
    plots.legend_beside(panel, handles=list(keys.values()), labels=list(keys))


def _share_y(panels: Sequence[Axes], label: str, columns: int) -> None:
    for index, panel in enumerate(panels):
        if index:
            panel.sharey(panels[0])
        panel.set_ylabel("" if index % columns else textwrap.fill(label, 30))
        panel.ticklabel_format(axis="y", **_POWERS)
        panel.tick_params(labelleft=not index % columns)
    panels[0].autoscale(axis="y")


def of_regions(regions: Courses, study: Study | None, *, is_scored: bool) -> Iterator[Figure]:
    first = first_of(regions)
    is_spectrum = first.wavelengths_nm is not None and len(first.quantities) > 1
    is_series = any(len(c.frames) > 1 for by_case in regions.values() for c in by_case.values())
    if is_series and (is_scored or not is_spectrum):
        for quantity, heading in first.featured.items():
            yield _time_courses(quantity, heading, regions, study if is_scored else None)
    if is_spectrum:
        yield _spectra(regions)


def _mean_and_band(panel: Axes, along: Array, curves: Any, **style: Any) -> None:
    """The mean of `curves[curve, point]`, and their standard deviation about it."""
    mean, spread = known_mean(curves), known_sd(curves)
    panel.plot(along, mean, ms=4, markevery=max(1, len(mean) // 12), **style)
    panel.fill_between(along, mean - spread, mean + spread, color=style["color"], alpha=0.2, lw=0)


def _spectra(regions: Courses) -> Figure:
    first = first_of(regions)
    figure, (panel,) = plots.figure(
        f"{first.step}: mean spectra; the band is the standard deviation between scans",
        size_in=(5.2, 3.3),
    )
    for index, by_case in enumerate(regions.values()):
        own, *_ = courses = list(by_case.values())
        spectra = [each.mean_over() for each in courses if each.quantities == own.quantities]
        if own.wavelengths_nm is not None:
            _mean_and_band(panel, own.wavelengths_nm, spectra, **plots.style(index))
    panel.set(xlabel="wavelength (nm)", ylabel=first.signal)
    panel.ticklabel_format(axis="y", **_POWERS)
    _legend(panel, regions)
    return figure


def _time_courses(quantity: str, heading: str, regions: Courses, study: Study | None) -> Figure:
    columns = min(3, len(regions))
    windows_s = [study.compare.baseline_s, study.compare.response_s] if study else []
    said = "a line for each scan"
    if study:
        said = "each group's mean ± standard deviation, and a thin line for each scan"
        said += "; the windows that are compared are shaded" * any(windows_s)
    heading = _measured(study, heading)
    title = f"{_without_unit(heading)} over time; {said}"
    figure, panels = _panels(title, len(regions), columns, (3.4, 2.9))
    names = study.groups if study else list({name: 0 for own in regions.values() for name in own})
    styles = {name: plots.style(index) for index, name in enumerate(names)}
    timed = all(c.times_s is not None for own in regions.values() for c in own.values())
    for panel, (region, by_case) in zip(panels, regions.items(), strict=True):
        curves = {
            name: _curve(course, quantity, study, timed=timed)
            for name, course in by_case.items()
            if quantity in course.quantities
        }
        for name, (along, values) in curves.items():
            if study:
                colour = styles[study.group_of[name]]["color"]
                panel.plot(along, values, lw=0.6, alpha=0.5, color=colour)
            else:
                every = max(1, len(values) // 20)
                panel.plot(along, values, lw=1, ms=3, markevery=every, **styles[name])
        for group, (along, animals) in _by_group(curves, study).items() if study else ():
            _mean_and_band(panel, along, animals, lw=1.6, **styles[group])
        panel.set_xlabel("time (s)" if timed else "frame")
        panel.set_title(region, fontsize=10)
        panel.locator_params(axis="x", integer=not timed)
        ends = panel.get_xlim()
        for window_s in filter(None, windows_s):
            panel.axvspan(*window_s, color="0.93", zorder=0)
        panel.set_xlim(ends)
    _share_y(panels, heading, columns)
    if len(styles) <= len(plots.COLOURS):
        _legend(panels[columns - 1], names)
        figure.set_figwidth(figure.get_figwidth() + 1.1)
    return figure


def _curve(
    course: Course, quantity: str, study: Study | None, *, timed: bool
) -> tuple[Array, Array]:
    """Its times or frames in order, and its values less any baseline."""
    column = course.quantities.index(quantity)
    along = course.times_s if timed and course.times_s is not None else course.frames
    values, order = course.mean[:, column], np.argsort(along)
    if study and study.compare.baseline_s:
        values = values - course.mean_over(study.compare.baseline_s)[column]
    return along[order], values[order]


def _by_group(
    curves: Mapping[str, tuple[Array, Array]], study: Study
) -> dict[str, tuple[Array, list[Array]]]:
    """Each group's times, and each of its animals' mean curve at them.

    The times are those of its first scan, as far as all its scans reach, so that no animal drops
    out of the mean on the way.
    """
    found = {}
    for group in study.groups:
        own = {name: curve for name, curve in curves.items() if study.group_of[name] == group}
        if spans := [along for along, _ in own.values()]:
            start, end = max(each[0] for each in spans), min(each[-1] for each in spans)
            times = np.unique(spans[0].clip(start, end)) if start <= end else spans[0][:0]
            animals = defaultdict(list)
            for name, curve in own.items():
                animals[study.animal_of[name]].append(np.interp(times, *curve))
            found[group] = times, [known_mean(scans) for scans in animals.values()]
    return found
