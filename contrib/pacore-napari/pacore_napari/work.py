"""Runs what takes long off the interface's thread."""

import queue
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import attrs
from qtpy.QtCore import QTimer

import pacore

Made = TypeVar("Made")
#: A job calls this with how much is done of how much. It ends a job that has been cancelled.
Progress: TypeAlias = Callable[[int, int], None]
_POLL_MS = 5
#: A job that is over sooner is not announced.
_NOTICED_S = 0.2


class _OvertakenError(Exception):
    pass


@attrs.define(eq=False)
class _Job:
    doing: str
    make: Callable[[Progress], Any]
    deliver: Callable[[Any], object]
    fail: Callable[[], object] | None
    progress: tuple[int, int] = (0, 0)
    is_cancelled: bool = False
    asked_s: float = attrs.field(factory=time.monotonic)


class Work:
    """Each lane runs one job at a time. Of those that wait in it, only the newest is kept.

    So a slider that is dragged shows as many pictures as can be made, and always ends on its last.
    """

    def __init__(self, say: Callable[[str, bool], object]) -> None:
        self._say = say
        self._running: dict[object, _Job] = {}
        self._waiting: dict[object, _Job] = {}
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.on_change: Callable[[], object] = lambda: None
        self._timer = QTimer(interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def status(self) -> tuple[str, int, int] | None:
        """What is being done, and how far it is. A total of 0 is not known."""
        latest_s = time.monotonic() - _NOTICED_S
        jobs = [j for j in self._running.values() if not j.is_cancelled and j.asked_s < latest_s]
        job = max(jobs, key=lambda each: each.progress[1], default=None)
        return (job.doing, *job.progress) if job else None

    @property
    def is_idle(self) -> bool:
        return not self._running

    def start(
        self,
        lane: object,
        doing: str,
        make: Callable[[Progress], Made],
        deliver: Callable[[Made], object],
        fail: Callable[[], object] | None = None,
    ) -> None:
        """`make` runs on a thread, and then `deliver` or `fail` on the interface's."""
        self._waiting[lane] = _Job(doing, make, deliver, fail)
        self._advance(lane)

    def cancel(self, *lanes: object) -> None:
        """Nothing more is delivered from these lanes."""
        for lane in lanes:
            self._waiting.pop(lane, None)
            if job := self._running.get(lane):
                job.is_cancelled = True

    def close(self) -> None:
        """It touches nothing of Qt's, which may be gone by now."""
        self.cancel(*self._running)
        self.on_change = lambda: None

    def post(self, call: Callable[[], object]) -> None:
        """From a running job: have this called on the interface's thread."""
        self._inbox.put(call)

    def attempt(self, call: Callable[[], object]) -> bool:
        """Call it now, and show its error in the window if it has one."""
        try:
            call()
        except Exception as error:
            self._say(_message(error), True)
            return False
        return True

    def _advance(self, lane: object) -> None:
        if lane not in self._running and (job := self._waiting.pop(lane, None)):
            self._running[lane] = job
            threading.Thread(target=self._run, args=(lane, job), daemon=True).start()
            self._timer.start()

    def _run(self, lane: object, job: _Job) -> None:
        def progress(done: int, total: int) -> None:
            if job.is_cancelled or lane in self._waiting:
                raise _OvertakenError
            job.progress = done, total

        made, error = None, None
        with pacore.collecting_notes() as notes:
            try:
                made = job.make(progress)
            except Exception as raised:
                error = raised
        self.post(lambda: self._finish(lane, made, error, notes))

    def _finish(self, lane: object, made: Any, error: Exception | None, notes: list[str]) -> None:
        job = self._running.pop(lane)
        self._advance(lane)
        if job.is_cancelled or isinstance(error, _OvertakenError):
            return
        if error is not None:
            self._say(_message(error), True)
            if job.fail:
                job.fail()
        elif self.attempt(lambda: job.deliver(made)) and notes:
            self._say("\n".join(notes), False)

    def _poll(self) -> None:
        while not self._inbox.empty():
            self.attempt(self._inbox.get())
        self.on_change()
        if self.is_idle:
            self._timer.stop()


def _message(error: Exception) -> str:
    if isinstance(error, pacore.InputError | pacore.OutputError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}. Check that you may write there, and close it."
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"
