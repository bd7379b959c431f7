"""What tissue may do to the spectrum of blood: wide priors, drawn from diffusion theory.

Each hypothesis is a Gaussian for the logarithm of a spectrum, about a mean that depends on the
saturation. Brightness is never known, so all spectra are taken without their mean.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Self, TypeAlias

import attrs
import numpy as np

from pacore import Array
from pacore_plugins.common.optics.absorption import nearest_per_cm

#: How much of the light is lost on the way, in e-folds at the wavelength that goes deepest.
_OPTICAL_DEPTHS = ((0, 0.5), (0.5, 1.5), (1.5, 3.5))
#: Under tissue, a pixel lies in a vessel with such a radius, or has this share of blood.
_RADII_MM, _BACKGROUND = ((0.1, 0.4), (0.4, 0.8), (0.8, 1.5)), 0.03
#: Where the image shows the light, even a vessel's shadow: a pixel's share of blood, and how far
#: into that blood the light must still go, in mm.
IN_KNOWN_LIGHT = ((1, 0), (1, 0.3), (0.1, 0), (0.025, 0), (0.007, 0))
#: How strongly an error in the measured attenuation acts on the light that is derived from it.
SENSITIVITIES = (0.6, 1.2, 2.4)

#: The mean of each candidate needs only a few of the draws.
_CANDIDATES, _DRAWS, _FEW = 32, 1000, 100
#: Living blood is more often red than blue: the prior rises as this plus the saturation.
_OXYGEN_PRIOR = 0.25
#: Tables and instruments are off by this much, smoothly over so many nm.
_MODEL_ERROR, _MODEL_ERROR_NM = 0.005, 50
#: A laser's pulses vary by this much, which must not pass for tissue.
_JITTER = 0.03
#: Directions in which spectra differ by less hold only noise.
_LEAST_SPREAD, _MOST_DIRECTIONS = 0.004, 8

#: `[candidate, wavelength]` and `[wavelength, wavelength]`: the means and their covariance.
_Gaussian: TypeAlias = tuple[Array, Array]
#: The share of the light that is left in an absorber, by its absorption `[..., draw, wavelength]`.
_Shading: TypeAlias = Callable[[Array], Array]


@attrs.frozen(kw_only=True, eq=False)
class Hypotheses:
    """Gaussians, each along its own principal axes within a space that they share."""

    #: `[direction, wavelength]`: orthonormal, and blind to brightness.
    basis: Array
    #: `[hypothesis, axis, direction]`
    axes: Array
    #: `[hypothesis, axis]`
    variances: Array
    #: `[hypothesis, candidate, axis]`
    means: Array

    @classmethod
    def of(cls, gaussians: Sequence[_Gaussian]) -> Self:
        means, covariances = map(np.array, zip(*gaussians, strict=True))
        bands = means.shape[2]
        centring = np.eye(bands) - 1 / bands
        points = means.reshape(-1, bands)
        total = points.T @ points / len(points) + covariances.mean(axis=0)
        spreads, directions = np.linalg.eigh(centring @ total @ centring)
        count = int(np.clip((spreads > bands * _LEAST_SPREAD**2).sum(), 1, _MOST_DIRECTIONS))
        basis = directions[:, -count:].T
        variances, axes = np.linalg.eigh(basis @ covariances @ basis.T)
        return cls(
            basis=np.ascontiguousarray(basis, np.float32),
            axes=np.ascontiguousarray(axes.swapaxes(1, 2), np.float32),
            variances=variances.clip(0).astype(np.float32),
            means=(means @ basis.T @ axes).astype(np.float32),
        )


@attrs.frozen(eq=False, slots=False)
class Priors:
    """For one set of wavelengths."""

    nm: Array
    #: `[2, wavelength]`: the absorption of whole blood without oxygen and full of it, in 1/mm.
    ends_per_mm: Array

    def blood(self, so2: Array | float) -> Array:
        """`[..., wavelength]`, for `so2[..., 1]`."""
        return np.asarray(self.ends_per_mm[0] + so2 * (self.ends_per_mm[1] - self.ends_per_mm[0]))

    @cached_property
    def candidates(self) -> Array:
        """Saturations that are equally likely: closer where spectra differ more (Jeffreys)."""
        fine = np.linspace(0, 1, 501)
        steps = np.diff(np.log(self.blood(fine[:, None])), axis=0).std(axis=1)
        way = np.r_[0, (steps * (_OXYGEN_PRIOR + fine[1:])).cumsum()]
        return np.asarray(np.interp(np.linspace(0, way[-1], _CANDIDATES), way, fine))

    @cached_property
    def unknown_light(self) -> Hypotheses:
        """Bare blood, then melanin, then each content of a pixel at each depth."""
        draw = _Draws(self)
        means, covariance = self._gaussian(draw, np.zeros((_DRAWS, len(self.nm))))
        found = [(means, covariance + _JITTER**2 * np.eye(len(self.nm))), self._melanin(draw)]
        for least, most in _OPTICAL_DEPTHS:
            around = draw.tissue()
            light = draw.light(least, most, around)
            for radii_mm in _RADII_MM:
                shading = partial(around.light_in_vessel, draw.between(*radii_mm))
                found.append(self._gaussian(draw, light, shading=shading))
            found.append(self._gaussian(draw, light, _BACKGROUND))
        return Hypotheses.of(found)

    @cached_property
    def known_light(self) -> Hypotheses:
        """The same for spectra over the light that the image shows, by sensitivity and content."""
        draw = _Draws(self)
        found = [self._gaussian(draw, draw.left_over(0)), self._melanin(draw, scatters=True)]
        for sensitivity in SENSITIVITIES:
            light = draw.left_over(sensitivity)
            for blood, path_mm in IN_KNOWN_LIGHT:
                found.append(self._gaussian(draw, light, blood, partial(_along, path_mm)))
        return Hypotheses.of(found)

    @cached_property
    def attenuations(self) -> Array:
        """`[draw, wavelength]`: the logarithm of tissues' effective attenuation."""
        return np.asarray(np.log(_Draws(self).tissue().attenuation))

    @cached_property
    def lights(self) -> Array:
        """`[draw, wavelength]`: the logarithm of the light, anywhere in tissue."""
        draw = _Draws(self)
        return draw.light(0, _OPTICAL_DEPTHS[-1][1], draw.tissue())

    def _gaussian(
        self, draw: "_Draws", light: Array, blood: float = 1, shading: _Shading = np.ones_like
    ) -> _Gaussian:
        rest = (1 - blood) * draw.bloodless() * draw.around(1, 0.5) / blood

        def seen(absorption: Array) -> Array:
            return np.asarray(np.log(absorption * shading(absorption)))

        pure = self.blood(self.candidates[:, None])
        means = seen(pure[:, None] + rest[:_FEW]).mean(axis=1) + light.mean(axis=0)
        each = np.arange(_DRAWS) % _CANDIDATES
        covariance = np.cov((seen(pure[each] + rest) + light - means[each]).T)
        # Each candidate also stands for the saturations between it and the next.
        steps = np.diff(means, axis=0)
        return means, covariance + steps.T @ steps / len(steps) / 4 + self._model_error

    def _melanin(self, draw: "_Draws", *, scatters: bool = False) -> _Gaussian:
        spectra = np.log(draw.power(2.5, 4.5) + draw.between(0, 0.2) * self.blood(0.7))
        spectra += draw.left_over(0) if scatters else draw.light(0, 0.1, draw.tissue())
        means = np.tile(spectra.mean(axis=0), (_CANDIDATES, 1))
        return means, np.cov(spectra.T) + self._model_error

    @property
    def _model_error(self) -> Array:
        apart = (self.nm[:, None] - self.nm) / _MODEL_ERROR_NM
        return np.asarray(_MODEL_ERROR**2 * np.exp(-(apart**2) / 2))


def _along(path_mm: float, absorption: Array) -> Array:
    return 1 / (1 + path_mm * absorption)


@attrs.frozen(eq=False)
class Tissue:
    """`[draw, wavelength]`, in 1/mm. The scattering is the reduced one."""

    absorption: Array
    scattering: Array

    @property
    def attenuation(self) -> Array:
        return np.asarray(np.sqrt(3 * self.absorption * (self.absorption + self.scattering)))

    def light_in_vessel(self, radius_mm: Array, absorption: Array) -> Array:
        """Its mean over a long vessel that scatters alike, as a share of that without the vessel.

        A vessel drains the light around it, most where it absorbs and the tissue scatters most.
        Diffuse light is I₀ of the radius inside, and has a shadow K₀ outside.
        """
        from scipy.special import i0, i1, k0, k1

        some = slice(absorption.shape[-2])
        inner = np.sqrt(3 * absorption * self.scattering[some]) * radius_mm[some]
        outer = (self.attenuation * radius_mm)[some]
        rim = outer * k1(outer) * i0(inner) / i1(inner) + inner * k0(outer)
        return np.asarray(2 / (inner * rim))


@attrs.frozen(eq=False)
class _Draws:
    """Random soft tissues, as `[draw, wavelength]` or `[draw, 1]`. Lengths are in mm."""

    priors: Priors
    random: np.random.Generator = attrs.field(factory=lambda: np.random.default_rng(0))

    def between(self, low: float, high: float) -> Array:
        return self.random.uniform(low, high, (_DRAWS, 1))

    def around(self, median: float, spread: float) -> Array:
        return median * self.random.lognormal(0, spread, (_DRAWS, 1))

    def power(self, low: float, high: float) -> Array:
        """A fall with the wavelength, from 1 at 800 nm."""
        return np.asarray((self.priors.nm / 800) ** -self.between(low, high))

    def bloodless(self) -> Array:
        # Where a table ends, blood absorbs thousands of times more.
        water, fat = nearest_per_cm(["water", "lipid"], self.priors.nm) / 10
        share = self.between(0.1, 0.9)
        return np.asarray(share * water + (1 - share) * self.between(0, 1) * fat)

    def blood(self) -> tuple[Array, Array]:
        """Its share of the volume, and its saturation."""
        return 0.003 * 20 ** self.between(0, 1), self.between(0.4, 0.95)

    def scattering(self) -> Array:
        return np.asarray(0.5 * 3.6 ** self.between(0, 1) * self.power(0.4, 2.2))

    def tissue(self) -> Tissue:
        share, so2 = self.blood()
        return Tissue(share * self.priors.blood(so2) + self.bloodless(), self.scattering())

    def light(self, least: float, most: float, lower: Tissue) -> Array:
        """The logarithm of the fluence in `lower`, under melanin and another layer."""
        upper, share = self.tissue(), self.between(0, 1)
        attenuation = share * upper.attenuation + (1 - share) * lower.attenuation
        depth = self.between(least, most) / attenuation.min(axis=1, keepdims=True)
        # Light that is scattered back piles up under the surface.
        piled = np.log1p(7.1 * np.exp(-7.8 * upper.absorption / upper.attenuation))
        return np.asarray(piled - self.between(0, 1) ** 2 * self.power(3, 4) - attenuation * depth)

    def left_over(self, sensitivity: float) -> Array:
        """What `fading` leaves in a spectrum: the scattering, and the error of an uneven tissue."""
        (share, so2), rest = self.blood(), self.bloodless()
        above = share * self.priors.blood(so2) + rest
        so2 = (so2 + self.random.normal(0, 0.03, so2.shape)).clip(0, 1)
        below = share * self.around(1, 0.15) * self.priors.blood(so2) + rest
        # A change over 10 mm passes for attenuation. So does light that leaves to the sides.
        error = np.log(above / below) / (10 * np.sqrt(3 * above))
        error += np.log(self.around(1, 0.1)) * np.log(above)
        return np.asarray(np.log(self.scattering()) + sensitivity * error)
