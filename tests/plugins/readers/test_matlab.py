import re
import struct
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy.io import savemat

from pacore import InputError
from pacore_plugins.readers import mat5
from tests.plugins.readers.helpers import (
    counting,
    cut,
    open_files,
    read,
    refused,
    save_v73,
    scan,
    whole,
)

SAVERS = {
    "v6": savemat,
    "v7": partial(savemat, do_compression=True),
    "v7.3": save_v73,
    "v7.3 compressed": partial(save_v73, compression="gzip"),
}
every_version = pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)


@every_version
@pytest.mark.parametrize("dtype", ["int16", "float64", "complex64", "complex128", "bool"])
def test_every_version_gives_the_array_that_matlab_shows(tmp_path, save, dtype):
    values = counting(5, 7, 3, dtype=dtype)
    values = values * (1 + 2j) if values.dtype.kind == "c" else values
    path = tmp_path / "scan.mat"
    save(
        path,
        {"fs": 4e7, "note": "text", "t": np.arange(5.0), "RF": values, "p": {"RF": values[1:]}},
    )
    for variable, wanted in [(None, values), ("RF", values), ("p.RF", values[1:])]:
        image = read(path, variable=variable, axes=["z", "x", "frame"])
        np.testing.assert_array_equal(image.values[:, 0], wanted.transpose(2, 0, 1), strict=True)
    np.testing.assert_array_equal(scan("matlab", path).values[1:3, 2:, :1], values[1:3, 2:, :1])
    assert not open_files(tmp_path)


@every_version
def test_the_choice_of_array(tmp_path, save):
    path = tmp_path / "scan.mat"
    save(path, {"fs": 4e7, "scan": {"inner": {"RF": counting(4, 6)}, "c": 1540.0}})
    assert read(path).values.shape == (1, 1, 4, 6)
    refused(path, "Did you mean 'scan.inner.RF'", variable="scan.inner.rf")
    save(path, {"one": counting(4, 6), "two": counting(5, 6)})
    refused(path, r"one \(4 x 6\), two \(5 x 6\).*variable")
    save(path, {"fs": 4e7, "name": "text"})
    refused(path, "no array of numbers")
    refused(path, "no array of numbers called 'name'", variable="name")


def cell(*members):
    made = np.empty((1, len(members)), object)
    for place, member in enumerate(members):
        made[0, place] = member
    return made


@every_version
def test_traces_in_a_cell_are_not_mistaken_for_a_table_of_settings(cli, save):
    traces, positions = counting(512, 64, dtype=np.int16), np.ones((64, 5))
    save(
        Path("work.mat"),
        {"RcvData": cell(traces), "Trans": {"ElementPos": positions}, "p": positions},
    )
    for variable in (None, "RcvData", "RcvData{1}"):
        found = scan("matlab", Path("work.mat"), variable=variable)
        np.testing.assert_array_equal(whole(found), traces, strict=True)
    assert re.search(r"variable +RcvData\{1\}", cli("inspect", "work.mat").out)


@every_version
def test_members_of_cells_and_arrays_of_structs(tmp_path, save):
    path, frames = tmp_path / "a.mat", counting(3, 4, 6)
    structs = np.empty((1, 3), [("RF", object), ("gain", object)])
    for number, frame in enumerate(frames):
        structs[0, number] = frame, 2.0
    save(
        path, {"scans": structs, "parts": cell("text", {"RF": frames[1]}, frames[0, 1:], frames[0])}
    )
    for variable in ("scans(2).RF", "parts{2}.RF"):
        np.testing.assert_array_equal(whole(scan("matlab", path, variable=variable)), frames[1])
    together = read(path, variable="scans.RF", axes=["z", "x", "frame"])
    np.testing.assert_array_equal(together.values[:, 0], frames)
    refused(path, r"holds 4 arrays.*scans\.RF \(4 x 6 x 3\)")
    refused(path, r"differ in shape.*parts\{3\}", variable="parts")


@every_version
def test_a_long_trace_wins_over_a_small_matrix(tmp_path, save):
    save(tmp_path / "a.mat", {"trace": counting(1, 900), "rotation": np.eye(3)})
    assert scan("matlab", tmp_path / "a.mat").metadata.variable == "trace"


@every_version
def test_a_cut_off_file_says_what_is_missing(tmp_path, save):
    save(tmp_path / "scan.mat", {"RF": np.random.default_rng(0).normal(size=(50, 60))})
    refused(cut(tmp_path / "scan.mat"), "cut off.*are missing")


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_uncompressed_arrays_can_be_mapped(tmp_path, save):
    save(tmp_path / "scan.mat", {"RF": counting(4, 6)})
    values = scan("matlab", tmp_path / "scan.mat").values.mapped()
    np.testing.assert_array_equal(values, counting(4, 6))
    assert not values.flags.writeable


@pytest.mark.parametrize("order", "<>")
def test_doubles_that_matlab_stored_as_bytes_are_doubles(tmp_path, order):
    def element(kind, content):
        return struct.pack(f"{order}II", kind, len(content)) + content + bytes(-len(content) % 8)

    parts = [(6, struct.pack(f"{order}II", 6, 0)), (5, struct.pack(f"{order}II", 2, 3))]
    parts += [(1, b"image"), (2, bytes([1, 2, 3, 4, 5, 255]))]
    header = b"MATLAB 5.0".ljust(124) + struct.pack(f"{order}HH", 0x100, 0x4D49)
    (tmp_path / "a.mat").write_bytes(header + element(14, b"".join(element(*p) for p in parts)))
    wanted = np.array([[1.0, 3, 5], [2, 4, 255]])
    np.testing.assert_array_equal(read(tmp_path / "a.mat").values[0, 0], wanted, strict=True)


def test_other_files_called_mat(tmp_path):
    (tmp_path / "text.mat").write_text("1 2 3\n" * 50)
    refused(tmp_path / "text.mat", "not a MAT file.*-v7")
    (tmp_path / "empty.mat").touch()
    refused(tmp_path / "empty.mat", "cut off")


@given(
    values=arrays.arrays(
        st.sampled_from(["u1", "i1", "i2", "u4", "i8", "f4", "f8", "c8", "?"]),
        arrays.array_shapes(min_dims=2, max_dims=4),
    ),
    name=st.from_regex(r"[a-z]{1,40}", fullmatch=True),
    compress=st.booleans(),
)
def test_whatever_scipy_saves_comes_back(tmp_path_factory, values, name, compress):
    path = tmp_path_factory.mktemp("mat") / "a.mat"
    savemat(path, {"Before": {"a": "text"}, name: values, "After": 1}, do_compression=compress)
    np.testing.assert_array_equal(whole(scan("matlab", path, variable=name)), values, strict=True)


@given(place=st.integers(116, 200), byte=st.integers(0, 255), keep=st.integers(0, 400))
def test_a_damaged_table_of_contents_is_only_ever_an_input_error(
    tmp_path_factory, place, byte, keep
):
    path = tmp_path_factory.mktemp("mat") / "a.mat"
    savemat(path, {"RF": counting(4, 6)}, do_compression=bool(byte % 2))
    content = bytearray(path.read_bytes())
    content[min(place, len(content) - 1)] = byte
    path.write_bytes(content[:keep])
    try:
        found = mat5.variables(path)
    except InputError:
        return
    assert all((one.offset or 0) <= path.stat().st_size for one in found.values())


def test_a_plain_hdf5_dataset_keeps_its_order(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["scans/v1.2"] = counting(4, 6)
        file["latest"] = h5py.SoftLink("/scans/v1.2")
        file["rate"] = 4e7
    for variable in (None, "scans/v1.2", "/scans/v1.2", "latest"):
        image = read(tmp_path / "a.h5", variable=variable)
        np.testing.assert_array_equal(image.values[0, 0], counting(4, 6))


def test_values_that_xarray_packed_are_unpacked(tmp_path):
    pytest.importorskip("h5netcdf")
    values = np.where(counting(4, 6) == 7, np.nan, counting(4, 6) / 4 + 100)
    packing = {"dtype": "i2", "scale_factor": 0.25, "add_offset": 100, "_FillValue": -1}
    dataset = xarray.Dataset({"cube": (("z", "x"), values)})
    dataset.to_netcdf(tmp_path / "a.h5", engine="h5netcdf", encoding={"cube": packing})
    np.testing.assert_array_equal(read(tmp_path / "a.h5").values[0, 0], values)


@pytest.mark.parametrize("variable", ["link", "through", "group/values", "outside", "virtual"])
def test_other_files_are_never_read(tmp_path, variable):
    other, raw = str(tmp_path / "other.h5"), tmp_path / "other.bin"
    with h5py.File(other, "w") as file:
        file["values"] = counting(4, 6)
    raw.write_bytes(bytes(48))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["link"] = h5py.ExternalLink(other, "values")
        file["group"] = h5py.ExternalLink(other, "/")
        file["through"] = h5py.SoftLink("/group/values")
        file.create_dataset("outside", (4, 6), "u2", external=[(raw, 0, 48)])
        layout = h5py.VirtualLayout((4, 6), "u2")
        layout[:] = h5py.VirtualSource(other, "values", (4, 6))
        file.create_virtual_dataset("virtual", layout)
    refused(tmp_path / "a.h5", "kept in another file", variable=variable)


def test_a_loop_of_links_and_a_vast_dataset_are_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["loop"] = h5py.SoftLink("/loop")
        file.create_dataset("vast", (10**6, 10**7), "f8", chunks=(10, 10))
    refused(tmp_path / "a.h5", "no array of numbers called 'loop'", variable="loop")
    refused(tmp_path / "a.h5", "GB of memory", variable="vast")


def test_real_files(real_data):
    spectra = scan("matlab", real_data / "hyperspectral/jasper-ridge/jasperRidge2_R198.mat")
    assert (spectra.values.shape, whole(spectra).sum()) == ((198, 10000), 2364404028)
    lines = read(
        real_data / "photoacoustic/glucose_alines/real-data2.mat",
        axes=["frame", "time"],
        sampling_rate_hz=100e6,
    )
    assert lines.values.shape == (46, 1, 1, 1000)
    pins = scan("matlab", real_data / "ultrasound/fmc_pins/ArraySteelPins.mat")
    assert (pins.metadata.variable, pins.values.shape) == ("data", (1750, 32, 32))
    disk = real_data / "ultrasound/pymust_disk/PWI_disk.mat"
    assert scan("matlab", disk).values.shape == (334, 128, 32)
    assert whole(scan("matlab", disk, variable="param.c")) == 1480
