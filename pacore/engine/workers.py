"""Runs tasks in this process or on a Dask cluster. The tasks are the same either way."""

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

import attrs

from pacore.base.checks import between, machine_memory_bytes
from pacore.base.devices import using_device
from pacore.base.errors import Failure, OutputError
from pacore.base.notes import collecting_notes, note
from pacore.engine.cache import Cache
from pacore.engine.disk import Disk
from pacore.plugin import hooks, registry
from pacore.reading.files import Files, Hashes

Item = TypeVar("Item")
Value = TypeVar("Value")

_local = threading.local()


@attrs.frozen(kw_only=True)
class Options:
    """How a run is carried out. None of these changes its numbers."""

    #: Where finished work is kept: `cache` inside the output folder by default.
    cache: str | Path | None = None
    #: The most that the cache may hold; 0 turns it off.
    cache_gb: float = attrs.field(default=10, validator=between(0, 1e6))
    #: The processes of a local Dask cluster.
    workers: int = attrs.field(default=1, validator=between(1, 4096))
    #: The address of a Dask scheduler to use instead.
    scheduler: str | None = None
    device: str = "cpu"
    #: Python files with plugins.
    plugins: tuple[Path, ...] = ()


@attrs.frozen(kw_only=True)
class Session:
    """What a task must know about its run, wherever it is carried out."""

    id: str
    cache_folder: Path
    cache_bytes: float
    #: How much of its recent work each worker keeps in memory.
    memory_bytes: int
    device: str
    plugins: tuple[Path, ...]
    #: Counts the times that the input files were to be forgotten.
    round: int = 0
    #: Those that any worker has found since then.
    hashes: Hashes = attrs.field(factory=dict)

    def cache(self) -> Cache:
        """This thread's cache for this run."""
        if getattr(_local, "id", None) != self.id:
            _local.id = self.id
            disk = Disk(self.cache_folder, self.cache_bytes)
            _local.cache = Cache.for_run(disk, self.memory_bytes)
        cache: Cache = _local.cache
        if getattr(_local, "round", 0) != self.round:
            _local.round, cache.files = self.round, Files(labels=cache.files.labels)
        return cache

    def execute(self, work: Callable[..., Any], item: Any) -> "Done":
        cache = self.cache()
        disk, files = cache.disk, cache.files
        assert disk is not None
        files.known = self.hashes
        with using_device(self.device), collecting_notes() as notes:
            value = work(item, cache=cache)
        done = Done(value, notes, disk.found, disk.made, files.new_hashes)
        disk.found, disk.made, files.new_hashes = set(), set(), {}
        return done


@attrs.frozen
class Done:
    """A task's value, with what the run's record needs to know about it."""

    value: Any
    notes: list[str]
    found: set[str]
    made: set[str]
    hashes: Hashes


@attrs.define
class Workers:
    session: Session
    _map: Callable[[Session, Any, Sequence[Any]], Iterator[Done | Failure]]
    #: The SHA-256 of each input file.
    hashes: dict[Path, str] = attrs.field(factory=dict)
    _found: set[str] = attrs.field(factory=set)
    _made: set[str] = attrs.field(factory=set)

    @classmethod
    @contextmanager
    def start(cls, options: Options, out: Path, memory_bytes: int) -> Iterator[Self]:
        session = Session(
            id=uuid.uuid4().hex,
            cache_folder=Path(options.cache or out / "cache").resolve(),
            cache_bytes=options.cache_gb * 1e9,
            # Each worker of a benchmark goes over all the cases, so none can do with a share.
            memory_bytes=min(memory_bytes, machine_memory_bytes() // (8 * options.workers)),
            device=options.device,
            plugins=tuple(registry.plugin_files()),
        )
        with ExitStack() as stack:
            if options.scheduler is None:  # A cluster's GPUs need not be on this machine.
                stack.enter_context(using_device(options.device))
            stack.callback(vars(_local).clear)
            stack.callback(Disk(session.cache_folder, session.cache_bytes).trim)
            mapper: Any = _map_here
            if options.scheduler is not None or options.workers > 1:
                from pacore.engine.cluster import Cluster

                mapper = stack.enter_context(
                    Cluster.connect(options.workers, options.scheduler)
                ).map
            yield cls(session, mapper)

    def forget(self) -> None:
        """Make every worker open and hash its files afresh."""
        self.session = attrs.evolve(self.session, round=self.session.round + 1, hashes={})

    @property
    def share_work(self) -> bool:
        """Whether other processes do the tasks, and pass their work on through the cache."""
        return self._map is not _map_here and self.session.cache_bytes > 0

    @property
    def reused(self) -> int:
        """How many results came from an earlier run."""
        return len(self._found - self._made)

    def map(
        self,
        phase: str,
        work: Callable[..., Value],
        items: Sequence[Item],
        lost: Callable[[Item, Failure], Value] | None = None,
    ) -> list[Value]:
        return list(self.each(phase, work, items, lost))

    def each(
        self,
        phase: str,
        work: Callable[..., Value],
        items: Sequence[Item],
        lost: Callable[[Item, Failure], Value] | None = None,
    ) -> Iterator[Value]:
        """`work(item, cache=...)` for each item, in order.

        `lost` gives the value of an item that kills each worker that takes it.
        """
        hooks.call("pacore_progress", phase=phase, done=0, total=len(items))
        results = zip(items, self._map(self.session, work, items), strict=True)
        for count, (item, done) in enumerate(results, 1):
            if isinstance(done, Failure):
                if lost is None:
                    raise OutputError(f"{phase}: {done.message}")
                done = Done(lost(item, done), [], set(), set(), {})
            self._found |= done.found
            self._made |= done.made
            self.session.hashes.update(done.hashes)
            self.hashes |= {path: found for path, (_, found) in done.hashes.items()}
            for text in done.notes:
                note(text)
            hooks.call("pacore_progress", phase=phase, done=count, total=len(items))
            yield done.value


def _map_here(session: Session, work: Any, items: Sequence[Any]) -> Iterator[Done]:
    return (session.execute(work, item) for item in items)
