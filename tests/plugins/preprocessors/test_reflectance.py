import attrs
import numpy as np
import pytest
import tifffile

import pacore

reflectance = pacore.create("reflectance")


def image(values, **known):
    return pacore.Image(values=np.asarray(values), **known)


def counts(low, high, shape, seed=0):
    return np.random.default_rng(seed).integers(low, high, shape).astype(np.uint16)


@pytest.mark.parametrize(
    "shape", [(1, 3, 6, 5), (1, 3, 1, 5), (1, 3, 9, 5), (4, 3, 6, 5), (1, 3, 1, 1)]
)
def test_references_may_be_cubes_lines_or_spectra(shape):
    raw = counts(1, 65535, (2, 3, 6, 5))
    white, dark = counts(60000, 65535, shape), counts(20000, 30000, shape, 1)
    axes = (0,) if shape[2] == 6 else (0, 2)
    bright, black = (each.mean(axes, keepdims=True) for each in (white, dark))
    found = reflectance(image(raw), image(white), image(dark))
    assert found.kind == "reflectance"
    assert (found.values < 0).any(), "counts under the dark must not wrap around"
    np.testing.assert_allclose(found.values, (raw - black) / (bright - black), rtol=1e-7)


def test_a_large_cube_is_the_same_in_every_block():
    raw, white = counts(1, 4000, (1, 20, 301, 200)), counts(4000, 4095, (1, 20, 301, 200))
    np.testing.assert_allclose(reflectance(image(raw), image(white)).values, raw / white, rtol=1e-7)


def test_references_of_another_width_or_other_bands_are_refused():
    raw = image(np.ones((1, 2, 4, 5)), wavelengths_nm=[500, 600])
    with pytest.raises(pacore.InputError, match="white reference is 7 pixels wide and the cube 5"):
        reflectance(raw, image(np.ones((1, 2, 4, 7))))
    with pytest.raises(pacore.InputError, match="dark reference has 3 bands, where 2"):
        reflectance(raw, raw, image(np.ones((1, 3, 4, 5))))
    with pytest.raises(pacore.InputError, match=r"500, 600 nm.*700, 800 nm"):
        reflectance(raw, attrs.evolve(raw, wavelengths_nm=[700, 800]))


def test_bands_are_matched_by_wavelength():
    raw = image(np.reshape([1, 2], (1, 2, 1, 1)), wavelengths_nm=[500, 600])
    white = image(np.reshape([8, 9, 2], (1, 3, 1, 1)), wavelengths_nm=[600, 550, 500])
    assert reflectance(raw, white).values.ravel().tolist() == [0.5, 0.25]


def test_counts_are_divided_by_their_own_exposures():
    def shot(per_ms, exposure_ms, offset=0):
        values = np.reshape(exposure_ms, (1, 2, 1, 1)) * per_ms + offset
        return image(values, exposure_ms=exposure_ms)

    # Dark current of 2 counts a millisecond, and then a fixed offset of 50 counts.
    found = reflectance(shot(32, [10, 20]), shot(102, [2, 5]), shot(2, [7, 7]))
    assert found.values.ravel() == pytest.approx([0.3, 0.3])
    offset = image(np.full((1, 2, 1, 1), 50))
    found = reflectance(shot(30, [10, 20], 50), shot(100, [2, 5], 50), offset)
    assert found.values.ravel() == pytest.approx([0.3, 0.3])


def test_blanks_are_nan_are_counted_and_do_not_spread():
    raw, white = np.full((1, 2, 1, 7), 60.0), np.full((1, 2, 1, 7), 110.0)
    raw[0, :, 0, 0] = 0
    raw[0, 0, 0, 1:4] = np.nan, 4095, np.inf
    white[0, 1, 0, 4:6] = 10, 5
    with pytest.warns(UserWarning, match="6 pixels have no reflectance"):
        found = reflectance(
            image(raw, saturation=4095), image(white), image(np.full((1, 2, 1, 1), 10))
        )
    assert np.isnan(found.values).any(axis=1).ravel().tolist() == [True] * 6 + [False]
    assert set(found.values[~np.isnan(found.values)]) == {0.5}


def test_one_bad_line_of_a_reference_does_not_blank_its_column():
    white = np.full((1, 2, 3, 2), 100, np.uint16)
    white[0, 0, 1, 0] = 4095
    found = reflectance(image(np.full((1, 2, 5, 2), 25)), image(white, saturation=4095))
    assert (found.values == 0.25).all()


def test_a_dead_band_is_named():
    raw = image(np.ones((1, 2, 2, 2)), wavelengths_nm=[500, 600])
    with pytest.warns(UserWarning) as notes:
        reflectance(raw, image(np.reshape([2, 0], (1, 2, 1, 1))))
    assert "at 600 nm. Leave these out with select_nm" in str(notes[-1].message)


def test_it_is_not_taken_twice():
    ones = image(np.ones((1, 2, 2, 2)))
    with pytest.raises(pacore.InputError, match="got reflectance"):
        reflectance(reflectance(ones, ones), ones)


def test_the_drill_core_matches_its_authors(real_data):
    folder = real_data / "hyperspectral" / "drill-core"
    white, dark = (pacore.read(folder / f"{name}REF_CORE_XYZ.tif") for name in ("WHITE", "DARK"))
    raw = pacore.read(folder / "CORE_XYZ.tif")
    with pytest.raises(pacore.InputError, match="1312 pixels wide and the cube 1199"):
        reflectance(raw, white, dark)
    cropped = [
        attrs.evolve(each, values=each.values[..., 88:1287], grid=None) for each in (white, dark)
    ]
    found = np.moveaxis(reflectance(raw, *cropped).values[0], 0, -1)
    assert found.mean(dtype=float) == pytest.approx(0.181746099, abs=1e-9)
    authors = tifffile.imread(folder / "REFLECTANCE_CORE_XYZ_ROI_1.tif")
    np.testing.assert_allclose(found[6:74, 860:1195].clip(0), authors, rtol=0, atol=1e-7)
