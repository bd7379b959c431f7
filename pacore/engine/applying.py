"""Applies a fitted pipeline to one case, and keeps what scoring needs."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs

from pacore import hooks
from pacore.engine.flow import Flow
from pacore.engine.plan import Plan
from pacore.engine.store import Store
from pacore.errors import Failure, caught
from pacore.notes import note, totalled
from pacore.pipeline.spec import Pipeline
from pacore.reading.case import Case
from pacore.results.case_file import CaseFile
from pacore.scoring.evidence import Evidence


@attrs.define
class Outcome:
    """What came of one case."""

    id: str
    failure: Failure | None = None
    #: None if the scan did not open, which is no method's fault.
    evidence: Evidence | None = None
    #: For each step, the seconds per frame of each block, and whether it was a first call.
    timings: dict[str, list[tuple[float, bool]]] = attrs.field(factory=lambda: defaultdict(list))


def apply_case(pipeline: Pipeline, folder: Path | None, case: Case, store: Store) -> Outcome:
    """With a `folder`, the saved steps are written to `<folder>/<id>.h5`."""
    outcome = Outcome(case.id)
    hooks.call("pacore_case_start", case=case)
    with caught() as errors, ExitStack() as stack:
        plan = Plan.make(pipeline, case, store)
        # Until the case is through, it counts as unanswered.
        outcome.evidence = Evidence.of_failure(plan)
        file = (
            stack.enter_context(CaseFile.create(folder / f"{case.id}.h5", plan)) if folder else None
        )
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
        notes += _record_history(flow, {plan.scored, *saved}, outcome)
    for text in totalled(notes, plan.case.id):
        note(text)
    return evidence.finished()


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
