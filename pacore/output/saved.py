"""A results folder, opened again after its run or while a watch adds to it."""

import json
from pathlib import Path
from typing import Any

import attrs
import h5py

from pacore.base.arguments import checked
from pacore.base.errors import InputError, suggest
from pacore.base.state import read_archive
from pacore.data.shown import Shown, listed
from pacore.engine.model import Model, load
from pacore.output.growing import LOG
from pacore.reading.lazy import read
from pacore.reading.opening import reading
from pacore.reading.own_tables import own_table


@attrs.frozen
class SavedResults(Shown):
    """Nothing is read until it is asked for, so it always shows the folder as it is."""

    out: Path

    def _facts(self) -> dict[str, str | None]:
        ids, tables = self.ids, sorted(path.stem for path in self.out.glob("*.csv"))
        return {
            "Folder": str(self.out),
            "Cases": f"cases {listed(ids)}" if ids else None,
            "Tables": f"tables {listed(tables)}",
        }

    @property
    def ids(self) -> list[str]:
        """The cases that have saved steps, in the order of cases.csv."""
        ids = dict.fromkeys(self.table("cases")["id"])
        return [name for name in ids if self._file(name).is_file()]

    @property
    def record(self) -> dict[str, Any]:
        """The content of run.json, which a watch writes only when it ends."""
        with reading(path := self.out / "run.json"):
            return dict(json.loads(path.read_bytes()))

    @property
    def model(self) -> Model:
        return load(self.out / "model.npz")

    @checked
    def table(self, name: str) -> Any:
        """One of the CSV files, such as `metrics`, as a `pandas.DataFrame`."""
        return own_table(self.out, name)

    @checked
    def path(self, id: str) -> Path:
        """The file that holds a case's saved steps."""
        if not self._file(id).is_file():
            raise InputError(f"{self.out}: has no saved case {id!r}. {suggest(id, self.ids[:99])}")
        return self._file(id)

    def steps(self, id: str) -> list[str]:
        """The names of a case's saved steps, in the pipeline's order."""
        with reading(path := self.path(id)), h5py.File(path) as file:
            saved = list(file)
        with reading(path := self.out / "model.npz"):  # Its plugins need not be installed.
            header, _ = read_archive(path)
        return [step["name"] for step in header["steps"] if step["name"] in saved]

    def read(self, id: str, step: str | None = None) -> Any:
        """A saved step, as the type that it gave. By default it is the last one."""
        return read(self.path(id), variable=step or self.steps(id)[-1])

    def _file(self, name: str) -> Path:
        return self.out / "cases" / f"{name}.h5"


@checked
def open_results(folder: str | Path = "results") -> SavedResults:
    """The results that a run, a benchmark or a watch has written to `folder`."""
    if not any(Path(folder, name).is_file() for name in ("run.json", LOG)):
        raise InputError(f"{folder}: holds no results. Give the --out folder of a run.")
    return SavedResults(Path(folder))
