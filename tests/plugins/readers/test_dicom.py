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


def test_a_margin_around_the_ultrasound_is_pointed_out(path):
    inner = region(0.02, 0.02)
    inner.update({"RegionLocationMinX0": 1, "RegionLocationMaxX1": 2})
    inner.update({"RegionLocationMinY0": 0, "RegionLocationMaxY1": 1})
    with pytest.warns(match="margin.*Give a mask"):
        pacore.read(write(path, SequenceOfUltrasoundRegions=[inner]))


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


@pytest.mark.parametrize(("order", "shift", "bits"), [(">", 8, 16), ("<", 8, 16), ("<", 0, 8)])
def test_a_palette_in_either_byte_order_and_of_either_depth(path, order, shift, bits):
    image = pydicom.dcmread(write(path, 255 - GREY, "PALETTE COLOR"))
    table = (np.arange(256)[::-1] << shift).astype(f"{order}u2").tobytes()
    for channel in ("Red", "Green", "Blue"):
        image.add_new(f"{channel}PaletteColorLookupTableDescriptor", "US", [256, 0, bits])
        image.add_new(f"{channel}PaletteColorLookupTableData", "OW", table)
    if order == ">":
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    pydicom.dcmwrite(
        path, image, implicit_vr=False, little_endian=order == "<", force_encoding=True
    )
    np.testing.assert_array_equal(read(path).values[0, 0], GREY, strict=True)


def test_the_real_palette_picture_in_both_byte_orders(real_data):
    little, big = (read(real_data / f"files/dicom-us/OBXXXX1A{end}.dcm") for end in ("", "_expb"))
    np.testing.assert_array_equal(big.values, little.values)
    assert little.values.sum() == pytest.approx(5.68e6, rel=2e-3)


def groups(**sequences):
    """Functional groups, from each sequence's attributes with a list of values for the frames."""
    count = len(next(iter(next(iter(sequences.values())).values())))
    return [
        dataset(
            **{
                name: [dataset(**{key: each[n] for key, each in keys.items()})]
                for name, keys in sequences.items()
            }
        )
        for n in range(count)
    ]


def test_each_frame_has_its_own_rescaling(path):
    rescaling = {"RescaleSlope": [1, 2, 0.5], "RescaleIntercept": [0, -1024, 3]}
    own = groups(PixelValueTransformationSequence=rescaling)
    image = read(write(path, LOOP, Modality="CT", PerFrameFunctionalGroupsSequence=own))
    np.testing.assert_array_equal(image.values[:, 0].T, LOOP.T * [1, 2, 0.5] + [0, -1024, 3])
    image = read(write(path, LOOP, Modality="CT", SharedFunctionalGroupsSequence=own[1:2]))
    np.testing.assert_array_equal(image.values[:, 0], LOOP * 2.0 - 1024)


def test_real_world_values_lookup_tables_and_padding(path):
    def mapping(first, last, **keys):
        made = dataset(**keys)
        made.add_new("RealWorldValueFirstValueMapped", "US", first)
        made.add_new("RealWorldValueLastValueMapped", "US", last)
        return made

    mappings = [
        mapping(1, 2, RealWorldValueLUTData=[7.0, 9.0]),
        mapping(3, 200, RealWorldValueSlope=0.25, RealWorldValueIntercept=-1.0),
    ]
    image = read(write(path, RealWorldValueMappingSequence=mappings, RescaleSlope=5))
    wanted = np.select(
        [GREY == 1, GREY == 2, (GREY > 2) & (GREY <= 200)], [7, 9, GREY / 4 - 1], np.nan
    )
    np.testing.assert_array_equal(image.values[0, 0], wanted)
    assert image.kind == "raw"

    table = dataset()
    table.add_new("LUTDescriptor", "US", [256, 0, 16])
    table.add_new("LUTData", "US", [n * n for n in range(256)])
    image = read(write(path, Modality="OT", ModalityLUTSequence=[table]))
    np.testing.assert_array_equal(image.values[0, 0], GREY**2.0)

    assert read(write(path, Modality="OT", PixelPaddingValue=7)).no_data == 7
    image = read(write(path, Modality="OT", PixelPaddingValue=7, RescaleSlope=2))
    np.testing.assert_array_equal(image.values[0, 0], np.where(GREY == 7, np.nan, GREY * 2.0))


def test_photoacoustic_frames_are_sorted_into_wavelengths(path):
    values = counting(4, 5, 6)
    pulses = {"ExcitationWavelength": [850.0, 750.0] * 2, "ExcitationEnergy": [1.0, 2.0, 3.0, 4.0]}
    own = groups(
        PhotoacousticExcitationCharacteristicsSequence=pulses,
        TemporalPositionSequence={"TemporalPositionTimeOffset": [1.0, 1.0, 1.5, 1.5]},
        PlanePositionVolumeSequence={
            "ImagePositionVolume": [[0.0, 0.0, y] for y in (2.0, 2.0, 3.0, 3.0)]
        },
    )
    keys = {"bits": 16, "Modality": "PA"}
    image = read_silently(write(path, values, PerFrameFunctionalGroupsSequence=own, **keys))
    np.testing.assert_array_equal(image.values, values.reshape(2, 2, 5, 6))
    assert (image.wavelengths_nm.tolist(), image.pulse_energy.tolist()) == (
        [850, 750],
        [[1, 2], [3, 4]],
    )
    assert (image.times_s.tolist(), image.y_mm.tolist()) == ([0, 0.5], [2, 3])
    refused(
        write(path, values[:3], PerFrameFunctionalGroupsSequence=own[:3], **keys), "whole sweeps"
    )

    light = [dataset(ExcitationWavelength=nm) for nm in (800.0, 900.0)]
    assert (
        read(write(path, values, ExcitationWavelengthSequence=light[:1], **keys)).wavelengths_nm
        == 800
    )
    assert (
        read(write(path, values, ExcitationWavelengthSequence=light, **keys)).wavelengths_nm is None
    )


STAMPS = ["20240229235959.96", "20240301000000", "20240301000000.04"]


@pytest.mark.parametrize(
    "keys",
    [
        {"FrameTime": 40},
        {"FrameTimeVector": [0, 40, 40]},
        {
            "PerFrameFunctionalGroupsSequence": groups(
                FrameContentSequence={"FrameAcquisitionDateTime": STAMPS}
            )
        },
    ],
)
def test_a_loop_has_its_times(path, keys):
    assert read(write(path, LOOP, **keys)).times_s == pytest.approx([0, 0.04, 0.08], abs=1e-5)


def test_slices_lie_along_the_normal_of_their_plane(path):
    own = groups(
        PlanePositionSequence={"ImagePositionPatient": [[9, y, 4] for y in (1, 3, 5)]},
        PlaneOrientationSequence={"ImageOrientationPatient": [[1, 0, 0, 0, 0, -1]] * 3},
    )
    assert read(write(path, LOOP, PerFrameFunctionalGroupsSequence=own)).y_mm.tolist() == [1, 3, 5]
    assert read(write(path, LOOP, SpacingBetweenSlices=2)).y_mm.tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("sequence", "key", "values", "cause"),
    [
        (
            "ImageDataTypeSequence",
            "DataType",
            ["TISSUE_INTENSITY", "FLOW_POWER"],
            "different quantities",
        ),
        ("PixelMeasuresSequence", "PixelSpacing", [[1, 1], [2, 2]], "differ in pixel size"),
    ],
)
def test_frames_that_do_not_belong_together_are_refused(path, sequence, key, values, cause):
    own = groups(**{sequence: {key: values}})
    refused(write(path, LOOP[:2], PerFrameFunctionalGroupsSequence=own), cause)


def test_oblong_pixels_need_two_sizes(path):
    refused(write(path, PixelAspectRatio=[4, 3]), r"not square.*\[z, x\]", pixel_mm=0.1)


def test_a_file_without_an_image(path):
    path.write_text("not a scan")
    refused(path, "no DICOM image")
