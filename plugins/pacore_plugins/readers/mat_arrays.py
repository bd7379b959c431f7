"""The arrays of a MAT or HDF5 file, under the names that MATLAB would give them."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pacore import InputError
from pacore_plugins.readers import choice, hdf5, mat5, storage

_NUMERIC_CLASSES = ("double", "single", "logical", "int", "uint")


def contents(path: Path, variable: str | None, *, small_too: bool = False) -> choice.Contents:
    """What cannot be the `variable`, or the largest array, may be left out unless `small_too`."""
    if mat5.byte_order(path) is None and (path.suffix.lower() != ".mat" or hdf5.is_hdf5(path)):
        return _in_hdf5(path, variable)
    return _in_mat5(path, variable, small_too)


def outermost(name: str) -> str:
    return re.split(r"[.{(]", name)[0]


def _in_mat5(path: Path, variable: str | None, small_too: bool) -> choice.Contents:
    found = mat5.variables(path)
    shapes = {name: one.shape for name, one in found.items() if one.dtype is not None}
    # Looking inside means loading, so pass over what cannot hold the array.
    least = 0 if variable or small_too else max(map(math.prod, shapes.values()), default=0)
    nested = [name for name, one in found.items() if one.nested_bytes > least]
    if variable and outermost(variable) in found:
        nested = [name for name in nested if name == outermost(variable)]
    fields = mat5.fields(path, *nested) if nested else {}
    shapes |= {n: one.shape for n, one in fields.items() if one.dtype.kind in "biufc" and one.size}
    retyped: dict[str, Any] = {}

    def get(name: str) -> storage.Stored:
        if name not in fields:
            return found[name].stored()
        if fields[name].dtype.kind not in "iu":
            return fields[name]
        if name not in retyped:
            retyped.update(mat5.fields(path, outermost(name), as_in_matlab=True))
        return np.asarray(retyped[name])

    return shapes, get


def _in_hdf5(path: Path, variable: str | None) -> choice.Contents:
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
    references = hdf5.references(dataset) if hdf5.is_references(dataset) else []
    return [file[reference] for reference in references if reference]


def _is_array(found: Any) -> bool:
    if hdf5.number_type(found) is None or "MATLAB_empty" in found.attrs:
        return False
    return (_matlab_class(found) or "double").startswith(_NUMERIC_CLASSES)


def _matlab_class(member: Any) -> str | None:
    name = member.attrs.get("MATLAB_class")
    return name.decode(errors="replace") if isinstance(name, bytes) else name and str(name)
