"""Holds new features against the ones that a stage learned from."""

from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from pacore import Array, Features, InputError, TrainingSet, band_weights, note
from pacore_plugins.spectra.bands import only_picks, resample


@attrs.frozen(kw_only=True, eq=False)
class FeatureLayout:
    """The columns of a training set. Keep it in a `fitted()` field."""

    names: tuple[str, ...]
    wavelengths_nm: Array | None = None

    @classmethod
    def of(cls, table: TrainingSet | Features) -> Self:
        return cls(names=table.names, wavelengths_nm=table.wavelengths_nm)

    def __len__(self) -> int:
        return len(self.names)

    def values(self, features: Features) -> Array:
        """`features.values` in these columns. Optical spectra are matched by wavelength."""
        have_nm, want_nm = features.wavelengths_nm, self.wavelengths_nm
        if have_nm is None or want_nm is None:
            require_names(features.names, self.names)
        elif not np.array_equal(have_nm, want_nm):
            weights = band_weights(have_nm, want_nm)
            if not only_picks(weights):
                note("The spectra were resampled to the wavelengths that the model learned from.")
            return resample(features.values, weights)
        return features.values


def require_names(have: Sequence[str], want: Sequence[str]) -> None:
    """Refuse features that are not the learned ones."""
    if tuple(have) != tuple(want):
        raise InputError(
            f"it learned from {_summary(want)}, and got {_summary(have)}. Use scans with the "
            "same wavelengths and settings, or train again."
        )


def _summary(names: Sequence[str]) -> str:
    """Names such as `710 nm, 2 MHz` are told by their first parts."""
    parts = list(dict.fromkeys(name.split(",")[0] for name in names))
    shown = parts if len(parts) <= 8 else [*parts[:3], "...", parts[-1]]
    return f"{len(names)} features ({', '.join(shown)})"


def require_state(stage: object, **shapes: tuple[int | None, ...]) -> None:
    """Refuse learned arrays that are not finite numbers of these shapes; None is any size."""
    for name, shape in shapes.items():
        values = np.asarray(getattr(stage, name))
        fits = values.ndim == len(shape) and all(
            wanted in (None, size) for wanted, size in zip(shape, values.shape, strict=True)
        )
        if not (fits and values.size and values.dtype.kind in "iuf" and np.isfinite(values).all()):
            raise InputError(f"The model is damaged: its {name} do not fit. Train it again.")
