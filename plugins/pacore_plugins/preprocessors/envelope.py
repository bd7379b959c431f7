"""The envelope of an RF image."""

import attrs
import numpy as np

from pacore import Array, Image, InputError, Preprocessor
from pacore_plugins.common.acoustics.sampling import hilbert, without_offset

_REMEDY = "Put an `analytic` step before the beamformer."


@attrs.frozen(kw_only=True)
class Envelope(Preprocessor):
    """The amplitude of an RF image.

    A complex image gives its magnitude. Real RF is made analytic along z first, which suits only a
    linear array and evenly spaced, fine rows; anything else is refused.
    """

    per_wavelength = True

    def __call__(self, image: Image) -> Image:
        image.require_kind("rf", "raw")
        if image.values.dtype.kind == "c":
            return attrs.evolve(image, values=np.abs(image.values), kind="envelope")
        _require_axial_rf(image)
        values: Array = np.empty(image.values.shape, np.float32)
        for index in np.ndindex(values.shape[:2]):
            lines = image.values[index].T.astype(np.float32)
            known = np.isfinite(lines)
            if image.no_data is not None:
                known &= image.no_data != image.values[index].T
            lines[~known] = 0
            # If no beamformer made it, it may be a digitiser's counts.
            if image.noise_peak is None:
                lines = without_offset(lines)
            values[index] = np.where(known, np.hypot(lines, hilbert(lines)), np.nan).T
        return attrs.evolve(image, values=values, kind="envelope", no_data=None)


def _require_axial_rf(image: Image) -> None:
    if image.kind == "raw" and not (image.values < 0).any():
        raise InputError(
            "the image has no negative values, so it is not RF. Remove this step, or set "
            'kind = "rf" in [data].'
        )
    gaps_mm = np.diff(image.grid.z_mm) if image.grid else np.ones(1)
    if image.values.shape[2] < 8 or np.ptp(gaps_mm) > 0.01 * gaps_mm[0]:
        raise InputError(f"real RF needs eight or more evenly spaced rows. {_REMEDY}")
    if not image.axial_rf:
        raise InputError(
            "this real RF has no envelope along z: its array is not straight, or its rows are too "
            f"far apart for its frequencies. {_REMEDY}"
        )
