"""`absorbance`, `tissue-indices` and the `perfusion` recipe."""

import numpy as np
import pytest
from scipy.stats import spearmanr

import pacore
from pacore import Features, Image, InputError, create
from pacore_plugins.common.optics.absorption import absorption_per_cm
from pacore_plugins.datasets.flaps import reflectance

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NM = np.arange(500.0, 1000, 5)
INDICES, ABSORBANCE = create("tissue-indices"), create("absorbance")


def table(values, nm=NM, kind="reflectance"):
    return Features(values=np.atleast_2d(values), names=nm, wavelengths_nm=nm, kind=kind)


def tissues(nm=NM, melanin=0.0, count=400, seed=1):
    """Monte Carlo spectra at any brightness, with 1% noise, and their so2, blood, water and fat."""
    random = np.random.default_rng(seed)
    blood, so2, water, fat, scattering, power, lamp = random.uniform(
        [0, 0.1, 0.3, 0, 0.6, 0.6, 0.5], [1, 1, 0.85, 1, 1.8, 1.8, 1.5], (count, 7)
    ).T[..., None]
    blood, fat = 0.005 * 20**blood, fat * (1 - water)
    shares = np.hstack([blood * (1 - so2), blood * so2, water, fat])
    values = lamp * reflectance(shares, scattering * (nm / 800) ** -power, nm)
    values *= np.exp(-melanin * (nm / 800) ** -3.5) * random.normal(1, 0.01, values.shape)
    return table(values, nm), np.hstack([so2, blood, water, fat])


def test_absorbance_is_the_negative_decimal_logarithm():
    counts = np.array([1000, 100, 10, 0, 4095], np.uint16).reshape(1, 1, 1, -1)
    found = ABSORBANCE(Image(values=counts, reflectance_scale=1000, saturation=4095))
    np.testing.assert_allclose(found.values.ravel(), [0, 1, 2, np.nan, np.nan], atol=1e-6)
    assert found.kind == "absorbance" and ABSORBANCE(found) is found
    with pytest.raises(InputError, match="give the scan a `white`"):
        ABSORBANCE(Image(values=counts))


def test_beer_s_law_is_inverted_exactly():
    mm = np.array([0.01, 0.03, 2, 0.5])
    loss = mm @ absorption_per_cm(["Hb", "HbO2", "water", "lipid"], NM) / 10
    found = INDICES(ABSORBANCE(table(0.6 * np.exp(-loss) * (NM / 800) ** -0.4)))
    assert found.names == ("so2", "total_hb", "water", "fat")
    np.testing.assert_allclose(found.values[0], [0.75, 0.04, 2, 0.5], rtol=0.01)


@pytest.mark.parametrize("melanin", [0, 0.4])
def test_the_indices_follow_monte_carlo_tissue(melanin):
    spectra, truth = tissues(melanin=melanin)
    found = INDICES(spectra)
    assert np.abs(found.values[:, 0] - truth[:, 0]).mean() < 0.05
    for column, least in ((1, 0.85), (2, 0.5), (3, 0.65)):
        assert spearmanr(found.values[:, column], truth[:, column])[0] > least


@pytest.mark.parametrize(
    ("nm", "count"),
    [(NM, 4), (np.arange(480.0, 651, 5), 2), (np.arange(470.0, 700, 30), 2), (NM[30:], 4)],
)
def test_fewer_bands_give_fewer_indices_and_an_interval_that_still_holds(nm, count):
    spectra, truth = tissues(nm)
    found = INDICES(spectra)
    held = (found.low[:, 0] <= truth[:, 0]) & (truth[:, 0] <= found.high[:, 0])
    assert len(found.names) == count and held[np.isfinite(found.values[:, 0])].mean() > 0.8


def test_what_is_not_tissue_has_no_saturation():
    noise = np.random.default_rng(0).normal(1, 0.01, (50, len(NM)))
    drape = 0.1 + 0.4 * np.exp(-(((NM - 520) / 40) ** 2))
    found = INDICES(table(np.vstack([noise[0] ** 0, 0 * NM, drape, NM / 1000, 0.8 * noise])))
    assert np.isnan(found.values[:4, 0]).all() and np.isnan(found.values[:, 0]).mean() > 0.9


@pytest.mark.parametrize("nm", [np.array([460.0, 540, 620]), NM[40:51], NM[70:]])
def test_bands_that_cannot_tell_the_saturation_are_refused(nm):
    with pytest.raises(InputError, match="four or more bands"):
        INDICES(tissues(nm)[0])


def test_neither_the_order_of_the_bands_nor_a_blank_pixel_matters():
    cube, model = create("flaps")()[2].data(), pacore.load("perfusion")
    turned = cube.take(wavelength=np.random.default_rng(0).permutation(len(NM)))
    turned.values[..., 0, 0], turned.values[..., 0, 1] = 0, np.nan
    expected, found = (model(each)["tissue-indices"].values for each in (cube, turned))
    assert np.isnan(found[:2]).all()
    np.testing.assert_allclose(found[2:], expected[2:], atol=1e-3)


def test_the_recipe_finds_a_failing_flap(workdir):
    result = pacore.run("perfusion", set={"data.use": "flaps", "report.cases": 0})
    means = result.table("regions").set_index(["id", "region", "quantity"])["mean"]
    for state, so2 in (("healthy", 0.75), ("ischaemic", 0.2), ("congested", 0.35)):
        assert means[state, "flap", "so2"] == pytest.approx(so2, abs=0.06)
        assert means[state, "surroundings", "so2"] == pytest.approx(0.75, abs=0.06)
    assert means[:, "flap", "total_hb"].sort_values().index.tolist() == [
        "ischaemic",
        "healthy",
        "congested",
    ]


def test_measured_organs_make_sense(real_data):
    stored = np.load(real_data / "hyperspectral" / "organ_spectra" / "organ_spectra.npz")
    found = INDICES(table(stored["mean"])).values
    for species in ("human", "pig"):
        own = stored["species"] == species
        so2, hb, _, fat = (dict(zip(stored["organ"][own], x, strict=True)) for x in found[own].T)
        assert all(0.3 < value <= 1 for value in so2.values())
        # The liver is fed mostly by a vein, skin holds little blood, and the omentum is fat.
        assert so2["liver"] < so2["lung"] and min(hb, key=hb.get) == "skin"
        assert fat["omentum"] == max(fat.values())
