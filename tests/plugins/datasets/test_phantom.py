import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import hilbert

import pacore
from pacore import ChannelData, InputError
from pacore_plugins.datasets.phantom_physics import ELEMENT_X_MM, Chamber

SAMPLES_PER_MM = 40e6 / 1540e3
ALL = (slice(None),) * 4


def cases(**parameters):
    return pacore.create("phantom", **{"trials": 1, "frames": 1, **parameters})()


def arrivals(traces):
    """The centre of each trace's energy, in samples."""
    energy = traces.astype(float) ** 2
    return energy @ np.arange(energy.shape[1]) / energy.sum(axis=1)


def centre_mm(rectangle):
    return (rectangle.x0_mm + rectangle.x1_mm) / 2, (rectangle.z0_mm + rectangle.z1_mm) / 2


@pytest.mark.parametrize(("energies", "label"), [((1, 0), "methylene blue"), ((0, 1), "blood")])
def test_the_wave_comes_from_the_middle_of_its_truth(energies, label):
    (case,) = cases(energies_mj=[energies], noise=0)
    x_mm, z_mm = centre_mm(next(box for box in case.truth if box.label == label))
    expected = np.hypot(ELEMENT_X_MM - x_mm, z_mm) * SAMPLES_PER_MM
    np.testing.assert_allclose(arrivals(case.data().values[ALL][0, 0]), expected, atol=0.5)


def test_the_source_is_the_spectrum_of_the_spherical_wave():
    dye = Chamber(x_mm=0, z_mm=20, dye_fraction=1, so2=0.7, scattering_per_cm=10, energy_mj=2)
    per_cm = np.log(10) * 18448 * 100e-6 + 0.00476
    edges_mm = np.arange(-30, 30, 1e-3)
    u_mm = edges_mm + 5e-4  # R - ct
    r_mm = np.abs(u_mm)
    p0 = np.where(r_mm > 0.5, per_cm * 2 * np.exp(-per_cm / 10 * (r_mm - 0.5)) / r_mm**2, 0)
    frequencies_hz = np.array([0.7e6, 2e6, 4.4e6])
    phases = np.exp(2j * np.pi * frequencies_hz[:, None] * u_mm / 1540e3)
    np.testing.assert_allclose(dye.source(690, frequencies_hz), phases @ (u_mm * p0 / 2e3), 1e-3)


def test_amplitudes_follow_absorption():
    blood, dye = (
        np.abs(case.data().values[ALL][0]).max(axis=(1, 2))
        for case in cases(levels=[0, 1], so2=[0.7, 0.7], noise=0, pulse_jitter=0)
    )
    assert blood[0] / blood[1] == pytest.approx(3.6 / 5.2, rel=0.1)
    assert dye[0] / dye[1] == pytest.approx(0.56 / 0.0475, rel=0.1)


def test_fat_delays_the_wave_unevenly():
    (case,) = cases(energies_mj=[(0, 1)], fat_mm=[7], noise=0)
    x_mm, z_mm = centre_mm(case.truth[1])
    late = arrivals(case.data().values[ALL][0, 0])
    late -= np.hypot(ELEMENT_X_MM - x_mm, z_mm) * SAMPLES_PER_MM
    assert late.mean() == pytest.approx(7e-3 * (1 / 1450 - 1 / 1540) * 40e6, rel=0.05)
    assert late.std() > 1


@given(st.tuples(st.slices(2), st.slices(3), st.slices(128), st.slices(64)))
def test_any_part_equals_that_part_of_the_whole(index):
    values = cases(frames=2, wavelengths_nm=[870, 700, 710], samples=64)[0].data().values
    np.testing.assert_array_equal(values[index], values[ALL][index])


def test_a_plane_does_not_depend_on_what_else_is_simulated():
    few = cases(wavelengths_nm=[870])[0]
    many = pickle.loads(pickle.dumps(cases(frames=2, fat_mm=[0, 2])[0].data))
    np.testing.assert_array_equal(few.data().values[ALL][0, 0], many().values[ALL][0, 1])
    other_seed = cases(wavelengths_nm=[870], seed=1)[0]
    assert centre_mm(other_seed.truth[0]) != centre_mm(few.truth[0])


def test_a_target_beyond_the_record_does_not_wrap_into_it():
    (case,) = cases(samples=256, noise=0)
    assert np.abs(case.data().values[ALL]).max() < 1e-3


def test_conditions_change_one_factor_and_the_blood_ages():
    found = cases(trials=3, energies_mj=[(1, 1), (0.4, 1.8)], fat_mm=[0, 2, 5], so2=[0.5, 0.8])
    conditions = [case.columns["condition"] for case in found[::3]]
    assert conditions == ["baseline", "energy 0.4:1.8 mJ", "fat 2 mm", "fat 5 mm"]
    assert len({case.id for case in found}) == len({case.truth for case in found}) == 12
    so2 = [float(case.columns["so2"]) for case in found[:3]]
    assert 0.8 >= so2[0] >= 0.7 >= so2[1] >= 0.6 >= so2[2] >= 0.5


def test_the_ultrasound_shows_the_wall_and_an_empty_chamber():
    (case,) = cases(levels=[0.3], ultrasound=True, depth_mm=[25, 25], noise=0)
    assert case.value == 0.3
    x_mm = ELEMENT_X_MM[arrivals(case.data().values[ALL][0, 0]).argmin()]
    traces = hilbert(case.companions["ultrasound"]().values[ALL][0, 0])
    z_mm = np.arange(10, 35, 0.05)[:, None]
    samples = np.rint((z_mm + np.hypot(ELEMENT_X_MM - x_mm, z_mm)) * SAMPLES_PER_MM).astype(int)
    line = np.abs(traces[np.arange(128), samples].sum(axis=1))
    assert z_mm[line[:200].argmax(), 0] == pytest.approx(17.5, abs=0.2)
    assert line[220:380].mean() < line[:120].mean() / 2


def test_it_writes_ipasc_files(tmp_path):
    phantom = pacore.create("phantom", samples=128)
    scan = phantom()[0].data()
    data = ChannelData(
        values=scan.values[ALL],
        element_positions_mm=pacore.linear_array(128, 0.3),
        sampling_rate_hz=40e6,
        wavelengths_nm=[710, 870],
    )
    path = phantom.write(data, tmp_path / "energy-0.4")
    assert path.name == "energy-0.4.hdf5"
    np.testing.assert_array_equal(pacore.read(path).values, data.values)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"wavelengths_nm": [0.71]}, "Did you mean 710"),
        ({"wavelengths_nm": [710, 710]}, "twice"),
        ({"levels": [60]}, "0 to 1"),
        ({"trials": 100_000, "levels": [0, 1]}, "200,000 cases"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        pacore.create("phantom", **parameters)
