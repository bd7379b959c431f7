"""Unmixing that also adjusts the absorbers' spectra."""

import attrs
import numpy as np

from pacore import Array, Features, between
from pacore_plugins.estimators.unmixing import Unmixer, usable

_TINY = 1e-9


@attrs.frozen(kw_only=True)
class Nnmf(Unmixer):
    """The amount of each absorber, by non-negative matrix factorisation of each frame.

    It starts from the tables' spectra and their least-squares amounts, then improves both in turn
    by multiplicative updates. A pixel's answer thus depends on the other pixels of its frame.

    Grasso, Holthof and Jose, Sensors 20, 3235, 2020.
    """

    #: Stop when a round lowers the squared error by less than this share of it.
    tolerance: float = attrs.field(default=1e-3, validator=between(0, 1))
    #: Stop after this many rounds in any case.
    max_iterations: int = attrs.field(default=200, validator=between(1, 100_000))

    def amounts(self, features: Features, spectra: Array) -> Array:
        amounts = np.full((len(features.values), len(spectra)), np.nan)
        for frame in range(features.rows.frames):
            span = features.rows.in_frame(frame)
            measured = np.maximum(features.values[span], 0, dtype=np.float64)
            known = usable(measured) & usable(features.values[span])
            if known.any():
                amounts[span][known] = self._factorise(measured[known], spectra)
        return amounts

    def _factorise(self, measured: Array, spectra: Array) -> Array:
        # Scaled to 1, so that the small constants mean the same in any unit.
        unit = measured.max() / spectra.max()
        measured = np.ascontiguousarray(measured.T) / measured.max()
        spectra = np.maximum(spectra / spectra.max(), 0)
        amounts = np.maximum(np.linalg.pinv(spectra.T) @ measured, _TINY)
        energy, error = np.vdot(measured, measured), np.inf
        for _ in range(self.max_iterations):
            amounts *= spectra @ measured / (spectra @ spectra.T @ amounts + _TINY**2)
            overlap, gram = amounts @ measured.T, amounts @ amounts.T
            spectra = spectra * overlap / (gram @ spectra + _TINY**2)
            before, error = error, energy + np.vdot(spectra, gram @ spectra - 2 * overlap)
            if before - error <= self.tolerance * error:
                break
        scaled: Array = amounts.T * unit
        return scaled
