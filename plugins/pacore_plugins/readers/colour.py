"""Grey pictures that were saved in colour."""

import numpy as np

from pacore import Array, note

_LUMA_PER_MILLE = (299, 587, 114)
_ANNOTATED_SHARE = 0.05
#: A palette picture that uses more entries than this is a photograph, not a map of classes.
_MOST_CLASSES = 32


def luma(rgb: Array) -> Array:
    """The brightness of unsigned `[..., channel]`. A grey pixel keeps its value exactly."""
    total = np.full(rgb.shape[:-1], 500, np.uint32)
    for channel, weight in enumerate(_LUMA_PER_MILLE):
        total += rgb[..., channel] * np.uint32(weight)
    return (total // 1000).astype(rgb.dtype)


def as_grey(rgb: Array) -> Array | None:
    """The one band of a grey picture, which may bear a few coloured marks. None if in colour."""
    red, green, blue = (rgb[..., channel] for channel in range(3))
    coloured = (red != green) | (red != blue)
    if not coloured.any():
        return np.ascontiguousarray(red)
    # A plain background and frame say nothing: a stain on white is no grey picture.
    shaded = np.sort(np.bincount(red[~coloured]))[:-2].sum()
    if np.count_nonzero(coloured) > _ANNOTATED_SHARE * shaded:
        return None
    note("A grey picture bears coloured marks, which were turned to grey.")
    return luma(rgb)


def through_palette(indices: Array, palette: Array) -> Array | None:
    """The grey picture that `[entry, rgb]` shows, or none if the indices themselves are meant."""
    used = np.flatnonzero(np.bincount(indices.ravel()))
    if len(used) <= _MOST_CLASSES or used[-1] >= len(palette):
        return None
    grey = as_grey(palette[indices])
    if grey is None:
        note("A picture with a colour palette was read as its indices, not as its colours.")
    return grey
