"""The mixture paper's plots."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pacore import offer_sections

if TYPE_CHECKING:
    from pacore import Result, Section


@offer_sections("mixture-levels")
def mixture_levels(result: "Result") -> Iterator["Section"]:
    """The estimates at each true level; in a benchmark also maps, spectra and sweeps."""
    from pacore_plugins.studies.mixture.report import sections

    return sections(result)
