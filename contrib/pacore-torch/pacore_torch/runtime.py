"""PyTorch's global settings, changed for a while and then put back."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

import pacore


@contextmanager
def on_our_threads() -> Iterator[None]:
    """On the cores that pacore has given this step."""
    threads = torch.get_num_threads()
    torch.set_num_threads(pacore.thread_count())
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def repeatable(seed: int = 0) -> Iterator[None]:
    """Seeded and deterministic, on pacore's threads."""
    mode, tuning = torch.get_deterministic_debug_mode(), torch.backends.cudnn.benchmark
    torch.set_deterministic_debug_mode("error")
    torch.backends.cudnn.benchmark = False  # It would choose among algorithms by their timings.
    try:
        with on_our_threads(), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)  # Every number is drawn on the processor.
            yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        torch.backends.cudnn.benchmark = tuning
