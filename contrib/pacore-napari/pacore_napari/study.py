"""The cases that are open: some scans, a manifest's, or those of a run."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import attrs
import numpy as np

import pacore
from pacore import Case, InputError, Regions
from pacore_napari import manifests
from pacore_napari.files import replace

MANIFEST = "cases.csv"
TRUTH, REGIONS = "truth", "regions"
_HASHED_BYTES = 500_000_000


@attrs.frozen(kw_only=True)
class Study:
    cases: list[Case]
    #: The `[data]` keys that the user gave.
    keys: Mapping[str, Any]
    #: Without one, marks are entered in a `cases.csv` beside each scan.
    manifest: Path | None = None
    results: pacore.SavedResults | None = None
    #: The same for as long as the user stays among these cases.
    visit: object = attrs.field(factory=object)

    @classmethod
    def open(cls, paths: Sequence[Path], keys: Mapping[str, Any]) -> tuple[Self, int]:
        """With the number of the case to show first."""
        path = paths[0]
        if len(paths) == 1 and ((path / "run.json").is_file() or (path / ".pacore").is_dir()):
            return cls._of_run(pacore.open_results(path), keys), 0
        if len(paths) == 1 and (path / MANIFEST).is_file():
            paths = [path := path / MANIFEST]
        cases = pacore.list_cases(paths)
        if cases[0].row.get("file"):
            return cls(cases=cases, keys=keys, manifest=path), 0
        listed = {folder: _listed_in(folder) for folder in {file_of(case).parent for case in cases}}
        rows = [_row_of(case, listed[file_of(case).parent]) for case in cases]
        if len(cases) == 1 and rows[0] is not None:
            folder = file_of(cases[0]).parent
            return cls(cases=listed[folder], keys=keys, manifest=folder / MANIFEST), rows[0]
        pairs = zip(cases, rows, strict=True)
        known = [case if row is None else listed[file_of(case).parent][row] for case, row in pairs]
        return cls(cases=known, keys=keys), 0

    @classmethod
    def _of_run(cls, results: pacore.SavedResults, keys: Mapping[str, Any]) -> Self:
        if not (ids := results.ids):
            raise InputError(f"{results.out}: holds no saved cases. A benchmark has only a report.")
        source = cls(cases=[], keys=keys)
        # The run's paths are relative to where it was started, which is not recorded.
        for start in (Path(), results.out.resolve().parent):
            with suppress(InputError, LookupError):
                data = results.record["data"]
                names = [data["manifest"]] if "manifest" in data else data["files"]
                found, _ = cls.open([start / name for name in names], keys)
                if _may_be_inputs([case for case in found.cases if case.id in ids], results):
                    stated = results.model.pipeline.data.defaults.stated()
                    source = attrs.evolve(found, keys={**stated, **keys})
                    break
        scans = {case.id: case for case in source.cases}
        cases = [scans.get(name) or Case(id=name, data=results.path(name)) for name in ids]
        return attrs.evolve(source, cases=cases, results=results)

    def keys_of(self, case: Case) -> dict[str, Any]:
        return {**self.keys, **case.metadata.stated()}

    def has_scan(self, case: Case) -> bool:
        """A run's scan may have been simulated, or moved since."""
        return self.results is None or case.data != self.results.path(case.id)

    def saved(self, number: int, marks: Mapping[str, Regions]) -> tuple[Self, Path]:
        """Write `truth` or `regions` beside a case's scan, and enter them in the manifest."""
        case = self.cases[number]
        if not self.has_scan(case):
            raise InputError("The scan of this case was not found. Open its file to mark it.")
        manifest = self.manifest or file_of(case).parent / MANIFEST
        listed = pacore.list_cases(manifest) if manifest.exists() else []
        row = _row_of(case, listed)
        others = [each for number, each in enumerate(listed) if number != row]
        files: dict[str, Any] = {}
        for column, regions in marks.items():
            files[column] = path = _free_name(case, column, others) if regions.outlines else None
            if path:
                replace(path, _writer(regions))
        cells = {
            column: _relative(path, manifest) if path else "" for column, path in files.items()
        }
        if row is None:
            keys = {key: text for key in self.keys if (text := _cell(self.keys[key], manifest))}
            cells = {"file": _relative(file_of(case), manifest), **keys, **cells}
        manifests.enter(manifest, row, cells)
        truth = files.pop(TRUTH, case.truth)
        companions = {name: path for name, path in {**case.companions, **files}.items() if path}
        cases = [*self.cases]
        cases[number] = attrs.evolve(case, truth=truth, companions=companions)
        return attrs.evolve(self, cases=cases), manifest


def marks_file(case: Case, column: str) -> Path | None:
    found = case.truth if column == TRUTH else case.companions.get(column)
    return found if isinstance(found, Path) else None


def file_of(case: Case) -> Path:
    assert isinstance(case.data, Path)
    return case.data


def _may_be_inputs(cases: Sequence[Case], results: pacore.SavedResults) -> bool:
    """Another study's files may have the same names. One that is quick to read tells them apart."""
    files = (path for path in map(file_of, cases) if path.is_file())
    if (small := next((p for p in files if p.stat().st_size < _HASHED_BYTES), None)) is None:
        return True
    with small.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return f"sha256:{digest}" in results.record["inputs"].values()


def _listed_in(folder: Path) -> list[Case]:
    with suppress(InputError):
        return pacore.list_cases(folder / MANIFEST)
    return []


def _row_of(case: Case, listed: Sequence[Case]) -> int | None:
    """Several rows may share a scan, and then the id tells them apart."""
    scan = file_of(case).resolve()
    rows = [row for row, each in enumerate(listed) if file_of(each).resolve() == scan]
    return next((row for row in rows if listed[row].id == case.id), rows[0] if rows else None)


def _free_name(case: Case, column: str, others: Sequence[Case]) -> Path:
    """No file is replaced but the one that was saved for this case before, and for no other."""
    own = marks_file(case, column)
    uses = [path for each in (case, *others) for path in (each.truth, *each.companions.values())]
    uses = [path.resolve() for path in uses if isinstance(path, Path)]
    if own and (uses.count(own.resolve()) > 1 or not _is_ours(own)):
        own = None
    endings = (f"-{number}" * (number > 1) for number in count(1))
    paths = (file_of(case).with_name(f"{case.id}-{column}{ending}.geojson") for ending in endings)
    return next(path for path in paths if not path.exists() or (own and own.samefile(path)))


def _is_ours(path: Path) -> bool:
    """Another program's file may hold more than outlines, and is not written back the same."""
    with suppress(InputError, OSError), pacore.collecting_notes(), TemporaryDirectory() as folder:
        _writer(pacore.read_regions(path))(again := Path(folder, path.name))
        return again.read_bytes() == path.read_bytes()
    return False


def _writer(regions: Regions) -> Any:
    return lambda path: pacore.create("geojson").write(path, regions)


def _relative(path: Path, manifest: Path) -> str:
    if path.absolute().anchor != manifest.absolute().anchor:  # Another drive.
        return path.absolute().as_posix()
    return Path(
        os.path.relpath(path.parent.resolve() / path.name, manifest.parent.resolve())
    ).as_posix()


def _cell(value: Any, manifest: Path) -> str:
    """A key as a manifest would hold it, or nothing if it fits in no cell."""
    if isinstance(value, str | Path) and Path(value).is_file():
        return _relative(Path(value), manifest)
    values = np.asarray(value)
    return " ".join(map(str, values.ravel())) if values.ndim < 2 and values.dtype != object else ""
