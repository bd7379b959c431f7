import attrs
import numpy as np
import pytest

import pacore
from pacore.base.notes import collecting_notes

GRID = pacore.Grid.regular((120, 100), (0.05, 0.075))
#: x and z in mm, and the amplitude at each of two wavelengths.
VESSELS = [(2, 2, (1, 0.6)), (5, 3, (0.5, 0.9)), (3.3, 4.4, (0.3, 0.3))]


def scene(moves_mm, noise=0.0, vessels=VESSELS, **stated):
    """Analytic Gaussian vessels, moved by `moves_mm[frame, wavelength, (x, z)]`."""
    x, z = np.meshgrid(GRID.x_mm, GRID.z_mm)
    dx, dz = np.moveaxis(np.asarray(moves_mm, float), -1, 0)[..., None, None]
    values = sum(
        np.reshape(strength, (2, 1, 1))
        * np.exp(-((x - x0 - dx) ** 2 + (z - z0 - dz) ** 2) / (2 * 0.12**2))
        for x0, z0, strength in vessels
    )
    values = values + noise * np.random.default_rng(0).normal(size=values.shape)
    return pacore.Image(values=values, grid=GRID, kind="pressure", **stated)


@pytest.mark.parametrize("seed", range(5))
def test_every_image_comes_to_lie_on_the_first(seed):
    moves_mm = np.random.default_rng(seed).uniform(-0.5, 0.5, (3, 2, 2))
    moves_mm[0, 0] = 0
    still = scene(0 * moves_mm).values
    moved = pacore.create("register")(scene(moves_mm)).values
    assert np.nanmax(np.abs(moved - still)) < 0.01
    assert 0 < np.isnan(moved).mean() < 0.15


def test_a_small_vessel_keeps_the_ratio_of_its_wavelengths_in_noise():
    image = scene([[(0, 0), (0.07, 0.07)]], noise=0.01)
    core = scene([[(0, 0)] * 2], vessels=VESSELS[:1]).values[0, 0] > 0.4

    def error(values):
        return np.abs(values[0, 1][core] / values[0, 0][core] - 0.6).mean()

    assert error(image.values) > 0.2
    assert error(pacore.create("register")(image).values) < 0.025


def test_the_unit_does_not_matter_and_a_missing_value_moves_whole():
    image, still = scene([[(0, 0)] * 2, [(0.11, -0.22)] * 2]), scene([[(0, 0)] * 2]).values[0]
    values = (1e25 * image.values).astype(np.float32)
    values[1, :, 100, 90] = -9999e25
    stated = attrs.evolve(image, values=values, no_data=values.min())
    moved = pacore.create("register")(stated).values[1] / 1e25
    assert np.nanmax(np.abs(moved - still)) < 0.01 and np.isnan(moved[:, 104, 89]).all()


def test_slices_are_not_laid_on_each_other_and_a_stage_may_miss_its_position():
    moves_mm = [[(0, 0)] * 2, [(0.4, 0)] * 2, [(0.2, 0)] * 2]
    moved = pacore.create("register")(scene(moves_mm, y_mm=[0.0004, 1, 0.0006])).values
    expected = scene([moves_mm[0], moves_mm[1], moves_mm[0]]).values
    assert np.nanmax(np.abs(moved - expected)) < 0.01


@pytest.mark.parametrize("vessels", [[(2, 2, (0, 0))], [(2, 2, (1, 0)), (5, 2, (0, 1))]])
def test_noise_and_targets_that_show_at_one_wavelength_each_stay_in_place(vessels):
    image = scene([[(0, 0)] * 2], noise=0.01, vessels=vessels)
    with collecting_notes() as notes:
        np.testing.assert_array_equal(pacore.create("register")(image).values, image.values)
    assert "were not moved" in notes[0]


@pytest.mark.filterwarnings("ignore:It takes 4 wavelengths")
@pytest.mark.parametrize(("dx_mm", "dz_mm"), [(0.1, 0), (0, 0.1)])
def test_a_vessel_that_moves_between_two_pulses_keeps_its_saturation(dx_mm, dz_mm):
    positions_mm = pacore.linear_array(128, 0.3)

    def traces(x_mm, z_mm):
        """Those of a Gaussian sphere."""
        distance_mm = np.hypot(positions_mm[:, :1] - x_mm, z_mm)
        lead_mm = distance_mm - 1540e3 * np.arange(1024) / 4e7
        return lead_mm * np.exp(-0.5 * (lead_mm / 0.08) ** 2) / distance_mm

    # Prahl's extinction of Hb and HbO2, at a saturation of 0.7.
    at_750, at_850 = np.array([[1405.24, 518], [691.32, 1058]]) @ [0.3, 0.7]
    data = pacore.ChannelData(
        values=[[at_750 * traces(1, 15), at_850 * traces(1 + dx_mm, 15 + dz_mm)]],
        element_positions_mm=positions_mm,
        sampling_rate_hz=4e7,
        wavelengths_nm=[750, 850],
    )
    image = pacore.load("oximetry", set={"grid.z_mm": [13, 17]})(data)["envelope"]
    core = pacore.Mask(values=image.values[:, 0] > image.values[:, 0].max() / 2)

    def errors(image):
        unmix = pacore.create("unmix", absorbers=["Hb", "HbO2"], first="so2")
        return np.abs(unmix(pacore.create("pixel-spectra")(image, core)).values[:, 0] - 0.7)

    assert np.nanmean(errors(image)) > 0.15
    assert errors(pacore.create("register")(image)).mean() < 0.01
