"""Applies a fitted pipeline to one case, and keeps what scoring needs."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import TypeAlias

import attrs

from pacore.base.errors import Failure, caught
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.rows import Estimates, Features, Labels
from pacore.engine.cache import Cache
from pacore.engine.history import History
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.evaluation.evidence import Evidence
from pacore.evaluation.regions import Course, RegionTally
from pacore.evaluation.samples import consensus, in_words
from pacore.pipeline.spec import Pipeline
from pacore.plugin import hooks

#: Takes a step's name, and one block's outputs.
Save: TypeAlias = Callable[[str, Outputs], None]
#: Opens the place where a case's saved steps go.
Saving: TypeAlias = Callable[[Plan], AbstractContextManager[Save]]


@attrs.define
class Outcome:
    """What came of one case."""

    id: str
    failure: Failure | None = None
    #: None if the scan did not open, which is no method's fault.
    evidence: Evidence | None = None
    #: In a plain run on a scan of several frames: each one's class or value.
    by_frame: list[str | float] = attrs.field(factory=list)
    #: What the answer is, where it is a number: its name and unit.
    heading: str = ""
    #: In a plain run with regions: each saved step in each, the scored step first.
    regions: list[Course] = attrs.field(factory=list)
    #: The SHA-256 of each of the scan's files.
    hashes: list[str] = attrs.field(factory=list)
    #: For each step, the seconds per frame of each block, and whether it was a first call.
    timings: dict[str, list[tuple[float, bool]]] = attrs.field(factory=lambda: defaultdict(list))


def apply_case(pipeline: Pipeline, saving: Saving | None, case: Case, cache: Cache) -> Outcome:
    """Compute every block, and keep what scoring needs."""
    outcome = Outcome(case.id)
    hooks.call("pacore_case_start", case=case)
    with caught() as errors, ExitStack() as stack:
        plan = Plan.make(pipeline, case, cache)
        # Until the case is through, it counts as unanswered.
        outcome.evidence = Evidence.of_failure(plan)
        outcome.hashes, save = plan.opened.hashes(), None
        if saving and plan.scan.type is not Features:  # A table's answers are all in cases.csv.
            save = stack.enter_context(saving(plan))
        outcome.evidence = _stream(plan, save, outcome, summarise=saving is not None)
    outcome.failure = Failure.of(errors[0]) if errors else None
    hooks.call("pacore_case_end", case=case, error=outcome.failure and outcome.failure.message)
    return outcome


def _stream(plan: Plan, save: Save | None, outcome: Outcome, *, summarise: bool) -> Evidence:
    evidence, history = Evidence.start(plan), History()
    saved = [name for name, step in plan.steps.items() if save and (step.save or name == plan.last)]
    wanted = list(dict.fromkeys([plan.scored, *saved]))
    tallies = RegionTally.for_steps(plan, wanted) if summarise else {}
    for outputs in Outputs.stream(plan):
        histories = []
        for name in wanted:
            parts = []
            for part in outputs.parts(name):
                if name == plan.scored:
                    evidence.add(part)
                    if isinstance(part[name], Estimates):
                        outcome.heading = part[name].heading()
                    if save and plan.scan.shape[0] > 1 and not plan.blocks.in_strips:
                        outcome.by_frame += _by_frame(part[name])
                if save and name in saved:
                    save(name, part)
                if name in tallies:
                    tallies[name].add(part)
                parts.append(part.history(name))
            histories.append(History.together(parts, add=True))
        _record_times(outputs, own := History.together(histories), outcome)
        history = History.together([history, own], add=True)
    for text in history.remarks(f"{plan.case.id}: "):
        note(text)
    outcome.regions = [course for tally in tallies.values() for course in tally.finished()]
    return evidence.finished()


def _by_frame(output: object) -> list[str | float]:
    if not isinstance(output, Labels | Estimates):
        return []
    return [in_words(consensus(output.frame(index))) for index in range(output.rows.frames)]


def _record_times(outputs: Outputs, history: History, outcome: Outcome) -> None:
    count, _, depth, _ = outputs.plan.scan.shape
    frames = len(range(count)[outputs.block.frames]) * len(range(depth)[outputs.block.z]) / depth
    if (slices_mm := outputs.plan.slices_mm) is not None:
        frames *= len(slices_mm[outputs.block.slices])
    for name, step in outputs.plan.steps.items():
        if (seconds := history.seconds.get(step.timer)) is not None:
            outcome.timings[name].append((seconds / frames, step.timer in history.cold))


def prepare_case(pipelines: list[Pipeline], case: Case, cache: Cache) -> None:
    """Put into the cache what comes before any learning, so that every fold can share it."""
    for pipeline in pipelines:
        with caught():  # It is reported when that case is applied.
            plan = Plan.make(pipeline, case, cache)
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
