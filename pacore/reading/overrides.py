"""Where the user's keys and a file's own disagree."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pacore.base.notes import note
from pacore.data.scan import RIVALS, Metadata

#: These differ from scan to scan as a matter of course.
_EXPECTED = {"pitch_mm", "pixel_mm", "wavelengths_nm"}


def overridden(own: Metadata, given: Metadata, defaults: Metadata) -> set[str]:
    """The keys in which `given` differs from the file. Each difference is noted."""
    stated = own.stated()
    keys = _differing(given, stated)
    for key in sorted(keys):
        note(f"The file's {key} is overridden by [data].")
    for key in sorted(_differing(defaults, stated) - given.stated().keys() - _EXPECTED):
        note(f"The file's own {key} is used, which differs from that in the model's [data].")
    if defaults.pulse_energy is not None and own.under(given).pulse_energy is None:
        note("The model's pulse_energy is used. Set data.pulse_energy if it was another here.")
    return keys


def _differing(keys: Metadata, own: Mapping[str, Any]) -> set[str]:
    stated = keys.stated()
    shared = stated.keys() & own.keys() - {"axes", "reader", "variable"}
    replaced = {
        key for keys in RIVALS for key in keys & stated.keys() if (keys - {key}) & own.keys()
    }
    return replaced | {key for key in shared if not _same(stated[key], own[key])}


def _same(one: Any, other: Any) -> bool:
    are_arrays = isinstance(one, np.ndarray) and isinstance(other, np.ndarray)
    return np.array_equal(one, other, equal_nan=are_arrays)
