import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import natural_order
from pacore_plugins.readers import band_folder, units
from tests.plugins.readers.helpers import counting, cut, open_files, read, refused, scan

BANDS = counting(3, 20, 30, dtype=np.uint8)


def write(folder, names, bands=BANDS):
    for name, band in zip(names, bands, strict=False):
        PIL.Image.fromarray(band).save(folder / name)
    return folder


@pytest.mark.parametrize(
    ("names", "wavelengths_nm"),
    [
        (["s7_450nm.png", "s7_950.5nm.png", "s7_1050nm.png"], [450, 950.5, 1050]),
        (["2_450 NM_blue.tif", "1_550 NM_green.tif", "0_650 NM_red.tif"], [450, 550, 650]),
        (["450.bmp", "950.bmp", "1050.bmp"], [450, 950, 1050]),
        (["2024_b1_0450.tif", "2024_b2_0460.tif", "2024_b3_0470.tif"], [450, 460, 470]),
        (["band_2.png", "band_9.png", "band_10.png"], None),
        (["IMG_0451.png", "IMG_0452.png", "IMG_0453.png"], None),
        (["a.png", "B.png", "c.png"], None),
    ],
)
def test_names_give_the_order_and_the_wavelengths(tmp_path, names, wavelengths_nm):
    image = read(write(tmp_path, names))
    np.testing.assert_array_equal(image.values[0], BANDS, strict=True)
    assert (image.wavelengths_nm, image.kind) == (pytest.approx(wavelengths_nm), "raw")
    assert [file.name for file in scan("band-folder", tmp_path).files] == names
    assert not open_files(tmp_path)


def test_strays_are_left_out(tmp_path):
    write(tmp_path, ["ms_01.png", "ms_02.png", "ms_03.png"])
    write(tmp_path, ["preview.bmp", "._ms_01.png"])
    (tmp_path / "Thumbs.db").touch()
    np.testing.assert_array_equal(read(tmp_path).values[0], BANDS)


@pytest.mark.parametrize("kept_bytes", [0, 10**6])
def test_only_the_wanted_bands_are_read(tmp_path, monkeypatch, kept_bytes):
    monkeypatch.setattr(band_folder, "_KEPT_BYTES", kept_bytes)
    write(tmp_path, ["450nm.png", "550nm.png", "650nm.png"])
    cut(tmp_path / "650nm.png")
    np.testing.assert_array_equal(read(tmp_path, select_nm=550).values[0, 0], BANDS[1])
    np.testing.assert_array_equal(
        scan("band-folder", tmp_path).values[:2, 5:9, 3:], BANDS[:2, 5:9, 3:]
    )
    refused(tmp_path, r"650nm\.png is cut off")


@pytest.mark.parametrize(
    ("names", "bands", "message"),
    [
        ([], BANDS, "no TIFF"),
        (["1.png", "2.png"], [BANDS[0], BANDS[0, 1:]], r"2\.png has 19 x 30.*1\.png 20 x 30"),
        (["1.png"], [BANDS.transpose(1, 2, 0)], "not one band"),
        (["s_450nm.png", "s_550nm.png", "white_450nm.png"], BANDS, "more than one cube"),
        (["a1.png", "a2.png", "b1.png", "b2.png"], [BANDS[0]] * 4, "more than one cube"),
    ],
)
def test_a_folder_that_is_no_cube(tmp_path, names, bands, message):
    refused(write(tmp_path, names, bands), message)


@given(
    tenths=st.integers(2000, 25_000),
    before=st.from_regex(r"([a-z]{1,4}[0-9]{0,3}[_ -])?", fullmatch=True),
    unit=st.sampled_from(["nm", " nm", "_NM", " Nanometers"]),
    after=st.from_regex(r"(_[0-9]{1,3}ms)?", fullmatch=True),
)
def test_a_wavelength_is_found_among_other_numbers(tenths, before, unit, after):
    assert units.named_nm(f"{before}{tenths / 10:g}{unit}{after}") == tenths / 10


@given(st.lists(st.integers(0, 10**6), unique=True))
def test_natural_order_is_the_order_of_the_numbers(numbers):
    names = sorted((f"band{number}_v2" for number in numbers), key=natural_order)
    assert names == [f"band{number}_v2" for number in sorted(numbers)]
