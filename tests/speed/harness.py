"""What the timings share. Each `time_*.py` beside this file has a `measure()` that yields rows."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    #: What we aim for, in words: "8×", "under 0.3 s".
    target: str = ""
    peak_mb: float | None = None


def best_of(work, repeats=7):
    """The shortest time of several calls, after one untimed call."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def traced_mb(work):
    """The most memory that one call holds at once, beyond what was there before."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def command(work, *arguments, target="", repeats=1):
    """`pacore ARGUMENTS` in a new process and a new folder, with its peak memory."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            # Through a small parent, since a child starts with its parent's high-water mark.
            line = [sys.executable, "-c", _PARENT, sys.executable, "-m", "pacore", *arguments]
            peak_kb = int(subprocess.check_output(list(map(str, line)), cwd=folder))
            runs.append((time.perf_counter() - start, peak_kb / 1e3))
    seconds, peak_mb = min(runs)
    return Timing(work, seconds, target=target, peak_mb=peak_mb)


_PARENT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak // 1000 if sys.platform == "darwin" else peak)"""
