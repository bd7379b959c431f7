"""Follows a folder, applying a model to each version of each scan once it is completely written."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
from filelock import FileLock, Timeout

from pacore.base.arguments import checked
from pacore.base.errors import InputError, writing
from pacore.base.notes import collecting_notes
from pacore.base.state import file_digest
from pacore.data.scan import Metadata
from pacore.engine.model import Model
from pacore.evaluation.result import Result
from pacore.jobs.arrivals import Arrivals
from pacore.jobs.job import MODEL, Job, files_read, read_options
from pacore.jobs.running import load_changed
from pacore.jobs.watcher import PAGE, PICTURE, WatchedScan, Watcher
from pacore.output.folder import PRIVATE
from pacore.output.growing import LOG
from pacore.output.section import cell_text
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.settings import ReportSettings
from pacore.pipeline.spec import Pipeline
from pacore.reading.opening import open_scan


@checked
def watch(
    model: str | Path | Model,
    *folders: str | Path,
    out: str | Path = "results",
    set: Mapping[str, Any] | None = None,
    stop: threading.Event | None = None,
    on_scan: Callable[[WatchedScan], object] | None = None,
    **options: Any,
) -> Result | None:
    """Apply a model to the scans in a folder, and to those that arrive, until Ctrl-C or `stop`.

    Each scan's results are in place as soon as it is done. It is then printed, or else given to
    `on_scan`. The report is written at the end; there is none if no scan came.
    """
    how = read_options(options)
    if len(folders) != 1 or not Path(folders[0]).is_dir():
        raise InputError("--watch needs one existing folder: pacore apply MODEL --watch FOLDER.")
    folder, out = Path(folders[0]), Path(out)
    if folder.resolve() == out.resolve():
        raise InputError(f"{out}: is the folder that is watched. Choose another --out.")
    with ExitStack() as stack:
        notes = stack.enter_context(collecting_notes())
        stop = stack.enter_context(_until_interrupted(stop or threading.Event()))
        pipeline = load_changed(model, set or {})
        if pipeline.compare.by:
            raise InputError(
                "[compare] needs a manifest's groups, and a watch has none. Leave it out, and "
                "compare the scans afterwards with pacore apply MODEL MANIFEST."
            )
        inputs = Inputs(files=(folder,), method=None if isinstance(model, Model) else Path(model))
        reads = [*files_read(inputs, [pipeline], []), *_shared_files(pipeline)]
        writes = [MODEL, PICTURE, PAGE, LOG]
        job = stack.enter_context(Job.start(pipeline.name, out, how, notes, reads, writes))
        stack.enter_context(_only_watch(out))
        keys = pipeline.data.defaults.under(pipeline.data.given)
        arrivals = Arrivals(folder, keys, [out, job.workers.session.cache_folder, *reads])
        watcher = Watcher(job, pipeline, arrivals, on_scan or _print, _model_key(pipeline, job))
        watcher.resume()
        if on_scan is None:
            print(f"Watching {folder}. Open {out / PAGE}; Ctrl-C stops.", flush=True)
        watcher.follow(stop)
        return watcher.finish(inputs)


def _shared_files(pipeline: Pipeline) -> list[Path]:
    """Those of the companions that all scans share. They may lie in the watched folder."""
    files: list[Path] = []
    for name, path in pipeline.data.files.items():
        with suppress(InputError):  # It is a table or a drawing, which has no further files.
            files += open_scan(path, pipeline.data.companions.get(name, Metadata())).files
    return files


def _model_key(pipeline: Pipeline, job: Job) -> str:
    """Tells whether an earlier watch's answers are this one's too."""
    with writing(job.folder.out):
        path = job.folder.scratch() / MODEL
        Model(attrs.evolve(pipeline, report=ReportSettings())).save(path)
        return file_digest(path)


@contextmanager
def _only_watch(out: Path) -> Iterator[None]:
    try:
        lock = FileLock(out / PRIVATE / "watch").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{out}: another watch is writing there. Choose another --out.") from None
    with lock:
        yield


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


def _print(scan: WatchedScan) -> None:
    if scan.error:
        print(f"Failed: {scan.error}", file=sys.stderr, flush=True)
    else:
        print(f"{scan.id}: {cell_text(scan.predicted) or 'done'}", flush=True)
