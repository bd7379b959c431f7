"""Label images, as drawing programs and public data sets save them."""

import numpy as np

from pacore import Array, InputError, Metadata, Scan
from pacore_plugins.readers import colour

#: Colours are numbered from here, above the greys.
_FIRST_COLOUR = 2**16
#: Blended edges make more shades than this.
_FEW_SHADES = 8
#: JPEG's ripples stay within a block, twice as wide for colour, and it keeps flat ones closely.
_BLOCK_PIXELS, _FLAT_LEVELS = 8, 6
#: Wider than a blurred edge.
_PATCH_PIXELS = 7
_BRIGHT = 64
_AXES = Metadata(axes=("z", "x"))


def indexed(indices: Array, palette: Array) -> Scan:
    """The classes of a palette picture are its indices."""
    # A program that shrinks a picture of two colours may put either first. Black stays unmarked.
    if indices.max() == 1 and palette[:1].any() and len(palette) > 1 and not palette[1].any():
        return painted(palette[indices], lossy=False)
    return Scan(values=indices, metadata=_AXES)


def painted(pixels: Array, *, lossy: bool) -> Scan:
    """The classes of `[z, x]` or `[z, x, channel]`: a grey by its number, a colour by its code.

    Black and transparent pixels are unmarked.
    """
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        is_opaque = pixels[..., -1] > pixels[..., -1].max() // 2
        pixels = pixels[..., :-1] * is_opaque[..., None]
        if not pixels.any() and not is_opaque.all():  # Black strokes on a clear layer.
            return Scan(values=is_opaque * np.uint8(255), metadata=_AXES)
    if pixels.ndim == 3 and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., 0]
    if pixels.ndim == 3 and pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    if pixels.dtype != np.uint8:
        return Scan(values=pixels, metadata=_AXES)

    numbers = _numbers(pixels)
    shades = _distinct(numbers)
    if len(shades) > (1 if lossy else _FEW_SHADES):
        if (sharp := _one_class(pixels)) is not None:
            numbers = _numbers(sharp)
            shades = _distinct(numbers)
        elif lossy or (pixels.ndim == 3 and 2 * len(_filling(numbers)) < len(shades)):
            raise InputError(
                f"as a label image it has {len(shades)} shades, which "
                f"{'lossy compression' if lossy else 'smoothing'} has blended, and it is not one "
                "bright class on black. Save the labels as PNG, with a flat colour for each class."
            )
    names = {n: f"#{n - _FIRST_COLOUR:06x}" for n in shades.tolist() if n >= _FIRST_COLOUR}
    return Scan(values=numbers, metadata=_AXES, class_names=names)


def _numbers(pixels: Array) -> Array:
    if pixels.ndim == 2:
        return pixels
    red, green, blue = np.moveaxis(pixels.astype(np.uint32), -1, 0)
    code = _FIRST_COLOUR + (red << 16 | green << 8 | blue)
    return np.asarray(np.where((red == green) & (red == blue), red, code))


def _distinct(numbers: Array) -> Array:
    """From where each run starts, which is far quicker on a large image."""
    flat = numbers.reshape(-1)
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))


def _filling(numbers: Array) -> Array:
    """The shades that fill a square of four pixels somewhere."""
    corner = numbers[:-1, :-1]
    fills = (
        (corner == numbers[1:, :-1]) & (corner == numbers[:-1, 1:]) & (corner == numbers[1:, 1:])
    )
    return np.unique(corner[fills])


def _one_class(pixels: Array) -> Array | None:
    """The sharp mask, if this is one bright colour on black with blurred or rippled edges."""
    from scipy.ndimage import maximum_filter, minimum_filter

    channels = np.atleast_3d(pixels)
    brightness = colour.luma(channels) if pixels.ndim == 3 else pixels
    if channels.max() < _BRIGHT or brightness.min() > brightness.max() / 4:
        return None
    paint = np.median(channels[brightness > brightness.max() / 2], axis=0).round()
    level = float(np.median(brightness[brightness > brightness.max() / 2]))
    inside = brightness > level / 2

    # Anything else that is flat, or that stands out from the ripples, is a second class.
    off_level = np.abs(brightness - level * inside)
    off_colour = np.abs(channels - paint * inside[..., None]).max(axis=2)
    width = 2 * _BLOCK_PIXELS * (1 if np.ptp(paint) <= _FLAT_LEVELS else 2) + 1
    near_an_edge = maximum_filter(inside, width) & maximum_filter(~inside, width)
    if (
        (off_level[~near_an_edge] > _FLAT_LEVELS).any()
        or minimum_filter(off_colour > 0.2 * paint.max(), _PATCH_PIXELS).any()
        or np.median(off_colour[inside]) > 0.2 * paint.max()
        or np.median(off_colour[~inside]) > _FLAT_LEVELS
    ):
        return None
    # The same colour must have the same name in every file, however it was rounded.
    usual = np.minimum(64 * np.round(paint / 64), 255)
    paint = np.where(np.abs(paint - usual) <= 2 * _FLAT_LEVELS, usual, paint)
    sharp: Array = (paint * inside[..., None]).astype(np.uint8)
    return sharp.reshape(pixels.shape)
