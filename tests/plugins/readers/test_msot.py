import h5py
import numpy as np
import pytest

from tests.plugins.readers.helpers import counting, delay_and_sum, read, read_silently


def write(folder, **changes):
    members = {
        "raw_data": counting(2, 1, 3, 20),
        "GEOMETRY": [[-0.04, 0, 0], [0, 0.04, 0], [0.04, 0, 0]],
        "OverallCorrectionFactor": [[3.0], [4.0]],
        "wavelengths": [800],
    }
    with h5py.File(folder / "mouse.hdf5", "w") as file:
        file.update(members | changes)
        file.attrs.update(fs=40e6, speedofsound=1500)
    return folder / "mouse.hdf5"


def test_the_x_y_plane_becomes_x_z(tmp_path):
    data = read_silently(write(tmp_path))
    assert data.element_positions_mm.tolist() == [[-40, 0, 0], [0, 0, 40], [40, 0, 0]]
    assert (data.pulse_energy.tolist(), data.sound_speed_m_s) == ([[3], [4]], 1500)
    np.testing.assert_array_equal(data.values, counting(2, 1, 3, 20))


def test_older_scans_have_their_energies_in_power(tmp_path):
    path = write(tmp_path, OverallCorrectionFactor=[[np.nan], [1]], POWER=[[50.0], [60.0]])
    assert read(path).pulse_energy.tolist() == [[50], [60]]


@pytest.mark.parametrize("ticks_in_a_second", [1, 10**7])
def test_times_slices_and_the_impulse_response(tmp_path, ticks_in_a_second):
    stamps = np.array([[63_737_152_400], [63_737_152_403]]) * ticks_in_a_second
    data = read(write(tmp_path, timestamp=stamps, irf=[0, 1, -1], **{"Z-POS": [[59.5], [60]]}))
    assert data.times_s == pytest.approx([0, 3], abs=1e-4)
    assert (data.y_mm.tolist(), data.impulse_response.tolist()) == ([59.5, 60], [0, 1, -1])


@pytest.mark.parametrize("place", [0, np.nan])
def test_a_hand_held_probe_has_no_slices(tmp_path, place):
    assert read(write(tmp_path, **{"Z-POS": [[place]] * 2})).y_mm is None


@pytest.mark.parametrize(
    ("pixels", "z_mm", "y_mm"),
    [
        ((1, 3, 5), [-10, 0, 10], None),
        ((3, 1, 5), [-1, 0, 1], None),
        ((2, 3, 5), [-10, 0, 10], [-1, 1] * 2),
    ],
)
def test_a_stored_image_keeps_its_geometry(tmp_path, pixels, z_mm, y_mm):
    values = counting(2, 1, *pixels)
    with h5py.File(path := write(tmp_path, **{"recons/das/0": values}), "a") as file:
        for axis, width_m in {"X": 0.04, "Y": 0.02, "Z": 0.002}.items():
            file["recons/das/0"].attrs[f"RECONSTRUCTION_FIELD_OF_VIEW_{axis}"] = width_m
    image = read(path, variable="recons/das/0")
    np.testing.assert_array_equal(image.values, values.reshape(-1, 1, 3, 5))
    assert (image.grid.x_mm, image.grid.z_mm) == (
        pytest.approx([-20, -10, 0, 10, 20]),
        pytest.approx(z_mm),
    )
    assert (image.y_mm, image.wavelengths_nm) == (pytest.approx(y_mm), 800)


def test_the_mouse_matches_its_stored_image(real_data):
    path = real_data / "photoacoustic/patato_msot/test_data.hdf5"
    data = read_silently(path)
    assert data.wavelengths_nm.tolist() == [700, 730]
    assert data.pulse_energy[0] == pytest.approx([1193.9, 1245.2], abs=0.1)
    stored = read(path, variable="recons/Reference Backprojection/0")
    np.testing.assert_allclose(stored.grid.z_mm, np.linspace(-12.4875, 12.4875, 333), atol=1e-9)
    assert (np.abs(data.impulse_response).argmax(), data.y_mm) == (1014, pytest.approx([59.65]))
    centres_mm = stored.grid.x_mm[::4]
    image = delay_and_sum(data, centres_mm, centres_mm).imag
    assert np.corrcoef(image.ravel(), stored.values[0, 0, ::4, ::4].ravel())[0, 1] > 0.95
