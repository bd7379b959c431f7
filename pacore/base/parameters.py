"""Strict conversion of TOML tables and keyword arguments into attrs classes."""

import numbers
import types
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import attrs
import cattrs
import numpy as np

from pacore.base.errors import InputError, located, suggest

Target = TypeVar("Target")

_SCALARS: dict[type, tuple[type, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text in quotes"),
}
_LISTS = (list, tuple, range, np.ndarray)


class FileText(str):
    """Text that remembers its file's folder, in case it turns out to be a path."""

    folder = Path()


def resolve(path: str | Path, folder: Path = Path()) -> Path:
    """A path as it was typed, on any system, relative to the file that holds it."""
    base = path.folder if isinstance(path, FileText) else folder
    return base / Path(str(path).replace("\\", "/")).expanduser()


_type_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def annotations(cls: type) -> dict[str, Any]:
    """The resolved type of each field."""
    hints = _type_hints(cls)
    return {field.name: hints.get(field.name, Any) for field in attrs.fields(cls)}


def parameters(cls: type) -> dict[str, "attrs.Attribute[Any]"]:
    """The fields that a user may set."""
    return {f.name: f for f in attrs.fields(cls) if f.init and not f.metadata.get("fitted")}


def fitted_fields(cls: type) -> list["attrs.Attribute[Any]"]:
    """The fields that `fit` fills in."""
    return [field for field in attrs.fields(cls) if field.metadata.get("fitted")]


def stated(settings: Any) -> dict[str, Any]:
    """The keys of a table of settings that have a value."""
    return attrs.asdict(settings, recurse=False, filter=lambda _, value: value is not None)


def members(annotation: Any) -> tuple[Any, ...]:
    """The alternatives of a union, or the annotation alone."""
    is_union = get_origin(annotation) in (Union, types.UnionType)
    return get_args(annotation) if is_union else (annotation,)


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
    try:
        with located(key):
            return _converter.structure(value, annotation)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"{key} is {value!r}, expected {expected(annotation)}.") from None


def expected(annotation: Any) -> str:
    """What a user has to write for this type."""
    if len(options := members(annotation)) > 1:
        return " or ".join(expected(option) for option in options if option is not type(None))
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Literal:
        return "one of " + ", ".join(f'"{choice}"' for choice in arguments)
    if origin is tuple and arguments and ... not in arguments:
        return f"a list of {len(arguments)}, each {expected(arguments[0])}"
    if origin in (tuple, list, Sequence) and arguments:
        return f"a list, each {expected(arguments[0])}"
    if origin in _SCALARS:
        return _SCALARS[origin][1]
    return {Path: "a file's path", np.ndarray: "a list of numbers"}.get(origin, "a table")


def _checked(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds):
        raise TypeError(value)
    return value


def _scalar(value: Any, cls: type) -> Any:
    if isinstance(value, bool) != (cls is bool) or _checked(value, _SCALARS[cls][0]) != value:
        raise TypeError(value)  # The second test is for NaN.
    return cls(value)


def _literal(value: Any, annotation: Any) -> Any:
    choices = get_args(annotation)
    return choices[choices.index(value)]


def _first_that_fits(value: Any, union: Any) -> Any:
    for option in members(union):
        try:
            return _converter.structure(value, option)
        except InputError:
            raise
        except (TypeError, ValueError):
            continue
    raise TypeError(value)


def _sequence(value: Any, annotation: Any) -> Any:
    items, kinds = _checked(value, *_LISTS), get_args(annotation) or (Any, ...)
    if get_origin(annotation) is not tuple or ... in kinds:
        kinds = kinds[:1] * len(items)
    converted = [_converter.structure(*pair) for pair in zip(items, kinds, strict=True)]
    return converted if get_origin(annotation) is list else tuple(converted)


def _mapping(value: Any, annotation: Any) -> Any:
    kind = (get_args(annotation) or (str, Any))[1]
    return {key: convert(key, item, kind) for key, item in _checked(value, Mapping).items()}


def _table(value: Any, cls: Any) -> Any:
    return value if isinstance(value, cls) else build(cls, _checked(value, Mapping))


def _numbers(value: Any, _annotation: Any) -> Any:
    values = np.asarray(_checked(value, *_LISTS))
    return values.astype(float, casting="same_kind")


def _of(*origins: Any) -> Callable[[Any], bool]:
    return lambda annotation: (get_origin(annotation) or annotation) in origins


_converter = cattrs.Converter(detailed_validation=False)
for _cls in _SCALARS:
    _converter.register_structure_hook(_cls, _scalar)
_converter.register_structure_hook(type(None), lambda value, _: _checked(value, type(None)))
_converter.register_structure_hook(Path, lambda value, _: resolve(_checked(value, str, Path)))
_converter.register_structure_hook_func(attrs.has, _table)
_converter.register_structure_hook_func(_of(Literal), _literal)
_converter.register_structure_hook_func(_of(list, tuple, Sequence), _sequence)
_converter.register_structure_hook_func(_of(dict, Mapping), _mapping)
_converter.register_structure_hook_func(_of(np.ndarray), _numbers)
_converter.register_structure_hook_func(lambda kind: len(members(kind)) > 1, _first_that_fits)
