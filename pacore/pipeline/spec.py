"""A whole pipeline, and the cases that its `[data]` table points at."""

import uuid
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import attrs

from pacore.base.checks import Array
from pacore.base.errors import Failure, InputError, located, suggest
from pacore.base.parameters import build, convert, parameters
from pacore.data.case import COMPANIONS, Case
from pacore.data.scan import Metadata
from pacore.pipeline import documents
from pacore.pipeline.documents import Document
from pacore.pipeline.settings import DataSettings, Evaluate, GridSettings, ReportSettings, Train
from pacore.pipeline.step import Step, plugin_digest
from pacore.pipeline.wiring import check_inputs
from pacore.plugin import registry
from pacore.plugin.stages import Dataset
from pacore.reading.manifest import read_cases, read_manifest, with_distinct_ids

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
    #: The wavelengths that it learned on, which later scans must have.
    wavelengths_nm: Array | None = None
    #: The SHA-256 of each scan that it learned from, so that none is later taken for held out.
    learned_from: tuple[str, ...] = ()
    #: Those of the scans' further files, such as the data beside a header, where they are known.
    learned_parts: tuple[str, ...] | None = None
    #: The training cases that could not be used, by id.
    left_out: Mapping[str, Failure] = attrs.field(factory=dict)

    @classmethod
    def parse(cls, name: str, document: Document) -> Self:
        if "method" in document:
            raise InputError("this is a benchmark. Use `pacore bench`.")
        documents.require_known(
            document, ["step", "data", "grid", "train", "evaluate", "report", "demo"]
        )
        evaluate = section(document, "evaluate", Evaluate)
        steps: list[Step] = []
        for table in documents.tables(document, "step"):
            with located(f"step {documents.step_name(table) or len(steps) + 1!r}"):
                step = Step.parse(table, evaluate)
                if step.name in (earlier.name for earlier in steps):
                    raise InputError("an earlier step has the same name. Give one a `name`.")
                check_inputs(step, steps)
            steps.append(step)
        with located("[evaluate]"):
            names = [step.name for step in steps]
            if evaluate.step not in (None, *names):
                raise InputError(
                    f"step is {evaluate.step!r}. {suggest(evaluate.step or '', names)}"
                )
            _ = evaluate.scorers
        data = data_settings(document)
        return cls(
            name=name,
            steps=tuple(steps),
            data=data.with_echoes() if any(step.when == "ultrasound" for step in steps) else data,
            grid=section(document, "grid", GridSettings),
            train=section(document, "train", Train),
            evaluate=evaluate,
            report=section(document, "report", ReportSettings),
        )

    @cached_property
    def layout(self) -> tuple[object, ...]:
        """All that the wiring depends on."""
        return tuple((s.name, type(s.stage), s.when, *s.inputs.items()) for s in self.steps)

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


def data_settings(document: Document) -> DataSettings:
    table = document.get("data", {})
    others = {*parameters(Inputs), "use", *documents.dataset_keys(table)}
    known = {*others, *parameters(Metadata), *COMPANIONS}
    if "use" in table:
        known |= parameters(registry.find(table["use"]).load()).keys()
    with located("[data]"):
        documents.require_known(table, known - {"dataset"})
        return DataSettings.parse({key: table[key] for key in table if key not in others})


@attrs.frozen(kw_only=True)
class Inputs:
    """Where the cases come from."""

    files: tuple[Path, ...] = ()
    manifest: Path | None = None
    dataset: Any = None

    @classmethod
    def parse(cls, table: Mapping[str, Any]) -> Self:
        with located("[data]"):
            stated = sorted(table.keys() & {"files", "manifest", "use"})
            if len(stated) > 1:
                raise InputError(f"it has both {' and '.join(stated)}. Keep one.")
            if "use" in table:
                keys = {key: table[key] for key in documents.dataset_keys(table)}
                return cls(dataset=build(registry.find(table["use"]).load(), keys))
            if "manifest" in table:
                return cls(manifest=convert("manifest", table["manifest"], Path))
            files = convert("files", table.get("files", []), tuple[Path, ...] | Path)
            if not files:
                raise InputError(
                    "there is nothing to analyse. Name scans or a manifest on the command line, "
                    "or set files, manifest or use."
                )
            return cls(files=files if isinstance(files, tuple) else (files,))

    @property
    def simulated(self) -> bool:
        return self.dataset is not None and self.dataset.simulated

    @property
    def key(self) -> object:
        return self if self.dataset is None else plugin_digest(self.dataset)

    def cases(self) -> list[Case]:
        if isinstance(self.dataset, Dataset):
            cases = with_distinct_ids(self.dataset())
        else:
            cases = read_manifest(self.manifest) if self.manifest else read_cases(self.files)
        # Only a simulator's data follow from its parameters.
        origin = self.key if self.simulated else uuid.uuid4().hex
        return [attrs.evolve(case, provenance=f"{origin}/{case.id}") for case in cases]
