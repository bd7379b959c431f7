"""The test of unknown rows, on arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import Familiar, Features, InputError
from pacore.plugin.ellipsoid import Ellipsoid
from pacore.plugin.familiar import Unlike


def table(values, **known):
    return Features(values=values, names=[f"f{k}" for k in range(values.shape[1])], **known)


def learned(values, classes=None, groups=None, *, ignores_brightness=False, **known):
    classes = np.zeros(len(values), int) if classes is None else classes
    groups = np.arange(len(values)) if groups is None else groups
    rows = table(values, **known)
    return Familiar.of(rows, classes, groups, ignores_brightness=ignores_brightness)


def tissues(count, seed):
    """Two colours, each with a varying brightness and noise."""
    random, classes = np.random.default_rng(seed), np.arange(count) % 2
    colours = np.array([np.linspace(0.2, 0.4, 12), np.linspace(0.4, 0.2, 12)])
    values = colours[classes] * random.lognormal(0, 0.1, (count, 1))
    return random.normal(values, 0.005), classes


def test_distances_are_mahalanobis_distances_with_a_floor():
    random = np.random.default_rng(0)
    points = random.normal(size=(500, 4)) @ random.normal(size=(4, 4))
    found = Ellipsoid.around(points, np.zeros(500), np.arange(500))
    covariance = np.cov(points.T, bias=True)
    floor, offsets = 0.01 * np.trace(covariance), 3 * points[:9] - points.mean(axis=0)
    squares = (offsets * np.linalg.solve(covariance + floor * np.eye(4), offsets.T).T).sum(axis=1)
    assert found.distances(3 * points[:9]) == pytest.approx(np.sqrt(floor * squares))


@pytest.mark.parametrize("width", [1, 5, 200])
@pytest.mark.parametrize("law", ["normal", "lognormal", "laplace"])
def test_ten_rows_a_class_reject_under_one_percent_of_new_ones(law, width):
    draw, rejected = getattr(np.random.default_rng(width), law), []
    for _ in range(20):
        familiar = learned(draw(size=(20, width)), np.arange(20) % 2)
        rejected.append(familiar.unlike(table(draw(size=(300, width)))) > 0)
    assert np.mean(rejected) < 0.01


def test_a_new_group_that_differs_as_the_known_ones_do_is_familiar():
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(size=(40, 8)), 50, axis=0) + random.normal(0, 0.01, (2000, 8))
    familiar = learned(values[:200], groups=np.arange(200) // 50)
    assert not familiar.unlike(table(values[200:])).any()


@given(scale=st.floats(1e-6, 1e6), shift=st.floats(-1e3, 1e3))
def test_a_features_unit_changes_no_verdict(scale, shift):
    values = np.random.default_rng(0).normal(size=(100, 3))
    new = np.array([[0.0, 0, 3], [0, 0, 40], [40, 0, 0]])
    for each in (values, new):
        each[:, 2] = scale * (each[:, 2] + shift)
    assert learned(values).unlike(table(new)).tolist() == [0, Unlike.VALUES, Unlike.VALUES]


def test_mixtures_and_shadows_are_familiar_but_other_colours_and_counts_are_not():
    values, classes = tissues(200, 0)
    # Each class comes from one scan, so no fold may hold out a whole scan.
    familiar = learned(values, classes, classes, kind="reflectance")
    first, second, green = values[0], values[1], 0.1 + 0.4 * np.hanning(12)
    new = np.array([(first + second) / 2, first / 3, green, 4000 * first, first / 20])
    wanted = [0, 0, Unlike.VALUES, Unlike.BRIGHTNESS, Unlike.BRIGHTNESS]
    assert familiar.unlike(table(new)).tolist() == wanted


@pytest.mark.parametrize(("kind", "scale"), [("raw", 4000), ("envelope", 1)])
def test_uncalibrated_brightness_counts_only_where_the_method_uses_it(kind, scale):
    values, classes = tissues(200, 0)
    for ignores in (False, True):
        familiar = learned(scale * values, classes, kind=kind, ignores_brightness=ignores)
        assert (familiar.unlike(table(30 * scale * values)) == 0).mean() == ignores


@given(seed=st.integers(0, 1000))
def test_whatever_lies_within_the_sure_angle_is_familiar(seed):
    values, classes = tissues(40, seed)
    familiar, known = learned(values, classes, kind="reflectance"), values[0]
    angle_rad = familiar.sure_angle_rad(values[:2])
    aside = np.random.default_rng(seed).normal(size=(200, 12))
    aside -= np.outer(aside @ known, known) / (known @ known)
    aside *= np.linalg.norm(known) / np.linalg.norm(aside, axis=1, keepdims=True)
    assert angle_rad > 0
    assert not familiar.unlike(table(np.cos(angle_rad) * known + np.sin(angle_rad) * aside)).any()


def test_a_signature_is_tested_even_from_a_single_row():
    familiar = learned(np.ones((1, 3)), signature=[[0.0, 0]])
    new = table(np.full((2, 3), 99), signature=[[0.6, 0.7], [0.8, 0.7]])
    assert familiar.unlike(new).tolist() == [0, Unlike.SIGNATURE]


def test_a_damaged_test_is_refused():
    with pytest.raises(InputError, match="damaged"):
        Ellipsoid(centre=np.zeros(3), scales=np.ones(2), axes=np.zeros((3, 1)))


@pytest.mark.parametrize(
    ("cube", "key", "truth"),
    [
        ("samson/Samson.mat", "V", "samson/Samson_GT.mat"),
        ("jasper-ridge/jasperRidge2_R198.mat", "Y", "jasper-ridge/Jasper_GT.mat"),
    ],
)
def test_ten_marks_a_class_know_a_real_scene(real_data, cube, key, truth):
    from scipy.io import loadmat

    values = loadmat(real_data / "hyperspectral" / cube)[key].T
    classes = loadmat(real_data / "hyperspectral" / truth)["A"].argmax(axis=0)
    for seed in range(5):
        draw = np.random.default_rng(seed).choice
        marks = np.hstack([draw(np.flatnonzero(classes == k), 10) for k in np.unique(classes)])
        familiar = learned(values[marks], classes[marks], 0 * marks, kind="raw")
        assert (familiar.unlike(table(values)) > 0).mean() < 0.01
        assert familiar.unlike(table(1000.0 * values)).all()


def test_the_spectra_of_new_volunteers_are_familiar(real_data):
    with np.load(real_data / "photoacoustic" / "skin_tone" / "skin_tone.npz") as data:
        values = data["spectrum_mean"]
        classes, groups = (np.unique(data[k], return_inverse=True)[1] for k in ("roi", "subject"))
    for fold in range(5):
        new = groups % 5 == fold
        familiar = learned(values[~new], classes[~new], groups[~new], kind="pressure")
        assert (familiar.unlike(table(values[new])) > 0).mean() < 0.01
