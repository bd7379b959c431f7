import attrs
import numpy as np
import pytest
from sklearn.decomposition import PCA

import pacore
from pacore import Example, Features, InputError

VALUES = np.random.default_rng(0).normal(size=(200, 3)) * [1, 5, 2] + 100
NAMES = ["710 nm, 1 MHz", "710 nm, 2 MHz", "870 nm, 1 MHz"]


def fit(components=2, **known):
    features = Features(values=VALUES, names=NAMES, **known)
    stage = pacore.create("pca", components=components)
    return stage.fit([Example(inputs={"features": features})]), features


def test_it_matches_scikit_learn():
    stage, features = fit()
    np.testing.assert_allclose(stage(features).values, PCA(2).fit_transform(VALUES), atol=1e-8)


def test_it_keeps_no_more_components_than_there_are_features():
    stage, features = fit(components=9)
    assert stage(features).values.shape == (200, 3)


def test_blank_rows_stay_blank_and_no_rows_are_fine():
    stage, features = fit()
    found = stage(Features(values=[[1, np.nan, 1], [1, 2, 3]], names=NAMES)).values
    assert np.isnan(found).tolist() == [[True, True], [False, False]]
    assert stage(features.select(np.zeros(200, bool))).values.shape == (0, 2)


def test_features_of_other_wavelengths_are_refused_with_both_lists():
    other = [name.replace("870", "900") for name in NAMES]
    with pytest.raises(InputError, match=r"710 nm, 870 nm.*710 nm, 900 nm"):
        fit()[0](Features(values=VALUES, names=other))


def test_optical_spectra_are_matched_by_wavelength():
    stage, features = fit(wavelengths_nm=[700, 710, 720])
    turned = Features(values=VALUES[:, ::-1], names="abc", wavelengths_nm=[720, 710, 700])
    np.testing.assert_allclose(stage(turned).values, stage(features).values)
    with pytest.raises(InputError, match="do not match"):
        stage(attrs.evolve(turned, wavelengths_nm=[500, 510, 520]))


def test_an_unfitted_or_damaged_stage_is_refused():
    stage, features = fit()
    with pytest.raises(InputError, match="learn first"):
        pacore.create("pca")(features)
    with pytest.raises(InputError, match="damaged"):
        attrs.evolve(stage, means=np.zeros(2))
