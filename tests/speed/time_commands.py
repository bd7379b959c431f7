"""Whole commands, reports included: start-up, every demo, and growth with the size of a study."""

import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

import attrs
import numpy as np

import pacore
from pacore.pipeline import documents
from pacore_plugins.readers.ipasc_writer import write_ipasc
from tests.core import scenes
from tests.speed.harness import Timing, best_of, command


def measure():
    yield command("pacore --help", "--help", target="0.3 s", repeats=5)
    yield command("pacore plugins", "plugins", repeats=2)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield from images(Path(folder))
        yield from growth(Path(folder))
        yield overhead()
    for name, path in documents.recipes().items():
        if "demo" in documents.load(path):
            yield command(f"pacore demo {name}", "demo", name, repeats=2)


def images(folder):
    traces = np.random.default_rng(0).integers(-2048, 2048, (1, 1, 128, 2048), np.int16)
    frame = pacore.ChannelData(
        values=traces, element_positions_mm=pacore.linear_array(128, 0.3), sampling_rate_hz=40e6
    )
    for frames, repeats, target in ((1, 3, "3 s"), (100, 1, ""), (1000, 1, "flat memory")):
        values = np.broadcast_to(traces, (frames, 1, 128, 2048))
        write_ipasc(folder / "scan.hdf5", attrs.evolve(frame, values=values))
        work = f"pacore run image, {frames:,} × 128 × 2048"
        yield command(work, "run", "image", folder / "scan.hdf5", target=target, repeats=repeats)


def growth(folder):
    """The atlas, fitted on and applied to ever more scans."""
    from pacore.authoring.export import write_dataset

    manifest = write_dataset("phantom", {"trials": 200, "frames": 1}, folder / "study")
    header, *rows = manifest.read_text().splitlines()
    for count, workers, target in ((20, 1, ""), (200, 1, "11× time, 1.5× memory"), (200, 2, "")):
        manifest.write_text("\n".join([header, *rows[:count]]))
        work = f"pacore run atlas, {count} scans" + f", {workers} workers" * (workers > 1)
        timing = command(work, "run", "atlas", manifest, "--workers", workers, target=target)
        yield timing if workers == 1 else replace(timing, peak_mb=None)


def overhead():
    """Three steps that do next to nothing; the fixed cost of the report is taken off."""
    seconds = []
    for patients in (25, 275):
        scenes.study(patients)

        def run():
            with tempfile.TemporaryDirectory() as out:
                pacore.run("toy.toml", out=out, plugins=[scenes.TOYS], set={"report.cases": 0})

        seconds.append(best_of(run, 2))
    return Timing("The runner, per case and step", (seconds[1] - seconds[0]) / 1500, target="5 ms")
