"""What is special about a companion: a file that comes with a scan and feeds a stage's input."""

from collections.abc import Mapping
from typing import Any

import attrs

from pacore.plugin import hooks


@attrs.frozen(kw_only=True)
class Companion:
    """A plugin returns these from the hook `pacore_companions`. Most companions need none."""

    #: The input that it feeds. No other data are ever wired to an input of this name by type.
    name: str
    #: Whether it has the scan's bands, and so is cut to the wavelengths that are used of the scan.
    shares_bands: bool = True
    #: `[data]` keys that describe it and not the scan, wherever it is expected.
    claims: tuple[str, ...] = ()
    #: `[data]` keys that are assumed, with a note, where neither its file nor the user gives them.
    assumes: Mapping[str, Any] = attrs.field(factory=dict)
    #: For `pacore check`, where it is a uniform picture: its level. The samples lie within 0 to 1.
    sample_level: float | None = None


def registered() -> dict[str, Companion]:
    return {companion.name: companion for companion in hooks.call("pacore_companions")}
