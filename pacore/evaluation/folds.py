"""Groups, and splits that never put one group on both sides."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

import attrs

from pacore.base.errors import InputError, suggest
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.engine.dealing import deal
from pacore.pipeline.settings import GROUP_COLUMNS, Evaluate
from pacore.reading.cells import column_key

_DEFAULT_FOLDS = 5


@attrs.frozen
class Fold:
    train: Sequence[Case]
    test: Sequence[Case]


def group_column(cases: Sequence[Case], evaluate: Evaluate) -> str | None:
    """The manifest's column that names the independent units, if it has one."""
    present = {column for case in cases for column, text in case.row.items() if text}
    if evaluate.group is not None:
        if column_key(evaluate.group) not in present:
            raise InputError(
                f"[evaluate]: group is {evaluate.group!r}, but the cases have no such column. "
                f"{suggest(evaluate.group, present)}"
            )
        return column_key(evaluate.group)
    # Cases that are judged together, such as the images of an organ, belong together too.
    judged = [column_key(column) for column, rule in evaluate.levels.items() if rule != "mean"]
    return next((column for column in (*GROUP_COLUMNS, *judged) if column in present), None)


def groups_of(cases: Sequence[Case], evaluate: Evaluate) -> dict[str, str]:
    """The group of each case's id. Without a column for it, each scan is its own."""
    column = group_column(cases, evaluate)
    # The first name under which each patient, or each scan, was met.
    first_names: dict[object, str] = {}
    groups: dict[str, str] = {}
    for case in cases:
        if not column:
            group = first_names.setdefault(_scan(case), case.id)
        elif re.fullmatch(r"\d+(\.0+)?", group := case.row.get(column) or ""):
            # 1, 01 and 1.0 are one patient.
            group = first_names.setdefault(int(group.partition(".")[0]), group)
        if not group and case.has_truth:
            raise InputError(
                f"The case {case.id!r} has no {column}. Fill in that cell of the manifest."
            )
        if groups.setdefault(case.id, group or case.id) != (group or case.id):
            raise InputError(
                f"The methods' manifests give {case.id!r} different groups. Align them."
            )
    if (
        column in {*map(column_key, evaluate.levels)}
        and evaluate.group is None
        and column not in GROUP_COLUMNS
    ):
        note(
            f"No column names the patient, so the groups are the {len({*groups.values()})} "
            f"values of {column}. Set [evaluate] group if another column does."
        )
    for level in map(column_key, evaluate.levels):
        if (near := get_close_matches(level, cases[0].row, 1, 0.75)) and near != [level]:
            note(f"There is no column {level!r} for [evaluate] levels. Did you mean {near[0]!r}?")
    return groups


def _scan(case: Case) -> str:
    return (
        f"{case.data} {case.metadata.variable or ''}".strip()
        if isinstance(case.data, Path)
        else case.id
    )


def stated_split(cases: Sequence[Case], evaluate: Evaluate) -> Fold | None:
    """The split of the manifest's own column, if it has one."""
    if not any(case.columns.get("split") for case in cases):
        return None
    for case in cases:
        if case.has_truth and not case.columns.get("split"):
            raise InputError(
                f"The case {case.id!r} has no split. Write train or test in that cell."
            )
    test = [case for case in cases if case.columns.get("split") == "test"]
    train = [case for case in cases if case.columns.get("split") != "test"]
    groups, column = groups_of(cases, evaluate), group_column(cases, evaluate)
    shared = sorted({groups[case.id] for case in train} & {groups[case.id] for case in test})
    if shared and column:
        raise InputError(
            f"The {column} {shared[0]!r} is in both train and test, which flatters the scores. "
            f"Put all cases of one {column} on the same side of the split."
        )
    return Fold(train, test)


def cross_validation(
    cases: Sequence[Case], groups: Mapping[str, str], count: int | None
) -> list[Fold]:
    """Folds over the cases with truth. The others, such as references, train wherever they may."""
    folds = []
    for test in deal([case for case in cases if case.has_truth], groups, count or _DEFAULT_FOLDS):
        held_out = {groups[case.id] for case in test}
        folds.append(Fold([case for case in cases if groups[case.id] not in held_out], test))
    return folds


def outer_folds(cases: Sequence[Case], evaluate: Evaluate, *, learning: bool) -> list[Fold]:
    """The folds that every method of a benchmark sees."""
    if learning and group_column(cases, evaluate) is None:
        _note_ungrouped(cases)
    if not any(case.has_truth for case in cases):
        raise InputError(
            "No case has a label, a value or a truth to score by. Add one to the manifest."
        )
    if split := stated_split(cases, evaluate):
        if not any(case.has_truth for case in split.test):
            raise InputError(
                "No case with truth has split = test. Mark some, or remove the column."
            )
        return [split]
    folds = cross_validation(cases, groups_of(cases, evaluate), evaluate.folds)
    if len(folds) < (evaluate.folds or (2 if learning else 1)):
        unit = group_column(cases, evaluate) or "case"
        raise InputError(
            f"[evaluate]: {evaluate.folds or 2} folds need as many groups, but there are only "
            f"{len(folds)} (by {unit}). Use fewer folds, or add cases."
        )
    return folds


def _note_ungrouped(cases: Sequence[Case]) -> None:
    """A column that repeats, but not throughout, may well name the source of the scans."""
    known = {"file", "truth", "split", *(name for case in cases for name in case.companions)}
    columns = {name: {case.columns.get(name) for case in cases} for name in cases[0].columns}
    likely = [name for name in columns if name not in known and 2 < len(columns[name]) < len(cases)]
    note(
        "No column names the patient, so each scan counts as independent. If some share a source, "
        "name its column with group in [evaluate]" + (f": {', '.join(likely)}?" if likely else ".")
    )
