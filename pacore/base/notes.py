"""Remarks for the user that are not errors, such as a value that was assumed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pacore.base.arguments import checked

#: What `warnings` has shown already.
_shown: dict[Any, Any] = {}
_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class Count(str):
    """A note on so many pixels, which is added up over the blocks of a case."""

    pixels: int
    #: What is said of them.
    text: str


@checked
def note(text: str, *, pixels: int | None = None) -> None:
    """Say something in the run's summary and report, or as a warning outside a run.

    With `pixels`, the text completes "12 pixels ...", and a case's blocks are added up.
    """
    if pixels is not None:
        count = Count(f"{pixels:,} pixels {text}")
        count.pixels, count.text, text = int(pixels), text, count
    notes = _collected.get()
    if notes is None:
        # With no file or line: a note is about the data, and not about the code that found it.
        warnings.warn_explicit(text, UserWarning, "pacore", 0, registry=_shown)
    elif text not in notes:
        notes.append(text)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Gather the notes that are made inside."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
