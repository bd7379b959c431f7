"""The sections of the oximetry study."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.figure import Figure

from pacore import MethodResult, Result, Section, plots

_BANDS = "data.select_nm"
_COLUMNS = {"depth_mm": "depth (mm)", "skin": "skin"}

#: For each method, the errors of its cases at each value along an axis.
Errors: TypeAlias = Mapping[str, Mapping[str, Sequence[float]]]


def sections(result: Result) -> Iterator[Section]:
    rows = sorted((row for row in result.methods if _pairs(row)), key=_wavelengths)
    # Each method with the most wavelengths that it was given, in the order of the benchmark.
    fullest = {row.method: row for row in [*result.methods, *rows] if _pairs(row)}
    axes: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(
        lambda: {name: defaultdict(list) for name in fullest}
    )
    for name, row in fullest.items():
        columns = {case.id: case.columns for case in row.cases}
        for case, (truth, found) in _pairs(row).items():
            for column in (each for each in _COLUMNS if each in columns[case]):
                axes[_COLUMNS[column]][name][columns[case][column]].append(abs(found - truth))
    for row in (row for row in rows if _wavelengths(row)):
        errors = [abs(found - truth) for truth, found in _pairs(row).values()]
        axes["wavelengths"][row.method][str(_wavelengths(row))] = errors
    if axes:
        yield Section(
            title="Errors in the saturation",
            text="The mean absolute error of each vessel's median, in percentage points. Depth and "
            "skin are shown for each method's full set of wavelengths. A vessel with no answer "
            "is left out.",
            figures=[_curves(axes), _scatter(fullest)],
            header=["by", "value", *fullest],
            rows=[
                [label, value, *(_points(each.get(value, ())) for each in errors.values())]
                for label, errors in axes.items()
                for value in next(iter(errors.values()))
            ],
            first=True,
        )


def _wavelengths(row: MethodResult) -> int:
    return len(row.settings.get(_BANDS, ()))


def _pairs(row: MethodResult) -> dict[str, tuple[float, float]]:
    """The true and the estimated value of each case that has both."""
    return {
        case.id: (case.value, found)
        for case in row.cases
        if case.value is not None and isinstance(found := row.predicted.get(case.id), float)
    }


def _points(errors: Sequence[float]) -> float:
    return round(100 * float(np.mean(errors)), 1) if errors else np.nan


def _curves(axes: Mapping[str, Errors]) -> Figure:
    figure, panels = plots.figure("Mean absolute error", len(axes), size_in=(3.6, 3.1))
    for panel, (label, errors) in zip(panels, axes.items(), strict=True):
        for index, (name, by_value) in enumerate(errors.items()):
            points = [_points(each) for each in by_value.values()]
            width = 0 if label == _COLUMNS["skin"] else 1.2  # Nothing lies between categories.
            panel.plot(list(by_value), points, ms=5, lw=width, label=name, **plots.style(index))
        panel.set_xlabel(label)
    highest = max(panel.get_ylim()[1] for panel in panels)
    for panel in panels:
        panel.set_ylim(0, 1.05 * highest)
    panels[0].set_ylabel("error in so2 (points)")
    plots.legend_beside(panels[-1], fontsize=8)
    return figure


def _scatter(methods: Mapping[str, MethodResult]) -> Figure:
    figure, panels = plots.figure("Each vessel", len(methods), size_in=(2.8, 2.9))
    for index, (panel, (name, row)) in enumerate(zip(panels, methods.items(), strict=True)):
        panel.axline((0, 0), slope=1, color="0.7", lw=0.8)
        panel.plot(*np.transpose(list(_pairs(row).values())), ls="", ms=3, **plots.style(index))
        panel.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="true so2", title=name, aspect=1)
    panels[0].set_ylabel("estimated so2")
    return figure
