"""A whole pipeline: its steps and settings, and what it has learned."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Self, TypeVar

import attrs

from pacore.base.checks import Array
from pacore.base.errors import Failure, InputError, located, suggest
from pacore.base.parameters import build, parameters
from pacore.data.scan import Metadata
from pacore.data.tables import Features
from pacore.pipeline import documents
from pacore.pipeline.compare import Compare
from pacore.pipeline.documents import Document, Suits
from pacore.pipeline.grid import GridSettings
from pacore.pipeline.settings import KEPT_TABLES, Evaluate, ReportSettings, Train
from pacore.pipeline.step import Step
from pacore.pipeline.wiring import check_inputs, companions_of, signature
from pacore.plugin import registry
from pacore.plugin.companions import registered
from pacore.reading.settings import DataSettings, TableColumns

Settings = TypeVar("Settings")


def section(document: Document, name: str, cls: type[Settings]) -> Settings:
    with located(f"[{name}]"):
        return build(cls, document.get(name, {}))


@attrs.frozen(kw_only=True, eq=False)
class Pipeline:
    """Steps and their settings. After fitting, the steps hold what they learned."""

    name: str
    steps: tuple[Step, ...]
    data: DataSettings = attrs.field(factory=DataSettings)
    grid: GridSettings = attrs.field(factory=GridSettings)
    train: Train = attrs.field(factory=Train)
    evaluate: Evaluate = attrs.field(factory=Evaluate)
    report: ReportSettings = attrs.field(factory=ReportSettings)
    compare: Compare = attrs.field(factory=Compare)
    #: The wavelengths that it learned on, which later scans must have.
    wavelengths_nm: Array | None = None
    #: The SHA-256 of each scan that it learned from, so that none is later taken for held out.
    learned_from: tuple[str, ...] = ()
    #: Those of the scans' further files, such as the data beside a header, where they are known.
    learned_parts: tuple[str, ...] | None = None
    #: A salted hash of each patient that it learned from, where a column named them.
    learned_groups: tuple[str, ...] = ()
    #: The training cases that could not be used, by id.
    left_out: Mapping[str, Failure] = attrs.field(factory=dict)
    #: How long each step took to learn, without the work on its inputs. A model's file omits it.
    training_s: Mapping[str, float] = attrs.field(factory=dict)

    @classmethod
    def parse(cls, name: str, document: Document, also: Collection[str] = ()) -> Self:
        """`also` are the companions of the other methods in a benchmark, which share `[data]`."""
        if "method" in document:
            raise InputError("this is a benchmark. Use `pacore bench`.")
        documents.require_known(
            document, ["step", "data", "train", *KEPT_TABLES, "compare", "demo", "suits"]
        )
        steps, evaluate = parse_steps(document)
        companions = [*companions_of(steps, evaluate.scorers.values()), *also]
        for index, step in enumerate(steps):
            with located(f"step {step.name!r}"):
                check_inputs(step, steps[:index], companions)
        report, images = section(document, "report", ReportSettings), ["data", *companions]
        images += [step.name for step in steps]
        for unknown in (each for each in report.backdrop if each not in images):
            raise InputError(f"[report]: backdrop names {unknown!r}. {suggest(unknown, images)}")
        awaited = {(step.when or "").partition(" ")[0] for step in steps}
        # Where the scan may itself be pulse-echo, a companion claims keys only where it is present.
        awaited = set() if section(document, "suits", Suits).pulse_echo else awaited
        expected = [each for key, each in registered().items() if key in awaited]
        return cls(
            name=name,
            steps=steps,
            data=data_settings(document, companions).claimed_by(expected),
            grid=section(document, "grid", GridSettings),
            train=section(document, "train", Train),
            evaluate=evaluate,
            report=report,
            compare=section(document, "compare", Compare),
        )

    @cached_property
    def layout(self) -> tuple[object, ...]:
        """All that the wiring depends on."""
        return tuple(
            (s.name, type(s.stage), s.stage.idle_inputs, s.when, *s.inputs.items())
            for s in self.steps
        )

    @cached_property
    def companions(self) -> dict[str, tuple[type, ...]]:
        """The companions that it can take, with the types that its steps want of each."""
        return companions_of(self.steps, self.evaluate.scorers.values())

    @property
    def takes_features(self) -> bool:
        """Whether it starts from a table, and not from a scan."""
        first_inputs = signature(type(self.steps[0].stage)).inputs.values()
        return Features in next(iter(first_inputs), ())

    @property
    def learns(self) -> bool:
        return any(step.stage.learns for step in self.steps)

    def has_learned(self, hashes: Sequence[str]) -> bool:
        """Whether the scan with these files was trained on. Two cubes may have the same header."""
        if not hashes or hashes[0] not in self.learned_from:
            return False
        return self.learned_parts is None or {*hashes[1:]} <= {*self.learned_parts}

    def step(self, name: str) -> Step:
        return next(step for step in self.steps if step.name == name)

    def with_step(self, new: Step) -> Self:
        """A copy in which `new` takes the place of its namesake."""
        steps = tuple(new if step.name == new.name else step for step in self.steps)
        return attrs.evolve(self, steps=steps)


def parse_steps(document: Document) -> tuple[tuple[Step, ...], Evaluate]:
    """The steps, and `[evaluate]`, from which some of them take a parameter."""
    evaluate = section(document, "evaluate", Evaluate)
    steps: dict[str, Step] = {}
    for table in documents.tables(document, "step"):
        with located(f"step {documents.step_name(table) or len(steps) + 1!r}"):
            step = Step.parse(table, evaluate)
            if steps.setdefault(step.name, step) is not step:
                raise InputError("an earlier step has the same name. Give one a `name`.")
    with located("[evaluate]"):
        if evaluate.step not in (None, *steps):
            raise InputError(f"step is {evaluate.step!r}. {suggest(evaluate.step or '', steps)}")
        _ = evaluate.scorers
    return tuple(steps.values()), evaluate


def data_settings(document: Document, companions: Collection[str]) -> DataSettings:
    table = document.get("data", {})
    others = {*documents.INPUT_KEYS, *documents.dataset_keys(table)}
    known = {*others, *parameters(Metadata), *parameters(TableColumns), *companions}
    if "use" in table:
        known |= parameters(registry.find(table["use"]).load()).keys()
    with located("[data]"):
        documents.require_known(table, known)
        return DataSettings.parse({k: table[k] for k in table if k not in others}, companions)
