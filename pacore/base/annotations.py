"""Whether a value fits an annotation, and what the annotation asks for, in words.

Arguments in Python and keys in TOML are held to the same rules. `toml=True` allows for where they
differ: TOML has no objects, so a table stands for a record, and text for an enum's member.
"""

import inspect
import numbers
import os
import reprlib
import types
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from enum import EnumType
from functools import cache
from pathlib import Path
from typing import (
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import attrs
import numpy as np

from pacore.base.errors import InputError


class _Plain(NamedTuple):
    #: What serves as well as the annotated class.
    classes: tuple[type, ...]
    in_python: str
    in_toml: str


LISTS = (tuple, list, Sequence, Iterable)
TABLES = (dict, Mapping)
_PLAIN: dict[Any, _Plain] = {
    int: _Plain((numbers.Integral,), "a whole number", "a whole number"),
    float: _Plain((numbers.Real,), "a number", "a number"),
    bool: _Plain((bool, np.bool_), "True or False", "true or false"),
    str: _Plain((str,), "text", "text in quotes"),
    Path: _Plain((os.PathLike, str), "a path", "a file's path"),
    np.ndarray: _Plain((object,), "an array of numbers", "a list of numbers"),
    **dict.fromkeys(TABLES, _Plain((Mapping,), "a dict", "a table")),
    **dict.fromkeys(LISTS, _Plain((Iterable,), "a list", "a list")),
}

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_type_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def annotations(cls: type) -> dict[str, Any]:
    """The resolved type of each field."""
    hints = _type_hints(cls)
    return {field.name: hints.get(field.name, Any) for field in attrs.fields(cls)}


def own_annotations(cls: type) -> list[str]:
    """The names that the class itself annotates as if they were fields."""
    return [k for k, v in inspect.get_annotations(cls).items() if "ClassVar" not in str(v)]


def members(annotation: Any) -> tuple[Any, ...]:
    """The alternatives of a union or of a type variable, or the annotation alone."""
    if isinstance(annotation, TypeVar):
        return annotation.__constraints__ or members(annotation.__bound__ or Any)
    is_union = get_origin(annotation) in (Union, types.UnionType)
    return get_args(annotation) if is_union else (annotation,)


def origin_of(annotation: Any) -> Any:
    """The annotation without its arguments, and with an alias resolved."""
    origin = get_origin(annotation) or annotation
    return origin_of(origin.__value__) if hasattr(origin, "__value__") else origin


def item_types(annotation: Any, count: int) -> tuple[Any, ...]:
    """The type of each of so many items of a list. A tuple may ask for another number of them."""
    kinds = get_args(annotation) or (Any, ...)
    return kinds if origin_of(annotation) is tuple and ... not in kinds else kinds[:1] * count


def classes(annotation: Any) -> tuple[type, ...]:
    """For `isinstance`: a value that is none of these cannot fit."""
    found: list[type] = []
    for origin in map(origin_of, members(annotation)):
        is_class = isinstance(origin, type) and origin is not Any
        is_testable = is_class and not getattr(origin, "_is_protocol", False)
        found += _PLAIN[origin].classes if origin in _PLAIN else [origin if is_testable else object]
    return tuple(found)


def fits(value: Any, annotation: Any, *, toml: bool = False) -> bool:
    """Whether the value is of that type. What a table holds is not looked at."""
    return any(_fits(value, option, toml) for option in members(annotation))


def _fits(value: Any, option: Any, toml: bool) -> bool:
    origin = origin_of(option)
    if isinstance(value, str | numbers.Number) and value in _choices(option, toml):
        return True
    if toml and attrs.has(origin) and isinstance(value, Mapping):
        return True
    if origin is Literal or not isinstance(value, classes(option)):
        return False
    if origin in (int, float):
        return not isinstance(value, bool) and bool(value == value)  # NaN is no number.
    if origin is np.ndarray:
        with suppress(TypeError, ValueError):
            array = np.asarray(value)
            return array.ndim > 0 and array.dtype.kind in ("iuf" if toml else "biufc")
        return False
    if origin not in LISTS:
        return True
    if isinstance(value, Set) or not isinstance(value, Collection):
        return not toml  # A set has no order, and to look into a stream would use it up.
    if isinstance(value, str | Mapping) or getattr(value, "ndim", 1) == 0:
        return False
    kinds = item_types(option, len(value))
    return len(kinds) == len(value) and all(
        fits(item, kind, toml=toml) for item, kind in zip(value, kinds, strict=True)
    )


def _choices(option: Any, toml: bool) -> tuple[Any, ...]:
    if toml and isinstance(option, EnumType):
        return tuple(member.value for member in cast(Any, option))
    return get_args(option) if origin_of(option) is Literal else ()


def in_words(annotation: Any, *, toml: bool = False) -> str:
    """What a user has to give for this type."""
    options = (option for option in members(annotation) if option is not type(None))
    return " or ".join(dict.fromkeys(_in_words(option, toml) for option in options))


def _in_words(option: Any, toml: bool) -> str:
    origin = origin_of(option)
    if choices := _choices(option, toml):
        return "one of " + ", ".join(f'"{c}"' if isinstance(c, str) else str(c) for c in choices)
    if origin in LISTS and get_args(option):
        first, *others = item_types(option, 1)
        count = f" of {1 + len(others)}" if others else ""
        return f"a list{count}, each {in_words(first, toml=toml)}"
    if origin in _PLAIN:
        return _PLAIN[origin].in_toml if toml else _PLAIN[origin].in_python
    if attrs.has(origin):
        is_ours = origin.__module__.startswith("pacore.")
        return "a table" if toml else f"a {'pacore.' * is_ours}{origin.__name__}"
    return "a value" if origin is Any else f"a {getattr(origin, '__name__', origin)}"


def misfit(name: str, value: Any, wanted: str) -> str:
    """The message for a value that is not what is `wanted`."""
    is_plain = value is None or isinstance(value, str | numbers.Number | list | tuple | dict)
    got = _short.repr(value) if is_plain else f"of the type {type(value).__name__}"
    return f"{name} is {got}, expected {wanted}."


def fitting(name: str, value: Any, annotation: Any, *, toml: bool = False) -> Any:
    """The first of the annotation's alternatives that the value fits, or else an error."""
    for option in members(annotation):
        if _fits(value, option, toml):
            return option
    raise InputError(misfit(name, value, in_words(annotation, toml=toml)))
