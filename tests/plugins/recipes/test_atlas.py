"""The `atlas` recipe, on simulated scans."""

import attrs
import numpy as np
import pytest

import pacore
from pacore import ChannelData, InputError

SHORT = {"frames": 1, "samples": 1280}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    out = tmp_path_factory.mktemp("atlas")
    changes = {"data": {"use": "phantom", **SHORT}, "report.cases": 0}
    pacore.run("atlas", out=out, set=changes)
    return pacore.load(out / "model.npz")


def scans(**parameters):
    for case in pacore.create("phantom", **{"trials": 1, "seed": 7, **SHORT, **parameters})():
        scan = case.data()
        data = ChannelData(
            values=scan.values[:, :, :, :],
            element_positions_mm=pacore.linear_array(128, 0.3),
            sampling_rate_hz=40e6,
            wavelengths_nm=scan.metadata.wavelengths_nm,
        )
        yield case, data


def assert_right(labels, case):
    """Both targets are found, and 98% of all masked pixels are right."""
    x_mm, z_mm, right = labels.rows.grid.x_mm, labels.rows.grid.z_mm[:, None], 0
    for box in case.truth:
        inside = (box.x0_mm < x_mm) & (x_mm < box.x1_mm) & (box.z0_mm < z_mm) & (z_mm < box.z1_mm)
        found = (labels.where(box.label).values & inside).sum()
        assert found > 0, (case.id, box.label)
        right += found
    assert right >= 0.98 * len(labels.values), case.id


def test_it_holds_for_new_positions_energies_and_a_layer_of_fat(model):
    energies_mj = [(1, 1), (0.4, 1.8), (1, 1.8), (0.4, 1)]
    for case, data in scans(trials=2, energies_mj=energies_mj, fat_mm=[2]):
        assert_right(model(data)["atlas"], case)


def test_it_holds_at_half_the_sampling_rate(model):
    ((case, data),) = scans()
    slow = attrs.evolve(data, values=data.values[..., ::2], sampling_rate_hz=20e6)
    assert_right(model(slow)["atlas"], case)


@pytest.mark.parametrize("offset", [0, 100])
def test_noise_gives_no_pixel(model, offset):
    ((_, data),) = scans(energies_mj=[(0, 0)])
    assert len(model(attrs.evolve(data, values=data.values + offset))["atlas"].values) == 0


def test_an_absorber_that_it_never_saw_is_mostly_none(model):
    ((_, blood),) = scans(energies_mj=[(0, 1)])
    inverted = attrs.evolve(blood, values=blood.values * np.float32([[[0.05]], [[1]]]))
    assert (model(inverted)["atlas"].values == 0).mean() > 0.5


def test_the_order_of_wavelengths_changes_nothing(model):
    ((_, plain),), ((_, turned),) = scans(), scans(wavelengths_nm=[870, 710])
    np.testing.assert_array_equal(model(turned)["atlas"].values, model(plain)["atlas"].values)


def test_other_wavelengths_are_refused_with_both_lists(model):
    ((_, data),) = scans(wavelengths_nm=[700, 850])
    with pytest.raises(InputError, match=r"710, 870 nm.*700, 850 nm"):
        model(data)
