"""Matching one list of wavelengths to another."""

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.data.image import Image

SAME_BAND_NM = 0.5
WIDEST_GAP_NM = 15.0


def listed(wavelengths_nm: Array | None) -> str:
    """The wavelengths, short enough for a message."""
    if wavelengths_nm is None:
        return "none stated"
    if len(wavelengths_nm) > 8:
        low, high = wavelengths_nm.min(), wavelengths_nm.max()
        return f"{len(wavelengths_nm)} bands from {low:g} to {high:g} nm"
    return ", ".join(f"{nm:g}" for nm in wavelengths_nm) + " nm"


def find_bands(have_nm: Array, want_nm: Array) -> Array | None:
    """The index in `have_nm` of each wanted wavelength, or none unless all are there."""
    distance_nm = np.abs(want_nm[:, None] - have_nm)
    return distance_nm.argmin(axis=1) if (distance_nm.min(axis=1) <= SAME_BAND_NM).all() else None


def band_weights(have_nm: Array, want_nm: Array) -> Array:
    """The matrix `[want, have]` that resamples a spectrum linearly.

    A wanted band must be present, or lie between two that are at most 15 nm apart, or within
    half a band's spacing of either end.
    """
    order = np.argsort(have_nm)
    sorted_nm = have_nm[order]
    gaps_nm = np.diff(sorted_nm) if len(sorted_nm) > 1 else np.array([np.inf])
    gap_nm = gaps_nm[np.clip(np.searchsorted(sorted_nm, want_nm) - 1, 0, len(gaps_nm) - 1)]
    nearest_nm = np.abs(want_nm[:, None] - sorted_nm).min(axis=1)
    bridged = (gap_nm <= WIDEST_GAP_NM) & (nearest_nm <= gap_nm / 2 + 1e-6)
    if not (bridged | (nearest_nm <= SAME_BAND_NM)).all():
        raise mismatch(have_nm, want_nm)
    weights = np.empty((len(want_nm), len(have_nm)))
    weights[:, order] = np.transpose(
        [np.interp(want_nm, sorted_nm, one) for one in np.eye(len(order))]
    )
    return weights


def mismatch(have_nm: Array | None, want_nm: Array) -> InputError:
    return InputError(
        f"The wavelengths do not match. Needed: {listed(want_nm)}. Available: {listed(have_nm)}. "
        "Use data with those wavelengths, or set wavelengths_nm or select_nm in [data]."
    )


def resample(image: Image, weights: Array, wavelengths_nm: Array | None) -> Image:
    """The image on other bands, by `band_weights`. A clipped or missing count blanks its pixel."""
    values = image.values.astype(np.result_type(image.values, np.float32))
    if image.saturation is not None:
        values[image.values >= image.saturation] = np.nan
    if image.no_data is not None:
        values[image.values == image.no_data] = np.nan
    frames, _, depth, width = values.shape
    mixed = weights.astype(values.dtype) @ values.reshape(frames, -1, depth * width)
    return attrs.evolve(
        image,
        values=mixed.reshape(frames, -1, depth, width),
        wavelengths_nm=wavelengths_nm,
        exposure_ms=None if image.exposure_ms is None else weights @ image.exposure_ms,
        pulse_energy=None if image.pulse_energy is None else image.pulse_energy @ weights.T,
        noise_peak=None,
        noise_deviation=None,
        lost=None,
        saturation=None,
        no_data=None,
    )
