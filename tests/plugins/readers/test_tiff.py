import numpy as np
import PIL.Image
import pytest
import tifffile

import pacore
from pacore_plugins.readers import tiff_storage
from tests.plugins.readers.helpers import (
    assert_stored_values,
    counting,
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
def test_contiguous_pixels_are_mapped(path, name):
    WRITERS[name](path)
    assert isinstance(scan("tiff", path).values, np.memmap)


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


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_a_grey_picture_is_one_band_of_grey(path, mode):
    PIL.Image.fromarray(GREY).convert(mode).save(path)
    image = read(path)
    np.testing.assert_array_equal(image.values, GREY[None, None])
    assert image.kind == "grey"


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
