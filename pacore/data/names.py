"""How the names that people type are matched and sorted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable


def class_key(name: str) -> str:
    """The spelling by which classes are matched: `Blood` is `blood `."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def natural_order(name: str) -> list[str | int]:
    """A sorting key that puts `band_2` before `band_10`."""
    parts = re.split(r"(\d+)", name.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def commonest_spellings(names: Iterable[str]) -> dict[str, str]:
    """One spelling for each `class_key`: the commonest, and in a tie the one in lower case."""
    counts = Counter(" ".join(name.split()) for name in names)
    return {class_key(name): name for name in sorted(counts, key=lambda n: (counts[n], n))}


def ordered_classes(names: Iterable[str]) -> tuple[str, ...]:
    """One spelling of each class, sorted so that 2 comes before 10."""
    spellings = commonest_spellings(names)
    return tuple(spellings[key] for key in sorted(spellings, key=natural_order))
