import h5py
import numpy as np
import pytest

from tests.plugins.readers.helpers import counting, delay_and_sum, read, read_silently


def test_the_x_y_plane_becomes_x_z(tmp_path):
    with h5py.File(tmp_path / "mouse.hdf5", "w") as file:
        file["raw_data"] = counting(2, 1, 3, 20)
        file["GEOMETRY"] = [[-0.04, 0, 0], [0, 0.04, 0], [0.04, 0, 0]]
        file["OverallCorrectionFactor"] = [[3.0], [4.0]]
        file["wavelengths"] = [800]
        file.attrs.update(fs=40e6, speedofsound=1500)
    data = read_silently(tmp_path / "mouse.hdf5")
    assert data.element_positions_mm.tolist() == [[-40, 0, 0], [0, 0, 40], [40, 0, 0]]
    assert (data.pulse_energy.tolist(), data.sound_speed_m_s) == ([[3], [4]], 1500)
    np.testing.assert_array_equal(data.values, counting(2, 1, 3, 20))


def test_the_mouse_matches_its_stored_image(real_data):
    path = real_data / "photoacoustic/patato_msot/test_data.hdf5"
    data = read_silently(path)
    assert data.wavelengths_nm.tolist() == [700, 730]
    assert data.pulse_energy[0] == pytest.approx([1193.9, 1245.2], abs=0.1)
    stored = read(path, variable="recons/Reference Backprojection/0")
    centres_mm = np.linspace(-12.4875, 12.4875, 333)[::4]
    image = delay_and_sum(data, centres_mm, centres_mm).imag
    assert np.corrcoef(image.ravel(), stored.values[0, 0, ::4, ::4].ravel())[0, 1] > 0.95
