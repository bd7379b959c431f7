"""Finds a scan that lies on both sides of a split, under one name or two."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from pacore.base.errors import InputError
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.evaluation.folds import Fold
from pacore.reading.truth import read_truth


def require_apart(folds: Sequence[Fold], hashes: Mapping[Case, Sequence[str] | None]) -> None:
    """Refuse a test scan that is also trained on, unless each side marks pixels of its own."""
    contents = {case: (*files, case.metadata.variable) for case, files in hashes.items() if files}
    for fold in folds:
        trained = defaultdict(list)
        for case in fold.train:
            if case in contents:
                trained[contents[case]].append(case)
        for case in (case for case in fold.test if case in contents):
            for twin in trained[contents[case]]:
                _require_own_pixels(case, twin)


def _require_own_pixels(case: Case, twin: Case) -> None:
    name, other = (str(c.data) if isinstance(c.data, Path) else c.id for c in (case, twin))
    scan = name if name == other else f"{name}, a copy of {other},"
    marks = [read_truth(each.truth) for each in (case, twin) if each.truth is not None]
    if len(marks) < 2 or marks[0].may_share_pixels(marks[1]):
        raise InputError(
            f"{scan} is in both train and test, which flatters the scores. List it once, "
            "or give each side a `truth` with pixels of its own."
        )
    note(f"{scan} is in both train and test, so only its test pixels are held out.")
