"""The share of a dye in blood of any saturation, from three or more wavelengths."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from pacore import Array
from pacore_plugins.common.learning.layout import require_state
from pacore_plugins.common.optics.absorption import nearest_per_cm

#: Pure blood's mean spectrum is within this of Hb and HbO2, and the dye's is not.
_MOST_MISFIT = 0.05
#: Pulses vary in proportion, and noise adds this share of the brightest wavelength to each.
_NOISE = 0.1
_CONTRASTS = np.geomspace(1 / 64, 64, 121)
_ZEROS = np.linspace(-0.05, 0.05, 41)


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
    #: What pure blood seems to hold of it, since it shades itself and so departs from the tables.
    zero: float

    def __attrs_post_init__(self) -> None:
        require_state(self, bands=(None, None), strongest=(), contrast=(), zero=())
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
        blood = nearest_per_cm(["Hb", "HbO2"], nm)
        blood /= blood.max()
        if not _misfit(pure, blood) < _MOST_MISFIT < _misfit(strongest, blood):
            return None
        spectra, top = np.vstack([blood, strongest]), float(fractions.max())
        # A sample's pixels are much alike, so some of them will do.
        some = slice(None, None, 1 + len(values) // 1000)
        dyed, rest = _amounts(amplitudes[some], spectra)[..., None]
        errors = [
            weights[some] @ abs(_mixed(dyed, rest, top, _CONTRASTS, zero) - fractions[some, None])
            for zero in _ZEROS
        ]
        zero, contrast = np.unravel_index(np.argmin(errors), np.shape(errors))
        return cls(
            bands=bands,
            spectra=spectra,
            strongest=top,
            contrast=float(_CONTRASTS[contrast]),
            zero=float(_ZEROS[zero]),
        )

    def __call__(self, values: Array) -> Array:
        """The fraction for each row."""
        dyed, blood = _amounts(_amplitudes(values, self.bands), self.spectra)
        return _mixed(dyed, blood, self.strongest, self.contrast, self.zero)


def _amounts(amplitudes: Array, spectra: Array) -> Array:
    """`[2, row]`: of the strongest mixture, and of blood, which is negative beyond that mixture."""
    weighted = spectra / (amplitudes[:, None] + _NOISE) ** 2
    hb, hbo2, dyed = np.linalg.solve(weighted @ spectra.T, weighted @ amplitudes[..., None]).T[0]
    return np.array([dyed, hb + hbo2])


def _mixed(dyed: Array, blood: Array, top: float, contrast: float | Array, zero: float) -> Array:
    volume = (dyed - zero * blood).clip(0) / contrast
    return np.asarray(top * volume / np.maximum(volume + blood, 1e-9)).clip(0, 1)


def _amplitudes(values: Array, bands: Array) -> Array:
    """`[row, wavelength]`, with a maximum of 1."""
    amplitudes = np.sqrt(np.square(values) @ bands)
    return np.asarray(amplitudes / amplitudes.max(axis=1, keepdims=True))


def _misfit(spectrum: Array, blood: Array) -> float:
    explained = spectrum @ np.linalg.pinv(blood) @ blood
    return float(np.linalg.norm(spectrum - explained) / np.linalg.norm(spectrum))
