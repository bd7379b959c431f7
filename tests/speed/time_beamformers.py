"""The beamformers beside PyMUST and ustb, on the same data, with the results compared."""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import attrs
import numpy as np

import pacore
from pacore.base.memory import keep_freed_memory
from pacore_peers.pymust_das import PymustDas
from pacore_peers.ustb_processes import UstbCf, UstbDmas, UstbMv, UstbSlsc
from pacore_plugins.readers.ipasc_writer import write_ipasc
from tests.speed.harness import Timing, best_of, traced_mb

SPEED_M_S = 1540.0
#: Elements, pitch in mm, samples and sampling rate in Hz.
PROBES = [(128, 0.3, 2048, 40e6), (96, 0.3, 1900, 40e6), (192, 0.2, 1250, 31.25e6)]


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
    peak_mb = traced_mb(lambda: plugin(data, grid))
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
    yield against_pymust(f"DAS, {size}, native grid", data, grid, "12×")
    rows, columns = (555, 233) if probe[0] == 96 else (512, 256)
    grid, work = spread_over(grid, rows, columns), f"DAS, {size}, {columns} × {rows} pixels"
    yield against_pymust(work, data, grid, "5×")
    yield against_pymust(f"{work}, 20 frames", scan(*probe, frames=20), grid, "8×")


def time_slsc(probe):
    data = scan(*probe)
    grid = pacore.default_grid(data)
    slsc = pacore.create("slsc", max_lag=20, kernel_mm=15 * grid.pixel_mm[0])
    work = f"SLSC, {probe[0]} × {probe[2]}, 20 lags"
    yield against_ustb(work, slsc, ustb_slsc, data, grid, "250×")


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


def ustb_das(data, grid, sources_mm, f_number):
    """All waves, with UFF's clock, on which each passes the origin at time 0."""
    import pyuff_ustb as uff
    from ustb.enums import Dimension, Wavefront, Window
    from ustb.midprocess import DAS

    waves = []
    for (x_m, z_m), start_s in zip(1e-3 * sources_mm, data.start_times_s, strict=True):
        source = uff.Point(distance=np.hypot(x_m, z_m), azimuth=np.arctan2(x_m, z_m), elevation=0.0)
        origin = SimpleNamespace(x=x_m, y=0, z=0)
        keys = {"source": source, "sound_speed": SPEED_M_S, "delay": start_s, "origin": origin}
        waves.append(SimpleNamespace(wavefront=Wavefront.spherical, **keys))
    x_m, y_m, z_m = 1e-3 * data.element_positions_mm.T
    das = DAS()
    das.channel_data = SimpleNamespace(
        data=data.values[0].T,
        N_channels=len(x_m),
        N_waves=len(waves),
        N_frames=1,
        sampling_frequency=data.sampling_rate_hz,
        initial_time=0,
        modulation_frequency=0,
        sound_speed=SPEED_M_S,
        sequence=waves,
        probe=SimpleNamespace(x=x_m, y=y_m, z=z_m, N_elements=len(x_m)),
    )
    das.scan = uff.LinearScan(x_axis=1e-3 * grid.x_mm, z_axis=1e-3 * grid.z_mm)
    das.dimension = Dimension.both
    if f_number:
        das.transmit_apodization.window = Window.tukey25
        das.transmit_apodization.f_number = np.array([f_number] * 2)
    return np.reshape(das.go().data, grid.shape[::-1]).T


def time_transmits(probe):
    """Echoes of a few points. ustb weighs focused beams in its own way, so only peaks compare."""
    elements, pitch_mm, samples, rate_hz = probe
    blank, speed_mm_s = scan(*probe), 1e3 * SPEED_M_S
    x_mm, grid = blank.element_positions_mm[:, 0], pacore.default_grid(blank)
    grid = spread_over(attrs.evolve(grid, z_mm=grid.z_mm / 2), 512, 256)
    focus_mm, point_mm = grid.z_mm[256], np.array([grid.x_mm[100], grid.z_mm[400]])
    for kind, depth_mm in (("single-element", 0), ("focused", focus_mm)):
        sources_mm = np.column_stack([x_mm[::8], np.full(elements // 8, depth_mm)])
        away_mm = np.hypot(x_mm - sources_mm[:, :1], depth_mm)
        fired = np.abs(x_mm - sources_mm[:, :1]) <= max(depth_mm / 4, pitch_mm / 2)
        at_source_mm = np.hypot(*sources_mm.T)[:, None]
        delays_s = np.where(fired, at_source_mm - away_mm, np.nan) / speed_mm_s
        paths_mm = at_source_mm + np.hypot(*(point_mm - sources_mm).T)[:, None]
        paths_mm = paths_mm + np.hypot(x_mm - point_mm[0], point_mm[1])
        starts_s = np.nanmin(delays_s, axis=1)
        late_s = (
            starts_s[:, None, None]
            + np.arange(samples) / rate_hz
            - paths_mm[..., None] / speed_mm_s
        )
        values = np.cos(2 * np.pi * 4e6 * late_s) * np.exp(-((4e6 * late_s) ** 2))
        values += np.random.default_rng(0).normal(0, 1e-3, values.shape)
        data = attrs.evolve(
            blank,
            values=values[None].astype("f4"),
            transmit_delays_s=delays_s,
            start_time_s=starts_s,
        )
        das, theirs = partial(pacore.create("das"), data, grid), []
        peer = partial(ustb_das, data, grid, sources_mm, depth_mm and 2)
        peer_seconds = best_of(lambda peer=peer, theirs=theirs: theirs.append(peer().real), 1)
        ours = das().values[0, 0]
        assert ours.argmax() == theirs[-1].argmax() == 400 * 256 + 100
        assert depth_mm or np.corrcoef(ours.ravel(), theirs[-1].ravel())[0, 1] > 0.99
        work = (
            f"DAS, {len(sources_mm)} {kind} transmits of {elements} × {samples}, 256 × 512 pixels"
        )
        yield Timing(work, best_of(das, 3), "ustb", peer_seconds, "30×", traced_mb(das))


def time_volume():
    """Beside a linear array's image, for as many pairs of a pixel and an element."""
    row = scan(*PROBES[0])
    das, free = pacore.create("das"), spread_over(pacore.default_grid(row), 512, 256)
    per_pair_s = best_of(lambda: das(row, free)) / (512 * 256 * 128)
    places_mm = np.column_stack(
        [*(np.indices((32, 32)).reshape(2, -1) - 15.5) * 0.3, np.zeros(1024)]
    )
    matrix = attrs.evolve(scan(1024, 0.3, 1024, 40e6), element_positions_mm=places_mm)
    across_mm = np.linspace(-4.7, 4.7, 64)
    grid = pacore.Grid(x_mm=across_mm, z_mm=np.linspace(5, 32, 256))
    seconds = best_of(lambda: das.slices(across_mm, matrix, grid), 3)
    work = "DAS, 32 × 32 elements to 64 × 64 × 256 voxels"
    return Timing(work, seconds, "our own DAS of pixels", per_pair_s * 64 * 64 * 256 * 1024, "1×")


def time_further_images():
    """A whole `pacore run image`, less what one of fewer frames takes."""
    frame = scan(*PROBES[0])
    matrix, column = PymustDas().matrix(frame, pacore.default_grid(frame)), frame.values.ravel()
    peer_seconds = best_of(lambda: matrix @ column)
    native = {"grid.columns_per_pitch": 1, "grid.samples_per_row": 1}
    with tempfile.TemporaryDirectory() as folder:
        for count in (24, 240):
            values = np.broadcast_to(
                (300 * frame.values).astype(np.int16), (count, *frame.values.shape[1:])
            )
            write_ipasc(Path(folder, f"{count}.hdf5"), attrs.evolve(frame, values=values))

        def run(count, changes):
            with tempfile.TemporaryDirectory() as out:
                changes = changes | {"report.cases": 0}
                pacore.run("image", Path(folder, f"{count}.hdf5"), out=out, set=changes)

        for name, changes, target in (("native", native, "6×"), ("recipe's", {}, "")):
            few, many = (best_of(partial(run, count, changes), 2) for count in (24, 240))
            work = f"pacore run image, each further image of 128 × 2048 on the {name} grid"
            yield Timing(work, (many - few) / 216, "PyMUST's product", peer_seconds, target)


def measure():
    for probe in PROBES:
        yield from time_das(probe)
    for probe in PROBES[::2]:
        yield from time_slsc(probe)
        yield from time_transmits(probe)
    yield time_volume()
    yield from time_adaptive(PROBES[0])
    keep_freed_memory()  # As the command does. It holds from here on, so this comes last.
    yield from time_further_images()
