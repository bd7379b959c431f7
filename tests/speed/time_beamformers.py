"""The beamformers beside PyMUST and ustb, on the same data, with the results compared."""

import tracemalloc
import warnings

import attrs
import numpy as np

import pacore
from pacore_peers.pymust_das import PymustDas
from pacore_peers.ustb_processes import UstbCf, UstbDmas, UstbMv, UstbSlsc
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


def against_pymust(work, data, grid, target):
    """Only PyMUST's product with its finished matrix is timed, for all frames at once."""
    frames, matrix = len(data.values), PymustDas().matrix(data, grid)
    columns = np.ascontiguousarray(data.values.reshape(frames, -1).T).squeeze()
    expected = (matrix @ columns).reshape(*grid.shape[::-1], frames).T
    seconds = best_of(lambda: matrix @ columns)
    return timed(work, pacore.create("das"), data, grid, "PyMUST", seconds, expected, target)


def ustb_slsc(data, grid):
    """With 20 lags and a kernel of 15 rows."""
    return UstbSlsc(max_lag=20, kernel_mm=15 * grid.pixel_mm[0])(data, grid)


def against_ustb(work, plugin, peer, data, grid, target, pixels=...):
    results = []
    with warnings.catch_warnings(action="ignore"):
        seconds = best_of(lambda: results.append(peer(data, grid).values[:, 0]), repeats=1)
    return timed(work, plugin, data, grid, "ustb", seconds, results[-1], target, pixels)


def time_das(probe):
    data, size = scan(*probe), f"{probe[0]} × {probe[2]}"
    grid = pacore.default_grid(data)
    yield against_pymust(f"DAS, {size}, native grid", data, grid, "8×")
    grid, work = spread_over(grid, 512, 256), f"DAS, {size}, 256 × 512 pixels"
    yield against_pymust(work, data, grid, "3×")
    yield against_pymust(f"{work}, 20 frames", scan(*probe, frames=20), grid, "5×")


def time_slsc(probe):
    data = scan(*probe)
    grid = pacore.default_grid(data)
    slsc = pacore.create("slsc", max_lag=20, kernel_mm=15 * grid.pixel_mm[0])
    work = f"SLSC, {probe[0]} × {probe[2]}, 20 lags"
    yield against_ustb(work, slsc, ustb_slsc, data, grid, "100×")


def time_adaptive(probe):
    data = scan(*probe)
    grid = pacore.default_grid(data)

    # Hilbert transforms differ near a record's ends.
    inner = np.s_[:, 200:-400]
    yield against_ustb("Coherence factor", pacore.create("cf"), UstbCf(), data, grid, "20×", inner)

    dmas = UstbDmas()

    def filtered_dmas(data, grid):
        """ustb leaves the sign of DAS off, then filters and makes the image analytic."""
        from scipy import signal
        from ustb.postprocess.delay_multiply_and_sum import _kaiser_bandpass

        image = pacore.create("dmas")(data, grid)
        pairs = image.values * np.sign(pacore.create("das")(data, grid).values)
        taps = _kaiser_bandpass(np.array(dmas.band_hz), data.sampling_rate_hz)
        kept = signal.fftconvolve(pairs, taps[:, None].astype("f4")[None, None], axes=2)
        return attrs.evolve(
            image,
            values=signal.hilbert(kept[:, :, taps.size // 2 :][:, :, : pairs.shape[2]], axis=2),
        )

    yield against_ustb("DMAS, filtered", filtered_dmas, dmas, data, grid, "20×", inner)

    grid = spread_over(grid, 256, 128)
    yield against_ustb(
        "Minimum variance, 128 × 256 pixels", pacore.create("mv"), UstbMv(), data, grid, "20×"
    )


def measure():
    for probe in PROBES:
        yield from time_das(probe)
        yield from time_slsc(probe)
    yield from time_adaptive(PROBES[0])
