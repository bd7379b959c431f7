"""Carries what was learned on one set of bands over to another."""

import numpy as np

from pacore import Array, InputError, band_weights, note


def on_bands(
    spectra: Array, have_nm: Array | None, want_nm: Array | None, count: int, what: str
) -> Array:
    """`spectra[..., band]` at `want_nm`, which are `count` bands. `what` names them in messages."""
    if have_nm is None or want_nm is None:
        if spectra.shape[-1] != count:
            raise InputError(
                f"{what} has {spectra.shape[-1]} bands and the data have {count}. Set "
                "wavelengths_nm in [data], for both, so that the bands can be matched."
            )
        if have_nm is not None or want_nm is not None:
            note(f"{what} or the data state no wavelengths, so their bands were matched in order.")
        return spectra
    if np.array_equal(have_nm, want_nm):
        return spectra
    weights = band_weights(have_nm, want_nm)
    note(f"{what} was resampled from {_span(have_nm)} to {_span(want_nm)}.")
    resampled: Array = spectra @ weights.T
    return resampled


def _span(wavelengths_nm: Array) -> str:
    low_nm, high_nm = wavelengths_nm.min(), wavelengths_nm.max()
    return f"{len(wavelengths_nm)} bands at {low_nm:g} to {high_nm:g} nm"
