"""The images and curves of the tomography study."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pacore import offer_sections

if TYPE_CHECKING:
    from pacore import Result, Section


@offer_sections("true-pressure")
def true_pressure(result: "Result") -> Iterator["Section"]:
    """Each method's image beside the true pressure, and its score by views, arc and noise."""
    from pacore_plugins.studies.tomography.report import sections

    return sections(result)
