"""Tables of positions, absorbers and rectangles are read rightly or refused."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from pacore import InputError, read_table
from pacore.reading.keys import metadata_from
from pacore.reading.manifest import read_manifest
from pacore.reading.truth import read_truth
from pacore_plugins.common.optics.absorption import read_spectra

pytestmark = pytest.mark.usefixtures("workdir")


def saved(text):
    Path("table.csv").write_text(text, "utf-8")
    return Path("table.csv")


def positions(text):
    return metadata_from({"element_positions_mm": saved(text)}).element_positions_mm


def test_a_typeset_minus_loses_no_element():
    assert positions("x_mm,z_mm\n−1,0\n0,0\n1,0\n")[:, 0].tolist() == [-1, 0, 1]


@pytest.mark.parametrize("cell", ["NaN", "n/a", "#DIV/0!", "1.5x"])
def test_a_bad_cell_in_the_first_row_does_not_make_it_the_header(cell):
    with pytest.raises(InputError, match="row 2"):
        positions(f"x_mm,z_mm\n0,{cell}\n1,0\n2,0\n")
    with suppress(InputError):
        ink, _ = read_spectra(saved(f"nm,ink,dye\n700,1,{cell}\n800,2,3\n900,2,3\n"))
        assert (ink.name, ink.wavelengths_nm[0]) == ("ink", 700)


@pytest.mark.parametrize("cell", ["inf", "about 700", "(700)"])
def test_nor_does_a_bad_first_cell(cell):
    with pytest.raises(InputError, match="row 2"):
        read_spectra(saved(f"nm,ink\n{cell},1\n800,2\n900,2\n"))


@pytest.mark.parametrize(
    "text",
    [
        "x_cm,z_cm\n0.1,0.2\n0.3,0.2\n",
        "x (µm),z (µm)\n1000,2000\n3000,2000\n",
        "x,z\n(cm),(mm)\n0.1,2\n0.3,2\n",
        "x （cm）,z_mm\n,mm\n0.1,2\n0.3,2\n",
        "depth_mm,lateral_mm\n2,1\n2,3\n",
        "element,lateral,depth\n1,1,2\n2,3,2\n",
    ],
)
def test_headings_of_positions_are_understood(text):
    assert positions(text).tolist() == [[1, 0, 2], [3, 0, 2]]


@pytest.mark.parametrize("heading", ["y (pixels)", "y (deg)", "y_s"])
def test_a_position_in_no_unit_of_length_is_refused(heading):
    with pytest.raises(InputError, match=r"table\.csv.*unit.*mm"):
        positions(f"x_mm,{heading},z_mm\n0,1,0\n1,2,0\n")


@pytest.mark.parametrize(
    ("heading", "name", "factor"),
    [
        ("ink", "ink", 1),
        ("mu_a(/m)", "mu_a", 0.01),
        ("ink [mm^-1]", "ink", 10),
        ("ink (mm⁻¹)", "ink", 10),
        ("ink_per_mm", "ink", 10),
        ("ink, 1/m", "ink", 0.01),
        ("ink in cm-1", "ink", 1),
        ("blood (rat)", "blood (rat)", 1),
        ("mouse M1", "mouse M1", 1),
        ("ICG 10 uM", "ICG 10 uM", 1),
        ("ICG (10 µM)", "ICG (10 µM)", 1),
    ],
)
def test_a_unit_is_told_from_a_name(heading, name, factor):
    table = read_table(saved(f'nm;"{heading}"\n700;1\n'))
    assert table.name_and_factor(list(table.headings)[1], "1/cm") == (name, factor)


@pytest.mark.parametrize("unit", ["cm-1/M", "1/(M cm)", "%", "mm"])
def test_a_unit_of_another_quantity_is_refused(unit):
    table = read_table(saved(f"nm,ink ({unit})\n700,1\n"))
    with pytest.raises(InputError, match=r"cannot be converted.*1/cm"):
        table.name_and_factor(list(table.headings)[1], "1/cm")


def test_absorbers_come_in_the_units_of_their_headings():
    (ink,) = read_spectra(saved("wavelength (µm),ink (1/mm)\n0.7,1\n0.93,2\n"))
    assert (ink.name, ink.wavelengths_nm.tolist()) == ("ink", [700, 930])
    assert ink.absorption_per_cm.tolist() == [10, 20]


def test_a_labs_table_of_lipid_in_reciprocal_metres(real_data):
    (lipid,) = read_spectra(real_data / "files/absorbers/lipid.csv")
    assert lipid.at(np.array([930.0])) == pytest.approx([0.131], abs=5e-4)


def test_rectangles_and_a_manifests_keys_may_be_in_other_units():
    (box,) = read_truth(saved("label,x0 (cm),x1_m,z0 [µm],z1_mm\nfat,1,0.02,300,4\n")).rectangles
    assert (box.x0_mm, box.x1_mm, box.z0_mm, box.z1_mm) == (10, 20, 0.3, 4)
    Path("a.npy").touch()
    headings = "file,Pixel (µm),sampling_rate_mhz,sound speed (mm/µs),age (s)"
    (case,) = read_manifest(saved(f"{headings}\na.npy,50,40,1.48,7\n"))
    keys = case.metadata
    assert (keys.pixel_mm, keys.sampling_rate_hz, keys.sound_speed_m_s) == (0.05, 40e6, 1480)


@pytest.mark.parametrize(
    "text",
    [
        "file,value\na,1\nb,2\nTotal,3",
        "id,file,value\n1,a,1\n2,b,2\nSum:,,3",
        "nm,ink\n700,1\n800,2\nAverage,1.5",
    ],
)
def test_a_total_that_cannot_be_a_row_like_the_others_is_left_out(text):
    with pytest.warns(match="row 4.*sums up"):
        assert len(read_table(saved(text)).rows) == 2


def test_a_binary_file_is_not_taken_for_badly_encoded_text():
    Path("old.xls").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(60))
    with pytest.raises(InputError, match=r"binary data.*CSV or \.xlsx"):
        read_table(Path("old.xls"))


def test_a_column_of_remarks_is_no_absorber():
    found = read_spectra(saved("wavelength_nm,ink,remarks\n700,1,checked\n800,2,\n"))
    assert [each.name for each in found] == ["ink"]


def test_rectangles_of_too_many_classes_are_refused():
    rows = "".join(f"c{number},0,1,0,1\n" for number in range(300))
    with pytest.raises(InputError, match="300 different labels, and the limit is 255"):
        read_truth(saved("label,x0_mm,x1_mm,z0_mm,z1_mm\n" + rows))


def test_settings_above_the_header_are_passed_over():
    assert positions("Probe,L7-4\nElements,2\nx_mm,z_mm\n0,0\n1,0\n")[:, 0].tolist() == [0, 1]
    found = read_spectra(saved("Dyes\nwavelength_nm,780,820\n700,1,2\n800,2,3\n"))
    assert [each.name for each in found] == ["780", "820"]


def test_a_class_called_average_is_no_summary():
    table = read_table(saved("label,file\ngood,a.npy\npoor,b.npy\naverage,c.npy\n"), ["file"])
    assert len(table.rows) == 3


def listed(key, text, **more):
    return getattr(metadata_from({key: {"file": saved(text), **more}}), key).tolist()


def test_a_row_that_counts_like_the_columns_is_no_header():
    assert listed("impulse_response", "0.1\n1\n-0.5\n") == [0.1, 1, -0.5]
    assert positions("0,0,\n1,2,\n2,4,\n")[:, 2].tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("key", "heading", "values"),
    [
        ("times_s", "time (ms)", [0.0007, 0.0008]),
        ("times_s", "Time [minutes]", [42, 48]),
        ("y_mm", "y_cm", [7, 8]),
        ("wavelengths_nm", "wavelength in micrometres", [700, 800]),
    ],
)
def test_a_list_comes_in_the_unit_of_its_heading(key, heading, values):
    assert listed(key, f"{heading},remark\n0.7,good\n0.8,\n") == pytest.approx(values)


def test_variable_names_a_column():
    text = "frame,time (ms)\n1,0\n2,500\n"
    assert listed("times_s", text, variable="time") == [0, 0.5]
    with pytest.raises(InputError, match="one of its columns"):
        listed("times_s", text)
    with pytest.raises(InputError, match="Did you mean 'time'"):
        listed("times_s", text, variable="times")


@pytest.mark.parametrize("cell", ["#DIV/0!", "NaN"])
def test_a_list_never_loses_a_bad_value(cell):
    with pytest.raises(InputError, match=r"row 3|number 2"):
        listed("impulse_response", f"# our probe\n0.5\n{cell}\n0.2\n")


@pytest.mark.parametrize("header", ["", "x,z\n"])
def test_positions_without_a_unit_may_be_metres(header):
    with pytest.warns(UserWarning, match="taken as metres"):
        assert positions(f"{header}-0.01,0\n0.01,0\n")[:, 0].tolist() == [-10, 10]


def test_beside_decimal_commas_a_point_may_group_thousands():
    with pytest.raises(InputError, match=r"row 3.*ambiguous. Write 1,064 or 1064"):
        read_spectra(saved("nm;ink\n700;0,5\n1.064;2\n"))
    assert read_table(saved("a;b\n0.5;1.064\n")).rows[0].number("b") == 1.064


def test_a_row_of_units_may_repeat_them_or_hold_dashes():
    Path("a.npy").touch()
    text = "file,sound_speed_m_s,pixel_mm (mm),slice\n-,m/s,,um\na.npy,1480,0.1,500\n"
    (case,) = read_manifest(saved(text))
    assert case.metadata.stated() == {"sound_speed_m_s": 1480, "pixel_mm": 0.1, "slice_mm": 0.5}
