"""The tables that the report and the terminal share."""

from pacore.evaluation.ranking import leaderboard
from pacore.evaluation.result import MethodResult, Result

Rows = list[list[object]]


def scores_table(method: MethodResult) -> tuple[list[str], Rows]:
    """A row for each split and level."""
    metrics = list(dict.fromkeys(score.metric for score in method.scores))
    rows: Rows = [
        [
            at.split,
            at.level,
            at.scores[0].n,
            *(method.score(m, at.split, at.level) for m in metrics),
        ]
        for at in method.scored
    ]
    return ["split", "level", "n", *metrics], rows


def leaderboard_table(result: Result) -> tuple[list[str], Rows]:
    """A row for each contender, at the finest level."""
    contenders = leaderboard(result.methods)
    scored = [at for row, _ in contenders if (at := row.at("test"))]
    metrics = list(dict.fromkeys(score.metric for at in scored for score in at.scores))
    rows: Rows = []
    for row, peeked in contenders:
        name = f"{row.label}, picked by its test score" if peeked else row.label
        if row.failure:
            status = "failed" if row.applies else "does not apply"
            rows.append([name, f"{status}: {row.failure.message}"])
        else:
            rows.append([name, *map(row.score, metrics), 1e3 * sum(row.seconds.values())])
    return ["method", *metrics, "ms per frame"], rows
