import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from scipy.ndimage import gaussian_filter

import pacore
from tests.plugins.readers.helpers import (
    counting,
    cube,
    cut,
    open_files,
    read,
    read_silently,
    refused,
)

GREY = counting(30, 40, dtype=np.uint8)


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [*((".png", mode) for mode in ("L", "LA", "RGB", "RGBA", "P")), (".BMP", "L"), (".bmp", "RGB")],
)
def test_grey_is_one_band_however_it_was_saved(tmp_path, suffix, mode):
    PIL.Image.fromarray(GREY).convert(mode).save(tmp_path / f"a{suffix}", dpi=(96, 96))
    image = read_silently(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(image.values, GREY[None, None], strict=True)
    assert (image.kind, image.grid) == ("grey", None)
    assert read(tmp_path / f"a{suffix}", kind="envelope").kind == "envelope"
    assert not open_files(tmp_path)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_jpeg(tmp_path, mode):
    PIL.Image.fromarray(GREY).convert(mode).save(tmp_path / "a.jpg", quality=100)
    np.testing.assert_allclose(read(tmp_path / "a.jpg").values, GREY[None, None] * 1.0, atol=2)


@pytest.mark.parametrize("bands", [1, 2, 3, 4])
def test_sixteen_bits_are_all_kept(tmp_path, bands):
    values = counting(30, 40, bands) * 260 + 1
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values.squeeze()))
    image = read(tmp_path / "a.png")
    np.testing.assert_array_equal(cube(image), values[..., : 1 if bands < 3 else 3], strict=True)
    assert image.kind == "raw"


@pytest.mark.parametrize("palette", [counting(20, 3), np.repeat(255 - counting(20, 1), 3, axis=1)])
def test_a_palette_of_classes_keeps_its_indices(tmp_path, palette):
    labels = np.uint8([[0, 1, 10], [14, 14, 1]])
    picture = PIL.Image.fromarray(labels)
    picture.putpalette(palette.astype(np.uint8).tobytes())
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path / "a.png", axes=["z", "x"]).values[0, 0], labels)


def test_a_photograph_with_a_shuffled_grey_palette_is_not_scrambled(tmp_path):
    palette = np.random.default_rng(0).permutation(256).astype(np.uint8)
    picture = PIL.Image.fromarray(np.argsort(palette).astype(np.uint8)[GREY])
    picture.putpalette(np.repeat(palette, 3).tobytes())
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path / "a.png").values[0, 0], GREY)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_a_tint_is_no_colour_but_a_pale_stain_is(tmp_path, name):
    rng = np.random.default_rng(0)
    grey = gaussian_filter(rng.uniform(-200, 440, (64, 64)), 1.5).clip(10, 220)
    tinted = grey[..., None] * [0.95, 1.0, 1.1]
    PIL.Image.fromarray(np.uint8(tinted.round())).save(tmp_path / name)
    image = read(tmp_path / name)
    assert (image.values.shape[1], image.kind) == (1, "grey")
    assert np.abs(image.values[0, 0] - tinted @ [0.299, 0.587, 0.114]).mean() < 3
    assert read(tmp_path / name, wavelengths_nm=[620, 540, 460]).values.shape[1] == 3
    PIL.Image.fromarray(np.uint8(255 - tinted / 2)).save(tmp_path / name)
    assert read(tmp_path / name).values.shape[1] == 3
    tinted[:20, :, 0] += 20
    PIL.Image.fromarray(np.uint8(tinted.round())).save(tmp_path / name)
    assert read(tmp_path / name).values.shape[1] == 3
    assert read(tmp_path / name, kind="grey").values.shape[1] == 1


def test_the_published_breast_pictures(real_data):
    for case in (1, 2, 3):
        image = read(real_data / f"files/breast/case00{case}.png")
        assert (image.values.shape[1], image.kind) == (1, "grey")
    values = read(real_data / "files/breast/case001.png").values
    assert (values.shape[2:], values.sum()) == ((537, 485), pytest.approx(27.88e6, rel=1e-3))


def test_a_photograph_with_a_colour_palette_shows_its_colours(tmp_path):
    rgb = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    picture = PIL.Image.fromarray(rgb).quantize(200)
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(cube(read(tmp_path / "a.png")), picture.convert("RGB"))


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_a_picture_is_turned_as_viewers_turn_it(tmp_path, name, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    PIL.Image.fromarray(GREY).save(tmp_path / name, exif=exif)
    with PIL.Image.open(tmp_path / name) as picture:
        shown = PIL.ImageOps.exif_transpose(picture)
    np.testing.assert_array_equal(read(tmp_path / name).values[0, 0], shown)


def test_what_cannot_be_seen_is_blank_and_an_animation_is_refused(tmp_path):
    picture = PIL.Image.fromarray(np.dstack([GREY, np.uint8(255) * (GREY > 99)]))
    picture.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path / "a.png").values[0, 0], GREY * (GREY > 99))
    picture.save(tmp_path / "a.png", save_all=True, append_images=[picture.rotate(180)])
    refused(tmp_path / "a.png", "animated")


def test_a_mask_of_one_bit(tmp_path):
    PIL.Image.fromarray(GREY > 99).save(tmp_path / "a.png")
    values = read(tmp_path / "a.png").values[0, 0]
    np.testing.assert_array_equal(values.view(np.uint8), GREY > 99)


def test_calipers_do_not_make_a_colour_picture_but_a_stain_does(tmp_path):
    for grey, bands in ((GREY, 1), (np.full_like(GREY, 244), 3)):
        rgb = np.dstack([grey] * 3)
        rgb[3, :9] = (255, 255, 0)
        PIL.Image.fromarray(rgb).save(tmp_path / "a.png")
        image = read(tmp_path / "a.png")
        assert image.values.shape[1] == bands
        np.testing.assert_array_equal(image.values[0, 0, 4:], grey[4:])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_cut_off_picture_is_found_on_opening(tmp_path, name, mode):
    noise = np.random.default_rng(0).integers(256, size=(90, 80), dtype=np.uint8)
    PIL.Image.fromarray(noise).convert(mode).save(tmp_path / name)
    with pytest.raises(pacore.InputError, match="cut off"):
        pacore.create("picture")(cut(tmp_path / name), pacore.Metadata())


def test_other_content_and_a_vast_header(tmp_path):
    path = tmp_path / "a.png"
    PIL.Image.fromarray(GREY).save(path, format="EPS")
    refused(path, "not a PNG")
    content = bytearray(imagecodecs.png_encode(GREY))
    content[16:24] = struct.pack(">II", 10**6, 10**6)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    refused(path, "too large")
