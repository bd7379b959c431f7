"""The report's figure of what a picture leaves unexplained."""

import numpy as np
from matplotlib.figure import Figure

from pacore import Array, plots
from pacore_plugins.common.tomography.hearing import Hearing
from pacore_plugins.common.tomography.solver import Misfit


def residual_figure(hearing: Hearing, picture: Array, record: Array, of: str) -> Figure:
    """The traces and their residual, both weighted as in the misfit, and each element's share."""
    misfit = Misfit(hearing)
    weights = misfit.weights(hearing.widths_mm([record]), 1)
    measured, in_file_order = misfit.measured([record]), np.argsort(hearing.views.order)
    whole, left = (
        np.fft.irfft(spectra * np.sqrt(weights), hearing.arcs.samples, axis=1)[in_file_order, :, 0]
        for spectra in (measured, measured - misfit.modelled(picture))
    )
    energies, remains = (np.square(traces, dtype=float).sum(axis=1) for traces in (whole, left))
    share = remains.sum() / energies.sum()
    title = f"The residual; the image{of} leaves {share:.1%} of the data unexplained"
    figure, panels = plots.figure(title, 3, size_in=(3.3, 3.2))
    half_mm, limit = hearing.arcs.samples * hearing.line.step_mm / 2, np.abs(whole).max()
    extent = (-0.5, len(whole) - 0.5, half_mm, -half_mm)
    for panel, traces, name in zip(
        panels, (whole, left), ("Measured", "Unexplained"), strict=False
    ):
        panel.imshow(traces.T, cmap="RdBu_r", vmin=-limit, vmax=limit, extent=extent, aspect="auto")
        panel.set(title=name, xlabel="element")
    panels[0].set(ylabel="distance beyond the field's middle (mm)")
    live = np.flatnonzero(energies)
    panels[2].plot(live, 100 * remains[live] / energies[live], ms=2, lw=0, **plots.style(0))
    panels[2].set(title="By element", xlabel="element", ylabel="unexplained (%)", ylim=(0, None))
    return figure
