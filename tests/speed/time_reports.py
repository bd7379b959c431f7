"""Each recipe's report by itself, on its demo and on a larger study."""

import tempfile
from functools import partial
from pathlib import Path

import pacore
from pacore.output.page import write_report
from pacore.pipeline import documents
from tests.speed.harness import Timing, best_of, traced_mb

#: What makes the demo of each simulator large.
LARGER = {
    "phantom": {"data.frames": 8},
    "darkfield": {"data.pixels": 512},
    "ovaries": {"data.pixels": 512},
    "targets": {"data.trials": 8},
    "sheet": {"data.trials": 3},
    "vessels": {"data.subjects": 4},
    "gas-challenge": {"data.animals": 6},
}


def measure():
    for name, path in documents.recipes().items():
        document = documents.load(path)
        if "demo" not in document:
            continue
        simulator = (document.get("data", {}) | document["demo"].get("data", {}))["use"]
        larger = {"larger": LARGER[simulator]} if simulator in LARGER else {}
        for size, changes in ({"demo": {}} | larger).items():
            with tempfile.TemporaryDirectory() as folder:
                result = pacore.demo(name, out=folder, set=changes)
                work = partial(write_report, result, Path(folder) / "again.html")
                yield Timing(f"{name}, {size}", best_of(work, 1), peak_mb=traced_mb(work))
