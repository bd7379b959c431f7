"""Hands tasks to Dask distributed, which retries those of a worker that dies."""

import atexit
import gc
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
from typing import Any, NamedTuple, Self

import attrs
from cachetools.func import ttl_cache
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
        order = _Order(session, cloudpickle.dumps(work), Path.cwd(), len(items))
        shared = self._client.submit(bytes, pickle.dumps(order), pure=False)
        threads = self._client.nthreads()
        # Lone tasks go to one worker, which still has the files open that the last one read.
        first = sorted(threads)[:1] if len(items) == 1 else []
        submit = partial(
            self._client.map,
            _execute,
            order=shared,
            pure=False,
            workers=first or None,
            allow_other_workers=bool(first),
        )
        packed = [cloudpickle.dumps(item) for item in items]
        size = _batch_size(len(items), sum(threads.values()))
        batches = [packed[start : start + size] for start in range(0, len(packed), size)]
        futures = deque(submit(batches))
        for batch in batches:
            future = futures.popleft()
            if not isinstance(future.exception(), KilledWorker):
                yield from pickle.loads(future.result())
                continue
            # Dask blames every task of a worker that dies, so each item tries once more, alone.
            for other in futures:
                other.exception()
            for item in batch:
                (future,) = submit([[item]])
                killed = isinstance(future.exception(), KilledWorker)
                yield from [_KILLED] if killed else pickle.loads(future.result())


def _batch_size(items: int, threads: int) -> int:
    """A task costs Dask milliseconds, but with too few of them the workers do not end together."""
    return min(max(1, items // (16 * max(1, threads))), 8)


class _Order(NamedTuple):
    """What all the tasks of one `map` share."""

    session: Session
    work: bytes
    folder: Path
    items: int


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


@ttl_cache(maxsize=1, ttl=1)
def _own_cores(items: int) -> int:
    """This thread's share of its machine, among the workers that are there now and have work."""
    from distributed import get_client, get_worker

    host = get_worker().address.rpartition(":")[0]
    counts = get_client().nthreads()
    threads = sum(counts[address] for address in counts if address.rpartition(":")[0] == host)
    return max(1, min(available_cores() // max(1, min(threads, items)), _MOST_THREADS))


def _execute(batch: list[bytes], order: bytes) -> bytes:
    import cloudpickle

    session, work, folder, items = _unpickled(order)
    os.chdir(folder)  # Paths are as the user typed them.
    os.environ["PACORE_THREADS"] = str(cores := _own_cores(items))
    _limit_libraries(cores)
    _join(session.id, session.plugins)
    done = [session.execute(_unpickled(work), pickle.loads(item)) for item in batch]
    result: bytes = cloudpickle.dumps(done)
    return result


@lru_cache(maxsize=1)
def _join(_run: str, plugins: tuple[Path, ...]) -> None:
    """Once for each run, which goes on with the code that it started with."""
    keep_freed_memory()  # Dask sets the opposite, which costs a third more time.
    atexit.register(gc.freeze)  # Searching the libraries for garbage would hold up the run's end.
    for path in plugins:
        registry.add_plugin_file(path)


_unpickled = lru_cache(maxsize=2)(pickle.loads)
_limit_libraries = lru_cache(maxsize=1)(threadpool_limits)
