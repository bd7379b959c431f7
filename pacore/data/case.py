"""One scan to analyse, with what is known about it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias

import attrs

from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.data.regions import Rectangle, Regions
from pacore.data.scan import Metadata, Scan
from pacore.data.shown import Shown, listed
from pacore.data.tables import Features

#: The core's own companions: where to look, the image that is true, and where to summarise.
MASK, REFERENCE, REGIONS = "mask", "reference", "regions"

#: A file, data in memory, or a function that makes them. For workers, it must be picklable.
ScanLike: TypeAlias = (
    Path | Scan | ChannelData | Image | Features | Callable[[], Scan | ChannelData | Image]
)
#: What says where each class or region lies. A scan is a label image, with 0 for unlabelled.
Marks: TypeAlias = ScanLike | Regions | tuple[Rectangle, ...]


@attrs.frozen(kw_only=True, eq=False)
class Case(Shown):
    """A row of a manifest, or one simulated scan."""

    id: str
    data: ScanLike
    #: The class of the whole case.
    label: str | None = None
    #: The number of the whole case; a fraction runs from 0 to 1.
    value: float | None = None
    #: The class of each pixel.
    truth: Marks | None = None
    #: By the name of the input that each feeds. `reference` is the true image.
    companions: Mapping[str, Marks] = attrs.field(factory=dict)
    #: `[data]` keys for this case alone.
    metadata: Metadata = attrs.field(factory=Metadata)
    #: Further columns, such as patient, trial or split.
    columns: Mapping[str, str] = attrs.field(factory=dict)
    #: Set by the core: tells the cases of one source from those of another.
    provenance: str = ""

    def _facts(self) -> dict[str, str | None]:
        beside = [*["truth"] * (self.truth is not None), *self.companions]
        return {
            "Id": listed([self.id]),
            "Data": "made when needed" if callable(self.data) else str(self.data),
            "Columns": listed(f"{key} {text}" for key, text in self.row.items() if key != "id"),
            "Beside it": f"with {listed(beside)}" if beside else None,
        }

    def _picture(self) -> bytes | None:
        return self.data._picture() if isinstance(self.data, Shown) else None

    @property
    def has_truth(self) -> bool:
        stated = (self.label, self.value, self.truth, self.companions.get(REFERENCE))
        return any(each is not None for each in stated)

    @property
    def row(self) -> dict[str, str]:
        """Every column as text."""
        value = None if self.value is None else f"{self.value:.10g}"
        known = {"id": self.id, "label": self.label, "value": value}
        return {**self.columns, **{key: text for key, text in known.items() if text is not None}}
