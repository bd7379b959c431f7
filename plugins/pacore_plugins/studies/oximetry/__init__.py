"""The errors of the oximetry study."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pacore import offer_sections

if TYPE_CHECKING:
    from pacore import Result, Section


@offer_sections("saturation-errors")
def saturation_errors(result: "Result") -> Iterator["Section"]:
    """Each method's error by the columns `depth_mm` and `skin`, and by its wavelengths."""
    from pacore_plugins.studies.oximetry.report import sections

    return sections(result)
