"""Grids that are thin, or reach past what was recorded."""

import attrs
import numpy as np
import pytest

import pacore
from pacore import Grid, create
from tests.core.scenes import stored
from tests.inputs.channels import BEAMFORMERS, GRID, point
from tests.inputs.cubes import DATA, HALVES, model, spectra

each_beamformer = pytest.mark.parametrize("name", BEAMFORMERS)
ROW, COLUMN, ALL = slice(16, 17), slice(5, 6), slice(None)


# A pixel of a reconstruction is a mean over its own width, which one row or column does not give.
@pytest.mark.parametrize("name", sorted(set(BEAMFORMERS) - {"fbp", "model-based"}))
@pytest.mark.parametrize(("z", "x"), [(ROW, ALL), (ALL, COLUMN), (ROW, COLUMN)])
def test_one_row_or_column_is_that_part_of_the_image(name, z, x):
    whole = create(name)(point(), GRID).values
    part = create(name)(point(), Grid(x_mm=GRID.x_mm[x], z_mm=GRID.z_mm[z])).values
    # The weights of lw-slsc come from each pixel's surroundings.
    share = 0.1 if name == "lw-slsc" else 1e-3
    np.testing.assert_allclose(part, whole[..., z, x], atol=share * np.abs(whole).max())


@each_beamformer
def test_nothing_wraps_round_below_beside_or_before_the_record(name):
    grid = Grid(x_mm=np.arange(-40, 41) * 0.6, z_mm=np.arange(1, 140) * 0.2)
    values = np.abs(create(name)(point(), grid).values[0, 0])
    assert values.any()
    assert not values[grid.z_mm > 14].any()
    assert not values[:, np.abs(grid.x_mm) > 18].any()
    late = attrs.evolve(point(), start_time_s=10e-6)
    values = np.abs(create(name)(late, attrs.evolve(grid, x_mm=GRID.x_mm)).values[0, 0])
    assert values[grid.z_mm < 10].max() < 0.01 * values.max()


@pytest.mark.parametrize(
    "ends", [{"z_mm": [6, 6], "shape": [1, 9]}, {"x_mm": [0.45, 0.45], "shape": [300, 1]}]
)
def test_the_image_recipe_draws_one_row_or_column(workdir, ends):
    np.save("scan.npy", point().values[0, 0])
    keys = {"axes": ["element", "time"], "sampling_rate_hz": 40e6, "pitch_mm": 0.3}
    result = pacore.run(
        "image", "scan.npy", set={"data": keys | {"sound_speed_m_s": 1540}, "grid": ends}
    )
    assert not result.failures and not result.notes
    assert list(stored("scan", "envelope/values").shape[2:]) == ends["shape"]


def test_a_cube_of_one_line_gets_its_map_and_report(workdir):
    model("sam").save("model.npz")
    np.save("line.npy", spectra(HALVES.T[:1]))
    result = pacore.apply("model.npz", "line.npy", set={"data": DATA, "report.files": ["maps"]})
    assert not result.failures and not result.notes
    assert stored("line", "sam/values").tolist() == [[[1, 2]]]
