"""The standard sections of a run's and of a benchmark's report."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from matplotlib.figure import Figure

from pacore.base.errors import caught, explain
from pacore.base.notes import note
from pacore.data import plots
from pacore.data.case import Case
from pacore.evaluation.result import MethodResult, Result
from pacore.output import pictures, score_sections
from pacore.output.regional import regional_sections
from pacore.output.section import Section, cell_text
from pacore.output.tables import parameters_in_words

_MAX_TABLE_ROWS = 500
_MAX_CHARTED = 9
_MAX_OUTLINED = 3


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


def _best_to_worst(result: Result, method: MethodResult) -> Iterator[Section]:
    """Where each case has a score of its own, as a mask has. Held-out cases if there are any."""
    name, metric = next(iter(method.pipeline.evaluate.scorers.items()), ("", None))
    if metric is None or name not in method.by_case or not result.report.cases:
        return
    scores = dict(reversed([*zip(method.by_case["id"], method.by_case[name], strict=True)]))
    scored = {each for each, score in scores.items() if np.isfinite(score)}
    cases = [case for case in _pictured(method, len(method.cases)) if case.id in scored]
    cases.sort(key=lambda case: scores[case.id], reverse=metric.higher_is_better)
    if len(cases) < 3:
        return

    def figures() -> Iterator[Figure]:
        for rank, place in (("Best", 0), ("Median", len(cases) // 2), ("Worst", -1)):
            outputs = result.outputs(method, case := cases[place])
            title = f"{rank}: {case.id}, {name} {scores[case.id]:.3g}"
            yield from pictures.output_figures(outputs, outputs.plan.scored, title)

    title = "Best, median and worst case" + f" of {method.label}" * result.is_benchmark
    yield Section(title=title, figures=_drawn(figures(), f"the cases of {method.label}"))


def _support(method: MethodResult) -> tuple[str, dict[str, float]]:
    """For each case's class, by id: its share of the pixels or frames, or its probability."""
    columns = method.by_case
    answers = list(zip(columns.get("id", ()), columns.get("predicted", ()), strict=True))
    for kind, heading in (("share", "its share"), ("probability", "probability")):
        found = {
            name: float(columns[f"{kind}_{answer}"][row])
            for row, (name, answer) in enumerate(answers)
            if f"{kind}_{answer}" in columns
        }
        if found:
            return heading, found
    return "", {}


def run_sections(result: Result) -> Iterator[Section]:
    (method,) = result.methods
    yield from regional_sections(result)

    values = [case.value for case in method.cases if case.value is not None]
    span = (min(values), max(values)) if len(set(values)) > 1 and method.scored else None

    def figures(case: Case) -> Iterator[Figure]:
        outputs = result.outputs(method, case)
        yield from pictures.case_figures(outputs, span)
        if len(set(answers := method.by_frame.get(case.id, ()))) > 1 and not method.regions:
            frames = outputs.plan.blocks.descent(outputs.plan.scored).frames
            yield pictures.timeline(answers, frames, method.heading)

    backing, support = _support(method)
    train = method.pipeline.train
    sides = [fold.train for fold, _ in method.folds if method.pipeline.learns]
    trained = {case.id for side in sides for case in filter(train.admits, side)}
    for case in _pictured(method, result.report.cases):
        facts = {method.heading: method.predicted[case.id], backing: support.get(case.id)}
        facts |= {"true class": case.label, "true value": case.value}
        said = [f"{key}: {cell_text(v)}" for key, v in facts.items() if v not in ("", None)]
        said += ["the model was trained on this case"] * (case.id in trained)
        yield Section(title=case.id, text=" · ".join(said), figures=_drawn(figures(case), case.id))

    yield from score_sections.scores(result)
    yield from _best_to_worst(result, method)


def run_appendix(result: Result) -> Iterator[Section]:
    (method,) = result.methods
    if any(value != "" for value in method.predicted.values()):
        columns = [c for c in ("split", "label", "value") if any(c in k.row for k in method.cases)]
        cases, (backing, support) = method.cases[:_MAX_TABLE_ROWS], _support(method)
        yield Section(
            title="Cases",
            text=""
            if len(cases) == len(method.cases)
            else "The first few; cases.csv has them all.",
            header=["id", *columns, method.heading, *[backing] * bool(support)],
            rows=[
                [
                    case.id,
                    *(case.row.get(c, "") for c in columns),
                    method.predicted.get(case.id, "failed"),
                    *[support.get(case.id)] * bool(support),
                ]
                for case in cases
            ],
        )
    ran = {*method.seconds}
    with caught():  # A step that is only drawn has no time.
        ran.update(*(result.outputs(method, case).plan.steps for case in _pictured(method, 1)))
    yield Section(
        title="Steps",
        text="Times are medians. A run of a single block of frames includes its warm-up.",
        header=["step", "plugin", "parameters", "ms per frame"],
        rows=[
            [s.name, s.use, parameters_in_words(s), 1e3 * method.seconds.get(s.name, np.nan)]
            for s in method.pipeline.steps
            if s.when is None or s.name in ran
        ],
    )


def benchmark_sections(result: Result) -> Iterator[Section]:
    leaders = [(row, at) for row in result.leaderboard if (at := row.at("test"))]
    best, _ = leaders[0]
    yield score_sections.leaders(result)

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
    for row, _ in leaders[:_MAX_OUTLINED]:
        yield from _best_to_worst(result, row)
    yield from score_sections.errors(leaders[:_MAX_CHARTED])
