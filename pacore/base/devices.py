"""Whether kernels run on the processor or on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pacore.base.arguments import checked
from pacore.base.errors import InputError, explain, suggest

DEVICES = ("cpu", "cuda")
_device = ContextVar("device", default="cpu")


def device() -> str:
    """One of `DEVICES`. A plugin that has no GPU kernel need not ask."""
    return _device.get()


@checked
@contextmanager
def using_device(name: str) -> Iterator[None]:
    """Run the plugins that are called inside on this device."""
    if name not in DEVICES:
        raise InputError(f"unknown device {name!r}. {suggest(name, DEVICES)}")
    if name == "cuda":
        _require_gpu()
    token = _device.set(name)
    try:
        yield
    finally:
        _device.reset(token)


def _require_gpu() -> None:
    try:
        from numba import cuda

        problem = None if cuda.is_available() else "none was found"
    except Exception as error:
        problem = explain(error)
    if problem:
        raise InputError(
            f"--device cuda needs an NVIDIA GPU and its driver ({problem}). Install pacore with "
            "the extra [cuda] on a machine that has one, or use --device cpu."
        )
