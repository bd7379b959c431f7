"""What is lost at one wavelength is left out at all."""

import warnings

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import create, linear_array
from pacore_plugins.common.acoustics.losses import mended
from tests.inputs.channels import GRID, point
from tests.inputs.test_unanswered import oximetry
from tests.plugins.beamformers import oracle

pytestmark = pytest.mark.filterwarnings("ignore:.*(channels|records)")

RATIO = 0.6
OWN = ["das", "cf", "dmas", "mv", "backprojection", "fk", "slsc", "m-slsc", "lw-slsc"]


def two_wavelengths():
    one = point()
    return attrs.evolve(one, values=one.values * np.array([1, RATIO])[:, None, None])


def dead(values):
    values[0, 1, ::4] = 0


def stuck(values):
    values[0, 0, 3:9] = 7


def blank(values):
    values[0, 1, :10], values[0, 0, 12:20, 150:160], values[0, 1, 25, 160:] = np.nan, np.inf, np.nan


def clipped(values):
    values.clip(-0.7, 0.7, out=values)


@pytest.mark.parametrize("spoil", [dead, stuck, blank, clipped])
@pytest.mark.parametrize("name", OWN)
def test_the_wavelengths_keep_their_ratio_and_a_picture_forms(name, spoil):
    data = two_wavelengths()
    spoil(data.values)
    before = data.values.copy()
    image = create(name)(data, GRID)
    first, second = image.values[0]
    oracle.assert_close(second, first * (1 if image.kind == "coherence" else RATIO), 2e-3)
    assert image.lost.any()
    assert np.abs(first[14:19, 5]).max() > 0.5 * np.abs(first).max()
    np.testing.assert_array_equal(data.values, before)


@pytest.mark.parametrize("spoil", [dead, blank, clipped])
@pytest.mark.usefixtures("workdir", "no_report")
def test_the_saturation_does_not_move(spoil):
    values = two_wavelengths().values[:, ::-1].copy()
    whole = oximetry(values[0])[0]
    spoil(values)
    for _ in ("computed", "from the cache"):
        found, notes = oximetry(values[0])
        assert found == pytest.approx(whole, abs=0.005) and "of 32 channels" in " ".join(notes)


@given(st.integers(0, 1000), st.floats(0.01, 0.3))
def test_any_pattern_of_blanks_keeps_the_ratio(seed, share):
    data, random = two_wavelengths(), np.random.default_rng(seed)
    data.values[random.random(data.values.shape) < share] = np.nan
    first, second = mended(data).values[0]
    oracle.assert_close(second, RATIO * first, 1e-6)


@pytest.mark.parametrize("heard", [0, 10])
@pytest.mark.parametrize("steps", [[], ["bandpass"], ["analytic"]])
def test_a_pulse_that_most_channels_missed_gives_no_spectrum_and_spoils_no_picture(steps, heard):
    whole = two_wavelengths()
    values = np.concatenate([whole.values] * 2)
    values[0, 1, heard:] = np.nan
    data = attrs.evolve(whole, values=values)
    for name in steps:
        data = create(name)(data)
    image = create("cf")(data, GRID)
    oracle.assert_close(image.values[0, 0], image.values[1, 0])
    missed, kept = create("pixel-spectra")(image).usable().reshape(2, -1)
    assert not missed.any() and kept.all()


def test_a_pulse_that_is_mostly_clipped_gives_a_picture_and_no_spectrum():
    data = two_wavelengths()
    data.values.clip(-0.2, 0.2, out=data.values)
    image = create("cf")(data, GRID)
    assert oracle.peak_mm(image) == pytest.approx((0.45, 6), abs=0.2)
    assert not create("pixel-spectra")(image).usable().any()


def test_transmits_and_single_wavelengths_keep_all_that_they_have():
    echo, one = point(shots=2, transmit_angles_deg=[-5, 5]), point()
    dead(echo.values)
    clipped(one.values)
    for data in (echo, one):
        np.testing.assert_array_equal(mended(data).values, data.values)
        assert mended(data).lost.any()


@pytest.mark.parametrize("deviation", [0.7, 1, 3, 50])
def test_coarse_counts_and_symmetry_are_not_taken_for_clipping(deviation):
    noise = oracle.noise(linear_array(128, 0.3), 1000, shots=2, frames=5)
    ring = oracle.with_points(oracle.noise(oracle.arc(64, 10, 360), 600), [(0, 0, 1)])
    with warnings.catch_warnings(action="error"):
        for data in (attrs.evolve(noise, values=np.int16(np.rint(deviation * noise.values))), ring):
            assert not mended(data).lost.any()
