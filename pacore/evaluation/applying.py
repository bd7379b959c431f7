"""Applies a fitted pipeline to one case, and keeps what scoring needs."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from typing import Any, TypeAlias

import attrs
import numpy as np

from pacore.base.errors import Failure, InputError, caught
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.image import Image, Mask
from pacore.data.tables import Estimates, Features, Labels
from pacore.engine.cache import Cache
from pacore.engine.history import History
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.evaluation import pixels as pixel_rows
from pacore.evaluation.answers import Vote, in_words
from pacore.evaluation.frames import score_frames
from pacore.evaluation.pixels import Pixels
from pacore.evaluation.regions import Course, RegionTally
from pacore.evaluation.samples import Answers, first_quantity
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.wiring import signature, type_names
from pacore.plugin import hooks
from pacore.reading.open_case import OpenCase

#: Takes a step's name, and one block's outputs.
Save: TypeAlias = Callable[[str, Outputs], None]
#: Opens the place where a case's saved steps go.
Saving: TypeAlias = Callable[[Plan], AbstractContextManager[Save]]


class NotApplicableError(InputError):
    """A metric cannot score this kind of output."""


@attrs.define
class CaseResult:
    """What came of one case."""

    id: str
    failure: Failure | None = None
    #: The type of the scored output. None if the case could not be set up, and is not scored.
    kind: type | None = None
    #: For labels or estimates: the whole case's answer as one row, and each class's share.
    answer: Any = None
    shares: dict[str, float] = attrs.field(factory=dict)
    #: In a plain run on a scan of several frames: each one's class or value.
    by_frame: list[str | float] = attrs.field(factory=list)
    #: What the answer is, where it is a number: its name and unit.
    heading: str = ""
    #: In a plain run with regions: each saved step in each, the scored step first.
    regions: list[Course] = attrs.field(factory=list)
    pixels: Pixels | None = None
    #: For a mask or an image: `[frame, metric]`.
    frame_scores: list[list[float]] = attrs.field(factory=list)
    #: The SHA-256 of each of the scan's files.
    hashes: list[str] = attrs.field(factory=list)
    #: For each step, the seconds per frame of each block, and whether it was a first call.
    timings: dict[str, list[tuple[float, bool]]] = attrs.field(factory=lambda: defaultdict(list))

    @property
    def predicted(self) -> str | float:
        """The answer as cases.csv shows it."""
        return "" if self.answer is None or self.failure else in_words(self.answer)


def require_scorable(plan: Plan) -> None:
    output = plan.wiring.types[plan.scored]
    for name, metric in plan.pipeline.evaluate.scorers.items():
        accepted = next(iter(signature(type(metric)).inputs.values()))
        if output not in accepted:
            raise NotApplicableError(
                f"The metric {name!r} scores {type_names(accepted)}, but the step {plan.scored!r} "
                f"gives {output.__name__}. Choose other metrics, or another step in [evaluate]."
            )


def apply_case(pipeline: Pipeline, saving: Saving | None, case: Case, cache: Cache) -> CaseResult:
    """Compute every block, and keep what scoring needs."""
    result, plan = CaseResult(case.id), None
    hooks.call("pacore_case_start", case=case)
    with caught() as errors, ExitStack() as stack:
        plan = Plan.make(pipeline, case, cache)
        result.hashes, save = plan.opened.hashes(), None
        if saving and plan.scan.type is not Features:  # A table's answers are all in cases.csv.
            save = stack.enter_context(saving(plan))
        _stream(plan, save, result, summarise=saving is not None)
    for error in errors:
        result = CaseResult(case.id, Failure.of(error), hashes=result.hashes)
        with caught():  # Without a truth that can be read, there is nothing to count it against.
            if plan is not None:
                kind, frames = (
                    plan.wiring.types[plan.scored],
                    plan.blocks.descent(plan.scored).frames,
                )
                count_as_wrong(result, plan.opened, pipeline, kind, frames.count)
    hooks.call("pacore_case_end", case=case, error=result.failure and result.failure.message)
    return result


def count_as_wrong(
    result: CaseResult, opened: OpenCase, pipeline: Pipeline, kind: type, frames: int
) -> None:
    """Fill in a case that a method has failed on, as one that it left unanswered."""
    result.kind = kind
    if kind is Labels:
        result.answer = Labels(values=[0], classes=())
    elif kind is Estimates:
        result.answer = Estimates(values=[[np.nan]], names=["value"])
    elif opened.case.has_truth:  # A mask or an image has no worst score, so the method gets none.
        result.frame_scores = [[np.nan] * len(pipeline.evaluate.scorers)]
    if result.answer is not None and (pixels := Pixels.of(opened, kind)):
        pixels.expect_all(frames)
        result.pixels = pixels


def _stream(plan: Plan, save: Save | None, result: CaseResult, *, summarise: bool) -> None:
    result.kind = plan.wiring.types[plan.scored]
    vote, history = Vote(plan.pipeline.evaluate), History()
    saved = [name for name, step in plan.steps.items() if save and (step.save or name == plan.last)]
    wanted = list(dict.fromkeys([plan.scored, *saved]))
    tallies = RegionTally.for_steps(plan, wanted) if summarise else {}
    for outputs in Outputs.stream(plan):
        histories = []
        for name in wanted:
            parts = []
            for part in outputs.parts(name):
                if name == plan.scored:
                    _gather(part, vote, result, by_frame=save is not None)
                if save and name in saved:
                    save(name, part)
                if name in tallies:
                    tallies[name].add(part)
                parts.append(part.history(name))
            histories.append(History.together(parts, add=True))
        _record_times(outputs, own := History.together(histories), result)
        history = History.together([history, own], add=True)
    for text in history.remarks(plan.case.id):
        note(text)
    result.regions = [course for tally in tallies.values() for course in tally.finished()]
    if result.kind in (Labels, Estimates):
        result.answer, result.shares = vote.answer(), vote.shares()


def _gather(outputs: Outputs, vote: Vote, result: CaseResult, *, by_frame: bool) -> None:
    """Take in one block of the scored step's output."""
    plan = outputs.plan
    output, scoring = outputs[plan.scored], bool(plan.pipeline.evaluate.scorers)
    if scoring and isinstance(output, Image | Mask):
        result.frame_scores += score_frames(outputs, output)
    if not isinstance(output, Labels | Estimates):
        return
    if isinstance(output, Estimates):
        result.heading = output.heading()
        if scoring and output.is_fraction:
            _require_fraction(plan)
    table = first_quantity(output) if isinstance(output, Estimates) else output
    vote.add(table, continues=bool(outputs.block.z.start))
    if scoring and table.rows.shape is not None:
        result.pixels = result.pixels or Pixels.of(plan.opened, type(table))
        if result.pixels:
            result.pixels.add(outputs, table)
    if by_frame and plan.scan.shape[0] > 1 and not plan.blocks.in_strips:
        result.by_frame += [_in_words(table.frame(n), plan) for n in range(table.rows.frames)]


def _in_words(frame: Answers, plan: Plan) -> str | float:
    vote = Vote(plan.pipeline.evaluate)
    vote.add(frame)
    return in_words(vote.answer())


def _require_fraction(plan: Plan) -> None:
    if (value := plan.case.value) is not None and not 0 <= value <= 1:
        raise InputError(
            f"its value is {value:g}, but the step {plan.scored!r} gives a fraction. Write every "
            "value of the manifest from 0 to 1, or with a percent sign, as in 60%."
        )


def _record_times(outputs: Outputs, history: History, result: CaseResult) -> None:
    count, _, depth, _ = outputs.plan.scan.shape
    frames = len(range(count)[outputs.block.frames]) * len(range(depth)[outputs.block.z]) / depth
    if (slices_mm := outputs.plan.slices_mm) is not None:
        frames *= len(slices_mm[outputs.block.slices])
    for name, step in outputs.plan.steps.items():
        if (seconds := history.seconds.get(step.timer)) is not None:
            result.timings[name].append((seconds / frames, step.timer in history.cold))


def collected(results: Iterable[CaseResult]) -> list[CaseResult]:
    """The results in a list. Their pixels are thinned as they come, so that memory stays flat."""
    kept, count, stride = [], 0, 1
    for result in results:
        kept.append(result)
        if result.pixels:
            result.pixels.thin(stride)
            count += result.pixels.count
        while count > pixel_rows.MAX_PIXELS:
            count, stride = 0, 2 * stride
            for pixels in filter(None, (each.pixels for each in kept)):
                pixels.thin(stride)
                count += pixels.count
    return kept


def prepare_case(pipelines: list[Pipeline], case: Case, cache: Cache) -> tuple[str, ...]:
    """Put into the cache what comes before any learning, so that every fold can share it.

    It returns the hashes of the scan's files, by which its copies are found.
    """
    hashes: list[str] = []
    for pipeline in pipelines:
        with caught():  # It is reported when that case is applied.
            plan = Plan.make(pipeline, case, cache)
            hashes = hashes or plan.opened.hashes()
            learners = {step.name for step in pipeline.steps if step.stage.learns}
            shared = [
                step.name
                for step in pipeline.steps
                if step.name in plan.wiring.needed_for(plan.scored)
                and not (step.stage.cheap or learners & plan.wiring.needed_for(step.name))
            ]
            for outputs in Outputs.stream(plan):
                for name in shared:
                    for part in outputs.parts(name):
                        part.store(name)
    return tuple(hashes)


def prepare_inputs(pipeline: Pipeline, learner: str, case: Case, cache: Cache) -> None:
    """Put into the cache what a step learns from. The steps before it are fitted."""
    with caught():  # It is reported when that case is learned from.
        plan = Plan.make(pipeline, case, cache)
        slots = plan.wiring.inputs.get(learner, {}).values()
        for block in plan.blocks.of(slots):
            outputs = Outputs(plan, block)
            for name in plan.steps.keys() & slots:
                outputs.store(name)
