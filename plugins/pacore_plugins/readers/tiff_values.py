"""From the numbers that a TIFF file stores to the values that they stand for."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pacore import Array, InputError, Metadata
from pacore_plugins.readers import colour, storage, tiff_metadata, tiff_storage

WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, PALETTE, MASK, CMYK, YCBCR = range(7)
_LINEAR_RAW = 34892
_ALPHAS = (1, 2)
_JPEG = (6, 7, 33007, 34892)
_UNCALIBRATED_OD = 21
#: ImageJ's calibration functions, by their number in the file. The first four are polynomials.
_FUNCTIONS: dict[int, Callable[..., Array]] = {
    **dict.fromkeys(range(4), lambda x, *terms: np.polyval(terms[::-1], x)),
    4: lambda x, a, b, *_: a * np.exp(b * x),
    5: lambda x, a, b, *_: a * x**b,
    6: lambda x, a, b, *_: a * np.log(b * x),
    7: lambda x, a, b, c, d, *_: d + (a - d) / (1 + (x / c) ** b),
    9: lambda x, a, b, c, *_: a + b * np.log(x - c),
    11: lambda x, a, b, c, *_: a * np.exp(-b * x) + c,
    12: lambda x, a, b, c, d, *_: a + (b - a) * np.exp(-((x - c) ** 2) / (2 * d**2)),
    13: lambda x, a, b, c, *_: a * (1 - np.exp(-b * x)) + c,
}


def is_lossy(page: Any) -> bool:
    return page.compression in _JPEG


def upright(values: storage.Stored, letters: str, page: Any) -> storage.Stored:
    if "YX" not in letters:
        return values
    return storage.upright(values, page.tags.valueof("Orientation"), letters.index("YX"))


def in_rgb(values: storage.Stored, letters: str, page: Any) -> tuple[storage.Stored, str]:
    """Any picture in colour as `[..., rgb]` or `[..., rgba]`; all else as it is."""
    model = page.photometric
    if model in (WHITE_IS_ZERO, BLACK_IS_ZERO, PALETTE, MASK, _LINEAR_RAW):
        return values, letters
    samples = values.shape[letters.index("S")] if "S" in letters else 1
    is_plain = model == RGB or (model == YCBCR and is_lossy(page) and page.planarconfig == 1)
    if not is_plain and ((model, samples) not in ((YCBCR, 3), (CMYK, 4)) or values.dtype != "u1"):
        raise InputError(
            f"holds its colours as {getattr(model, 'name', model)} of {values.dtype}, which are "
            "not read. Export it as grey or RGB."
        )
    if "S" in letters[:-1]:
        order = sorted(range(len(letters)), key=lambda axis: letters[axis] == "S")
        values, letters = storage.transposed(values, order), letters.replace("S", "") + "S"
    if is_plain:
        return values, letters

    def read(index: storage.Index) -> Array:
        from PIL import Image

        stored = np.ascontiguousarray(values[(*index[:-1], slice(None))])
        mode, size = "CMYK" if model == CMYK else "YCbCr", (stored.size // samples, 1)
        rgb = np.array(Image.frombytes(mode, size, stored.tobytes()).convert("RGB"))
        return rgb.reshape(*stored.shape[:-1], 3)[..., index[-1]]

    return storage.Deferred((*values.shape[:-1], 3), values.dtype, read), letters


def as_shown(
    values: storage.Stored, letters: str, tiff: Any, page: Any, known: Metadata
) -> tuple[storage.Stored, str]:
    """Without transparency, calibrated, and with bright as the high value."""
    if "S" in letters and page.photometric in (WHITE_IS_ZERO, BLACK_IS_ZERO) and page.extrasamples:
        axis = letters.index("S")
        first = values.shape[axis] - len(page.extrasamples)
        alphas = [first + n for n, extra in enumerate(page.extrasamples) if extra in _ALPHAS]
        if alphas:
            values = storage.taken(values, axis, np.delete(np.arange(values.shape[axis]), alphas))
    if tiff.is_imagej and (table := _imagej_calibration(tiff, values.dtype)) is not None:
        lowest = np.iinfo(values.dtype).min
        return storage.converted(values, lambda stored: table[stored.astype(int) - lowest]), letters
    if (scaled := _gdal_scaled(values, letters, page, known)) is not None:
        return scaled, letters
    # One bit is a mask as it is. To ImageJ, an inverted grey scale is only for show.
    if page.photometric == WHITE_IS_ZERO and values.dtype != bool and not tiff.is_imagej:
        if values.dtype.kind not in "iu":
            raise InputError(
                "says that white is zero, and its floating values have no black to count from. "
                "Export it with black as zero."
            )
        top = 2**page.bitspersample - 1 if values.dtype.kind == "u" else -1
        return storage.converted(values, lambda stored: top - stored), letters
    return values, letters


def without_colour(
    values: storage.Stored, letters: str, page: Any, known: Metadata
) -> tuple[storage.Stored, str]:
    """Undo the ways in which a grey picture is saved in colour."""
    if values.dtype.kind != "u" or values.dtype.itemsize > 2:
        return values, letters
    is_palette = page.photometric == PALETTE and not page.is_imagej  # ImageJ's are only for show.
    is_rgb = page.photometric in (RGB, CMYK, YCBCR) and letters.endswith("S")
    if is_palette and page.colormap is not None and values.dtype == np.uint8:
        shown = colour.through_palette(values[()], (page.colormap.T >> 8).astype(np.uint8), known)
        return shown, letters + "S" * (shown.ndim - len(letters))
    if not is_rgb or values.shape[-1] not in (3, 4) or colour.has_bands(known):
        return values, letters
    # A large picture or a long loop is judged by evenly spread rows or frames.
    is_large = math.prod(values.shape) * values.dtype.itemsize > tiff_storage.WHOLE_BYTES
    sample = values[(slice(None, None, 1 + values.shape[0] // 8),)] if is_large else values[()]
    # Writers call any fourth band alpha. It is one if it only says what is shown.
    is_picture = np.isin(sample[..., 3:], (0, np.iinfo(values.dtype).max)).all()
    if is_picture or (sample[..., :3] == sample[..., :1]).all():
        if (grey := colour.as_grey(sample[..., :3], known)) is not None:
            shape = values.shape[:-1]
            lazily = storage.Deferred(shape, values.dtype, lambda part: colour.luma(values[part]))
            return lazily if is_large else grey, letters[:-1]
        if values.shape[-1] == 4:
            return storage.taken(values, len(letters) - 1, np.arange(3)), letters
    return values, letters


def _imagej_calibration(tiff: Any, dtype: np.dtype[Any]) -> Array | None:
    """The calibrated value of each stored one, from the lowest on."""
    described = tiff.imagej_metadata
    if "cf" not in described or dtype.kind not in "iu" or dtype.itemsize > 2:
        return None
    function = tiff_metadata.number(described["cf"], "cf")
    terms = [tiff_metadata.number(described.get(f"c{n}", 0), f"c{n}") for n in range(5)]
    stored = np.arange(256**dtype.itemsize, dtype=float)
    with np.errstate(all="ignore"):
        if function == _UNCALIBRATED_OD and dtype == np.uint8:
            darkness = stored if tiff.pages.first.photometric == WHITE_IS_ZERO else 255 - stored
            table = np.log10(255 / (255 - darkness))
        elif function in _FUNCTIONS and "c1" in described:
            table = _FUNCTIONS[int(function)](stored, *np.array(terms))
        else:
            raise InputError(
                f"its ImageJ calibration (function {function:g}) is not known. In ImageJ, convert "
                "it to 32-bit, which applies the calibration, and save it again."
            )
        table = table.astype(np.float32)
    table[~np.isfinite(table)] = np.nan
    return table.clip(0) if described.get("zeroclip") is True else table


def _gdal_scaled(
    values: storage.Stored, letters: str, page: Any, known: Metadata
) -> storage.Stored | None:
    if "GDAL_METADATA" not in page.tags:
        return None
    shape = [
        size if letter == "S" else 1 for letter, size in zip(letters, values.shape, strict=True)
    ]
    scales, offsets = np.ones(math.prod(shape)), np.zeros(math.prod(shape))
    for terms, name in ((scales, "scale"), (offsets, "offset")):
        for band, text in tiff_metadata.gdal_items(page, name).items():
            if band >= len(terms):
                raise InputError(
                    f"states a {name} for band {band + 1}, which it lacks. Export it again."
                )
            terms[band if band >= 0 else slice(None)] = tiff_metadata.number(text, name)
    if (scales == 1).all() and not offsets.any():
        return None
    return storage.calibrated(values, scales.reshape(shape), offsets.reshape(shape), known.no_data)
