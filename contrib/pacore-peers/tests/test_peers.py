import sys
from importlib.util import find_spec

import attrs
import numpy as np
import pytest

import pacore
from pacore.testing import checks

#: Each wrapper's twin in pacore, and how far apart their images may be.
TWINS = {
    "pymust-das": ("das", 0.01),
    "ustb-slsc": ("slsc", 0.02),
    "ustb-cf": ("cf", 0.02),
    "ustb-mv": ("mv", 0.02),
    "patato-das": ("das", 0.3),  # It does not interpolate.
}


def installed(*names):
    def skip(package):
        return pytest.mark.skipif(not find_spec(package), reason=f"{package} is not installed")

    return [pytest.param(name, marks=skip(name.partition("-")[0])) for name in names]


@pytest.fixture(scope="module")
def data():
    """Off the origin and starting late, so that the wrappers must pass both on."""
    scan = pacore.create("targets", trials=1, snr_db=[40])()[0].data()
    return attrs.evolve(
        scan,
        values=scan.values[:, :, 32:96, 40:],
        element_positions_mm=scan.element_positions_mm[32:96] + np.array([1, 0, 0]),
        start_time_s=40 / scan.sampling_rate_hz,
    )


@pytest.mark.parametrize("name", installed(*TWINS, "ustb-dmas", "spectral-sam"))
def test_contract(name):
    for check in checks(name):
        check()


@pytest.mark.parametrize("name", installed(*TWINS))
def test_the_peer_makes_our_image(name, data):
    grid = pacore.Grid(x_mm=np.linspace(-4, -2, 9), z_mm=np.linspace(15, 17, 53))
    twin, tolerance = TWINS[name]
    theirs = pacore.create(name)(data, grid).values[..., 8:-8, :]
    if name == "patato-das":  # It rounds delays down, by half a sample on average.
        data = attrs.evolve(data, start_time_s=data.start_time_s + 0.5 / data.sampling_rate_hz)
    ours = pacore.create(twin)(data, grid).values[..., 8:-8, :]
    assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(ours)


@pytest.mark.parametrize("name", installed("pymust-das"))
def test_the_matrix_is_built_once(name, data):
    first, second = (
        pacore.create(name).matrix(data, pacore.Grid(x_mm=[0, 1], z_mm=[5, 6])) for _ in range(2)
    )
    assert first is second


def test_a_missing_peer_is_named(monkeypatch, data):
    monkeypatch.setitem(sys.modules, "pymust", None)
    with pytest.raises(pacore.InputError, match="pip install pymust"):
        pacore.create("pymust-das")(data, pacore.Grid(x_mm=[0], z_mm=[7]))


@pytest.mark.parametrize("name", installed("patato-model-based"))
def test_patato_reconstructs_a_disc_where_it_lies(name):
    sheet = pacore.create("sheet", views=[32])()[0]
    true = sheet.companions["reference"]().take(z=slice(30, 110), x=slice(20, 100))
    image = pacore.create(name, iterations=10)(sheet.data(), true.grid)
    assert np.corrcoef(image.values.ravel(), true.values.ravel())[0, 1] > 0.7
    with pytest.raises(pacore.InputError, match="square"):
        pacore.create(name)(sheet.data(), true.grid.take(z=slice(9)))
