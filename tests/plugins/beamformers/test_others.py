"""Coherence factor, DMAS, minimum variance, back-projection and f-k."""

import attrs
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from pacore import Grid, InputError, create, linear_array
from tests.plugins.beamformers import oracle
from tests.plugins.beamformers.oracle import SCENES, assert_close, native, noise, with_points

NAMES = ["das", "cf", "dmas", "mv", "backprojection", "fk"]
SOME_SCENES = ["native", "ring", "steered"]


@pytest.mark.parametrize("scene", SOME_SCENES)
def test_cf(scene):
    data, grid = SCENES[scene]
    signals = oracle.delayed(create("analytic")(data), grid)
    total = signals.sum(axis=-1)
    factor = np.abs(total) ** 2 / (24 * (np.abs(signals) ** 2).sum(axis=-1) + 1e-300)
    assert_close(create("cf")(data, grid).values[0, 0], total * factor)


@pytest.mark.parametrize("scene", SOME_SCENES)
def test_dmas(scene):
    data, grid = SCENES[scene]
    signals = oracle.delayed(data, grid)
    first, second = np.triu_indices(24, 1)
    products, total = signals[..., first] * signals[..., second], signals.sum(axis=-1)
    expected = (np.sign(products) * np.sqrt(np.abs(products))).sum(axis=-1) * np.sign(total)
    sure = np.abs(total) > 1e-3
    assert_close(create("dmas")(data, grid).values[0, 0][sure], expected[sure], 3e-3)


@pytest.mark.parametrize(("scene", "length"), [("native", 6), ("ring", 12), ("steered", 1)])
def test_mv(scene, length):
    data, grid = SCENES[scene]
    views = sliding_window_view(oracle.delayed(create("analytic")(data), grid), length, axis=-1)
    covariance = views.mT @ views.conj()
    extra = 0.01 / length * np.trace(covariance, axis1=-2, axis2=-1) + 1e-200
    weights = np.linalg.solve(covariance + extra[..., None, None] * np.eye(length), np.ones(length))
    expected = 24 * np.vecdot(weights / weights.sum(axis=-1, keepdims=True), views.mean(axis=-2))
    assert_close(create("mv", subarray=length)(data, grid).values[0, 0], expected)


def test_mv_refuses_a_subarray_longer_than_the_array():
    with pytest.raises(InputError, match="subarray is 25"):
        create("mv", subarray=25)(*SCENES["native"])


def test_backprojection():
    data, grid = SCENES["free columns"]
    times_s = data.start_time_s + np.arange(256) / oracle.RATE_HZ
    terms = 2 * data.values - 2 * times_s * np.gradient(data.values, times_s, axis=-1)
    depths_mm = grid.z_mm[:, None, None]
    angles = depths_mm / np.hypot(grid.x_mm[:, None] - linear_array(24, 0.3)[:, 0], depths_mm) ** 3
    expected = np.average(oracle.delayed(attrs.evolve(data, values=terms), grid), -1, angles)
    assert_close(create("backprojection")(data, grid).values[0, 0], expected)


def test_backprojection_recovers_the_pressure_in_a_sphere():
    data = noise(oracle.arc(64, 8, 360), 400)
    distances_mm = 1540e3 * oracle.arrival_times_s(data, 1, 0.5)[:, None]
    ahead_mm = distances_mm - np.arange(400) * oracle.SAMPLE_MM
    wave = ahead_mm * 7 * np.exp(-((ahead_mm / 0.5) ** 2)) / (2 * distances_mm)
    image = create("backprojection")(
        attrs.evolve(data, values=wave[None, None]), Grid(x_mm=[1], z_mm=[0.5])
    )
    assert image.values.item() == pytest.approx(7, rel=0.02)


@pytest.mark.parametrize("angle_deg", [None, 0, 10])
def test_fk_matches_a_direct_sum_of_plane_waves(angle_deg):
    keys = {} if angle_deg is None else {"transmit_angles_deg": [angle_deg]}
    data = noise(linear_array(64, 0.1), 300, start_time_s=1e-6, **keys)
    data = with_points(data, [(0.5, 3.5, 1), (-1, 4.5, 0.6)], frequency_hz=3e6)
    grid = Grid(x_mm=np.linspace(-2, 2, 21), z_mm=np.linspace(3, 5, 31))
    spectrum = np.fft.fft(np.fft.rfft(data.values[0, 0], 1024)[:, 1:250], 256, axis=0)
    k = 2 * np.pi * np.fft.rfftfreq(1024, oracle.SAMPLE_MM)[1:250]
    kx = 2 * np.pi * np.fft.fftfreq(256, 0.1)[:, None]
    kz = np.sqrt(np.maximum(k**2 - kx**2, 0))
    spectrum *= (kz > 0) * np.exp(-1j * k * 1.54) * 4 / (1024 * 256)
    sine, cosine = (
        (0, 0) if angle_deg is None else (f(np.radians(angle_deg)) for f in (np.sin, np.cos))
    )
    across = np.exp(1j * np.outer(grid.x_mm + 3.15, kx))
    steering = np.exp(1j * sine * np.outer(grid.x_mm, k))
    expected = [
        (across @ (spectrum * np.exp(1j * (kz + k * cosine) * z_mm)) * steering).sum(axis=1)
        for z_mm in grid.z_mm
    ]
    assert_close(create("fk")(data, grid).values[0, 0], np.real(expected), 0.02)


def test_fk_gives_the_same_on_even_and_uneven_rows():
    data, rows = create("analytic")(noise()), np.delete(np.arange(200), [20, 90])
    grid = Grid(x_mm=[-1, 0.4, 3], z_mm=np.linspace(-0.5, 11, 200))
    expected = create("fk")(data, grid.take(rows)).values
    assert_close(create("fk")(data, grid).values[:, :, rows], expected, 1e-5)


def test_fk_needs_a_straight_array():
    with pytest.raises(InputError, match="straight array"):
        create("fk")(*SCENES["ring"])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("keys", [{}, {"shots": 2, "transmit_angles_deg": [-6, 8]}])
def test_a_point_lies_in_its_place(name, keys):
    positions_mm = linear_array(48, 0.15) + np.array([2, 0, 1])
    data = with_points(noise(positions_mm, 600, **keys), [(3, 7, 1)])
    grid = Grid(x_mm=np.linspace(-1, 5, 61), z_mm=np.linspace(5, 9, 81))
    image = create(name)(create("analytic")(data), grid)
    assert oracle.peak_mm(image) == pytest.approx((3, 7), abs=0.11)


@pytest.mark.parametrize("name", NAMES)
def test_linear_in_amplitude_and_zero_where_nothing_was_heard(name):
    data, form = noise(), create(name)
    expected = form(data, native(data)).values
    for scale in (2.0**-80, 2.0**80):
        scaled = form(attrs.evolve(data, values=data.values * scale), native(data)).values
        assert_close(scaled / scale, expected)
    assert not form(attrs.evolve(data, values=0 * data.values), native(data)).values.any()
    assert not form(data, Grid(x_mm=[0], z_mm=[40])).values.any()


def test_auto_keeps_the_band_of_a_low_frequency_probe():
    data = noise(linear_array(24, 5), 600, sampling_rate_hz=2e6)
    data = with_points(data, [(2.5, 200, 1)], frequency_hz=1e5, cycles=2)
    image = create("auto")(data, Grid(x_mm=[2.5], z_mm=[200]))
    assert image.values.item() == pytest.approx(24, rel=0.03)
