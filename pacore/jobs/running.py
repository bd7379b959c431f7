"""Runs one pipeline: fits it once, applies it to every case, and scores it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from pacore.base.arguments import checked
from pacore.base.errors import located, require_any_success
from pacore.base.notes import collecting_notes, note
from pacore.base.parameters import stated
from pacore.data.case import Case
from pacore.data.image import Mask
from pacore.engine import fitting
from pacore.engine.cache import Cache
from pacore.engine.model import Model, load
from pacore.engine.plan import Plan
from pacore.engine.truths import classes_of
from pacore.engine.workers import Options, Workers
from pacore.evaluation.applying import (
    CaseResult,
    apply_case,
    collected,
    prepare_case,
    prepare_inputs,
    require_scorable,
)
from pacore.evaluation.copies import require_apart
from pacore.evaluation.folds import Fold, group_column, groups_of, stated_split
from pacore.evaluation.groups import assign_groups
from pacore.evaluation.patients import split_by_origin, with_patients
from pacore.evaluation.result import Result
from pacore.evaluation.validation import require_positive, score_run
from pacore.jobs.job import Job, files_read, read_document, read_options, where
from pacore.output.case_file import CaseFile
from pacore.pipeline import documents
from pacore.pipeline.compare import Compare
from pacore.pipeline.documents import Method
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.settings import KEPT_TABLES
from pacore.pipeline.spec import Pipeline, data_settings, section
from pacore.reading.cells import column_key
from pacore.reading.memory import gathered


@checked
def run(
    pipeline: Method,
    *inputs: Any,
    out: str | Path = "results",
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Run a recipe or a TOML file on scans or one manifest, and write the results to `out`.

    The pipeline may also be a dict. The inputs may be paths, data in memory, `Case`s or lists of
    those, or a DataFrame with a manifest's columns.

    `set` changes settings, as in `{"slsc.max_lag": 10}`. The other keywords are `cache`,
    `cache_gb`, `workers`, `scheduler`, `device` and `plugins`.
    """
    how = read_options(options)
    with collecting_notes() as notes:
        return _execute(*_parse(pipeline, inputs, set), Path(out), how, notes, trains=True)


@checked
def fit(pipeline: Method, *inputs: Any, set: Mapping[str, Any] | None = None) -> Model:
    """The model that `run` would train on these inputs. Nothing is scored or written."""
    parsed, source = _parse(pipeline, inputs, set)
    cases, cache = source.cases(parsed), Cache()
    fold = stated_split(cases, parsed.evaluate) or Fold(cases, [])
    parsed = _remembering(Plan.first(parsed, cases, cache))
    fitted = fitting.fit(parsed, fold.train, groups_of(cases, parsed.evaluate), cache)
    for name, failure in fitted.left_out.items():
        note(f"{name} was left out of the training: {failure.message}")
    return Model(with_patients(fitted, fold.train))


def _parse(
    pipeline: Method, inputs: Sequence[Any], changes: Mapping[str, Any] | None
) -> tuple[Pipeline, Inputs]:
    path, document = read_document(pipeline, inputs, changes)
    with located(where(pipeline, path)):
        parsed = Pipeline.parse(path.stem, document)
        return parsed, attrs.evolve(Inputs.parse(document.get("data", {})), method=path)


def _remembering(plan: Plan) -> Pipeline:
    """The plan's pipeline, with what a model must do to new scans as it was done to this one."""
    data = plan.pipeline.data
    overriding = tuple(sorted({*data.overriding, *plan.scan.overridden}))
    # A model takes the same columns of a new table, whatever else that holds.
    columns = attrs.evolve(data.columns, feature_columns=plan.scan.scan.feature_names)
    data = attrs.evolve(data, overriding=overriding, columns=columns)
    return attrs.evolve(plan.pipeline, data=data)


@checked
def apply(
    model: str | Path | Model,
    *inputs: Any,
    out: str | Path = "results",
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Apply a saved model to scans or one manifest. The keywords are those of `run`."""
    how = read_options(options)
    with collecting_notes() as notes:
        pipeline = load_changed(model, set or {})
        source = Inputs.parse({"files": gathered(inputs) if inputs else []})
        source = attrs.evolve(source, method=None if isinstance(model, Model) else Path(model))
        return _execute(pipeline, source, Path(out), how, notes, trains=False)


def load_changed(model: str | Path | Model, changes: Mapping[str, Any]) -> Pipeline:
    """A saved pipeline with some settings changed. What it has learned stays."""
    pipeline = (model if isinstance(model, Model) else load(model)).pipeline
    document: dict[str, Any] = {name: stated(getattr(pipeline, name)) for name in KEPT_TABLES}
    document["step"] = [{"name": step.name} for step in pipeline.steps]
    with located("--set"):
        known = [*document, "data", "compare"]
        document = documents.with_changes(document, changes)
        documents.require_known(document, known)
        data, old = data_settings(document, pipeline.companions), pipeline.data
        data = attrs.evolve(
            old,
            given=old.given.under(data.given),
            companions=old.companions | data.companions,
            files=data.files,
            columns=attrs.evolve(old.columns, **stated(data.columns)),
        )
        steps = tuple(
            step.changed(table)
            for step, table in zip(pipeline.steps, document["step"], strict=True)
        )
        settings: dict[str, Any] = {
            name: section(document, name, cls) for name, cls in KEPT_TABLES.items()
        }
        settings["compare"] = section(document, "compare", Compare)
    return attrs.evolve(pipeline, data=data, steps=steps, **settings)


def _execute(
    pipeline: Pipeline,
    inputs: Inputs,
    out: Path,
    options: Options,
    notes: list[str],
    *,
    trains: bool,
) -> Result:
    cases = inputs.cases(pipeline)
    evaluate = pipeline.evaluate
    if not trains and not any(column_key(evaluate.group or "") in case.row for case in cases):
        evaluate = attrs.evolve(evaluate, group=None)  # New scans need not have that column.
    groups = groups_of(cases, evaluate)
    assign_groups(cases, groups, pipeline.compare)
    fold = stated_split(cases, evaluate) if trains else None
    fold = fold or (Fold(cases, []) if pipeline.learns else Fold([], cases))

    files = ["model.npz", *(f"cases/{case.id}.h5" for case in cases)]
    reads = files_read(inputs, [pipeline], cases)
    with Job.start(pipeline.name, out, options, notes, reads, files) as job:
        plan = Plan.first(pipeline, cases, job.cache)
        require_scorable(plan)
        if plan.wiring.types[plan.scored] is Mask:  # Labels bring classes of their own.
            require_positive(evaluate, classes_of(cases, job.cache) if evaluate.scorers else ())
        pipeline = _remembering(plan)
        if trains and pipeline.learns:
            both = [*fold.train, *fold.test]
            prepare = partial(prepare_case, [pipeline])
            hashes = job.workers.map("Preparing", prepare, both, lambda *_: ())
            require_apart([fold], dict(zip(both, hashes, strict=True)))
            pipeline = with_patients(_fit(pipeline, fold.train, groups, job.workers), fold.train)
        work = partial(apply_case, pipeline, partial(CaseFile.saving, job.folder))
        results = collected(
            job.workers.each("Cases", work, cases, lambda c, why: CaseResult(c.id, why))
        )
        require_any_success([result.failure for result in results])
        if not trains:
            fold = split_by_origin(pipeline, cases, results, groups, group_column(cases, evaluate))
        method = score_run(pipeline, fold, cases, results, groups)
        return job.publish(job.result([method], groups, pipeline.report), inputs)


def _fit(
    pipeline: Pipeline, cases: Sequence[Case], groups: Mapping[str, str], workers: Workers
) -> Pipeline:
    """Fitting is one task, so a cluster first shares out the slow steps before each learner."""
    learn = partial(fitting.fit, cases=cases, groups=groups)
    admitted = [case for case in cases if pipeline.train.admits(case)]
    slow = learned = False
    for step in pipeline.steps if workers.share_work else ():
        if step.stage.learns and slow:
            earlier = partial(learn, before=step.name)
            (ready,) = workers.map("Fitting", earlier, [pipeline]) if learned else [pipeline]
            prepare = partial(prepare_inputs, ready, step.name)
            workers.map("Preparing", prepare, admitted, lambda *_: None)
        if step.stage.learns and step.stage.cross_fit:  # What follows differs from group to group.
            break
        learned |= step.stage.learns
        slow = not step.stage.learns and (slow or not step.stage.cheap)
    return workers.map("Fitting", learn, [pipeline])[0]
