import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import Grid, InputError, create, linear_array
from pacore_plugins.beamformers import lw_slsc
from pacore_plugins.common.acoustics.lag_weights import best_weights
from tests.plugins.beamformers import oracle
from tests.plugins.beamformers.oracle import SAMPLE_MM, assert_close, native, noise, with_points

NAMES = ["slsc", "m-slsc", "lw-slsc"]


def target_in_noise(level=0.2, samples=400):
    data = noise(linear_array(48, 0.3), samples)
    points = [(0.15, 6, 1), (-4, 11, 0.5)]
    return attrs.evolve(data, values=level * data.values + with_points(data, points).values)


@pytest.mark.parametrize("scene", oracle.SCENES)
def test_matches_the_definition(scene):
    data, grid = oracle.SCENES[scene]
    lags = oracle.lags(data, grid, 20, oracle.kernel_rows(data))
    image = create("slsc")(data, grid)
    assert image.kind == "coherence"
    assert_close(image.values[0, 0], lags[..., :5].mean(axis=-1))
    weighted = np.average(lags, axis=-1, weights=np.arange(20, 0, -1))
    assert_close(create("m-slsc")(data, grid).values[0, 0], weighted)


@given(st.integers(1, 12), st.sampled_from([1, 3, 9, 15]), st.integers(1, 20), st.integers(2, 30))
def test_the_kernel_is_as_fine_as_the_data_on_any_grid(max_lag, length, every, rows):
    data = noise(linear_array(13, 0.3), 700)
    slsc = create("slsc", max_lag=max_lag, kernel_mm=length * SAMPLE_MM)
    grid = native(data, slice(20, 20 + rows * every, every))
    expected = oracle.slsc(data, native(data), np.ones(max_lag), length)[20::every][:rows]
    uncut = slice(length // 2, rows - length // 2)
    np.testing.assert_allclose(slsc(data, grid).values[0, 0, uncut], expected[uncut], atol=2e-3)


@pytest.mark.parametrize("rows", [[100], [30, 31, 77, 200], [100, 101, 102]])
def test_uneven_or_few_rows_get_whole_kernels(rows):
    data = noise()
    expected = oracle.slsc(data, native(data), np.ones(5))[rows]
    assert_close(create("slsc")(data, native(data, rows)).values[0, 0], expected)


def test_right_90_db_below_a_bright_source_and_with_dead_channels():
    data = target_in_noise(level=10 ** (-90 / 20))
    data.values[0, 0, [0, 7, 8, 30]] = 0
    expected = oracle.slsc(data, native(data), np.arange(20, 0, -1))
    data.values[0, 0, 7] = np.nan
    assert_close(create("m-slsc")(data, native(data)).values[0, 0], expected, 2e-3)


@given(st.integers(0, 99), st.sampled_from([9, 15, 41]), st.integers(1, 4))
def test_right_whatever_the_amplitude_does(seed, length, every):
    """Each trace jumps by up to 100 dB at places of its own, so the sums must start afresh."""
    data = noise(linear_array(13, 0.3), 400)
    levels_db = np.random.default_rng(seed).uniform(-100, 0, (13, 8)).repeat(50, axis=1)
    data = attrs.evolve(data, values=(data.values * 10 ** (levels_db / 20)).astype("f4"))
    expected = oracle.slsc(data, native(data), np.ones(4), length)[::every][30:-30]
    slsc = create("slsc", max_lag=4, kernel_mm=length * SAMPLE_MM)
    found = slsc(data, native(data, slice(None, None, every))).values[0, 0, 30:-30]
    assert np.quantile(np.abs(found - expected), 0.99) < 2e-4


@pytest.mark.parametrize("name", NAMES)
def test_scale_offset_and_analytic_signals_change_nothing(name):
    data, form = target_in_noise(), create(name)
    expected = form(data, native(data)).values
    assert np.abs(expected).max() <= 1
    for values in (data.values * 1e-28, data.values * 1e28):
        assert_close(form(attrs.evolve(data, values=values), native(data)).values, expected)
    assert_close(form(create("analytic")(data), native(data)).values, expected)
    offset = attrs.evolve(data, values=data.values + 100)
    assert_close(form(offset, native(data)).values, expected, 0.05)


@pytest.mark.parametrize("name", NAMES)
def test_silence_and_pixels_beyond_the_record_are_zero(name):
    silent = attrs.evolve(noise(), values=np.zeros((2, 2, 24, 256)))
    assert not create(name)(silent, native(silent)).values.any()
    assert not create(name)(noise(), Grid(x_mm=[0], z_mm=[30, 31])).values.any()


@pytest.mark.parametrize("level", [0.02, 0.5])
@pytest.mark.parametrize("every", [1, 2, 20])
def test_refining_keeps_the_mask(level, every):
    data, threshold = target_in_noise(level), create("threshold", level_db=-10)
    grid = native(data, slice(None, None, every))
    exact, quick = (create("m-slsc", refine_above=at)(data, grid) for at in (None, 0.2))
    masks = [threshold(image).values for image in (exact, quick)]
    assert 2 * (masks[0] & masks[1]).sum() / np.sum(masks) > 0.99
    assert_close(quick.values[:, 0][masks[0]], exact.values[:, 0][masks[0]])


def test_too_few_elements_for_the_lag():
    with pytest.raises(InputError, match="max_lag is 20, and the array has 16 elements"):
        create("m-slsc")(noise(linear_array(16, 0.3)), oracle.FREE_GRID)


@pytest.mark.parametrize("alpha", [0.03, 1])
def test_lw_slsc_matches_the_definition(alpha):
    data = target_in_noise(level=0.05, samples=250)
    expected = oracle.lw_slsc(data, native(data), 20, patch=(32, 4), alpha=alpha)
    assert_close(create("lw-slsc", alpha=alpha)(data, native(data)).values[0, 0], expected, 2e-3)


def test_lw_slsc_compounds_plane_waves():
    data, grid = oracle.SCENES["steered"]
    expected = oracle.lw_slsc(data, grid, 7, patch=(65, 4), rows=29)
    assert_close(create("lw-slsc", max_lag=7)(data, grid).values[0, 0], expected)


def test_lw_slsc_is_the_same_in_bands_and_on_a_coarse_grid(monkeypatch):
    data, form = target_in_noise(samples=301), create("lw-slsc")
    grid = attrs.evolve(native(data), x_mm=native(data).x_mm[:47])
    expected = form(data, grid).values
    coarse = Grid(x_mm=grid.x_mm[::2], z_mm=grid.z_mm[::3])
    assert_close(form(data, coarse).values, expected[..., ::3, ::2])
    monkeypatch.setattr(lw_slsc, "_BAND_BYTES", 200_000)
    assert_close(form(data, grid).values, expected)


@given(st.integers(0, 999), st.integers(1, 12))
def test_the_weights_meet_the_conditions_of_a_minimum(seed, count):
    factor = np.random.default_rng(seed).normal(size=(count + 1, count)) + 1
    form = factor.T @ factor + 1e-9 * np.eye(count)
    (weights,) = best_weights(form[None])
    slopes = form @ weights / (weights @ form @ weights)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert slopes.min() > 1 - 1e-6 and slopes[weights > 0] == pytest.approx(1)
