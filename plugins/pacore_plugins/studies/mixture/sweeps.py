"""The mixture paper's choices: its masks, and the settings of its spectra."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from pacore import Case, MethodResult, Result, Section, create, plots
from pacore_plugins.metrics.overlap import overlap

_LAGS = (10, 15, 20, 25, 30)
_MASK_CASES = 3


def mask_sections(result: Result, method: MethodResult, cases: Sequence[Case]) -> Iterator[Section]:
    """How far masks from M-weighted SLSC agree with those from plain SLSC at 5 lags."""
    step = next(iter(method.steps_using("m-slsc")), None)
    if step is None or not cases:
        return
    figure, (panel,) = plots.figure(
        "Masks at −3 dB, in the first frame of a scan", size_in=(4.6, 3)
    )
    threshold = create("threshold", level_db=-3)
    for case, colour, marker in zip(cases[:_MASK_CASES], plots.COLOURS, "osD", strict=False):
        inputs = result.outputs(method, case).inputs(step.name)
        data, grid = inputs["data"].frame(0), inputs["grid"]
        plain = threshold(create("slsc", max_lag=5)(data, grid)).values
        lags = [lag for lag in _LAGS if lag < data.values.shape[2]]
        masks = (threshold(create("m-slsc", max_lag=lag)(data, grid)).values for lag in lags)
        scores = [overlap(mask, plain) for mask in masks]
        panel.plot(lags, scores, marker=marker, color=colour, label=f"level {case.value:g}")
    panel.set(
        xlabel="lags of m-slsc", ylabel="Dice against slsc at 5 lags", xticks=_LAGS, ylim=(0, 1)
    )
    panel.legend(frameon=False, fontsize=8)
    yield Section(title="Masks", figures=[figure])


def setting_sections(result: Result) -> Iterator[Section]:
    swept = [row for row in result.methods if len(row.settings) in (2, 3) and row.score("r2")]
    if figures := [_table(list(rows)) for _, rows in groupby(swept, key=lambda row: row.method)]:
        yield Section(
            title="Settings",
            text="Held-out R² over pixels, against the line estimate = truth. Below 0, the mean "
            "level would have been a better answer. Picking the best cell would flatter it.",
            figures=figures,
        )


def _table(rows: Sequence[MethodResult]) -> Figure:
    """The last two swept parameters as a coloured table, with a panel for each value of a third."""
    *outer, down, across = rows[0].settings
    ticks = {
        key: list(dict.fromkeys(str(row.settings[key]) for row in rows)) for key in rows[0].settings
    }
    scores = np.full([len(values) for values in ticks.values()], np.nan)
    for row in rows:
        if score := row.score("r2"):
            scores[tuple(ticks[key].index(str(row.settings[key])) for key in ticks)] = score.value
    tables = scores.reshape(-1, *scores.shape[-2:])
    figure, panels = plots.figure(rows[0].method, len(tables), size_in=(3.6, 3))
    for index, (panel, table) in enumerate(zip(panels, tables, strict=True)):
        drawn = panel.imshow(table, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
        for (line, column), value in np.ndenumerate(table):
            colour = "white" if abs(value) > 0.6 else "black"
            panel.text(column, line, f"{value:.2f}", ha="center", va="center", color=colour)
        panel.set_xticks(range(table.shape[1]), ticks[across])
        panel.set_yticks(range(table.shape[0]), ticks[down])
        panel.set(xlabel=across, ylabel=down)
        panel.set_title("".join(f"{key} = {ticks[key][index]}" for key in outer), fontsize=10)
    plots.colour_bar(panels[-1], drawn, "R²")
    return figure
