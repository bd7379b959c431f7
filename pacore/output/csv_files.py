"""The tables that every run leaves."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from pacore.evaluation.importance import Importance
from pacore.evaluation.result import Comparison, MethodResult, Result
from pacore.evaluation.scores import Score
from pacore.reading.table import write_table

_SCORE_COLUMNS = list(attrs.fields_dict(Score))


def write_tables(result: Result, folder: Path) -> None:
    methods = result.methods
    _write_cases(methods, folder / "cases.csv")
    write_table(
        folder / "metrics.csv",
        ["method", "setting", *_SCORE_COLUMNS],
        ([m.method, m.setting, *attrs.astuple(score)] for m in methods for score in _scores(m)),
    )
    if result.comparisons:
        header = list(attrs.fields_dict(Comparison))
        write_table(folder / "comparisons.csv", header, map(attrs.astuple, result.comparisons))
    if any(method.importances for method in methods):
        write_table(
            folder / "importance.csv",
            ["method", "setting", *attrs.fields_dict(Importance)],
            (
                [m.method, m.setting, *attrs.astuple(each)]
                for m in methods
                for each in m.importances
            ),
        )
    if result.followups:
        write_table(
            folder / "followup.csv",
            ["method", "rank", "settings", "condition", *_SCORE_COLUMNS],
            (
                [
                    each.method,
                    each.rank,
                    " | ".join(each.choices),
                    each.condition,
                    *attrs.astuple(s),
                ]
                for each in result.followups
                for s in each.scores
            ),
        )


def _write_cases(methods: Sequence[MethodResult], path: Path) -> None:
    """A row for each answer: what the manifest says of its case, then what the method does."""
    manifests = {id(m.cases): {case.id: case.row for case in m.cases} for m in methods}
    given = {name: None for cases in manifests.values() for row in cases.values() for name in row}
    found = dict.fromkeys(["predicted", *(name for m in methods for name in m.by_case)])
    given.pop("id", None)
    found.pop("id", None)
    if not any(max(m.by_case.get("repeat", ()), default=1) > 1 for m in methods):
        found.pop("repeat", None)

    def rows(method: MethodResult) -> Iterator[list[object]]:
        answers: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(method.by_case.get("id", ())):
            answers[name].append(row)
        columns = [method.by_case.get(name) for name in found]
        for name, cells in manifests[id(method.cases)].items():
            start: list[object] = [method.method, method.setting, name]
            start += [cells.get(column, "") for column in given]
            for row in answers[name]:
                yield start + ["" if each is None else each[row] for each in columns]
            if name in method.failures and not answers[name]:  # It could not even be trained on.
                yield start + [""] * len(found)

    renamed = [f"manifest_{c}" if c in ("method", "setting", *found) else c for c in given]
    header = ["method", "setting", "id", *renamed, *found]
    write_table(path, header, (row for method in methods for row in rows(method)))


def _scores(method: MethodResult) -> list[Score]:
    """A method without scores still has a row, with its reason in place of a level."""
    if method.failure is None:
        return method.scores
    status = "failed" if method.applies else "not applicable"
    return [Score(split="test", metric=status, level=method.failure.message, value=math.nan, n=0)]
