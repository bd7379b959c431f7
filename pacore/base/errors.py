"""The error for a mistake in the user's input, and the means to word it."""

import contextlib
import difflib
import errno
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_CORE = Path(__file__).parents[1]


class InputError(ValueError):
    """A mistake that the user can mend. Its message says where, what and how."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows: the last line of the user's own that ran, and the message."""
        return [*traceback.format_list(frames_outside_core(self)[-1:]), f"InputError: {self}"]


class OutputError(Exception):
    """Results cannot be made or written. It ends the whole run, not just one case."""


class PluginError(RuntimeError):
    """A fault in code that left nothing to report. Its message is the traceback."""


class Failure(NamedTuple):
    """An error in a form that can cross from a worker."""

    message: str
    #: None for a mistake in the input.
    traceback: str | None = None

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, InputError):
            return cls(str(error))
        if isinstance(error, PluginError):
            return cls(str(error).splitlines()[-1], str(error))
        frames = frames_outside_core(error) or traceback.extract_tb(error.__traceback__)
        place = place_of(frames)
        lines = ["Traceback (most recent call last):\n", *traceback.format_list(frames)]
        return cls(explain(error) + place, "".join([*lines, explain(error), place]))

    def error(self) -> Exception:
        return InputError(self.message) if self.traceback is None else PluginError(self.traceback)


def frames_outside_core(error: BaseException) -> list[traceback.FrameSummary]:
    stack = traceback.extract_tb(error.__traceback__)
    outside = (each for each in stack if _CORE not in Path(each.filename).parents)
    return [each for each in outside if each.filename != contextlib.__file__]


def place_of(frames: Sequence[traceback.FrameSummary]) -> str:
    """The first frame's file, and the last of its lines that ran, to end a message with."""
    own = [each for each in frames if each.filename == frames[0].filename]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""


@contextmanager
def caught() -> Iterator[list[Exception]]:
    """Hold back whatever goes wrong inside, so that one case or method fails alone."""
    errors: list[Exception] = []
    try:
        yield errors
    except OutputError:
        raise
    except Exception as error:
        errors.append(error)


def require_any_success(failures: Sequence[Failure | None]) -> None:
    """If everything failed, the first failure is the error."""
    if failures and all(failures):
        raise next(filter(None, failures)).error()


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


def is_full_disk(error: Exception) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def writing(folder: object) -> Iterator[None]:
    """Turn a full disk or a folder that is not writable into one clear error."""
    try:
        yield
    except OSError as error:
        problem = f"cannot be written ({error.strerror or error})"
        cause = "the disk is full" if is_full_disk(error) else problem
        raise OutputError(
            f"{folder}: {cause}. Free some space, close its files, or choose another --out or "
            "--cache. Earlier results are unchanged."
        ) from None
