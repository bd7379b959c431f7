"""Compares methods on the same folds."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore.base.arguments import checked
from pacore.base.checks import machine_memory_bytes
from pacore.base.errors import InputError, located, require_any_success
from pacore.base.notes import collecting_notes, note
from pacore.data.case import Case
from pacore.data.rows import Labels
from pacore.engine.truths import classes_of
from pacore.evaluation.applying import prepare_case
from pacore.evaluation.copies import require_apart
from pacore.evaluation.folds import Fold, groups_of, outer_folds
from pacore.evaluation.ranking import CHOSEN, compare, on_one_level
from pacore.evaluation.result import Followup, MethodResult, Result
from pacore.evaluation.trials import Trial, Verdict, run_trial
from pacore.jobs.benchmark import Benchmark
from pacore.jobs.job import Job, files_read, read_document, read_options, where
from pacore.pipeline.documents import Method
from pacore.pipeline.sweeps import in_words

#: Every fold of every method goes over the same cases, so a benchmark keeps more in memory.
_MEMORY_BYTES = 1_400_000_000


@checked
def bench(
    benchmark: Method,
    *inputs: Any,
    out: str | Path = "results",
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Run a benchmark, from a recipe or a TOML file. The arguments are those of `run`.

    A change to `step.parameter` applies to every method that has that step.
    """
    how = read_options(options)
    with collecting_notes() as notes:
        path, document = read_document(benchmark, inputs, None)
        with located(where(benchmark, path)):
            spec = Benchmark.parse(document, set or {})
        groups = groups_of([case for cases in spec.cases.values() for case in cases], spec.evaluate)
        learning = any(variant.pipeline.learns for variant in spec.variants)
        folds = {
            key: outer_folds(
                [c for c in cases if not spec.condition(c)], spec.evaluate, learning=learning
            )
            for key, cases in spec.cases.items()
        }
        if learning:
            require_apart([fold for each in folds.values() for fold in each])
        memory_bytes = min(_MEMORY_BYTES, machine_memory_bytes() // 8)
        pipelines = [variant.pipeline for variant in spec.variants]
        reads = [path, *files_read(spec.inputs, pipelines, chain(*spec.cases.values()))]
        with Job.start(path.stem, Path(out), how, notes, reads, memory_bytes=memory_bytes) as job:
            rows, followups = _Contest(spec, job, groups, folds).hold()
            result = attrs.evolve(
                job.result(rows, groups, spec.report),
                is_benchmark=True,
                comparisons=compare(rows),
                followups=followups,
            )
            return job.publish(result, spec.inputs)


@attrs.frozen
class _Contest:
    spec: Benchmark
    job: Job
    groups: Mapping[str, str]
    #: For each of the benchmark's lists of cases.
    folds: Mapping[object, Sequence[Fold]]

    def hold(self) -> tuple[list[MethodResult], list[Followup]]:
        self._prepare()
        trials = [
            Trial(
                MethodResult(
                    method=variant.method.name,
                    setting=in_words(variant.settings),
                    settings=variant.settings,
                    pipeline=variant.pipeline,
                    cases=self.spec.cases[variant.data],
                    folds=[(fold, variant.pipeline) for fold in self.folds[variant.data]],
                ),
                rehearse=variant.method.choose and bool(variant.settings),
                needs=variant.method.when,
            )
            for variant in self.spec.variants
        ]
        results = self._judge("Methods", trials)
        with located(f"method {trials[0].row.method!r}"):
            require_any_success([row.failure for row, _ in results])

        rows, later = [], []
        for _, group in groupby(results, key=lambda pair: pair[0].method):
            settings = list(group)
            works = any(row.scored for row, _ in settings)
            rows += [_excused(row) if works else row for row, _ in settings]
            ranked = _ranked(settings)
            if ranked and ranked[0].choices:
                ((ranked[0], _),) = self._judge(f"Choosing: {ranked[0].method}", [Trial(ranked[0])])
                rows.append(ranked[0])
            later += list(
                enumerate(ranked[: self.spec.followup.best if self.spec.followup else 0], 1)
            )
        return on_one_level(rows), self._follow_up(later)

    def _prepare(self) -> None:
        for key, cases in self.spec.cases.items():
            main = [case for case in cases if not self.spec.condition(case)]
            classes = classes_of(main, self.job.cache)
            if len(classes) == 1 and all(
                case.value is None and case.truth is None for case in main
            ):
                raise InputError(
                    f"The cases have only one class, {classes[0]!r}. Add cases of another."
                )
            if classes and (positive := self.spec.evaluate.positive) is not None:
                with located("[evaluate]: positive"):
                    Labels(values=[0], classes=classes).number(str(positive))
            pipelines = [variant.pipeline for variant in self.spec.variants if variant.data == key]
            self.job.workers.map(
                "Preparing", partial(prepare_case, pipelines), main, lambda *_: None
            )

    def _judge(self, phase: str, trials: Sequence[Trial]) -> list[tuple[MethodResult, Verdict]]:
        work = partial(run_trial, self.groups)
        verdicts = self.job.workers.map(
            phase, work, trials, lambda _, why: Verdict({"failure": why})
        )
        return [
            (attrs.evolve(trial.row, **verdict.fields), verdict)  # type: ignore[arg-type]
            for trial, verdict in zip(trials, verdicts, strict=True)
        ]

    def _follow_up(self, ranked: Sequence[tuple[int, MethodResult]]) -> list[Followup]:
        """Test each row's models, as they are, on the cases of every condition."""
        tasks = []
        for rank, row in ranked:
            conditions = dict.fromkeys(filter(None, map(self.spec.condition, row.cases)))
            for condition in (None, *conditions) if conditions else ():
                cases = [
                    c for c in row.cases if self.spec.condition(c) == condition and c.has_truth
                ]
                tasks.append((rank, condition, self._tested_on(row, cases) if condition else row))
        if not tasks or self.spec.followup is None:
            return []
        pending = [row for _, _, row in tasks if not row.scored]
        judged = self._judge(
            "Other conditions", [Trial(row, held_out_only=True) for row in pending]
        )
        done = {before: after for before, (after, _) in zip(pending, judged, strict=True)}
        for row in done.values():
            for failure in [row.failure] if row.failure else row.failures.values():
                note(f"{row.method} failed under another condition: {failure.message}")
        return [
            Followup(
                method=row.method,
                rank=rank,
                choices=row.choices,
                condition=condition or f"{self.spec.followup.baseline}".removesuffix(".0"),
                scores=[score for score in done.get(row, row).scores if score.split == "test"],
            )
            for rank, condition, row in tasks
        ]

    def _tested_on(self, row: MethodResult, cases: Sequence[Case]) -> MethodResult:
        """Each case goes to the first fold that never trained on its group."""
        folds = []
        for fold, pipeline in row.folds:
            seen = {self.groups[case.id] for case in fold.train}
            folds.append(
                (Fold(fold.train, [c for c in cases if self.groups[c.id] not in seen]), pipeline)
            )
            cases = [case for case in cases if self.groups[case.id] in seen]
        return attrs.evolve(row, folds=[pair for pair in folds if pair[0].test], scored=())


def _excused(row: MethodResult) -> MethodResult:
    """A sweep may well reach a setting that leaves nothing to learn from; a crash still counts."""
    return attrs.evolve(row, applies=False) if row.failure and not row.failure.traceback else row


def _ranked(settings: Sequence[tuple[MethodResult, Verdict]]) -> list[MethodResult]:
    """Rows in which each fold takes its best setting by training data, its second best, and so on.

    A method with one setting gives that row, and a sweep that does not choose gives none.
    """
    if len(settings) == 1 and not settings[0][1].rehearsals:
        return [row for row, _ in settings if not row.failure]
    rehearsed = [(row, verdict.rehearsals) for row, verdict in settings if verdict.rehearsals]
    if not rehearsed:
        return []
    if np.isnan([scores for _, scores in rehearsed]).all(axis=0).any():
        note("Some fold has too few training cases to choose a setting, so none is chosen.")
        return []
    merits = np.nan_to_num([scores for _, scores in rehearsed], nan=-np.inf)
    ranked = []
    for places in np.argsort(-merits, axis=0, kind="stable"):
        picks = [rehearsed[place][0] for place in places]
        ranked.append(
            MethodResult(
                method=picks[0].method,
                setting=CHOSEN,
                pipeline=picks[0].pipeline,
                cases=picks[0].cases,
                folds=[pick.folds[index] for index, pick in enumerate(picks)],
                choices=[pick.setting for pick in picks],
            )
        )
    return ranked
