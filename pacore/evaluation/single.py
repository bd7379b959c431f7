"""A single pipeline's split and scores, in a plain run or when a model is applied."""

from collections.abc import Mapping, Sequence

from pacore.data.case import Case
from pacore.evaluation.applying import Outcome
from pacore.evaluation.folds import Fold
from pacore.evaluation.result import MethodResult
from pacore.evaluation.scores import score
from pacore.pipeline.spec import Pipeline


def split_by_origin(
    pipeline: Pipeline,
    cases: Sequence[Case],
    groups: Mapping[str, str],
    outcomes: Sequence[Outcome],
) -> Fold:
    """The groups with a scan that a saved model learned from, and the others."""
    known = {groups[each.id] for each in outcomes if pipeline.has_learned(each.hashes)}
    train = [case for case in cases if groups[case.id] in known]
    return Fold(train, [case for case in cases if groups[case.id] not in known])


def judge(
    pipeline: Pipeline,
    fold: Fold,
    cases: Sequence[Case],
    outcomes: Sequence[Outcome],
    groups: Mapping[str, str],
) -> MethodResult:
    """The result of a plain run, scored on each side of its split."""
    evidence = {outcome.id: outcome.evidence for outcome in outcomes}
    scored = []
    for split, side in (("test", fold.test), ("train", fold.train)):
        judged = [(case, found) for case in side if (found := evidence[case.id])]
        scored += score(judged, groups, pipeline.evaluate, split)
    method = MethodResult(
        method=pipeline.name,
        pipeline=pipeline,
        cases=cases,
        folds=[(fold, pipeline)],
        scored=scored,
        failures=pipeline.left_out,
    )
    return method.with_outcomes(outcomes)
