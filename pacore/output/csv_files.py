"""The tables that every run leaves."""

import math
from pathlib import Path
from typing import Any

import attrs

from pacore.evaluation.result import Comparison, MethodResult, Result
from pacore.evaluation.scores import Score
from pacore.reading.table import write_table

_SCORE_COLUMNS = list(attrs.fields_dict(Score))


def write_tables(result: Result, folder: Path) -> None:
    methods = result.methods
    rows = {id(m.cases): {case.id: case.row for case in m.cases} for m in methods}
    found = {column: None for by_id in rows.values() for row in by_id.values() for column in row}
    columns = [name for name in found if name != "id"]
    own = ("method", "setting", "predicted")
    write_table(
        folder / "cases.csv",
        [
            "method",
            "setting",
            "id",
            *(f"manifest_{c}" if c in own else c for c in columns),
            "predicted",
        ],
        (
            [
                m.method,
                m.setting,
                name,
                *(row.get(c, "") for c in columns),
                m.predicted.get(name, ""),
            ]
            for m in methods
            for name, row in rows[id(m.cases)].items()
            if name in m.predicted or name in m.failures
        ),
    )
    write_table(
        folder / "metrics.csv",
        ["method", "setting", *_SCORE_COLUMNS],
        ([m.method, m.setting, *attrs.astuple(score)] for m in methods for score in _scores(m)),
    )
    if result.comparisons:
        header = list(attrs.fields_dict(Comparison))
        write_table(folder / "comparisons.csv", header, map(attrs.astuple, result.comparisons))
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


def _scores(method: MethodResult) -> list[Score]:
    """A method without scores still has a row, with its reason in place of a level."""
    if method.failure is None:
        return method.scores
    status = "failed" if method.applies else "not applicable"
    nothing: dict[str, Any] = dict.fromkeys(("value", "low", "high"), math.nan)
    return [Score(split="test", metric=status, level=method.failure.message, n=0, **nothing)]
