"""Label images in every format, and files that are cut off or claim too much."""

from pathlib import Path

import h5py
import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy.io import savemat

from pacore import InputError
from pacore.reading.truth import read_truth
from tests.inputs.test_wavelengths import patato
from tests.plugins.readers import test_ipasc
from tests.plugins.readers.helpers import counting, cut, read, refused, save_v73

pytestmark = pytest.mark.usefixtures("workdir")
NUMBERS = np.uint8([[0, 14, 1], [10, 10, 0]])
LABEL_WRITERS = {
    "grey.png": lambda path: PIL.Image.fromarray(NUMBERS).save(path),
    "rgb.png": lambda path: PIL.Image.fromarray(NUMBERS).convert("RGB").save(path),
    "deep.png": lambda path: PIL.Image.fromarray(NUMBERS.astype(np.uint16)).save(path),
    "palette.tif": lambda path: tifffile.imwrite(path, NUMBERS, colormap=counting(3, 256) * 257),
    "v5.mat": lambda path: savemat(path, {"labels": NUMBERS * 1.0}),
    "v73.mat": lambda path: save_v73(path, {"labels": NUMBERS * 1.0}),
    "nan.npy": lambda path: np.save(path, np.where(NUMBERS, NUMBERS, np.nan)),
}


@pytest.mark.parametrize("name", LABEL_WRITERS)
def test_classes_keep_their_numbers(name):
    LABEL_WRITERS[name](Path(name))
    truth = read_truth(Path(name))
    assert (truth.classes, truth.picture.tolist()) == (("1", "10", "14"), [[0, 3, 1], [2, 2, 0]])


def discs(*colours):
    """A large and a small disc, `[z, x, rgb]`."""
    z, x = np.mgrid[:90, :120]
    painted = np.zeros((90, 120, 3), np.uint8)
    painted[np.hypot(z - 40, x - 41) < 27] = colours[0]
    painted[np.hypot(z - 70, x - 100) < 11] = colours[-1]
    return painted


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_each_colour_of_a_mask_is_a_class(name, mode):
    painted = discs((64, 0, 0), (0, 0, 64))
    painted[0, :2] = 255
    PIL.Image.fromarray(painted).convert(mode).save(name)
    truth = read_truth(Path(name))
    assert truth.classes == ("255", "#000040", "#400000")
    np.testing.assert_array_equal(truth.picture, (painted > 0) @ [3, -4, 2])


@pytest.mark.parametrize("paint", [(0, 0, 0), (255, 255, 255)])
def test_what_is_transparent_is_unmarked(paint):
    alpha = discs(255)[..., 0]
    PIL.Image.fromarray(np.dstack([np.full((90, 120, 3), paint, np.uint8), alpha])).save("a.png")
    np.testing.assert_array_equal(read_truth(Path("a.png")).picture, alpha > 0)


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize(
    ("mode", "paint", "name"),
    [("L", 255, "255"), ("RGB", 255, "255"), ("RGB", (255, 0, 0), "#ff0000")],
)
def test_a_lossy_mask_is_one_class(mode, paint, name, quality):
    PIL.Image.fromarray(painted := discs(paint)).convert(mode).save("a.jpg", quality=quality)
    truth = read_truth(Path("a.jpg"))
    assert truth.classes == (name,)
    assert np.count_nonzero(truth.picture != painted.any(axis=2)) <= 10


def test_a_mask_that_was_smoothed_is_one_class():
    PIL.Image.fromarray(painted := discs(255)).resize((240, 180), PIL.Image.BICUBIC).save("a.png")
    truth = read_truth(Path("a.png"))
    assert truth.classes == ("255",)
    assert truth.picture.sum() == pytest.approx(4 * painted.any(axis=2).sum(), rel=0.01)


@pytest.mark.parametrize("colours", [(255, 128), (255, 20), (1, 2), ((255, 0, 0), (0, 130, 0))])
def test_a_lossy_mask_of_several_classes_is_refused(colours):
    PIL.Image.fromarray(discs(*colours)).save("a.jpg")
    with pytest.raises(InputError, match=r"a\.jpg.*lossy.*as PNG"):
        read_truth(Path("a.jpg"))


def test_many_small_classes_are_no_blur():
    numbers = np.zeros((60, 300), np.uint8)
    numbers[30, ::3] = 2 * np.arange(1, 101)
    PIL.Image.fromarray(numbers).save("a.png")
    assert len(read_truth(Path("a.png")).classes) == 100


def test_black_is_unmarked_wherever_a_palette_of_two_puts_it():
    marked = discs(255)[..., 0] > 0
    picture = PIL.Image.fromarray(np.uint8(~marked))
    picture.putpalette([255, 255, 255, 0, 0, 0])
    picture.save("a.png")
    np.testing.assert_array_equal(read_truth(Path("a.png")).picture, marked)


def test_a_label_image_keeps_its_numbers_however_they_are_shown():
    tifffile.imwrite("a.tif", NUMBERS, photometric="miniswhite")
    assert read_truth(Path("a.tif")).classes == ("1", "10", "14")


def test_published_masks(real_data):
    assert read_truth(real_data / "files/breast/case002_tumor.png").picture.sum() == 10_789
    picture = read_truth(real_data / "files/labelme/label.png").picture
    assert sorted(np.bincount(picture.ravel())[1:]) == [23_017, 35_925, 70_975, 490_724]


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (OSError("bad block"), "cut off or damaged"),
        (PermissionError(13, "Permission denied"), "that you may read it"),
        (ValueError("a slip in the code"), None),
        (KeyError("another"), None),
    ],
)
def test_only_errors_of_input_and_format_blame_the_file(monkeypatch, error, advice):
    def fail(*_):
        raise error

    tifffile.imwrite("a.tif", NUMBERS)
    monkeypatch.setattr("pacore_plugins.readers.tiff_metadata.stated", fail)
    with pytest.raises(InputError if advice else type(error), match=advice) as caught:
        read(Path("a.tif"))
    assert isinstance(caught.value, InputError) == bool(advice)


def test_a_cut_off_patato_file():
    refused(cut(Path(patato(counting(3, 4, 500)))), "cut off.*are missing")


def test_an_ipasc_file_that_claims_terabytes():
    path = test_ipasc.write(Path())
    with h5py.File(path, "r+") as file:
        del file["binary_time_series_data"]
        file.create_dataset(
            "binary_time_series_data", (12, 10**11, 2, 1), "f4", chunks=(1, 9, 1, 1)
        )
    refused(path, "GB of memory, and this machine has")
