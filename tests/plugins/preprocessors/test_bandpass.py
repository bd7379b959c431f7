import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import InputError, create, linear_array, ring_array
from tests.plugins.beamformers.oracle import noise, with_points

bandpass = create("bandpass")


def holding(trace, **keys):
    return attrs.evolve(noise(linear_array(4, 0.3), **keys), values=np.tile(trace, (1, 1, 4, 1)))


def sine(frequency_hz, rate_hz=40e6, samples=2051):
    trace = np.sin(2 * np.pi * frequency_hz * np.arange(samples) / rate_hz + 1)
    return holding(trace, sampling_rate_hz=rate_hz, center_frequency_hz=rate_hz / 5)


@pytest.mark.parametrize(
    ("frequency_hz", "rate_hz"),
    [(0.4e6, 40e6), (5.1e6, 40e6), (15e6, 40e6), (4e4, 1e6), (60e6, 5e8)],
)
def test_a_sine_in_the_default_band_keeps_its_amplitude_and_sign(frequency_hz, rate_hz):
    data = sine(frequency_hz, rate_hz)
    inner = np.s_[..., 600:-600]
    np.testing.assert_allclose(bandpass(data).values[inner], data.values[inner], atol=0.01)


@pytest.mark.parametrize(
    ("frequency_hz", "gain"), [(0.3e6, 0), (1e6, 0.5), (3e6, 1), (6e6, 0.5), (12e6, 0)]
)
def test_the_edges(frequency_hz, gain):
    data = sine(frequency_hz)
    kept = create("bandpass", low_hz=1e6, high_hz=6e6)(data).values
    np.testing.assert_allclose(kept[..., 300:-300], gain * data.values[..., 300:-300], atol=0.01)


@pytest.mark.parametrize("mute_spike", [True, False])
def test_nothing_wraps_round(mute_spike):
    kept = create("bandpass", mute_spike=mute_spike)(holding(np.eye(2048)[1])).values
    assert np.abs(kept[..., -200:]).max() < 1e-5 * np.abs(kept).max()


@given(st.floats(-1e6, 1e6), st.integers(2, 300))
def test_an_offset_leaves_exactly_nothing(offset, samples):
    assert not bandpass(holding(np.full(samples, offset))).values.any()


def test_a_shallow_source_is_no_spike():
    clean = with_points(noise(linear_array(64, 0.3), 1000), [(0, 1, 100), (2, 15, 100)])
    assert np.allclose(bandpass(clean).values, clean.values, atol=2)


@pytest.mark.parametrize("fired", [0, 200])
def test_offsets_and_the_lasers_spike_go(fired):
    data = noise(linear_array(64, 0.3), 1000, start_time_s=-fired / 40e6)
    clean = with_points(data, [(2, 15, 100)])
    raw = clean.values + 35_000 + 1000 * data.values[..., :1]
    raw[..., fired + 2 : fired + 30] += 25_000 * np.sin(np.arange(28))
    kept = bandpass(attrs.evolve(clean, values=raw.astype(np.uint16))).values
    assert np.allclose(kept, clean.values, atol=5)


def test_blanks_do_not_spread():
    data = attrs.evolve(noise(), values=noise().values + 1000)
    expected = bandpass(data).values
    data.values[0, 0, 2], data.values[0, 0, 5, 100] = np.nan, np.inf
    kept = bandpass(data).values
    assert not kept[0, 0, 2].any() and np.abs(kept).max() < 6
    np.testing.assert_array_equal(kept[0, 0, 6:], expected[0, 0, 6:])
    assert np.isnan(data.values[0, 0, 2]).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"low_hz": 5e6, "high_hz": 1e6}, "less than high_hz"),
        ({"high_hz": 5.5}, "Did you mean 5500000"),
        ({"low_hz": 30e6}, "leave nothing"),
    ],
)
def test_impossible_bands(keys, message):
    with pytest.raises(InputError, match=message):
        create("bandpass", **keys)(noise())


def burst(at_s, samples=1000):
    late_s = np.arange(samples) / 40e6 - at_s
    return np.exp(-((late_s / 1e-7) ** 2)) * np.cos(2 * np.pi * 6e6 * late_s)


@pytest.mark.parametrize("at_s", [0.3e-6, 1e-6, 1.7e-6])
def test_a_burst_on_all_elements_goes_though_the_subject_is_as_loud(at_s):
    data = noise(ring_array(64, 20), 1000)
    subject = 0.005 * data.values + (np.arange(1000) > 200) * noise(samples=1000).values[:, :, :1]
    gains = np.random.default_rng(1).uniform(0.5, 1.5, (64, 1))
    kept, clean = (
        bandpass(attrs.evolve(data, values=subject + size * gains * burst(at_s))).values
        for size in (1, 0)
    )
    assert np.abs(kept - clean).max() < 0.05


def test_a_flat_layer_that_goes_with_the_burst_is_pointed_out_and_a_deeper_one_stays():
    data = noise(linear_array(64, 0.3), 1000)
    shallow, deep = (attrs.evolve(data, values=data.values + 99 * burst(t)) for t in (1e-6, 3e-6))
    with pytest.warns(UserWarning, match="flat layer"):
        assert bandpass(shallow).values.max() < 6
    assert bandpass(deep).values.max() > 95
    assert create("bandpass", mute_spike=False)(shallow).values.max() > 95


def test_speckle_that_fades_with_depth_is_no_burst():
    data = noise(linear_array(64, 0.3), 2000, transmit_angles_deg=[0])
    data = attrs.evolve(data, values=data.values * np.geomspace(1, 1e-4, 2000))
    assert bandpass(data).values[..., :80].std() > 0.8
