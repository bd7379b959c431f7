import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from pacore_plugins.common.spectra.angles import angles_rad, least_angle
from tests.plugins.common.spectra.helper import plain_angles


def winners(values, endmembers, cutoffs_rad=np.inf):
    count = len(endmembers)
    return least_angle(
        values, endmembers, np.broadcast_to(cutoffs_rad, count), np.arange(count) + 1
    )[0]


@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([0, 1, 543, 545, 20_000]),
    bands=st.integers(2, 41),
    count=st.integers(1, 17),
    form=st.sampled_from(
        [("u2", "C"), ("u2", "F"), ("f4", "C"), ("f4", "F"), (">i4", "C"), ("f2", "C")]
    ),
)
def test_the_search_equals_plain_float64(seed, rows, bands, count, form):
    random = np.random.default_rng(seed)
    values = random.uniform(30_000, 65_500, (rows, bands)).astype(*form)
    endmembers, cutoffs_rad = random.uniform(1, 2, (count, bands)), random.uniform(0.1, 0.35, count)
    angles = plain_angles(values, endmembers)
    passing = np.where(angles < cutoffs_rad, angles, np.inf)
    expected = np.where(np.isfinite(passing).any(axis=1), passing.argmin(axis=1) + 1, 0)
    assert np.array_equal(winners(values, endmembers, cutoffs_rad), expected)
    assert np.array_equal(winners(values, endmembers), angles.argmin(axis=1) + 1)


def test_decisions_too_close_for_float32_equal_float64():
    random = np.random.default_rng(0)
    endmembers = 1 + 0.02 * random.random((2, 200))
    endmembers /= np.linalg.norm(endmembers, axis=1, keepdims=True)
    share = 0.5 + random.normal(0, 1e-5, (3000, 1))
    values = (share * endmembers[0] + (1 - share) * endmembers[1]).astype(np.float32)
    angles = plain_angles(values, endmembers)
    assert ((values @ endmembers.T.astype("f4")).argmax(axis=1) != angles.argmin(axis=1)).any()
    assert np.array_equal(winners(values, endmembers), angles.argmin(axis=1) + 1)
    cutoff_rad = angles[:, 0].mean()
    assert np.array_equal(winners(values, endmembers[:1], cutoff_rad), angles[:, 0] < cutoff_rad)


def test_blanks_are_none_and_extreme_scales_are_not():
    values = [[0, 0], [np.nan, 1], [np.inf, 1], [1e-30, 2e-30], [1e30, 2e30], [-2, -1], [1, 2]]
    for dtype in (np.float32, np.float64):
        assert winners(np.array(values, dtype), np.eye(2)).tolist() == [0, 0, 0, 2, 2, 2, 2]
    assert np.isnan(angles_rad(np.array(values), np.eye(2))[:3]).all()


def test_angles_between_real_dark_field_spectra(real_data):
    centres = scipy.io.loadmat(real_data / "hyperspectral/darkfield-spectra/clusters.mat")["C"]
    expected = [0.134519, 0, 0.607085, 0.481256, 0.324508]
    assert angles_rad(centres, centres[1:2]).ravel() == pytest.approx(expected, abs=1e-6)


def test_signed_counts_keep_their_sign_in_any_memory_order():
    random = np.random.default_rng(0)
    values, endmembers = (
        random.integers(-3000, 3000, (99, 11), np.int16),
        random.normal(size=(5, 11)),
    )
    expected = plain_angles(values, endmembers).argmin(axis=1) + 1
    assert np.array_equal(winners(values, endmembers), expected)
    assert np.array_equal(winners(values[::-2], endmembers), expected[::-2])
    assert np.array_equal(winners(values[:, ::-1], endmembers[:, ::-1]), expected)
