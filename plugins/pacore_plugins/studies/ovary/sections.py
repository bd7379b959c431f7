"""What a reviewer of an ovarian study wants to see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pacore import Array, Case, MethodResult, Result, Score, Section, class_key, plots
from pacore_plugins.common.ovary.fused import fused_figure, show_fused
from pacore_plugins.feature_extractors.ovarian import Ovarian

STATEMENT = "This is a research tool, not a medical device: do not base a diagnosis on it."

_OTHER_PROBE = "A row named after a probe holds other patients, whose probe no model has seen. "
_RATES = ("sensitivity", "specificity", "ppv", "npv")
_PICTURED = 8
_LISTED = 24
_COLUMNS = 4


def sections(result: Result) -> Iterator[Section]:
    methods = [row for row in result.methods if row.uses("ovarian") and not row.failure]
    if not methods:
        return
    if STATEMENT not in result.report.text:
        yield Section(title="For research only", text=STATEMENT, first=True)
    study = _Study.of(result, next((row for row in methods if row.uses("svm")), methods[0]))
    if result.is_benchmark and study.judged and result.report.cases:
        yield study.examples()
    if rows := list(_table_rows(result, methods)):
        yield Section(
            title="Training beside held-out",
            text="As in Table 3 of Alqasemi et al. (2012). An ovary is positive if any of its "
            "images is. Training scores pool the folds, so an image counts once for each fold "
            f"that learned from it. {_OTHER_PROBE if result.followups else ''}Brackets hold 95% "
            "intervals from resampling whole groups.",
            header=["classifier", "images", "by", "n", "false alarms", "misses", *_RATES],
            rows=rows,
            first=True,
        )
    if study.judged:
        yield study.histograms()
        yield study.misjudged()


def _table_rows(result: Result, methods: Sequence[MethodResult]) -> Iterator[list[object]]:
    for method in methods if result.is_benchmark else ():
        if not method.at("train"):
            continue
        parts = [
            ("training", [s for s in method.scores if (s.split, s.level) == ("train", "case")]),
            ("held-out", [s for s in method.scores if s.split == "test"]),
        ]
        # The first of a method's follow-ups repeats its main comparison.
        later = [f for f in result.followups if f.method == method.method and f.rank == 1][1:]
        parts += [(each.condition, list(each.scores)) for each in later]
        for images, scores in parts:
            for level in dict.fromkeys(score.level for score in scores):
                found = {score.metric: score for score in scores if score.level == level}
                rates = [found.get(name) for name in _RATES]
                by, count = "image" if level == "case" else level, next(iter(found.values())).n
                yield [method.label, images, by, count, *map(_complement, rates[1::-1]), *rates]


def _complement(rate: Score | None) -> Score | None:
    """Without its interval, which the rate beside it shows."""
    return rate and attrs.evolve(rate, value=1 - rate.value, low=np.nan, high=np.nan)


@attrs.frozen
class _Study:
    result: Result
    method: MethodResult
    #: The name of its `ovarian` step.
    step: str
    #: The cases that have both a label and an answer.
    labelled: list[Case]
    held_out: list[Case]

    @classmethod
    def of(cls, result: Result, method: MethodResult) -> "_Study":
        step = next(s.name for s in method.pipeline.steps if isinstance(s.stage, Ovarian))
        tested = {case.id for fold, _ in method.folds for case in fold.test}
        labelled = [case for case in method.cases if case.label and method.predicted.get(case.id)]
        return cls(result, method, step, labelled, [c for c in labelled if c.id in tested])

    @property
    def judged(self) -> list[Case]:
        return self.held_out or self.labelled

    def examples(self) -> Section:
        figures = []
        for label, case in sorted({case.label: case for case in self.judged[::-1]}.items()):
            stage, inputs = self._stage_and_inputs(case)
            figures.append(fused_figure(stage, *stage.first_frame(**inputs)))
            figures[-1].set_label(f"{case.id}, {label}. {figures[-1].get_label()}")
        return Section(title="An image of each class", figures=figures, first=True)

    def histograms(self) -> Section:
        stage = self.method.pipeline.step(self.step).stage
        assert isinstance(stage, Ovarian)
        tables = defaultdict(list)
        for case in self.labelled:
            features = self.result.outputs(self.method, case)[self.step]
            tables[_population(case, stage.positive)].append(features.values)
        populations = {key[1]: np.vstack(tables[key]) for key in sorted(tables)}
        return Section(
            title="Features by class",
            text="No image meets filters that it helped to build. Each histogram is scaled to the "
            "size of its own class, which the legend gives.",
            figures=[_histograms(features.names, populations)],
        )

    def misjudged(self) -> Section:
        predicted = self.method.predicted
        wrong = [c for c in self.judged if not _same(predicted[c.id], c.label)]
        positive = self.method.pipeline.evaluate.positive
        wrong.sort(key=lambda case: not _same(case.label, positive))
        missed = [case for case in wrong if _same(case.label, positive)][: _PICTURED // 2]
        # Missed cancers come first, so the end of the list holds the false alarms.
        shown = [*missed, *(case for case in wrong[::-1] if case not in missed)][:_PICTURED]
        columns = [c for c in ("patient", "ovary") if any(c in case.columns for case in wrong)]
        more = (
            f" The first {_LISTED} are listed; cases.csv has all." if len(wrong) > _LISTED else ""
        )
        who = self.method.label if self.result.is_benchmark else "The classifier"
        which = "held-out" if self.held_out else "training"
        return Section(
            title="Misjudged cases",
            text=f"{who} misjudged {len(wrong):,} of {len(self.judged):,} {which} images.{more}",
            figures=[self._gallery(shown)] if shown and self.result.report.cases else [],
            header=["id", *columns, "truth", "predicted"],
            rows=[
                [
                    case.id,
                    *(case.columns.get(c, "") for c in columns),
                    case.label,
                    predicted[case.id],
                ]
                for case in wrong[:_LISTED]
            ],
        )

    def _gallery(self, cases: Sequence[Case]) -> Figure:
        figure, panels = _panels("Misjudged images, with their windows", len(cases), (2.7, 3.1))
        for panel, case in zip(panels, cases, strict=True):
            stage, inputs = self._stage_and_inputs(case)
            show_fused(panel, stage, *stage.first_frame(**inputs), bar=False)
            verdict = f"{case.label}, called {self.method.predicted[case.id]}"
            panel.set_title(f"{case.id}\n{verdict}", fontsize=9)
        return figure

    def _stage_and_inputs(self, case: Case) -> tuple[Any, dict[str, Any]]:
        stage = self.result.fitted(self.method, case).step(self.step).stage
        return stage, self.result.outputs(self.method, case).inputs(self.step)


def _same(first: object, second: object) -> bool:
    return class_key(str(first)) == class_key(str(second))


def _population(case: Case, positive: str) -> tuple[bool, str]:
    """The positive class sorts first. The rest are split by menopause, as in the paper."""
    if _same(case.label, positive):
        return False, str(case.label)
    status = [f"{key}: {cell}" for key, cell in case.columns.items() if "menopaus" in key and cell]
    return True, ", ".join([str(case.label), *status[:1]])


def _panels(title: str, count: int, size_in: tuple[float, float]) -> tuple[Figure, list[Any]]:
    figure, panels = plots.figure(title, min(count, _COLUMNS), -(-count // _COLUMNS), size_in)
    for spare in panels[count:]:
        spare.remove()
    # Room for the mark of simulated data.
    figure.set_layout_engine(
        "constrained", rect=(0, margin := 0.15 / figure.get_figheight(), 1, 1 - margin)
    )
    return figure, panels[:count]


def _histograms(names: Sequence[str], populations: dict[str, Array]) -> Figure:
    figure, panels = _panels("Each feature's histogram by class", len(names), (2.7, 1.5))
    colours = plots.class_colours(list(populations))
    answered = {name: rows[np.isfinite(rows).all(axis=1)] for name, rows in populations.items()}
    every = np.vstack(list(answered.values()))
    for column, (name, panel) in enumerate(zip(names, panels, strict=True)):
        edges = np.histogram_bin_edges(every[:, column], "sturges")
        for population, rows in answered.items():
            shares = np.histogram(rows[:, column], edges)[0] / max(1, len(rows))
            panel.stairs(shares, edges, color=colours[population], fill=True, alpha=0.15)
            panel.stairs(shares, edges, color=colours[population])
        panel.set_title(name, fontsize=9)
        panel.set_yticks([])
        panel.locator_params(axis="x", nbins=3)
        panel.tick_params(labelsize=8)
        panel.spines["left"].set_visible(False)
    keys = [Patch(color=colours[name], label=f"{name} ({len(answered[name])})") for name in colours]
    figure.legend(
        handles=keys, loc="outside upper center", ncols=min(len(panels), 3), frameon=False
    )
    return figure
