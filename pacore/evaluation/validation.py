"""Scores a pipeline: across the folds of a benchmark, or on the one split of a plain run."""

from collections.abc import Mapping, Sequence

import attrs

from pacore.base.errors import Failure, caught, explain, located, require_any_success
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.tables import Labels
from pacore.engine.cache import Cache
from pacore.engine.fitting import fit
from pacore.engine.plan import Plan
from pacore.evaluation.applying import (
    CaseResult,
    NotApplicableError,
    apply_case,
    collected,
    count_as_wrong,
    require_scorable,
)
from pacore.evaluation.choosing import Rehearsal
from pacore.evaluation.folds import Fold, cross_validation
from pacore.evaluation.importance import importances
from pacore.evaluation.result import MethodResult
from pacore.evaluation.scores import Tested, pooled, score
from pacore.pipeline.settings import Evaluate
from pacore.pipeline.spec import Pipeline
from pacore.reading.open_case import OpenCase


def require_positive(evaluate: Evaluate, classes: Sequence[str]) -> None:
    """Refuse a positive class that is not among the truths' classes, if they have any."""
    named = [evaluate.positive, *(getattr(m, "positive", None) for m in evaluate.scorers.values())]
    for name in (name for name in named if classes and name is not None):
        with located("[evaluate]: positive"):
            Labels(values=[0], classes=classes).number(str(name))


def cross_validate(
    row: MethodResult,
    groups: Mapping[str, str],
    *,
    cache: Cache,
    needs: str | None = None,
    rehearse: bool = False,
    training_scores: bool = True,
) -> MethodResult:
    """The row with its held-out scores, and with its models unless it came with them.

    `needs` is a companion that the cases must have. With `rehearse`, each fold also scores the
    setting on its training cases alone. The cases and folds, which the caller has, are left out.
    """
    with caught() as errors:
        there = {name for case in row.cases for name in case.companions}
        if needs not in (None, *there, *row.pipeline.data.files):
            raise NotApplicableError(f"The cases have no {needs} file.")
        require_scorable(Plan.first(row.pipeline, row.cases, cache))
        models = row.models or [fit(each, fold.train, groups, cache) for fold, each in row.folds]
        row = _scored(attrs.evolve(row, models=models), groups, cache, training_scores)
        if rehearse:
            rehearsals = [_rehearse(each, fold.train, groups, cache) for fold, each in row.folds]
            row = attrs.evolve(row, rehearsals=rehearsals)
    for error in errors:
        applies = not isinstance(error, NotApplicableError)
        row = attrs.evolve(row, failure=Failure.of(error), applies=applies, models=(), scored=())
    return attrs.evolve(row, cases=(), folds=())


def _scored(
    row: MethodResult, groups: Mapping[str, str], cache: Cache, training_scores: bool
) -> MethodResult:
    evaluate, folds = row.pipeline.evaluate, [fold for fold, _ in row.folds]
    repeats = len({fold.repeat for fold in folds})
    tested = _applied(row.models, [fold.test for fold in folds], cache)
    require_any_success([result.failure for _, result in tested])
    scored = score(tested, groups, evaluate, "test", repeats)
    if not scored:
        raise NotApplicableError("The cases have no truth of the kind that its output needs.")
    if training_scores and evaluate.training_scores:
        sides = [[case for case in fold.train if case.has_truth] for fold in folds]
        scored += score(_applied(row.models, sides, cache), groups, evaluate, "train", repeats)
    left_out = {name: why for model in row.models for name, why in model.left_out.items()}
    row = attrs.evolve(row, scored=scored, failures=left_out)
    row = row.with_cases([result for _, result in tested])
    if not row.contends:
        return row.without_pixels()
    return _with_importances(row, groups, cache) if evaluate.importance else row


def _with_importances(row: MethodResult, groups: Mapping[str, str], cache: Cache) -> MethodResult:
    folds = [
        (model, [case for case in fold.test if case.id in row.predicted])
        for (fold, _), model in zip(row.folds, row.models, strict=True)
        if fold.repeat == 0
    ]
    with caught() as errors:  # The scores stand without it.
        row = attrs.evolve(row, importances=importances(folds, groups, cache))
    for error in errors:
        note(f"{row.label} has no feature importances: {explain(error)}")
    return row


def _rehearse(
    pipeline: Pipeline, cases: Sequence[Case], groups: Mapping[str, str], cache: Cache
) -> Rehearsal:
    folds = cross_validation(cases, groups, pipeline.evaluate)
    if len(folds) < 2:
        folds = [Fold(cases, [case for case in cases if case.has_truth])]
    with caught():  # A setting that cannot be fitted here is not chosen.
        models = [fit(pipeline, fold.train, groups, cache) for fold in folds]
        tested = _applied(models, [fold.test for fold in folds], cache)
        for rows in pooled(tested, groups, pipeline.evaluate).values():
            masked = sum(result.pixels.masked for _, result in tested if result.pixels)
            return Rehearsal.of(rows, masked, pipeline.evaluate)
    return Rehearsal()


def _applied(models: Sequence[Pipeline], sides: Sequence[Sequence[Case]], cache: Cache) -> Tested:
    """Each model on its own cases."""
    pairs = [(model, case) for model, side in zip(models, sides, strict=True) for case in side]
    results = collected(apply_case(model, None, case, cache) for model, case in pairs)
    kind = next((result.kind for result in results if result.kind), None)
    for (model, case), result in zip(pairs, results, strict=True):
        with caught():  # A scan that does not open is no method's fault.
            if kind and not result.kind:
                opened = OpenCase.open(case, model.data, {}, cache.files)
                count_as_wrong(result, opened, model, kind, opened.scan.shape[0])
    return [(case, result) for (_, case), result in zip(pairs, results, strict=True)]


def score_run(
    pipeline: Pipeline,
    fold: Fold,
    cases: Sequence[Case],
    results: Sequence[CaseResult],
    groups: Mapping[str, str],
) -> MethodResult:
    """The result of a plain run, scored on each side of its split."""
    by_id, scored = {result.id: result for result in results}, []
    for split, side in (("test", fold.test), ("train", fold.train)):
        scored += score([(case, by_id[case.id]) for case in side], groups, pipeline.evaluate, split)
    method = MethodResult(
        method=pipeline.name,
        pipeline=pipeline,
        cases=cases,
        folds=[(fold, pipeline)],
        models=[pipeline],
        scored=scored,
        failures=pipeline.left_out,
    )
    return method.with_cases(results).without_pixels()
