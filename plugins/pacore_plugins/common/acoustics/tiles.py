"""Shares an image's tiles among the cores."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from pacore import Array, in_parallel, thread_count
from pacore_plugins.common.lanes import WIDTH, aligned_zeros

#: A tile's first column, and its rows.
Span: TypeAlias = tuple[int, slice]


class Scratch:
    """Memory that one thread uses again for each tile."""

    def __init__(self) -> None:
        self._memory: dict[str, Array] = {}

    def __call__(self, name: str, *shape: int) -> Array:
        """An array `[*shape, lane]` with what its last user left, or zeros."""
        size = math.prod(shape) * WIDTH
        if name not in self._memory or size > self._memory[name].size:
            self._memory[name] = aligned_zeros(size)
        return self._memory[name][:size].reshape(*shape, WIDTH)


#: Gives a span's values, `[row, lane, ...]`.
Measure: TypeAlias = Callable[[Span, Scratch], Array]


def for_each(form: Callable[[int], object], images: range, *, side_by_side: bool = True) -> None:
    """Give each core images of its own, so that their setting up is shared too.

    Those that are left over go one by one, with all cores.
    """

    def work(start: int, stop: int) -> None:
        for image in images[start:stop]:
            form(image)

    whole = len(images) - len(images) % thread_count() if side_by_side else 0
    in_parallel(work, whole)
    work(whole, len(images))


def paint(images: Array, spans: Sequence[Span], form: Measure, *, top: int = 0) -> None:
    """On all cores, fill each span of `images[z, x, ...]`, whose first row is `top`."""
    # Threads take turns at the spans, so a busy core or an uneven list holds nobody up.
    waiting = iter(spans)

    def work(_start: int, _stop: int) -> None:
        scratch = Scratch()
        for column, rows in waiting:
            part = images[rows.start - top : rows.stop - top, column : column + WIDTH]
            part[...] = form((column, rows), scratch)[:, : part.shape[1]]

    in_parallel(work, len(spans), grain=2)
