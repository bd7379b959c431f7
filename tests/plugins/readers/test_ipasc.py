import h5py
import numpy as np
import pytest

import pacore
from tests.plugins.readers.helpers import (
    counting,
    cut,
    open_files,
    peak_mm,
    read,
    read_silently,
    refused,
    scan,
)

VALUES = counting(12, 40, 2, 3, dtype=np.float32)
X_MM = np.arange(12) * 0.5 - 2
LINE_MM = np.column_stack([X_MM, 0 * X_MM, 0 * X_MM])


def write(
    folder,
    values=VALUES,
    *,
    positions_mm=LINE_MM,
    view_mm=(-3, 4, 0, 0, 0, 20),
    name="{:010}",
    storage=None,
    **changes,
):
    keys = {
        "ad_sampling_rate": 40e6,
        "acquisition_wavelengths": [710e-9, 870e-9],
        "speed_of_sound": 1480.0,
    }
    with h5py.File(folder / "scan.hdf5", "w") as file:
        file.create_dataset("binary_time_series_data", data=values, **storage or {})
        for key, value in (keys | changes).items():
            if value is not None:
                file[f"meta_data/{key}"] = value
        file["meta_data_device/general/field_of_view"] = np.array(view_mm) / 1e3
        for number, position_mm in enumerate(positions_mm):
            detector = f"meta_data_device/detectors/{name.format(number)}"
            file[f"{detector}/detector_position"] = position_mm / 1e3
    return folder / "scan.hdf5"


@pytest.mark.parametrize(
    "spelling",
    [
        {},
        {"name": "detection_element_{}"},
        {"acquisition_wavelengths": None, "acquisition_optical_wavelengths": [710, 870]},
        {"acquisition_wavelengths": np.float32([710e-9, 870e-9])},
        {"sizes": [12, 200]},
        {"pulse_energy": "None"},
        {"pulse_energy": [0]},
        {"speed_of_sound": np.full((4, 5), 1480.0)},
        {"storage": {"compression": "gzip"}},
        {"values": VALUES.astype(">f4")},
        {"values": VALUES.T, "ad_sampling_rate": [[40e6]], "speed_of_sound": [[1480.0]]},
        {"view_mm": (-3, 4, 0, 20, 0, 0)},
        {"view_mm": (-3, 4, 0, 0, -20, 0)},
        {"view_mm": (-3, 4, -20, -5, 0, 0)},
        {"view_mm": (-3, 4, -2, 2, 0, 20)},
        {"view_mm": (0, 0, 0, 0, 0, 0)},
        {"view_mm": (0, 0, -3, 4, 0, 20), "positions_mm": LINE_MM[:, [1, 0, 2]]},
        {"view_mm": (0, 20, 0, 0, -3, 4), "positions_mm": LINE_MM[:, ::-1]},
    ],
)
def test_every_spelling_gives_the_same_scan(tmp_path, spelling):
    data = read_silently(write(tmp_path, **spelling))
    np.testing.assert_array_equal(data.values, VALUES.transpose(3, 2, 0, 1))
    np.testing.assert_allclose(data.element_positions_mm, LINE_MM, atol=1e-9)
    assert data.wavelengths_nm.tolist() == [710, 870]
    assert (data.sampling_rate_hz, data.sound_speed_m_s, data.pulse_energy) == (40e6, 1480, None)
    assert not open_files(tmp_path)


@pytest.mark.parametrize("depth_axis", [1, 2])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_convex_probe_faces_its_view(tmp_path, depth_axis, sign):
    positions_mm, view_mm = LINE_MM.copy(), np.array([[-3, 4], [0, 0], [0, 0]])
    positions_mm[:, depth_axis] = -sign * 0.05 * (X_MM - 0.75) ** 2
    view_mm[depth_axis] = sorted([0, sign * 30])
    data = read(write(tmp_path, positions_mm=positions_mm, view_mm=view_mm.ravel()))
    np.testing.assert_allclose(data.element_positions_mm[:, 2], -0.05 * (X_MM - 0.75) ** 2)


def test_a_ring_keeps_its_coordinates(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring_mm = 40 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    data = read(write(tmp_path, positions_mm=ring_mm, view_mm=(-9, 9, -9, 5, 0, 0)))
    np.testing.assert_allclose(data.element_positions_mm, ring_mm[:, [0, 2, 1]])


def test_a_third_axis_is_wavelengths_or_else_frames(tmp_path):
    assert read(write(tmp_path, VALUES[..., 0])).values.shape == (1, 2, 12, 40)
    path = write(tmp_path, VALUES[:, :, 0], acquisition_wavelengths=[710e-9])
    assert read(path).values.shape == (3, 1, 12, 40)


def test_matlab_order_with_as_many_frames_as_detectors(tmp_path):
    values = counting(12, 40, 2, 12)
    data = read(write(tmp_path, values.T, ad_sampling_rate=[[40e6]]))
    np.testing.assert_array_equal(data.values, values.transpose(3, 2, 0, 1))


@pytest.mark.parametrize(
    ("stored", "per_pulse"),
    [
        ([[1, 2, 3], [4, 5, 6]], [[1, 4], [2, 5], [3, 6]]),
        ([[1, 4], [2, 5], [3, 6]], [[1, 4], [2, 5], [3, 6]]),
        ([1, 4, 2, 5, 3, 6], [[1, 4], [2, 5], [3, 6]]),
        ([1, 2], [[1, 2]] * 3),
        ([1, 2, 3], [[1, 1], [2, 2], [3, 3]]),
        (7.0, [[7, 7]] * 3),
    ],
)
def test_each_pulse_gets_its_energy(tmp_path, stored, per_pulse):
    assert read(write(tmp_path, pulse_energy=stored)).pulse_energy.tolist() == per_pulse


def test_energies_that_do_not_fit_are_refused(tmp_path):
    path = write(tmp_path, pulse_energy=np.ones(5))
    refused(path, "5 pulse energies do not fit")
    assert read(path, pulse_energy=[1, 2]).pulse_energy.tolist() == [[1, 2]] * 3


def test_a_list_of_energies_belongs_to_the_measurements(tmp_path):
    path = write(tmp_path, VALUES[..., :2], pulse_energy=[0.01, 0.014])
    assert read(path).pulse_energy.tolist() == [[0.01, 0.01], [0.014, 0.014]]


def test_one_pulse_may_misfire(tmp_path):
    assert read(write(tmp_path, pulse_energy=[2, 0, 3])).pulse_energy[:, 0].tolist() == [2, 0, 3]


def test_an_export_from_patato_has_frames_first(tmp_path):
    keys = {"pulse_energy": [[1, 2], [3, 4]], "measurement_timestamps": [[7, 7.1], [9, 9.1]]}
    poses = np.multiply.outer([[50, 50], [51, 51]], [0, 1, 0, 0, 0])
    data = read(write(tmp_path, VALUES[..., :2], measurement_spatial_poses=poses, **keys))
    assert data.pulse_energy.tolist() == keys["pulse_energy"]
    assert (data.times_s.tolist(), data.y_mm.tolist()) == ([0, 2], [50, 51])


def test_the_lasers_profile_gives_each_wavelength_its_share(tmp_path):
    for stated, wanted in [
        (None, [[1, 3]] * 3),
        ([2, 4, 6], [[1, 3], [2, 6], [3, 9]]),
        ([0], None),
    ]:
        with h5py.File(path := write(tmp_path, pulse_energy=stated), "a") as file:
            profile = [[710, 790, 950], [1, 2, 4]]
            file["meta_data_device/illuminators/0/beam_energy_profile"] = profile
        np.testing.assert_equal(read(path).pulse_energy, wanted)


BY_ELEMENT, BY_SAMPLE = np.linspace(0.5, 2, 12), np.geomspace(1, 30, 40)
BY_TRACE = np.outer(BY_ELEMENT, BY_SAMPLE)


@pytest.mark.parametrize("from_matlab", [False, True])
@pytest.mark.parametrize(
    ("key", "stated", "factor"),
    [
        ("overall_gain", 20.0, 20),
        ("element_dependent_gain", BY_ELEMENT, BY_ELEMENT[:, None, None, None]),
        ("time_gain_compensation", BY_SAMPLE, BY_SAMPLE[:, None, None]),
        ("time_gain_compensation", BY_TRACE, BY_TRACE[..., None, None]),
        ("pulse_energy", np.outer(BY_ELEMENT, [1, 2, 3]), BY_ELEMENT[:, None, None, None] / 1.25),
    ],
)
def test_gains_are_divided_out(tmp_path, key, stated, factor, from_matlab):
    values, keys = VALUES * factor, {key: stated}
    if from_matlab:
        values, keys = values.T, {key: np.atleast_2d(stated).T, "ad_sampling_rate": [[40e6]]}
    data = read_silently(write(tmp_path, values, **keys), select_nm=870)
    np.testing.assert_allclose(data.values, VALUES.transpose(3, 2, 0, 1)[:, 1:], rtol=1e-6)


def test_a_gain_of_0_leaves_a_dead_channel_and_a_misfit_is_refused(tmp_path):
    gains = np.arange(12.0)
    values = read(write(tmp_path, element_dependent_gain=gains)).values
    assert np.isfinite(values).all()
    assert not values[:, :, 0].any()
    refused(write(tmp_path, element_dependent_gain=gains[:5]), "does not fit 12 detectors")


def test_timestamps_and_poses_place_the_frames(tmp_path):
    poses = np.zeros((3, 6))
    poses[:, 1] = [0, 5e-4, 1e-3]
    stamps = 1.7e9 + np.array([0, 0.25, 1])
    data = read(write(tmp_path, measurement_timestamps=stamps, measurement_spatial_poses=poses))
    assert (data.times_s.tolist(), data.y_mm.tolist()) == ([0, 0.25, 1], [0, 0.5, 1])
    # With depth along the second axis, the same poses push the probe into the tissue.
    path = write(tmp_path, measurement_spatial_poses=poses, view_mm=(-3, 4, 0, 20, 0, 0))
    refused(path, "no parallel slices")
    assert read(path, slice_mm=2).y_mm.tolist() == [0, 2, 4]
    poses[2, 4] = 0.1
    refused(write(tmp_path, measurement_spatial_poses=poses), "turn the probe")


@pytest.mark.parametrize("response", [[5e6, 4e6], [[1e6, 3e6, 5e6, 7e6], [0, 0.5, 1, 0.5]]])
def test_the_frequency_response_becomes_a_centred_impulse_response(tmp_path, response):
    with h5py.File(path := write(tmp_path), "a") as file:
        file["meta_data_device/detectors/0000000000/frequency_response"] = response
    impulse = read(path).impulse_response
    spectrum = np.fft.rfft(np.roll(impulse, -(len(impulse) // 2)))  # In steps of 1 MHz.
    np.testing.assert_allclose(spectrum[[3, 5, 7]], [0.5, 1, 0.5], atol=1e-9)


def test_a_map_of_speeds_keeps_the_travel_time(tmp_path):
    with pytest.warns(match="map of the sound speed"):
        data = pacore.read(write(tmp_path, speed_of_sound=[[1000.0, 3000.0], [0, np.nan]]))
    assert data.sound_speed_m_s == pytest.approx(1500)


def test_slips_and_gaps_name_their_key(tmp_path):
    refused(write(tmp_path, ad_sampling_rate=None), "sampling_rate_hz")
    refused(write(tmp_path, speed_of_sound=1.54), "Did you mean 1540")
    refused(write(tmp_path, positions_mm=LINE_MM[:9]), "element_positions_mm")
    refused(write(tmp_path, positions_mm=[]), "pitch_mm")
    refused(cut(write(tmp_path)), "cut off.*bytes.*missing")


def test_the_simulated_rods_lie_where_they_were_put(real_data):
    data = read(next(real_data.glob("photoacoustic/ipasc_simpa/*.hdf5")))
    assert (data.values.shape, data.wavelengths_nm.tolist()) == ((1, 1, 128, 2058), [850])
    near_mm = np.arange(-1.5, 1.5, 0.05)
    for x, z in [(-7.5, 4.65), (2.5, 9.7), (7.5, 19.85)]:
        assert peak_mm(data, x + near_mm, z + near_mm) == pytest.approx((x, z), abs=0.15)


def test_the_senseless_sample_can_be_inspected_and_overridden(real_data):
    path = next(real_data.glob("photoacoustic/ipasc_pacfish/*.hdf5"))
    assert scan("ipasc", path).metadata.sampling_rate_hz == 1.2234
    refused(path, "is 2, expected|is 1.2234, expected")
    data = read(path, sampling_rate_hz=40e6, wavelengths_nm=[700, 800])
    assert data.values.shape == (1, 2, 4, 100)
