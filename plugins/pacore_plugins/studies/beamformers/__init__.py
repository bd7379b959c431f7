"""The images and curves of the beamformer study."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pacore import offer_sections

if TYPE_CHECKING:
    from pacore import Result, Section


@offer_sections("side-by-side")
def side_by_side(result: "Result") -> Iterator["Section"]:
    """Each method's image on one scale, and its scores by noise and by sound speed."""
    from pacore_plugins.studies.beamformers.report import sections

    return sections(result)
