"""Reflectance from a camera's counts and its white and dark references."""

import attrs
import numpy as np

from pacore import Array, Image, InputError, Preprocessor, in_parallel, note
from pacore_plugins.common.spectra import bands
from pacore_plugins.common.spectra.counts import float_type, for_kernel, unusable

_GRAIN_VALUES = 200_000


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
        from pacore_plugins.common.spectra.flat_field import flat_field

        frames, count, depth, width = image.values.shape
        white = _fitted_to(image, white, "white")
        nothing = Image(values=np.zeros((1, count, 1, 1)))
        dark = nothing if dark is None else _fitted_to(image, dark, "dark")
        counts = _counts(image), _counts(white), _counts(dark)
        ratios = _exposure_ratios(image, white, dark)
        found = np.empty(image.values.shape, float_type(image.values))
        blanks: list[int] = []
        in_parallel(
            lambda start, stop: blanks.append(flat_field(*counts, ratios, found, start, stop)),
            depth,
            grain=1 + _GRAIN_VALUES // max(1, frames * count * width),
        )
        if any(blanks):
            _note_blanks(image, found, sum(blanks))
        return Image(
            values=found, kind="reflectance", grid=image.grid, wavelengths_nm=image.wavelengths_nm
        )


def _fitted_to(image: Image, reference: Image, name: str) -> Image:
    """The reference on the cube's bands, in a shape that broadcasts against the cube."""
    frames, count, depth, width = image.values.shape
    shape, exposure_ms = reference.values.shape, reference.exposure_ms
    if shape[3] not in (1, width):
        raise InputError(
            f"the {name} reference is {shape[3]} pixels wide and the cube {width}. "
            "Crop the reference to the cube's own sensor columns, or give its mean spectrum."
        )
    weights = bands.weights_between(
        reference.wavelengths_nm, image.wavelengths_nm, (shape[1], count), f"The {name} reference"
    )
    axes = tuple(axis for axis, size in ((0, frames), (2, depth)) if shape[axis] != size)
    if not axes and weights is None:
        return reference
    spectra = bands.resample(np.moveaxis(_mean(reference, axes), 1, -1), weights)
    return Image(
        values=np.ascontiguousarray(np.moveaxis(spectra, -1, 1)),
        exposure_ms=None if exposure_ms is None else bands.resample(exposure_ms, weights),
    )


def _mean(reference: Image, axes: tuple[int, ...]) -> Array:
    """The mean over frames or lines of the counts that mean something."""
    values, blank = reference.values, unusable(reference, reference.values)
    mean = np.asarray(values.mean(axes, np.float64, keepdims=True))
    if blank is None and np.isfinite(mean).all():
        return mean
    known = np.isfinite(values) if blank is None else np.isfinite(values) & ~blank
    with np.errstate(invalid="ignore"):
        total = values.sum(axes, np.float64, keepdims=True, where=known)
        return np.asarray(total / known.sum(axes, keepdims=True))


def _counts(image: Image) -> tuple[Array, float, float]:
    """What the kernel needs of an image. A float's no_data is compared in its stored precision."""
    no_data = np.nan if image.no_data is None else image.no_data
    stored = image.values.dtype.type(no_data) if image.values.dtype.kind == "f" else no_data
    saturation = np.inf if image.saturation is None else image.saturation
    return for_kernel(image.values), float(saturation), float(stored)


def _exposure_ratios(image: Image, white: Image, dark: Image) -> Array:
    """`[band]`: cube to dark, white to dark, cube to white. A dark without one is an offset."""
    image_ms, white_ms, dark_ms = image.exposure_ms, white.exposure_ms, dark.exposure_ms
    if (image_ms is None) != (white_ms is None):
        note("Only one of the cube and its white states an exposure, so both were taken as equal.")
        image_ms = white_ms = white_ms if image_ms is None else image_ms
    same = np.ones(image.values.shape[1])
    pairs = (image_ms, dark_ms), (white_ms, dark_ms), (image_ms, white_ms)
    return np.column_stack([same if a is None or b is None else a / b for a, b in pairs])


def _note_blanks(image: Image, found: Array, pixels: int) -> None:
    note(
        "have no reflectance, and are left unclassified: their counts are zero, "
        "saturated or missing, or the white is no brighter than the dark.",
        pixels=pixels,
    )
    dead = np.flatnonzero(np.isnan(found).all(axis=(0, 2, 3)))
    if 0 < len(dead) < found.shape[1]:
        nm = image.wavelengths_nm
        names = [f"band {band + 1}" if nm is None else f"{nm[band]:g} nm" for band in dead]
        note(f"No pixel has a reflectance at {', '.join(names)}. Leave these out with select_nm.")
