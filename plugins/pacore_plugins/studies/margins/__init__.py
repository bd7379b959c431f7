"""The tissue maps, library and areas of a pipeline that classifies pixels."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pacore import offer_files, offer_sections

if TYPE_CHECKING:
    from pacore import Result, Section


@offer_sections("tissue-maps")
def tissue_maps(result: "Result") -> Iterator["Section"]:
    """A run's stitched maps, library and clusters; a benchmark's coverage beside its accuracy."""
    from pacore_plugins.studies.margins import scores, sections

    return scores.sections(result) if result.is_benchmark else sections.sections(result)


@offer_files("library")
def library(result: "Result", folder: Path) -> None:
    """library.csv: the endmembers and cut-offs of `sam` or `osca`."""
    from pacore_plugins.studies.margins import files

    files.library(result, folder)


@offer_files("maps")
def label_maps(result: "Result", folder: Path) -> None:
    """maps/: the last map of classes as TIFF files, also stitched."""
    from pacore_plugins.studies.margins import files

    files.maps(result, folder)


@offer_files("areas")
def areas(result: "Result", folder: Path) -> None:
    """areas.csv: the area of each class of that map in each specimen."""
    from pacore_plugins.studies.margins import files

    files.areas(result, folder)


@offer_files("spectra")
def spectra(result: "Result", folder: Path) -> None:
    """spectra.csv: the mean spectrum of each class of that map, in the form of a library."""
    from pacore_plugins.studies.margins import files

    files.spectra(result, folder)
