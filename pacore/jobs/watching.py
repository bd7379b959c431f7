"""Follows a folder, applying a model to each scan once it is completely written."""

import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from pacore.base.errors import InputError, writing
from pacore.base.notes import collecting_notes
from pacore.data.case import Case
from pacore.data.scan import Metadata
from pacore.evaluation.applying import Outcome, apply_case
from pacore.evaluation.folds import Fold
from pacore.evaluation.result import Result
from pacore.evaluation.single import judge
from pacore.jobs.job import Job, read_options
from pacore.jobs.running import load_changed
from pacore.output import csv_files
from pacore.output.case_file import CaseFile
from pacore.output.page import png
from pacore.output.pictures import output_figures
from pacore.output.section import cell_text
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.spec import Pipeline
from pacore.reading.manifest import with_distinct_ids
from pacore.reading.opening import open_scan, readable_suffixes
from pacore.reading.settings import DataSettings

_POLL_S = 0.05
#: How long a file must rest before it is tried, and before it is called bad if that fails.
_SETTLED_S, _ABANDONED_S = 0.3, 3.0
_LATEST_PAGE = (
    '<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="1">'
    '<title>Latest scan</title><img src="latest.png" alt="The latest map" style="height: 95vh">'
)


def watch(
    model: str | Path,
    *folders: str | Path,
    out: str | Path = "results",
    set: Mapping[str, Any] | None = None,
    stop: threading.Event | None = None,
    **options: Any,
) -> Result | None:
    """Apply a model to the scans in a folder, and to those that arrive, until Ctrl-C or `stop`.

    Each scan's results are in place as soon as it is done. The report is written at the end; there
    is none if no scan came.
    """
    how = read_options(options)
    if len(folders) != 1 or not Path(folders[0]).is_dir():
        raise InputError("--watch needs one existing folder: pacore apply MODEL --watch FOLDER.")
    folder, out = Path(folders[0]), Path(out)
    if folder.resolve() == out.resolve():
        raise InputError(f"{out}: is the folder that is watched. Choose another --out.")
    _require_nothing_to_lose(folder, out)
    with collecting_notes() as notes, _until_interrupted(stop or threading.Event()) as stop:
        pipeline = load_changed(model, set or {})
        with Job.start(pipeline.name, out, how, notes, [Path(model)], ["latest.png"]) as job:
            watcher = _Watcher(job, pipeline, folder, parts=_companions(pipeline.data))
            print(f"Watching {folder}. Open {out / 'latest.html'}; Ctrl-C stops.", flush=True)
            while not stop.wait(_POLL_S):
                watcher.look(stop)
            inputs = Inputs(files=(folder,))
            return job.publish(watcher.result(), inputs, watcher.keeps) if watcher.done else None


def _companions(data: DataSettings) -> set[Path]:
    """The files of the companions that all scans share. They may lie in the watched folder."""
    scans = (open_scan(path, data.companions.get(n, Metadata())) for n, path in data.files.items())
    return {file.resolve() for scan in scans for file in scan.files}


def _require_nothing_to_lose(folder: Path, out: Path) -> None:
    """An earlier watch's results would be replaced, and its scans may be gone."""
    there = with_distinct_ids([Case(id=path.stem, data=path) for path in folder.iterdir()])
    gone = {path.stem for path in out.glob("cases/*.h5")} - {case.id for case in there}
    if gone and (out / "latest.html").exists():
        raise InputError(
            f"{out}: holds the results of scans that are no longer in {folder}, such as "
            f"{min(gone)}. Move it, or choose another --out."
        )


@contextmanager
def _until_interrupted(stop: threading.Event) -> Iterator[threading.Event]:
    """Ctrl-C then lets the scan in hand finish."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@attrs.define
class _Sighting:
    """A file, as it was when it last changed."""

    state: tuple[int, int]
    since_s: float
    #: How long it must rest before its next try; none once it is dealt with.
    wait_s: float | None = _SETTLED_S


@attrs.define
class _Watcher:
    job: Job
    pipeline: Pipeline
    folder: Path
    done: dict[Path, tuple[Case, Outcome]] = attrs.field(factory=dict)
    _seen: dict[Path, _Sighting] = attrs.field(factory=dict)
    #: Files that belong to another scan, such as the data beside a header.
    _parts: set[Path] = attrs.field(factory=set)
    _suffixes: set[str] = attrs.field(factory=readable_suffixes)

    def look(self, stop: threading.Event) -> None:
        """Deal with the files that have come to rest, oldest first."""
        latest = None
        for path in self._resting():
            if stop.is_set():
                break
            if path.resolve() not in self._parts and (case := self._take(path)):
                latest = case
        if latest:
            self._draw(latest)

    def _resting(self) -> list[Path]:
        now_s, resting = time.monotonic(), []
        for path in self.folder.glob("[!.~]*"):
            if path.suffix.lower() not in self._suffixes:
                continue
            try:
                status = path.stat()
            except OSError:  # Renamed or removed since it was listed.
                continue
            state, seen = (status.st_mtime_ns, status.st_size), self._seen.get(path)
            if seen is None or seen.state != state:
                self._seen[path] = _Sighting(state, now_s)
            elif seen.wait_s is not None and now_s - seen.since_s >= seen.wait_s:
                resting.append(path)
        return sorted(resting, key=lambda path: self._seen[path].state)

    def _take(self, path: Path) -> Case | None:
        """Apply the model to one file. Returns its case if that succeeds."""
        others = (case.id for other, (case, _) in self.done.items() if other != path)
        (case,) = with_distinct_ids([Case(id=path.stem, data=path)], others)
        workers, seen = self.job.workers, self._seen[path]
        known = set(workers.hashes)
        workers.forget()  # The file may have changed since it was last read.
        work = partial(apply_case, self.pipeline, partial(CaseFile.saving, self.job.folder))
        (outcome,) = workers.map("Scan", work, [case])
        if outcome.failure and seen.wait_s == _SETTLED_S:
            seen.wait_s = _ABANDONED_S  # Its writer may only have paused.
            return None
        seen.wait_s = None
        self._parts |= {each.resolve() for each in workers.hashes.keys() - known - {path}}
        self.done = {
            each: self.done[each] for each in self.done if each.resolve() not in self._parts
        }
        self.done[path] = case, outcome
        if outcome.failure:
            print(f"Failed: {outcome.failure.message}", file=sys.stderr, flush=True)
        with writing(self.job.folder.out):
            csv_files.write_tables(self.result(), self.job.folder.staging)
        self.job.folder.publish(self.keeps)
        if outcome.failure or not outcome.evidence:
            return None
        print(f"{case.id}: {cell_text(outcome.evidence.predicted) or 'done'}", flush=True)
        return case

    def _draw(self, case: Case) -> None:
        result, staging = self.result(), self.job.folder.staging
        try:
            outputs = result.outputs(result.methods[0], case)
            figure = next(output_figures(outputs, outputs.plan.last), None)
        except InputError:  # It has been changed or removed meanwhile.
            return
        if figure is not None:
            figure.suptitle(case.id)
            with writing(self.job.folder.out):
                (staging / "latest.png").write_bytes(png(figure))
                (staging / "latest.html").write_text(_LATEST_PAGE, encoding="utf-8")
            self.job.folder.publish(self.keeps)

    def keeps(self, name: str) -> bool:
        stem = Path(name).stem
        return stem == "latest" or any(stem == case.id for case, _ in self.done.values())

    def result(self) -> Result:
        cases, outcomes = zip(*self.done.values(), strict=True)
        groups = {case.id: case.id for case in cases}
        return self.job.result(
            [judge(self.pipeline, Fold([], cases), cases, outcomes, groups)],
            groups,
            self.pipeline.report,
        )
