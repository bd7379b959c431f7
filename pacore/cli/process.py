"""Settings that make a command quicker, and that only the owner of a process may change."""

import atexit
import ctypes
import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pacore.plugin import hooks

#: glibc's M_MMAP_THRESHOLD and M_TRIM_THRESHOLD, with their values in bytes.
_MALLOC_OPTIONS = {-3: 32 << 20, -1: 256 << 20}


def keep_freed_memory() -> None:
    """Each block of frames would otherwise ask the system for the same pages again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, size_bytes in _MALLOC_OPTIONS.items():
            mallopt(option, size_bytes)


class _Loaded:
    @hooks.hookimpl
    def pacore_run_start(self) -> None:
        importlib.import_module("pacore.output.page")
        gc.freeze()
        gc.enable()


@contextmanager
def quick_start() -> Iterator[None]:
    """Keep the garbage collector from searching the libraries, as they load and at the exit."""
    gc.disable()
    try:
        with hooks.watching(_Loaded()):
            yield
    finally:
        gc.unfreeze()
        gc.enable()
        atexit.register(gc.freeze)
