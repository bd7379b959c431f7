"""How the acoustic spectra follow the level, frequency by frequency."""

from collections.abc import Iterator

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacore import Array, MethodResult, Result, Section, plots
from pacore_plugins.common.acoustics.axial_spectra import named_frequencies_mhz
from pacore_plugins.metrics.regression import centred_ranks

_ROWS_PER_CASE = 40
_MAX_CASES = 110
_RANGES_DB = (10, 20, 40, 60)


@attrs.frozen(kw_only=True, eq=False)
class Spectra:
    """A sample of the pixels of every level."""

    #: `[row, wavelength, frequency]`
    levels_db: Array
    #: `[row]`
    truth: Array
    bands: list[str]
    frequencies_mhz: Array


def sections(result: Result, method: MethodResult) -> Iterator[Section]:
    if method.uses("acoustic-spectra") and (spectra := _sample(result, method)):
        yield Section(
            title="Spectra by level",
            text="The paper's method needs each frequency's level in dB to follow the mixture on a "
            "straight line. R² here is of a fitted line, and ρ is the rank correlation.",
            figures=[_stacked(spectra), _trends(spectra)],
        )


def _sample(result: Result, method: MethodResult) -> Spectra | None:
    random = np.random.default_rng(0)
    step = method.steps_using("acoustic-spectra")[0]
    cases = [c for c in method.cases if c.value is not None and c.id in method.predicted]
    rows, truth = [], []
    for case in cases[:_MAX_CASES]:
        outputs = result.outputs(method, case)
        features = outputs[step.name]
        if len(known := features.values[features.usable()]):
            rows.append(random.choice(known, _ROWS_PER_CASE))
            truth += [case.value] * _ROWS_PER_CASE
    if len(set(truth)) < 2:
        return None
    # Names run "710 nm, 2.75 MHz", with every frequency of one wavelength together.
    bands = list(dict.fromkeys(name.split(",")[0] for name in features.names))
    levels_db = np.concatenate(rows).reshape(len(truth), len(bands), -1)
    shown = plots.spread(range(len(bands)), 3)
    return Spectra(
        levels_db=levels_db[:, shown],
        truth=np.array(truth),
        bands=[bands[index] for index in shown],
        frequencies_mhz=named_frequencies_mhz(features.names),
    )


def _stacked(spectra: Spectra) -> Figure:
    title = "The spectra of single pixels, stacked by level"
    figure, panels = plots.figure(title, len(spectra.bands), size_in=(5.4, 3.6))
    order = np.argsort(spectra.truth, kind="stable")
    levels, starts, counts = np.unique(spectra.truth[order], return_index=True, return_counts=True)
    every = slice(None, None, 1 + len(levels) // 12)
    for band, panel in enumerate(panels):
        drawn = panel.imshow(
            spectra.levels_db[order, band],
            extent=(spectra.frequencies_mhz[0], spectra.frequencies_mhz[-1], 0, len(order)),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            cmap="inferno",
            vmin=-40,
            vmax=0,
        )
        panel.hlines(starts[every][1:], *panel.get_xlim(), "white", "dashed", linewidth=0.6)
        panel.set_yticks((starts + counts / 2)[every], [f"{level:g}" for level in levels[every]])
        _name(panel, spectra.bands[band], "true value")
    plots.colour_bar(panels[-1], drawn, "dB below the joint peak")
    return figure


def _trends(spectra: Spectra) -> Figure:
    title = "Linearity and monotonicity at each frequency, for several dynamic ranges"
    count = len(spectra.bands)
    figure, panels = plots.figure(title, 2 * count, size_in=(5.4 / count, 2.9))
    for range_db, colour, line in zip(
        _RANGES_DB, plots.COLOURS, (":", "-.", "--", "-"), strict=False
    ):
        levels_db = np.maximum(spectra.levels_db, -range_db)
        ranks = np.apply_along_axis(centred_ranks, 0, levels_db)
        linearity = correlations(levels_db, spectra.truth) ** 2
        monotonicity = correlations(ranks, centred_ranks(spectra.truth))
        for panel, curve in zip(panels, (*linearity, *monotonicity), strict=True):
            panel.plot(spectra.frequencies_mhz, curve, line, color=colour, label=f"{range_db} dB")
    for index, panel in enumerate(panels):
        name, low = ("R²", 0) if index < count else ("ρ", -1)
        _name(panel, spectra.bands[index % count], name)
        panel.set_ylim(low, 1)
    panels[0].legend(frameon=False, fontsize=8)
    return figure


def correlations(values: Array, truth: Array) -> Array:
    """Pearson's r of each of `values[row, ...]` with `truth[row]`; NaN for a constant."""
    products = np.tensordot(truth - truth.mean(), values - values.mean(axis=0), 1) / len(truth)
    with np.errstate(invalid="ignore", divide="ignore"):
        found: Array = products / (values.std(axis=0) * truth.std())
    return found


def _name(panel: Axes, band: str, quantity: str) -> None:
    panel.set(xlabel="frequency (MHz)", ylabel=quantity)
    panel.set_title(band, fontsize=10)
