"""A benchmark's TOML: its methods, expanded into one pipeline for each setting."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import attrs

from pacore.base.checks import between
from pacore.base.errors import InputError, located, suggest
from pacore.base.notes import note
from pacore.base.parameters import build, convert
from pacore.data.case import Case
from pacore.data.names import class_key
from pacore.engine.cache import Cache
from pacore.engine.plan import Plan
from pacore.evaluation.folds import group_column
from pacore.pipeline import documents, sweeps
from pacore.pipeline.documents import Document
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.settings import Evaluate, ReportSettings, same
from pacore.pipeline.spec import Pipeline, parse_steps, section
from pacore.pipeline.wiring import companions_of
from pacore.reading.cells import column_key

#: The keys of `[evaluate]` that decide the folds, which all methods share.
_OF_THE_FOLDS = ("group", "folds", "repeats", "seed")


@attrs.frozen(kw_only=True)
class Method:
    """`[[method]]`"""

    name: str
    #: A recipe or a TOML file.
    pipeline: Any = None
    #: `[[method.step]]`: all of the method's steps, or those that follow its pipeline's.
    step: list[dict[str, Any]] | None = None
    set: dict[str, Any] = attrs.field(factory=dict)
    sweep: dict[str, Any] = attrs.field(factory=dict)
    choose: bool = False
    #: The companion file without which the method does not apply.
    when: str | None = None

    def document(self) -> Document:
        if self.pipeline is None and self.step:
            return {"step": self.step}
        if not isinstance(self.pipeline, str | dict):
            raise InputError("expected pipeline, a recipe or TOML file, or [[method.step]].")
        _, own = documents.obtain(self.pipeline)
        return own | {"step": [*documents.tables(own, "step"), *(self.step or ())]}


@attrs.frozen(kw_only=True)
class FollowupSettings:
    """`[followup]`: cases under other conditions, which only test each method's best settings."""

    column: str = "condition"
    #: The cases with this value, or with none, make up the main comparison.
    baseline: str | float = "baseline"
    best: int = attrs.field(default=3, validator=between(1, 100))

    def condition(self, case: Case) -> str | None:
        """None for a case of the main comparison."""
        cell = case.row.get(column_key(self.column), "")
        return None if not cell or same(cell, self.baseline) else cell


@attrs.frozen(kw_only=True, eq=False)
class Variant:
    """A method at one setting."""

    method: Method
    settings: Mapping[str, Any]
    pipeline: Pipeline
    #: The key of its cases in `Benchmark.cases`; a sweep over a simulator's parameter has several.
    data: object


@attrs.frozen(kw_only=True, eq=False)
class Benchmark:
    inputs: Inputs
    evaluate: Evaluate
    report: ReportSettings
    followup: FollowupSettings | None
    variants: list[Variant] = attrs.field(factory=list)
    cases: dict[object, list[Case]] = attrs.field(factory=dict)

    @classmethod
    def parse(cls, title: str, document: Document, changes: Mapping[str, Any]) -> Self:
        """A change to a step applies to every method that has it; `method.NAME` is a table.

        A pipeline is a benchmark of one method, which takes the `title` as its name.
        """
        if "step" in document and "method" not in document:
            kept: Document = {key: document[key] for key in document.keys() & {"data", "evaluate"}}
            document = kept | {"method": [{"name": title, "pipeline": document}]}
        changes = documents.flattened(changes)
        for_methods: dict[str, Document] = defaultdict(dict)
        for address in [key for key in changes if key.startswith("method.")]:
            name, _, key = address.removeprefix("method.").partition(".")
            value = changes.pop(address)
            for_methods[name] |= {key: value} if key else convert(address, value, dict[str, Any])
        for_steps = {
            k: v for k, v in changes.items() if k.partition(".")[0] not in documents.TABLES
        }
        for_tables = {key: value for key, value in changes.items() if key not in for_steps}
        document = documents.with_changes(document, for_tables)
        if "step" in document:
            raise InputError("it has both [[method]] and [[step]]. Write [[method.step]].")
        shared = ("grid", "train", "evaluate")
        documents.require_known(document, ["method", "data", *shared, "report", "followup", "demo"])
        benchmark = cls(
            inputs=Inputs.parse(document.get("data", {})),
            evaluate=section(document, "evaluate", Evaluate),
            report=section(document, "report", ReportSettings),
            followup=section(document, "followup", FollowupSettings)
            if "followup" in document
            else None,
        )
        if not benchmark.evaluate.metrics:
            raise InputError('[evaluate]: list the metrics to compare by, as in metrics = ["mae"].')
        methods: dict[str, tuple[Method, Document]] = {}
        unused = set(for_steps)
        taken = [table.get("name") for table in documents.tables(document, "method")]
        for number, table in enumerate(documents.tables(document, "method"), 1):
            table = {"name": _default_name(table, number, taken)} | table
            taken.append(table["name"])
            with located(f"method {table['name']!r}"):
                method = build(Method, table | for_methods.pop(table["name"], {}))
                if method.name in methods:
                    raise InputError("another method has the same name. Rename one.")
                own = documents.with_data(method.document(), document.get("data", {}))
                own |= {name: own.get(name, {}) | document.get(name, {}) for name in shared}
                # What the caller fixes is not swept.
                swept = documents.flattened(method.sweep)
                method = attrs.evolve(
                    method, sweep={k: swept[k] for k in swept if k not in changes}
                )
                steps = {documents.step_name(step) for step in documents.tables(own, "step")}
                mine = {k: v for k, v in for_steps.items() if k.partition(".")[0] in steps}
                unused -= mine.keys()
                own = documents.with_changes(own, documents.flattened(method.set) | mine)
                methods[method.name] = method, own
        for address in (*unused, *for_methods):
            raise InputError(f"cannot set {address!r}: there is no such step or method. Check it.")
        stated = [own["evaluate"] for _, own in methods.values()]
        agreed = _agreed(stated)
        companions: dict[str, object] = {}
        for name, (_, own) in methods.items():
            own["evaluate"] = own["evaluate"] | agreed
            with located(f"method {name!r}"):
                parsed, evaluate = parse_steps(own)
                companions |= companions_of(parsed, evaluate.scorers.values())
        for name, (method, own) in methods.items():
            with located(f"method {name!r}"):
                if method.when not in (None, *companions):
                    raise InputError(
                        f"when is {method.when!r}. {suggest(str(method.when), companions)}"
                    )
                benchmark._add(method, own, list(companions))
        benchmark._require_one_grouping(stated)
        benchmark = attrs.evolve(benchmark, evaluate=benchmark._splitting())
        main = [
            c for cases in benchmark.cases.values() for c in cases if not benchmark.condition(c)
        ]
        # The column may mean something else in this manifest, or its split may already follow it.
        usable = any(case.columns.get("split") != "train" for case in main)
        if usable or benchmark.followup is None:
            return benchmark
        found = {benchmark.condition(case) for cases in benchmark.cases.values() for case in cases}
        if len(found) > 1 and not main:
            note(
                f"No case has {benchmark.followup.column} = {benchmark.followup.baseline}, so all "
                f"are pooled. To part them, set followup.baseline: "
                f"{', '.join(sorted(map(str, found)))}."
            )
        return attrs.evolve(benchmark, followup=None)

    def _require_one_grouping(self, tables: Sequence[Document]) -> None:
        """One method's `group` must not displace the patients by which the others are split."""
        if all("group" in table for table in tables):
            return
        usual, asked = Evaluate(), self.variants[0].pipeline.evaluate
        for cases in self.cases.values() if asked.group else ():
            if (column := group_column(cases, usual)) not in (None, group_column(cases, asked)):
                raise InputError(
                    f"one method groups the cases by {asked.group}, and the others by {column}. "
                    "Set group in [evaluate]."
                )

    def _splitting(self) -> Evaluate:
        """`[evaluate]`, with what the pipelines say about groups: all methods share the folds."""
        own = [variant.pipeline.evaluate for variant in self.variants]
        if len({tuple(getattr(each, key) for key in _OF_THE_FOLDS) for each in own}) > 1:
            raise InputError(
                f"[evaluate]: {', '.join(_OF_THE_FOLDS)} cannot be swept. Set one of each."
            )
        judged: Any = {
            c: "majority" for each in own for c, rule in each.levels.items() if rule != "mean"
        }
        return attrs.evolve(own[0], levels=judged)

    def _add(self, method: Method, document: Document, companions: Sequence[str]) -> None:
        def variant(settings: Mapping[str, Any]) -> Variant:
            changed = documents.with_changes(document, settings)
            pipeline = Pipeline.parse(method.name, changed, companions)
            inputs = Inputs.parse(changed["data"])
            key = inputs.key, pipeline.data.columns, frozenset([*companions, *pipeline.companions])
            if key not in self.cases:
                self.cases[key] = inputs.cases(pipeline, companions)
            return Variant(method=method, settings=settings, pipeline=pipeline, data=key)

        def wavelengths_nm() -> Sequence[float]:
            plain = variant({})
            found = Plan.first(
                plain.pipeline, self.cases[plain.data], Cache()
            ).selection.wavelengths_nm
            if found is None:
                raise InputError(
                    "the scans do not state their wavelengths. Set wavelengths_nm in [data]."
                )
            return [float(f"{nm:.6g}") for nm in found]

        self.variants.extend(map(variant, sweeps.settings(method.sweep, wavelengths_nm)))

    def condition(self, case: Case) -> str | None:
        return self.followup.condition(case) if self.followup else None

    @property
    def roles(self) -> set[str]:
        """The columns to which the benchmark gives a meaning."""
        own = [variant.pipeline for variant in self.variants]
        named = {name for each in own for name in (*each.train.where, *each.evaluate.levels)}
        return named | ({self.followup.column} if self.followup else set())


def _default_name(table: Document, number: int, taken: Sequence[object]) -> str:
    """A method's pipeline, or else its last step. Of two alike, the later gets its number."""
    name = table.get("pipeline")
    if not isinstance(name, str):
        with suppress(InputError):  # It is reported when the method is read.
            name = documents.step_name(documents.tables(table, "step")[-1])
    if not (name and isinstance(name, str)):
        return f"method {number}"
    return f"{name} {number}" if name in taken else name


def _agreed(tables: Sequence[Document]) -> Document:
    """What one method's `[evaluate]` says of these keys holds for all, or no score compares."""
    agreed = {}
    for key in (*_OF_THE_FOLDS, "positive"):
        stated = {class_key(str(table[key])): table[key] for table in tables if key in table}
        if len(stated) > 1:
            raise InputError(f"the methods differ in evaluate.{key}. Set it in [evaluate].")
        if stated:
            (agreed[key],) = stated.values()
    return agreed
