"""The share of a dye in blood of any saturation, from three or more wavelengths."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from pacore import Array
from pacore_plugins.common.learning.layout import require_state
from pacore_plugins.common.optics.absorption import find_spectra

#: Pure blood's mean spectrum is within this of Hb and HbO2, and the dye's is not.
_MOST_MISFIT = 0.05
#: Pulses vary in proportion, and noise adds this share of the brightest wavelength to each.
_NOISE = 0.1
_CONTRASTS = np.geomspace(1 / 64, 64, 241)


@attrs.frozen(kw_only=True, eq=False)
class DyeInBlood:
    """Unmixes Hb, HbO2 and the dye, whose spectrum and strength come from known mixtures."""

    #: `[feature, wavelength]`: 1 where the feature was measured at that wavelength.
    bands: Array
    #: `[3, wavelength]`: Hb, HbO2 and the strongest mixture.
    spectra: Array
    #: That mixture's fraction, and its signal over blood's.
    strongest: float
    contrast: float

    def __attrs_post_init__(self) -> None:
        require_state(self, bands=(None, None), strongest=(), contrast=())
        require_state(self, spectra=(3, self.bands.shape[1]))

    @classmethod
    def of(
        cls, names: Sequence[str], values: Array, fractions: Array, weights: Array
    ) -> Self | None:
        """From amplitudes named as `710 nm, 2 MHz`; none unless the fraction 0 is blood."""
        heads = [name.partition(" nm")[0] for name in names]
        if not all(head.replace(".", "", 1).isdecimal() for head in heads):
            return None
        nm, band = np.unique(np.array(heads, float), return_inverse=True)
        if len(nm) < 3 or fractions.min() > 0:
            return None
        bands = np.eye(len(nm))[band]
        amplitudes = _amplitudes(values, bands)
        pure, strongest = (
            np.average(amplitudes, axis=0, weights=weights * (fractions == level))
            for level in (0, fractions.max())
        )
        tables = find_spectra(["Hb", "HbO2"])
        blood = np.array([np.interp(nm, t.wavelengths_nm, t.absorption_per_cm) for t in tables])
        blood /= blood.max()
        if not _misfit(pure, blood) < _MOST_MISFIT < _misfit(strongest, blood):
            return None
        spectra = np.vstack([blood, strongest])
        found = cls(bands=bands, spectra=spectra, strongest=float(fractions.max()), contrast=1.0)
        errors = np.abs(found._fractions(values, _CONTRASTS) - fractions[:, None])
        return attrs.evolve(found, contrast=float(_CONTRASTS[np.argmin(weights @ errors)]))

    def __call__(self, values: Array) -> Array:
        """The fraction for each row."""
        return self._fractions(values, np.array([self.contrast]))[:, 0]

    def _fractions(self, values: Array, contrasts: Array) -> Array:
        """`[row, contrast]`"""
        amplitudes = _amplitudes(values, self.bands)
        weighted = self.spectra / (amplitudes[:, None] + _NOISE) ** 2
        amounts = np.linalg.solve(weighted @ self.spectra.T, weighted @ amplitudes[..., None])
        # Beyond the strongest mixture there is less blood than it holds, so a negative amount.
        dyed, blood = amounts[:, 2].clip(0) / contrasts, amounts[:, :2].sum(axis=1)
        return np.asarray(self.strongest * dyed / np.maximum(dyed + blood, 1e-9)).clip(0, 1)


def _amplitudes(values: Array, bands: Array) -> Array:
    """`[row, wavelength]`, with a maximum of 1."""
    amplitudes = np.sqrt(np.square(values) @ bands)
    return np.asarray(amplitudes / amplitudes.max(axis=1, keepdims=True))


def _misfit(spectrum: Array, blood: Array) -> float:
    explained = spectrum @ np.linalg.pinv(blood) @ blood
    return float(np.linalg.norm(spectrum - explained) / np.linalg.norm(spectrum))
