"""Tells a dim object from the streaks and haze that a reconstruction lays around a bright one."""

import numpy as np

from pacore import Array, Grid, Image, Mask

#: An object is so many times brighter than all that lies in a band above it and one below it.
_CONTRAST, _BAND_MM, _BAND_AWAY_MM = 2.0, (1.0, 6.0), 2.0
#: It has this share of the brightest at its depth, whose side lobes it could otherwise be.
_SIDE_LOBE = 0.15
#: It reaches so far from its peak, and down to this share of it.
_OBJECT_MM, _OBJECT_SHARE = 2.0, 0.35


def clear_of_artefacts(
    image: Image, mask: Mask | None, level_db: float, peaks: Array | None
) -> Array:
    """`[frame, z, x]`, for artefacts that stay under `level_db` of the maximum inside the mask.

    A volume has `peaks[wavelength]`. Nothing is known of an image that no beamformer here made.
    """
    clear = np.ones((len(image.values), *image.values.shape[2:]), bool)
    if image.grid is None or (image.noise_peak is None and image.noise_deviation is None):
        return clear
    for frame, values in enumerate(image.values):
        amplitudes = np.nan_to_num(np.fmax.reduce(np.abs(values), axis=0))
        inside = amplitudes if mask is None else amplitudes[mask.over(image)[frame]]
        peak = inside.max(initial=0) if peaks is None else peaks.max()
        clear[frame] = _clear(amplitudes, image.grid, peak * 10 ** (level_db / 20))
    return clear


def _clear(amplitudes: Array, grid: Grid, level: float) -> Array:
    """`[z, x]`: what is above the artefacts' `level` or enclosed by such pixels, or stands out.

    A streak runs on through the rows above or below, and a haze fills them. A vessel does neither,
    whether it crosses the plane or lies along the probe.
    """
    from scipy import ndimage

    pixel_mm = np.array([np.ptp(mm) / max(1, len(mm) - 1) or 1 for mm in (grid.z_mm, grid.x_mm)])

    def brightest(values: Array, size_mm: float | tuple[float, float]) -> Array:
        size = (np.divide(size_mm, pixel_mm) // 2 * 2 + 1).astype(int)
        return np.asarray(ndimage.maximum_filter(values, size, mode="nearest"))

    bands, rows = brightest(amplitudes, _BAND_MM), np.arange(len(amplitudes))
    away = max(1, round(_BAND_AWAY_MM / pixel_mm[0]))
    around = np.maximum(*(bands.take(rows + step, axis=0, mode="clip") for step in (-away, away)))
    beside = brightest(amplitudes.max(axis=1, keepdims=True), 2 * _BAND_AWAY_MM)
    stands_out = amplitudes > np.maximum(_CONTRAST * around, _SIDE_LOBE * beside)
    peaks = brightest(np.where(stands_out, amplitudes, 0), _OBJECT_MM)
    # What cannot be reached from the image's edge without crossing bright pixels is enclosed.
    dim, _ = ndimage.label(np.pad(amplitudes < level, 1, constant_values=True))
    inside = dim[1:-1, 1:-1] != dim[0, 0]
    return np.asarray(inside | ((peaks > 0) & (amplitudes > _OBJECT_SHARE * peaks)))
