"""Answers the scans that a watch finds, and remembers what has come of each."""

import math
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from pacore.base.errors import OutputError, caught, writing
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.plots import png
from pacore.evaluation.applying import CaseResult, apply_case
from pacore.evaluation.folds import Fold
from pacore.evaluation.result import Result
from pacore.evaluation.validation import score_run
from pacore.jobs.arrivals import Arrivals, Stamps, require_scans_remain, still_there
from pacore.jobs.job import Job
from pacore.output import growing
from pacore.output.case_file import CaseFile
from pacore.output.csv_files import write_tables
from pacore.output.growing import LOG, Answered, GrowingResults
from pacore.output.ledger import Ledger
from pacore.output.pictures import output_figures
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.spec import Pipeline
from pacore.reading.manifest import with_distinct_ids

_POLL_S = 0.05
#: A crowded folder is looked at less often, so that looking takes at most this share of the time.
_POLL_SHARE = 0.1
#: How long a scan must go on failing before that is told, since its writer may only have paused.
_PATIENCE_S = 3.0
PICTURE, PAGE = "latest.png", "latest.html"
_PAGE_TEXT = (
    '<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="1">'
    '<title>Latest scan</title><img src="latest.png" alt="The latest map" style="height: 95vh">'
)


@attrs.frozen(kw_only=True)
class WatchedScan:
    """What a watch has made of one scan."""

    id: str
    path: Path
    #: Its class or value, as in cases.csv.
    predicted: str | float = ""
    #: Why it has no answer. It is tried again if its files change.
    error: str | None = None
    _outputs: Callable[[], Mapping[str, Any]] = attrs.field(default=dict, repr=False)

    @property
    def outputs(self) -> Mapping[str, Any]:
        """Each step's output for its first frames. Look them up before `on_scan` returns."""
        return self._outputs()


@attrs.define
class _Failing:
    """A version of a scan that has had no answer so far."""

    stamps: Stamps
    outcome: CaseResult
    #: How long after its first failure it is tried again, in case it was merely locked.
    retry_s: float
    since_s: float = attrs.field(factory=time.monotonic)
    told: bool = False


@attrs.define
class Watcher:
    _job: Job
    _pipeline: Pipeline
    _arrivals: Arrivals
    _tell: Callable[[WatchedScan], object]
    _model_key: str
    _answered: dict[str, Answered] = attrs.field(factory=dict)
    #: Those of this watch, without the ones that it goes on from.
    _outcomes: list[CaseResult] = attrs.field(factory=list)
    #: The latest answer that each of the folder's names is part of.
    _latest: dict[str, Answered] = attrs.field(factory=dict)
    #: For each id that is taken, in lower case: the last number that was put after it.
    _ids: Counter[str] = attrs.field(factory=Counter)
    _failing: dict[str, _Failing] = attrs.field(factory=dict)
    _results: GrowingResults | None = None
    _problems: list[str] = attrs.field(factory=list)
    _start_ns: int = attrs.field(factory=time.time_ns)

    def resume(self) -> None:
        """Go on from an earlier watch with the same model. Another model starts afresh."""
        key, earlier = growing.read_log(self._job.folder.out)
        if key != self._model_key:
            require_scans_remain(self._job.folder.out)
            return
        for answered in earlier:
            self._enter(answered)
            self._arrivals.remember(answered.scan, answered.stamps)
            self._job.workers.hashes |= {Path(p): each for p, each in answered.hashes.items()}

    def follow(self, stop: threading.Event) -> None:
        pause_s = 0.0
        while not stop.wait(pause_s):
            start_s, newest = time.thread_time(), None
            rested = self._arrivals.look(again=self._due())
            pause_s = max(_POLL_S, (time.thread_time() - start_s) / _POLL_SHARE)
            for scan, stamps in self._arrivals.scans(rested):
                newest = self._take(scan, stamps) or newest
                if stop.is_set():
                    break
            if newest:
                self._draw(newest)

    def finish(self, inputs: Inputs) -> Result | None:
        """Write the report, on this watch's scans and on those that it went on from."""
        answered = self._answered.values()
        gone = {each.id for each in answered if not still_there(each.folder, each.stamps)}
        if gone:  # The report and the hooks read their scans again.
            note(
                f"{len(gone):,} of the scans have since been saved over or removed, so the report "
                "leaves them out. Their rows in the tables, and their files in cases, remain."
            )
        cases = [self._case(e.id, e.scan, e.stamps) for e in answered if e.id not in gone]
        outcomes = [each for each in self._outcomes if each.id not in gone]
        for scan, failing in self._failing.items():
            path, failure = self._arrivals.folder / scan, failing.outcome.failure
            if failure and path.is_dir() and not failing.told:
                note(f"A subfolder was not read as a scan. {failure.message}")
            elif failing.told or path.exists():
                cases.append(self._case(name := self._free_id(scan), scan, failing.stamps))
                outcomes.append(attrs.evolve(failing.outcome, id=name))
                self._ids[name.casefold()] = 1
        if not (cases or gone):
            return None
        result = self._result(cases, outcomes)
        predicted = {each.id: each.predicted for each in answered}
        folds = [(Fold([], cases), self._pipeline)]
        method = attrs.evolve(result.methods[0], predicted=predicted, folds=folds)
        result = attrs.evolve(result, methods=[method])
        return self._job.publish(result, inputs, self._kept() if self._answered else ())

    def _due(self) -> list[str]:
        """The failing scans that it is time to try again. Each wait is twice the one before."""
        now_s = time.monotonic()
        due = {n: each for n, each in self._failing.items() if now_s - each.since_s >= each.retry_s}
        for failing in due.values():
            opened = failing.outcome.kind is not None
            failing.retry_s = math.inf if opened else 2 * (now_s - failing.since_s)
        return list(due)

    def _take(self, scan: str, stamps: Stamps) -> WatchedScan | None:
        """Apply the model to one scan. Returns its answer, if it has a new one."""
        job, case = self._job, self._case(self._free_id(scan), scan, stamps)
        job.workers.forget()  # Its files may have changed since they were last read.
        earlier_hashes, job.workers.hashes = job.workers.hashes, {}
        work = partial(apply_case, self._pipeline, partial(CaseFile.saving, job.folder))
        (outcome,) = job.workers.map("Scan", work, [case], lambda c, why: CaseResult(c.id, why))
        hashes = {str(path): each for path, each in job.workers.hashes.items()}
        earlier_hashes |= job.workers.hashes
        job.workers.hashes = earlier_hashes
        if outcome.failure:
            self._fail(scan, stamps, outcome)
            return None
        for name in stamps:
            self._failing.pop(name, None)
        answered = Answered(
            id=case.id,
            folder=str(self._arrivals.folder.resolve()),
            scan=scan,
            stamps=stamps,
            content=sorted(outcome.hashes),
            hashes=hashes,
            predicted=outcome.predicted,
        )
        result = self._result([case], [outcome])
        if (before := self._latest.get(scan)) and before.content == answered.content:
            # It was only touched, or copied in again, so only its stamps are new.
            (job.folder.staging / _case_file(case.id)).unlink(missing_ok=True)
            self._publish(attrs.evolve(before, folder=answered.folder, stamps=stamps), result, {})
            return None
        with writing(job.folder.out):
            write_tables(result, scratch := job.folder.scratch())
            tables = growing.rows_by_case(scratch)
        self._publish(answered, result, tables)
        self._outcomes.append(outcome)
        watched = WatchedScan(
            id=case.id,
            path=self._arrivals.folder / scan,
            predicted=answered.predicted,
            outputs=partial(result.outputs, result.methods[0], case),
        )
        self._tell(watched)
        return watched

    def _fail(self, scan: str, stamps: Stamps, outcome: CaseResult) -> None:
        failing, path = self._failing.get(scan), self._arrivals.folder / scan
        if failing is None or failing.stamps != stamps:
            self._failing[scan] = _Failing(stamps, outcome, _PATIENCE_S)
            return
        failing.outcome = outcome
        # A subfolder that was there before the watch need not be meant as a scan.
        is_bystander = path.is_dir() and stamps[scan][1] < self._start_ns
        lasting = time.monotonic() - failing.since_s >= _PATIENCE_S
        if lasting and not (failing.told or (is_bystander and outcome.kind is None)):
            failing.told, error = True, outcome.failure and outcome.failure.message
            self._tell(WatchedScan(id=outcome.id, path=path, error=error))

    def _publish(self, answered: Answered, result: Result, tables: dict[str, growing.Rows]) -> None:
        folder, name = self._job.folder, _case_file(answered.id)
        if self._results is None:  # Earlier results stay until there is something to replace them.
            self._job.stage_model(result)
            kept = self._kept() if self._answered else ()
            self._results = GrowingResults.start(folder, self._model_key, kept)
        elif (folder.staging / name).exists():
            self._results.add(name)
        problems = self._results.record(answered, tables)
        self._enter(answered)
        for text in (text for text in problems if text not in self._problems):
            print(f"A table has to wait for its new rows. {text}", file=sys.stderr, flush=True)
        self._problems = problems

    def _draw(self, scan: WatchedScan) -> None:
        """A picture that cannot be drawn or shown must not end the watch."""
        staging = self._job.folder.staging
        with suppress(OutputError), caught():
            outputs: Any = scan.outputs
            figure = next(output_figures(outputs, outputs.plan.last))
            figure.suptitle(scan.id)
            assert self._results is not None
            for name, data in ((PAGE, _PAGE_TEXT.encode()), (PICTURE, png(figure))):
                (staging / name).write_bytes(data)
                self._results.add(name)

    def _enter(self, answered: Answered) -> None:
        self._answered[answered.id] = answered
        self._latest |= dict.fromkeys(answered.stamps, answered)
        self._ids[answered.id.casefold()] = 1

    def _free_id(self, scan: str) -> str:
        """A scan's name, and for its later versions that name with a number."""
        path = self._arrivals.folder / scan
        name = stem = with_distinct_ids([Case(id=path.stem, data=path)])[0].id
        number = self._ids[stem.casefold()]
        while name.casefold() in self._ids:
            self._ids[stem.casefold()], number = number, number + 1
            name = f"{stem}-{number}"
        return name

    def _case(self, name: str, scan: str, stamps: Stamps) -> Case:
        saved = datetime.fromtimestamp(max(each[1] for each in stamps.values()) / 1e9).astimezone()
        columns = {"file": scan, "saved": saved.isoformat(timespec="seconds")}
        path = self._arrivals.folder / scan
        return Case(id=name, data=path, columns=columns, provenance=uuid.uuid4().hex)

    def _kept(self) -> set[str]:
        """What may stem from scans that are gone: the case files, and hooks' folders too."""
        earlier = Ledger.read(self._job.folder.out).checksums
        further = (name for name in earlier if "/" in name and not name.startswith("figures/"))
        return {LOG, PICTURE, PAGE, *further}

    def _result(self, cases: Sequence[Case], outcomes: Sequence[CaseResult]) -> Result:
        groups, judged = {case.id: case.id for case in cases}, {each.id for each in outcomes}
        fold = Fold([], [case for case in cases if case.id in judged])
        method = score_run(self._pipeline, fold, cases, outcomes, groups)
        return self._job.result([method], groups, self._pipeline.report)


def _case_file(name: str) -> str:
    return f"cases/{name}.h5"
