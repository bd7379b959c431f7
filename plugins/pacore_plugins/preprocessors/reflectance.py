"""Reflectance from a camera's counts and its white and dark references."""

import attrs
import numpy as np

from pacore import Array, Image, InputError, Preprocessor, in_parallel, note
from pacore_plugins.spectra import bands
from pacore_plugins.spectra.counts import float_type, unusable

_BLOCK_VALUES = 1 << 16


@attrs.frozen(kw_only=True)
class Reflectance(Preprocessor):
    """(counts − dark) / (white − dark), for each pixel and band.

    A reference of the cube's own size is used pixel by pixel. One with another number of lines is
    averaged over them, and a single spectrum serves every pixel. Counts are divided by each band's
    exposure where the files state it. The result is NaN where counts are saturated or missing,
    where the white is no brighter than the dark, and for a pixel that is zero in every band.
    """

    @property
    def per_pixel(self) -> bool:
        return True

    def __call__(self, image: Image, white: Image, dark: Image | None = None) -> Image:
        image.require_kind("raw")
        if np.iscomplexobj(image.values):
            raise InputError("it needs a camera's counts, and got complex values.")
        bright = _Reference.of(white, "white", image)
        black = None if dark is None else _Reference.of(dark, "dark", image)
        image_ms, white_ms, dark_ms = _exposures_ms(image, bright, black)

        frames, count, depth, width = image.values.shape
        found = np.empty(image.values.shape, float_type(image.values))
        step = max(1, _BLOCK_VALUES // max(1, count * width))
        blanks = np.zeros((frames, depth), int)

        def convert(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                rows = slice(first, min(stop, first + step))
                counts = _counts(image, image.values[:, :, rows])
                np.copyto(counts, np.nan, where=~counts.any(axis=1, keepdims=True))
                signal, span = counts, bright.rows(rows)
                if black is not None:
                    offset = black.rows(rows)
                    signal -= _scaled(offset, image_ms, dark_ms)
                    span = span - _scaled(offset, white_ms, dark_ms)
                span = _scaled(np.where(span > 0, span, np.nan), image_ms, white_ms)
                blanks[:, rows] = _divide(signal, span, found[:, :, rows]).any(axis=1).sum(axis=2)

        in_parallel(convert, depth, grain=4 * step)
        if blanks.any():
            _note_blanks(image, found, int(blanks.sum()))
        return Image(
            values=found, kind="reflectance", grid=image.grid, wavelengths_nm=image.wavelengths_nm
        )


@attrs.frozen
class _Reference:
    """A white or dark reference, in a shape that broadcasts against its cube."""

    source: Image
    values: Array
    exposure_ms: Array | None

    @classmethod
    def of(cls, source: Image, name: str, image: Image) -> "_Reference":
        frames, count, depth, width = image.values.shape
        values, exposure_ms = source.values, source.exposure_ms
        if values.shape[3] not in (1, width):
            raise InputError(
                f"the {name} reference is {values.shape[3]} pixels wide and the cube {width}. "
                "Crop the reference to the cube's own sensor columns, or give its mean spectrum."
            )
        weights = bands.weights_between(
            source.wavelengths_nm,
            image.wavelengths_nm,
            (values.shape[1], count),
            f"The {name} reference",
        )
        axes = [axis for axis, size in ((0, frames), (2, depth)) if values.shape[axis] != size]
        if not axes and weights is None:
            return cls(source, values, exposure_ms)

        # Clipped and missing counts are dealt with here, and must not be looked for again.
        plain = attrs.evolve(source, saturation=None, no_data=None)
        values = _mean(source, tuple(axes))
        values = np.moveaxis(bands.resample(np.moveaxis(values, 1, -1), weights), -1, 1)
        exposure_ms = None if exposure_ms is None else bands.resample(exposure_ms, weights)
        return cls(plain, values, exposure_ms)

    def rows(self, rows: slice) -> Array:
        chosen = self.values if self.values.shape[2] == 1 else self.values[:, :, rows]
        return _counts(self.source, chosen)


def _counts(image: Image, stored: Array) -> Array:
    """A float64 copy of some of the image's values, with NaN for those that mean nothing."""
    counts = stored.astype(np.float64, order="C")
    if (blank := unusable(image, stored)) is not None:
        counts[blank] = np.nan
    if stored.dtype.kind == "f":
        counts[np.isinf(counts)] = np.nan
    return counts


def _mean(source: Image, axes: tuple[int, ...]) -> Array:
    """The mean of the usable counts over frames or lines, taken a band at a time."""
    means = []
    for band in range(source.values.shape[1]):
        counts = _counts(source, source.values[:, band, None])
        known = ~np.isnan(counts)
        with np.errstate(invalid="ignore"):
            means.append(
                counts.sum(axes, where=known, keepdims=True) / known.sum(axes, keepdims=True)
            )
    return np.concatenate(means, axis=1)


def _exposures_ms(
    image: Image, white: _Reference, dark: _Reference | None
) -> tuple[Array | None, Array | None, Array | None]:
    """Those of the cube, the white and the dark. A dark that states none is a fixed offset."""
    image_ms, white_ms = image.exposure_ms, white.exposure_ms
    if (image_ms is None) != (white_ms is None):
        note("Only one of the cube and its white states an exposure, so both were taken as equal.")
        image_ms = white_ms = white_ms if image_ms is None else image_ms
    return image_ms, white_ms, None if dark is None else dark.exposure_ms


def _scaled(counts: Array, to_ms: Array | None, from_ms: Array | None) -> Array:
    """What the counts would have been at another exposure."""
    if to_ms is None or from_ms is None or np.array_equal(to_ms, from_ms):
        return counts
    rescaled: Array = counts * (to_ms / from_ms)[:, None, None]
    return rescaled


def _divide(signal: Array, span: Array, out: Array) -> Array:
    """Fill `out` with the ratio, or NaN where it overflows, and say where it is NaN."""
    with np.errstate(over="ignore"):
        np.divide(signal, span, out=out, casting="same_kind")
    blank: Array = ~np.isfinite(out)
    out[blank] = np.nan
    return blank


def _note_blanks(image: Image, found: Array, pixels: int) -> None:
    note(
        f"{pixels:,} pixels have no reflectance, and are left unclassified: their counts are zero, "
        "saturated or missing, or the white is no brighter than the dark."
    )
    dead = np.flatnonzero([np.isnan(band).all() for band in found.swapaxes(0, 1)])
    if 0 < len(dead) < found.shape[1]:
        nm = image.wavelengths_nm
        names = [f"band {band + 1}" if nm is None else f"{nm[band]:g} nm" for band in dead]
        note(f"No pixel has a reflectance at {', '.join(names)}. Leave these out with select_nm.")
