"""Starts and ends a command sooner, by means that only the owner of a process may use."""

import atexit
import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager

from pacore.plugin import hooks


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
