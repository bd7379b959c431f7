"""PNG, JPEG and BMP pictures."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan
from pacore_plugins.readers import colour, storage

_GREY_TYPES = {"L": np.uint8, "I;16": np.uint16}


@attrs.frozen(kw_only=True)
class Picture(Reader):
    """A PNG (8 or 16 bits), JPEG or BMP picture.

    Grey that was saved as colour becomes one band, a palette picture of classes keeps its indices,
    and transparency is dropped. One band of 8 bits is taken as display grey: set `kind` if it
    holds linear values. The pixel size comes from `pixel_mm`, never from the file's dots per inch.
    """

    suffixes = (".png", ".jpg", ".jpeg", ".bmp")

    def __call__(self, path: Path, given: Metadata) -> Scan:
        values: storage.Stored
        with _opened(path) as picture:
            storage.require_room(
                (picture.height, picture.width, len(picture.getbands())), np.uint16
            )
            if picture.format == "PNG" and (dtype := _GREY_TYPES.get(picture.mode)):
                picture.verify()
                values = storage.decoded(picture.size[::-1], dtype, lambda: _load(path))
            else:  # Only the pixels can tell how many bands there are.
                values = _pixels(path, picture)
        is_grey = len(values.shape) == 2 and values.dtype == np.uint8
        metadata = Metadata(
            axes=("z", "x") if len(values.shape) == 2 else ("z", "x", "wavelength"),
            kind="grey" if is_grey else None,
        )
        return Scan(values=values, metadata=metadata)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            # Pillow would otherwise go by the content alone, and knows formats that run programs.
            picture = Image.open(path, formats=("PNG", "JPEG", "BMP"))
        with picture:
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
    if picture.mode == "1":  # Pillow stores true as 255, which is no sound boolean.
        return np.array(picture.convert("L")) > 0
    if picture.mode == "P":
        indices = np.array(picture)
        grey = colour.through_palette(indices, np.uint8(picture.getpalette()).reshape(-1, 3))
        return indices if grey is None else grey
    if picture.format == "PNG" and len(picture.getbands()) > 1 and ";16" in picture.tile[0].args:
        from imagecodecs import png_decode

        picture.verify()
        values = np.asarray(png_decode(path.read_bytes()))  # Pillow would keep only 8 of the bits.
    else:
        values = np.array(picture.convert("RGB") if picture.mode == "CMYK" else picture)
    if values.ndim == 2:
        return values
    if values.shape[2] == 2:
        return values[..., 0]
    grey = colour.as_grey(values)
    return values[..., :3] if grey is None else grey
