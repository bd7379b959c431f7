import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile

import pacore
from pacore_plugins.readers import tiff_storage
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

BANDS = counting(5, 40, 36)
NM = [450, 500, 550, 600, 650]
GREY = counting(40, 36, dtype=np.uint8)


def pages(**options):
    return lambda path: tifffile.imwrite(path, BANDS, photometric="minisblack", **options)


def samples(**options):
    return lambda path: tifffile.imwrite(
        path, BANDS.transpose(1, 2, 0), photometric="minisblack", planarconfig="contig", **options
    )


def appended(path):
    for band in BANDS:
        tifffile.imwrite(path, band, append=True)


def by_pillow(path):
    first, *others = map(PIL.Image.fromarray, BANDS)
    first.save(path, save_all=True, append_images=others)


WRITERS = {
    "pages": pages(),
    "bare pages": pages(metadata=None),
    "big-endian": pages(byteorder=">", bigtiff=True),
    "lzw pages": pages(compression="lzw", rowsperstrip=7),
    "planes": pages(planarconfig="separate", compression="zlib", rowsperstrip=16),
    "imagej": pages(imagej=True),
    "ome": pages(ome=True, metadata={"axes": "CYX"}),
    "samples": samples(),
    "tiled samples": samples(compression="zlib", tile=(16, 16)),
    "appended": appended,
    "pillow": by_pillow,
}
every_writer = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@every_writer
def test_every_layout_gives_the_same_cube(path, write):
    write(path)
    for image in (read(path), read_silently(path, wavelengths_nm=NM)):
        np.testing.assert_array_equal(image.values[0], BANDS, strict=True)
        assert (image.kind, image.grid) == ("raw", None)
    assert not open_files(path.parent)


@every_writer
def test_a_large_stack_is_read_in_parts(path, write, monkeypatch):
    monkeypatch.setattr(tiff_storage, "WHOLE_BYTES", 0)
    write(path)
    found = scan("tiff", path)
    stored = BANDS if found.metadata.axes[0] == "wavelength" else BANDS.transpose(1, 2, 0)
    for index in (np.s_[:, :, :], np.s_[1:20, 15:33, 2:19], np.s_[3:, 1::3, 4:]):
        np.testing.assert_array_equal(found.values[index], stored[index])


@every_writer
@pytest.mark.parametrize("keep", [0.3, 0.9])
def test_a_cut_off_file_never_passes_for_a_shorter_stack(path, write, keep):
    write(path)
    with pytest.raises(pacore.InputError, match=r"cut off.*missing"):
        scan("tiff", cut(path, keep))


@pytest.mark.parametrize("name", ["pages", "big-endian", "imagej", "ome", "samples"])
def test_contiguous_pixels_can_be_mapped(path, name):
    WRITERS[name](path)
    assert isinstance(scan("tiff", path).values.mapped(), np.memmap)


def test_unexplained_pages_are_bands_unless_the_user_knows_better(path):
    pages()(path)
    with pytest.warns(match="5 pages.*bands"):
        pacore.read(path)
    assert read_silently(path, axes=["frame", "z", "x"]).values.shape == (5, 1, 40, 36)
    assert read_silently(path, wavelengths_nm=800).values.shape == (5, 1, 40, 36)
    tifffile.imwrite(path, BANDS.transpose(1, 2, 0))
    np.testing.assert_array_equal(read(path, wavelengths_nm=NM).values[0], BANDS)


def test_channel_data(path):
    tifffile.imwrite(path, GREY)
    keys = {"sampling_rate_hz": 4e7, "pitch_mm": 0.3}
    refused(path, "ambiguous", **keys)
    np.testing.assert_array_equal(read(path, axes=["time", "element"], **keys).values[0, 0], GREY.T)


def test_ome_metadata_and_several_axes_of_frames(path):
    values = counting(2, 5, 3, 8, 6)
    metadata = {
        "axes": "TCZYX",
        "PhysicalSizeX": 2,
        "PhysicalSizeY": 500,
        "PhysicalSizeYUnit": "nm",
    }
    metadata["Channel"] = {"EmissionWavelength": NM}
    tifffile.imwrite(path, values, ome=True, photometric="minisblack", metadata=metadata)
    image = read_silently(path, select_nm=[500, 550])
    wanted = values.transpose(0, 2, 1, 3, 4).reshape(6, 5, 8, 6)[:, 1:3]
    np.testing.assert_array_equal(image.values, wanted)
    assert image.grid.pixel_mm == pytest.approx((0.0005, 0.002))


def test_ome_planes_in_other_files_are_not_read(path):
    tifffile.imwrite(path.with_name("b.tif"), BANDS[1])
    description = (
        '<?xml version="1.0"?><OME UUID="urn:uuid:1"><Image ID="Image:0"><Pixels '
        'DimensionOrder="XYCZT" Type="uint16" SizeX="36" SizeY="40" SizeC="2" SizeZ="1" SizeT="1">'
        '<TiffData FirstC="0" PlaneCount="1"/><TiffData FirstC="1" PlaneCount="1">'
        '<UUID FileName="b.tif">urn:uuid:2</UUID></TiffData></Pixels></Image></OME>'
    )
    tifffile.imwrite(path, BANDS[0], description=description, metadata=None)
    with pytest.warns(match="Only its own"):
        np.testing.assert_array_equal(pacore.read(path).values[0], BANDS[:1])


def test_imagej_metadata(path):
    metadata = {"axes": "ZYX", "unit": "micron", "Labels": [f"scan_{nm}nm.tif" for nm in NM]}
    pages(imagej=True, resolution=(0.5, 0.25), metadata=metadata)(path)
    image = read_silently(path)
    assert image.wavelengths_nm.tolist() == NM
    assert image.grid.pixel_mm == pytest.approx((0.004, 0.002))
    pages(imagej=True, metadata={"axes": "TYX"})(path)
    assert read_silently(path).values.shape == (5, 1, 40, 36)


@pytest.mark.parametrize(
    ("text", "wavelengths_nm"), [("{nm}", NM), ("{nm} Nanometers", NM), ("Band {band}", None)]
)
def test_gdal_band_descriptions(path, text, wavelengths_nm):
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{band}">{text.format(nm=nm, band=band)}</Item>'
        for band, nm in enumerate(NM)
    )
    tags = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>"), (42113, "s", 0, "65535")]
    samples(extratags=tags)(path)
    image = read_silently(path)
    assert (image.wavelengths_nm, image.no_data) == (pytest.approx(wavelengths_nm), 65535)


@pytest.mark.parametrize(
    ("dots", "unit", "pixel_mm"),
    [(72, "inch", None), (96, "inch", None), (37.8, "centimeter", None), (100, "centimeter", 0.1)],
)
def test_a_screens_resolution_is_no_pixel_size(path, dots, unit, pixel_mm):
    tifffile.imwrite(path, GREY, resolution=(dots, dots), resolutionunit=unit)
    grid = read(path).grid
    assert (grid and grid.pixel_mm[0]) == pytest.approx(pixel_mm)


@pytest.mark.parametrize("whole_bytes", [0, 10**6])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P", "YCbCr", "CMYK"])
def test_a_grey_picture_is_one_band_of_grey(path, mode, whole_bytes, monkeypatch):
    monkeypatch.setattr(tiff_storage, "WHOLE_BYTES", whole_bytes)
    PIL.Image.fromarray(GREY).convert(mode).save(path)
    image = read(path)
    np.testing.assert_array_equal(image.values, GREY[None, None])
    assert image.kind == "grey"


@pytest.mark.parametrize(
    ("stored", "options", "shown"),
    [
        (255 - GREY, {"photometric": "miniswhite"}, GREY),
        (4095 - BANDS[0], {"photometric": "miniswhite", "bitspersample": 12}, BANDS[0]),
        (BANDS[0], {"photometric": "miniswhite", "description": "ImageJ=1.53t\n"}, BANDS[0]),
        (GREY > 9, {}, GREY > 9),
        (np.stack([GREY] * 3), {"photometric": "rgb", "planarconfig": "separate"}, GREY),
        (np.dstack([BANDS[0]] * 3), {"photometric": "rgb"}, BANDS[0]),
    ],
)
def test_bright_is_high_and_grey_is_one_band(path, stored, options, shown):
    tifffile.imwrite(path, stored, **options)
    np.testing.assert_array_equal(read(path).values, shown[None, None], strict=True)


def test_colours_become_red_green_and_blue(path):
    rgb = np.random.default_rng(0).integers(256, size=(9, 8, 3), dtype=np.uint8)
    for mode in ("RGBA", "YCbCr", "CMYK"):
        PIL.Image.fromarray(rgb).convert(mode).save(path)
        np.testing.assert_allclose(cube(read(path)), rgb * 1.0, atol=3)
    tifffile.imwrite(path, rgb, photometric="cielab")
    refused(path, "CIELAB.*not read")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_image_is_turned_upright(path, orientation):
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(path, GREY, extratags=tags, resolution=(50, 25), resolutionunit="centimeter")
    stored = PIL.Image.fromarray(GREY)
    stored.getexif()[274] = orientation
    image = read(path)
    np.testing.assert_array_equal(image.values[0, 0], PIL.ImageOps.exif_transpose(stored))
    assert image.grid.pixel_mm == pytest.approx((0.4, 0.2) if orientation < 5 else (0.2, 0.4))


@pytest.mark.parametrize(
    ("described", "function"),
    [
        ({"cf": 0, "c0": -32768, "c1": 1}, lambda x: x - 32768),
        (
            {"cf": 1, "c0": -9, "c1": 0, "c2": 0.5, "zeroclip": "true"},
            lambda x: (x * x / 2 - 9).clip(0),
        ),
        ({"cf": 4, "c0": 2, "c1": 0.01}, lambda x: 2 * np.exp(x / 100)),
    ],
)
def test_imagejs_calibration_is_applied(path, described, function):
    pages(imagej=True, metadata={"axes": "CYX", "vunit": "Pa", **described})(path)
    np.testing.assert_allclose(read(path).values[0], function(BANDS * 1.0), rtol=1e-6)
    pages(imagej=True, metadata={**described, "cf": 22})(path)
    refused(path, "calibration.*32-bit")


def test_gdals_scale_and_offset_are_applied(path):
    items = '<Item name="SCALE" sample="1">0.5</Item><Item name="OFFSET" sample="4">-7</Item>'
    samples(
        extratags=[(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>"), (42113, "s", 0, "9")]
    )(path)
    stored, image = BANDS.transpose(1, 2, 0), read(path)
    wanted = np.where(stored == 9, np.nan, stored * [1, 0.5, 1, 1, 1] + [0, 0, 0, 0, -7])
    np.testing.assert_array_equal(cube(image), wanted)
    assert image.no_data is None


def test_times_and_slices_come_from_imagej_and_ome(path):
    values = counting(2, 3, 8, 6)
    imagej = {"unit": "mm", "spacing": 0.5, "finterval": 250, "tunit": "ms"}
    planes = {"DeltaT": [9, 9.1, 9.2, 9.25, 9.3, 9.4], "ExposureTime": [0.02] * 6}
    for dialect, described in (
        ("imagej", imagej),
        ("ome", {"PhysicalSizeZ": 500, "TimeIncrement": 0.25}),
        ("ome", {"PhysicalSizeZ": 500, "Plane": planes}),
    ):
        metadata = {"axes": "TZYX", **described}
        tifffile.imwrite(
            path, values, photometric="minisblack", metadata=metadata, **{dialect: True}
        )
        image = read_silently(path)
        np.testing.assert_array_equal(image.values, values.reshape(6, 1, 8, 6))
        assert image.times_s == pytest.approx([0, 0, 0, 0.25, 0.25, 0.25])
        assert image.y_mm == pytest.approx([0, 0.5, 1] * 2)
    assert image.exposure_ms == pytest.approx([20])
    pages(imagej=True, metadata={"axes": "ZYX", "finterval": 2})(path)
    assert read_silently(path).times_s.tolist() == [0, 2, 4, 6, 8]


def test_one_of_several_images_must_be_named(path):
    with tifffile.TiffWriter(path, ome=True) as file:
        for number, band in enumerate(BANDS[:2], 1):
            file.write(band, metadata={"PhysicalSizeX": number, "PhysicalSizeY": number})
    refused(path, "image1.*image2.*variable")
    image = read(path, variable="image2")
    np.testing.assert_array_equal(image.values[0, 0], BANDS[1])
    assert image.grid.pixel_mm == pytest.approx((0.002, 0.002))


def test_four_bands_that_the_file_calls_rgba_stay_four(path):
    tifffile.imwrite(path, counting(8, 6, 4, dtype=np.uint8), photometric="rgb")
    assert read(path).values.shape == (1, 4, 8, 6)


def test_a_thumbnail_is_not_the_image(path):
    with tifffile.TiffWriter(path) as file:
        file.write(GREY[::4, ::4], subfiletype=1)
        file.write(BANDS[0])
    np.testing.assert_array_equal(read_silently(path).values[0, 0], BANDS[0])


def test_a_header_that_claims_terabytes(path):
    tifffile.imwrite(path, BANDS[0], compression="zlib", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(4_000_000)
    refused(path, "GB of memory")


def test_the_drill_core(real_data):
    facts = expected(real_data)["drill-core"]
    assert len(facts["files"]) == 4
    for name, stored in facts["files"].items():
        image = read_silently(real_data / "hyperspectral/drill-core" / name)
        assert_stored_values(image, stored)
        assert image.wavelengths_nm.tolist() == facts["wavelengths_nm"]


def test_the_confocal_stack(real_data):
    image = read_silently(next(real_data.glob("hyperspectral/confocal-5dyes/*.lsm")))
    assert_stored_values(image, expected(real_data)["confocal-5dyes"])
    assert image.wavelengths_nm == pytest.approx(422.8088 + 10 * np.arange(28))
    assert image.grid.pixel_mm == pytest.approx((0.1318e-3, 0.1318e-3), rel=1e-3)
