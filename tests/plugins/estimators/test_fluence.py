"""`unmix` with `fluence = "tissue"`."""

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import solve_banded

import pacore
from pacore import Features, InputError, create
from pacore.testing import checks
from pacore_plugins.common.optics.absorption import absorption_per_cm
from pacore_plugins.common.optics.colouring import Tissue
from pacore_plugins.common.optics.fading import Fading
from tests.plugins.estimators.diffusion import NM, phantom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CORRECTED, LINEAR = create("unmix", first="so2", fluence="tissue"), create("unmix", first="so2")
SPECTRA = create("pixel-spectra")


def table(values, nm=NM):
    return Features(values=values, names=nm, wavelengths_nm=nm)


def blood(so2, nm=NM):
    return np.column_stack([1 - so2, so2]) @ absorption_per_cm(["Hb", "HbO2"], np.array(nm, float))


def shows_light(image):
    return CORRECTED.survey([{"features": SPECTRA(image), "envelope": image}]).shows_light


def scores(phantoms, estimate):
    """The mean error of the vessels' medians, and the share of their intervals that hold."""
    errors, held = [], []
    for image, vessels in phantoms:
        found = estimate(SPECTRA(image), image)
        for inside, so2 in vessels:
            errors.append(abs(np.median(found.values[inside.ravel(), 0]) - so2))
            if found.low is not None:
                held.append(((found.low <= so2) & (so2 <= found.high))[inside.ravel(), 0].mean())
    return np.mean(errors), np.mean(held or 0)


def test_vessels_at_depth_come_out_right_and_the_image_helps():
    phantoms = [phantom(1), phantom(2, melanin=0.6), phantom(3, beam_mm=8), phantom(4)]
    error, held = scores(phantoms, CORRECTED)
    alone, held_alone = scores(phantoms, lambda features, _: CORRECTED(features))
    assert error < 0.04 and held > 0.85
    assert error < alone < scores(phantoms, LINEAR)[0] and held_alone > 0.75


def test_it_holds_in_the_monte_carlo_s_layers():
    cases = create("vessels", subjects=1, seed=3, photons=20_000)()
    outlines = [(case.companions["mask"]().values[0, 0] > 0, case.value) for case in cases]
    phantoms = [(cases[at].data(), outlines[at : at + 5]) for at in (0, 5, 10)]
    error, held = scores(phantoms, CORRECTED)
    assert error < 0.07 and error < scores(phantoms, LINEAR)[0] and held > 0.7


def test_the_light_in_even_tissue_is_its_exponential():
    grid, per_mm = pacore.Grid.regular((100, 60), 0.2), np.array([0.15, 0.3])
    pressure = np.exp(-per_mm[:, None, None] * grid.z_mm[:, None]) * np.ones(60)
    fading = Fading.of(pressure, grid)
    np.testing.assert_allclose(fading.attenuation, per_mm, rtol=0.01)
    means = pressure[:, 40:42, 0].mean(axis=1)
    np.testing.assert_allclose(means / fading.at(np.array([40 * 60]))[0][0], per_mm**2, rtol=0.02)


@pytest.mark.parametrize("nm", [NM, [700, 760, 800, 850], [750, 850], np.arange(680, 971, 5)])
def test_uncoloured_spectra_are_left_as_they_are(nm):
    random = np.random.default_rng(0)
    so2 = np.r_[0, 1, random.random(500)]
    found = CORRECTED(table(blood(so2, nm), nm))
    np.testing.assert_allclose(found.values, np.c_[so2, 1 - so2, so2, 1 + 0 * so2], atol=1e-4)
    spectra = blood(so2, nm) * random.normal(1, 0.03, (len(so2), len(nm)))
    noisy = CORRECTED(table(spectra, nm))
    linear = LINEAR(table(spectra, nm)).values[:, 0]
    assert np.abs(noisy.values[:, 0] - linear).mean() < 0.002
    assert ((noisy.low[:, 0] <= so2) & (so2 <= noisy.high[:, 0])).mean() > 0.9


def test_a_background_that_fades_alike_at_all_wavelengths_is_no_tissue():
    image, vessels = phantom(1)
    spectra = np.tile(blood(np.array([0.9]))[0, :, None, None], (1, *image.values.shape[2:]))
    spectra[:, vessels[2][0]] = blood(np.array([0.3])).T
    dimmed = attrs.evolve(image, values=(spectra * image.values[0, 5].clip(0))[None])
    assert shows_light(image) and not shows_light(dimmed)
    found = CORRECTED(SPECTRA(dimmed), dimmed).values[vessels[2][0].ravel(), 0]
    np.testing.assert_allclose(found, 0.3, atol=0.02)


def test_two_wavelengths_keep_the_linear_value_and_the_interval_says_so():
    image, vessels = phantom(2, melanin=0.6)
    two = image.take(wavelength=np.array([3, 8]))
    with pytest.warns(UserWarning, match="not corrected"):
        found = CORRECTED(SPECTRA(two), two)
    inside = vessels[1][0].ravel()
    np.testing.assert_allclose(found.values[inside], LINEAR(SPECTRA(two)).values[inside], atol=1e-4)
    assert (found.high - found.low)[inside, 0].min() > 0.3
    assert scores([(two, vessels)], CORRECTED)[1] >= 0.8


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_neither_units_nor_recorded_energies_nor_order_nor_a_mask_matter(unit):
    image, vessels = phantom(1)
    inside, energies = vessels[2][0], np.linspace(1, 3, len(NM))
    other = attrs.evolve(
        image, values=image.values * energies[:, None, None] * unit, pulse_energy=energies[None]
    ).take(wavelength=np.arange(len(NM))[::-1])
    turned = attrs.evolve(CORRECTED, absorbers=("HbO2", "Hb"))
    found = turned(SPECTRA(other, pacore.Mask(values=inside[None])), other)
    expected = CORRECTED(SPECTRA(image), image).values[inside.ravel()]
    assert found.names == ("so2", "HbO2", "Hb", "total_hb")
    np.testing.assert_allclose(found.values[:, 0], expected[:, 0], atol=0.015)
    np.testing.assert_allclose(found.values[:, 3], unit * expected[:, 3], rtol=0.02)


def test_melanin_has_no_saturation():
    with pytest.warns(UserWarning, match="1 pixel.* like melanin"):
        found = CORRECTED(table(np.vstack([(NM / 800) ** -3.5, blood(np.array([0.0]))])))
    assert np.isnan(found.values[0]).all() and np.isnan(found.low[0]).all()
    assert found.values[1, 0] == pytest.approx(0, abs=1e-4)


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 999), st.integers(0, 40), st.booleans())
def test_any_rows_lie_in_their_intervals_or_have_no_answer(seed, count, placed):
    random = np.random.default_rng(seed)
    values = random.normal(1, random.choice([0.01, 1]), (2 * count, len(NM)))
    values *= random.lognormal(0, 3, (2 * count, 1))
    values[random.random(values.shape) < 0.01] = random.choice([np.nan, np.inf, 0])
    features = table(values)
    if placed and count:
        rows = pacore.Rows(frames=2, shape=(1, count), grid=pacore.Grid.regular((1, count), 0.3))
        features = attrs.evolve(features, rows=rows)
    found = CORRECTED(features)
    answered = np.isfinite(found.values[:, 0])
    assert not answered[~np.isfinite(values).all(axis=1)].any()
    even = np.isclose(values, values[:, :1], rtol=0.03, atol=0).all(axis=1)
    assert answered[even & (values[:, 0] > 0)].all()
    assert ((found.low <= found.values) & (found.values <= found.high))[answered].all()
    assert (found.low[answered, 0] >= 0).all() and (found.high[answered, 0] <= 1).all()


def test_total_hb_is_no_class():
    labels = create("largest")(CORRECTED(table(blood(np.array([0.2, 0.8])))))
    assert labels.classes == ("Hb", "HbO2") and labels.values.tolist() == [1, 2]


@pytest.mark.parametrize("keys", [{"absorbers": ["Hb", "HbO2", "ICG"]}, {"offset_per_cm": 1}])
def test_other_absorbers_are_refused(keys):
    with pytest.raises(InputError, match='fluence = "none"'):
        create("unmix", fluence="tissue", **keys)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda values: values + 0.004,
        lambda values: np.abs(values + np.random.default_rng(0).normal(0, 0.004, values.shape)),
        lambda values: values[:, :, ::-1],
        lambda values: values - values.mean(axis=3, keepdims=True),
        lambda values: values * (values > 0.03),
    ],
    ids=["offset", "rectified noise", "lit from below", "no low frequencies", "no background"],
)
def test_the_light_is_not_taken_from_an_image_that_does_not_show_it(spoil):
    image, _ = phantom(1)
    assert not shows_light(attrs.evolve(image, values=spoil(image.values)))


def test_an_interval_can_reach_an_artery_s_saturation():
    coloured = blood(np.array([0.99])) * np.exp(-5 * absorption_per_cm(["water"], NM))
    found = CORRECTED(table(coloured))
    assert LINEAR(table(coloured)).values[0, 0] < found.values[0, 0] and found.high[0, 0] == 1


def test_a_wide_artery_that_shades_itself_lies_in_its_interval():
    spectra = []
    for seed in range(4):
        image, vessels = phantom(seed, so2s=(0.97, 0.99))
        spectra += [image.values[0][:, inside].mean(axis=1) for inside, _ in vessels[:3]]
    assert (CORRECTED(table(np.array(spectra))).high[:, 0] > 0.99).mean() > 0.8


def test_the_light_in_a_vessel_agrees_with_finite_differences():
    (absorption, scattering, inside), step_mm = (0.01, 1.2, 0.6), 0.01
    r_mm = (np.arange(6000) + 0.5) * step_mm
    # Rings of equal width, in which a source keeps the light at 1 far from the vessel.
    flow = np.r_[0, r_mm[:-1] + step_mm / 2, 0] / (3 * scattering * step_mm**2)
    lost = np.where(r_mm < 1, inside, absorption) * r_mm
    matrix = np.array([-flow[:-1], flow[:-1] + flow[1:] + lost, -flow[1:]])
    light = solve_banded((1, 1), matrix, absorption * r_mm)
    tissue = Tissue(np.array([[absorption]]), np.array([[scattering]]))
    found = tissue.light_in_vessel(np.ones((1, 1)), np.array([[inside]]))
    assert found.item() == pytest.approx(np.average(light[:100], weights=r_mm[:100]), rel=0.03)


def test_measured_arteries_come_closer_to_the_pulse_oximeter(real_data):
    """In points, from 700 to 850 nm and to 930 nm, over the arteries that each method answers."""
    stored = np.load(real_data / "photoacoustic" / "skin_tone" / "skin_tone.npz")
    for bands, expected in ((5, (22, 19)), (7, (36, 12))):
        values, truth = stored["spectrum_mean"][:, :bands], stored["pulse_ox"]
        used = (stored["roi"] == "artery") & np.isfinite(truth) & (values > 0).all(axis=1)
        spectra = table(values[used], stored["wavelength_nm"][:bands])
        errors = [stage(spectra).values[:, 0] - truth[used] for stage in (LINEAR, CORRECTED)]
        np.testing.assert_allclose(100 * np.nanmean(np.abs(errors), axis=1), expected, atol=1)


@pytest.mark.parametrize("check", checks("unmix", first="so2", fluence="tissue"), ids=str)
def test_contract(check):
    check()
