"""Absorbance from reflectance."""

from typing import TypeVar

import attrs
import numpy as np

from pacore import Array, Features, Image, InputError, Preprocessor
from pacore_plugins.common.spectra.counts import MOST_REFLECTANCE, float_type, unusable

Spectra = TypeVar("Spectra", Image, Features)


@attrs.frozen(kw_only=True)
class Absorbance(Preprocessor):
    """−log₁₀ of the reflectance, for a cube or for spectra. It rises with the absorption.

    A value that is not above zero, or is saturated or missing, has none. Values of no stated kind
    are taken as reflectances unless they are too large for that.
    """

    @property
    def per_pixel(self) -> bool:
        return True

    def __call__(self, image: Spectra) -> Spectra:
        if image.kind == "absorbance":
            return image
        if image.kind not in (None, "raw", "reflectance") or np.iscomplexobj(image.values):
            raise InputError(
                f"it needs a reflectance, and got {image.kind}. For photoacoustic images, use the "
                "recipe oximetry."
            )
        if isinstance(image, Features):
            values = _absorbance(image.values, 1, is_stated=image.kind == "reflectance")
            return attrs.evolve(image, values=values, kind="absorbance")
        is_stated = image.kind == "reflectance" or image.reflectance_scale is not None
        values = _absorbance(image.values, image.reflectance_scale or 1, is_stated=is_stated)
        if (blank := unusable(image, image.values)) is not None:
            values[blank] = np.nan
        return Image(
            values=values, kind="absorbance", grid=image.grid, wavelengths_nm=image.wavelengths_nm
        )


def _absorbance(values: Array, scale: float, *, is_stated: bool) -> Array:
    few = values.flat[:: 1 + 2 * (values.size // 2000)]
    if not is_stated and (few > MOST_REFLECTANCE).sum() > ((few > 0) & (few <= 1)).sum():
        raise InputError(
            f"most values are over {MOST_REFLECTANCE}, so they are no reflectances. If they are a "
            "camera's counts, give the scan a `white`. If they are scaled, set reflectance_scale "
            "in [data] to the value that stands for 1."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        found: Array = np.log10(values, dtype=float_type(values))
    np.subtract(np.log10(scale), found, out=found, casting="same_kind")
    found[np.isinf(found)] = np.nan
    return found
