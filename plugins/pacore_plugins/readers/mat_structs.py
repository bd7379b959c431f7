"""The fields of a MAT file's structs, alike for every version and read only when asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import attrs
import numpy as np

from pacore import Array, InputError
from pacore_plugins.readers import hdf5, mat5, storage


class Value(Protocol):
    """A variable, or something inside one."""

    def count(self, field: str) -> int:
        """Of the structs, if they have that field."""

    def field(self, field: str, index: int) -> "Value | None":
        """Of one struct, counted in MATLAB's order. It is none where it is empty."""

    def member(self, index: int) -> "Value | None":
        """Of a cell. Any other array is its own only member."""

    def stored(self) -> storage.Stored:
        """Numbers, or the codes of letters, in MATLAB's shape."""

    def numbers(self) -> Array:
        """The same, read as floats."""


@storage.while_unchanged
def names(path: Path) -> set[str]:
    """Those of a file's variables; none if it is no MAT file."""
    if mat5.byte_order(path):
        return set(mat5.variables(path))
    return hdf5.top_names(path) if hdf5.is_hdf5(path) else set()


@contextmanager
def variables(path: Path, *wanted: str) -> Iterator[dict[str, Value]]:
    """Those of them that the file has."""
    if mat5.byte_order(path):
        loaded = mat5.load(path, wanted)
        yield {name: _Loaded(loaded[name]) for name in wanted if name in loaded}
        return
    with hdf5.opened(path) as file:
        found = {name: hdf5.member(file, name) for name in wanted}
        yield {name: _InHdf5(path, file, one.id) for name, one in found.items() if one is not None}


@attrs.frozen
class _Loaded:
    array: Any

    def count(self, field: str) -> int:
        return int(self.array.size) if field in (self.array.dtype.names or ()) else 0

    def field(self, field: str, index: int) -> Value | None:
        return _loaded(self.array[field].T.flat[index])

    def member(self, index: int) -> Value | None:
        members = self.array.ravel("F") if self.array.dtype == object else [self.array]
        return _loaded(members[index]) if 0 <= index < len(members) else None

    def stored(self) -> Array:
        if self.array.dtype.kind == "U":
            return np.array([[ord(letter) for letter in str(self.array.flat[0])]])
        if self.array.dtype.kind not in "biuf":
            raise InputError("is no array of real numbers.")
        return np.asarray(self.array)

    def numbers(self) -> Array:
        return self.stored().astype(float)


def _loaded(value: Any) -> Value | None:
    return _Loaded(value) if type(value) is np.ndarray and value.size else None


@attrs.frozen
class _InHdf5:
    """Through h5py's low-level calls, since a sequence has tens of thousands of tiny datasets."""

    path: Path
    file: Any
    place: Any
    #: For each field that has been asked for: its values, or references to them.
    _fields: dict[str, list[Any]] = attrs.field(factory=dict)

    def count(self, field: str) -> int:
        from h5py import Group, h5g

        if field not in self._fields:
            is_struct = isinstance(self.place, h5g.GroupID)
            found = hdf5.member(Group(self.place), field) if is_struct else None
            # In an array of structs, each field is a bare list of references.
            if (
                found is not None
                and hdf5.is_references(found)
                and "MATLAB_class" not in found.attrs
            ):
                self._fields[field] = hdf5.references(found)
            else:
                self._fields[field] = [] if found is None else [found.id]
        return len(self._fields[field])

    def field(self, field: str, index: int) -> Value | None:
        return self._at(self._fields[field][index]) if index < self.count(field) else None

    def member(self, index: int) -> Value | None:
        own = hdf5.wrapped(self.place)
        places = hdf5.references(own) if hdf5.is_references(own) else [self.place]
        return self._at(places[index]) if 0 <= index < len(places) else None

    def stored(self) -> storage.Stored:
        name = hdf5.wrapped(self.place).name or ""
        return storage.reversed_axes(hdf5.stored(self.path, self.file, name))

    def numbers(self) -> Array:
        if (values := hdf5.numbers_at(self.place)) is None:
            raise InputError("is no array of real numbers.")
        return values.T

    def _at(self, place: Any) -> Value | None:
        from h5py import Reference, h5a, h5r

        place = h5r.dereference(place, self.file.id) if isinstance(place, Reference) else place
        is_empty = place is None or h5a.exists(place, b"MATLAB_empty")
        return None if is_empty else _InHdf5(self.path, self.file, place)


@attrs.frozen(eq=False)
class Struct:
    """One of an array of structs, whose errors name the field as MATLAB would."""

    name: str
    _structs: Value
    _index: int

    @classmethod
    def all_of(cls, name: str, value: Value | None, field: str) -> list["Struct"]:
        """As many as there are of `field`, which they must have."""
        if value is None:
            return []
        if not (count := value.count(field)):
            raise InputError(f"its {name} has no field {field}. Save the whole workspace again.")
        return [cls(f"{name}({n + 1})" if count > 1 else name, value, n) for n in range(count)]

    def get(self, field: str) -> Value | None:
        has_it = self._index < self._structs.count(field)
        return self._structs.field(field, self._index) if has_it else None

    def inner(self, field: str, having: str) -> list["Struct"]:
        """The structs in that field, if they have the field `having`."""
        value = self.get(field)
        return (
            self.all_of(f"{self.name}.{field}", value, having)
            if value and value.count(having)
            else []
        )

    def array(self, field: str, default: float | None = None) -> Array:
        if (value := self.get(field)) is None and default is not None:
            return np.full((1, 1), default)
        if value is None:
            raise InputError(
                f"its {self.name}.{field} is missing. Save the whole workspace after the sequence "
                "has run."
            )
        try:
            values = value.numbers()
        except InputError as error:
            raise InputError(f"its {self.name}.{field} {error} Save the workspace again.") from None
        if not np.isfinite(values).all():
            raise InputError(f"its {self.name}.{field} is not finite. Save the workspace again.")
        return np.atleast_2d(values)

    def number(self, field: str, default: float | None = None) -> float:
        return float(self.array(field, default).flat[0])

    def text(self, field: str) -> str:
        return "".join(chr(int(code) % 0xD800) for code in self.array(field).flat)
