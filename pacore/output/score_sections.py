"""The sections of a report that show scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median

from pacore.data.shown import counted
from pacore.evaluation.folds import group_column
from pacore.evaluation.result import Comparison, MethodResult, Result
from pacore.evaluation.scores import LevelScores, Score
from pacore.output import charts
from pacore.output.section import Section
from pacore.output.tables import leaderboard_table, on_own_masks, scores_table

_ON_SHARED_PIXELS = (
    " Two masks are compared on the pixels that both hold, and on the targets that either misses."
)


def _how_to_read(result: Result) -> str:
    return (
        "Brackets hold 95% intervals from resampling whole groups. Whatever a method leaves "
        "unanswered counts as wrong, and coverage is the share that it answered. "
        + on_own_masks(result)
    ).strip()


def _class_sizes(scored: LevelScores) -> str:
    """What a sensitivity and a specificity are shares of. Pixels may be a sample."""
    if scored.confusion is None or scored.level == "pixel":
        return ""
    sizes = zip(scored.sample.truth.classes, scored.confusion.sum(axis=1), strict=True)
    return f"The truth is {', '.join(f'{name} for {n:,.0f}' for name, n in sizes if n)}. "


def _positive(method: MethodResult) -> str | None:
    positive = method.pipeline.evaluate.positive
    return None if positive is None else str(positive)


def scores(result: Result) -> Iterator[Section]:
    (method,) = result.methods
    if method.scored:
        held_out = method.at("test")
        shown = [each for each in method.scored if each.split == ("test" if held_out else "train")]
        header, rows = scores_table(method)
        warning = "" if held_out else "These are training scores, which flatter: use pacore bench. "
        yield Section(
            title="Scores",
            text=warning + _class_sizes(shown[0]) + _how_to_read(result),
            figures=charts.agreement([(each.split, each) for each in shown], _positive(method)),
            header=header,
            rows=rows,
        )


def leaders(result: Result) -> Section:
    leaders = [(row, at) for row in result.leaderboard if (at := row.at("test"))]
    header, rows = leaderboard_table(result)
    best, scored = leaders[0]
    groups = len({result.groups[case.id] for fold, _ in best.folds for case in fold.test})
    repeats = len({fold.repeat for fold, _ in best.folds})
    folds = f"{len(best.folds) // repeats} folds" + f", repeated {repeats} times" * (repeats > 1)
    return Section(
        title="Leaderboard",
        text=f"Held-out scores by {scored.level}: {folds}, {groups} groups "
        f"(by {group_column(best.cases, best.pipeline.evaluate) or 'case'}). "
        + _class_sizes(scored)
        + _how_to_read(result),
        figures=[charts.leaderboard([(row, at.scores[0]) for row, at in leaders])],
        header=header,
        rows=rows,
    )


def errors(leaders: Sequence[tuple[MethodResult, LevelScores]]) -> Iterator[Section]:
    named = [(row.label, at) for row, at in leaders]
    if figures := list(charts.agreement(named, _positive(leaders[0][0]))):
        yield Section(title="Where the methods err", figures=figures)


def _difference(pair: Comparison) -> Score:
    fields = {name: getattr(pair, name) for name in ("metric", "level", "low", "high", "n")}
    return Score(split="test", value=float(pair.difference), **fields)


def benchmark_appendix(result: Result) -> Iterator[Section]:
    if explained := [row for row in result.leaderboard if row.importances]:
        yield Section(
            title="Which features mattered",
            text="How much the held-out score worsens when one feature is shuffled between cases, "
            "with 95% intervals. Features that repeat each other can stand in for each other, so "
            "each may look unimportant. importance.csv has them all.",
            figures=map(charts.importance, explained),
        )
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
            text="The difference is the first method's score less the second's, with its 95% "
            "interval. The p-value comes from a permutation test that swaps the two methods' "
            "answers within groups, and Holm's method corrects it for the number of pairs. It "
            "cannot fall below about 0.001, or with g groups below 2 / 2^g."
            + _ON_SHARED_PIXELS
            * bool(on_own_masks(result)),
            header=[
                *("first", "second", "rows"),
                *(f"difference in {result.comparisons[0].metric}", "p", "corrected p"),
            ],
            rows=[
                [c.first, c.second, counted({c.level: c.n}), _difference(c), c.p, c.p_holm]
                for c in result.comparisons
            ],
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
    leaders = [row for row in result.leaderboard if row.scored]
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
        text="Median ms per frame, with warm-up left out. Shared work counts for each method. "
        "The time to train is the median over the folds.",
        header=["method", "steps", "s to train"],
        rows=[
            [
                row.label,
                " · ".join(f"{k} {1e3 * v:.3g}" for k, v in row.seconds.items()),
                median(sum(model.training_s.values()) for model in row.models),
            ]
            for row in leaders
        ],
    )
