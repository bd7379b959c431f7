"""The tables and notes that the report and the terminal share."""

import numbers
from collections.abc import Sequence

from pacore.base.parameters import fitted_fields
from pacore.base.state import plain
from pacore.data.shown import counted, listed
from pacore.engine.history import CaseCount
from pacore.evaluation.result import MethodResult, Result
from pacore.pipeline.step import Step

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
    scored = [at for row in result.leaderboard if (at := row.at("test"))]
    metrics = list(dict.fromkeys(score.metric for at in scored for score in at.scores))
    rows: Rows = []
    for row in result.leaderboard:
        name = (
            row.label if row.contends or row.failure else f"{row.label}, picked by its test score"
        )
        if row.failure:
            status = "failed" if row.applies else "does not apply"
            rows.append([name, f"{status}: {row.failure.message}"])
        else:
            rows.append([name, *map(row.score, metrics), 1e3 * sum(row.seconds.values())])
    return ["method", *metrics, "ms per frame"], rows


def on_own_masks(result: Result) -> str:
    """What must be said beside scores for which the methods chose their own pixels, if any did."""
    if not any(at.on_own_mask for row in result.methods for at in row.scored[:1]):
        return ""
    text = "Pixels are scored on the method's own mask, which holds mask-pixels of them."
    return text + " The order comes from the pixels that each pair shares." * result.is_benchmark


def parameters_in_words(step: Step) -> str:
    """Those that have a value, and then what it has learned that is a single number."""
    stated = [f"{key} = {each}" for key, each in plain(step.parameters).items() if each is not None]
    fitted = {f.name: getattr(step.stage, f.name) for f in fitted_fields(type(step.stage))}
    learned = [f"{key} = {v:.4g}" for key, v in fitted.items() if isinstance(v, numbers.Real)]
    parts = ", ".join(stated), "fitted: " * bool(learned) + ", ".join(learned)
    return "; ".join(filter(None, parts))


def condensed(notes: Sequence[str]) -> list[str]:
    """What is said of the pixels of several cases is said once, so that it hides no other note."""
    alike: dict[str, list[str]] = {}
    for each in notes:
        alike.setdefault(each.text if isinstance(each, CaseCount) else each, []).append(each)
    return [_joined(group) for group in alike.values()]


def _joined(notes: Sequence[str]) -> str:
    if len(counts := [each for each in notes if isinstance(each, CaseCount)]) < 2:
        return notes[0]
    cases, most = dict.fromkeys(each.case for each in counts), max(each.pixels for each in counts)
    where = f"{counted({'case': len(cases)})} ({listed(cases)})"
    return f"In {where}, some pixels (up to {most:,} in a case) {counts[0].text}"
