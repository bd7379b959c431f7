"""Compiled kernels, and the threads that run them."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from types import ModuleType
from typing import Any, TypeVar, cast

import psutil

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything that lets loops vectorise, without the promise that no value is NaN or infinite.
_FASTMATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_share: ContextVar[int] = ContextVar("threads", default=0)


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile a function with numba: serial, without the GIL, and kept on disk between runs.

    `options` go to `numba.njit`. It is compiled afresh after a change to its own file, to a file
    from which that imports kernels or intrinsics, or to a number that it imports.
    """
    import numba

    options = {"nogil": True, "error_model": "numpy", "fastmath": _FASTMATH, **options}

    def compile_on_first_call(function: Function) -> Function:
        name = function.__qualname__
        # numba only watches the kernel's own file, and names the cached code after the kernel.
        function.__qualname__ += f"_{_digest_of_imports(function.__globals__, set())}"
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # Neither the package's folder nor the home folder is writable.
            return cast(Function, numba.njit(**options)(function))
        finally:
            function.__qualname__ = name

    return compile_on_first_call


def _digest_of_imports(names: Mapping[str, Any], seen: set[str]) -> str:
    """Of what numba may build into a kernel from other files, given its module's `names`."""
    parts: list[object] = []
    seen.add(names["__name__"])
    for name, value in names.items():
        if isinstance(value, int | float):
            parts.append((name, value))
        elif inspect.ismodule(value) or type(value).__module__.startswith("numba."):
            module = inspect.getmodule(value)
            if module and module.__name__ not in seen and _holds_kernels(module):
                parts += [_digest_of_file(module), _digest_of_imports(vars(module), seen)]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@cache
def _holds_kernels(module: ModuleType) -> bool:
    """Whether it defines kernels or intrinsics, other than numba's own."""
    return not module.__name__.startswith("numba") and any(
        type(value).__module__.startswith("numba.") and inspect.getmodule(value) is module
        for value in list(vars(module).values())
    )


@cache
def _digest_of_file(module: ModuleType) -> str:
    return hashlib.sha256(inspect.getsource(module).encode()).hexdigest()


def thread_count() -> int:
    """The cores that this process may use, or `PACORE_THREADS` if that is set.

    Inside `in_parallel`, it is one part's share of them.
    """
    return _share.get() or max(1, int(os.environ.get("PACORE_THREADS") or available_cores()))


_process = cache(psutil.Process)  # Making one reads several files.


def available_cores() -> int:
    process = _process(os.getpid())
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[int, int], object], count: int, *, grain: int = 1) -> None:
    """Call `work(start, stop)` on all cores, over ranges that together cover `range(count)`.

    No range is shorter than `grain`, so a small job stays on the calling thread.
    """
    threads = thread_count()
    parts = max(1, min(threads, count // grain))
    if parts == 1:
        work(0, count)
        return
    first, *others = pairwise(count * part // parts for part in range(parts + 1))

    def do(span: tuple[int, int]) -> None:
        _share.set(threads // parts)
        work(*span)

    futures = [_pool(os.getpid()).submit(copy_context().run, do, span) for span in others]
    try:
        copy_context().run(do, first)
    finally:
        wait(futures)
    for future in futures:
        future.result()


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One for each process, because a pool that is inherited through fork hangs.

    It starts a thread only when none is idle, so callers never wait for each other.
    """
    return ThreadPoolExecutor(sys.maxsize, "pacore")
