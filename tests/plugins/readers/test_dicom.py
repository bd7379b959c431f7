import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

import pacore
from tests.plugins.readers.helpers import counting, cut, open_files, read, read_silently, refused

LOOP = counting(3, 30, 40, dtype=np.uint8)
GREY = LOOP[0]


def dataset(**keys):
    made = pydicom.Dataset()
    made.update(keys)
    return made


def region(x_cm, z_cm, x_unit=3):
    return dataset(
        PhysicalUnitsXDirection=x_unit,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=x_cm,
        PhysicalDeltaY=z_cm,
    )


def write(path, values=GREY, shown="MONOCHROME2", bits=8, syntax=None, encode=None, **keys):
    image = dataset(**{"SOPClassUID": uid.UltrasoundImageStorage, "Modality": "US"} | keys)
    image.set_pixel_data(values, shown, bits)
    if syntax == uid.RLELossless:
        image.compress(syntax)
    elif syntax:
        image.file_meta.TransferSyntaxUID = syntax
    if encode:
        image.PixelData = pydicom.encaps.encapsulate([encode(frame) for frame in values])
    image.save_as(path, enforce_file_format=True)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.dcm"


STORAGE = {
    "plain": {},
    "implicit": {"syntax": uid.ImplicitVRLittleEndian},
    "rle": {"syntax": uid.RLELossless},
    "jpeg-ls": {"syntax": uid.JPEGLSLossless, "encode": imagecodecs.jpegls_encode},
    "lossless jpeg": {"syntax": uid.JPEGLosslessSV1, "encode": imagecodecs.ljpeg_encode},
}


@pytest.mark.parametrize("storage", STORAGE.values(), ids=STORAGE)
def test_a_loop_however_it_is_stored(path, storage):
    image = read_silently(write(path, LOOP, **storage))
    np.testing.assert_array_equal(image.values, LOOP[:, None], strict=True)
    assert (image.kind, image.grid) == ("grey", None)
    assert not open_files(path.parent)
    with pytest.raises(pacore.InputError, match=r"cut off.*missing"):
        pacore.create("dicom")(cut(path, 0.95), pacore.Metadata())


@pytest.mark.parametrize("name", ["IM000001", "1.2.840.113619.2", "a.DCM", "a.img"])
def test_any_name(tmp_path, name):
    np.testing.assert_array_equal(read(write(tmp_path / name)).values[0, 0], GREY)


@pytest.mark.parametrize(
    "keys",
    [
        {"PixelSpacing": [0.1, 0.2], "ImagerPixelSpacing": [9, 9]},
        {"PixelSpacing": None, "ImagerPixelSpacing": [0.1, 0.2]},
        {"SequenceOfUltrasoundRegions": [region(0.5, 3.0, x_unit=4), region(0.02, 0.01)]},
        {
            "SharedFunctionalGroupsSequence": [
                dataset(PixelMeasuresSequence=[dataset(PixelSpacing=[0.1, 0.2])])
            ]
        },
    ],
)
def test_the_pixel_size_is_rows_then_columns(path, keys):
    assert read(write(path, **keys)).grid.pixel_mm == pytest.approx((0.1, 0.2))


def test_regions_that_disagree_give_no_pixel_size(path):
    write(path, SequenceOfUltrasoundRegions=[region(0.02, 0.02), region(0.01, 0.01)])
    with pytest.warns(match="pixel_mm"):
        assert pacore.read(path).grid is None


def test_bright_is_high_whatever_the_convention(path):
    values = GREY * np.uint16(16)
    np.testing.assert_array_equal(
        read(write(path, 4095 - values, "MONOCHROME1", 12)).values[0, 0], values
    )
    np.testing.assert_array_equal(read(write(path, 255 - GREY, "MONOCHROME1")).values[0, 0], GREY)


def test_ultrasound_in_colour_is_one_band_of_grey(path):
    image = read(write(path, np.stack([LOOP] * 3, axis=-1), "RGB"))
    np.testing.assert_array_equal(image.values, LOOP[:, None], strict=True)
    table = (np.arange(256)[::-1] * 257).astype("<u2").tobytes()
    keys = {}
    for channel in ("Red", "Green", "Blue"):
        keys[f"{channel}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        keys[f"{channel}PaletteColorLookupTableData"] = table
    image = read(write(path, 255 - GREY, "PALETTE COLOR", **keys))
    np.testing.assert_array_equal(image.values[0, 0], GREY, strict=True)


def test_other_modalities_keep_their_measurements(path):
    values = GREY.astype(np.int16) - 99
    image = read(write(path, values, bits=16, Modality="OT", RescaleSlope=0.5, RescaleIntercept=3))
    np.testing.assert_array_equal(image.values[0, 0], values / 2 + 3)
    assert image.kind == "raw"
    assert read(write(path, LOOP.transpose(1, 2, 0), "RGB", Modality="XC")).values.shape[1] == 3


def test_a_file_without_an_image(path):
    path.write_text("not a scan")
    refused(path, "no DICOM image")
