"""Each pixel's values across the wavelengths."""

import attrs
import numpy as np

from pacore import Array, FeatureExtractor, Features, Image, InputError, Mask, Rows, note
from pacore_plugins.common.spectra.counts import float_type, unusable


@attrs.frozen(kw_only=True)
class PixelSpectra(FeatureExtractor):
    """The spectrum of each pixel, in order of wavelength.

    It takes hyperspectral cubes and photoacoustic envelope images alike. Values are divided by
    the pulse energy, the bands' relative exposures and the reflectance scale, where the file
    states them. A pixel with a saturated or missing value is blank. A cube that needs none of
    this is passed on as it is stored, without a copy.
    """

    cheap = True

    @property
    def per_pixel(self) -> bool:
        return True

    def __call__(self, image: Image, mask: Mask | None = None) -> Features:
        if image.kind == "rf" and not np.iscomplexobj(image.values):
            raise InputError(
                "it needs amplitudes, and got signed RF. Put an `envelope` step before it."
            )
        bands = image.values.shape[1]
        rows = Rows.of(image, mask)
        if mask is None:
            spectra = np.moveaxis(image.values, 1, -1).reshape(-1, bands)
        else:
            spectra = image.pixels(mask)
        if np.iscomplexobj(spectra):
            spectra = np.abs(spectra)

        blank, gain = unusable(image, spectra), _gain(image)
        if blank is not None or (gain != 1).any():
            spectra = spectra.astype(float_type(spectra))
            for frame in range(rows.frames):
                spectra[rows.in_frame(frame)] *= gain[frame].astype(spectra.dtype)
        if blank is not None:
            spoiled = blank.any(axis=1)
            spectra[spoiled] = np.nan
            count = int(np.count_nonzero(spoiled))
            note("have a saturated or missing value, and are left unclassified.", pixels=count)

        kind = "reflectance" if image.reflectance_scale else image.kind
        if image.wavelengths_nm is None:
            names = [f"band {number}" for number in range(1, bands + 1)]
            return Features(values=spectra, names=names, rows=rows, kind=kind)
        order = _ascending(image.wavelengths_nm)
        wavelengths_nm = image.wavelengths_nm[order]
        return Features(
            values=spectra[:, order],
            names=[f"{nm:g} nm" for nm in wavelengths_nm],
            rows=rows,
            wavelengths_nm=wavelengths_nm,
            kind=kind,
        )


def _gain(image: Image) -> Array:
    """`[frame, wavelength]`: the factor that makes the stored values comparable."""
    gain = np.ones(image.values.shape[:2]) if image.pulse_gain is None else image.pulse_gain
    if image.exposure_ms is not None and image.kind == "raw":
        gain = gain * image.exposure_ms.max() / image.exposure_ms
    return gain / (image.reflectance_scale or 1)


def _ascending(wavelengths_nm: Array) -> slice | Array:
    """An index that sorts the bands: a slice, which copies nothing, where one will do."""
    steps_nm = np.diff(wavelengths_nm)
    if (steps_nm >= 0).all():
        return slice(None)
    return slice(None, None, -1) if (steps_nm < 0).all() else wavelengths_nm.argsort(kind="stable")
