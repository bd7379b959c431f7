"""Strict conversion of TOML tables and keyword arguments into attrs classes."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import attrs
import cattrs
import numpy as np

from pacore.base.annotations import (
    LISTS,
    TABLES,
    annotations,
    fitting,
    item_types,
    members,
    origin_of,
)
from pacore.base.errors import InputError, located, suggest

Target = TypeVar("Target")


class FileText(str):
    """Text that remembers its file's folder, in case it turns out to be a path."""

    folder = Path()


def resolve(path: str | Path, folder: Path = Path()) -> Path:
    """A path as it was typed, on any system, relative to the file that holds it."""
    base = path.folder if isinstance(path, FileText) else folder
    # Unlike Path.expanduser, this leaves a name such as ~scan.tif as it is.
    return base / os.path.expanduser(str(path).replace("\\", "/"))  # noqa: PTH111


def parameters(cls: type) -> dict[str, "attrs.Attribute[Any]"]:
    """The fields that a user may set."""
    return {f.name: f for f in attrs.fields(cls) if f.init and not f.metadata.get("fitted")}


def fitted_fields(cls: type) -> list["attrs.Attribute[Any]"]:
    """The fields that `fit` fills in."""
    return [field for field in attrs.fields(cls) if field.metadata.get("fitted")]


def stated(settings: Any) -> dict[str, Any]:
    """The keys of a table of settings that have a value."""
    return attrs.asdict(settings, recurse=False, filter=lambda _, value: value is not None)


def build(cls: type[Target], table: Mapping[str, Any], /, **state: Any) -> Target:
    """An instance from its parameters and fitted `state`. Nothing is coerced or ignored."""
    known, kinds = parameters(cls), annotations(cls)
    values = {}
    for key, value in table.items():
        if key not in known:
            raise InputError(f"unknown key {key!r}. {suggest(key, known)}")
        values[key] = convert(key, value, kinds[key])
    for name, field in known.items():
        if name not in values and field.default is attrs.NOTHING:
            raise InputError(f"the key {name!r} is missing. Add it.")
    try:
        return cls(**values, **state)
    except (ValueError, TypeError) as error:  # From a validator; attrs puts the message first.
        raise InputError(error.args[0]) from None


def convert(key: str, value: Any, annotation: Any) -> Any:
    """The value of `key` as the annotated type."""
    option = fitting(key, value, annotation, toml=True)
    with located(key):
        return _converter.structure(value, option)


def _union(value: Any, annotation: Any) -> Any:
    return _converter.structure(value, fitting("it", value, annotation, toml=True))


def _sequence(value: Any, annotation: Any) -> Any:
    items = map(_converter.structure, value, item_types(annotation, len(value)))
    return list(items) if origin_of(annotation) is list else tuple(items)


def _mapping(value: Any, annotation: Any) -> Any:
    kind = (get_args(annotation) or (str, Any))[1]
    return {key: convert(key, item, kind) for key, item in value.items()}


def _of(*origins: Any) -> Callable[[Any], bool]:
    return lambda annotation: origin_of(annotation) in origins


# It is only ever given values that fit, since by itself it would make `True` of "false".
_converter = cattrs.Converter(detailed_validation=False)
_converter.register_structure_hook(Path, lambda value, _: resolve(value))
for _applies, _hook in (
    (attrs.has, lambda value, cls: value if isinstance(value, cls) else build(cls, value)),
    (_of(type(None)), lambda value, _: value),
    (_of(Literal), lambda value, kind: next(each for each in get_args(kind) if each == value)),
    (_of(np.ndarray), lambda value, _: np.array(value, float)),
    (_of(*LISTS), _sequence),
    (_of(*TABLES), _mapping),
    (lambda annotation: len(members(annotation)) > 1, _union),
):
    _converter.register_structure_hook_func(_applies, _hook)
