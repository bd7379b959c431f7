"""What the spectral unmixers share."""

from abc import abstractmethod
from pathlib import Path

import attrs
import numpy as np

from pacore import Array, Estimates, Estimator, Features, InputError, between, fitted, note, suggest
from pacore_plugins.common.optics.absorption import Spectrum, find_spectra, read_spectra
from pacore_plugins.common.spectra.counts import usable

SO2, TOTAL_HB = "so2", "total_hb"
SHARE = " share"
_WORST_CONDITION = 1e10
_JITTER, _WORST_SO2_ERROR = 0.03, 0.25
#: It takes so many more bands than absorbers, and so large a misfit, to tell reflected light.
_SPARE_BANDS, _CLEAR_MISFIT = 3, 0.3


def _own_spectra(stage: "Unmixer") -> tuple[Spectrum, ...]:
    return () if stage.table is None else read_spectra(stage.table)


def look_reflected(values: Array, spectra: Array) -> Array:
    """`[row]`: true where the absorbers explain the negative of a spectrum's logarithm far better.

    That is how reflected light behaves, and a file need not say which of the two it holds.
    """
    absorbers, bands = spectra.shape
    if bands < absorbers + _SPARE_BANDS:
        return np.zeros(len(values), bool)
    with np.errstate(invalid="ignore", divide="ignore"):
        as_absorbed = _misfit(values, spectra) / np.linalg.norm(values, axis=1)
        # Any brightness adds a constant. The misfit of a logarithm is a relative one already.
        darkness, with_constant = -np.log(values), np.vstack([spectra, np.ones(bands)])
        as_reflected = _misfit(darkness, with_constant) / np.sqrt(bands)
        absorbed = darkness @ np.linalg.pinv(with_constant)[:, :-1] @ spectra.mean(axis=1)
    return np.asarray((absorbed > 0) & (as_absorbed > np.maximum(2 * as_reflected, _CLEAR_MISFIT)))


def _misfit(values: Array, spectra: Array) -> Array:
    explained = values @ np.linalg.pinv(spectra) @ spectra
    return np.asarray(np.linalg.norm(values - explained, axis=1))


@attrs.frozen(kw_only=True)
class Unmixer(Estimator):
    """Explains each row's spectrum as a sum of known absorbers."""

    cheap = True

    #: From Hb, HbO2, water, lipid, ICG, methylene blue, and the columns of `table`.
    absorbers: tuple[str, ...] = attrs.field(
        default=("Hb", "HbO2"),
        validator=[attrs.validators.min_len(1), attrs.validators.max_len(12)],
    )
    #: A CSV with wavelengths in nm, and a column of absorption in 1/cm for each absorber of yours.
    table: Path | None = None
    #: Added to every absorber's spectrum (the atlas paper's γ).
    offset_per_cm: float = attrs.field(default=0.0, validator=between(0, 1e6))
    #: Use only the wavelengths between these two, provided that they are enough for the absorbers.
    prefer_nm: tuple[float, float] | None = attrs.field(
        default=None, validator=between(100, 20_000, "nm")
    )
    #: Put a fraction from 0 to 1 before the amounts: "so2", or an absorber for its share of all.
    first: str | None = None

    own_spectra: tuple[Spectrum, ...] = fitted(default=attrs.Factory(_own_spectra, takes_self=True))

    def __attrs_post_init__(self) -> None:
        names = self._names
        if len(set(names)) < len(names):
            raise InputError("absorbers names one twice. Keep one.")
        if self.first not in (None, SO2, *self.absorbers):
            choices = (SO2, *self.absorbers)
            raise InputError(f"first is {self.first!r}. {suggest(str(self.first), choices)}")
        if self.first == SO2 and not {"hb", "hbo2"} <= {name.casefold() for name in names}:
            raise InputError("so2 needs both Hb and HbO2. Add them to absorbers.")

    @abstractmethod
    def amounts(self, features: Features, spectra: Array, known: Array) -> Array:
        """`[row, absorber]` for `spectra[absorber, wavelength]`. Only the `known` rows matter."""

    def __call__(self, features: Features) -> Estimates:
        features, spectra, known = self._prepared(features)
        return self._estimates(features, self.amounts(features, spectra, known), known)

    def _prepared(self, features: Features) -> tuple[Features, Array, Array]:
        """The arguments of `amounts`."""
        if features.kind in ("db", "grey", "coherence"):
            raise InputError(
                f"it needs values that add up, such as amplitudes, and got {features.kind}. "
                "Give `pixel-spectra` an envelope, or state a file's `kind` in [data]."
            )
        if features.kind == "reflectance":
            raise InputError(
                "it needs values that rise with absorption, and a reflectance falls with it. Use "
                "it on photoacoustic amplitudes or on absorbance; "
                "for reflectance, use the recipe perfusion."
            )
        features = self._preferred(features)
        spectra, known = self._spectra(features), usable(features)
        reflected = known & (features.kind == "raw" and look_reflected(features.values, spectra))
        if reflected.any():
            note(
                "look like reflected light rather than absorption, and are left unanswered. If "
                'they are photoacoustic amplitudes, set kind = "envelope" in [data].',
                pixels=int(reflected.sum()),
            )
            known = known & ~reflected
        return features, spectra, known

    def _estimates(self, features: Features, amounts: Array, known: Array) -> Estimates:
        names = self._names
        amounts[~known] = np.nan
        if self.first is not None:
            amounts = np.column_stack([self._fraction(amounts), amounts])
            names = (SO2 if self.first == SO2 else self.first + SHARE, *names)
        return Estimates(
            values=amounts,
            names=names,
            is_fraction=self.first is not None,
            rows=features.rows,
            colour_map="blue-red" if self.first == SO2 else None,
        )

    @property
    def _blood(self) -> list[int]:
        """Where Hb and HbO2 stand among the absorbers."""
        keys = [name.casefold() for name in self.absorbers]
        return [keys.index("hb"), keys.index("hbo2")]

    @property
    def _names(self) -> tuple[str, ...]:
        return tuple(spectrum.name for spectrum in find_spectra(self.absorbers, self.own_spectra))

    def _preferred(self, features: Features) -> Features:
        nm = features.wavelengths_nm
        if self.prefer_nm is None or nm is None:
            return features
        low_nm, high_nm = sorted(self.prefer_nm)
        inside = np.flatnonzero((nm.round(3) >= low_nm) & (nm.round(3) <= high_nm))
        if len(inside) < len(self.absorbers):
            note(f"Too few wavelengths lie from {low_nm:g} to {high_nm:g} nm, so all were unmixed.")
            return features
        names = [features.names[index] for index in inside]
        return attrs.evolve(
            features, values=features.values[:, inside], names=names, wavelengths_nm=nm[inside]
        )

    def _spectra(self, features: Features) -> Array:
        nm = features.wavelengths_nm
        if nm is None:
            raise InputError(
                "it needs an optical spectrum with its wavelengths. Put `pixel-spectra` right "
                "before it, and set wavelengths_nm in [data] if the file has none."
            )
        if self.first == SO2 and len(nm) == 1:
            raise InputError(
                f"a saturation needs two or more wavelengths, and the scan has only {nm[0]:g} nm. "
                "For a picture of it, use the recipe image or tomography."
            )
        if len(nm) < len(self.absorbers):
            raise InputError(
                f"{len(self.absorbers)} absorbers need as many wavelengths, and there are only "
                f"{len(nm)}. Name fewer absorbers, or use more wavelengths."
            )
        tables = find_spectra(self.absorbers, self.own_spectra)
        spectra: Array = np.array([table.at(nm) for table in tables]) + self.offset_per_cm
        lengths = np.linalg.norm(spectra, axis=1, keepdims=True)
        if not lengths.all() or np.linalg.cond(spectra / lengths) > _WORST_CONDITION:
            raise InputError(
                f"from {nm.min():g} to {nm.max():g} nm, one of {', '.join(self.absorbers)} absorbs "
                "nothing or is a mix of the others. Leave it out, or use other wavelengths."
            )
        if self.first == SO2:
            self._require_steady(spectra, nm)
        return spectra

    def _require_steady(self, spectra: Array, nm: Array) -> None:
        """Refuse wavelengths at which a laser's usual jitter decides the saturation."""
        jittered = spectra[self._blood].sum(axis=0) * (1 + _JITTER * np.eye(len(nm)))
        amounts = jittered @ np.linalg.pinv(spectra)[:, self._blood]
        error = np.linalg.norm(np.clip(amounts[:, 1] / amounts.sum(axis=1), 0, 1) - 0.5)
        if error > _WORST_SO2_ERROR:
            raise InputError(
                f"from {nm.min():g} to {nm.max():g} nm, the absorbers look so alike that an error "
                f"of {_JITTER:.0%} in the pulse energies moves so2 by {error:.2f} or more. Use "
                "wavelengths well apart on both sides of 800 nm, such as 750 and 850, or fewer "
                "absorbers."
            )

    def _fraction(self, amounts: Array) -> Array:
        """A negative amount counts as none, so the fraction stays between 0 and 1."""
        keys = [name.casefold() for name in self.absorbers]
        part, whole = ("hbo2", ["hb", "hbo2"]) if self.first == SO2 else (str(self.first), keys)
        present = dict(zip(keys, np.maximum(amounts, 0).T, strict=True))
        with np.errstate(invalid="ignore"):
            fraction: Array = present[part.casefold()] / sum(present[key] for key in whole)
        return fraction
