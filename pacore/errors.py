"""The error for a mistake in the user's input, and the means to word it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake that the user can mend. Its message says where, what and how."""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put `where` in front of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(where)):
            raise
        raise InputError(f"{where}: {error}") from error.__cause__


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling of `word`, or else all the choices."""
    choices = sorted(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}." if choices else "Remove it."


def explain(error: BaseException) -> str:
    """One line for the user; an unforeseen error keeps its type, for the bug report."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
