"""From channel data in memory to the map of the whole field, and the time to train for it."""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import attrs
import numpy as np
import psutil

import pacore
from tests.speed.harness import Timing

FRAMES = 1000
#: For each recipe: its last step, and simulator settings that give 20 frames a material or level.
RECIPES = {
    "mixture": ("calibrated-mixture", ["levels=[0, 0.5, 1]", "trials=2", "frames=10"]),
    "mixture-paper": ("atlas-mixture", ["levels=[0, 1]", "trials=2", "frames=10"]),
    "atlas": ("atlas", ["trials=2", "frames=10"]),
}


def command(*words):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "pacore", *map(str, words)], check=True, capture_output=True
    )
    return time.perf_counter() - start


def simulated(folder, settings):
    command("simulate", "phantom", "--out", folder, *(f"--set={each}" for each in settings))
    return folder / "cases.csv"


def single_frames(folder):
    """Fresh arrays for each frame, as a scanner would hand over."""
    scans = [pacore.read(path) for path in sorted(folder.rglob("*.hdf5"))]
    frames = [scan.frame(index) for scan in scans for index in range(len(scan.values))]
    return [attrs.evolve(frame, values=np.array(frame.values, order="C")) for frame in frames]


def latencies(model, step, frames, count=FRAMES):
    """The seconds of each call, and the MB by which memory grew after the first tenth."""
    seconds, resident_mb = np.empty((2, count))
    for index in range(-1, count):  # The first call compiles.
        start = time.perf_counter()
        outputs = model(frames[index % len(frames)])
        seconds[index] = time.perf_counter() - start
        resident_mb[index] = psutil.Process().memory_info().rss / 1e6
        assert len(outputs[step].values) > 50, "the target was not found"
    tenth = count // 10
    return seconds, resident_mb[-tenth:].max() - resident_mb[tenth : 2 * tenth].max()


def full_of_targets(frame):
    """The frame with 184 more absorbers, about 3 mm apart in depth and 4.5 mm across."""
    random, x_mm = np.random.default_rng(0), frame.element_positions_mm[:, 0]
    values, sample_mm = frame.values.copy(), frame.depth_speed_mm_s / frame.sampling_rate_hz
    for at_x_mm, at_z_mm in itertools.product(np.linspace(-16, 16, 8), np.linspace(6, 72, 23)):
        aside_mm = x_mm - at_x_mm - random.normal()
        late = np.arange(values.shape[3]) - np.hypot(aside_mm, at_z_mm)[:, None] / sample_mm
        heard = np.exp(-2 * (aside_mm[:, None] / at_z_mm) ** 2 - late**2 / 32)
        values -= frame.values.max() * late * heard
    return attrs.evolve(frame, values=values)


def two_ustb_images(frame):
    from tests.speed.time_beamformers import ustb_slsc

    grid = pacore.default_grid(frame)
    ustb_slsc(frame, pacore.Grid(x_mm=grid.x_mm[:2], z_mm=grid.z_mm[:256]))  # It compiles too.
    start = time.perf_counter()
    for band in (0, 1):
        ustb_slsc(attrs.evolve(frame, values=frame.values[:, [band]], wavelengths_nm=None), grid)
    return time.perf_counter() - start


def measure():
    peer_seconds = None
    for recipe, (step, settings) in RECIPES.items():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            manifest = simulated(folder / "train", settings)
            # A new folder each time, so that nothing is cached but the compiled kernels.
            runs = [command("run", recipe, manifest, "--out", folder / out) for out in "ab"]
            model = pacore.load(folder / "a" / "model.npz")
            frames = single_frames(simulated(folder / "new", [*settings, "seed=1"]).parent)
        work = f"pacore run {recipe}, 20 frames a material, with its report"
        yield Timing(work, min(runs), target="under 10 s")

        seconds, growth_mb = latencies(model, step, frames)
        peer_seconds = peer_seconds or two_ustb_images(frames[0])
        work = f"Live {recipe}, 2 × 128 × 2048, {FRAMES:,} frames"
        yield Timing(
            f"{work}: median", np.median(seconds), "two ustb SLSC images", peer_seconds, "200×"
        )
        yield Timing(
            f"{work}: 99th percentile (memory {growth_mb:+.1f} MB)", np.percentile(seconds, 99)
        )
        seconds, _ = latencies(model, step, [full_of_targets(frames[0])], 50)
        work = f"Live {recipe}, with the field full of targets: median"
        yield Timing(work, np.median(seconds), "two ustb SLSC images", peer_seconds, "300×")
