"""What a run adds for volumes: three projections in the report, and files for 3-D viewers."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pacore import hookimpl, offer_files

if TYPE_CHECKING:
    from pacore import Result, Section


@hookimpl
def pacore_report_sections(result: "Result") -> Iterator["Section"]:
    from pacore_plugins.volumes.report import sections

    return sections(result)


@offer_files("nifti")
def nifti(result: "Result", folder: Path) -> None:
    """Each saved image, mask or map as a NIfTI volume, with its spacing and origin."""
    from pacore_plugins.volumes import files

    files.write_all(result, folder, ".nii", files.start_nifti)


@offer_files("ome-tiff")
def ome_tiff(result: "Result", folder: Path) -> None:
    """Each saved image, mask or map as an OME-TIFF stack, with its spacing."""
    from pacore_plugins.volumes import files

    files.write_all(result, folder, ".ome.tif", files.start_ome_tiff)
