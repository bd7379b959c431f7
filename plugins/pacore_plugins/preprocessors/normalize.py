"""Spectra without their brightness."""

import attrs
import numpy as np

from pacore import Features, InputError, Preprocessor
from pacore_plugins.common.spectra.counts import float_type, usable


@attrs.frozen(kw_only=True)
class Normalize(Preprocessor):
    """Scales each spectrum to a length of 1, so that only its shape is left.

    Shadows, curved surfaces and depth multiply a whole spectrum, and this step removes them.
    """

    @property
    def per_pixel(self) -> bool:
        return True

    def __call__(self, features: Features) -> Features:
        if features.kind == "db":
            raise InputError("it needs amplitudes, and got decibels. Leave this step out.")
        values = features.values
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64))
        lengths[~usable(features) | (lengths == 0)] = np.nan
        return attrs.evolve(
            features, values=values * (1 / lengths).astype(float_type(values))[:, None]
        )
