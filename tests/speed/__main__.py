"""`make speed`: prints each `time_*.py`, or those that are named, as a Markdown table."""

import importlib
import subprocess
import sys
import warnings
from pathlib import Path

from pacore.output.records import environment


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def show(name):
    print(f"\n## {name}\n\n| Work | Time | Peer | Ratio | Target | Peak memory |")
    print("|---|---|---|---|---|---|")
    for row in importlib.import_module(f"tests.speed.time_{name}").measure():
        compared = row.peer_seconds is not None
        peer = f"{row.peer}: {duration(row.peer_seconds)}" if compared else ""
        ratio = f"{row.peer_seconds / row.seconds:.3g}×" if compared else ""
        peak = "" if row.peak_mb is None else f"{row.peak_mb:,.0f} MB"
        cells = (row.work, duration(row.seconds), peer, ratio, row.target, peak)
        print(f"| {' | '.join(cells)} |", flush=True)


warnings.simplefilter("ignore", UserWarning)
everything = sorted(path.stem[5:] for path in Path(__file__).parent.glob("time_*.py"))
if len(names := sys.argv[1:] or everything) == 1:
    show(*names)
else:
    print(", ".join(f"{key} {value}" for key, value in environment().items()), flush=True)
    for each in names:  # A process each, so that none inherits another's memory or threads.
        subprocess.run([sys.executable, "-m", "tests.speed", each], check=True)
