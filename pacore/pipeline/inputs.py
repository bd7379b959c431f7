"""Where the cases come from: scans, a manifest, a table of features or a dataset."""

import uuid
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

import attrs

from pacore.base.errors import InputError, located
from pacore.base.parameters import build, convert
from pacore.data.case import REFERENCE, REGIONS, Case
from pacore.pipeline import documents
from pacore.pipeline.settings import GROUP_COLUMNS
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.step import plugin_digest
from pacore.plugin import registry
from pacore.plugin.stages import Dataset
from pacore.reading.cells import column_key
from pacore.reading.feature_table import read_table_cases
from pacore.reading.manifest import read_cases, read_manifest, with_distinct_ids
from pacore.reading.memory import InMemory
from pacore.reading.sheets import TableSource
from pacore.reading.table import TABLE_SUFFIXES


@attrs.frozen(kw_only=True)
class Inputs:
    files: tuple[Path, ...] = ()
    manifest: Path | None = None
    table: Path | None = None
    dataset: Any = None
    held: InMemory | None = None
    #: The TOML file or the model that says what is done with them.
    method: Path | None = None

    @classmethod
    def parse(cls, table: Mapping[str, Any]) -> Self:
        with located("[data]"):
            stated = sorted(table.keys() & documents.INPUT_KEYS)
            if len(stated) > 1:
                raise InputError(f"it has both {' and '.join(stated)}. Keep one.")
            if "use" in table:
                keys = {key: table[key] for key in documents.dataset_keys(table)}
                return cls(dataset=build(registry.find(table["use"]).load(), keys))
            if "manifest" in table:
                return cls(manifest=convert("manifest", table["manifest"], Path))
            if "table" in table:
                return cls(table=convert("table", table["table"], Path))
            if isinstance(table.get("files"), InMemory):
                return cls(held=table["files"])
            files = convert("files", table.get("files", []), tuple[Path, ...] | Path)
            if not files:
                raise InputError(
                    "there is nothing to analyse. Name scans or a manifest on the command line, "
                    "or set files, manifest, table or use."
                )
            return cls(files=files if isinstance(files, tuple) else (files,))

    @property
    def simulated(self) -> bool:
        return self.dataset is not None and self.dataset.simulated

    @property
    def key(self) -> object:
        return self if self.dataset is None else plugin_digest(self.dataset)

    def cases(self, pipeline: Pipeline, also: Collection[str] = ()) -> list[Case]:
        """With the pipeline's companions, and `also` those of the other methods in a benchmark."""
        companions = list(dict.fromkeys([*pipeline.companions, *also]))
        if isinstance(self.dataset, Dataset):
            cases = with_distinct_ids(self.dataset())
        elif table := self._table(pipeline):
            evaluate = pipeline.evaluate
            named = (evaluate.group or "", *evaluate.levels, *pipeline.train.where)
            roles = {*GROUP_COLUMNS, *map(column_key, (*named, pipeline.compare.by or ""))}
            cases = read_table_cases(table, pipeline.data.columns, roles)
        elif self.held:
            cases = self.held.cases(companions)
        elif self.manifest:
            cases = read_manifest(self.manifest, companions)
        else:
            cases = read_cases(self.files, companions)
        # The folds and the groups go by these, before any case is opened.
        files = pipeline.data.files
        if shared := {name: files[name] for name in (REFERENCE, REGIONS) if name in files}:
            cases = [attrs.evolve(c, companions={**shared, **c.companions}) for c in cases]
        # Only a simulator's data follow from its parameters.
        origin = self.key if self.simulated else uuid.uuid4().hex
        return [attrs.evolve(case, provenance=f"{origin}/{case.id}") for case in cases]

    def _table(self, pipeline: Pipeline) -> TableSource | None:
        """A table that is given to a pipeline which starts from features is no manifest."""
        if self.held and pipeline.takes_features:
            return self.held.table
        lone = len(self.files) == 1 and self.files[0].suffix.lower() in TABLE_SUFFIXES
        return self.files[0] if lone and pipeline.takes_features else self.table
