"""Applies a fitted pipeline to one case, and keeps what scoring needs."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import attrs

from pacore.base.errors import Failure, caught
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.rows import Estimates, Labels
from pacore.engine.flow import Flow
from pacore.engine.plan import Plan
from pacore.engine.store import Store
from pacore.evaluation.evidence import Evidence
from pacore.evaluation.samples import consensus, in_words
from pacore.output.case_file import CaseFile
from pacore.output.folder import ResultFolder
from pacore.pipeline.spec import Pipeline
from pacore.plugin import hooks


@attrs.define
class Outcome:
    """What came of one case."""

    id: str
    failure: Failure | None = None
    #: None if the scan did not open, which is no method's fault.
    evidence: Evidence | None = None
    #: In a plain run on a scan of several frames: each one's class or value.
    by_frame: list[str | float] = attrs.field(factory=list)
    #: The SHA-256 of each of the scan's files.
    hashes: list[str] = attrs.field(factory=list)
    #: For each step, the seconds per frame of each block, and whether it was a first call.
    timings: dict[str, list[tuple[float, bool]]] = attrs.field(factory=lambda: defaultdict(list))


def apply_case(
    pipeline: Pipeline, folder: ResultFolder | None, case: Case, store: Store
) -> Outcome:
    """With a `folder`, the saved steps are written to `cases/<id>.h5` in it."""
    outcome = Outcome(case.id)
    hooks.call("pacore_case_start", case=case)
    with caught() as errors, ExitStack() as stack:
        plan = Plan.make(pipeline, case, store)
        # Until the case is through, it counts as unanswered.
        outcome.evidence = Evidence.of_failure(plan)
        outcome.hashes, file = plan.files.hashes("data"), None
        if folder:
            path = folder.staging / "cases" / f"{case.id}.h5"
            file = stack.enter_context(CaseFile.create(path, plan, folder.out))
        outcome.evidence = _stream(plan, file, outcome)
    outcome.failure = Failure.of(errors[0]) if errors else None
    hooks.call("pacore_case_end", case=case, error=outcome.failure and outcome.failure.message)
    return outcome


def _stream(plan: Plan, file: CaseFile | None, outcome: Outcome) -> Evidence:
    evidence, steps = Evidence.start(plan), map(plan.pipeline.step, plan.wiring.inputs)
    saved = [step.name for step in steps if file and (step.save or step.name == plan.last)]
    notes: list[str] = []
    for block in plan.blocks():
        flow = Flow(plan, block)
        evidence.add(flow)
        if file:
            file.write({name: flow[name] for name in saved}, block)
            if plan.scan.shape[0] > 1 and not plan.in_strips:
                outcome.by_frame += _by_frame(flow.product(plan.scored).value)
        notes += _record_history(flow, {plan.scored, *saved}, outcome)
    for text in notes:
        note(text)
    return evidence.finished()


def _by_frame(output: object) -> list[str | float]:
    if not isinstance(output, Labels | Estimates):
        return []
    return [in_words(consensus(output.frame(index))) for index in range(output.rows.frames)]


def _record_history(flow: Flow, names: set[str], outcome: Outcome) -> Iterable[str]:
    """Add the block's timings to the outcome, and return its notes."""
    plan = flow.plan
    products = [flow.product(name) for name in sorted(names)]
    seconds: dict[str, Any] = {k: v for product in products for k, v in product.seconds.items()}
    cold = {timer for product in products for timer in product.cold}
    share = len(range(plan.scan.shape[2])[flow.block.z]) / plan.scan.shape[2]
    frames = share * len(range(plan.scan.shape[0])[flow.block.frames])
    for step in plan.pipeline.steps:
        if step.timer in seconds:
            outcome.timings[step.name].append((seconds[step.timer] / frames, step.timer in cold))
    return {text: None for product in products for text in product.notes}


def prepare_case(pipelines: list[Pipeline], case: Case, store: Store) -> None:
    """Put into the cache what comes before any learning, so that every fold can share it."""
    for pipeline in pipelines:
        with caught():  # It is reported when that case is applied.
            plan = Plan.make(pipeline, case, store)
            learners = {step.name for step in pipeline.steps if step.stage.learns}
            shared = [
                step.name
                for step in pipeline.steps
                if step.name in plan.wiring.needed_for(plan.scored)
                and not (step.stage.cheap or learners & plan.wiring.needed_for(step.name))
            ]
            for block in plan.blocks():
                flow = Flow(plan, block)
                for name in shared:
                    flow.store(name)
