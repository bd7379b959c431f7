"""Spectra as a shape and a brightness."""

import attrs
import numpy as np

from pacore import Features, InputError, Preprocessor
from pacore_plugins.common.spectra.counts import float_type, usable


@attrs.frozen(kw_only=True)
class Normalize(Preprocessor):
    """Scales each spectrum to a length of 1, and adds the logarithm of its length as `brightness`.

    Shadows, curved surfaces and depth multiply a whole spectrum. After this step they change one
    feature only, and a classifier can learn how far to trust that one.
    """

    #: Whether to keep the brightness. Without it, the result is still a spectrum.
    brightness: bool = True

    @property
    def per_pixel(self) -> bool:
        return True

    def __call__(self, features: Features) -> Features:
        if features.kind == "db":
            raise InputError("it needs amplitudes, and got decibels. Leave this step out.")
        values, count = features.values, len(features.names)
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64))
        lengths[~usable(features) | (lengths == 0)] = np.nan
        found = np.empty((len(values), count + self.brightness), float_type(values))
        np.multiply(values, (1 / lengths).astype(found.dtype)[:, None], out=found[:, :count])
        if not self.brightness:
            return attrs.evolve(features, values=found)
        found[:, count] = np.log(lengths)
        return Features(values=found, names=[*features.names, "brightness"], rows=features.rows)
