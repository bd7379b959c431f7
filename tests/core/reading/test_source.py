from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import pacore
from pacore import InputError
from pacore.data.regions import Canvas
from pacore.reading.truth import read_truth

pytestmark = pytest.mark.usefixtures("workdir")
KEYS = {"axes": ["time", "element", "wavelength"], "sampling_rate_hz": 40e6, "pitch_mm": 0.3}


@pytest.fixture
def traces():
    values = np.random.default_rng(0).integers(-999, 999, (50, 4, 3), np.int16)
    np.save("scan.npy", values)
    return values


def test_keys_describe_a_bare_array(traces):
    with pytest.warns(UserWarning, match="1540 m/s was assumed"):
        data = pacore.read("scan.npy", **KEYS, wavelengths_nm=[870, 710, 800], select_nm=[800, 870])
    assert data.values.dtype == np.int16
    assert np.array_equal(data.values[0], traces.T[[2, 0]])
    assert data.wavelengths_nm.tolist() == [800, 870]


@pytest.mark.parametrize("absent", KEYS)
def test_a_missing_key_is_named(traces, absent):
    with pytest.raises(InputError, match=rf"^scan\.npy: .*{absent}"):
        pacore.read("scan.npy", **{key: KEYS[key] for key in KEYS if key != absent})


def test_a_range_keeps_the_bands_inside_it(traces):
    keys = KEYS | {"sound_speed_m_s": 1500, "wavelengths_nm": [870, 710, 800]}
    assert pacore.read("scan.npy", **keys, range_nm=[690, 800]).wavelengths_nm.tolist() == [
        710,
        800,
    ]
    with pytest.raises(InputError, match="no band lies in range_nm"):
        pacore.read("scan.npy", **keys, range_nm=[400, 500])


def test_an_absent_wavelength_gives_both_lists(traces):
    with pytest.raises(InputError, match=r"750 nm.*870, 710, 800 nm"):
        pacore.read(
            "scan.npy",
            **KEYS,
            sound_speed_m_s=1500,
            wavelengths_nm=[870, 710, 800],
            select_nm=[750],
        )


@pytest.mark.parametrize("table", ["x_mm,z_mm\n{}", "{}", "x;y\n{}"])
def test_element_positions_come_from_a_table(traces, table):
    rows = "".join(f"{x},{x * x}\n" for x in (-3, -1, 1, 3))
    Path("array.csv").write_text(table.format(rows.replace(",", ";") if ";" in table else rows))
    keys = {**KEYS, "pitch_mm": None, "element_positions_mm": "array.csv", "sound_speed_m_s": 1500}
    assert pacore.read("scan.npy", **keys).element_positions_mm[0].tolist() == [-3, 0, 9]


def test_a_label_image_keeps_its_numbers_as_names():
    numbers = np.array([[0, 14, 1], [10, 10, 0]], np.uint8)
    picture = PIL.Image.fromarray(numbers)
    picture.putpalette(np.random.default_rng(0).integers(0, 255, 768, np.uint8).tobytes())
    picture.save("truth.png")
    truth = read_truth(Path("truth.png"))
    assert truth.classes == ("1", "10", "14")
    assert truth.labels(Canvas(whole=(2, 3))).tolist() == [[0, 3, 1], [2, 2, 0]]
    with pytest.raises(InputError, match=r"truth\.png.*\(2, 3\).*\(3, 2\)"):
        truth.labels(Canvas(whole=(3, 2)))


def test_a_photograph_is_no_label_image():
    np.save("truth.npy", np.random.default_rng(0).random((20, 20)))
    with pytest.raises(InputError, match="whole numbers"):
        read_truth(Path("truth.npy"))


def test_rectangles_are_drawn_in_millimetres():
    Path("truth.csv").write_text("label;x0_mm;x1_mm;z0_mm;z1_mm\nfat;1;0,5;0;0\n")
    grid = pacore.Grid.regular((2, 4), 0.5)
    assert read_truth(Path("truth.csv")).labels(Canvas(whole=(2, 4), grid=grid)).tolist() == [
        [0, 1, 1, 0],
        [0] * 4,
    ]
