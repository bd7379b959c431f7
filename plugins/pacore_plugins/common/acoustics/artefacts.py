"""Tells a dim object from the streaks and haze that a reconstruction lays around a bright one."""

import attrs
import numpy as np

from pacore import Array, Grid, Image, Mask, in_parallel

#: An object is so many times brighter than all that lies in a band above it and one below it.
_CONTRAST, _BAND_MM, _BAND_AWAY_MM = 2.0, (1.0, 6.0), 2.0
#: It has this share of the brightest at its depth, whose side lobes it could otherwise be.
_SIDE_LOBE = 0.15
#: It reaches so far from its peak, and down to this share of it.
_OBJECT_MM, _OBJECT_SHARE = 2.0, 0.35
#: A body is followed down to this share of the artefacts' level, where it is at least so broad.
_BODY_SHARE, _BODY_MM, _SPECKLE_MM = 0.2, 1.5, 1.0


def clear_of_artefacts(
    image: Image, mask: Mask | None, level_db: float, peaks: Array | None
) -> Array:
    """`[frame, z, x]`, for artefacts that stay under `level_db` of the maximum inside the mask.

    A volume has `peaks[wavelength]`. Nothing is known of an image that no beamformer here made.
    """
    clear = np.ones((len(image.values), *image.values.shape[2:]), bool)
    if (grid := image.grid) is None or (image.noise_peak is None and image.noise_deviation is None):
        return clear

    def work(start: int, stop: int) -> None:
        for frame in range(start, stop):
            amplitudes = np.nan_to_num(np.fmax.reduce(np.abs(image.values[frame]), axis=0))
            inside = amplitudes if mask is None else amplitudes[mask.over(image)[frame]]
            peak = inside.max(initial=0) if peaks is None else peaks.max()
            picture, level = _Picture(amplitudes, grid), peak * 10 ** (level_db / 20)
            body = picture.body(level, has_side_lobes=image.kind != "pressure")
            clear[frame] = body | picture.objects()

    in_parallel(work, len(clear))
    return clear


@attrs.frozen(eq=False)
class _Picture:
    #: `[z, x]`
    amplitudes: Array
    grid: Grid

    def body(self, level: float, *, has_side_lobes: bool) -> Array:
        """What is above `level`, the broad areas that fade from it, and what they enclose.

        A probe's side lobes lie beside and above their source, and the light fades below it.
        """
        from scipy import ndimage

        least = np.array(_BODY_SHARE * level)
        if has_side_lobes:
            least = np.maximum(least, np.maximum.accumulate(self._side_lobes()[::-1])[::-1])
        smooth = ndimage.uniform_filter(self.amplitudes, self._pixels(_SPECKLE_MM))
        broad = self._brightest(~self._brightest(smooth <= least, _BODY_MM), _BODY_MM)
        bright = self.amplitudes >= level
        areas, count = ndimage.label(broad | bright)
        is_body = np.bincount(areas[bright], minlength=count + 1) > 0
        # What cannot be reached from the image's edge is enclosed.
        outside, _ = ndimage.label(np.pad(~is_body[areas], 1, constant_values=True))
        return np.asarray(outside[1:-1, 1:-1] != outside[0, 0])

    def objects(self) -> Array:
        """What stands out, however dim.

        A streak runs on through the rows above or below, and a haze fills them. A vessel does
        neither, whether it crosses the plane or lies along the probe.
        """
        bands, rows = self._brightest(self.amplitudes, _BAND_MM), np.arange(len(self.amplitudes))
        away = max(1, self._pixels(2 * _BAND_AWAY_MM)[0] // 2)
        above, below = (bands.take(rows + step, axis=0, mode="clip") for step in (-away, away))
        least = np.maximum(_CONTRAST * np.maximum(above, below), self._side_lobes())
        peaks = self._brightest(np.where(self.amplitudes > least, self.amplitudes, 0), _OBJECT_MM)
        return np.asarray((peaks > 0) & (self.amplitudes > _OBJECT_SHARE * peaks))

    def _side_lobes(self) -> Array:
        """`[z, 1]`"""
        by_row = self.amplitudes.max(axis=1, keepdims=True)
        return _SIDE_LOBE * self._brightest(by_row, 2 * _BAND_AWAY_MM)

    def _brightest(self, values: Array, size_mm: float | tuple[float, float]) -> Array:
        """A maximum filter. Doubling the window is several times quicker than SciPy's own."""
        sizes = np.minimum(self._pixels(size_mm), 2 * np.array(values.shape) - 1)
        values = np.pad(values, (sizes // 2)[:, None], "edge")
        for size in sizes:
            covered = 1
            while step := min(covered, size - covered):
                values, covered = np.maximum(values[:-step], values[step:]), covered + step
            values = values.T
        return values

    def _pixels(self, size_mm: float | tuple[float, float]) -> Array:
        """An odd number of rows and of columns."""
        pixel_mm = [
            np.ptp(mm) / max(1, len(mm) - 1) or 1 for mm in (self.grid.z_mm, self.grid.x_mm)
        ]
        return np.asarray(np.divide(size_mm, pixel_mm) // 2 * 2 + 1, int)
