import pickle

import numpy as np
import pytest

from pacore import Grid, InputError, create

GRID = Grid(x_mm=np.arange(-6, 8, 0.05), z_mm=np.arange(14, 26, 0.04))


@pytest.fixture(scope="module")
def cases():
    return create("targets", trials=1, snr_db=[200, 20])()


def inside(box):
    x_mm, z_mm = np.meshgrid(GRID.x_mm, GRID.z_mm)
    return (box.x0_mm < x_mm) & (x_mm < box.x1_mm) & (box.z0_mm < z_mm) & (z_mm < box.z1_mm)


def test_the_absorbers_lie_where_the_truth_says(cases):
    picture = np.abs(create("das")(create("analytic")(cases[0].data()), GRID).values[0, 0])
    *points, target, left, right = cases[0].truth
    for box in points:
        row, column = np.unravel_index((picture * inside(box)).argmax(), picture.shape)
        assert GRID.x_mm[column] == pytest.approx((box.x0_mm + box.x1_mm) / 2, abs=0.2)
        assert GRID.z_mm[row] == pytest.approx((box.z0_mm + box.z1_mm) / 2, abs=0.2)
    assert picture[inside(target)].mean() > 8 * picture[inside(left) | inside(right)].mean()
    assert sum(map(inside, cases[0].truth)).max() == 1


def test_a_trials_cases_differ_by_the_stated_noise_alone(cases):
    clean, noisy = (case.data().values for case in cases)
    assert np.abs(clean).max() == pytest.approx(1)
    assert (noisy - clean).std() == pytest.approx(0.1, rel=0.01)
    assert cases[1].columns == {"trial": "1", "snr_db": "20"}


def test_a_case_travels_to_a_worker_unchanged(cases):
    copy = pickle.loads(pickle.dumps(cases[1]))
    assert np.array_equal(copy.data().values, cases[1].data().values)


def test_a_repeated_noise_level_is_refused():
    with pytest.raises(InputError, match="twice"):
        create("targets", snr_db=[20, 20])
