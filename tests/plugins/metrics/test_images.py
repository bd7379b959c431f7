import math

import numpy as np
import pytest

from pacore import Grid, Image, InputError, Labels, Rows, create

GRID = Grid(x_mm=np.linspace(-5, 5, 201), z_mm=np.linspace(10, 20, 501))
X, Z = np.meshgrid(GRID.x_mm, GRID.z_mm)
WIDTH_IN_SIGMAS = math.sqrt(8 * math.log(2))


def scene(picture, marks, kind="envelope", grid=None, classes=("target", "background")):
    image = Image(values=picture[None, None], kind=kind, grid=grid)
    return image, Labels(values=marks.astype(int).ravel(), classes=classes, rows=Rows.of(image))


def two_regions(target, background, kind="raw"):
    marks = np.repeat([1, 2], [len(target), len(background)])
    return scene(np.concatenate([target, background])[None], marks, kind)


def spot(x_mm=0.0, sigma_mm=0.4):
    return np.exp(-((X - x_mm) ** 2) / (2 * sigma_mm**2) - (Z - 15) ** 2 / (2 * 0.25**2))


@pytest.mark.parametrize("distance", [0, 1, 2, 4])
def test_gaussian_regions_have_their_closed_form_contrast(distance):
    a, b = np.random.default_rng(0).normal(size=(2, 100_000))
    pair = two_regions(a + distance, b)
    assert create("gcnr")(*pair) == pytest.approx(math.erf(distance / 8**0.5), abs=0.02)
    assert create("cnr")(*pair) == pytest.approx(distance / 2**0.5, abs=0.01)


def test_gcnr_of_speckle_is_the_closed_form_whatever_the_dynamic_range():
    a, b = np.random.default_rng(0).rayleigh(size=(2, 50_000))
    power = 1 / 9
    wanted = power ** (power / (1 - power)) - power ** (1 / (1 - power))
    scores = [create("gcnr")(*two_regions(f(3 * a), f(b))) for f in (np.abs, np.log, np.exp)]
    assert scores[0] == pytest.approx(wanted, abs=0.01)
    assert len(set(scores)) == 1


def test_gcnr_of_small_regions_is_not_inflated():
    a, b = np.random.default_rng(0).normal(size=(2, 100))
    assert create("gcnr")(*two_regions(a, b)) < 0.25
    assert create("gcnr")(*two_regions(np.ones(9), np.zeros(9))) == 1
    assert create("gcnr")(*two_regions(np.ones(9), np.ones(9))) == 0


@pytest.mark.parametrize("name", ["gcnr", "cnr", "fwhm"])
def test_every_kind_of_one_image_gets_one_score(name):
    envelope = spot() + 0.05 + 0.04 * np.sin(3 * X)
    marks = np.where((abs(X) < 1.2) & (abs(Z - 15) < 0.6), 1, 2 * (abs(Z - 12) < 1))
    analytic = envelope * np.exp(2j * np.pi * Z / 0.2)
    forms = [(analytic, "rf"), (analytic.real, "rf"), (20 * np.log10(envelope), "db")]
    wanted = create(name)(*scene(envelope, marks, grid=GRID))
    for picture, kind in forms:
        assert create(name)(*scene(picture, marks, kind, GRID)) == pytest.approx(wanted, rel=0.02)


def test_negative_coherence_is_no_coherence():
    pair = two_regions(np.array([0.6, 0.8]), np.array([-0.5, -0.1]), "coherence")
    assert create("cnr")(*pair) == pytest.approx(7)


@pytest.mark.parametrize("name", ["gcnr", "cnr"])
def test_blank_pixels_lower_the_contrast_and_an_empty_region_has_none(name):
    a, b = np.random.default_rng(0).normal(size=(2, 5000))
    coy = np.where(a < -1, np.nan, a)
    assert create(name)(*two_regions(coy + 2, b)) < create(name)(*two_regions(a + 2, b))
    assert math.isnan(create(name)(*two_regions(a[:0], b)))


@pytest.mark.parametrize(("axis", "sigma_mm"), [("lateral", 0.4), ("axial", 0.25)])
def test_fwhm_of_a_gaussian(axis, sigma_mm):
    pair = scene(spot(), spot() > 0.9, grid=GRID)
    assert create("fwhm", axis=axis)(*pair) == pytest.approx(WIDTH_IN_SIGMAS * sigma_mm, rel=0.005)


def test_fwhm_averages_separate_points_and_prefers_them_to_the_target():
    picture = spot(-3, 0.2) + 0.1 * spot(3, 0.4) + spot(0, 0.5)
    marks = np.where(abs(X) < 1, 1, 2 * (abs(abs(X) - 3) < 1))
    pair = scene(picture, marks, grid=GRID, classes=("target", "point"))
    assert create("fwhm")(*pair) == pytest.approx(WIDTH_IN_SIGMAS * 0.3, rel=0.005)


def test_fwhm_spans_a_split_peak():
    pair = scene(spot(-1, 0.2) + spot(1, 0.2), abs(X) < 2, grid=GRID)
    assert create("fwhm")(*pair) == pytest.approx(2 + WIDTH_IN_SIGMAS * 0.2, rel=0.005)


@pytest.mark.parametrize("picture", [0 * X, 1 + 0 * X, np.nan * X, spot(5)])
def test_fwhm_is_undefined_without_a_whole_peak(picture):
    assert math.isnan(create("fwhm")(*scene(picture, X > 4, grid=GRID)))


def test_missing_facts_are_named():
    image, truth = scene(spot(), spot() > 0.5)
    with pytest.raises(InputError, match="pixel_mm"):
        create("fwhm")(image, truth)
    with pytest.raises(InputError, match="`truth` column"):
        create("gcnr")(image, Labels(values=[1], classes=["target"]))
