"""Charts of scores."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from pacore.base.checks import Array
from pacore.data import plots
from pacore.data.rows import Estimates, Labels, class_key
from pacore.evaluation.result import Followup, MethodResult
from pacore.evaluation.scores import LevelScores, Score

Named = Sequence[tuple[str, LevelScores]]
_LINES = ("-", "--", "-.", ":")


def _errors(score: Score) -> Array:
    return np.nan_to_num([[score.value - score.low], [score.high - score.value]])


def leaderboard(rows: Sequence[tuple[MethodResult, Score]]) -> Figure:
    """Each method's first score with its interval, and that score against its time."""
    metric = rows[0][1].metric
    title = f"Held-out {metric} with its 95% interval, and against the time for one frame"
    figure, (bars, speed) = plots.figure(title, 2, size_in=(5.4, max(3.0, 0.9 + 0.3 * len(rows))))
    for index, (row, score) in enumerate(rows):
        bars.errorbar(score.value, index, xerr=_errors(score), capsize=3, **plots.style(index))
        speed.errorbar(
            1e3 * sum(row.seconds.values()), score.value, _errors(score), **plots.style(index)
        )
    bars.set_yticks(range(len(rows)), [_short(row.label) for row, _ in rows])
    bars.set(xlabel=metric, ylim=(len(rows) - 0.5, -0.5))
    speed.set(xlabel="time per frame (ms)", ylabel=metric, xlim=(0, None))
    return figure


def _short(label: str) -> str:
    return label if len(label) <= 44 else f"{label[:21]}…{label[-22:]}"


def agreement(named: Named, positive: str | None) -> Iterator[Figure]:
    """Confusion matrices and ROC curves for labels; estimate against truth for estimates."""
    labelled = [(name, each) for name, each in named if isinstance(each.sample.truth, Labels)]
    estimated = [(name, each) for name, each in named if isinstance(each.sample.truth, Estimates)]
    for name, scored in labelled:
        yield _confusion(name, scored)
    if roc := _roc(labelled, positive):
        yield roc
    for name, scored in estimated:
        yield _scatter(name, scored)


def _confusion(name: str, scored: LevelScores) -> Figure:
    classes, counts = scored.sample.truth.classes, np.roll(scored.confusion, -1, axis=1)
    side_in = min(9, 1.9 + 0.45 * len(classes))
    figure, (panel,) = plots.figure(
        f"{name}: confusion by {scored.level}", size_in=(side_in + 0.7, side_in)
    )
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= 12:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            panel.text(
                column, row, f"{count:,}", ha="center", va="center", color=colour, fontsize=7
            )
    panel.set_xticks(range(len(classes) + 1), [*classes, "none"], rotation=30, ha="right")
    panel.set_yticks(range(len(classes)), classes)
    panel.set(xlabel="predicted", ylabel="true")
    return figure


def _roc(named: Named, positive: str | None) -> Figure | None:
    curves = []
    levels = {scored.level for _, scored in named}
    for name, scored in named:
        name += f", by {scored.level}" * (len(levels) > 1)
        predicted, truth = scored.sample.predicted, scored.sample.truth
        keys = [class_key(each) for each in truth.classes]
        target = class_key(positive) if positive else keys[-1]
        if predicted.scores is None or target not in keys:
            continue
        is_positive = truth.values == keys.index(target) + 1
        # An unanswered row takes the worst rank.
        worst = np.where(is_positive, -np.inf, np.inf)
        scores = predicted.scores[:, keys.index(target)]
        ranks = np.unique(
            np.where((predicted.values == 0) | np.isnan(scores), worst, scores), return_inverse=True
        )[1]
        counts = [
            np.bincount(ranks[side], minlength=ranks.max() + 1)[::-1]
            for side in (~is_positive, is_positive)
        ]
        if all(count.any() for count in counts):
            curves.append(
                (
                    name,
                    truth.classes[keys.index(target)],
                    [np.r_[0, c.cumsum() / c.sum()] for c in counts],
                )
            )
    if not curves:
        return None
    figure, (panel,) = plots.figure(f"ROC for {curves[0][1]}", size_in=(4.6, 4))
    panel.plot([0, 1], [0, 1], color="0.8", linewidth=1)
    for index, (name, _, rates) in enumerate(curves):
        panel.plot(
            *rates,
            color=plots.style(index)["color"],
            linestyle=_LINES[index % 4],
            label=_short(name),
        )
    panel.set(xlabel="1 − specificity", ylabel="sensitivity", aspect="equal")
    panel.legend(fontsize=7, frameon=False, loc="lower right")
    return figure


def _scatter(name: str, scored: LevelScores) -> Figure:
    predicted, truth = (table.values[:, 0] for table in scored.sample.pair())
    figure, (panel,) = plots.figure(
        f"{name}: estimate against truth, by {scored.level}", size_in=(3.5, 3.3)
    )
    panel.plot(*[[truth.min(), truth.max()]] * 2, color="0.6", linewidth=1)
    panel.plot(
        truth, predicted, ".", color=plots.COLOURS[1], alpha=min(1, max(0.03, 100 / len(truth)))
    )
    panel.set(xlabel="true value", ylabel=scored.sample.predicted.names[0])
    return figure


def sweep(rows: Sequence[tuple[MethodResult, Score]]) -> Figure | None:
    """The first score against the one number that a method sweeps, if that is what it does."""
    values = [next(iter(row.settings.values())) for row, _ in rows if len(row.settings) == 1]
    values = [
        value[0] if isinstance(value, list) and len(value) == 1 else value for value in values
    ]
    if len(values) < max(3, len(rows)) or not all(isinstance(v, int | float) for v in values):
        return None
    (first, score), scores = rows[0], [score for _, score in rows]
    figure, (panel,) = plots.figure(first.method, size_in=(3.5, 2.8))
    panel.plot(values, [each.value for each in scores], ".-", color=plots.COLOURS[1])
    low, high = [each.low for each in scores], [each.high for each in scores]
    panel.fill_between(values, low, high, color=plots.COLOURS[1], alpha=0.2, linewidth=0)
    wide = (
        np.isfinite([each.value for each in scores]).any()
        and min(values) > 0
        and max(values) > 100 * min(values)
    )
    panel.set(
        xlabel=next(iter(first.settings)), ylabel=score.metric, xscale="log" if wide else "linear"
    )
    return figure


def conditions(followups: Sequence[Followup]) -> Figure:
    """Each method's best setting under every condition."""
    best = [each for each in followups if each.rank == 1 and each.scores]
    names = list(dict.fromkeys(each.condition for each in best))
    methods = list(dict.fromkeys(each.method for each in best))
    figure, (panel,) = plots.figure(
        "Each method's first choice under each condition", size_in=(10, 3.8)
    )
    for each in best:
        index, score = methods.index(each.method), each.scores[0]
        place = names.index(each.condition) + 0.7 * ((index + 0.5) / len(methods) - 0.5)
        label = each.method if each.condition == names[0] else None
        panel.errorbar(place, score.value, _errors(score), label=label, **plots.style(index))
        panel.set_ylabel(score.metric)
    panel.set_xticks(range(len(names)), names, rotation=15, ha="right")
    plots.legend_beside(panel, fontsize=8)
    return figure
