"""Every kind of transmit, against echoes that are summed over all pairs of elements."""

import tracemalloc

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat

import pacore
from pacore import ChannelData, Grid, InputError, create, linear_array
from pacore_plugins.common.acoustics.waves import waves_of
from tests.plugins.beamformers import oracle

pytestmark = pytest.mark.filterwarnings("ignore:.*clipped")

SPEED_MM_S, RATE_HZ, CENTRE_HZ = 1540e3, 20e6, 3e6
ARRAYS = {"straight": linear_array(32, 0.3), "convex": -oracle.arc(32, 25, 22) - [0, 0, 25]}
GRID = Grid(x_mm=np.linspace(-3, 3, 61), z_mm=np.linspace(5, 17, 161))
POINTS = [(-1.0, 7.1), (1.5, 11.0), (0.3, 15.2)]


def distances_mm(positions_mm, x_mm, z_mm, y_mm=0):
    return np.linalg.norm(positions_mm - [x_mm, y_mm, z_mm], axis=1)


def delays_of(kind, positions_mm):
    """`[transmit, element]`, each transmit's clock starting with its first element."""
    if kind == "plane":
        paths = [positions_mm @ [np.sin(a), 0, np.cos(a)] for a in np.radians([-9, 0, 9])]
    elif kind == "diverging":
        paths = [distances_mm(positions_mm, x_mm, -6) for x_mm in (-3, 0, 3)]
    elif kind == "focused":
        paths = [-distances_mm(positions_mm, x_mm, 11) for x_mm in np.linspace(-3, 3, 13)]
    elif kind == "walking":
        away = [distances_mm(positions_mm, x_mm, 11) for x_mm in np.linspace(-2.4, 2.4, 9)]
        paths = [np.where(each <= np.sort(each)[15], -each, np.nan) for each in away]
    else:
        paths = np.where(np.eye(len(positions_mm))[::4], 0, np.nan)
    return (paths - np.nanmin(paths, axis=1, keepdims=True)) / SPEED_MM_S


def echoes(positions_mm, delays_s, points=POINTS, start_s=0.0, samples=560):
    """Each element that fires is a point source: no beam and no wavefront is assumed."""
    frequencies_hz = np.fft.rfftfreq(2 * samples, 1 / RATE_HZ)
    phase = -2j * np.pi * frequencies_hz
    sent = np.nan_to_num(np.exp(phase * (delays_s - np.reshape(start_s, (-1, 1)))[..., None]))
    spectra = 0
    for point in points:
        way = np.exp(phase * distances_mm(positions_mm, *point)[:, None] / SPEED_MM_S)
        spectra = spectra + (sent * way).sum(axis=1, keepdims=True) * way
    pulse = np.exp(-(((frequencies_hz - CENTRE_HZ) / 1.3e6) ** 2))
    return ChannelData(
        values=np.fft.irfft(spectra * pulse)[None, ..., :samples].astype("f4"),
        element_positions_mm=positions_mm,
        sampling_rate_hz=RATE_HZ,
        center_frequency_hz=CENTRE_HZ,
        transmit_delays_s=delays_s,
        start_time_s=start_s,
    )


def picture(data, name="das", grid=GRID):
    return create(name)(data if "slsc" in name else create("analytic")(data), grid)


@pytest.mark.parametrize("array", ARRAYS)
@pytest.mark.parametrize("kind", ["plane", "diverging", "focused", "walking", "single"])
def test_points_before_at_and_behind_the_focus_are_in_place(kind, array):
    image = picture(echoes(ARRAYS[array], delays_of(kind, ARRAYS[array])))
    amplitudes, peaks = np.abs(image.values[0, 0]), []
    for point in POINTS:
        assert oracle.peak_mm(image, point) == pytest.approx(point, abs=0.16)
        near = np.hypot(*np.meshgrid(GRID.x_mm - point[0], GRID.z_mm - point[1])) < 2
        peaks.append(amplitudes[near].max())
        amplitudes[near] = 0
    assert amplitudes.max() < 0.2 * min(peaks)
    assert max(peaks) < 2 * min(peaks)


@pytest.mark.parametrize("name", ["cf", "dmas", "mv", "backprojection", "m-slsc", "lw-slsc"])
@pytest.mark.parametrize("kind", ["focused", "single"])
def test_the_other_beamformers_take_them_too(name, kind):
    data = echoes(ARRAYS["straight"], delays_of(kind, ARRAYS["straight"]), POINTS[1:2])
    noise = np.random.default_rng(0).normal(0, 0.05 * data.values.max(), data.values.shape)
    image = picture(attrs.evolve(data, values=data.values + noise), name, GRID.take(slice(50, 110)))
    assert oracle.peak_mm(image) == pytest.approx(POINTS[1], abs=0.5 if "slsc" in name else 0.16)


@pytest.mark.parametrize("name", ["das", "fk", "cf"])
@pytest.mark.parametrize("iq", [False, True])
def test_plane_waves_may_each_have_a_clock_of_their_own(name, iq):
    """The angles count time from when a wave passes the origin, and so leave no ghost."""
    positions_mm, angles = ARRAYS["straight"], np.radians([-12, 0, 12, 5, 7])
    delays_s = np.outer(np.sin(angles), positions_mm[:, 0]) / SPEED_MM_S
    moved_s = 1.37e-6 * np.arange(5) - delays_s.min(axis=1)
    data = echoes(positions_mm, delays_s, start_s=1e-6)
    expected = picture(
        attrs.evolve(data, transmit_delays_s=None, transmit_angles_deg=np.degrees(angles)), name
    )
    starts_s = moved_s + 1e-6 * np.array([1, 2, 0.5, 1.5, -1])
    data = echoes(positions_mm, delays_s + moved_s[:, None], start_s=starts_s)
    if iq:
        times_s = starts_s[:, None, None] + np.arange(560) / RATE_HZ
        values = create("analytic")(data).values * np.exp(-2j * np.pi * CENTRE_HZ * times_s)
        data = attrs.evolve(data, values=values, demodulation_frequency_hz=CENTRE_HZ)
    oracle.assert_close(picture(data, name).values, expected.values, 0.1)


def test_many_transmits_give_what_the_definition_gives():
    data = oracle.noise(shots=7, transmit_angles_deg=np.linspace(-9, 9, 7))
    grid = oracle.native(data, slice(60, 200))
    expected = oracle.slsc(data, grid, np.ones(5), oracle.kernel_rows(data))
    oracle.assert_close(create("slsc")(data, grid).values[0, 0], expected)


@given(
    st.sampled_from([*ARRAYS.values(), oracle.arc(48, 30, 100) + np.array([0, 0, 30])]),
    st.floats(-6, 6),
    st.floats(6, 40),
    st.sampled_from([1, -1]),
)
def test_a_focus_or_a_virtual_source_is_found_from_rounded_delays(positions_mm, x_mm, z_mm, side):
    paths_mm = -side * distances_mm(positions_mm, x_mm, side * z_mm)
    delays_s = np.round(paths_mm / SPEED_MM_S / 4e-9) * 4e-9
    data = oracle.noise(positions_mm, transmit_delays_s=delays_s, center_frequency_hz=CENTRE_HZ)
    (wave,) = waves_of(data)
    assert wave.diverges == (side < 0)
    assert wave.source_mm == pytest.approx([x_mm, 0, side * z_mm], abs=0.01 * z_mm)


def test_a_matrix_array_focuses_out_of_its_middle_plane():
    positions_mm = np.column_stack([*(np.indices((9, 9)).reshape(2, -1) - 4) * 0.6, np.zeros(81)])
    delays_s = -distances_mm(positions_mm, 1, 9, -2) / SPEED_MM_S
    (wave,) = waves_of(oracle.noise(positions_mm, transmit_delays_s=delays_s))
    assert (*wave.source_mm, wave.path_mm) == pytest.approx((1, -2, 9, 0), abs=1e-6)


@pytest.mark.parametrize("name", ["das", "cf", "slsc"])
def test_memory_does_not_grow_with_the_transmits(name):
    def peak_bytes(count):
        delays_s = np.where(np.eye(64)[:count], 0, np.nan)
        data = oracle.noise(linear_array(64, 0.3), 1024, count, transmit_delays_s=delays_s)
        data = attrs.evolve(data, values=data.values.astype("f4"))
        create(name)(data.take(wavelength=slice(5)), GRID)
        tracemalloc.start()
        create(name)(data, GRID)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(48) < 1.2 * peak_bytes(12)


def test_a_run_reads_a_long_sequence_a_few_transmits_at_a_time(tmp_path, monkeypatch, no_report):
    monkeypatch.setattr("pacore.engine.blocks._BLOCK_VALUES", 4 * 64 * 1024)
    grid = {"grid.shape": [40, 30]}

    def run(count):
        delays_s = np.where(np.eye(64)[:count], 0, np.nan)
        data = oracle.noise(linear_array(64, 0.3), 1024, count, transmit_delays_s=delays_s)
        tracemalloc.start()
        pacore.run("image", data, out=(out := tmp_path / str(count)), set=grid)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        streamed = pacore.read(next(out.glob("cases/*.h5")), variable="envelope").values
        oracle.assert_close(streamed, pacore.load("image", set=grid)(data)["envelope"].values)
        return peak

    assert run(9) and run(42) < 1.3 * run(10)


def test_what_is_not_understood_is_refused():
    positions_mm = ARRAYS["straight"]
    two_beams = np.tile(-distances_mm(positions_mm[:16], -2.4, 4), 2) / SPEED_MM_S
    with pytest.raises(InputError, match="transmit 1 make no plane, focused or diverging"):
        picture(oracle.noise(positions_mm, shots=2, transmit_delays_s=[0 * two_beams, two_beams]))
    with pytest.raises(InputError, match="plane waves from the whole array"):
        picture(echoes(positions_mm, delays_of("diverging", positions_mm)), "fk")
    for keys, message in [
        ({"transmit_delays_s": np.zeros((24, 2))}, "one for each transmit and element"),
        ({"transmit_delays_s": np.full((2, 24), 1.5)}, "Did you mean"),
        ({"transmit_delays_s": np.full((2, 24), np.nan)}, "NaN for every element"),
        ({"transmit_delays_s": np.zeros((2, 24)), "transmit_angles_deg": [0, 0]}, "Keep one"),
        ({"transmit_angles_deg": [0, 0], "start_time_s": [0, 1e-6, 0]}, "one for each transmit"),
        ({"start_time_s": [0, 1e-6]}, "only transmits"),
    ]:
        with pytest.raises(InputError, match=message):
            oracle.noise(shots=2, **keys)


@pytest.mark.parametrize("focused", [False, True])
def test_two_measured_pins(real_data, focused):
    cells = loadmat(real_data / "ultrasound/fmc_pins/ArraySteelPins.mat")["data"].ravel()
    values, positions_mm = np.array([cell.T for cell in cells], float), linear_array(32, 1.0)
    delays_s = np.where(np.eye(32), 0, np.nan)
    if focused:
        away_mm = [distances_mm(positions_mm, x_mm, 30) for x_mm in np.linspace(-14, 14, 57)]
        delays_s = (np.max(away_mm) - away_mm) / 1480e3
        ramps = np.exp(-2j * np.pi * delays_s[..., None] * np.fft.rfftfreq(2560, 1 / 50e6))
        spectra = np.fft.rfft(values - values.mean(axis=2, keepdims=True), 2560)
        values = np.fft.irfft(np.einsum("tsf,srf->trf", ramps, spectra))
    data = ChannelData(
        values=values[None],
        element_positions_mm=positions_mm,
        sampling_rate_hz=50e6,
        sound_speed_m_s=1480,
        start_time_s=40e-6,
        transmit_delays_s=delays_s,
    )
    grid = Grid(x_mm=np.arange(-15, 15, 0.1), z_mm=np.arange(33, 50, 0.1))
    image = picture(pacore.create("bandpass")(data), grid=grid)
    amplitudes = np.abs(image.values[0, 0])
    peaks = []
    for pin in [(-9.5, 43.1), (10.6, 38.1)]:
        assert oracle.peak_mm(image, pin, 3) == pytest.approx(pin, abs=0.15)
        near = np.hypot(*np.meshgrid(grid.x_mm - pin[0], grid.z_mm - pin[1])) < 2.5
        peaks.append(amplitudes[near].max())
        amplitudes[near] = 0
    assert 20 * np.log10(peaks[1] / peaks[0]) == pytest.approx(-1.8, abs=0.3)
    assert amplitudes.max() < 0.1 * peaks[0]


@pytest.mark.parametrize("kind", ["diverging", "focused"])
@pytest.mark.parametrize("centre_hz", [CENTRE_HZ, None])
def test_the_defaults_show_the_whole_sector_of_a_phased_array(kind, centre_hz):
    """The points lie beside the array, and further than 30° from straight ahead of any element."""
    positions_mm, angles = linear_array(24, 0.25), np.radians([-42, 0, 42])
    points = 18 * np.column_stack([np.sin(angles), np.cos(angles)])
    if kind == "focused":
        paths_mm = [-distances_mm(positions_mm, *point) for point in points]
    else:
        paths_mm = [distances_mm(positions_mm, 0, -2.5)]
    data = echoes(positions_mm, (paths_mm - np.min(paths_mm)) / SPEED_MM_S, points)
    image = pacore.load("image")(attrs.evolve(data, center_frequency_hz=centre_hz))["envelope"]
    for x_mm, z_mm in points:
        assert oracle.peak_mm(image, (x_mm, z_mm), 3) == pytest.approx((x_mm, z_mm), abs=0.3)
        beside = np.abs(image.grid.x_mm - x_mm) < 1
        assert image.values[..., beside].max() > 0.25 * image.values.max()


@pytest.mark.parametrize("kind", ["plane", "walking", "single"])
def test_other_transmits_are_imaged_under_the_array(kind):
    positions_mm = ARRAYS["straight"]
    delays_s = np.round(delays_of(kind, positions_mm) / 4e-9) * 4e-9
    data = oracle.noise(positions_mm, shots=len(delays_s), transmit_delays_s=delays_s)
    assert pacore.default_grid(data).x_mm == pytest.approx(positions_mm[:, 0])
