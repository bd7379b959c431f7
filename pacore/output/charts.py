"""Charts of scores."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacore.base.checks import Array
from pacore.data import plots
from pacore.data.names import class_key
from pacore.data.tables import Estimates, Labels
from pacore.evaluation.importance import WITH_INTERVAL
from pacore.evaluation.resampling import wilson
from pacore.evaluation.result import Followup, MethodResult
from pacore.evaluation.scores import LevelScores, Score
from pacore.output.section import cell_text

Named = Sequence[tuple[str, LevelScores]]
_LINES = ("-", "--", "-.", ":")
_BIN_ROWS = 25


def _errors(score: Score) -> Array:
    return np.nan_to_num([[score.value - score.low], [score.high - score.value]])


def leaderboard(rows: Sequence[tuple[MethodResult, Score]]) -> Figure:
    """Each method's first score with its interval, and that score against its time."""
    metric = rows[0][1].metric
    if any(row.score("mask-pixels") for row, _ in rows):
        metric += " on own mask"
    title = f"Held-out {metric} with its 95% interval, and against the time for one frame"
    figure, (bars, speed) = plots.figure(title, 2, size_in=(5.4, max(3.0, 0.9 + 0.3 * len(rows))))
    for index, (row, score) in enumerate(rows):
        bars.errorbar(score.value, index, xerr=_errors(score), capsize=3, **plots.style(index))
        speed.errorbar(
            1e3 * sum(row.seconds.values()), score.value, _errors(score), **plots.style(index)
        )
    bars.set_yticks(range(len(rows)), [_short(row.label) for row, _ in rows])
    bars.set(xlabel=metric, ylim=(len(rows) - 0.5, -0.5))
    speed.set(xlabel="time per frame (ms)", ylabel=metric, xlim=(0, 1.05 * speed.get_xlim()[1]))
    return figure


def _short(label: str, length: int = 44) -> str:
    return label if len(label) <= length else f"{label[: length // 2 - 1]}…{label[-length // 2 :]}"


def agreement(named: Named, positive: str | None) -> Iterator[Figure]:
    """Confusion, ROC and calibration for labels; estimate against truth for estimates."""
    labelled = [(name, each) for name, each in named if isinstance(each.sample.truth, Labels)]
    estimated = [(name, each) for name, each in named if isinstance(each.sample.truth, Estimates)]
    for name, scored in labelled:
        yield _confusion(name, scored)
    levels = {scored.level for _, scored in labelled}
    curves = [(name + f", by {at.level}" * (len(levels) > 1), at) for name, at in labelled]
    yield from filter(None, (_roc(curves, positive), _calibration(curves, positive)))
    for name, scored in estimated:
        yield _scatter(name, scored)


def _confusion(name: str, scored: LevelScores) -> Figure:
    classes, counts = scored.sample.truth.classes, np.roll(scored.confusion, -1, axis=1)
    answers = [*classes, "none"] if counts[:, -1].any() else classes
    counts, side_in = counts[:, : len(answers)], min(9, 1.9 + 0.45 * len(classes))
    title = f"{name}: confusion by {scored.level}"
    title += "; the mean of the repeats" * bool((counts % 1).any())
    figure, (panel,) = plots.figure(title, size_in=(side_in + 0.7, side_in))
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    look: dict[str, Any] = {"ha": "center", "va": "center", "size": 10 if len(answers) < 4 else 7}
    for (row, column), count in np.ndenumerate(counts) if len(classes) <= 12 else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        panel.text(column, row, f"{round(count, 1):,}".removesuffix(".0"), color=colour, **look)
    panel.set_xticks(range(len(answers)), answers, rotation=30, ha="right")
    panel.set_yticks(range(len(classes)), classes)
    panel.set(xlabel="predicted", ylabel="true")
    return figure


def _positive_number(truth: Labels, positive: str | None) -> int:
    """That of the positive class, which of two is else the second; 0 if there is none."""
    keys = [class_key(each) for each in truth.classes]
    if positive is None:
        return 2 if len(keys) == 2 else 0
    return keys.index(class_key(positive)) + 1 if class_key(positive) in keys else 0


def _unit_square(title: str, labels: tuple[str, str], curves: int) -> tuple[Figure, Axes]:
    """With its diagonal, and room for a legend."""
    figure, (panel,) = plots.figure(title, size_in=(4.4, 4.2 + 0.18 * curves))
    panel.plot([0, 1], [0, 1], color="0.8", linewidth=1)
    panel.set(xlabel=labels[0], ylabel=labels[1], aspect="equal")
    return figure, panel


def _style(index: int) -> dict[str, Any]:
    """That of the method in this place of the leaderboard."""
    return plots.style(index) | {"linestyle": _LINES[index % len(_LINES)]}


def _roc(named: Named, positive: str | None) -> Figure | None:
    curves, of = {}, ""
    for index, (_, scored) in enumerate(named):
        predicted, truth = scored.sample.pair()
        if predicted.scores is None or not (number := _positive_number(truth, positive)):
            continue
        is_positive, scores = truth.values == number, predicted.scores[:, number - 1]
        # An unanswered row takes the worst rank.
        unanswered = (predicted.values == 0) | np.isnan(scores)
        scores = np.where(unanswered, np.where(is_positive, -np.inf, np.inf), scores)
        ranks, sides = np.unique(-scores, return_inverse=True)[1], (~is_positive, is_positive)
        if all(side.any() for side in sides):
            counts = [np.bincount(ranks[side], minlength=ranks.max() + 1) for side in sides]
            called = np.where(unanswered, ~is_positive, predicted.values == number)
            rates = [np.r_[0, count.cumsum() / count.sum()] for count in counts]
            curves[index] = rates, [called[side].mean() for side in sides]
            of = truth.classes[number - 1]
    if not curves:
        return None
    title = f"ROC for {of}; a marker shows the sensitivity and specificity of a method's answers"
    figure, panel = _unit_square(title, ("1 − specificity", "sensitivity"), len(curves))
    for index, (rates, point) in curves.items():
        name, scored = named[index]
        area = [f", AUC {cell_text(score)}" for score in scored.scores if score.metric == "auc"]
        panel.plot(*rates, markevery=[], **_style(index))
        panel.plot(*point, label=_short(name, 28) + "".join(area), **_style(index))
    figure.legend(fontsize=9, frameon=False, loc="outside lower left")
    return figure


def _calibration(named: Named, positive: str | None) -> Figure | None:
    """How often a class is true against its probability, in bins of equally many rows."""
    curves, of = {}, "the likeliest class"
    for index, (_, scored) in enumerate(named):
        predicted, truth = scored.sample.pair()
        wanted = scored.level != "pixel" or scored.value("brier") is not None
        rows = np.flatnonzero(predicted.values)
        count = min(10, min(len(rows), scored.scores[0].n) // _BIN_ROWS)  # Repeats add nothing.
        if not wanted or (chances := predicted.probabilities) is None or count < 2:
            continue
        columns = chances[rows].argmax(axis=1)
        if number := _positive_number(truth, positive):
            columns[:], of = number - 1, truth.classes[number - 1]
        said, true = chances[rows, columns], truth.values[rows] == columns + 1
        bins = np.digitize(said, np.quantile(said, np.linspace(0, 1, count + 1)[1:-1]))
        members, groups = (bins == each for each in np.unique(bins)), scored.sample.groups[rows]
        points = [(said[m].mean(), true[m].mean(), len(np.unique(groups[m]))) for m in members]
        curves[index] = np.transpose(points)
    if not curves:
        return None
    title = f"Calibration for {of}; true probabilities lie on the diagonal. Bars are 95% intervals"
    figure, panel = _unit_square(title, ("predicted probability", "observed share"), len(curves))
    for index, (said, observed, groups) in curves.items():
        style = _style(index)
        panel.vlines(said, *wilson(observed, groups), color=style["color"], alpha=0.4, lw=1)
        panel.plot(said, observed, label=_short(named[index][0]), markersize=4, **style)
    figure.legend(fontsize=9, frameon=False, loc="outside lower left")
    return figure


def importance(row: MethodResult) -> Figure:
    """The features that mattered most to one method."""
    leading = row.importances[:WITH_INTERVAL]
    # A feature that no model takes changes nothing in any resample.
    shown = [each for each in leading if each.loss or each.low or each.high] or leading[:1]
    figure, (panel,) = plots.figure(row.label, size_in=(5.4, 1.1 + 0.22 * len(shown)))
    panel.axvline(0, color="0.6", linewidth=1)
    losses, low, high = np.array([(each.loss, each.low, each.high) for each in shown]).T
    panel.hlines(range(len(shown)), low, high, color=plots.COLOURS[1])
    panel.plot(losses, range(len(shown)), "o", color=plots.COLOURS[1], markersize=4)
    panel.set_yticks(range(len(shown)), [_short(each.feature) for each in shown], fontsize=8)
    panel.set(xlabel=f"loss in {shown[0].metric} when shuffled", ylim=(len(shown) - 0.5, -0.5))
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
