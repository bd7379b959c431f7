"""`model-based` beside PATATO, which needs about 9 GB and a minute for the mouse."""

import time
from pathlib import Path

import attrs
import h5py
import numpy as np

import pacore
from pacore_peers.patato_model_based import PatatoModelBased
from tests.speed.harness import Timing, best_of, command, traced_mb

MOUSE = Path(__file__).resolve().parents[3] / "shared/data/photoacoustic/patato_msot/test_data.hdf5"
FRAMES = 32


def mouse():
    """PATATO's sample scan, and the image that is stored with it."""
    axis_mm = np.linspace(-12.4875, 12.4875, 333)
    with h5py.File(MOUSE) as file:
        stored = file["recons/Reference Backprojection/0"][0, 0, 0]
    data = pacore.read(MOUSE, sound_speed_m_s=1469).take(wavelength=0)
    return data, pacore.Grid(x_mm=axis_mm, z_mm=axis_mm), stored


def sheet():
    case = pacore.create("sheet", views=[128])()[0]
    true = case.companions["reference"]()
    return case.data(), true.grid, true.values


def against_patato(name, data, grid, true):
    """Our time includes the survey and every table, and PATATO's leaves out its matrix."""
    data, ours = pacore.create("bandpass")(data), pacore.create("model-based")
    PatatoModelBased().prepared(data, grid)
    start = time.perf_counter()
    theirs = PatatoModelBased()(data, grid)
    peer_seconds = time.perf_counter() - start
    r, peer_r = (
        np.corrcoef(image.values.ravel(), true.ravel())[0, 1]
        for image in (ours(data, grid), theirs)
    )
    assert r >= peer_r > 0.7, f"{name}: r is {r:.3f}, and PATATO's {peer_r:.3f}"
    peer = f"PATATO (r = {peer_r:.3f})"
    work = "`model-based`, {}, {} × {} to {}²".format(name, *data.values.shape[2:], grid.shape[0])
    seconds, peak_mb = best_of(lambda: ours(data, grid)), traced_mb(lambda: ours(data, grid))
    yield Timing(f"{work} (r = {r:.3f})", seconds, peer, peer_seconds, "100×, in 300 MB", peak_mb)

    # PATATO solves its images one after another, so each takes as long as the first.
    noise = np.random.default_rng(0).standard_normal((FRAMES, *data.values.shape[1:]), "f4")
    values = data.values + 0.01 * data.values.std() * noise
    long = attrs.evolve(data, values=values, pulse_energy=None, lost=None, times_s=None, y_mm=None)
    seconds, peak_mb = best_of(lambda: ours(long, grid), 3), traced_mb(lambda: ours(long, grid))
    yield Timing(
        f"the same, for each of {FRAMES}", seconds / FRAMES, peer, peer_seconds, "300×", peak_mb
    )
    fbp = pacore.create("fbp")
    yield Timing(f"`fbp`, {name}, one image", best_of(lambda: fbp(data, grid)))


def measure():
    yield from against_patato("simulated sheet", *sheet())
    if MOUSE.exists():
        yield from against_patato("mouse", *mouse())
        yield command("`pacore run tomography`, the mouse", "run", "tomography", MOUSE, repeats=2)
