"""The allocator of a process that is ours: a command, or a worker."""

import ctypes
import sys

#: glibc's M_MMAP_THRESHOLD and M_TRIM_THRESHOLD in bytes, and M_ARENA_MAX: with one arena, what
#: the kernels' threads have freed serves the report too.
_MALLOC_OPTIONS = {-3: 32 << 20, -1: 256 << 20, -8: 1}


def keep_freed_memory() -> None:
    """Each block of frames would otherwise ask the system for the same pages again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)
