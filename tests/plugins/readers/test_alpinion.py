import numpy as np
import pytest
from scipy.io import savemat

import pacore
from tests.plugins.readers.helpers import counting, cut, peak_mm, read, refused, scan

TRACES = counting(11, 8, 30, dtype=np.int16)


def write(folder, *, samples=30, speed=1540, mode="PAI", **probe):
    frames = {}
    for number in reversed(range(len(TRACES))):
        buffer = np.full((4, 40, 2), 2047, np.int16)
        for element, trace in enumerate(TRACES[number]):
            buffer[element % 4, :30, element // 4] = trace
        frames[f"AdcData_frame{number}"] = buffer
    savemat(folder / "rf.mat", {"SampleNum": samples, **frames})
    probe = {"elementPitchCm": 0.03, "elementCnt": 8, "radiusCm": 0, "frequencyMHz": 8} | probe
    settings = {
        "System": {"Transducer": probe, "Parameters": {"sampleFreqMHz": 40}},
        "Parameter": {"speedOfSoundMps": speed},
        "Roi": {"bfProc": mode},
    }
    savemat(folder / "Sequence.mat", settings, do_compression=True)
    return folder / "rf.mat"


def test_blocks_are_stacked_frames_ordered_and_junk_cut(tmp_path):
    data = read(write(tmp_path))
    np.testing.assert_array_equal(data.values[:, 0], TRACES)
    np.testing.assert_allclose(data.element_positions_mm, pacore.linear_array(8, 0.3))
    assert data.sampling_rate_hz == 40e6
    assert scan("alpinion", tmp_path / "rf.mat").files == (tmp_path / "Sequence.mat",)
    one = read(tmp_path / "rf.mat", variable="AdcData_frame10")
    np.testing.assert_array_equal(one.values[:, 0], TRACES[10:])


def test_factory_settings_are_not_passed_off_as_facts(tmp_path):
    with pytest.warns(match="1540 m/s was assumed"):
        assert pacore.read(write(tmp_path)).center_frequency_hz is None
    assert read(write(tmp_path, speed=1480)).sound_speed_m_s == 1480


def test_echoes_are_not_passed_off_as_photoacoustic(tmp_path):
    refused(write(tmp_path, mode="B"), "mode 'B'.*transmit_angles_deg")
    assert read(tmp_path / "rf.mat", transmit_angles_deg=0).is_pulse_echo


def test_a_curved_probe_lies_on_its_arc(tmp_path):
    x_mm, _, z_mm = read(write(tmp_path, radiusCm=1.0)).element_positions_mm.T
    np.testing.assert_allclose(np.hypot(x_mm, z_mm + 10), 10)
    np.testing.assert_allclose(np.diff(np.arctan2(x_mm, z_mm + 10)) * 10, 0.3)
    assert x_mm.mean() == pytest.approx(0)


def test_without_its_sequence_the_users_keys_serve(tmp_path):
    path = write(tmp_path)
    (tmp_path / "Sequence.mat").unlink()
    refused(path, "Sequence.mat.*sampling_rate_hz and pitch_mm")
    np.testing.assert_array_equal(
        read(path, sampling_rate_hz=40e6, pitch_mm=0.3).values[:, 0], TRACES
    )


def test_damage_is_named(tmp_path):
    refused(write(tmp_path), "no array.*AdcData_frame99", variable="AdcData_frame99")
    refused(write(tmp_path, samples=41), "SampleNum is 41")
    refused(write(tmp_path, elementCnt=192), "pitch_mm or element_positions_mm")
    refused(cut(write(tmp_path)), "cut off.*AdcData_frame")
    path = write(tmp_path)
    cut(tmp_path / "Sequence.mat", 0.9)
    refused(path, "Sequence.mat beside it is cut off")


@pytest.mark.parametrize(
    ("stamp", "speed", "target_mm"),
    [
        ("144741", 1400, (-9.6, 25.2)),
        ("145542", 1400, (-5.1, 18.6)),
        ("171551", 1480, (-7.2, 22.85)),
    ],
)
def test_real_targets_are_the_brightest_points(real_data, stamp, speed, target_mm):
    path = next(real_data.glob(f"photoacoustic/jhu_alpinion/*{stamp}/*RF.mat"))
    data = read(path, sound_speed_m_s=speed)
    found_mm = peak_mm(data, np.arange(-15, 15, 0.3), np.arange(10, 30, 0.1))
    assert found_mm == pytest.approx(target_mm, abs=0.5)
