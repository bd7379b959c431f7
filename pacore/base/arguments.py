"""Turns a wrong argument into an `InputError` that says what was expected."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, wraps
from typing import Any, TypeVar, cast, get_type_hints

import attrs
import numpy as np

from pacore.base.annotations import (
    annotations,
    classes,
    fits,
    in_words,
    members,
    misfit,
    origin_of,
)
from pacore.base.errors import InputError, suggest

Function = TypeVar("Function", bound=Callable[..., Any])

_OWNERS = ("self", "cls")
_CHECKED = "__pacore_checked__"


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
            arrays = {k: v for k, v in fields.items() if np.ndarray in map(origin_of, members(v))}
            return fields | own | arrays
        return {}

    @cache
    def wanted_classes() -> tuple[list[str], dict[str, tuple[type, ...]]]:
        parameters = inspect.signature(function).parameters.values()
        by_place = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        return by_place, {name: classes(hint) for name, hint in hints().items()}

    def refuse(args: Any, keywords: Any) -> None:
        if problem := _problem(function, hints(), args, keywords):
            owner = "" if cls is None else getattr(args[0], "__name__", type(args[0]).__name__)
            name = f"{owner}.{function.__name__}".partition(".__")[0].lstrip(".")
            raise ArgumentError(f"{name}(): {problem}") from None

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if beforehand and not is_constructor:
            by_place, wanted = wanted_classes()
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

    setattr(call, _CHECKED, True)
    return cast(Function, call)


def check_methods(cls: Any, *names: str) -> None:
    """Apply `checked` to those of these methods that the class itself defines."""
    for name in names:
        if inspect.isfunction(method := vars(cls).get(name)):
            setattr(cls, name, checked(method, cls))


def explaining(public: Any) -> Any:
    """A public function or record class, whose failures are traced to a wrong argument if any."""
    if inspect.isfunction(public) and not hasattr(public, _CHECKED):
        return checked(public, beforehand=False)
    if isinstance(public, type) and attrs.has(public):
        for name, member in list(vars(public).items()):
            method = member.__func__ if isinstance(member, classmethod) else member
            is_public = name == "__init__" or not name.startswith("_")
            if is_public and inspect.isfunction(method) and not hasattr(method, _CHECKED):
                wrapped = checked(method, public, beforehand=False)
                setattr(public, name, wrapped if member is method else classmethod(wrapped))
    return public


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
        if name in given and given[name] is not each.default and not fits(given[name], hint):
            return misfit(name, given[name], in_words(hint))
    for name, each in known.items():
        is_single = each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        if is_single and name not in given and each.default is each.empty:
            return f"{name} is missing. Give {in_words(hints.get(name, Any))}."
    return None
