"""Compares methods on the same folds."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import attrs

from pacore.base.arguments import checked
from pacore.base.errors import Failure, InputError, located, require_any_success
from pacore.base.notes import collecting_notes, note
from pacore.data.case import Case
from pacore.engine.cache import Cache
from pacore.engine.truths import classes_of
from pacore.evaluation.applying import prepare_case
from pacore.evaluation.choosing import best_settings
from pacore.evaluation.copies import require_apart
from pacore.evaluation.folds import Fold, groups_of, outer_folds, require_stated_groups
from pacore.evaluation.ranking import compare, leaderboard, on_one_level
from pacore.evaluation.result import CHOSEN, Followup, MethodResult, Result
from pacore.evaluation.spool import Spool
from pacore.evaluation.validation import cross_validate, require_positive
from pacore.jobs.benchmark import Benchmark
from pacore.jobs.job import Job, files_read, read_document, read_options, where
from pacore.pipeline.documents import Method
from pacore.pipeline.sweeps import in_words

#: Every fold of every method goes over the same cases, so a benchmark keeps more in memory.
_MEMORY_BYTES = 350_000_000
#: A sweep that does not choose enters the leaderboard with all its settings if they are so few.
_FEW_SETTINGS = 5


@checked
def bench(
    benchmark: Method,
    *inputs: Any,
    out: str | Path = "results",
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Run a benchmark, or cross-validate one pipeline. The arguments are those of `run`.

    A change to `step.parameter` applies to every method that has that step.
    """
    how = read_options(options)
    with collecting_notes() as notes:
        path, document = read_document(benchmark, inputs, None)
        with located(where(benchmark, path)):
            spec = Benchmark.parse(path.stem, document, set or {})
        groups = groups_of([case for cases in spec.cases.values() for case in cases], spec.evaluate)
        learning = any(variant.pipeline.learns for variant in spec.variants)
        folds = {}
        for key, cases in spec.cases.items():
            main = [case for case in cases if not spec.condition(case)]
            require_stated_groups(main, spec.evaluate, spec.roles)
            folds[key] = outer_folds(main, spec.evaluate, learning=learning)
        pipelines = [variant.pipeline for variant in spec.variants]
        reads = [path, *files_read(spec.inputs, pipelines, chain(*spec.cases.values()))]
        with Job.start(path.stem, Path(out), how, notes, reads, memory_bytes=_MEMORY_BYTES) as job:
            rows, followups = _Contest(spec, job, groups, folds).hold()
            leaders = leaderboard(rows)
            light = {row: row.without_pixels() for row in rows}
            result = attrs.evolve(
                job.result(list(light.values()), groups, spec.report),
                is_benchmark=True,
                leaderboard=[light[row] for row in leaders],
                comparisons=compare(leaders),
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
    _spool: Spool = attrs.field(factory=Spool)

    def hold(self) -> tuple[list[MethodResult], list[Followup]]:
        self._prepare()
        sizes, tasks = Counter(variant.method.name for variant in self.spec.variants), []
        for variant in self.spec.variants:
            chooses = variant.method.choose and bool(variant.settings)
            row = MethodResult(
                method=variant.method.name,
                setting=in_words(variant.settings),
                settings=variant.settings,
                pipeline=variant.pipeline,
                cases=self.spec.cases[variant.data],
                folds=[(fold, variant.pipeline) for fold in self.folds[variant.data]],
                contends=not chooses and sizes[variant.method.name] <= _FEW_SETTINGS,
            )
            tasks.append(self._task(row, needs=variant.method.when, rehearse=chooses))
        scored = self._carry_out("Methods", tasks)
        with located(f"method {scored[0].method!r}"):
            require_any_success([row.failure for row in scored])

        rows, later = [], []
        followed = self.spec.followup.best if self.spec.followup else 0
        for _, group in groupby(scored, key=lambda row: row.method):
            settings = list(group)
            works = any(row.scored for row in settings)
            rows += [_excused(row) if works else row for row in settings]
            ranked = _ranked(settings, max(1, followed))
            if ranked and ranked[0].choices:
                ranked[:1] = self._carry_out(
                    f"Choosing: {ranked[0].method}", [self._task(ranked[0])]
                )
                rows.append(ranked[0])
            later += [(n, row) for n, row in enumerate(ranked[:followed], 1) if not row.failure]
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
            pipelines = [variant.pipeline for variant in self.spec.variants if variant.data == key]
            for pipeline in pipelines:
                require_positive(pipeline.evaluate, classes)
            prepare = partial(prepare_case, pipelines)
            hashes = self.job.workers.map("Preparing", prepare, main, lambda *_: ())
            if any(pipeline.learns for pipeline in pipelines):
                require_apart(self.folds[key], dict(zip(main, hashes, strict=True)))

    def _task(self, row: MethodResult, **how: Any) -> "partial[MethodResult]":
        return partial(cross_validate, row, self.groups, **how)

    def _carry_out(
        self, phase: str, tasks: Sequence["partial[MethodResult]"]
    ) -> list[MethodResult]:
        def lost(task: "partial[MethodResult]", why: Failure) -> MethodResult:
            row: MethodResult = attrs.evolve(task.args[0], failure=why)
            return row

        rows: list[MethodResult] = []
        done: Iterable[MethodResult] = self.job.workers.each(phase, _in_turn, tasks, lost)
        for task, row in zip(tasks, done, strict=True):
            own = {name: getattr(task.args[0], name) for name in ("pipeline", "cases", "folds")}
            own |= {name: self._spool.keep(getattr(row, name)) for name in ("models", "rehearsals")}
            rows.append(attrs.evolve(row, **own))
        return rows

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
        later = [
            self._task(attrs.evolve(r, contends=False), training_scores=False) for r in pending
        ]
        done = dict(zip(pending, self._carry_out("Other conditions", later), strict=True))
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
        folds, models = [], []
        for (fold, pipeline), model in zip(row.folds, row.models, strict=True):
            seen = {self.groups[case.id] for case in fold.train}
            if unseen := [case for case in cases if self.groups[case.id] not in seen]:
                folds.append((Fold(fold.train, unseen), pipeline))
                models.append(model)
            cases = [case for case in cases if self.groups[case.id] in seen]
        return attrs.evolve(row, folds=folds, models=models, scored=())


def _in_turn(task: "partial[MethodResult]", cache: Cache) -> MethodResult:
    row = task(cache=cache)
    cache.end_setting()
    return row


def _excused(row: MethodResult) -> MethodResult:
    """A sweep may well reach a setting that leaves nothing to learn from; a crash still counts."""
    return attrs.evolve(row, applies=False) if row.failure and not row.failure.traceback else row


def _ranked(settings: Sequence[MethodResult], count: int) -> list[MethodResult]:
    """Rows in which each fold takes its best setting by training data, its second best, and so on.

    A method with one setting gives that row, and a sweep that does not choose gives none.
    """
    if len(settings) == 1 and not settings[0].rehearsals:
        return [row for row in settings if not row.failure]
    if not (rehearsed := [row for row in settings if row.rehearsals]):
        return []
    rehearsals, evaluate = [row.rehearsals for row in rehearsed], rehearsed[0].pipeline.evaluate
    by_fold = [best_settings(rehearsals, n, evaluate, count) for n in range(len(rehearsals[0]))]
    if not all(by_fold):
        note("Some fold has too few training cases to choose a setting, so none is chosen.")
        return []
    ranked = []
    for places in zip(*by_fold, strict=False):
        picks = [rehearsed[place] for place in places]
        ranked.append(
            MethodResult(
                method=picks[0].method,
                setting=CHOSEN,
                pipeline=picks[0].pipeline,
                cases=picks[0].cases,
                folds=[pick.folds[index] for index, pick in enumerate(picks)],
                models=[pick.models[index] for index, pick in enumerate(picks)],
                choices=[pick.setting for pick in picks],
            )
        )
    return ranked
