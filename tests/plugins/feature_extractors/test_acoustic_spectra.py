import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import pacore
from pacore import Grid, Image, InputError, Mask
from tests.plugins.feature_extractors.rf import middle, pulse, rf_image, tone

spectra = pacore.create("acoustic-spectra")


def at_middle(image, stage=spectra):
    return stage(image, middle(image)).values[0]


def test_it_equals_demodulation_low_pass_and_a_windowed_transform():
    random = np.random.default_rng(0)
    image = rf_image(lambda t: random.normal(size=t.size))
    rf, times_s = image.values[0, 0, :, 0], (image.grid.z_mm - 15) / 1540e3
    low_pass = signal.firwin(69, 0.85 * 2.75e6, window="hann", fs=40e6)
    iq = np.convolve(rf * np.exp(-2j * np.pi * 2.75e6 * times_s), low_pass, "same")
    offsets_mm = image.grid.z_mm - 15
    taper = np.where(np.abs(offsets_mm) < 0.9, np.cos(np.pi * offsets_mm / 1.8) ** 2, 0)
    baseband_hz = np.linspace(-0.85, 0.85, 16)[:, None] * 2.75e6
    magnitudes = np.abs(np.exp(-2j * np.pi * baseband_hz * times_s) @ (iq * taper))
    expected = 20 * np.log10(magnitudes / magnitudes.max())
    np.testing.assert_allclose(at_middle(image), expected, atol=0.1)


@given(st.floats(1e-12, 1e12))
def test_the_ratio_between_wavelengths_stays_and_the_fluence_goes(fluence):
    levels = at_middle(rf_image(pulse(fluence), pulse(fluence / 10)))
    assert levels.max() == 0
    np.testing.assert_allclose(levels[:16] - levels[16:], 20, atol=1e-3)


@pytest.mark.parametrize("floor_db", [40, -40])
def test_levels_stop_at_the_floor(floor_db):
    stage = pacore.create("acoustic-spectra", floor_db=floor_db)
    np.testing.assert_allclose(at_middle(rf_image(pulse(), pulse(0)), stage)[16:], -40, rtol=1e-6)


@pytest.mark.parametrize("rate_hz", [15e6, 31.25e6, 100e6])
def test_another_sampling_gives_the_same_features(rate_hz):
    bands = pulse(1, 0.15), pulse(0.5, 0.2)
    found = at_middle(rf_image(*bands, rate_hz=rate_hz))
    np.testing.assert_allclose(found, at_middle(rf_image(*bands)), atol=0.1)


def test_the_order_of_wavelengths_and_the_pulse_energy_change_nothing():
    plain = rf_image(pulse(), tone(2), wavelengths_nm=[710, 870])
    other = rf_image(tone(2, 3), pulse(), wavelengths_nm=[870, 710], pulse_energy=[[6e-3, 2e-3]])
    assert spectra(other).names == spectra(plain).names
    np.testing.assert_allclose(at_middle(other), at_middle(plain), atol=1e-3)


def test_analytic_and_integer_rf_give_the_same_features():
    image = rf_image(lambda t: np.rint(tone(2, 32767)(t)))
    for values in (signal.hilbert(image.values, axis=2), image.values.astype(np.int16)):
        found = at_middle(attrs.evolve(image, values=values))
        np.testing.assert_allclose(found, at_middle(image), atol=1e-2)


@given(st.integers(0, 100), st.floats(0, 1))
def test_a_mask_picks_rows_of_the_whole_table(seed, density):
    random = np.random.default_rng(seed)
    image = Image(
        values=random.normal(size=(2, 2, 150, 4)),
        kind="rf",
        grid=Grid.regular((150, 4), 0.0385),
        axial_rate_hz=40e6,
    )
    mask = Mask(values=random.random((2, 150, 4)) < density**4)
    expected = spectra(image).values[mask.values.ravel()]
    np.testing.assert_allclose(spectra(image, mask).values, expected, atol=1e-2)


@pytest.mark.parametrize("name", ["acoustic-spectra", "f-mode"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.filterwarnings("error")
def test_blanks_stay_near_their_cause(name, bad):
    image = rf_image(tone(2))
    image.values[0, 0, 0] = bad
    image.values[0, 0, 400:] = 0
    values = pacore.create(name)(image).values
    assert np.isnan(values[[0, -1]]).any(axis=1).all()
    assert np.isfinite(values[100:380]).all()
    assert not np.isinf(values).any()


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"kind": "envelope"}, "kind rf, and got envelope"),
        ({"rate_hz": 10e6}, "rows at most 0.1"),
        ({"axial_rate_hz": None}, "axial_rate_hz"),
    ],
)
def test_an_image_without_usable_rf_is_refused(known, message):
    with pytest.raises(InputError, match=message):
        spectra(rf_image(pulse(), **known))
