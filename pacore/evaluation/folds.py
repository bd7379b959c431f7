"""Groups, and splits that never put one group on both sides."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

import attrs

from pacore.base.errors import InputError, suggest
from pacore.base.notes import note
from pacore.data.case import MASK, REFERENCE, REGIONS, Case
from pacore.data.names import class_key
from pacore.data.tables import Features
from pacore.engine.dealing import deal
from pacore.pipeline.settings import GROUP_COLUMNS, Evaluate
from pacore.plugin.companions import registered
from pacore.reading.cells import column_key
from pacore.reading.keys import DATA_COLUMNS

_DEFAULT_FOLDS = 5
_OWN_COLUMNS = ("file", "truth", "split", "simulated", MASK, REFERENCE, REGIONS, *DATA_COLUMNS)


@attrs.frozen
class Fold:
    train: Sequence[Case]
    test: Sequence[Case]
    #: Which of `[evaluate] repeats` it belongs to.
    repeat: int = 0


def group_column(cases: Sequence[Case], evaluate: Evaluate) -> str | None:
    """The manifest's column that names the independent units. None if each scan is one."""
    present = {column for case in cases for column, text in case.row.items() if text}
    if evaluate.group is not None:
        if column_key(evaluate.group) not in present:
            raise InputError(
                f"[evaluate]: group is {evaluate.group!r}, but the cases have no such column. "
                f"{suggest(evaluate.group, present)}"
            )
        return None if column_key(evaluate.group) == "id" else column_key(evaluate.group)
    # Cases that are judged together, such as the images of an organ, belong together too.
    judged = [column_key(column) for column, rule in evaluate.levels.items() if rule != "mean"]
    return next((column for column in (*GROUP_COLUMNS, *judged) if column in present), None)


def group_key(name: str) -> str:
    """The spelling by which groups are matched: 1, 01 and 1.0 are one, and so are P1 and p01."""
    return re.sub(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0+$", "", class_key(name))


def groups_of(cases: Sequence[Case], evaluate: Evaluate) -> dict[str, str]:
    """The group of each case's id. Without a column for it, a scan or a row and its copies are."""
    column = group_column(cases, evaluate)
    # The first name under which each patient, or each scan, was met.
    first_names: dict[object, str] = {}
    groups: dict[str, str] = {}
    for case in cases:
        if not column:
            group = first_names.setdefault(_origin(case), case.id)
        elif group := case.row.get(column, ""):
            group = first_names.setdefault(group_key(group), group)
        elif case.has_truth:
            raise InputError(
                f"The case {case.id!r} has no {column}. Fill in that cell of the manifest."
            )
        if groups.setdefault(case.id, group or case.id) != (group or case.id):
            raise InputError(
                f"The methods' manifests give {case.id!r} different groups. Align them."
            )
    for level in map(column_key, evaluate.levels):
        if (near := get_close_matches(level, cases[0].row, 1, 0.75)) and near != [level]:
            note(f"There is no column {level!r} for [evaluate] levels. Did you mean {near[0]!r}?")
    return groups


def _origin(case: Case) -> object:
    """What a case shares with those that hold the same data: its file, or its row's values."""
    if isinstance(case.data, Features):
        return (case.data.values + 0.0).tobytes()  # The sum turns -0.0 into 0.0.
    return (case.data, case.metadata.variable) if isinstance(case.data, Path) else case.id


def _doubtful_columns(
    cases: Sequence[Case], evaluate: Evaluate, parts: Mapping[str, str], roles: Collection[str] = ()
) -> list[str]:
    """Where no column is known to name the patient: those without a role that may.

    One of their values lies in several of the `parts` to which the cases' ids are put.
    """
    if evaluate.group is not None or group_column(cases, evaluate) in GROUP_COLUMNS:
        return []
    known = {*_OWN_COLUMNS, *registered(), *map(column_key, (*roles, *evaluate.levels))}
    met: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for case in (case for case in cases if case.has_truth):
        for name, cell in case.columns.items():
            if name not in known and name not in case.companions:
                met[name][cell].add(parts[case.id])
    return [
        name
        for name, cells in met.items()
        # One value throughout cannot tell the cases apart.
        if len(cells) > 1 and any(len(own) > 1 for cell, own in cells.items() if cell)
    ]


def require_stated_groups(
    cases: Sequence[Case], evaluate: Evaluate, roles: Collection[str]
) -> None:
    """Refuse to guess whether a column that repeats names the patient. `roles` are known not to."""
    column = group_column(cases, evaluate)
    if doubtful := _doubtful_columns(cases, evaluate, groups_of(cases, evaluate), roles):
        raise InputError(
            f"[evaluate]: no column is known to name the patient, and several cases share a value "
            f"of {', '.join(doubtful)}. If one of these names the patient, set evaluate.group to "
            f"it. If each {column or 'case'} is independent, set evaluate.group = "
            f'"{column or "id"}".'
        )
    if evaluate.group is None and column not in GROUP_COLUMNS:
        note(
            f"No column names the patient, so each {column or 'case'} counts as independent. If "
            "some share a source, name its column with group in [evaluate]."
        )


def _apart(train: Sequence[Case], test: Sequence[Case], repeat: int = 0) -> Fold:
    """A fold in which no copy of a table's test row is trained on, even another patient's."""
    tested = {_origin(case) for case in test if isinstance(case.data, Features)}
    kept = [case for case in train if not tested or _origin(case) not in tested]
    if len(kept) < len(train):
        note("Some rows of the table are copies of a test row, and were left out of its training.")
    return Fold(kept, test, repeat)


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
    sides = {case.id: case.columns.get("split", "") for case in cases}
    if doubtful := _doubtful_columns(cases, evaluate, sides):
        note(
            f"Train and test share values of {', '.join(doubtful)}. If that names the patient, "
            "the test scores flatter: set evaluate.group to it, and mend the split."
        )
    return _apart(train, test)


def cross_validation(
    cases: Sequence[Case], groups: Mapping[str, str], evaluate: Evaluate, repeat: int = 0
) -> list[Fold]:
    """Folds over the cases with truth. The others, such as references, train wherever they may."""
    tested, folds = [case for case in cases if case.has_truth], []
    for test in deal(tested, groups, evaluate.folds or _DEFAULT_FOLDS, evaluate.seed + repeat):
        held_out = {groups[case.id] for case in test}
        folds.append(_apart([c for c in cases if groups[c.id] not in held_out], test, repeat))
    return folds


def outer_folds(cases: Sequence[Case], evaluate: Evaluate, *, learning: bool) -> list[Fold]:
    """The folds that every method of a benchmark sees."""
    if not any(case.has_truth for case in cases):
        raise InputError(
            "No case has a label, a value or a truth to score by. Add one to the manifest."
        )
    if split := stated_split(cases, evaluate):
        if not any(case.has_truth for case in split.test):
            raise InputError(
                "No case with truth has split = test. Mark some, or remove the column."
            )
        if evaluate.repeats > 1:
            raise InputError(
                "[evaluate]: repeats needs folds, but the cases have a split. Remove one of them."
            )
        return [split]
    groups = groups_of(cases, evaluate)
    repeats = [cross_validation(cases, groups, evaluate, n) for n in range(evaluate.repeats)]
    if len(repeats[0]) < (evaluate.folds or (2 if learning else 1)):
        unit = group_column(cases, evaluate) or "case"
        raise InputError(
            f"[evaluate]: {evaluate.folds or 2} folds need as many groups, but there are only "
            f"{len(repeats[0])} (by {unit}). Use fewer folds, or add cases."
        )
    return [fold for folds in repeats for fold in folds]
