"""The table `[compare]`: which groups of animals a run holds against each other."""

from typing import Any

import attrs

from pacore.base.errors import InputError


def _in_order(_: Any, field: "attrs.Attribute[Any]", ends_s: tuple[float, float] | None) -> None:
    if ends_s and not ends_s[0] <= ends_s[1]:
        raise InputError(f"{field.name} is {list(ends_s)}. Put the earlier time first.")


@attrs.frozen(kw_only=True)
class Compare:
    """`[compare]`"""

    #: The manifest's column that names each animal's group.
    by: str | None = None
    #: Whether the groups hold the same animals, such as before and after a treatment.
    paired: bool = False
    #: The measure is the mean over the frames of the response, less that over the baseline.
    baseline_s: tuple[float, float] | None = attrs.field(default=None, validator=_in_order)
    response_s: tuple[float, float] | None = attrs.field(default=None, validator=_in_order)

    def __attrs_post_init__(self) -> None:
        if self.baseline_s and not self.response_s:
            raise InputError("it has a baseline_s but no response_s. Add the response's window.")
        if (self.response_s or self.paired) and not self.by:
            raise InputError('it needs the column that names the groups, as in by = "treatment".')
