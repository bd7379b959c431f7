"""The error for a mistake in the user's input, and the means to word it."""

import difflib
import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A mistake that the user can mend. Its message says where, what and how."""


class OutputError(Exception):
    """Results cannot be written. It ends the whole run, not just one case."""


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
    foreseen = isinstance(error, InputError | OutputError)
    return str(error) if foreseen else f"{type(error).__name__}: {error}"


@contextmanager
def writing(folder: object) -> Iterator[None]:
    """Turn a full disk or a folder that is not writable into one clear error."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = "the disk is full" if full else f"cannot be written ({error.strerror or error})"
        raise OutputError(
            f"{folder}: {cause}. Free some space, close its files, or choose another --out or "
            "--cache. Earlier results are unchanged."
        ) from None
