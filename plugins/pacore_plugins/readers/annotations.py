"""What the formats of drawn regions share."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pacore import Array, InputError, Metadata, Outline, Reader, Regions, Scan, note, read_text

#: QuPath and ImageJ count from the first pixel's corner, and pacore from its centre.
CORNER_TO_CENTRE = -0.5


class Annotations(Reader):
    """A format that holds regions, and never a scan."""

    def __call__(self, path: Path, given: Metadata) -> Scan:
        raise InputError("holds drawn regions, and no scan. Give it as truth, mask or regions.")


@contextmanager
def document(path: Path, kind: str) -> Iterator[Any]:
    """A JSON file's content. A member that is missing or of a wrong type is the file's fault."""
    try:
        yield json.loads(read_text(path))
    except (InputError, json.JSONDecodeError):
        raise
    except KeyError as error:
        raise InputError(f"is not {kind}: it lacks {error}. Export it again.") from None
    except (
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
    ) as e:
        raise InputError(f"is not {kind} ({e}). Export it again.") from None


def label(*names: object) -> str:
    """The first of these that is filled in."""
    return next(filter(None, (str(name).strip() for name in names if name is not None)), "region")


def planes(places: Sequence[tuple[int, int] | None]) -> list[int | None]:
    """The plane of each shape, from its slice and its frame. A stack runs along one of them."""
    along = np.array([place or (0, 0) for place in places]).reshape(-1, 2).any(axis=0)
    if along.all():
        raise InputError(
            "has regions in several slices and at several times, and regions can follow only one "
            "of the two. Draw them all at the first time."
        )
    return [None if place is None else max(place) for place in places]


def nested(outlines: Sequence[Outline]) -> Regions:
    """For a program that keeps no order of painting: a smaller outline lies on top of a larger."""
    return Regions(
        outlines=sorted(outlines, key=lambda each: -max(map(_area, each.rings))),
        classes=dict.fromkeys(each.label for each in outlines),
        # Such a program counts the planes as the file holds them, and knows no positions.
        in_scan_order=any(each.plane is not None for each in outlines)
        and all(each.y_mm is None for each in outlines),
    )


def _area(ring: Array) -> float:
    x, z = ring.T
    return abs(float(x @ np.roll(z, 1) - z @ np.roll(x, 1))) / 2


def leave_out_lines(path: Path, left_out: int, kept: int) -> None:
    """Say how many shapes enclose nothing. If all are like that, the file cannot be meant."""
    if left_out and not kept:
        raise InputError("holds only points, lines or text. Draw the regions as closed shapes.")
    if left_out:
        note(f"{path}: points, lines and text enclose no pixels, so {left_out} were left out.")
