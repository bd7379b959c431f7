"""An output with what it took to make, which stays true when it comes from the cache."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import attrs

from pacore.base.notes import Count


@attrs.frozen(kw_only=True)
class History:
    #: What a step and those before it took, by `Step.timer`.
    seconds: dict[str, float] = attrs.field(factory=dict)
    #: The timers that include a plugin's first call, with its imports and compilation.
    cold: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: The pixels that notes count, by what they say of them.
    counts: dict[str, int] = attrs.field(factory=dict)

    @classmethod
    def of_call(cls, timer: str, seconds: float, notes: Sequence[str], *, cold: bool) -> Self:
        return cls(
            seconds={timer: seconds},
            cold=(timer,) if cold else (),
            notes=tuple(text for text in notes if not isinstance(text, Count)),
            counts={each.text: each.pixels for each in notes if isinstance(each, Count)},
        )

    @classmethod
    def together(cls, histories: Iterable[Self], *, add: bool = False) -> Self:
        """Of outputs that may share steps, or with `add`, of separate parts of one output."""
        seconds: dict[str, Any] = Counter() if add else {}
        counts: dict[str, int] = Counter() if add else {}
        cold: dict[str, None] = {}
        notes: dict[str, None] = {}
        for history in histories:
            seconds.update(history.seconds)
            counts.update(history.counts)
            cold |= dict.fromkeys(history.cold)
            notes |= dict.fromkeys(history.notes)
        return cls(seconds=dict(seconds), cold=tuple(cold), notes=tuple(notes), counts=dict(counts))

    def shared_out(self, parts: int) -> Self:
        """That of one of so many equal parts."""
        seconds = {timer: each / parts for timer, each in self.seconds.items()}
        return attrs.evolve(self, seconds=seconds)

    def remarks(self, case: str = "") -> list[str]:
        """The notes, and the counts with the id of their `case`."""
        return [*self.notes, *(CaseCount.of(case, n, text) for text, n in self.counts.items())]


class CaseCount(str):
    """A note on so many pixels of one case, which a summary may join with those of others."""

    case: str
    pixels: int
    #: What is said of them, in the plural.
    text: str

    @classmethod
    def of(cls, case: str, pixels: int, text: str) -> Self:
        many = "very few pixels (1)" if pixels == 1 else f"{pixels:,} pixels"
        made = cls(f"{case}: " * bool(case) + f"{many} {text}")
        made.case, made.pixels, made.text = case, pixels, text
        return made


@attrs.frozen
class Computed:
    value: Any
    history: History = attrs.field(factory=History)
