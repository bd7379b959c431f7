"""Turns a wrong argument into an `InputError` that says what was expected."""

import inspect
import numbers
import os
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

import attrs
import numpy as np

from pacore.base.errors import InputError, suggest
from pacore.base.parameters import annotations, members

Function = TypeVar("Function", bound=Callable[..., Any])

_OWNERS = ("self", "cls")
#: What serves as well as the annotated class, and what a message calls it.
_ALIKE: dict[Any, tuple[tuple[type, ...], str]] = {
    int: ((numbers.Integral,), "a whole number"),
    float: ((numbers.Real,), "a number"),
    bool: ((bool, np.bool_), "True or False"),
    str: ((str,), "text"),
    Path: ((os.PathLike, str), "a path"),
    np.ndarray: ((object,), "an array of numbers"),
    **dict.fromkeys((dict, Mapping), ((Mapping,), "a dict")),
    **dict.fromkeys((tuple, list, Sequence, Iterable), ((Iterable,), "a list")),
}


class ArgumentError(InputError):
    """A slip in the calling code, as distinct from a refusal of its data."""


def checked(function: Function, cls: Any = None, *, beforehand: bool = True) -> Function:
    """`function`, or that method of `cls`, held to its annotations.

    A call that is right costs an `isinstance` for each argument `beforehand`, and a constructor not
    even that. The arguments are only looked into once something has gone wrong.
    """
    is_constructor = function.__name__ == "__init__"

    @cache
    def hints() -> dict[str, Any]:
        with suppress(NameError):
            own = get_type_hints(function)
            fields = annotations(cls) if is_constructor else {}
            arrays = {k: v for k, v in fields.items() if np.ndarray in map(_origin, members(v))}
            return fields | own | arrays
        return {}

    @cache
    def classes() -> tuple[list[str], dict[str, tuple[type, ...]]]:
        parameters = inspect.signature(function).parameters.values()
        by_place = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        return by_place, {name: _classes(hint) for name, hint in hints().items()}

    def refuse(args: Any, keywords: Any) -> None:
        if problem := _problem(function, hints(), args, keywords):
            owner = "" if cls is None else getattr(args[0], "__name__", type(args[0]).__name__)
            name = f"{owner}.{function.__name__}".partition(".__")[0].lstrip(".")
            raise ArgumentError(f"{name}(): {problem}") from None

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if beforehand and not is_constructor:
            by_place, wanted = classes()
            for name, value in (*zip(by_place, args, strict=False), *keywords.items()):
                if not isinstance(value, wanted.get(name, object)):
                    refuse(args, keywords)
        try:
            return function(*args, **keywords)
        except InputError:
            raise
        except (TypeError, AttributeError, ValueError, LookupError):
            refuse(args, keywords)
            raise  # The arguments were right, so this is a bug.

    return cast(Function, call)


def check_methods(cls: Any, *names: str) -> None:
    """Apply `checked` to those of these methods that the class itself defines."""
    for name in names:
        if inspect.isfunction(method := vars(cls).get(name)):
            setattr(cls, name, checked(method, cls))


def explaining(public: Any) -> Any:
    """A public function or record class, whose failures are traced to a wrong argument if any."""
    if inspect.isfunction(public) and not hasattr(public, "__wrapped__"):
        return checked(public, beforehand=False)
    if isinstance(public, type) and attrs.has(public):
        for name, member in list(vars(public).items()):
            method = member.__func__ if isinstance(member, classmethod) else member
            is_public = name == "__init__" or not name.startswith("_")
            if is_public and inspect.isfunction(method) and not hasattr(method, "__wrapped__"):
                wrapped = checked(method, public, beforehand=False)
                setattr(public, name, wrapped if member is method else classmethod(wrapped))
    return public


def require(name: str, value: Any, annotation: Any) -> None:
    if not _fits(value, annotation):
        raise InputError(_misfit(name, value, annotation))


def _problem(function: Any, hints: Mapping[str, Any], args: Any, keywords: Any) -> str | None:
    signature = inspect.signature(function)
    known = {name: each for name, each in signature.parameters.items() if name not in _OWNERS}
    if not any(each.kind is each.VAR_KEYWORD for each in known.values()):
        for name in keywords.keys() - known.keys():
            return f"unknown argument {name!r}. {suggest(name, known)}"
    try:
        given = signature.bind_partial(*args, **keywords).arguments
    except TypeError as error:
        usage = (f"{n}=..." if p.kind is p.KEYWORD_ONLY else n for n, p in known.items())
        return f"{error}. It takes: {', '.join(usage)}."
    for name, each in known.items():
        hint = hints.get(name, Any)
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        if name in given and given[name] is not each.default and not _fits(given[name], hint):
            return _misfit(name, given[name], hint)
    for name, each in known.items():
        is_single = each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        if is_single and name not in given and each.default is each.empty:
            return f"{name} is missing. Give {_in_words(hints.get(name, Any))}."
    return None


def _misfit(name: str, value: Any, annotation: Any) -> str:
    return misfit(name, value, _in_words(annotation))


def misfit(name: str, value: Any, wanted: str) -> str:
    is_plain = value is None or isinstance(value, str | numbers.Number | list | tuple)
    got = reprlib.repr(value) if is_plain else f"of the type {type(value).__name__}"
    return f"{name} is {got}, expected {wanted}."


def _options(annotation: Any) -> tuple[Any, ...]:
    if isinstance(annotation, TypeVar):
        return annotation.__constraints__ or members(annotation.__bound__ or Any)
    return members(annotation)


def _origin(annotation: Any) -> Any:
    origin = get_origin(annotation) or annotation
    return _origin(origin.__value__) if hasattr(origin, "__value__") else origin  # A type alias.


def _classes(annotation: Any) -> tuple[type, ...]:
    found: list[type] = []
    for origin in map(_origin, _options(annotation)):
        is_class = isinstance(origin, type) and origin is not Any
        is_testable = is_class and not getattr(origin, "_is_protocol", False)
        found += _ALIKE[origin][0] if origin in _ALIKE else [origin if is_testable else object]
    return tuple(found)


def _fits(value: Any, annotation: Any) -> bool:
    if len(options := _options(annotation)) > 1:
        return any(_fits(value, option) for option in options)
    origin, arguments = _origin(options[0]), get_args(options[0])
    if origin is np.ndarray:
        with suppress(TypeError, ValueError):
            return np.ndim(value) > 0 and np.asarray(value).dtype.kind in "biufc"
        return False
    if origin is Literal:
        return isinstance(value, str | int) and value in arguments
    if origin in (tuple, list, Sequence, Iterable) and isinstance(value, Collection):
        alike = len(set(arguments) - {...}) == 1
        return not isinstance(value, str) and all(_fits(v, arguments[0]) for v in value if alike)
    return isinstance(value, _classes(annotation))


def _in_words(annotation: Any) -> str:
    words: list[str] = []
    for option in _options(annotation):
        origin, arguments = _origin(option), get_args(option)
        if origin is Literal:
            words += map(repr, arguments)
        elif origin in (tuple, list, Sequence, Iterable) and arguments:
            words.append(f"a list (each {_in_words(arguments[0])})")
        elif origin in _ALIKE:
            words.append(_ALIKE[origin][1])
        elif isinstance(origin, type) and attrs.has(origin):
            words.append(f"a pacore.{origin.__name__}")
        elif origin is not type(None):
            words.append("a value" if origin is Any else f"a {getattr(origin, '__name__', origin)}")
    return " or ".join(words)
