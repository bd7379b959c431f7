"""The beamformers beside PyMUST and ustb, on the same data, with the results compared."""

import contextlib
import io
import tracemalloc
import warnings
from types import SimpleNamespace

import attrs
import numpy as np
import pymust
import pyuff_ustb as uff
from ustb import midprocess, postprocess
from ustb._scan_grid import to_image
from ustb.enums import Dimension, Wavefront

import pacore
from tests.speed.harness import Timing, best_of

SPEED_M_S = 1540.0
#: Elements, pitch in mm, samples and sampling rate in Hz.
PROBES = [(128, 0.3, 2048, 40e6), (192, 0.2, 1250, 31.25e6)]


def scan(elements, pitch_mm, samples, rate_hz, frames=1):
    values = np.random.default_rng(0).standard_normal((frames, 1, elements, samples), "f4")
    values[..., -3:] = 0  # The peers do not read a record to its very end.
    return pacore.ChannelData(
        values=values,
        element_positions_mm=pacore.linear_array(elements, pitch_mm),
        sampling_rate_hz=rate_hz,
        sound_speed_m_s=SPEED_M_S,
    )


def spread_over(grid, rows, columns):
    """Pixels that line up with neither the elements nor the samples."""
    return pacore.Grid(
        x_mm=np.linspace(*grid.x_mm[[0, -1]], columns),
        z_mm=np.linspace(*grid.z_mm[-1] * np.array([0.05, 0.75]), rows),
    )


def timed(work, plugin, data, grid, peer, peer_seconds, expected, target, pixels=...):
    ours = plugin(data, grid).values[:, 0]
    error = np.linalg.norm((ours - expected)[pixels]) / np.linalg.norm(expected[pixels])
    assert error < 0.02, f"{work}: {error:.1%} away from {peer}"
    tracemalloc.start()
    plugin(data, grid)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    seconds = best_of(lambda: plugin(data, grid))
    return Timing(work, seconds, peer, peer_seconds, target, peak_mb)


def pymust_matrix(data, grid):
    elements, samples = data.values.shape[2:]
    param = pymust.utils.Param()
    param.fs, param.c, param.passive = data.sampling_rate_hz, SPEED_M_S, True
    param.Nelements, param.TXdelay = elements, np.zeros((1, elements))
    param.pitch, param.radius = 1e-3 * np.diff(data.element_positions_mm[:2, 0]).item(), np.inf
    pixels_m = np.meshgrid(1e-3 * grid.x_mm, 1e-3 * grid.z_mm)
    return pymust.dasmtx(np.zeros((samples, elements)), *pixels_m, param).astype("f4").tocsr()


def against_pymust(work, data, grid, matrix, target):
    """Only PyMUST's product with its finished matrix is timed, for all frames at once."""
    frames = len(data.values)
    columns = np.ascontiguousarray(data.values.reshape(frames, -1).T).squeeze()
    expected = (matrix @ columns).reshape(*grid.shape[::-1], frames).T
    seconds = best_of(lambda: matrix @ columns)
    return timed(work, pacore.create("das"), data, grid, "PyMUST", seconds, expected, target)


def ustb_delayed(data, grid):
    x_m = 1e-3 * data.element_positions_mm[:, 0]
    source = SimpleNamespace(x=0, y=0, z=0, azimuth=0, elevation=0, distance=0)
    wave = SimpleNamespace(
        wavefront=Wavefront.photoacoustic, source=source, sound_speed=SPEED_M_S, delay=0
    )
    das = midprocess.DAS()
    das.channel_data = SimpleNamespace(
        data=data.values[0, 0].T,
        N_channels=x_m.size,
        N_waves=1,
        N_frames=1,
        sampling_frequency=data.sampling_rate_hz,
        initial_time=0,
        modulation_frequency=0,
        sound_speed=SPEED_M_S,
        sequence=[wave],
        probe=SimpleNamespace(x=x_m, y=0 * x_m, z=0 * x_m, N_elements=x_m.size),
    )
    das.scan = uff.LinearScan(x_axis=1e-3 * grid.x_mm, z_axis=1e-3 * grid.z_mm)
    das.dimension = Dimension.transmit
    with contextlib.redirect_stdout(io.StringIO()):
        return das.go(), das.channel_data


def ustb_process(process, data, grid, **settings):
    """Run one of ustb's processes from the channel data."""
    step = process()
    step.input, step.channel_data = ustb_delayed(data, grid)
    vars(step).update(settings, dimension=Dimension.receive)
    with warnings.catch_warnings(action="ignore"):
        step.go()
    return step


def ustb_slsc(data, grid):
    """The image `[1, z, x]` with 20 lags and a kernel of 15 rows."""
    process = postprocess.ShortLagSpatialCoherence
    return ustb_process(process, data, grid, maxM=20, _K_samples=15).slsc_values.mean(axis=2)[None]


def ustb_image(process, data, grid, **settings):
    output = ustb_process(process, data, grid, **settings).output
    return to_image(output.data.ravel(), output.scan)[None]


def against_ustb(work, plugin, peer, data, grid, target, pixels=...):
    results = []
    seconds = best_of(lambda: results.append(peer(data, grid)), repeats=1)
    return timed(work, plugin, data, grid, "ustb", seconds, results[-1], target, pixels)


def time_das(probe):
    data, size = scan(*probe), f"{probe[0]} × {probe[2]}"
    grid = pacore.default_grid(data)
    yield against_pymust(f"DAS, {size}, native grid", data, grid, pymust_matrix(data, grid), "8×")
    grid = spread_over(grid, 512, 256)
    matrix, work = pymust_matrix(data, grid), f"DAS, {size}, 256 × 512 pixels"
    yield against_pymust(work, data, grid, matrix, "3×")
    yield against_pymust(f"{work}, 20 frames", scan(*probe, frames=20), grid, matrix, "5×")


def time_slsc(probe):
    data = scan(*probe)
    grid = pacore.default_grid(data)
    slsc = pacore.create("slsc", max_lag=20, kernel_mm=15 * grid.pixel_mm[0])
    work = f"SLSC, {probe[0]} × {probe[2]}, 20 lags"
    yield against_ustb(work, slsc, ustb_slsc, data, grid, "100×")


def time_adaptive(probe):
    data = scan(*probe)
    grid = pacore.default_grid(data)

    def cf(data, grid):
        return ustb_image(postprocess.CoherenceFactor, data, grid)

    # Hilbert transforms differ near a record's ends.
    inner = np.s_[:, 200:-400]
    yield against_ustb("Coherence factor", pacore.create("cf"), cf, data, grid, "20×", inner)

    band_hz = [2e6, 3e6, 7e6, 8e6]

    def dmas(data, grid):
        return ustb_image(postprocess.DelayMultiplyAndSum, data, grid, filter_freqs=band_hz)

    def filtered_dmas(data, grid):
        """ustb leaves the sign of DAS off, then filters and makes the image analytic."""
        from scipy import signal
        from ustb.postprocess.delay_multiply_and_sum import _kaiser_bandpass

        image = pacore.create("dmas")(data, grid)
        pairs = image.values * np.sign(pacore.create("das")(data, grid).values)
        taps = _kaiser_bandpass(np.array(band_hz), data.sampling_rate_hz / 2)
        kept = signal.fftconvolve(pairs, taps[:, None].astype("f4")[None, None], axes=2)
        return attrs.evolve(
            image,
            values=signal.hilbert(kept[:, :, taps.size // 2 :][:, :, : pairs.shape[2]], axis=2),
        )

    yield against_ustb("DMAS, filtered", filtered_dmas, dmas, data, grid, "20×", inner)

    def mv(data, grid):
        settings = {"L_elements": probe[0] // 4, "regCoef": 0.01, "_K_samples": 0}
        return ustb_image(postprocess.CaponMinimumVariance, data, grid, **settings).conj()

    grid = spread_over(grid, 256, 128)
    yield against_ustb(
        "Minimum variance, 128 × 256 pixels", pacore.create("mv"), mv, data, grid, "20×"
    )


def measure():
    for probe in PROBES:
        yield from time_das(probe)
        yield from time_slsc(probe)
    yield from time_adaptive(PROBES[0])
