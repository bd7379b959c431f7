"""Grey pictures that were saved in colour."""

import numpy as np

from pacore import Array, Metadata, note

_LUMA_PER_MILLE = (299, 587, 114)
_ANNOTATED_SHARE = 0.05
#: A palette picture that uses more entries than this is a photograph, not a map of classes.
_MOST_CLASSES = 32
#: As shares of full scale: the strongest tint, and how far rounding and JPEG stray from it.
_TINT, _STRAY = 0.2, 0.03
_DARK = 0.25
_SAMPLED_PIXELS = 100_000


def luma(rgb: Array) -> Array:
    """The brightness of unsigned `[..., channel]`. A grey pixel keeps its value exactly."""
    total = np.full(rgb.shape[:-1], 500, np.uint32)
    for channel, weight in enumerate(_LUMA_PER_MILLE):
        total += rgb[..., channel] * np.uint32(weight)
    return (total // 1000).astype(rgb.dtype)


def has_bands(known: Metadata) -> bool:
    return known.wavelengths_nm is not None and np.size(known.wavelengths_nm) > 1


def as_grey(rgb: Array, given: Metadata) -> Array | None:
    """The one band of a grey picture, which may be tinted or bear a few coloured marks.

    None if it is in colour. The user's `wavelengths_nm` or `kind` settles the question.
    """
    if has_bands(given):
        return None
    red, green, blue = (rgb[..., channel] for channel in range(3))
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return np.ascontiguousarray(red)
    if given.kind == "grey" or given.wavelengths_nm is not None:
        return luma(rgb)
    # Only a picture for display is tinted: 16 bits, or bands that the user names, are measured.
    if rgb.dtype != np.uint8 or "wavelength" in (given.axes or ()) or not _has_one_scale(rgb):
        return None
    note("A grey picture is tinted or bears coloured marks, and only its brightness was read.")
    return luma(rgb)


def _has_one_scale(rgb: Array) -> bool:
    """Whether the colours are faint, and follow from the brightness: they then add nothing."""
    pixels = rgb.reshape(-1, rgb.shape[-1])[:, :3]
    if len(pixels) > _SAMPLED_PIXELS:
        pixels = pixels[np.random.default_rng(0).integers(len(pixels), size=_SAMPLED_PIXELS)]
    shares = pixels / 255
    brightness = shares @ _LUMA_PER_MILLE / 1000
    levels, tints = np.round(255 * brightness).astype(int), shares - brightness[:, None]
    # A tinted scale still starts at black. A picture that is pale throughout is a faint stain.
    on_scale = np.ptp(shares, axis=1) <= (_TINT if np.percentile(brightness, 1) < _DARK else 0)
    counts = np.bincount(levels, on_scale).clip(1)
    for tint in tints.T:
        usual = np.bincount(levels, tint * on_scale) / counts
        on_scale = on_scale & (np.abs(tint - usual[levels]) <= _STRAY)
        counts = np.bincount(levels, on_scale).clip(1)
    # A plain background and frame say nothing: a stain on white is no grey picture.
    shaded = np.sort(np.bincount(levels, on_scale))[:-2].sum()
    return bool(shaded and np.count_nonzero(~on_scale) <= _ANNOTATED_SHARE * shaded)


def through_palette(indices: Array, palette: Array, given: Metadata) -> Array:
    """What `[entry, rgb]` shows, as grey or `[z, x, rgb]`. A map of classes keeps its indices."""
    used = np.flatnonzero(np.bincount(indices.ravel()))
    if used[-1] >= len(palette) or (len(used) <= _MOST_CLASSES and given.kind != "grey"):
        return indices
    shown: Array = palette[indices]
    grey = as_grey(shown, given)
    return shown if grey is None else grey
