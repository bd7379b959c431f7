import attrs
import h5py
import numpy as np
import pytest

from pacore import ChannelData, linear_array
from pacore_plugins.readers.ipasc_writer import write_ipasc
from tests.plugins.readers.helpers import counting, read_silently

ANGLES = np.linspace(-0.6, 0.6, 11)
CONVEX_MM = 40 * np.column_stack([np.sin(ANGLES), 0 * ANGLES, np.cos(ANGLES) - 1])
PLAIN = ChannelData(
    values=counting(2, 2, 11, 50, dtype=np.float32),
    element_positions_mm=linear_array(11, 0.3),
    sampling_rate_hz=40e6,
)
CHANGES = [
    {},
    {"wavelengths_nm": [870, 710.5], "pulse_energy": [[1e-3, 2e-3], [3e-3, 4e-3]]},
    {"times_s": [0, 0.1], "y_mm": [3, 3.5], "impulse_response": [0, 1, -0.5]},
    {"transmit_angles_deg": [-5, 5], "start_time_s": -1e-7, "center_frequency_hz": 5e6},
    {"values": PLAIN.values[:1, :1] * 1j, "demodulation_frequency_hz": 5e6},
    {"values": PLAIN.values.astype(np.int16), "sound_speed_m_s": 1480},
    {"transmit_delays_s": np.where(np.eye(2, 11), 1e-7, np.nan), "start_time_s": [0, 1e-6]},
    {"element_positions_mm": np.c_[np.divmod(np.arange(11), 3)] @ np.eye(2, 3) + (0, -1, 0)},
    {"element_positions_mm": CONVEX_MM},
    {"element_positions_mm": CONVEX_MM + np.array([0, 0, 40])},
    {"element_positions_mm": -CONVEX_MM - [0, 0, 40]},
    {"element_positions_mm": linear_array(11, 0.3)[::-1] + np.array([1, 0, 5])},
]


@pytest.mark.parametrize("changes", CHANGES)
def test_every_field_comes_back(tmp_path, changes):
    data = attrs.evolve(PLAIN, **changes)
    write_ipasc(tmp_path / "scan.hdf5", data)
    again = read_silently(tmp_path / "scan.hdf5")
    assert again.values.dtype == data.values.dtype
    for name, value in attrs.asdict(data).items():
        assert getattr(again, name) == pytest.approx(value, nan_ok=True), name
    assert [file.name for file in tmp_path.iterdir()] == ["scan.hdf5"]


@pytest.mark.parametrize("changes", CHANGES[:4])
def test_pacfish_opens_and_passes_it(tmp_path, changes):
    pacfish = pytest.importorskip("pacfish")
    write_ipasc(tmp_path / "scan.hdf5", attrs.evolve(PLAIN, **changes))
    theirs = pacfish.load_data(str(tmp_path / "scan.hdf5"))
    assert pacfish.quality_check_pa_data(theirs)
    np.testing.assert_array_equal(theirs.binary_time_series_data[3, :, 1, 0], PLAIN.values[0, 1, 3])
    np.testing.assert_allclose(theirs.get_detector_position(), PLAIN.element_positions_mm / 1e3)
    assert theirs.get_sampling_rate() == 40e6


def test_energies_are_written_for_each_measurement(tmp_path):
    write_ipasc(tmp_path / "scan.hdf5", attrs.evolve(PLAIN, **CHANGES[1]))
    with h5py.File(tmp_path / "scan.hdf5", "a") as file:
        assert file["meta_data/pulse_energy"][()] == pytest.approx([1.5e-3, 3.5e-3])
        file["meta_data/pulse_energy"][...] = [1, 2]  # As another program might mend them.
    assert read_silently(tmp_path / "scan.hdf5").pulse_energy.tolist() == [[1, 1], [2, 2]]


def test_the_same_data_give_the_same_file(tmp_path):
    for name in "ab":
        write_ipasc(tmp_path / name, PLAIN)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
