"""Fits the steps that learn, one after another, on training cases alone."""

import copy
import functools
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from pacore.base.devices import device
from pacore.base.errors import Failure, InputError, caught, located
from pacore.base.libraries import serial_libraries
from pacore.base.notes import collecting_notes, note
from pacore.base.state import digest
from pacore.data.case import Case
from pacore.data.names import ordered_classes
from pacore.data.tables import Features, Labels
from pacore.engine import truths
from pacore.engine.cache import Cache
from pacore.engine.calling import describe
from pacore.engine.dealing import deal
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.engine.unknown import KnownRows, tested_slot
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.step import Step
from pacore.pipeline.wiring import truth_types
from pacore.plugin.familiar import Familiar
from pacore.plugin.stages import Classifier, Estimator, Preprocessor, Stage
from pacore.plugin.training import Example, first_table

_CROSS_FIT_FOLDS = 5
#: A pipeline for each training case, by its id.
_ByCase: TypeAlias = dict[str, Pipeline]


@attrs.define
class _Examples:
    """A step's training examples, computed afresh each time that they are iterated."""

    step: Step
    #: Each case, with the pipeline that leads up to the step for that case.
    cases: Sequence[tuple[Case, Pipeline]]
    groups: Mapping[str, str]
    classes: tuple[str, ...]
    cache: Cache
    #: What feeds each of the step's inputs.
    slots: Mapping[str, str]
    #: Whether the step is to leave unknown rows unanswered.
    tests: bool
    feature_names: tuple[str, ...] | None = None
    left_out: dict[str, Failure] = attrs.field(factory=dict)
    #: A sample of the rows, once all examples have been gone through.
    known: KnownRows | None = None
    #: The time that has gone into making examples.
    making_s: float = 0

    @functools.cached_property
    def diagnoses(self) -> tuple[str, ...]:
        return ordered_classes(case.label for case, _ in self.cases if case.label)

    def __iter__(self) -> Iterator[Example]:
        start_s = time.perf_counter()
        for example in self._made():
            self.making_s += time.perf_counter() - start_s
            yield example
            start_s = time.perf_counter()

    def _made(self) -> Iterator[Example]:
        known = None if self.known else KnownRows(self.step)
        for case, pipeline in self.cases:
            with caught() as errors:
                plan = Plan.make(pipeline, case, self.cache)
                if self.step.name in plan.wiring.inputs:
                    for block in plan.blocks.of(plan.wiring.inputs[self.step.name].values()):
                        yield self._example(Outputs(plan, block), known)
            for error in errors:  # One bad scan must not stop a study.
                self.left_out[case.id] = Failure.of(error)
        self.known = self.known or known

    def familiar(self) -> Familiar | None:
        """What the rows were like. A stage's own pass over them serves, if it made one."""
        if self.known is None:
            deque(self, maxlen=0)
        with serial_libraries():
            return self.known.familiar() if self.known else None

    def _example(self, outputs: Outputs, known: KnownRows | None) -> Example:
        case, inputs = outputs.plan.case, outputs.inputs(self.step.name)
        if table := first_table(inputs):
            self.feature_names = self.feature_names or table.names
            with located(outputs.plan.scan.name):
                table.require_names(self.feature_names)
        slot = next(iter(outputs.plan.wiring.inputs[self.step.name].values()))
        found = (truths.truth_as(kind, outputs, slot) for kind in truth_types(self.step.stage))
        truth = next(filter(None, found), None)
        if isinstance(truth, Labels):
            # A case may have an outline for one step, and a diagnosis for a later one.
            is_diagnosis = truth.rows.shape is None and case.truth is not None
            truth = truth.renumbered(self.diagnoses if is_diagnosis else self.classes)
        if known and (tested := outputs.tested(self.step.name, inputs)):
            known.add(tested, truth, self.groups[case.id])
        return Example(inputs=inputs, truth=truth, group=self.groups[case.id], columns=case.row)


def fit(
    pipeline: Pipeline,
    cases: Sequence[Case],
    groups: Mapping[str, str],
    cache: Cache,
    before: str | None = None,
) -> Pipeline:
    """The pipeline with its steps fitted, or those `before` one. `groups` goes by case id."""
    if not pipeline.learns:
        return pipeline
    admitted = [case for case in cases if pipeline.train.admits(case)]
    if not admitted:
        wanted = [
            f"{column} = {' or '.join(map(str, np.atleast_1d(cells)))}"
            for column, cells in pipeline.train.where.items()
        ]
        rule = f" has {' and '.join(wanted)}, as [train] asks" if cases else " is left"
        raise InputError(f"No training case{rule}. Add some to the manifest.")
    plans, left_out = _plans(pipeline, admitted, cache)
    pipeline = attrs.evolve(pipeline, wavelengths_nm=plans[0].selection.wavelengths_nm)
    cases = [plan.case for plan in plans]
    classes = truths.classes_of(cases, cache)
    scans = [_case_key(plan, groups) for plan in plans]
    # The positive class says which pixels a true mask holds.
    lineage = digest(pipeline.grid, device(), scans, pipeline.evaluate.positive)
    # What leads up to the next step for each case, and the same for a step that `needs_held_out`.
    feeding = unseen = dict.fromkeys((case.id for case in cases), pipeline)
    training_s: dict[str, float] = {}

    def fitted(step: Step, on: Sequence[Case], by: _ByCase, tests: bool = False) -> Step:
        pairs = [(case, by[case.id]) for case in on]
        key = digest(lineage, step.name, [case.id for case in on])
        examples = _Examples(step, pairs, groups, classes, cache, _slots(step, plans), tests)
        step, seconds = _fit_step(examples, key)
        if step.stage.learns:
            training_s[step.name] = training_s.get(step.name, 0) + seconds
        left_out.update(examples.left_out)
        return step

    def cross_fitted(steps: Sequence[Step], into: _ByCase) -> _ByCase:
        """Each case's pipeline, with those steps as they are when fitted without its group."""
        parts, where = deal(cases, groups, _CROSS_FIT_FOLDS), f"step {steps[-1].name!r}"
        # Their notes are about models that are thrown away.
        with located(f"{where} is fitted again without each group in turn"), collecting_notes():
            if len(parts) < 2:
                raise InputError("the training cases are all of one group. Add another.")
            for part in parts:
                held_out, by = {case.id for case in part}, feeding
                for step in steps:
                    without = fitted(step, [c for c in cases if c.id not in held_out], by)
                    by = _with_step(by, without)
                    into = into | _with_step({name: into[name] for name in held_out}, without)
        return into

    # Such a step, as `select` is, can flatter the training cases as much as the classifier does.
    on_features: list[Step] = []
    for index, step in enumerate(pipeline.steps):
        if step.name == before:
            break
        lineage = digest(lineage, step.key, step.name, step.inputs, step.when, step.answer_unknown)
        tests = any(tested_slot(pipeline, plan.wiring, step.name) for plan in plans)
        if not (_slots(step, plans) and (step.stage.learns or tests)):
            continue
        stage, later = step.stage, [each.stage for each in pipeline.steps[index + 1 :]]
        whole = fitted(step, cases, unseen if stage.needs_held_out else feeding, tests)
        pipeline = pipeline.with_step(whole)
        if stage.cross_fit and any(each.learns for each in later):
            feeding = cross_fitted([step], feeding)
        else:
            feeding = _with_step(feeding, whole)
        unseen = _with_steps(unseen, {name: feeding[name].step(step.name) for name in unseen})
        if isinstance(stage, Classifier | Estimator):
            if stage.learns and any(each.needs_held_out for each in later):
                unseen = cross_fitted([*on_features, step], unseen)
        elif isinstance(stage, Preprocessor) and plans[0].wiring.types.get(step.name) is Features:
            on_features.append(step)
    hashes = [plan.opened.hashes() for plan in plans]
    return attrs.evolve(
        pipeline,
        left_out=left_out,
        training_s=training_s,
        learned_from=tuple(sorted({each for files in hashes for each in files[:1]})),
        learned_parts=tuple(sorted({each for files in hashes for each in files[1:]})),
    )


def _slots(step: Step, plans: Sequence[Plan]) -> Mapping[str, str]:
    """What feeds each of its inputs; nothing if it runs on no case."""
    return next(filter(None, (plan.wiring.inputs.get(step.name) for plan in plans)), {})


def _with_step(pipelines: _ByCase, step: Step) -> _ByCase:
    return _with_steps(pipelines, dict.fromkeys(pipelines, step))


def _with_steps(pipelines: _ByCase, steps: Mapping[str, Step]) -> _ByCase:
    """Cases that shared a pipeline and get the same step go on sharing one."""
    changed = functools.cache(Pipeline.with_step)
    return {name: changed(pipeline, steps[name]) for name, pipeline in pipelines.items()}


def _plans(
    pipeline: Pipeline, cases: Sequence[Case], cache: Cache
) -> tuple[list[Plan], dict[str, Failure]]:
    plans, failures = [], {}
    for case in cases:
        try:
            plan = Plan.make(pipeline, case, cache)
            _ = plan.opened.keys  # It reads every file of the case, which may fail.
            plans.append(plan)
        except InputError as error:
            failures[case.id] = Failure.of(error)
    if not plans:
        raise next(iter(failures.values())).error()
    return plans, failures


def _case_key(plan: Plan, groups: Mapping[str, str]) -> list[object]:
    return [
        *plan.opened.keys.values(),
        repr((plan.selection.bands, plan.case.row, groups[plan.case.id])),
    ]


def _fit_step(examples: _Examples, key: str) -> tuple[Step, float]:
    """With the seconds that it took to learn."""
    step, disk = examples.step, examples.cache.disk
    learned = disk and disk.get(key, type(step.stage), Familiar)
    if not learned:
        with collecting_notes() as notes:
            start_s = time.perf_counter()
            stage = _fitted_stage(examples) if step.stage.learns else step.stage
            seconds = time.perf_counter() - start_s - examples.making_s
            familiar = examples.familiar() if examples.tests else None
            learned = stage, examples.feature_names, familiar, notes, seconds
        if disk and not examples.left_out:
            step.require_unchanged()
            disk.put(key, learned)
    stage, names, familiar, notes, seconds = learned
    for text in notes:
        note(text)
    return attrs.evolve(step, stage=stage, learned_on=names, familiar=familiar), seconds


def _fitted_stage(examples: _Examples) -> Stage:
    step = examples.step
    try:
        # One thread, so that the sums, and with them the model, do not depend on the cores. A
        # copy, so that a `fit` which changes its own fields carries nothing to the next fold.
        with located(describe(step, examples.slots)), serial_libraries():
            stage = copy.deepcopy(step.stage).fit(examples)
    except Exception:
        for failure in examples.left_out.values():  # The likelier cause.
            raise failure.error() from None
        raise
    if not isinstance(stage, type(step.stage)):
        raise InputError(f"{step.use}.fit must return a fitted copy, made by attrs.evolve.")
    return stage
