"""Adds the atlas paper's plots and tables to a benchmark that sweeps `atlas` over pairs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pacore import hookimpl

if TYPE_CHECKING:
    from pacore import Result, Section


@hookimpl
def pacore_report_sections(result: "Result") -> Iterator["Section"]:
    if not (result.is_benchmark and any(row.uses("atlas") for row in result.methods)):
        return
    # Hooks load on every run, and these bring in matplotlib.
    from pacore_plugins.studies import atlas_oracle, atlas_plots, atlas_spectra, atlas_sweeps

    sweeps = atlas_sweeps.Sweep.all_of(result)
    pairs = next((sweep for sweep in sweeps if sweep.bands == 2 and sweep.uses("atlas")), None)
    if pairs is None:
        return
    yield atlas_oracle.best_five(sweeps)
    yield from atlas_plots.wavelengths(sweeps, pairs)
    yield from atlas_plots.offsets(result, sweeps)
    yield from atlas_spectra.spectra(result, pairs)
    yield from atlas_plots.best_pairs(result, pairs)
    yield from atlas_oracle.cluster_naming(result, sweeps)
