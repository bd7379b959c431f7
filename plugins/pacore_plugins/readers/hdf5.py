"""What the HDF5 formats share: looking inside one file, and never beyond it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pacore import Array, InputError, natural_order
from pacore_plugins.readers import storage

SUFFIXES = (".hdf5", ".h5", ".hdf", ".he5")
_MOST_LINKS = 16


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    with storage.parsed_by("h5py"), _open(path) as file:
        yield file


def _open(path: Path) -> Any:
    import h5py

    try:
        return h5py.File(path, "r")
    except OSError as error:
        if cut := re.search(r"truncated file: eof = (\d+).*stored_eof = (\d+)", str(error)):
            storage.require_length(path.stat().st_size, int(cut[2]), "its HDF5 content")
        if "lock" in str(error):
            raise InputError("is open for writing in another program. Close it there.") from None
        if "signature not found" in str(error):
            raise InputError(
                "is not an HDF5 file, whatever its name says. Export it again."
            ) from None
        raise


def holds(path: Path, *names: str) -> bool:
    """Whether this is an HDF5 file with all these members at its top."""
    return path.suffix.lower() in SUFFIXES and set(names) <= top_names(path)


def is_hdf5(path: Path) -> bool:
    import h5py

    return bool(h5py.is_hdf5(path))


@storage.while_unchanged
def top_names(path: Path) -> set[str]:
    with opened(path) as file:
        return set(file)


def member(group: Any, name: str) -> Any:
    """The group or dataset at `name`, or none."""
    found = _identify(group.id, name.encode(), _MOST_LINKS)
    _require_here(found, name.encode())
    return None if found is None else wrapped(found)


def wrapped(place: Any) -> Any:
    """h5py's own object for a low-level one."""
    import h5py

    return h5py.Dataset(place) if isinstance(place, h5py.h5d.DatasetID) else h5py.Group(place)


def is_references(found: Any) -> bool:
    import h5py

    return hasattr(found, "dtype") and h5py.check_ref_dtype(found.dtype) is h5py.Reference


def references(dataset: Any) -> list[Any]:
    """Those of a cell or of an array of structs, in MATLAB's order."""
    storage.require_room(dataset.shape or (), np.complex128)
    return list(np.ravel(dataset[()]))


def members(group: Any, name: str) -> list[str]:
    """The path of each member of the group at `name`, with 2 before 10."""
    found = member(group, name)
    names = [one for one in found if isinstance(one, str)] if hasattr(found, "keys") else []
    return [f"{name}/{one}" for one in sorted(names, key=natural_order)]


def _identify(place: Any, name: bytes, links_left: int) -> Any:
    """Follow `name` a step at a time, since h5py would follow it into other files unasked."""
    from h5py import h5g, h5l, h5o

    if name.startswith(b"/"):
        place = h5o.open(place, b"/")
    for step in filter(None, name.split(b"/")):
        if not isinstance(place, h5g.GroupID) or not (links := place.links).exists(step):
            return None
        link = links.get_info(step).type
        if link == h5l.TYPE_HARD:
            place = h5o.open(place, step)
        elif link == h5l.TYPE_SOFT and links_left:
            place = _identify(place, links.get_val(step), links_left // 2)
        elif link == h5l.TYPE_SOFT:
            return None
        else:
            raise _elsewhere(name)
    return place


def _require_here(place: Any, name: bytes) -> None:
    from h5py import h5d

    if isinstance(place, h5d.DatasetID) and place.get_offset() is None:  # Else it lies here.
        creation = place.get_create_plist()
        if creation.get_external_count() or creation.get_layout() == h5d.VIRTUAL:
            raise _elsewhere(name)


def _elsewhere(name: bytes) -> InputError:
    return InputError(
        f"{name.decode(errors='replace')} is kept in another file, and links to other files are "
        "not followed. Open that file itself, or copy the values into this one."
    )


def numbers(group: Any, *names: str) -> Array | None:
    """The first of these datasets that holds numbers, whole. Text such as "None" is no value."""
    found = (numbers_at(_identify(group.id, name.encode(), _MOST_LINKS)) for name in names)
    return next((values for values in found if values is not None), None)


def numbers_at(place: Any) -> Array | None:
    """The low-level calls are several times faster, and a probe has a dataset for each element."""
    from h5py import h5d, h5s, h5t

    kind = place.get_type().get_class() if isinstance(place, h5d.DatasetID) else None
    if kind not in (h5t.INTEGER, h5t.FLOAT):
        return None
    if (shape := place.shape) is None or 0 in shape:
        return None
    _require_here(place, b"an array")
    if max(shape, default=1) > 3:
        storage.require_room(shape, float)
    values = np.empty(shape)
    place.read(h5s.ALL, h5s.ALL, values, h5t.NATIVE_DOUBLE)
    return values


def number(group: Any, name: str) -> float | None:
    values = numbers(group, name)
    return None if values is None else float(values.flat[0])


def attribute(places: Iterable[Any], name: str) -> Array | None:
    """The numbers of that attribute, from the first of these groups or datasets that has any."""
    found = (np.ravel(place.attrs.get(name, ())) for place in places)
    return next((one.astype(float) for one in found if one.size and one.dtype.kind in "iuf"), None)


def number_type(dataset: Any) -> np.dtype[Any] | None:
    """The type of a dataset's numbers, if it holds any. MATLAB splits a complex one in two."""
    dtype: np.dtype[Any] | None = getattr(dataset, "dtype", None)
    if dtype is None or getattr(dataset, "shape", None) is None:
        return None
    if dtype.names == ("real", "imag"):
        return np.result_type(dtype["real"], np.complex64)
    return np.dtype(dtype.str) if dtype.kind in "biufc" else None


def stored(path: Path, file: Any, name: str) -> storage.Stored:
    """A dataset, which is read part by part: past h5py, and quicker, if its bytes lie together."""
    from h5py import h5t

    dataset = member(file, name)
    dtype = number_type(dataset)
    if dtype is None:
        raise InputError(f"has no array of numbers called {name!r}. Export it again.")
    offset = dataset.id.get_offset() if dataset.id.get_storage_size() else None
    if offset is not None and dataset.id.get_type() == h5t.py_create(dtype):
        return storage.raw(path, dataset.shape, dtype, offset)

    def read(index: storage.Index) -> Array:
        with opened(path) as again:
            values = member(again, name)[index]
        if values.dtype.names:
            values = values["real"] + 1j * values["imag"]
        return np.asarray(values, dtype)

    return storage.Deferred(dataset.shape, dtype, read)
