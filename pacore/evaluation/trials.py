"""The tasks of a benchmark: fit inside each fold, and judge what was held out."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from pacore.base.errors import Failure, caught, require_any_success
from pacore.data.case import Case
from pacore.engine.cache import Cache
from pacore.engine.fitting import fit
from pacore.engine.plan import Plan
from pacore.evaluation.applying import Outcome, apply_case
from pacore.evaluation.evidence import NotApplicableError, require_scorable
from pacore.evaluation.folds import Fold, cross_validation
from pacore.evaluation.result import MethodResult
from pacore.evaluation.scores import Judged, first_score, score
from pacore.pipeline.spec import Pipeline


@attrs.frozen
class Trial:
    """A row to fill in: its `folds` say what to fit, and what to test."""

    row: MethodResult
    #: Whether each fold also scores the setting on its training cases alone, to choose by.
    rehearse: bool = False
    #: The companion file that the cases must have.
    needs: str | None = None
    #: Whether to skip the training scores, even if they are asked for.
    held_out_only: bool = False


@attrs.frozen
class Verdict:
    """A row without its pipelines and cases, which the caller has already."""

    fields: dict[str, object]
    #: For each fold, higher is better.
    rehearsals: Sequence[float] = ()


def run_trial(groups: Mapping[str, str], trial: Trial, cache: Cache) -> Verdict:
    row = trial.row
    with caught() as errors:
        there = {name for case in row.cases for name in case.companions}
        if trial.needs not in (None, *there, *row.pipeline.data.files):
            raise NotApplicableError(f"The cases have no {trial.needs} file.")
        require_scorable(Plan.first(row.pipeline, row.cases, cache))
        row = _cross_validated(trial, groups, cache)
        rehearsals = [
            _rehearse(pipeline, fold.train, groups, cache)
            for fold, pipeline in row.folds
            if trial.rehearse
        ]
    for error in errors:
        applies = not isinstance(error, NotApplicableError)
        return Verdict({"failure": Failure.of(error), "applies": applies})
    names = ("scored", "predicted", "failures", "seconds")
    return Verdict({name: getattr(row, name) for name in names}, rehearsals)


def _cross_validated(trial: Trial, groups: Mapping[str, str], cache: Cache) -> MethodResult:
    row, evaluate = trial.row, trial.row.pipeline.evaluate
    sides: dict[str, list[tuple[Case, Outcome]]] = {"test": [], "train": []}
    for fold, pipeline in row.folds:
        fitted = fit(pipeline, fold.train, groups, cache)
        row = attrs.evolve(row, failures={**row.failures, **fitted.left_out})
        sides["test"] += _applied(fitted, fold.test, cache)
        if evaluate.training_scores and not trial.held_out_only:
            sides["train"] += _applied(fitted, [c for c in fold.train if c.has_truth], cache)
    outcomes = [outcome for _, outcome in sides["test"]]
    require_any_success([outcome.failure for outcome in outcomes])
    scored = [
        each
        for split, side in sides.items()
        for each in score(_judged(side), groups, evaluate, split)
    ]
    if not scored:
        raise NotApplicableError("The cases have no truth of the kind that its output needs.")
    return attrs.evolve(row.with_outcomes(outcomes), scored=scored)


def _rehearse(
    pipeline: Pipeline, cases: Sequence[Case], groups: Mapping[str, str], cache: Cache
) -> float:
    """The first metric, cross-validated within the training cases where they have two groups."""
    folds = cross_validation(cases, groups, pipeline.evaluate.folds)
    if len(folds) < 2:
        folds = [Fold(cases, [case for case in cases if case.has_truth])]
    tested = []
    with caught() as errors:  # A setting that cannot be fitted here is not chosen.
        for fold in folds:
            tested += _applied(fit(pipeline, fold.train, groups, cache), fold.test, cache)
    return np.nan if errors else first_score(_judged(tested), groups, pipeline.evaluate)


def _applied(fitted: Pipeline, cases: Sequence[Case], cache: Cache) -> list[tuple[Case, Outcome]]:
    return [(case, apply_case(fitted, None, case, cache)) for case in cases]


def _judged(tested: Sequence[tuple[Case, Outcome]]) -> Judged:
    return [(case, outcome.evidence) for case, outcome in tested if outcome.evidence]
