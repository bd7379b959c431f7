"""Bare arrays in MATLAB and HDF5 files."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import attrs
import numpy as np

from pacore import InputError, Metadata, Reader, Scan
from pacore_plugins.readers import choice, hdf5, mat_arrays, storage


@attrs.frozen(kw_only=True)
class Matlab(Reader):
    """An array in a MAT file (v5 to v7.3), or a dataset in any HDF5 file.

    The array has the shape and type that MATLAB shows. `variable` names it, as in "RF",
    "param.RF", "RcvData{1}", "scans(2).RF" or "scans/first"; a file's only large array needs no
    name. Arrays called `real` and `imag` make one complex array. All else comes from [data].
    """

    suffixes = (".mat", *hdf5.SUFFIXES)
    generic = True

    def __call__(self, path: Path, given: Metadata) -> Scan:
        variable = given.variable
        shapes, get = choice.paired(*mat_arrays.contents(path, variable), but=variable)
        name = variable or choice.array(_rivals(shapes), None)
        if members := [one for one in shapes if name in _gathering(one)]:
            values = _side_by_side(members, shapes, get)
        else:
            values = get(choice.array(shapes, name))
        return Scan(
            values=values, metadata=Metadata(variable=name), settings=partial(_settings, path)
        )


def _settings(path: Path) -> dict[str, float]:
    return choice.single_numbers(*mat_arrays.contents(path, None, small_too=True))


def _rivals(shapes: choice.Shapes) -> choice.Shapes:
    """What could be the scan. Members of one shape count together, as frames or transmits do.

    An array inside a cell or struct gives way to a larger one at the top.
    """
    top = {
        name: shape
        for name, shape in shapes.items()
        if "/" in name or mat_arrays.outermost(name) == name
    }
    families = defaultdict(list)
    for name in shapes:
        if name not in top:
            families[(name, *_gathering(name))[-1]].append(name)
    nested = {}
    for family, names in families.items():
        if len(names) > 1 and len({shapes[name] for name in names}) == 1:
            nested[family] = (*shapes[names[0]], len(names))
        else:
            nested |= {name: shapes[name] for name in names}
    largest = max(map(math.prod, top.values()), default=0)
    return top | {name: shape for name, shape in nested.items() if math.prod(shape) >= largest}


def _gathering(name: str) -> list[str]:
    """The names that stand for this member and its siblings: `RF` for `RF{2}`."""
    return [name[: n.start()] + name[n.end() :] for n in re.finditer(r"\{\d+\}|\(\d+\)", name)]


def _side_by_side(
    members: list[str], shapes: choice.Shapes, get: Callable[[str], storage.Stored]
) -> storage.Stored:
    """The members along a new last axis, as MATLAB's `cat` would put them."""
    arrays = [get(name) for name in members]
    if len(arrays) == 1:
        return arrays[0]
    if len({shapes[name] for name in members}) > 1:
        raise InputError(
            f"its {len(members)} arrays from {members[0]} on differ in shape. Name one of them, "
            f'such as variable = "{members[0]}".'
        )
    shape, dtype = arrays[0].shape, np.result_type(*{array.dtype for array in arrays})
    stack = storage.stacked(len(arrays), shape, dtype, arrays.__getitem__)
    return storage.transposed(stack, [*range(1, len(shape) + 1), 0])
