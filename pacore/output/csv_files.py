"""The tables that every run leaves."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore.evaluation.groups import Difference, Measure
from pacore.evaluation.importance import Importance
from pacore.evaluation.regions import Course
from pacore.evaluation.result import Comparison, MethodResult, Result
from pacore.evaluation.scores import Score
from pacore.reading.table import write_table

_SCORE_COLUMNS = list(attrs.fields_dict(Score))
_REGION_COLUMNS = ["region", "frame", "time_s", "step", "quantity"]
_REGION_COLUMNS += ["mean", "median", "sd", "pixels", "answered"]


def write_tables(result: Result, folder: Path) -> None:
    methods = result.methods
    _write_cases(methods, folder / "cases.csv")
    write_table(
        folder / "metrics.csv",
        ["method", "setting", *_SCORE_COLUMNS],
        ([m.method, m.setting, *attrs.astuple(score)] for m in methods for score in _scores(m)),
    )
    if methods[0].regions:
        _write_regions(methods[0], folder / "regions.csv")
    if result.study:
        _write_records(folder / "groups.csv", Difference, result.study.differences)
        _write_records(folder / "animals.csv", Measure, result.study.measures)
    if result.comparisons:
        _write_records(folder / "comparisons.csv", Comparison, result.comparisons)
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


def _write_records(path: Path, cls: type, records: Sequence[Any]) -> None:
    write_table(path, list(attrs.fields_dict(cls)), map(attrs.astuple, records))


def _given(rows: Iterable[Mapping[str, str]], ours: Collection[str]) -> dict[str, str]:
    """The manifest's columns but `id`, each with a heading that none of `ours` has."""
    names = (name for row in rows for name in row if name != "id")
    return {name: f"manifest_{name}" if name in ours else name for name in names}


def _write_cases(methods: Sequence[MethodResult], path: Path) -> None:
    """A row for each answer: what the manifest says of its case, then what the method does."""
    manifests = {id(m.cases): {case.id: case.row for case in m.cases} for m in methods}
    found = dict.fromkeys(["predicted", *(name for m in methods for name in m.by_case)])
    found.pop("id", None)
    if not any(max(m.by_case.get("repeat", ()), default=1) > 1 for m in methods):
        found.pop("repeat", None)
    every = (row for cases in manifests.values() for row in cases.values())
    given = _given(every, ("method", "setting", *found))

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

    header = ["method", "setting", "id", *given.values(), *found]
    write_table(path, header, (row for method in methods for row in rows(method)))


def _write_regions(method: MethodResult, path: Path) -> None:
    cells = {case.id: case.row for case in method.cases}
    given = _given(cells.values(), _REGION_COLUMNS)
    rows = (
        [name, *(cells[name].get(column, "") for column in given), *row]
        for name, courses in method.regions.items()
        for course in courses
        for row in _course_rows(course)
    )
    write_table(path, ["id", *given.values(), *_REGION_COLUMNS], rows)


def _course_rows(course: Course) -> Iterator[list[object]]:
    statistics = np.stack([course.mean, course.median, course.sd], axis=-1).tolist()
    for index, frame in enumerate(course.frames.tolist()):
        time_s = "" if course.times_s is None else round(float(course.times_s[index]), 6)
        counts = course.answered[index].tolist()
        for quantity, values, count in zip(
            course.quantities, statistics[index], counts, strict=True
        ):
            rounded = (float(f"{value:.7g}") for value in values)
            place = course.region, frame, time_s, course.step, quantity
            yield [*place, *rounded, int(course.pixels[index]), count]


def _scores(method: MethodResult) -> list[Score]:
    """A method without scores still has a row, with its reason in place of a level."""
    if method.failure is None:
        return method.scores
    status = "failed" if method.applies else "not applicable"
    return [Score(split="test", metric=status, level=method.failure.message, value=math.nan, n=0)]
