"""Bare arrays in MATLAB and HDF5 files."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np

from pacore import InputError, Metadata, Reader, Scan
from pacore_plugins.readers import hdf5, mat5, storage

_NUMERIC_CLASSES = ("double", "single", "logical", "int", "uint")
_Shapes: TypeAlias = dict[str, storage.Shape]
#: The shape of each array, and the means to get one by its name.
_Contents: TypeAlias = tuple[_Shapes, Callable[[str], storage.Stored]]


@attrs.frozen(kw_only=True)
class Matlab(Reader):
    """An array in a MAT file (v5 to v7.3), or a dataset in any HDF5 file.

    The array has the shape and type that MATLAB shows. `variable` names it, as in "RF",
    "param.RF", "RcvData{1}", "scans(2).RF" or "scans/first"; a file's only large array needs no
    name. All else comes from [data].
    """

    suffixes = (".mat", *hdf5.SUFFIXES)
    generic = True

    def __call__(self, path: Path, given: Metadata) -> Scan:
        contents = _in_mat5
        if mat5.byte_order(path) is None:
            import h5py

            if path.suffix.lower() != ".mat" or h5py.is_hdf5(path):
                contents = _in_hdf5
        variable = given.variable
        shapes, get = contents(path, variable)
        name = variable or storage.choose(_rivals(shapes), None)
        if members := [one for one in shapes if name in _gathering(one)]:
            values = _side_by_side(members, shapes, get)
        else:
            values = get(storage.choose(shapes, name))
        return Scan(values=values, metadata=Metadata(variable=name))


def _outermost(name: str) -> str:
    return re.split(r"[.{(]", name)[0]


def _rivals(shapes: _Shapes) -> _Shapes:
    """What could be the scan. Members of one shape count together, as frames or transmits do.

    An array inside a cell or struct gives way to a larger one at the top.
    """
    top = {name: shape for name, shape in shapes.items() if "/" in name or _outermost(name) == name}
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
    members: list[str], shapes: _Shapes, get: Callable[[str], storage.Stored]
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


def _in_mat5(path: Path, variable: str | None) -> _Contents:
    found = mat5.variables(path)
    shapes = {name: one.shape for name, one in found.items() if one.dtype is not None}
    # Looking inside means loading, so pass over what cannot hold the array.
    least = 0 if variable else max(map(math.prod, shapes.values()), default=0)
    nested = [name for name, one in found.items() if one.nested_bytes > least]
    if variable and _outermost(variable) in found:
        nested = [name for name in nested if name == _outermost(variable)]
    fields = mat5.fields(path, *nested) if nested else {}
    shapes |= {n: one.shape for n, one in fields.items() if one.dtype.kind in "biufc" and one.size}
    retyped: dict[str, Any] = {}

    def get(name: str) -> storage.Stored:
        if name not in fields:
            return found[name].stored()
        if fields[name].dtype.kind not in "iu":
            return fields[name]
        if name not in retyped:
            retyped.update(mat5.fields(path, _outermost(name), as_in_matlab=True))
        return np.asarray(retyped[name])

    return shapes, get


def _in_hdf5(path: Path, variable: str | None) -> _Contents:
    with hdf5.opened(path) as file:
        found = dict(_datasets(file, variable))
        places = {name: place for name, (place, _) in found.items()}
        classes = {name: _matlab_class(dataset) for name, (_, dataset) in found.items()}
        # MATLAB's first axis runs fastest, so HDF5 lists its axes in reverse.
        shapes = {
            name: one.shape[:: -1 if classes[name] else 1] for name, (_, one) in found.items()
        }

    def get(name: str) -> storage.Stored:
        with hdf5.opened(path) as file:
            values = hdf5.stored(path, file, places[name])
            if not classes[name]:
                return _unpacked(values, hdf5.member(file, places[name]))
        if classes[name] == "logical":
            values = storage.converted(values, lambda stored: stored != 0)
        return storage.reversed_axes(values)

    return shapes, get


def _unpacked(values: storage.Stored, dataset: Any) -> storage.Stored:
    """By the attributes of netCDF's conventions, which xarray and HDF-EOS write."""
    gain, offset, missing = (
        hdf5.attribute([dataset], key) for key in ("scale_factor", "add_offset", "_FillValue")
    )
    if gain is None and offset is None and (missing is None or np.isnan(missing[0])):
        return values
    if any(term is not None and term.size > 1 for term in (gain, offset)):
        raise InputError("has several scale factors or offsets for one array. Save it unpacked.")
    gain, offset = (
        np.array(1 if gain is None else gain[0]),
        np.array(0 if offset is None else offset[0]),
    )
    return storage.calibrated(values, gain, offset, None if missing is None else missing[0])


def _datasets(file: Any, variable: str | None) -> Iterator[tuple[str, tuple[str, Any]]]:
    """Each array of numbers: the name that the user knows, and its path and dataset."""
    for place in (variable, variable.replace(".", "/")) if variable else ():
        if variable and _is_array(dataset := hdf5.member(file, place)):
            yield variable, (place, dataset)
            return
    everything: dict[str, Any] = {}
    file.visititems(
        lambda place, member: everything.update({place: member} if isinstance(place, str) else {})
    )
    places = {member.id: place for place, member in everything.items()}
    seen = set()

    def inside(name: str, member: Any) -> Iterator[tuple[str, tuple[str, Any]]]:
        if member.id not in places or member.id in seen:
            return
        seen.add(member.id)
        if _is_array(member):
            yield name, (places[member.id], member)
        elif _matlab_class(member) == "cell":
            for number, each in enumerate(_targets(file, member), 1):
                yield from inside(f"{name}{{{number}}}", each)
        elif hasattr(member, "keys") and "MATLAB_sparse" not in member.attrs:
            for key in member:
                if (field := everything.get(f"{places[member.id]}/{key}")) is None:
                    continue
                # In an array of structs, each field is a bare list of references.
                targets = [] if _matlab_class(field) else _targets(file, field)
                for number, each in enumerate(targets, 1):
                    yield from inside(f"{name}({number}).{key}", each)
                mark = "." if _matlab_class(member) or _matlab_class(field) else "/"
                yield from inside(f"{name}{mark}{key}", field)

    for place, member in everything.items():
        # MATLAB keeps what its cells hold under #refs#.
        if "/" not in place and not place.startswith("#"):
            yield from inside(place, member)


def _targets(file: Any, dataset: Any) -> list[Any]:
    """What a dataset of references points to, in MATLAB's order."""
    import h5py

    if not hasattr(dataset, "dtype") or h5py.check_ref_dtype(dataset.dtype) is not h5py.Reference:
        return []
    storage.require_room(dataset.shape or (), np.complex128)
    return [file[reference] for reference in np.ravel(dataset[()]) if reference]


def _is_array(found: Any) -> bool:
    if hdf5.number_type(found) is None or "MATLAB_empty" in found.attrs:
        return False
    return (_matlab_class(found) or "double").startswith(_NUMERIC_CLASSES)


def _matlab_class(member: Any) -> str | None:
    name = member.attrs.get("MATLAB_class")
    return name.decode(errors="replace") if isinstance(name, bytes) else name and str(name)
