import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pacore
from pacore_plugins.readers.envi_header import Header
from tests.plugins.readers.helpers import (
    assert_stored_values,
    counting,
    cube,
    cut,
    expected,
    open_files,
    read,
    read_silently,
    refused,
    scan,
)

CUBE = counting(4, 5, 3)
TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16", 12: "u2", 13: "u4"}
TYPES |= {14: "i8", 15: "u8"}
HEADER = """ENVI
samples = 5
lines = 4
bands = 3
data type = 12
interleave = bip
byte order = 0
wavelength units = nm
wavelength = {450, 550.5, 650}
"""


def write(folder, header=HEADER, content=None, names=("x.hdr", "x.raw"), encoding="utf-8"):
    (folder / names[0]).write_bytes(header.encode(encoding))
    (folder / names[1]).write_bytes(CUBE.tobytes() if content is None else content)
    return folder / names[0]


def assert_is_the_cube(image):
    np.testing.assert_array_equal(cube(image), CUBE)
    assert image.wavelengths_nm.tolist() == [450, 550.5, 650]


@pytest.mark.parametrize(("code", "dtype"), TYPES.items())
def test_every_type_interleave_and_byte_order(tmp_path, code, dtype):
    for interleave, axes in {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}.items():
        for order, mark in enumerate("<>"):
            header = HEADER.replace("= 12", f"= {code}").replace("bip", interleave)
            header = header.replace("order = 0", f"order = {order}")
            content = CUBE.transpose(axes).astype(mark + dtype).tobytes()
            image = read_silently(write(tmp_path, header, content))
            assert_is_the_cube(image)
            assert image.values.dtype == dtype
    assert not open_files(tmp_path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \n\n"),
        (" = ", "="),
        (" = ", "\t=  "),
        ("bip", "BIP"),
        ("data type", "Data  Type"),
        ("byte order = 0\n", ""),
        ("byte order = 0", "byte order ="),
        ("wavelength units = nm\n", ""),
        ("= nm", "= Nanometers"),
        ("= nm", "= Unknown"),
        ("nm\nwavelength = {450, 550.5, 650}", "Micrometers\nwavelength = {0.45, 0.5505, 0.65}"),
        ("wavelength units = nm\nwavelength = {450, 550.5, 650}", "wavelength = {.45,.5505,.65}"),
        ("wavelength = {450, 550.5, 650}", "band names = {450 nm, 550.5 nm, 650 nm}"),
        ("{450, 550.5, 650}\n", "{\n450\n,550.5\n; a remark\n,650\n}"),
        ("{450, 550.5, 650}", "\n{450,\n5.505e2,\n650,}"),
        (
            "ENVI\n",
            "ENVI\n;lines = 99\ndescription = {a: b,\nlines = 7\n}\nStart Time = 14:45 = x\n",
        ),
        ("ENVI\n", "\ufeffENVI\n"),
    ],
)
def test_every_spelling_gives_the_same_cube(tmp_path, old, new):
    assert old in HEADER
    assert_is_the_cube(read(write(tmp_path, HEADER.replace(old, new))))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_headers_from_windows(tmp_path, encoding):
    header = HEADER + "description = {20 °C, 5 µm, Zoë}\n"
    assert_is_the_cube(read(write(tmp_path, header, encoding=encoding)))


@pytest.mark.parametrize(
    "names",
    [
        *(("x.hdr", f"x{suffix}") for suffix in ("", ".dat", ".img", ".bin", ".bil", ".bip")),
        ("x.dat.hdr", "x.dat"),
        ("X.HDR", "X.RAW"),
        ("run 1.5.hdr", "run 1.5"),
        ("run 1.5.hdr", "run 1.5.raw"),
    ],
)
def test_either_path_finds_the_other(tmp_path, names):
    write(tmp_path, names=names)
    for name, other in (names, names[::-1]):
        assert_is_the_cube(read(tmp_path / name))
        (listed,) = scan("envi", tmp_path / name).files
        assert listed.samefile(tmp_path / other)


def test_neighbours_with_the_same_stem(tmp_path):
    path = write(tmp_path)
    np.save(tmp_path / "x.npy", counting(2, 9))
    assert read(tmp_path / "x.npy").values.shape == (1, 1, 2, 9)
    write(tmp_path, content=bytes(CUBE.nbytes), names=("x.dat.hdr", "x.dat"))
    assert_is_the_cube(read(path))
    (tmp_path / "x.dat.hdr").unlink()
    refused(path, "x.raw or x.dat")


def test_an_offset_and_gzip(tmp_path):
    header, content = HEADER + "header offset = 7\n", bytes(7) + CUBE.tobytes()
    assert_is_the_cube(read(write(tmp_path, header, content)))
    for surplus in (b"", b"\0"):
        path = write(tmp_path, header + "file compression = 1", gzip.compress(content + surplus))
        assert_is_the_cube(read(path))
    cut(tmp_path / "x.raw")
    with pytest.raises(pacore.InputError, match=r"x\.raw is cut off"):
        scan("envi", path)


def test_what_the_header_says_of_the_values_is_passed_on(tmp_path):
    lines = (
        "data ignore value = 0\nreflectance scale factor = 1e4\nclass names = {None, Fat,\n Tumour}"
    )
    path = write(tmp_path, f"{HEADER}{lines}\npixel size = {{2e-5, 1e-5, units=Meters}}")
    image = read(path)
    assert_is_the_cube(image)
    assert (image.no_data, image.reflectance_scale) == (0, 1e4)
    assert image.grid.pixel_mm == pytest.approx((0.01, 0.02))
    assert scan("envi", path).class_names == {0: "None", 1: "Fat", 2: "Tumour"}


@pytest.mark.parametrize("keys", ["data", "data reflectance"])
@pytest.mark.parametrize(("interleave", "axes"), [("bsq", (2, 0, 1)), ("bip", (0, 1, 2))])
def test_gains_and_offsets_are_applied_and_bad_bands_left_out(tmp_path, keys, interleave, axes):
    header = HEADER.replace("bip", interleave) + "data ignore value = 5\nbbl = {1, 0, 1.0}\n"
    header += f"{keys} gain values = {{0.5, 2, 1000}}\n{keys} offset values = {{-1, 0, 3}}"
    path = write(tmp_path, header, CUBE.transpose(axes).tobytes())
    wanted = np.where(CUBE == 5, np.nan, CUBE * [0.5, 2, 1000] + [-1, 0, 3])
    image = read(path)
    np.testing.assert_array_equal(cube(image), wanted[..., ::2])
    assert (image.wavelengths_nm.tolist(), image.no_data) == ([450, 650], None)
    np.testing.assert_array_equal(cube(read(path, select_nm=650)), wanted[..., 2:])
    refused(path, "other 2 in wavelengths_nm", wavelengths_nm=[450, 550, 650])
    refused(path, "saturation counts stored values", saturation=50)


def test_a_gain_that_repeats_the_scale_factor_counts_once(tmp_path):
    lines = "data gain values = {1e-4, 1e-4, 1e-4}\nreflectance scale factor = 10000"
    image = read(write(tmp_path, HEADER + lines), saturation=50)
    wanted = np.where(CUBE >= 50, np.nan, CUBE / 1e4)
    np.testing.assert_allclose(cube(image) / image.reflectance_scale, wanted, rtol=1e-6)


def test_a_real_spectral_library_has_a_row_for_each_spectrum(real_data):
    image = read_silently(real_data / "files/envi-library/library_berlin.sli")
    assert image.values.shape == (1, 177, 75, 1)
    assert image.values.sum() == pytest.approx(23583924.41)


def test_band_numbers_are_no_wavelengths(tmp_path):
    header = HEADER.replace("= nm", "= Unknown").replace("450, 550.5, 650", "1, 2, 3")
    assert read(write(tmp_path, header)).wavelengths_nm is None


def test_a_file_far_longer_than_its_header_says_is_remarked_on(tmp_path):
    with pytest.warns(match="bytes more than its header"):
        pacore.read(write(tmp_path, content=bytes(2000)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ENVI", "Analyze", "does not start with ENVI"),
        ("samples = 5\n", "", "no line `samples"),
        ("interleave = bip\n", "", "no line `interleave"),
        ("bip", "bpi", "bsq, bil or bip"),
        ("= 12", "= 7", "data type is '7'"),
        ("lines = 4", "lines = four", "lines holds 'four'"),
        ("lines = 4", "lines = -4", "whole number"),
        ("lines = 4", "lines = 0", "no values"),
        ("lines = 4", "lines = 4\nlines = 2", "lines twice"),
        ("lines = 4", "lines = 5", r"x\.raw is cut off.*150 bytes.*last 30"),
        ("lines = 4", "lines = 4000000000000", "cut off"),
        ("lines = 4", "lines = 4000000000000\nfile compression = 1", "GB of memory"),
        ("lines = 4", "lines = 4\nmajor frame offsets = {8, 0}", "padding"),
        ("= nm", "= GHz", "'ghz', which is no unit of wavelength"),
        ("= nm", "= nm\ndata gain values = {1, 2}", "a number for each of its 3 bands"),
        ("= nm", "= nm\nbbl = {0, 0, 0}", "at least one good band"),
        ("= nm", "= nm\ndata gain values = {2}\nreflectance scale factor = 9", "both"),
        ("550.5", "550,5", "4 wavelengths for 3 bands"),
        ("650}", "650", "cut off: wavelength"),
    ],
)
def test_a_faulty_header_names_its_fault(tmp_path, old, new, message):
    refused(write(tmp_path, HEADER.replace(old, new)), message)


def test_half_a_pair(tmp_path):
    write(tmp_path, names=("a.hdr", "b.raw"))
    refused(tmp_path / "a.hdr", "data file is missing")
    refused(tmp_path / "b.raw", r"b\.hdr")


@given(
    entries=st.dictionaries(
        st.from_regex(r"[a-z]{1,6}( [a-z]{1,6})?", fullmatch=True),
        st.lists(st.from_regex(r"[a-zA-Z0-9=:.]{1,6}", fullmatch=True), min_size=1, max_size=4),
    ),
    comma=st.sampled_from([",", ", ", ",\n", "\n,", ",\n;note = 1\n"]),
    equals=st.sampled_from(["=", " = ", "   =\t"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
)
def test_lists_survive_any_layout(entries, comma, equals, newline, case):
    lines = [f"{case(key)}{equals}{{{comma.join(items)}}}" for key, items in entries.items()]
    header = Header.parse("\n".join(["ENVI", *lines]).replace("\n", newline))
    assert {key: header.items(key) for key in header.entries} == entries


@given(place=st.integers(0, len(HEADER)), length=st.integers(0, 9), text=st.text("{}=;,\n -.09eé"))
def test_a_mangled_header_is_only_ever_an_input_error(tmp_path_factory, place, length, text):
    path = write(tmp_path_factory.mktemp("envi"), HEADER[:place] + text + HEADER[place + length :])
    try:
        found = scan("envi", path)
    except pacore.InputError:
        return
    assert found.values[()].nbytes <= CUBE.nbytes


def test_every_real_cube_has_its_stored_values(real_data):
    cubes = {
        name: facts for name, facts in expected(real_data)["envi"].items() if facts.get("data_file")
    }
    assert len(cubes) == 18
    for name, facts in cubes.items():
        path = real_data / "hyperspectral" / name
        assert_stored_values(read_silently(path), facts)
        assert_stored_values(read_silently(path.with_name(facts["data_file"])), facts)
    scene = read(real_data / "hyperspectral/envi-specim-scene/image.hdr")
    assert scene.wavelengths_nm[[0, -1]] == pytest.approx([378.19, 2503.73])
    assert (scene.no_data, scene.reflectance_scale) == (0, 65535)


def test_the_real_header_with_leading_commas(real_data, tmp_path):
    header = (real_data / "hyperspectral/envi-plantcv/darkReference.hdr").read_text()
    image = read(write(tmp_path, header, bytes(1600 * 978 * 2)))
    assert image.values.shape == (1, 978, 1, 1600)
    assert image.wavelengths_nm[[0, -1]] == pytest.approx([379.027, 1000.95])
