"""Figures of libraries and clusters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacore import Array, class_key, plots, require_fitted
from pacore_plugins.common.spectra.cutoffs import FILL_ANGLES_RAD
from pacore_plugins.common.spectra.library import Library

if TYPE_CHECKING:
    from pacore_plugins.estimators.kmeans_abundance import KmeansAbundance

SIZE_IN = (5.3, 3.2)
_DASHES = ("-", "--", "-.", (0, (6, 1, 1, 1, 1, 1)))


def _looks(tissues: Sequence[str], classes: Sequence[str]) -> list[dict[str, Any]]:
    """For each curve, its tissue's colour, and dashes that tell it from its fellows."""
    colours = {class_key(name): colour for name, colour in plots.class_colours(classes).items()}
    keys = [class_key(tissue) for tissue in tissues]
    return [
        {"color": colours[key], "linestyle": _DASHES[keys[:index].count(key) % len(_DASHES)]}
        for index, key in enumerate(keys)
    ]


def styles(library: Library) -> list[dict[str, Any]]:
    return _looks([each.tissue for each in library.endmembers], library.tissues)


def band_axis(panel: Axes, wavelengths_nm: Array | None, count: int) -> Array:
    """Label the horizontal axis, and give each band's place on it."""
    panel.set_xlabel("band" if wavelengths_nm is None else "wavelength (nm)")
    return np.arange(1, count + 1) if wavelengths_nm is None else wavelengths_nm


def endmembers(library: Library, what: str = "Endmembers") -> Figure:
    """Each endmember with its standard deviation."""
    figure, (panel,) = plots.figure(f"{what}, ± one standard deviation", size_in=SIZE_IN)
    places = band_axis(panel, library.wavelengths_nm, library.spectra.shape[1])
    for each, style in zip(library.endmembers, styles(library), strict=True):
        label = each.name if each.pixels is None else f"{each.name} ({each.pixels:,} px)"
        panel.plot(places, each.spectrum, label=label, **style)
        low, high = each.spectrum - each.deviation, each.spectrum + each.deviation
        panel.fill_between(places, low, high, color=style["color"], alpha=0.15, linewidth=0)
    panel.set_ylabel("value")
    plots.legend_beside(panel, fontsize=8)
    return figure


def fill_factors(library: Library, fill: Array) -> Figure:
    """How much of its reference each endmember would claim at each angle."""
    title = "Fill factor: the share of a reference within an angle of each endmember"
    figure, (panel,) = plots.figure(title, size_in=SIZE_IN)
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
    plots.legend_beside(
        panel, title="● cut-off (rad)", alignment="left", fontsize=8, title_fontsize=8
    )


def centres(stage: "KmeansAbundance") -> Figure:
    """The k-means centres and, with a library, their endmembers and residuals."""
    found, matches = require_fitted(stage.centres), stage.matches()
    title = "Cluster centres" + (", with their endmembers dotted, and residuals" if matches else "")
    figure, panels = plots.figure(title, 2 if matches else 1, size_in=(5.3, 3.4))
    for panel, label in zip(panels, ("value", "residual (%)"), strict=False):
        places = band_axis(panel, found.layout.wavelengths_nm, len(found.layout))
        panel.set_ylabel(label)
    names = stage.names()
    looks = _looks(names, names)
    if stage.known is not None:
        looks = _looks([match.endmember.tissue for match in matches], stage.known.tissues)
        own = band_axis(panels[0], stage.known.wavelengths_nm, stage.known.spectra.shape[1])
        panels[1].axhspan(-2, 2, color="0.9", label="within 2%")
        for match, look, name in zip(matches, looks, names, strict=True):
            panels[0].plot(own, match.endmember.spectrum, ":", color=look["color"])
            along = places if match.wavelengths_nm is None else match.wavelengths_nm
            panels[1].plot(along, 100 * match.residual, label=name, **look)
    for centre, look, name in zip(found.values, looks, names, strict=True):
        panels[0].plot(places, centre, label=name, **look)
    plots.legend_beside(panels[-1], fontsize=9)
    return figure
