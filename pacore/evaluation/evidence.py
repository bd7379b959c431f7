"""What one case contributes to the scores, gathered a block at a time."""

from typing import Any, Self

import attrs
import numpy as np

from pacore.base.errors import InputError
from pacore.data.image import Image, Mask
from pacore.data.rows import Estimates, Labels, Rows
from pacore.engine import truths
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.evaluation import samples
from pacore.evaluation.frames import score_frames
from pacore.evaluation.samples import Reservoir
from pacore.pipeline.wiring import signature, type_names


class NotApplicableError(InputError):
    """A metric cannot score this kind of output."""


def require_scorable(plan: Plan) -> None:
    output = plan.wiring.types[plan.scored]
    for name, metric in plan.pipeline.evaluate.scorers.items():
        accepted = next(iter(signature(type(metric)).inputs.values()))
        if output not in accepted:
            raise NotApplicableError(
                f"The metric {name!r} scores {type_names(accepted)}, but the step {plan.scored!r} "
                f"gives {output.__name__}. Choose other metrics, or another step in [evaluate]."
            )


def _require_fraction(plan: Plan) -> None:
    if (value := plan.case.value) is not None and not 0 <= value <= 1:
        raise InputError(
            f"its value is {value:g}, but the step {plan.scored!r} gives a fraction. Write every "
            "value of the manifest from 0 to 1, or with a percent sign, as in 60%."
        )


@attrs.define(kw_only=True)
class Evidence:
    #: The type of the scored output.
    kind: type
    #: The whole case's answer: one row.
    answer: Any = None
    #: (predicted, truth) for the pixels whose truth is known.
    pixels: Reservoir = attrs.field(factory=Reservoir)
    #: Under a mask: the pixels that the truth marks, and those of them that the mask holds.
    marked: int = 0
    reached: int = 0
    #: How many targets (a class or a value in a frame) have pixels among those.
    found: int = 0
    #: The truth of each target that has none: a row each.
    missed: list[Any] = attrs.field(factory=list)
    #: For a mask or an image: each frame's value of each metric.
    frame_scores: list[list[float]] = attrs.field(factory=list)
    _answers: Reservoir = attrs.field(factory=Reservoir)

    @classmethod
    def start(cls, plan: Plan) -> Self:
        return cls(kind=plan.wiring.types[plan.scored])

    @classmethod
    def of_failure(cls, plan: Plan) -> Self:
        """A case that a method fails on counts against it."""
        evidence, case, rows = (
            cls.start(plan),
            plan.case,
            Rows(frames=plan.blocks.descent(plan.scored).frames.count),
        )
        truth: Any = None
        if evidence.kind is Estimates:
            evidence.answer = Estimates(values=[[np.nan]], names=["value"])
            truth = truths.case_values(case, rows)
        elif evidence.kind is Labels:
            evidence.answer, truth = Labels(values=[0], classes=()), truths.case_labels(case, rows)
            if marked := plan.cache.files.marks(case):
                every = np.tile(np.arange(len(marked.classes)) + 1, rows.frames)
                truth = Labels(values=every, classes=marked.classes)
        elif case.has_truth:  # A mask or an image has no worst score, so it gets none.
            evidence.frame_scores = [[np.nan] * len(plan.pipeline.evaluate.scorers)]
        evidence.missed = [truth] if truth else []
        return evidence

    def add(self, outputs: Outputs) -> None:
        output = outputs[outputs.plan.scored]
        scoring = bool(outputs.plan.pipeline.evaluate.scorers)
        if isinstance(output, Labels | Estimates):
            if scoring and isinstance(output, Estimates) and output.is_fraction:
                _require_fraction(outputs.plan)
            table = samples.first_quantity(output) if isinstance(output, Estimates) else output
            self._answers.add(samples.answered(table), table)
            if scoring and table.rows.shape is not None:
                self._add_pixels(outputs, table)
        elif scoring and isinstance(output, Image | Mask):
            self._add_frames(outputs, output)

    def _add_pixels(self, outputs: Outputs, table: Labels | Estimates) -> None:
        case, rows = outputs.plan.case, table.rows
        truth = (
            truths.true_labels(outputs, rows)
            if isinstance(table, Labels)
            else truths.case_values(case, rows)
        )
        if truth is None:
            return
        known = samples.answered(truth)
        self.pixels.add(known, table, truth)
        # The targets that a frame holds, whether or not the mask has found them.
        targets: Labels | Estimates
        if isinstance(truth, Labels) and case.truth is not None:
            whole = truths.true_labels(outputs, attrs.evolve(rows, frames=1, pixels=None))
            assert whole is not None
            if rows.pixels is not None:
                self.marked += rows.frames * int(np.count_nonzero(whole.values))
                self.reached += int(known.sum())
            present = np.flatnonzero(np.bincount(whole.values)[1:]) + 1
            targets = Labels(values=present, classes=truth.classes)
        else:
            spread = truths.case_labels if isinstance(truth, Labels) else truths.case_values
            targets = spread(case, Rows(frames=1)) or truth
        for frame in range(rows.frames):
            seen = np.isin(targets.values, truth.values[rows.in_frame(frame)]).reshape(-1)
            self.found += int(seen.sum())
            if not seen.all():
                self.missed.append(targets.select(~seen))

    def _add_frames(self, outputs: Outputs, output: Image | Mask) -> None:
        self.frame_scores += score_frames(outputs, output)

    def finished(self) -> Self:
        """With the case's answer drawn, and the rows that were needed only for that let go."""
        if tables := [table for (table,) in self._answers.parts]:
            self.answer = samples.consensus(
                samples.stack(tables, getattr(tables[0], "classes", None))
            )
            self._answers = Reservoir()
        return self

    @property
    def predicted(self) -> str | float:
        """The case's answer as cases.csv shows it."""
        return "" if self.answer is None else samples.in_words(self.answer)
