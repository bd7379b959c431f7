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

from pacore.errors import InputError, located, suggest

Target = TypeVar("Target")

_SCALARS: dict[type, tuple[type, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text in quotes"),
}


def annotations(cls: type) -> dict[str, Any]:
    """The resolved type of each field."""
    hints = get_type_hints(cls)
    return {field.name: hints.get(field.name, Any) for field in attrs.fields(cls)}


def parameters(cls: type) -> dict[str, "attrs.Attribute[Any]"]:
    """The fields that a user may set."""
    return {f.name: f for f in attrs.fields(cls) if f.init and not f.metadata.get("fitted")}


def members(annotation: Any) -> tuple[Any, ...]:
    """The alternatives of a union, or the annotation alone."""
    return (
        get_args(annotation)
        if get_origin(annotation) in (Union, types.UnionType)
        else (annotation,)
    )


def build(cls: type[Target], table: Mapping[str, Any], folder: Path = Path()) -> Target:
    """An instance from its parameters. Nothing is coerced, and paths are relative to `folder`."""
    known, kinds = parameters(cls), annotations(cls)
    values = {}
    for key, value in table.items():
        if key not in known:
            raise InputError(f"unknown key {key!r}. {suggest(key, known)}")
        values[key] = _convert(key, value, kinds[key], folder)
    for name, field in known.items():
        if name not in values and field.default is attrs.NOTHING:
            raise InputError(f"the key {name!r} is missing. Add it.")
    try:
        return cls(**values)
    except (ValueError, TypeError) as error:  # From a validator; attrs puts the message first.
        raise InputError(error.args[0]) from None


def _convert(key: str, value: Any, annotation: Any, folder: Path) -> Any:
    nested = [cls for cls in members(annotation) if attrs.has(cls)]
    if nested and isinstance(value, Mapping):
        with located(f"[{key}]"):
            return build(nested[0], value, folder)
    try:
        return _converter(folder).structure(value, annotation)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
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
    if origin in (tuple, list) and arguments:
        return f"a list, each {expected(arguments[0])}"
    if origin in _SCALARS:
        return _SCALARS[origin][1]
    return {Path: "a file's path", np.ndarray: "a list of numbers"}.get(origin, "a table")


@cache
def _converter(folder: Path) -> cattrs.Converter:
    converter = cattrs.Converter(detailed_validation=False)

    def first_that_fits(value: Any, union: Any) -> Any:
        for option in members(union):
            try:
                return converter.structure(value, option)
            except (TypeError, ValueError) as error:
                if isinstance(error, InputError):
                    raise
        raise TypeError(value)

    def sequence(value: Any, annotation: Any) -> Any:
        items = _checked(value, list, tuple, range, np.ndarray)
        kinds = get_args(annotation) or (Any,)
        if get_origin(annotation) is not tuple or ... in kinds:
            kinds = kinds[:1] * len(items)
        converted = [converter.structure(*pair) for pair in zip(items, kinds, strict=True)]
        return converted if get_origin(annotation) is list else tuple(converted)

    def mapping(value: Any, annotation: Any) -> Any:
        kind = (get_args(annotation) or (str, Any))[1]
        return {
            key: converter.structure(item, kind) for key, item in _checked(value, Mapping).items()
        }

    def table(value: Any, cls: Any) -> Any:
        return value if isinstance(value, cls) else build(cls, _checked(value, Mapping), folder)

    def number_array(value: Any, _annotation: Any) -> Any:
        return np.asarray(_checked(value, list, tuple, range, np.ndarray), dtype=float)

    def of(*origins: Any) -> Callable[[Any], bool]:
        return lambda annotation: (get_origin(annotation) or annotation) in origins

    for scalar in _SCALARS:
        converter.register_structure_hook(scalar, _scalar)
    converter.register_structure_hook(type(None), lambda value, _: _checked(value, type(None)))
    converter.register_structure_hook(
        Path, lambda value, _: resolve(_checked(value, str, Path), folder)
    )
    converter.register_structure_hook_func(attrs.has, table)
    converter.register_structure_hook_func(of(list, tuple, Sequence), sequence)
    converter.register_structure_hook_func(of(dict, Mapping), mapping)
    converter.register_structure_hook_func(of(np.ndarray), number_array)
    converter.register_structure_hook_func(lambda kind: len(members(kind)) > 1, first_that_fits)
    return converter


def resolve(path: str | Path, folder: Path) -> Path:
    """A path as it was typed, on any system, relative to `folder`."""
    return folder / Path(str(path).replace("\\", "/")).expanduser()


def _checked(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds):
        raise TypeError(value)
    return value


def _scalar(value: Any, cls: type) -> Any:
    if isinstance(value, bool) != (cls is bool) or value != value:  # NaN
        raise TypeError(value)
    return cls(_checked(value, _SCALARS[cls][0]))
