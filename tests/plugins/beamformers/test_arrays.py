"""Neighbours come from positions, and a matrix array is imaged in three dimensions or refused."""

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pacore import Grid, InputError, create, default_grid, into_plane, linear_array, ring_array
from pacore_plugins.common.acoustics.arrays import in_order
from tests.plugins.beamformers import oracle

GRID = Grid(x_mm=np.linspace(-2, 2, 9), z_mm=1 + np.arange(40) * oracle.SAMPLE_MM)
#: Each lists its elements from one end to the other.
ROWS = {
    "line": linear_array(24, 0.3),
    "upright line": linear_array(24, 0.3)[:, ::-1] + [4, 0, 0],
    "line that leaves the plane": linear_array(24, 0.3)[:, [0, 0, 1]] * [1, 0.1, 0],
    "crooked line": linear_array(24, 0.3) + np.random.default_rng(0).normal(0, 0.03, (24, 3)),
    "convex": -oracle.arc(24, 20, 25) - [0, 0, 20],
    "arc": oracle.arc(24, 5, 270),
    "arc open to one side": oracle.arc(24, 5, 200)[:, ::-1],
    "ring": ring_array(24, 5),
}
NEED_A_ROW = [
    *((name, {}) for name in ("slsc", "m-slsc", "lw-slsc", "mv")),
    ("das", {"apodization": "hann"}),
    ("das", {"f_number": 1, "apodization": "hann"}),
]
TAKE_ANY_ARRAY = [(name, {}) for name in ("das", "cf", "dmas")]
X_MM, Y_MM = np.indices((8, 8)).reshape(2, -1) * 0.6 - 2.1
MATRIX = np.column_stack([X_MM, Y_MM, 0 * X_MM])
BOWL = np.column_stack([X_MM, Y_MM, 6 - np.sqrt(36 - X_MM**2 - Y_MM**2)])


def shuffled(data, seed=0):
    order = np.random.default_rng(seed).permutation(data.values.shape[2])
    positions_mm = data.element_positions_mm[order]
    return attrs.evolve(data, values=data.values[:, :, order], element_positions_mm=positions_mm)


@pytest.mark.parametrize("row", ROWS)
@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_any_order_of_the_channels_is_undone(row, seed):
    data = oracle.noise(ROWS[row], 4)
    found = in_order(shuffled(data, seed), "this").values
    assert np.array_equal(found, data.values) or np.array_equal(found[:, :, ::-1], data.values)


@pytest.mark.parametrize("row", ["line", "ring"])
@pytest.mark.parametrize(("name", "keys"), [*NEED_A_ROW, *TAKE_ANY_ARRAY, ("backprojection", {})])
def test_shuffling_rows_and_positions_together_changes_no_image(name, keys, row):
    data, form = oracle.noise(ROWS[row]), create(name, **keys)
    oracle.assert_close(form(shuffled(data), GRID).values, form(data, GRID).values, 1e-3)


def test_fk_takes_any_order_too():
    data, form = oracle.noise(), create("fk")
    oracle.assert_close(form(shuffled(data), GRID).values, form(data, GRID).values)


@pytest.mark.parametrize("positions_mm", [MATRIX, BOWL], ids=["matrix", "bowl"])
def test_an_array_over_a_surface_is_focused_in_three_dimensions_or_refused(positions_mm):
    data = oracle.with_points(oracle.noise(positions_mm), [(0.5, 2, 1)])
    oracle.assert_close(create("das")(data, GRID).values[0, 0], oracle.delayed(data, GRID).sum(2))
    flat = [("backprojection", {})] * (positions_mm is MATRIX)
    for name, keys in [*TAKE_ANY_ARRAY, *flat]:
        assert oracle.peak_mm(create(name, **keys)(data, GRID)) == pytest.approx((0.5, 2), abs=0.1)
    for name, keys in [*NEED_A_ROW, ("fk", {})] + [("backprojection", {})] * (not flat):
        with pytest.raises(InputError, match=r"one line or curve|straight array"):
            create(name, **keys)(data, GRID)


@pytest.mark.parametrize(
    "positions_mm", [np.zeros((0, 3)), [[0, 0, np.nan], [1, 0, 0]], [[1e200, 0, 1]]]
)
def test_positions_that_are_no_lengths_are_refused(positions_mm):
    with pytest.raises(InputError, match="element_positions_mm"):
        into_plane(np.array(positions_mm))


def test_positions_that_nearly_coincide_are_passed_on():
    assert into_plane(np.array([[0, 0, 0], [1e-200, 0, 1e-200]])).shape == (2, 3)


@pytest.mark.parametrize(("slope", "error_mm"), [(0.02, 0), (-0.15, 0), (0, 0.1)])
def test_a_tilted_or_crooked_row_is_imaged_like_a_straight_one(slope, error_mm):
    positions_mm = linear_array(64, 0.3)
    errors_mm = np.random.default_rng(0).normal(0, error_mm, 64)
    positions_mm[:, 2] = slope * positions_mm[:, 0] + errors_mm
    data = oracle.with_points(oracle.noise(positions_mm, 600), [(7.05, 15, 1)])
    image = create("auto")(data, default_grid(data))
    assert image.kind == "envelope"
    assert oracle.peak_mm(image) == pytest.approx((7.05, 15), abs=0.1)
