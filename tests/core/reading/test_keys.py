"""Rasters, and the keys that come from files of their own."""

import json
import tomllib

import numpy as np
import pytest
from scipy.io import savemat

import pacore
from pacore import InputError
from pacore.reading.keys import metadata_from
from tests.plugins.readers.helpers import counting, read, refused

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ARC_MM = pacore.ring_array(12, 40)[:5]


def positions_mm(stated):
    return metadata_from({"element_positions_mm": stated}).element_positions_mm


@pytest.mark.parametrize("stored", [ARC_MM, ARC_MM.T, ARC_MM[:, ::2] / 1e3, ARC_MM[:, [0, 2, 1]]])
def test_positions_in_an_array(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    savemat(tmp_path / "a.mat", {"RF": counting(99, 5), "probe": {"places": stored}})
    for stated in (tmp_path / "a.npy", {"file": tmp_path / "a.mat", "variable": "probe.places"}):
        np.testing.assert_allclose(positions_mm(stated), ARC_MM, atol=1e-9)
    with pytest.raises(InputError, match=r'a\.mat: .*\(99, 5\).*variable = "NAME"'):
        positions_mm(tmp_path / "a.mat")


def test_real_probes_in_metres(real_data):
    with pytest.warns(UserWarning, match="taken as metres"):
        cup_mm = positions_mm(real_data / "files" / "pyoat-arrays" / "multisegmentCup.mat")
    assert (len(cup_mm), np.ptp(cup_mm[:, 0]).round(2)) == (256, 80.67)
    ring_mm = positions_mm(real_data / "files" / "pyoat-arrays" / "ringCup.mat")
    assert (len(ring_mm), pacore.array_shape(ring_mm)) in ((512, "ring"), (512, "arc"))
    flat_mm = positions_mm(real_data / "photoacoustic/vessels_3d/sensor_Vessel_location_64.mat")
    assert (pacore.array_shape(flat_mm), flat_mm[:, 2].mean().round(3)) == ("matrix", 25.5)


def test_delays_as_a_list_a_file_or_a_word(tmp_path):
    delays_s = np.where(np.eye(3), 0, np.nan)
    np.save(path := tmp_path / "a.npy", counting(20, 3, 3))
    np.save(tmp_path / "delays.npy", delays_s)
    (tmp_path / "delays.csv").write_text("0,NaN,NaN\nNaN,0,NaN\nNaN,NaN,0\n")
    keys = {"axes": ["time", "element", "transmit"], "sampling_rate_hz": 4e7, "pitch_mm": 1}
    for stated in (delays_s.tolist(), "single-element", *tmp_path.glob("delays.*")):
        data = read(path, transmit_delays_s=stated, start_time_s=[0, 1e-6, 2e-6], **keys)
        np.testing.assert_array_equal(data.transmit_delays_s, delays_s)
        assert data.start_time_s.tolist() == [0, 1e-6, 2e-6]
    refused(path, "transmit_angles_deg or transmit_delays_s", **keys)


def test_lists_in_files(tmp_path):
    savemat(tmp_path / "a.mat", {"cube": counting(4, 5, 3), "nm": [500, 600, 700]})
    (tmp_path / "response.csv").write_text("value\n0\n1\n-0.5\n")
    stated = {"file": tmp_path / "a.mat", "variable": "nm"}
    keys = metadata_from({"wavelengths_nm": stated, "impulse_response": tmp_path / "response.csv"})
    assert keys.wavelengths_nm.tolist() == [500, 600, 700]
    assert keys.impulse_response.tolist() == [0, 1, -0.5]
    with pytest.raises(InputError, match=r"a\.mat: its array has the shape \(4, 5, 3\)"):
        metadata_from({"impulse_response": tmp_path / "a.mat"})


def test_a_raster_is_a_volume_of_rf(tmp_path):
    np.save(path := tmp_path / "a.npy", stored := counting(3, 4, 20))
    keys = {"axes": ["y", "x", "time"], "sampling_rate_hz": 15e6, "sound_speed_m_s": 1500}
    refused(path, "pixel_mm or pitch_mm, or slice_mm", **keys)
    for steps in ({"pixel_mm": [0.5, 0.2]}, {"pitch_mm": 0.2, "slice_mm": 0.5}):
        image = read(path, start_time_s=2e-6, **keys, **steps)
        np.testing.assert_array_equal(image.values[:, 0], stored.transpose(0, 2, 1))
        assert (image.kind, image.axial_rate_hz, image.y_mm.tolist()) == ("rf", 15e6, [0, 0.5, 1])
        assert (image.grid.z_mm[0], *image.grid.pixel_mm) == pytest.approx((3, 0.1, 0.2))
    echo = read(path, transmit_angles_deg=0, pixel_mm=1, **keys)
    assert echo.grid.pixel_mm == pytest.approx((0.05, 1))


def test_the_holes_in_a_real_raster_lie_at_their_depths(real_data):
    from scipy.signal import hilbert

    path = real_data / "ultrasound" / "raster_3d" / "PlaneScan3D_PlexiAluFBH.mat"
    keys = {"sampling_rate_hz": 12.5e6, "sound_speed_m_s": 2730, "transmit_angles_deg": 0}
    image = read(path, axes=["time", "x", "y"], pixel_mm=1, **keys)
    envelope = np.abs(hilbert(image.values[:, 0], axis=1))
    top_mm = image.grid.z_mm[envelope.mean(axis=(0, 2))[:200].argmax()]
    inside = (image.grid.z_mm > top_mm + 5) & (image.grid.z_mm < top_mm + 27)
    holes = [envelope[y, inside, x].argmax() for x, y in ((79, 12), (59, 12), (39, 11), (19, 11))]
    assert image.grid.z_mm[inside][holes] - top_mm == pytest.approx([7, 13.2, 19, 24.6], abs=0.3)


def test_inspect_offers_a_table_that_works_once_it_is_filled_in(cli):
    savemat("a.mat", {"RF": counting(30, 4), "param": {"fs": 4e7}})

    def offered(*changes):
        printed = cli("inspect", "a.mat", *(f"--set={each}" for each in changes)).out
        return printed[printed.index("[data]\n") :]

    assert "param.fs = 40000000" in (table := offered())
    assert tomllib.loads(table)["data"] == {"files": ["a.mat"], "variable": "RF", "axes": ["?"] * 2}
    table = offered("axes=[time, element]")
    for answer in ("40e6", "0.3", "1480"):
        table = table.replace('"?"', answer, 1)
    keys = tomllib.loads(table)["data"]
    data = read(*keys.pop("files"), **keys)
    assert (data.values.shape, data.sound_speed_m_s) == ((1, 1, 4, 30), 1480)
    changes = [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]
    assert "[data]" not in cli("inspect", "a.mat", *changes).out
