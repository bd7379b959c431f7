"""Which of the things in a file is the scan: the one that `variable` names, or the only one."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from pacore import InputError, note, suggest
from pacore_plugins.readers.storage import Shape, Stored, as_complex, describe

#: An array this many times smaller than another in its file is a setting, not a rival scan.
_SMALLER_BY = 10
_MOST_SETTINGS = 40
Shapes: TypeAlias = dict[str, Shape]
#: The shape of each array in a file, and the means to get one by its name.
Contents: TypeAlias = tuple[Shapes, Callable[[str], Stored]]


def named(names: Sequence[str], variable: str | None, kind: str) -> str:
    """One of a file's channels, steps or the like. `kind` is what they are called."""
    if variable is None and len(names) > 1:
        raise InputError(
            f"holds the {kind}s {', '.join(names)}. Set variable in [data], such as "
            f'variable = "{names[0]}".'
        )
    if variable is not None and variable not in names:
        raise InputError(f"has no {kind} called {variable!r}. {suggest(variable, names)}")
    return variable or names[0]


def array(shapes: Mapping[str, Shape], variable: str | None) -> str:
    """The array that the user named, or else the only one in the file that can be a scan.

    Scalars do not count, nor do arrays that are far smaller than the largest. Nor does a vector
    beside a larger array: it is an axis, such as the wavelengths.
    """
    if variable is not None:
        return named(list(shapes), variable, "array of numbers")
    largest = max(map(math.prod, shapes.values()), default=0)
    ranks = {
        name: 2 if math.prod(shape) == largest > 1 else min(2, sum(size > 1 for size in shape))
        for name, shape in shapes.items()
        if math.prod(shape) * _SMALLER_BY > largest
    }
    highest = max([1, *ranks.values()])
    arrays = [name for name, rank in ranks.items() if rank == highest]
    if not arrays:
        raise InputError("holds no array of numbers. Save the scan as a plain numeric array.")
    if len(arrays) > 1:
        listed = ", ".join(f"{name} ({describe(shapes[name])})" for name in arrays[:12])
        raise InputError(
            f"holds {len(arrays)} arrays: {listed}{', ...' * (len(arrays) > 12)}. "
            f'Set variable in [data], such as variable = "{arrays[0]}".'
        )
    if any(sum(size > 1 for size in shapes[name]) > 1 for name in shapes.keys() - arrays):
        note(f"The file's largest array, {arrays[0]}, was read. Set variable for another.")
    return arrays[0]


def paired(shapes: Shapes, get: Callable[[str], Stored], but: str | None) -> Contents:
    """With `iq.real` and `iq.imag` as one complex array `iq`, and a bare pair as `complex`."""
    pairs = {
        name[:-5] or "complex": (name, f"{name[:-4]}imag")
        for name in shapes
        if re.fullmatch(r"(.*[./])?real", name) and f"{name[:-4]}imag" in shapes
    }
    parts = {name for pair in pairs.values() for name in pair}
    whole = {name: shape for name, shape in shapes.items() if name == but or name not in parts}
    return (
        whole | {name: shapes[real] for name, (real, _) in pairs.items()},
        lambda name: as_complex(*map(get, pairs[name])) if name in pairs else get(name),
    )


def single_numbers(shapes: Shapes, get: Callable[[str], Stored]) -> dict[str, float]:
    """The first few of a file's real scalars."""
    names = [name for name, shape in shapes.items() if math.prod(shape) == 1][:_MOST_SETTINGS]
    values = {name: np.ravel(get(name)[()])[0] for name in names}
    return {name: float(value) for name, value in values.items() if np.isrealobj(value)}
