"""The two materials' spectra at one pair of wavelengths, and the test of their difference."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from pacore import Array, MethodResult, Result, Section, plots
from pacore_plugins.common.acoustics.axial_spectra import named_frequencies_mhz
from pacore_plugins.studies.atlas.sweeps import Sweep, held_out

_PAPER_NM = (710, 870)
_MAX_CASES = 30

#: By class and then by group: `[pixel, wavelength, frequency]` in dB.
Spectra = dict[str, dict[str, Array]]


def spectra(result: Result, pairs: Sweep) -> Iterator[Section]:
    """At the paper's pair if it was swept, or else at the first fold's choice."""
    if not pairs.uses("acoustic-spectra"):
        return
    chosen = pairs.chosen.choices[0] if pairs.chosen else None
    row, nm = max(
        zip(pairs.rows, pairs.values, strict=True),
        key=lambda pair: (tuple(pair[1]) == _PAPER_NM, pair[0].setting == chosen),
    )
    dual, frequencies_mhz = _gather(result, row)
    if len(dual) < 2:
        return
    single = {
        name: {group: each - each.max(axis=2, keepdims=True) for group, each in groups.items()}
        for name, groups in dual.items()
    }
    ways = {"each wavelength alone": single, "both together": dual}
    first, second = list(dual)[:2]
    yield Section(
        title="Spectra of the materials",
        text="Normalised alone, a spectrum loses its level; normalised together, two keep their "
        f"ratio. The table tests the mean level, {first} less {second}. The paper's t-test counts "
        "every pixel as independent, which neighbours are not, so nearly any difference passes it. "
        "The test on the groups' means is the one to trust.",
        figures=[_figure(ways, nm, frequencies_mhz)],
        header=["normalised", "nm", "difference (dB)", "t, pixels", "p, pixels", "p, groups"],
        rows=[
            [way, f"{wavelength_nm:g}", *_t_tests(found[first], found[second], band)]
            for way, found in ways.items()
            for band, wavelength_nm in enumerate(nm)
        ],
    )


def _gather(result: Result, row: MethodResult) -> tuple[Spectra, Array]:
    step = row.steps_using("acoustic-spectra")[0]
    frequencies_mhz = np.empty(0)
    found: Spectra = {}
    for case in islice(held_out(row), _MAX_CASES):
        outputs, group = result.outputs(row, case), result.groups[case.id]
        features = outputs[step.name]
        frequencies_mhz = named_frequencies_mhz(features.names)
        if (truth := result.truth(outputs, features.rows)) is None:
            continue
        known = features.usable()
        for number, name in enumerate(truth.classes, 1):
            levels = features.values[known & (truth.values == number)]
            if len(levels):
                groups = found.setdefault(name, {})
                levels = levels.reshape(len(levels), 2, -1)
                groups[group] = np.concatenate([groups.get(group, levels[:0]), levels])
    return dict(sorted(found.items())), frequencies_mhz


def _figure(ways: Mapping[str, Spectra], nm: Sequence[float], frequencies_mhz: Array) -> Figure:
    title = "Mean spectra of the held-out pixels, with one standard deviation"
    figure, panels = plots.figure(title, 2 * len(ways), size_in=(2.7, 3.2))
    for index, (way, found) in enumerate(ways.items()):
        for name, colour in plots.class_colours(list(found)).items():
            levels = np.concatenate(list(found[name].values()))
            for band, (mean, spread) in enumerate(zip(levels.mean(0), levels.std(0), strict=True)):
                panel = panels[2 * index + band]
                panel.plot(frequencies_mhz, mean, color=colour, label=name)
                ends = mean - spread, np.minimum(mean + spread, 0)
                panel.fill_between(frequencies_mhz, *ends, color=colour, alpha=0.2, linewidth=0)
                panel.set_title(f"{nm[band]:g} nm\n{way}", fontsize=10)
                panel.set_xlabel("frequency (MHz)")
    lowest_db = min(panel.get_ylim()[0] for panel in panels)
    for panel in panels:
        panel.set_ylim(lowest_db, 1)
    panels[0].set_ylabel("level (dB)")
    panels[0].legend(frameon=False, fontsize=8, loc="lower left")
    return figure


def _t_tests(first: Mapping[str, Array], second: Mapping[str, Array], band: int) -> list[object]:
    """The difference, Welch's t and p over pixels, and the p over groups."""
    from scipy.stats import ttest_ind, ttest_rel

    levels = [
        {group: each[:, band].mean(axis=1, dtype=np.float64) for group, each in side.items()}
        for side in (first, second)
    ]
    pixels = [np.concatenate(list(side.values())) for side in levels]
    means = [[side[group].mean() for group in sorted(side)] for side in levels]
    with warnings.catch_warnings(action="ignore"):  # Too few groups give NaN.
        by_pixel = ttest_ind(*pixels, equal_var=False)
        paired = first.keys() == second.keys()
        by_group = ttest_rel(*means) if paired else ttest_ind(*means, equal_var=False)
    p_pixels = "< 0.001" if by_pixel.pvalue < 0.001 else by_pixel.pvalue
    return [pixels[0].mean() - pixels[1].mean(), by_pixel.statistic, p_pixels, by_group.pvalue]
