"""Figures of libraries and clusters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from pacore import Array, Estimates, plots
from pacore_plugins.spectra.cutoffs import FILL_ANGLES_RAD
from pacore_plugins.spectra.library import Library

_DASHES = ("-", "--", "-.", ":")
_PRIMARIES = ("red", "lime", "blue")


def styles(library: Library) -> list[dict[str, Any]]:
    """For each endmember, its tissue's colour, and dashes that tell it from its fellows."""
    colours, numbers = plots.class_colours(library.tissues), library.numbers.tolist()
    return [
        {
            "color": colours[library.tissues[number - 1]],
            "linestyle": _DASHES[numbers[:index].count(number) % len(_DASHES)],
        }
        for index, number in enumerate(numbers)
    ]


def band_axis(panel: Axes, wavelengths_nm: Array | None, count: int) -> Array:
    """Label the horizontal axis, and give each band's place on it."""
    panel.set_xlabel("band" if wavelengths_nm is None else "wavelength (nm)")
    return np.arange(1, count + 1) if wavelengths_nm is None else wavelengths_nm


def legend_beside(panel: Axes, **options: Any) -> None:
    panel.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, **options)


def endmembers(library: Library) -> Figure:
    """Each endmember with its standard deviation."""
    figure, (panel,) = plots.figure("Endmembers, ± one standard deviation", size_in=(6.6, 3.6))
    places = band_axis(panel, library.wavelengths_nm, library.spectra.shape[1])
    for each, style in zip(library.endmembers, styles(library), strict=True):
        label = each.name if each.pixels is None else f"{each.name} ({each.pixels:,} px)"
        panel.plot(places, each.spectrum, label=label, **style)
        low, high = each.spectrum - each.deviation, each.spectrum + each.deviation
        panel.fill_between(places, low, high, color=style["color"], alpha=0.15, linewidth=0)
    panel.set_ylabel("value")
    legend_beside(panel)
    return figure


def fill_factors(library: Library, fill: Array) -> Figure:
    """How much of its reference each endmember would claim at each angle."""
    title = "Fill factor: the share of a reference within an angle of each endmember"
    figure, (panel,) = plots.figure(title, size_in=(6.6, 3.6))
    curves_with_cutoffs(panel, library, fill)
    panel.set_ylabel("fill factor")
    return figure


def curves_with_cutoffs(panel: Axes, library: Library, shares: Array) -> None:
    """`shares[endmember, angle]`, with a dot at each cut-off."""
    for each, style, curve in zip(library.endmembers, styles(library), shares, strict=True):
        label = each.name if each.cutoff_rad is None else f"{each.name}: {each.cutoff_rad:.3f}"
        panel.plot(FILL_ANGLES_RAD, curve, label=label, **style)
        if each.cutoff_rad is not None and each.cutoff_rad <= FILL_ANGLES_RAD[-1]:
            height = np.interp(each.cutoff_rad, FILL_ANGLES_RAD, curve)
            panel.plot(each.cutoff_rad, height, "o", color=style["color"], clip_on=False, zorder=3)
    panel.set(xlabel="angle (rad)", xlim=FILL_ANGLES_RAD[[0, -1]], ylim=(0, 1.02))
    legend_beside(panel, title="● cut-off (rad)", alignment="left")


def abundance(output: Estimates) -> Figure:
    """The first three clusters as one colour image, and a map for each of the first five."""
    maps = output.rows.scatter(output.values, np.nan)[0]
    count = min(len(output.names), 5)
    figure, panels = plots.figure("Abundance: closeness to each k-means centre", 3, 2, (3.3, 3.0))
    colours = to_rgba_array(_PRIMARIES)[: min(count, 3), :3]
    plots.show(panels[0], np.nan_to_num(maps[..., :3] @ colours).clip(0, 1), output.rows.grid)
    panels[0].set_title("clusters 1, 2, 3 as red, green, blue", fontsize="medium")
    for index, panel in enumerate(panels[1 : count + 1]):
        drawn = plots.show(panel, maps[..., index], output.rows.grid, vmin=0, vmax=1)
        panel.set_title(output.names[index], fontsize="medium")
    plots.colour_bar(panel, drawn, "closeness")
    for panel in panels[count + 1 :]:
        panel.set_axis_off()
    return figure
