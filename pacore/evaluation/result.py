"""What a run or a benchmark found: returned to Python, and shown to hooks."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from pacore.base.errors import Failure, InputError
from pacore.data.case import Case
from pacore.data.rows import Rows
from pacore.data.shown import Shown, counted, listed
from pacore.data.tables import Labels
from pacore.engine.cache import Cache
from pacore.engine.model import Model
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.engine.truths import true_labels
from pacore.evaluation.answers import certainty
from pacore.evaluation.applying import CaseResult
from pacore.evaluation.choosing import Rehearsal
from pacore.evaluation.folds import Fold
from pacore.evaluation.groups import Study, measure_animals
from pacore.evaluation.importance import Importance
from pacore.evaluation.regions import Course
from pacore.evaluation.scores import LevelScores, Score
from pacore.evaluation.streams import Stream
from pacore.pipeline.settings import ReportSettings
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.step import Step
from pacore.pipeline.wiring import SCAN
from pacore.reading.files import stamp
from pacore.reading.own_tables import own_table

#: The setting of a row in which each fold chose its own, on its training cases.
CHOSEN = "chosen"


@attrs.frozen(kw_only=True, eq=False)
class MethodResult(Shown):
    """One method at one setting. A plain run has just one."""

    method: str
    #: The swept values in words; "chosen" where each fold chose its own on training data.
    setting: str = ""
    #: The swept values, by `step.parameter`.
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    pipeline: Pipeline
    cases: Sequence[Case]
    #: Each fold with the pipeline that it used, and what that became by learning there.
    folds: Sequence[tuple[Fold, Pipeline]] = ()
    models: Sequence[Pipeline] = ()
    #: Whether it is ranked and tested against others. A sweep's settings leave that to `chosen`.
    contends: bool = True
    #: For a setting to choose among: how well it did within each fold's training cases.
    rehearsals: Sequence[Rehearsal] = ()
    #: For a chosen setting: what each fold chose.
    choices: Sequence[str] = ()
    #: By split and level. The first is the finest that every method of the benchmark has.
    scored: Sequence[LevelScores] = ()
    #: Each case's class or value, by id.
    predicted: Mapping[str, str | float] = attrs.field(factory=dict)
    #: What heads those answers: a value's name and unit.
    heading: str = "class"
    #: Columns with a cell for each answer: its `id` and `repeat`, shares, probabilities and so on.
    by_case: Mapping[str, Sequence[Any]] = attrs.field(factory=dict)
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
    #: With `[evaluate] importance`: each feature, the one that mattered most first.
    importances: Sequence[Importance] = ()
    #: The median seconds per frame of each step, with warm-up left out.
    seconds: Mapping[str, float] = attrs.field(factory=dict)

    def with_cases(self, results: Sequence[CaseResult]) -> Self:
        """A case that comes several times is one of several repeats. The first stands for all."""
        seconds = {}
        for step in self.pipeline.steps:
            timings = [timing for each in results for timing in each.timings.get(step.name, ())]
            warm = [time for time, cold in timings if not cold]
            if timings:
                seconds[step.name] = statistics.median(warm or [time for time, _ in timings])
        predicted: dict[str, str | float] = {}
        for each in (each for each in results if not each.failure):
            predicted.setdefault(each.id, each.predicted)
        return attrs.evolve(
            self,
            predicted=predicted,
            by_case=_columns(results, list(self.pipeline.evaluate.scorers)),
            failures={**self.failures, **{r.id: r.failure for r in results if r.failure}},
            by_frame={each.id: each.by_frame for each in results if each.by_frame},
            regions={each.id: each.regions for each in results if each.regions},
            heading=next((each.heading for each in results if each.heading), self.heading),
            seconds=seconds,
        )

    def without_pixels(self) -> Self:
        """Without the many pixels that only a comparison with other methods needs."""
        return attrs.evolve(self, scored=[attrs.evolve(at, pixels=None) for at in self.scored])

    def _facts(self) -> dict[str, str | None]:
        at = self.scored[0] if self.scored else None
        first = [f"{s.metric} {s.value:.3f}" for s in at.scores[:3]] if at else []
        return {
            "method": self.label,
            "cases": counted({"case": len(self.cases)}),
            "scores": f"{at.split} {', '.join(first)} by {at.level}" if at else None,
            "failure": self.failure and self.failure.message,
        }

    @property
    def label(self) -> str:
        return f"{self.method} ({self.setting})" if self.setting else self.method

    @property
    def scores(self) -> list[Score]:
        return [score for scored in self.scored for score in scored.scores]

    def at(self, split: str = "test", level: str | None = None) -> LevelScores | None:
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


def _columns(results: Sequence[CaseResult], metrics: Sequence[str]) -> dict[str, Sequence[Any]]:
    numbers: dict[str, Any] = defaultdict(lambda: np.full(len(results), np.nan, np.float32))
    met, repeats = Counter[str](), []
    for row, result in enumerate(results):
        met[result.id] += 1
        repeats.append(met[result.id])
        for name, share in result.shares.items():
            numbers[f"share_{name}"][row] = share
        for name, by_frame in zip(metrics, zip(*result.frame_scores, strict=True), strict=False):
            numbers[name][row] = np.mean(by_frame)
    if rows := [row for row, result in enumerate(results) if result.answer is not None]:
        for name, values in certainty([results[row].answer for row in rows]).items():
            numbers[name][rows] = values
    ids, predicted = [each.id for each in results], [each.predicted for each in results]
    return {"id": ids, "repeat": repeats, "predicted": predicted, **numbers}


@attrs.frozen(kw_only=True)
class Comparison:
    """Two methods by the first metric, on the held-out rows that they share."""

    first: str
    second: str
    metric: str
    #: The first one's score less the second's, with its 95% interval.
    difference: float
    low: float
    high: float
    p: float
    #: Corrected for the number of comparisons.
    p_holm: float
    level: str
    #: The number of those rows.
    n: int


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
class Result(Shown):
    #: The recipe's name or the TOML file's stem.
    name: str
    out: Path
    is_benchmark: bool = False
    simulated: bool = False
    methods: Sequence[MethodResult]
    #: The group of each case, by id.
    groups: Mapping[str, str]
    report: ReportSettings
    #: A benchmark's contenders, the best first, and then the methods that could not contend.
    leaderboard: Sequence[MethodResult] = ()
    comparisons: Sequence[Comparison] = ()
    followups: Sequence[Followup] = ()
    #: Assumptions and oddities that the user should know of.
    notes: Sequence[str] = ()
    _cache: Cache = attrs.field(factory=Cache)
    #: The stamp of its run.json, once that is in `out`.
    _published: object = None

    def as_published(self) -> Self:
        return attrs.evolve(self, published=stamp(self.out / "run.json"))

    def table(self, name: str) -> Any:
        """One of the result's CSV files, such as "metrics" or "cases", as a pandas DataFrame."""
        if self._published is None or self._published != stamp(self.out / "run.json"):
            raise InputError(
                f"{self.out}: does not hold this run's results. If a later run has replaced them, "
                "give each run its own `out`."
            )
        return own_table(self.out, name)

    def _facts(self) -> dict[str, str | None]:
        best = (self.leaderboard or self.methods)[0]
        facts, names = best._facts(), dict.fromkeys(each.method for each in self.methods)
        return {
            "name": self.name + " (simulated)" * self.simulated,
            "methods": listed(names) if self.is_benchmark else None,
            "cases": facts["cases"],
            "leader": f"led by {best.label}" if self.is_benchmark else None,
            "scores": facts["scores"],
            "failures": counted({"failure": len(self.failures)}) if self.failures else None,
            "notes": counted({"note": len(self.notes)}) if self.notes else None,
            "report": str(self.out / "report.html"),
        }

    @property
    def model(self) -> Model:
        """The fitted pipeline of a plain run."""
        if self.is_benchmark:
            raise InputError("A benchmark has a model for each fold. Train one with pacore.run.")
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
        if not method.models:
            raise InputError(f"The method {method.label!r} has no model: it failed.")
        seen = ({self.groups[each.id] for each in fold.train} for fold, _ in method.folds)
        unseen = (n for n, groups in enumerate(seen) if self.groups[case.id] not in groups)
        return method.models[next(unseen, 0)]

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

    def streams(self, method: MethodResult, case: Case) -> dict[str, Stream]:
        """The scan, `data`, and then each step that runs on it: its whole output, in parts."""
        plan = Plan.make(self.fitted(method, case), case, self._cache)
        return {name: Stream(plan, name) for name in (SCAN, *plan.steps)}

    @staticmethod
    def truth(outputs: Outputs, rows: Rows) -> Labels | None:
        """The true classes on the rows of one of those outputs."""
        return true_labels(outputs, rows)
