"""Lets a saved model recognise the patients that it learned from."""

from collections.abc import Iterable, Mapping, Sequence

import attrs

from pacore.base.notes import note
from pacore.base.state import digest
from pacore.data.case import Case
from pacore.data.shown import listed
from pacore.evaluation.applying import (
    CaseResult,
)
from pacore.evaluation.folds import Fold, group_column, group_key
from pacore.pipeline.spec import Pipeline


def with_patients(model: Pipeline, cases: Sequence[Case]) -> Pipeline:
    """The model with a salted hash of each training case's patient, if a column names them."""
    column = group_column(cases, model.evaluate) if model.learns else None
    hashes = _patient_hashes(model, filter(model.train.admits, cases), column)
    return attrs.evolve(model, learned_groups=tuple(sorted({*hashes.values()})))


def split_by_origin(
    model: Pipeline,
    cases: Sequence[Case],
    results: Sequence[CaseResult],
    groups: Mapping[str, str],
    column: str | None,
) -> Fold:
    """The groups that a saved model learned from, and the others. `column` names the patients."""
    known = {groups[each.id] for each in results if model.has_learned(each.hashes)}
    hashes, learned = _patient_hashes(model, cases, column), set(model.learned_groups)
    if met := sorted({groups[name] for name, each in hashes.items() if each in learned} - known):
        note(
            f"The model learned from other scans of {column} {listed(met)}, so their cases are "
            "scored as train. If only the names are the same, rename them in the manifest."
        )
    known.update(met)
    train = [case for case in cases if groups[case.id] in known]
    return Fold(train, [case for case in cases if groups[case.id] not in known])


def _patient_hashes(model: Pipeline, cases: Iterable[Case], column: str | None) -> dict[str, str]:
    """By each case's id. The salt follows from the training scans, so that a model repeats."""
    salt, hashes = digest(model.learned_from), {}
    for case in cases:
        # Every seed of a simulator has a patient 1 of its own.
        is_simulated = case.columns.get("simulated") == "yes" or callable(case.data)
        seed = (case.columns.get("seed") or None) if is_simulated else ""
        if seed is not None and (name := case.row.get(column or "")):
            hashes[case.id] = digest(salt, seed, group_key(name))
    return hashes
