"""What a run or a benchmark found: returned to Python, and shown to hooks."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import attrs

from pacore.base.errors import Failure
from pacore.data.case import Case
from pacore.data.rows import Labels, Rows
from pacore.engine.cache import Cache
from pacore.engine.fitting import fit
from pacore.engine.model import Model
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.engine.truths import true_labels
from pacore.evaluation.applying import Outcome
from pacore.evaluation.folds import Fold
from pacore.evaluation.groups import Study, measure_animals
from pacore.evaluation.regions import Course
from pacore.evaluation.scores import Score, Scored
from pacore.pipeline.settings import ReportSettings
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.step import Step


@attrs.frozen(kw_only=True, eq=False)
class MethodResult:
    """One method at one setting. A plain run has just one."""

    method: str
    #: The swept values in words; "chosen" where each fold chose its own on training data.
    setting: str = ""
    #: The swept values, by `step.parameter`.
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    pipeline: Pipeline
    cases: Sequence[Case]
    #: Each fold with the pipeline that it used; in a plain run, that is already fitted.
    folds: Sequence[tuple[Fold, Pipeline]] = ()
    #: For a chosen setting: what each fold chose.
    choices: Sequence[str] = ()
    #: By split and level. The first is the finest that every method of the benchmark has.
    scored: Sequence[Scored] = ()
    #: Each case's class or value, by id.
    predicted: Mapping[str, str | float] = attrs.field(factory=dict)
    #: What heads those answers: a value's name and unit.
    heading: str = "class"
    #: In a plain run, for scans of several frames: each frame's class or value, by id.
    by_frame: Mapping[str, Sequence[str | float]] = attrs.field(factory=dict)
    #: In a plain run with regions: the statistics of each saved step in each, by id.
    regions: Mapping[str, Sequence[Course]] = attrs.field(factory=dict)
    #: The cases that failed, by id.
    failures: Mapping[str, Failure] = attrs.field(factory=dict)
    #: Why the whole method has no scores.
    failure: Failure | None = None
    #: False where the metrics cannot score this method's output.
    applies: bool = True
    #: The median seconds per frame of each step, with warm-up left out.
    seconds: Mapping[str, float] = attrs.field(factory=dict)

    def with_outcomes(self, outcomes: Sequence[Outcome]) -> Self:
        seconds = {}
        for step in self.pipeline.steps:
            timings = [timing for each in outcomes for timing in each.timings.get(step.name, ())]
            if times := [time for time, cold in timings if not cold] or [
                time for time, _ in timings
            ]:
                seconds[step.name] = statistics.median(times)
        return attrs.evolve(
            self,
            predicted={
                o.id: o.evidence.predicted for o in outcomes if o.evidence and not o.failure
            },
            failures={
                **self.failures,
                **{each.id: each.failure for each in outcomes if each.failure},
            },
            by_frame={each.id: each.by_frame for each in outcomes if each.by_frame},
            regions={each.id: each.regions for each in outcomes if each.regions},
            heading=next((each.heading for each in outcomes if each.heading), self.heading),
            seconds=seconds,
        )

    @property
    def label(self) -> str:
        return f"{self.method} ({self.setting})" if self.setting else self.method

    @property
    def scores(self) -> list[Score]:
        return [score for scored in self.scored for score in scored.scores]

    def at(self, split: str = "test", level: str | None = None) -> Scored | None:
        """The scores and rows of one split, at the finest level unless one is named."""
        return next((s for s in self.scored if s.split == split and level in (None, s.level)), None)

    def score(self, metric: str, split: str = "test", level: str | None = None) -> Score | None:
        scored = self.at(split, level)
        return next((s for s in scored.scores if s.metric == metric), None) if scored else None

    def uses(self, *plugins: str) -> bool:
        """Whether the pipeline has a step with any of these plugins."""
        return bool(self.steps_using(*plugins))

    def steps_using(self, *plugins: str) -> list[Step]:
        return [step for step in self.pipeline.steps if step.use.rpartition(":")[2] in plugins]


@attrs.frozen(kw_only=True)
class Comparison:
    """Two methods on the same held-out groups, by the first metric."""

    first: str
    second: str
    metric: str
    difference: float
    p: float
    #: Corrected for the number of comparisons.
    p_holm: float


@attrs.frozen(kw_only=True, eq=False)
class Followup:
    """How one of a method's best settings holds up under another condition."""

    method: str
    #: 1 for the setting that each fold's training data put first.
    rank: int
    #: That setting, in each fold.
    choices: Sequence[str]
    condition: str
    scores: Sequence[Score]


@attrs.frozen(kw_only=True, eq=False)
class Result:
    #: The recipe's name or the TOML file's stem.
    name: str
    out: Path
    is_benchmark: bool = False
    simulated: bool = False
    methods: Sequence[MethodResult]
    #: The group of each case, by id.
    groups: Mapping[str, str]
    report: ReportSettings
    comparisons: Sequence[Comparison] = ()
    followups: Sequence[Followup] = ()
    #: Assumptions and oddities that the user should know of.
    notes: Sequence[str] = ()
    _cache: Cache = attrs.field(factory=Cache, repr=False)

    @property
    def model(self) -> Model:
        """The fitted pipeline of a plain run."""
        return Model(self.methods[0].pipeline)

    @cached_property
    def study(self) -> Study | None:
        """The groups that `[compare]` holds against each other."""
        method = self.methods[0]
        if not (method.pipeline.compare.by and method.regions):
            return None
        return measure_animals(method.pipeline.compare, method.cases, self.groups, method.regions)

    @property
    def failures(self) -> list[str]:
        """A message for each case or method that failed."""
        reasons = defaultdict(list)
        for method in self.methods:
            if method.failure and method.applies:
                reasons[method.method, method.failure.message].append(method.label)
        whole = [
            f"{labels[0] if len(labels) == 1 else f'{name}, at {len(labels)} settings'}: {message}"
            for (name, message), labels in reasons.items()
        ]
        parts = []
        for method in self.methods:
            for name, failure in method.failures.items() if not method.failure else ():
                # A mistake in a scan is the same under every method, and is told once.
                whose = f"{method.method}, " if self.is_benchmark and failure.traceback else ""
                parts.append(f"{whose}case {name}: {failure.message}")
        return list(dict.fromkeys([*whole, *parts]))

    def fitted(self, method: MethodResult, case: Case) -> Pipeline:
        """The fitted pipeline that judged a case: in a benchmark, one that never saw its group."""
        if not self.is_benchmark:
            return method.pipeline
        group = self.groups[case.id]
        unseen = (pair for pair in method.folds if group not in self._groups(pair[0].train))
        fold, pipeline = next(unseen, method.folds[0])
        return self._cache.plans.get(
            (pipeline, id(fold)), lambda: fit(pipeline, fold.train, self.groups, self._cache)
        )

    def _groups(self, cases: Iterable[Case]) -> set[str]:
        return {self.groups[case.id] for case in cases}

    def outputs(self, method: MethodResult, case: Case) -> Outputs:
        """A case's first block of frames: each step's output by name, `data` and the companions.

        Each is computed, or read from the cache, when it is looked up. A large cube is thinned.
        """
        plan = Plan.make(self.fitted(method, case), case, self._cache)
        return Outputs.preview(plan)

    def every_block(self, method: MethodResult, case: Case) -> Iterator[Outputs]:
        """Like `outputs`, for each block of frames, or each strip of a large cube, in turn."""
        plan = Plan.make(self.fitted(method, case), case, self._cache)
        return Outputs.stream(plan)

    @staticmethod
    def truth(outputs: Outputs, rows: Rows) -> Labels | None:
        """The true classes on the rows of one of those outputs."""
        return true_labels(outputs, rows)
