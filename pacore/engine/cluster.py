"""Hands tasks to Dask distributed, which retries those of a worker that dies."""

import logging
import os
import pickle
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, Self

import attrs
from threadpoolctl import threadpool_limits

from pacore.base.compute import available_cores, thread_count
from pacore.base.errors import Failure, InputError, OutputError, explain
from pacore.base.memory import keep_freed_memory
from pacore.engine.workers import Done, Session
from pacore.plugin import registry

_CONNECT_TIMEOUT_S = 10
_WORKER_TIMEOUT_S = 3600
#: What the user allowed this process, before a task sets its share.
_MOST_THREADS = thread_count()
#: Dask's watch over itself, which serves a dashboard that our own clusters do not have.
_UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
}
_KILLED = Failure(
    "each worker that took it died, from a crash or for lack of memory. Check the workers' logs "
    "and memory, and run again: finished work is in the cache."
)


@attrs.frozen
class Cluster:
    _client: Any

    @classmethod
    @contextmanager
    def connect(cls, workers: int, scheduler: str | None) -> Iterator[Self]:
        """Join `scheduler`, or else start so many workers on loopback."""
        try:
            import dask
            import distributed
        except ImportError:
            raise InputError(
                "--workers and --scheduler need Dask. Install pacore with the extra [cluster]."
            ) from None
        with ExitStack() as stack:
            if scheduler is None:
                stack.enter_context(_main_not_run_again())
                stack.enter_context(dask.config.set(_UNWATCHED))
            address = scheduler or stack.enter_context(
                distributed.LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    worker_dashboard_address=None,
                    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                    memory_limit=0,
                    local_directory=stack.enter_context(tempfile.TemporaryDirectory()),
                    silence_logs=logging.CRITICAL,
                )
            )
            try:
                client = distributed.Client(
                    address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise InputError(
                    f"--scheduler {scheduler}: no Dask scheduler answers ({explain(error)}). "
                    "Start one with `dask scheduler`, and give the address that it prints."
                ) from None
            stack.enter_context(client).wait_for_workers(1, timeout=_WORKER_TIMEOUT_S)
            try:
                yield cls(client)
            except CancelledError as error:
                raise OutputError(
                    f"The cluster could not finish a task ({explain(error)}). Check the workers' "
                    "logs and memory, and run again: finished work is in the cache."
                ) from None

    def map(self, session: Session, work: Any, items: Sequence[Any]) -> Iterator[Done | Failure]:
        import cloudpickle
        from distributed import KilledWorker

        # As bytes, because only a worker that has run the plugin files can unpickle their classes.
        shared = self._client.submit(bytes, cloudpickle.dumps(work), pure=False)
        # Lone tasks go to one worker, which still has the files open that the last one read.
        first = sorted(self._client.nthreads())[:1] if len(items) == 1 else []
        submit = partial(
            self._client.map,
            _execute,
            session=session,
            work=shared,
            folder=Path.cwd(),
            tasks=len(items),
            pure=False,
            workers=first or None,
            allow_other_workers=bool(first),
        )
        packed = [cloudpickle.dumps(item) for item in items]
        futures = deque(submit(packed))
        for item in packed:
            future = futures.popleft()
            if isinstance(future.exception(), KilledWorker):
                # Dask blames every task of a worker that dies, so this one tries once more, alone.
                for other in futures:
                    other.exception()
                (future,) = submit([item])
            killed = isinstance(future.exception(), KilledWorker)
            yield _KILLED if killed else pickle.loads(future.result())


@contextmanager
def _main_not_run_again() -> Iterator[None]:
    """A new process runs its parent's script again, unless that calls itself `__main__`.

    Workers need nothing from it: whatever it defines is sent to them by value.
    """
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


def _own_cores(tasks: int) -> int:
    """This thread's share of its machine, among the workers that are there now and have a task."""
    from distributed import get_client, get_worker

    host = get_worker().address.rpartition(":")[0]
    counts = get_client().nthreads()
    threads = sum(counts[address] for address in counts if address.rpartition(":")[0] == host)
    return max(1, min(available_cores() // max(1, min(threads, tasks)), _MOST_THREADS))


def _execute(item: bytes, session: Session, work: bytes, folder: Path, tasks: int) -> bytes:
    import cloudpickle

    os.chdir(folder)  # Paths are as the user typed them.
    os.environ["PACORE_THREADS"] = str(cores := _own_cores(tasks))
    _limit_libraries(cores)
    keep_freed_memory()  # Dask sets the opposite, which costs a third more time.
    _add_plugins(session.id, session.plugins)
    result: bytes = cloudpickle.dumps(session.execute(_unpickled(work), pickle.loads(item)))
    return result


@lru_cache(maxsize=1)
def _add_plugins(_run: str, paths: tuple[Path, ...]) -> None:
    """Once for each run, which goes on with the code that it started with."""
    for path in paths:
        registry.add_plugin_file(path)


_unpickled = lru_cache(maxsize=1)(pickle.loads)
_limit_libraries = lru_cache(maxsize=1)(threadpool_limits)
