"""A step's output for a whole scan, for a hook that must not hold it in memory."""

from collections.abc import Iterator
from typing import Any

import attrs

from pacore.data.frames import Frames
from pacore.data.grid import Grid
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan


@attrs.frozen(kw_only=True, eq=False)
class Part:
    """Some frames of an output, or a strip of one frame."""

    output: Any
    #: Which of the stream's frames it holds, and the row at which it begins.
    frames: slice
    first_row: int
    #: The pixels of a whole frame.
    grid: Grid | None


@attrs.frozen(eq=False)
class Stream:
    """What the scan, `data`, or a step gives. Iterating computes its parts, or reads the cache."""

    _plan: Plan
    name: str

    @property
    def type(self) -> type:
        return self._plan.wiring.types[self.name]

    @property
    def frames(self) -> Frames:
        return self._plan.blocks.descent(self.name).frames

    @property
    def is_saved(self) -> bool:
        """Whether it is the last step, or one with `save = true`."""
        step = self._plan.steps.get(self.name)
        return step is not None and (step.save or self.name == self._plan.last)

    @property
    def is_used(self) -> bool:
        """Whether it is the last step, or one that the last is computed from."""
        return self.name in self._plan.wiring.needed_for(self._plan.last)

    def __iter__(self) -> Iterator[Part]:
        plan, descent = self._plan, self._plan.blocks.descent(self.name)
        for part in (part for block in Outputs.stream(plan) for part in block.parts(self.name)):
            output = part[self.name]
            own_grid = getattr(getattr(output, "rows", output), "grid", None)
            yield Part(
                output=output,
                frames=descent.span(part.block),
                first_row=part.block.z.start or 0,
                grid=plan.drawn_grid if plan.blocks.in_strips else own_grid,
            )
