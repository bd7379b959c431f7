"""Saturation, haemoglobin, water and fat from reflected light."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from pacore import Array, Estimates, Estimator, Features, InputError, note
from pacore_plugins.common.optics.absorption import absorption_per_cm
from pacore_plugins.common.optics.unmixing import SO2, TOTAL_HB
from pacore_plugins.common.spectra.counts import float_type
from pacore_plugins.preprocessors.absorbance import Absorbance

_BLOOD = ("Hb", "HbO2")
_ALL = (*_BLOOD, "water", "lipid")
#: Blood must explain this share of what the scattering leaves, where there are bands to tell.
_LEAST_EXPLAINED, _SPARE_BANDS = 0.5, 2
_NINETY_PERCENT = 1.645


@attrs.frozen
class _Window:
    """Bands over which the light's path is about equally long."""

    low_nm: float
    high_nm: float
    absorbers: tuple[str, ...]
    #: The bands must reach across these, since the absorbers differ there.
    across_nm: tuple[float, float] = (math.inf, 0)
    #: The standard deviation of the saturation's error that is not noise.
    so2_error: float = 0


#: For each index, the first window that the camera's bands allow is used.
_FOR_SO2 = (
    _Window(520, 590, _BLOOD, (545, 570), 0.04),
    _Window(480, 600, _BLOOD, (545, 570), 0.1),
    _Window(690, 830, (*_BLOOD, "water"), (740, 780), 0.15),
    _Window(450, 900, _BLOOD, (660, 660), 0.25),
)
_FOR_HB = (_Window(500, 650, _BLOOD), _Window(450, 900, _BLOOD))
_FOR_WATER = (_Window(800, 1000, _ALL, (910, 950)),)


@attrs.frozen(eq=False)
class _Fit:
    """Least squares for a window's absorbers, with a constant and a slope for the scattering."""

    window: _Window
    #: Indices of the features, and `[band, unknown]`.
    bands: Array
    design: Array

    @classmethod
    def first(cls, windows: Sequence[_Window], nm: Array) -> Self | None:
        for window in windows:
            bands = np.flatnonzero((nm >= window.low_nm) & (nm <= window.high_nm))
            own_nm, (first_nm, last_nm) = nm[bands], window.across_nm
            enough = len(set(own_nm)) >= len(window.absorbers) + 2
            if enough and own_nm.min() <= first_nm and own_nm.max() >= last_nm:
                per_mm = absorption_per_cm(window.absorbers, own_nm) / 10 / math.log(10)
                design = np.column_stack([*per_mm, own_nm**0, np.log(own_nm / own_nm.mean())])
                return cls(window, bands, design)
        return None

    def amounts(self, values: Array) -> Array:
        """`[absorber, row]`, in mm."""
        inverse = np.linalg.pinv(self.design)[:-2].astype(values.dtype)
        return np.asarray(inverse @ values[:, self.bands].T)

    def saturation(self, values: Array) -> tuple[Array, Array]:
        """`[row]`: the saturation, NaN where blood explains little, and its standard error."""
        hb, hbo2 = self.amounts(values)[:2]
        so2, total = (hbo2 / (hb + hbo2)).clip(0, 1), hb + hbo2
        # The columns of this basis span the scattering, then the absorbers, then the misfit.
        basis = np.linalg.qr(self.design[:, ::-1], "complete").Q[:, 2:].astype(values.dtype)
        squares = np.square(basis.T @ values[:, self.bands].T)
        count = len(self.window.absorbers)
        explained, misfit = squares[:count].sum(axis=0), squares[count:].sum(axis=0)
        spare = len(squares) - count
        # Rounding alone would pass for a trace of blood.
        is_blood = (total > 0) & (explained > 1e-8)
        if spare >= _SPARE_BANDS:
            is_blood &= explained > _LEAST_EXPLAINED * (explained + misfit)
        (hb_hb, both), (_, hbo2_hbo2) = np.linalg.inv(self.design.T @ self.design)[:2, :2]
        gain = so2**2 * hb_hb - 2 * so2 * (1 - so2) * both + (1 - so2) ** 2 * hbo2_hbo2
        noise = gain * misfit / max(spare, 1) / total**2
        return np.where(is_blood, so2, np.nan), np.sqrt(noise + self.window.so2_error**2)


@attrs.frozen(kw_only=True)
class TissueIndices(Estimator):
    """Oxygen saturation, haemoglobin, water and fat, from spectra of absorbance or reflectance.

    It fits the absorbance with the absorbers, a constant and a slope for the scattering, so the
    brightness does not matter. Light goes much further at some wavelengths than at others, so each
    index has its own range: 520 to 590 nm for `so2`, 500 to 650 nm for `total_hb`, and 800 to 1000
    nm for `water` and `fat`, which are left out unless the bands reach 950 nm. A camera without
    enough green bands gets `so2` from others, with a wider 90% interval.

    Amounts are the millimetres of whole blood, water or fat along the light's path. Compare them
    within one tissue and one camera. A spectrum that is not that of blood gets no `so2`.
    """

    cheap = True

    @property
    def per_pixel(self) -> bool:
        return True

    def __call__(self, features: Features) -> Estimates:
        if (nm := features.wavelengths_nm) is None:
            raise InputError(
                "it needs an optical spectrum with its wavelengths. Put `pixel-spectra` before it, "
                "and set wavelengths_nm in [data] if the file has none."
            )
        for_so2, for_hb, for_water = (
            _Fit.first(windows, nm.round(3)) for windows in (_FOR_SO2, _FOR_HB, _FOR_WATER)
        )
        if for_so2 is None or for_hb is None:
            raise InputError(
                "it needs four or more bands across 520 to 590 nm, or five across 690 to 830 nm, "
                f"and got {len(nm)} from {nm.min():g} to {nm.max():g} nm. Use other bands."
            )
        values = Absorbance()(features).values
        values = values.astype(float_type(values), copy=False)
        with np.errstate(all="ignore"):
            so2, deviation = for_so2.saturation(values)
            found = {SO2: so2, TOTAL_HB: for_hb.amounts(values).sum(axis=0).clip(0)}
            if for_water is not None:
                found["water"], found["fat"] = for_water.amounts(values)[2:].clip(0)
        if others := int(np.sum(np.isnan(so2) & np.isfinite(found[TOTAL_HB]))):
            note("do not look like tissue with blood in it, and have no saturation.", pixels=others)
        table = np.array(list(found.values()), values.dtype)
        low, high = table.copy(), table.copy()
        low[0], high[0] = (
            (so2 + side * _NINETY_PERCENT * deviation).clip(0, 1) for side in (-1, 1)
        )
        return Estimates(
            values=table.T,
            low=low.T,
            high=high.T,
            names=tuple(found),
            is_fraction=True,
            units=dict.fromkeys(list(found)[1:], "mm"),
            colour_map="blue-red",
            rows=features.rows,
        )
