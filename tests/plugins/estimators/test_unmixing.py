import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

import pacore
from pacore import Features, InputError, Rows
from pacore_plugins.common.optics.absorption import absorption_per_cm

NM = np.arange(690.0, 801, 10)
THREE = ["Hb", "HbO2", "methylene blue"]
SPECTRA = absorption_per_cm(THREE, NM)

each_unmixer = pytest.mark.parametrize("name", ["unmix", "nnls", "nnmf"])


def table(values, nm=NM, **known):
    return Features(values=values, names=[f"{w} nm" for w in nm], wavelengths_nm=nm, **known)


@each_unmixer
def test_it_recovers_known_amounts_in_any_order_of_wavelengths(name):
    amounts = np.random.default_rng(0).uniform(0.1, 1, (50, 3))
    order = np.random.default_rng(1).permutation(len(NM))
    found = pacore.create(name, absorbers=THREE)(table((amounts @ SPECTRA)[:, order], NM[order]))
    assert found.names == tuple(THREE)
    np.testing.assert_allclose(found.values, amounts, rtol=1e-6)


@each_unmixer
@pytest.mark.filterwarnings("error")
def test_blank_rows_have_no_answer_and_no_rows_are_fine(name):
    values = np.array([SPECTRA[0], 0 * NM, SPECTRA[1], SPECTRA[1]])
    values[2:, 0] = np.nan, np.inf
    stage = pacore.create(name, first="so2")
    found = stage(table(values, rows=Rows(frames=1, shape=(2, 2)))).values
    np.testing.assert_allclose(found[0, :3], [0, 1, 0], atol=1e-6)
    assert np.isnan(found[1:]).all()
    assert stage(table(np.empty((0, len(NM))))).values.shape == (0, found.shape[1])


@pytest.mark.parametrize(
    ("first", "name", "expected"),
    [("so2", "so2", [0.75, 1]), ("methylene blue", "methylene blue share", [0.2, 0])],
)
def test_a_fraction_can_come_first_and_stays_in_its_range(first, name, expected):
    features = table(np.array([[2, 6, 2], [-1, 3, 0]]) @ SPECTRA)
    found = pacore.create("unmix", absorbers=THREE, first=first)(features)
    assert found.names[0] == name
    np.testing.assert_allclose(found.values[:, 0], expected, atol=1e-9)


def test_a_preferred_range_is_used_only_if_it_holds_enough_wavelengths():
    spoilt = np.where(NM > 750, 99, [2, 3] @ SPECTRA[:2])
    found = pacore.create("unmix", prefer_nm=[690, 750])(table([spoilt]))
    np.testing.assert_allclose(found.values, [[2, 3]])
    with pytest.warns(UserWarning, match="all were unmixed"):
        found = pacore.create("unmix", prefer_nm=[600, 690])(table([[2, 3] @ SPECTRA[:2]]))
    np.testing.assert_allclose(found.values, [[2, 3]])


def test_the_offset_is_added_to_every_spectrum():
    found = pacore.create("unmix", offset_per_cm=6.0)(table([[2, 3] @ (SPECTRA[:2] + 6)]))
    np.testing.assert_allclose(found.values, [[2, 3]])


@given(st.integers(0, 999), st.integers(1, 6), st.sampled_from([0, 5, 1000]), st.integers(-9, 9))
def test_nnls_equals_scipy(seed, count, offset_per_cm, exponent):
    random = np.random.default_rng(seed)
    absorbers = random.permutation([*THREE, "water", "lipid", "ICG"])[:count].tolist()
    spectra = absorption_per_cm(absorbers, NM) + offset_per_cm
    sparse = random.normal(size=(40, count)) * (random.random((40, count)) < 0.7)
    noise = random.normal(size=(40, len(NM))) * (random.random((40, 1)) < 0.5)
    values = (sparse @ spectra + noise)[sparse.any(axis=1)] * 10.0**exponent
    found = pacore.create("nnls", absorbers=absorbers, offset_per_cm=offset_per_cm)(table(values))
    expected = np.array([nnls(spectra.T, row)[0] for row in values])
    assert (found.values >= 0).all()
    tolerance = 1e-6 * np.abs(values).max()
    np.testing.assert_allclose(found.values @ spectra, expected @ spectra, atol=tolerance)
    if offset_per_cm == 0:
        np.testing.assert_allclose(found.values, expected, atol=tolerance)


def test_nnls_takes_counts_near_full_scale():
    counts = np.rint(SPECTRA[:2] / SPECTRA[:2].max() * 65535)
    stage = pacore.create("nnls")
    np.testing.assert_allclose(
        stage(table(counts.astype(np.uint16))).values, stage(table(counts)).values
    )


def test_nnmf_follows_the_published_updates_in_each_frame():
    measured = np.random.default_rng(0).uniform(0, 1, (60, 2)) @ (SPECTRA[:2] * (NM / 700) ** -3)
    stage = pacore.create("nnmf", tolerance=0, max_iterations=8)
    found = stage(table(measured, rows=Rows(frames=2, shape=(5, 6)))).values
    for m, answer in zip(np.split(measured, 2), np.split(found, 2), strict=True):
        s = SPECTRA[:2]
        c = np.maximum(m @ np.linalg.pinv(s), 1e-9)
        for _ in range(8):
            c = c * (m @ s.T) / (c @ s @ s.T)
            s = s * (c.T @ m) / (c.T @ c @ s)
        np.testing.assert_allclose(answer, c, atol=1e-6)


def test_the_user_s_table_stays_with_the_stage(tmp_path):
    path = tmp_path / "ink.csv"
    path.write_text("wavelength_nm,ink\n600,2\n900,2\n")
    stage = pacore.create("nnls", absorbers=["Hb", "ink"], table=path)
    path.unlink()
    np.testing.assert_allclose(attrs.evolve(stage)(table([SPECTRA[0] + 6])).values, [[1, 3]])


@pytest.mark.parametrize(
    ("parameters", "nm", "message"),
    [
        ({"absorbers": THREE}, [710, 870], "3 absorbers need as many wavelengths"),
        ({"absorbers": THREE}, [800, 850, 900], "absorbs nothing"),
        ({}, [710, 1064], "1064 nm"),
        ({"absorbers": ["Hb", "hb"]}, [710, 870], "twice"),
        ({"absorbers": ["Hb"], "first": "so2"}, [710], "both Hb and HbO2"),
        ({"first": "sO2"}, [710, 870], "Did you mean 'so2'"),
    ],
)
def test_an_impossible_request_is_refused(parameters, nm, message):
    with pytest.raises(InputError, match=message):
        pacore.create("unmix", **parameters)(table(np.ones((1, len(nm))), np.array(nm)))


def test_features_without_wavelengths_are_refused():
    with pytest.raises(InputError, match="pixel-spectra"):
        pacore.create("unmix")(Features(values=[[1, 2]], names="ab"))


def blood(nm):
    """`[row, wavelength]` in 1/cm, at saturations from 0 to 1."""
    so2 = np.linspace(0, 1, 11)[:, None]
    hb, hbo2 = absorption_per_cm(["Hb", "HbO2"], nm)
    return (1 - so2) * hb + so2 * hbo2


@each_unmixer
def test_reflectance_is_not_taken_for_absorption(name):
    nm, stage = np.arange(500.0, 651, 5), pacore.create(name, first="so2")
    reflectance = 0.8 * np.exp(-0.005 * blood(nm))
    with pytest.raises(InputError, match="reflectance falls"):
        stage(table(reflectance, nm, kind="reflectance"))
    with pytest.warns(UserWarning, match="11 pixels look like reflected light"):
        assert np.isnan(stage(table(4000 * reflectance, nm, kind="raw")).values).all()


@pytest.mark.parametrize("nm", [np.arange(500.0, 651, 5), np.arange(700.0, 901, 20)])
def test_noisy_amplitudes_of_no_stated_kind_are_not_taken_for_reflectance(nm):
    amplitudes = np.tile(blood(nm), (100, 1))
    amplitudes *= np.random.default_rng(0).normal(1, 0.03, amplitudes.shape)
    found = pacore.create("unmix", first="so2")(table(amplitudes, nm, kind="raw"))
    assert np.isfinite(found.values).all()


@pytest.mark.parametrize(("fluence", "inputs"), [("none", 1), ("tissue", 2)])
@pytest.mark.filterwarnings("ignore:It takes 4 wavelengths")
def test_only_the_correction_asks_for_the_image(fluence, inputs, workdir, no_report):
    image = pacore.Image(values=np.ones((1, 2, 4, 4)), wavelengths_nm=[750, 850], kind="envelope")
    unmix = {"use": "unmix", "absorbers": ["Hb", "HbO2"], "fluence": fluence}
    result = pacore.run({"step": [{"use": "pixel-spectra"}, unmix]}, image)
    (method,) = result.methods
    assert len(result.outputs(method, method.cases[0]).inputs("unmix")) == inputs


def test_a_third_absorber_that_makes_the_saturation_a_matter_of_chance_is_refused():
    nm = np.array([700.0, 720, 740])
    spectra = Features(values=np.ones((1, 3)), names=nm, wavelengths_nm=nm)
    assert np.isfinite(pacore.create("unmix", first="so2")(spectra).values).all()
    with pytest.raises(InputError, match="or fewer absorbers"):
        pacore.create("unmix", first="so2", absorbers=["Hb", "HbO2", "ICG"])(spectra)
