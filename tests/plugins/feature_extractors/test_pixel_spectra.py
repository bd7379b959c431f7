import numpy as np
import pytest

import pacore

extract = pacore.create("pixel-spectra")
CUBE = np.arange(1, 25, dtype=np.uint16).reshape(1, 3, 2, 4)


@pytest.mark.parametrize("band_last", [False, True])
@pytest.mark.parametrize("wavelengths_nm", [None, [500, 600, 700], [700, 600, 500]])
def test_a_cameras_integers_are_not_copied(band_last, wavelengths_nm):
    values = np.moveaxis(np.moveaxis(CUBE, 1, -1).copy(), -1, 1) if band_last else CUBE
    image = pacore.Image(values=values, wavelengths_nm=wavelengths_nm, saturation=4095, no_data=0)
    found = extract(image).values
    assert found.dtype == np.uint16
    assert np.shares_memory(found, values)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0], [1, 2, 0]])
def test_the_stored_order_of_wavelengths_does_not_matter(order):
    nm, energy = np.array([710, 800, 870]), np.array([[1, 2, 4]])
    image = pacore.Image(
        values=CUBE[:, order],
        wavelengths_nm=nm[order],
        pulse_energy=energy[:, order],
        kind="envelope",
    )
    found = extract(image)
    assert found.names == ("710 nm", "800 nm", "870 nm")
    assert found.values[5].tolist() == [6, 14 / 2, 22 / 4]


def test_each_frame_has_its_own_pulse_energy_under_a_mask():
    image = pacore.Image(
        values=np.full((2, 2, 2, 2), 8.0), kind="envelope", pulse_energy=[[1, 2], [4, 8]]
    )
    mask = pacore.Mask(values=[[[1, 0], [0, 1]], [[0, 1], [0, 0]]])
    assert extract(image, mask).values.tolist() == [[8, 4], [8, 4], [2, 1]]
    assert extract(image, pacore.Mask(values=np.zeros((1, 2, 2)))).values.shape == (0, 2)
    assert (image.values == 8).all()


def test_exposures_and_the_reflectance_scale_are_applied():
    exposed = extract(pacore.Image(values=CUBE, exposure_ms=[1, 2, 4]))
    assert exposed.values[0].tolist() == [1 * 4, 9 * 2, 17]
    scaled = extract(pacore.Image(values=CUBE, reflectance_scale=100))
    assert scaled.values[0] == pytest.approx([0.01, 0.09, 0.17])


def test_signed_rf_is_refused_and_complex_rf_gives_its_magnitude():
    with pytest.raises(pacore.InputError, match="envelope"):
        extract(pacore.Image(values=-np.ones((1, 2, 1, 1)), kind="rf"))
    assert (
        extract(pacore.Image(values=np.full((1, 2, 1, 1), 3 - 4j), kind="rf")).values == 5
    ).all()


def test_saturated_and_missing_pixels_are_blank_and_no_others():
    with pytest.warns(UserWarning, match="saturated or missing"):
        found = extract(pacore.Image(values=CUBE, saturation=23, no_data=9)).values
    assert np.isnan(found).all(axis=1).tolist() == [True] + [False] * 5 + [True] * 2
    assert found[1].tolist() == [2, 10, 18]
