"""Oscilloscope CSV, PICMUS, pairs of real and imaginary parts, and TIVITA."""

import struct

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from pacore.reading.manifest import read_cases
from tests.plugins.readers.helpers import counting, cube, cut, read, refused, scan

TRACE = np.sin(np.arange(50))
#: The lines above the numbers, and the units of time and of voltage.
MAKES = {
    "keysight": ("x-axis,1\nsecond,Volt", 1, 1),
    "tektronix": ("Model,MSO54\nSample Interval,1e-08\nRecord Length,50\n\nTIME,CH1", 1, 1),
    "lecroy": ("LECROY,1234,Waveform\nSegments,1,SegmentSize,50\nTime,Ampl", 1, 1),
    "picoscope": ("Time,Channel A\n(us),(mV)\n", 1e-6, 1e-3),
    "siglent": ("Record Length,Analog:50\nHorizontal Units,us,,,\nSource,CH1\nSecond,Volt", 1, 1),
    "rohde": ("in s,C1 in V", 1, 1),
    "typed": ("Time (ns),signal [mV]", 1e-9, 1e-3),
}


def scope(folder, make, start_s=-1e-7, step_s=1e-8, trace=TRACE, german=False):
    head, unit_s, unit_v = MAKES[make]
    rows = [f"{(start_s + n * step_s) / unit_s:+.6E},{v / unit_v}" for n, v in enumerate(trace)]
    text = "\n".join([head, *rows, ""])
    (folder / "a.csv").write_text(text.replace(",", ";").replace(".", ",") if german else text)
    return folder / "a.csv"


@given(
    make=st.sampled_from(list(MAKES)),
    before=st.integers(-100, 100),
    rate_hz=st.sampled_from([62.5e6, 1e8, 2.5e9]),
    german=st.booleans(),
)
def test_an_oscilloscopes_trace_comes_back(tmp_path_factory, make, before, rate_hz, german):
    data = read(
        scope(tmp_path_factory.getbasetemp(), make, -before / rate_hz, 1 / rate_hz, german=german)
    )
    np.testing.assert_allclose(data.values[0, 0, 0], TRACE, atol=1e-12)
    assert data.sampling_rate_hz == pytest.approx(rate_hz)
    assert data.start_time_s * rate_hz == pytest.approx(-before)


def test_channels_and_a_clock_in_the_header(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-1e-6,1e-8\n0,1,5,\n1,2,6,\n")
    refused(path, 'channels CH1, CH2.*variable = "CH1"')
    data = read(path, variable="CH2")
    assert data.values.ravel().tolist() == [5, 6]
    assert (data.start_time_s, data.sampling_rate_hz) == (-1e-6, 1e8)


def test_settings_beside_the_numbers(tmp_path):
    left = ["Record Length,5.0e+01,", "Sample Interval,1e-08,", ",,", "Source,CH2,"]
    left += ["Horizontal Units,s,", *[",,"] * 45]
    text = "".join(f"{left[n]}, {1e-8 * (n - 10):.12f}, {v},\n" for n, v in enumerate(TRACE))
    (path := tmp_path / "TEK0000.CSV").write_text(text)
    data = read(path, variable="CH2")
    np.testing.assert_array_equal(data.values[0, 0, 0], TRACE)
    assert (data.start_time_s, data.sampling_rate_hz) == (-1e-7, 1e8)
    path.write_text(text.replace("Units,s", "Units,Hz"))  # A spectrum.
    refused(path, "no reader knows")


def test_a_gap_or_a_cut_in_a_trace_is_refused(tmp_path):
    lines = (path := scope(tmp_path, "keysight")).read_text().splitlines()
    path.write_text("\n".join(lines[:20] + lines[24:]))
    refused(path, "do not rise evenly")
    path.write_text("\n".join([*lines[:20], "+9.0"]))
    refused(path, "is cut off")
    path.write_text("\n".join([*lines[:2], "n/a,1", *lines[2:]]))
    refused(path, "the row above its numbers, 'n/a, 1'")


def test_a_trace_is_a_case_and_a_manifest_is_not(tmp_path):
    path = scope(tmp_path, "keysight")
    (manifest := tmp_path / "cases.txt").write_text("time (s),file\n60,a.csv\n")
    assert [case.data for case in read_cases([tmp_path / "*.csv"])] == [path]
    assert [case.data for case in read_cases([manifest])] == [path]


def test_a_real_oscilloscopes_export(real_data):
    data = read(real_data / "files" / "scope-csv" / "scope_0mg10.csv")
    assert (data.values.shape, data.values.sum()) == ((1, 1, 1, 1000), pytest.approx(-122.4375))
    assert (data.sampling_rate_hz, data.start_time_s) == (1e8, -5e-6)


IQ = counting(3, 4, 9, dtype=np.float32) * (1 - 2j)


def picmus(folder, carrier_hz=5e6, values=IQ):
    with h5py.File(folder / "a.hdf5", "w") as file:
        group = file.create_group("US/US_DATASET0000")
        group.update({"data/real": values.real, "data/imag": values.imag})
        group.update(angles=np.radians([-16, 0, 16]), initial_time=[1e-6], sound_speed=[1540])
        group.update(sampling_frequency=[5e6], modulation_frequency=[carrier_hz])
        group["probe_geometry"] = [3e-4 * np.arange(4), np.zeros(4), np.zeros(4)]
    return folder / "a.hdf5"


def test_picmus_is_iq_if_it_has_an_imaginary_part(tmp_path):
    data = read(picmus(tmp_path))
    np.testing.assert_array_equal(data.values[0], IQ, strict=True)
    assert data.transmit_angles_deg == pytest.approx([-16, 0, 16])
    assert data.element_positions_mm[:, 0] == pytest.approx([0, 0.3, 0.6, 0.9])
    assert (data.demodulation_frequency_hz, data.start_time_s) == (5e6, 1e-6)
    for carrier_hz in (0, 5e6):
        found = read(picmus(tmp_path, carrier_hz, IQ.real))
        np.testing.assert_array_equal(found.values[0], IQ.real, strict=True)
    assert scan("picmus", picmus(tmp_path, 0)).values.dtype == IQ.dtype


def test_real_and_imag_make_one_array_in_any_file(tmp_path):
    parts = {"real": IQ.real, "imag": IQ.imag}
    savemat(tmp_path / "a.mat", {"iq": parts, "fs": 5e6})
    np.savez(tmp_path / "a.npz", **parts)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_group("scan/data").update(parts)
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read(path, axes=["frame", "z", "x"]).values[:, 0], IQ)
    assert scan("matlab", tmp_path / "a.h5").metadata.variable == "scan/data"
    part = read(tmp_path / "a.mat", variable="iq.imag", axes=["frame", "z", "x"])
    np.testing.assert_array_equal(part.values[:, 0], IQ.imag)


STORED = counting(6, 4, 100, dtype=np.float32) / 251


def tivita(folder):
    path = folder / "2020_07_20_18_17_26_SpecCube.dat"
    path.write_bytes(struct.pack(">3i", *STORED.shape) + STORED.astype(">f4").tobytes())
    return path


def test_a_tivita_cube_lies_like_the_cameras_picture(tmp_path):
    path = tivita(tmp_path)
    for image in (read(path), read(tmp_path)):
        np.testing.assert_array_equal(cube(image), np.rot90(STORED))
        assert (image.kind, *image.wavelengths_nm[[0, -1]]) == ("reflectance", 500, 995)
    refused(cut(path), "cut off: its 6 x 4 x 100 array")


@given(index=st.tuples(st.slices(6), st.slices(4), st.slices(100)))
def test_any_part_of_a_tivita_cube(tmp_path_factory, index):
    values = scan("tivita", tivita(tmp_path_factory.getbasetemp())).values
    np.testing.assert_array_equal(values[index], STORED[:, ::-1][index])
