"""Bare arrays in MATLAB and HDF5 files."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Metadata, Reader, Scan
from pacore_plugins.readers import hdf5, mat5, storage

_NUMERIC_CLASSES = ("double", "single", "logical", "int", "uint")


@attrs.frozen(kw_only=True)
class Matlab(Reader):
    """An array in a MAT file (v5 to v7.3), or a dataset in any HDF5 file.

    The array has the shape and type that MATLAB shows. `variable` names it, as in "RF",
    "param.RF" or "scans/first"; a file's only array needs no name. All else comes from [data].
    """

    suffixes = (".mat", *hdf5.SUFFIXES)
    generic = True

    def __call__(self, path: Path, given: Metadata) -> Scan:
        if mat5.byte_order(path) is None:
            import h5py

            if path.suffix.lower() != ".mat" or h5py.is_hdf5(path):
                return Scan(values=_from_hdf5(path, given.variable))
        return Scan(values=_from_mat5(path, given.variable))


def _from_mat5(path: Path, variable: str | None) -> storage.Stored:
    found = mat5.variables(path)
    shapes = {name: one.shape for name, one in found.items() if one.dtype is not None}
    fields = {}
    if _is_nested(variable, shapes):
        structs = [name for name, one in found.items() if one.is_struct]
        named = [name for name in structs if name == (variable or "").partition(".")[0]]
        fields = mat5.fields(path, *named or structs) if structs else {}
        shapes |= {name: one.shape for name, one in fields.items() if one.dtype.kind in "biufc"}
    name = storage.choose(shapes, variable)
    if name not in fields:
        return found[name].stored()
    if fields[name].dtype.kind in "iu":
        return mat5.fields(path, name.partition(".")[0], as_in_matlab=True)[name]
    return fields[name]


def _is_nested(variable: str | None, top: dict[str, storage.Shape]) -> bool:
    """Whether to look inside structs: only when the array is not at the top of the file."""
    if variable is None:
        return all(np.prod(shape) <= 1 for shape in top.values())
    return variable not in top


def _from_hdf5(path: Path, variable: str | None) -> storage.Stored:
    with hdf5.opened(path) as file:
        name = _dataset_name(file, variable)
        values = hdf5.stored(path, file, name)
        matlab_class = _matlab_class(hdf5.member(file, name))
    if matlab_class is None:
        return values
    # MATLAB's first axis runs fastest, so HDF5 lists its axes in reverse.
    if matlab_class != "logical" and isinstance(values, np.ndarray):
        return values.T
    dtype = np.dtype(bool) if matlab_class == "logical" else values.dtype
    return storage.Deferred(
        values.shape[::-1], dtype, lambda index: np.asarray(values[index[::-1]].T, dtype)
    )


def _dataset_name(file: Any, variable: str | None) -> str:
    for name in (variable, variable.replace(".", "/")) if variable else ():
        if _is_array(hdf5.member(file, name)):
            return name
    names, shapes = {}, {}

    def collect(name: str, found: Any) -> None:
        if not name.startswith("#") and _is_array(found):  # MATLAB keeps its cells under #refs#.
            from_matlab = _matlab_class(found) is not None
            shown = name.replace("/", ".") if from_matlab else name
            names[shown], shapes[shown] = name, found.shape[:: -1 if from_matlab else 1]

    file.visititems(collect)
    top = {shown: shape for shown, shape in shapes.items() if "." not in shown or shown in file}
    return names[storage.choose(shapes if _is_nested(variable, top) else top, variable)]


def _is_array(found: Any) -> bool:
    if hdf5.number_type(found) is None or "MATLAB_empty" in found.attrs:
        return False
    return (_matlab_class(found) or "double").startswith(_NUMERIC_CLASSES)


def _matlab_class(dataset: Any) -> str | None:
    name = dataset.attrs.get("MATLAB_class")
    return name.decode() if isinstance(name, bytes) else name
