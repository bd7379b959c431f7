"""The standard sections of a run's and of a benchmark's report."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np
from matplotlib.figure import Figure

from pacore.base.errors import caught, explain
from pacore.base.notes import note
from pacore.base.state import plain
from pacore.data import plots
from pacore.data.case import Case
from pacore.evaluation.folds import group_column
from pacore.evaluation.ranking import leaderboard
from pacore.evaluation.result import MethodResult, Result
from pacore.output import charts, pictures
from pacore.output.section import Section, cell_text
from pacore.output.tables import leaderboard_table, scores_table

_MAX_TABLE_ROWS = 500
_MAX_CHARTED = 9


def _how_to_read(method: MethodResult) -> str:
    text = (
        "Brackets hold 95% intervals from resampling whole groups. A row that a method leaves "
        "unanswered counts against it; coverage is the share that it answered."
    )
    if any(score.metric == "mask-coverage" for score in method.scores):
        text += " Only pixels in its mask are scored: mask-coverage is their share of those marked."
    return text


def _drawn(figures: Iterator[Figure], what: str) -> list[Figure]:
    """A picture that cannot be drawn must not cost the results."""
    drawn: list[Figure] = []
    with caught() as errors:
        drawn.extend(figures)
    for error in errors:
        note(f"A picture of {what} failed: {explain(error)}")
    return drawn


def _pictured(method: MethodResult, count: int) -> list[Case]:
    """Cases spread over the whole list; held-out ones if there are any."""
    held_out = {case.id for fold, _ in method.folds for case in fold.test}
    done = [case for case in method.cases if case.id in method.predicted]
    return plots.spread([case for case in done if case.id in held_out] or done, count)


def _positive(method: MethodResult) -> str | None:
    positive = method.pipeline.evaluate.positive
    return None if positive is None else str(positive)


def run_sections(result: Result) -> Iterator[Section]:
    (method,) = result.methods

    values = [case.value for case in method.cases if case.value is not None]
    span = (min(values), max(values)) if len(set(values)) > 1 and method.scored else None

    def figures(case: Case) -> Iterator[Figure]:
        yield from pictures.case_figures(result.outputs(method, case), span)
        if len(set(answers := method.by_frame.get(case.id, ()))) > 1:
            yield charts.timeline(answers)

    for case in _pictured(method, result.report.cases):
        facts = {"predicted": method.predicted[case.id], "label": case.label, "value": case.value}
        said = [
            f"{key}: {cell_text(value)}" for key, value in facts.items() if value not in (None, "")
        ]
        yield Section(title=case.id, text=" · ".join(said), figures=_drawn(figures(case), case.id))

    if method.scored:
        held_out = method.at("test")
        shown = [each for each in method.scored if each.split == ("test" if held_out else "train")]
        header, rows = scores_table(method)
        warning = "" if held_out else "These are training scores, which flatter: use pacore bench. "
        yield Section(
            title="Scores",
            text=warning + _how_to_read(method),
            figures=charts.agreement([(each.split, each) for each in shown], _positive(method)),
            header=header,
            rows=rows,
        )


def run_appendix(result: Result) -> Iterator[Section]:
    (method,) = result.methods
    if any(value != "" for value in method.predicted.values()):
        columns = [c for c in ("split", "label", "value") if any(c in k.row for k in method.cases)]
        cases = method.cases[:_MAX_TABLE_ROWS]
        yield Section(
            title="Cases",
            text=""
            if len(cases) == len(method.cases)
            else "The first few; cases.csv has them all.",
            header=["id", *columns, "predicted"],
            rows=[
                [
                    case.id,
                    *(case.row.get(c, "") for c in columns),
                    method.predicted.get(case.id, "failed"),
                ]
                for case in cases
            ],
        )
    yield Section(
        title="Steps",
        text="Times are medians. A run of a single block of frames includes its warm-up.",
        header=["step", "plugin", "parameters", "ms per frame"],
        rows=[
            [
                step.name,
                step.use,
                ", ".join(f"{k} = {v}" for k, v in plain(step.parameters).items() if v is not None),
                1e3 * method.seconds.get(step.name, np.nan),
            ]
            for step in method.pipeline.steps
        ],
    )


def benchmark_sections(result: Result) -> Iterator[Section]:
    leaders = [(row, at) for row, _ in leaderboard(result.methods) if (at := row.at("test"))]
    header, rows = leaderboard_table(result)
    best, scored = leaders[0]
    groups = len({result.groups[case.id] for fold, _ in best.folds for case in fold.test})
    yield Section(
        title="Leaderboard",
        text=f"Held-out scores by {scored.level}: {len(best.folds)} folds, {groups} groups "
        f"(by {group_column(best.cases, best.pipeline.evaluate) or 'scan'}). " + _how_to_read(best),
        figures=[charts.leaderboard([(row, at.scores[0]) for row, at in leaders])],
        header=header,
        rows=rows,
    )

    def maps() -> Iterator[Figure]:
        for case in _pictured(best, min(1, result.report.cases)):
            for row, _ in leaders[:_MAX_CHARTED]:
                own = next(each for each in row.cases if each.id == case.id)
                if case.id in row.predicted:
                    outputs = result.outputs(row, own)
                    yield from islice(
                        pictures.output_figures(
                            outputs, outputs.plan.scored, f"{row.label}, {case.id}"
                        ),
                        1,
                    )

    if figures := _drawn(maps(), "a held-out case"):
        yield Section(title="One held-out case", figures=figures)
    named = [(row.label, at) for row, at in leaders[:_MAX_CHARTED]]
    if figures := list(charts.agreement(named, _positive(best))):
        yield Section(title="Where the methods err", figures=figures)


def benchmark_appendix(result: Result) -> Iterator[Section]:
    if chosen := [row for row in result.methods if row.choices]:
        yield Section(
            title="Chosen settings",
            text="What each fold chose, by cross-validation within its own training cases.",
            header=["method", "setting", "folds"],
            rows=[
                [row.method, *pair] for row in chosen for pair in Counter(row.choices).most_common()
            ],
        )
    if result.comparisons:
        yield Section(
            title="Paired comparisons",
            text="A permutation test that swaps two methods within each group, corrected for the "
            "number of pairs by Holm's method. With g groups no p is below 2 / 2^g.",
            header=[
                "first",
                "second",
                f"difference in {result.comparisons[0].metric}",
                "p",
                "corrected p",
            ],
            rows=[[c.first, c.second, c.difference, c.p, c.p_holm] for c in result.comparisons],
        )
    swept = [
        (row, at.scores[0]) for row in result.methods if row.settings and (at := row.at("test"))
    ]
    curves = [
        charts.sweep(list(rows)) for _, rows in groupby(swept, key=lambda pair: pair[0].method)
    ]
    if any(curves):
        text = "The held-out score of every setting. Picking the best of these would flatter it."
        yield Section(title="Sweeps", text=text, figures=filter(None, curves))
    if judged := [each for each in result.followups if each.scores]:
        level = judged[0].scores[0].level
        yield Section(
            title="Other conditions",
            text="Models fitted on the main comparison's cases, at the settings that "
            "training data ranked first, on groups they never saw. followup.csv has every rank.",
            figures=[charts.conditions(judged)],
            header=[
                "method",
                "condition",
                *(s.metric for s in judged[0].scores if s.level == level),
            ],
            rows=[
                [each.method, each.condition, *(s for s in each.scores if s.level == level)]
                for each in judged
                if each.rank == 1
            ],
        )
    leaders = [row for row, _ in leaderboard(result.methods) if row.scored]
    if any(len(row.scored) > 1 for row in leaders):
        names = [score.metric for score in leaders[0].scored[-1].scores]
        yield Section(
            title="Every level",
            header=["method", "split", "level", "n", *names],
            rows=[
                [
                    row.label,
                    at.split,
                    at.level,
                    at.scores[0].n,
                    *(row.score(m, at.split, at.level) for m in names),
                ]
                for row in leaders
                for at in row.scored
            ],
        )
    yield Section(
        title="Time per step",
        text="Median ms per frame, with warm-up left out. Shared work counts for each method.",
        header=["method", "steps"],
        rows=[
            [row.label, " · ".join(f"{k} {1e3 * v:.3g}" for k, v in row.seconds.items())]
            for row in leaders
        ],
    )
