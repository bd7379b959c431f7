"""PNG, JPEG and BMP pictures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan
from pacore_plugins.readers import colour, masks, storage

_GREY_TYPES = {"L": np.uint8, "I;16": np.uint16}
_ORIENTATION = 274


@attrs.frozen(kw_only=True)
class Picture(Reader):
    """A PNG (8 or 16 bits), JPEG or BMP picture, turned upright.

    Grey that was saved as colour becomes one band, even if it is faintly tinted, and a palette
    picture of classes keeps its indices. Fully transparent pixels are 0. One band of 8 bits is
    taken as display grey: set `kind` if it holds linear values. The pixel size comes from
    `pixel_mm`, never from the file's dots per inch.
    """

    suffixes = (".png", ".jpg", ".jpeg", ".bmp")

    def __call__(self, path: Path, given: Metadata) -> Scan:
        values: storage.Stored
        with _opened(path) as picture:
            dtype = _GREY_TYPES.get(picture.mode)
            if picture.format == "PNG" and dtype and "exif" not in picture.info:
                picture.verify()
                values = storage.decoded(picture.size[::-1], dtype, lambda: _load(path))
            else:  # Only the pixels can tell how many bands there are.
                values = _bands(path, picture, given)
        is_grey = len(values.shape) == 2 and values.dtype == np.uint8
        metadata = Metadata(
            axes=("z", "x") if len(values.shape) == 2 else ("z", "x", "wavelength"),
            kind="grey" if is_grey else None,
        )
        return Scan(values=values, metadata=metadata)

    def labels(self, path: Path, given: Metadata, scan: Path | None) -> Scan:
        """The picture as a label image."""
        with _opened(path) as picture:
            pixels = _pixels(path, picture)
            if picture.mode == "P":
                return masks.indexed(pixels, _palette(picture))
            return masks.painted(pixels, lossy=picture.format in ("JPEG", "MPO"))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    with storage.parsed_by("PIL", "imagecodecs"):
        try:
            with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
                # Pillow would otherwise go by the content, and knows formats that run programs.
                picture = Image.open(path, formats=("PNG", "JPEG", "BMP"))
            with picture:
                bands = len(picture.getbands())
                storage.require_room((picture.height, picture.width, bands), np.uint16)
                if picture.format == "PNG" and getattr(picture, "is_animated", False):
                    raise InputError("is an animated PNG. Save its frames as a TIFF stack.")
                yield picture
        except Image.DecompressionBombError as error:
            raise InputError(
                f"is too large ({error}). Save it as a TIFF, which has no limit."
            ) from None
        except UnidentifiedImageError:
            raise InputError("is not a PNG, JPEG or BMP picture. Export it again.") from None
        except (OSError, SyntaxError) as error:
            if "truncated" not in str(error).lower():
                raise
            raise InputError("is cut off: its last rows are missing. Copy it again.") from None


def _load(path: Path) -> Array:
    with _opened(path) as picture:
        return _pixels(path, picture)


def _pixels(path: Path, picture: Any) -> Array:
    """As they are stored, but upright: `[z, x]` or `[z, x, channel]`."""
    exif = picture.getexif() if "exif" in picture.info else {}
    if picture.mode == "1":  # Pillow stores true as 255, which is no sound boolean.
        values = np.array(picture.convert("L")) > 0
    elif (
        picture.format == "PNG"
        and len(picture.getbands()) > 1
        and any(";16" in tile.args for tile in picture.tile)
    ):
        from imagecodecs import png_decode

        picture.verify()
        values = np.asarray(png_decode(path.read_bytes()))  # Pillow would keep only 8 of the bits.
    else:
        values = np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
    return storage.upright(values, exif.get(_ORIENTATION), 0)[()]


def _palette(picture: Any) -> Array:
    return np.array(picture.getpalette() or (), np.uint8).reshape(-1, 3)


def _bands(path: Path, picture: Any, given: Metadata) -> Array:
    values = _pixels(path, picture)
    if picture.mode == "P":
        return colour.through_palette(values, _palette(picture), given)
    if values.ndim == 2:
        return values
    if values.shape[2] in (2, 4):
        values, alpha = values[..., :-1], values[..., -1:]
        if alpha.any() and not alpha.all():  # An alpha of 0 throughout was never filled in.
            values = values * (alpha > 0)
    grey = values[..., 0] if values.shape[2] == 1 else colour.as_grey(values, given)
    return values if grey is None else grey
