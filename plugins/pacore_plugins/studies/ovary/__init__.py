"""The ovary paper's tables and plots."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pacore import offer_sections

if TYPE_CHECKING:
    from pacore import Result, Section


@offer_sections("ovarian-features")
def ovarian_features(result: "Result") -> Iterator["Section"]:
    """The histograms of the `ovarian` features, misjudged images, and training beside held-out."""
    from pacore_plugins.studies.ovary.sections import sections

    return sections(result)
