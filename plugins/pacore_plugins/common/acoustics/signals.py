"""One image's records, for the beamformers that need each element's delayed signal at once."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Protocol, TypeAlias

import numpy as np

from pacore import Array, in_parallel
from pacore_plugins.common.acoustics.delays import Delays, parts_of
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.acoustics.tiles import Scratch, Span, paint
from pacore_plugins.common.lanes import WIDTH, aligned_zeros

#: The transmits that are held at a time.
_AT_ONCE = 4
_STRIPS_BYTES = 64_000_000


class Fill(Protocol):
    """Sets a tile to the delayed signals from that column and row on, with transmits added up.

    Any slots beyond those of the elements keep what they hold.
    """

    def __call__(self, tile: Array, column: int, row: int, part: int = 0) -> None: ...


Form: TypeAlias = Callable[[Fill, Span, Scratch], Array]


class Signals:
    """`shots[transmit, element, time]`, times 2 ** `exponent`, so that squares fit a float32.

    `finish` may change each signal, given its transmit's number.
    """

    def __init__(
        self,
        shots: Array,
        sampling: Sampling,
        delays: Delays,
        finish: Callable[[Array, int], Array] = lambda signal, _: signal,
    ) -> None:
        self._shots, self._sampling, self._delays, self._finish = shots, sampling, delays, finish
        peak = max(max(float(part.max()), -float(part.min())) for part in parts_of(shots))
        self.exponent = 30 - math.frexp(peak)[1]
        self._held = delays.lay_out(self.each()) if len(shots) <= _AT_ONCE else None

    def each(self) -> Iterator[Array]:
        for number, shot in enumerate(self._shots):
            signal = self._sampling.unfolded(shot, number)
            for half in (self.exponent // 2, self.exponent - self.exponent // 2):
                signal *= np.float32(2.0**half)  # The whole may not be a float32.
            yield self._finish(signal, number)

    def paint(
        self, image: Array, delays: Delays, spans: Sequence[Span], form: Form, *, top: int = 0
    ) -> None:
        """As `tiles.paint`. These `delays` may have other rows than those that we were made for."""
        if (held := self._held) is not None:

            def fill(tile: Array, column: int, row: int, part: int = 0) -> None:
                delays.add(tile, held[part], column, row, afresh=True)

            paint(image, spans, partial(form, fill), top=top)
            return
        columns = sorted({column for column, _ in spans})
        count = max(1, _STRIPS_BYTES // (8 * WIDTH * delays.shape[0] * delays.slots))
        for first in range(0, len(columns), count):
            some = columns[first : first + count]
            within = [span for span in spans if span[0] in some]
            paint(image, within, partial(form, self._compounded(delays, some)), top=top)

    def _compounded(self, delays: Delays, columns: list[int]) -> Fill:
        """Add many transmits up over whole strips of the image, since they cannot all be held."""
        depth, signals = delays.shape[0], self.each()
        spans = [span for span in delays.spans(delays.tile_rows(2)) if span[0] in columns]
        strips: dict[tuple[int, int], Array] = {}

        def add(records: list[Array], part: int, first: int, start: int, stop: int) -> None:
            for column, rows in spans[start:stop]:
                delays.add(strips[part, column][rows], records, column, rows.start, first)

        for first in range(0, len(self._shots), _AT_ONCE):
            for part, records in enumerate(delays.lay_out(islice(signals, _AT_ONCE))):
                if not first:
                    strips |= {
                        (part, c): aligned_zeros(depth, delays.slots, WIDTH) for c in columns
                    }
                in_parallel(partial(add, records, part, first), len(spans))

        def fill(tile: Array, column: int, row: int, part: int = 0) -> None:
            tile[:, : delays.slots] = strips[part, column][row : row + len(tile)]

        return fill
