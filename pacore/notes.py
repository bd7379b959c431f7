"""Remarks for the user that are not errors, such as a value that was assumed."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(text: str) -> None:
    """Say something in the run's summary and report, or as a warning outside a run.

    A step's note that starts with "N pixels" is added up over the blocks of a case.
    """
    notes = _collected.get()
    if notes is None:
        warnings.warn(text, stacklevel=2)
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


def totalled(notes: Iterable[str], case: str) -> list[str]:
    """The notes of one case, with its counts of pixels added up."""
    plain: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for text in notes:
        if counted := re.fullmatch(r"(\d[\d,]*) (pixels .*)", text):
            counts[counted[2]] += int(counted[1].replace(",", ""))
        else:
            plain[text] = None
    return [*plain, *(f"{case}: {count:,} {text}" for text, count in counts.items())]
