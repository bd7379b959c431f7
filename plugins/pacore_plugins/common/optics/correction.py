"""Takes the tissue's colour out of the spectra of blood."""

from functools import lru_cache
from typing import Self

import attrs
import numpy as np

from pacore import Array, Features, Image, in_parallel
from pacore_plugins.common.optics.colouring import IN_KNOWN_LIGHT, SENSITIVITIES, Priors
from pacore_plugins.common.optics.fading import Fading
from pacore_plugins.common.spectra.counts import float_type

#: Fewer cannot tell the light's colour from the saturation.
LEAST_WAVELENGTHS = 4
#: The chances, before a spectrum is seen, of bare blood and of melanin.
_BARE, _MELANIN = 0.5, 0.03
#: Between these chances of being bare, blood goes from fully corrected to left as it is.
_DOUBT = (0.35, 0.65)
#: 3 μa μs′ of tissue per unit of its blood's absorption, and how far it strays, as a logarithm.
_THREE_SCATTERINGS_PER_MM, _STRAY = 3.0, 0.7
#: So many rows stay in the processor's cache.
_RUN = 8192


@attrs.frozen(eq=False)
class Corrected:
    #: `[2, row]`: Hb and HbO2; NaN for melanin.
    amounts: Array
    #: `[row]`: the 90% interval of the saturation.
    low: Array
    high: Array
    #: How many rows hold melanin.
    melanin: int


@attrs.frozen(eq=False)
class Correction:
    priors: Priors
    #: `[2, wavelength]`: linear unmixing.
    inverse: Array

    @classmethod
    def of(cls, nm: Array, spectra_per_cm: Array) -> Self:
        """For the spectra of Hb and HbO2, in that order."""
        priors = _priors(tuple(nm.tolist()), tuple(spectra_per_cm.ravel().tolist()))
        return cls(priors, np.linalg.pinv(spectra_per_cm).T.astype(np.float32))

    @property
    def can_tell(self) -> bool:
        """Whether there are enough wavelengths to correct anything."""
        return len(set(self.priors.nm.tolist())) >= LEAST_WAVELENGTHS

    def __call__(self, features: Features, known: Array, image: Image | None) -> Corrected:
        """`image` is what the features were taken from, if its fading shows the light."""
        rows, found = features.rows, np.full((4, len(known)), np.nan, np.float32)
        with np.errstate(all="ignore"):
            # Near 1, whatever the unit, since sums and logarithms are in single precision.
            some = np.flatnonzero(known)[:: 1 + int(known.sum()) // 999]
            scale = float(np.abs(features.values[some]).max(initial=0)) or 1.0
            values: Array = np.empty(features.values.shape, np.float32)
            np.divide(features.values, scale, out=values, casting="same_kind")
            brightness = values @ np.ones(values.shape[1], np.float32)
            known = known & (brightness > 0)
            for part in map(rows.in_frame, range(rows.frames if rows.shape else 0)):
                # A wavelength that is zero throughout a frame was lost.
                known[part] &= bool((known[part].astype(np.float32) @ (values[part] != 0)).all())
            if rows.grid is None:
                self._alone(values, found)
                found[:, ~known] = np.nan
            for frame in range(rows.frames if rows.grid else 0):
                part = rows.in_frame(frame)
                chosen = part.start + np.flatnonzero(known[part])
                if chosen.size:
                    pixels = chosen if rows.pixels is None else rows.pixels[chosen]
                    pixels = pixels - frame * np.prod(rows.shape or ())
                    fading = self.fading(features, image, frame, scale) if image else None
                    own = values.take(chosen, axis=0), brightness[chosen], pixels
                    found[:, chosen] = self._together(features, *own, fading)
        melanin = int(np.count_nonzero(known & np.isnan(found[0])))
        amounts = found[:2].astype(float_type(features.values)) * scale
        return Corrected(amounts, found[2], found[3], melanin)

    def fading(
        self, features: Features, image: Image, frame: int, unit: float = 1
    ) -> Fading | None:
        """In the features' unit over `unit`, if they are this image's own pixels."""
        rows, nm, own_nm = features.rows, self.priors.nm, image.wavelengths_nm
        fits = (rows.frames, rows.shape) == (len(image.values), image.values.shape[2:])
        if not fits or own_nm is None or image.grid is None or not self.can_tell:
            return None
        pressure = image.values[frame, np.abs(own_nm - nm[:, None]).argmin(axis=1)]
        pressure = np.abs(pressure) if np.iscomplexobj(pressure) else pressure
        # A sample of rows tells what each band was divided by, such as its pulse's energy.
        part = rows.in_frame(frame)
        some = np.arange(part.start, part.stop, 1 + (part.stop - part.start) // 200)
        pixels = (some if rows.pixels is None else rows.pixels[some]) % pressure[0].size
        with np.errstate(all="ignore"):
            ratios = features.values[some] / pressure.reshape(len(nm), -1)[:, pixels].T / unit
        ratios = ratios[np.isfinite(ratios).all(axis=1)]
        if not len(ratios) or not np.allclose(ratios, ratios[0], rtol=1e-3, atol=0):
            return None
        return Fading.of(pressure * ratios[0, :, None, None].astype(np.float32), image.grid)

    def _alone(self, values: Array, out: Array) -> None:
        """Hb, HbO2, low and high, for `values[row, wavelength]` that have no neighbours."""

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, _RUN):
                run = slice(first, min(first + _RUN, stop))
                spectra = np.ascontiguousarray(values[run].T)
                with np.errstate(all="ignore"):
                    found = self._gains(spectra)
                    out[:, run] = _with_interval(self.inverse @ (spectra * found[:-4]), *found[-4:])

        in_parallel(work, len(values), grain=2 * _RUN)

    def _together(
        self,
        features: Features,
        values: Array,
        brightness: Array,
        pixels: Array,
        fading: Fading | None,
    ) -> Array:
        """The same for `values[pixel, wavelength]`, whose light is found from their neighbours."""
        from pacore_plugins.common.optics.neighbourhoods import Neighbourhoods

        assert features.rows.grid is not None
        near, bands = Neighbourhoods.of(features.rows.grid, pixels, brightness), values.shape[1]
        parts = [brightness[:, None], values]
        if fading is not None:
            light, sensitivity = fading.at(pixels)
            parts += [light, (sensitivity * brightness)[:, None]]
        nodes, sums = near.pooled(*parts)
        seen = (sums[1 + bands : -1], sums[-1] / sums[0]) if fading else ()
        found = near.spread(nodes, self._gains(sums[1 : 1 + bands], *seen))
        return _with_interval(self.inverse @ (values * found[:-4].T).T, *found[-4:])

    def _gains(
        self, spectra: Array, light: Array | None = None, sensitivity: Array | None = None
    ) -> Array:
        """The factors that take each spectrum's colouring out, then so2, low, high and melanin."""
        from pacore_plugins.common.optics.posterior import posterior

        priors, bands, can_tell = self.priors, len(spectra), self.can_tell
        found = np.empty((bands + 4, spectra.shape[1]), np.float32)
        logs = seen = np.log(spectra)
        if light is None or sensitivity is None:
            hypotheses = priors.unknown_light
            weights = np.full((len(hypotheses.means), 1), (1 - _BARE) / (len(hypotheses.means) - 2))
            weights[:2, 0] = (_BARE, _MELANIN) if can_tell else 0
        else:
            hypotheses, seen = priors.known_light, logs - np.log(light)
            weights = self._weights(seen.mean(axis=0), sensitivity)
        belief = posterior(seen - seen.mean(axis=0), hypotheses, weights, priors.candidates)

        # A spectrum that is negative somewhere, or like no blood, is left as it is too.
        lost = ~np.isfinite(belief.median)
        coloured = ((_DOUBT[1] - belief.bare) / (_DOUBT[1] - _DOUBT[0])).clip(0, 1)
        share = np.where(lost, 0, coloured * can_tell)
        empty, full = priors.ends_per_mm.astype(np.float32)[..., None]
        gains = np.log(empty + belief.median * (full - empty)) - logs
        gains -= gains.mean(axis=0)
        gains *= share.astype(np.float32)
        gains[:, lost] = 0
        np.exp(gains, out=found[:-4])
        found[-4] = np.nan_to_num(_saturation(self.inverse @ (spectra * found[:-4])))
        found[-3], found[-2] = np.where(lost, 0, belief.low), np.where(lost, 1, belief.high)
        found[-1] = np.where(lost, 0, belief.melanin)
        return found

    def _weights(self, level: Array, sensitivity: Array) -> Array:
        """`[hypothesis, spectrum]`. In known light, the level tells how much blood a pixel has."""
        whole = np.log(_THREE_SCATTERINGS_PER_MM * self.priors.blood(0.7)).mean()
        shares = np.log([share for share, _ in IN_KNOWN_LIGHT])
        found = (level - whole).clip(shares.min(), 0)
        contents = np.exp(-0.5 * np.square((found - shares[:, None]) / _STRAY))
        place = np.interp(sensitivity, SENSITIVITIES, range(len(SENSITIVITIES)))
        depths = (1 - np.abs(place - np.arange(len(SENSITIVITIES))[:, None])).clip(0)
        weights = (depths[:, None] * contents / contents.sum(axis=0)).reshape(-1, len(level))
        # Melanin lies in the skin, where the light depends least on the deep tissue.
        return np.vstack([0 * level, _MELANIN * depths[0], weights])


@lru_cache(maxsize=8)
def _priors(nm: tuple[float, ...], spectra_per_cm: tuple[float, ...]) -> Priors:
    return Priors(np.array(nm), np.reshape(spectra_per_cm, (2, -1)) / 10)


def _saturation(amounts: Array) -> Array:
    hb, hbo2 = amounts.clip(0)
    return np.asarray(hbo2 / (hb + hbo2))


def _with_interval(amounts: Array, shared: Array, low: Array, high: Array, melanin: Array) -> Array:
    """A pixel differs from its neighbours by noise or in truth, so its interval allows for both."""
    so2 = _saturation(amounts)
    own = so2 - shared
    low = np.minimum(low + own.clip(max=0), so2).clip(0)
    high = np.maximum(high + own.clip(0), so2).clip(max=1)
    found = np.vstack([amounts, low, high])
    found[:, melanin > 0.5] = np.nan
    return found
