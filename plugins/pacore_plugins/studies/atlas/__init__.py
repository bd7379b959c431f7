"""The atlas paper's plots and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pacore import offer_sections

if TYPE_CHECKING:
    from pacore import Result, Section


@offer_sections("atlas-sweeps")
def atlas_sweeps(result: "Result") -> Iterator["Section"]:
    """The best wavelengths and their spectra, in a benchmark that sweeps `atlas` over pairs."""
    from pacore_plugins.studies.atlas import oracle, plots, spectra
    from pacore_plugins.studies.atlas.sweeps import Sweep

    sweeps = Sweep.all_of(result)
    pairs = next((sweep for sweep in sweeps if sweep.bands == 2 and sweep.uses("atlas")), None)
    if pairs is None:
        return
    yield oracle.best_five(sweeps)
    yield from plots.wavelengths(sweeps, pairs)
    yield from plots.offsets(result, sweeps)
    yield from spectra.spectra(result, pairs)
    yield from plots.best_pairs(result, pairs)
    yield from oracle.cluster_naming(result, sweeps)
