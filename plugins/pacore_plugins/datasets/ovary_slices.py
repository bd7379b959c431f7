"""Draws one plane through an ovary in a water bath."""

import math
from typing import NamedTuple

import attrs
import numpy as np
import PIL.Image

from pacore import Array, Grid, Image

FIELD_MM = 61.0
#: The centre frequency in MHz, and the bandwidth as a share of it.
PROBES = {"5 MHz": (5.0, 0.6), "6 MHz": (6.0, 0.8)}

SOUND_MM_PER_US = 1.54
_F_NUMBER = 2.5
FWHM_PER_SIGMA = 2.355
_BEAM_FWHM_MM = 15.0
_LIGHT_LOSS_PER_MM = 0.1
#: Over the stroma's, in the middle of a focus that holds all of the vessels.
_MICROVESSEL_ABSORPTION = 10.0
ECHO_NOISE = 0.03
#: Smooth random fields have a value every millimetre.
_TEXTURE_POINTS = 61


@attrs.frozen(kw_only=True)
class Ovary:
    malignant: bool
    premenopausal: bool
    #: The study, the patient and the side.
    seed: tuple[int, int, int]


class _Tissue(NamedTuple):
    """What all of an ovary's slices share."""

    radius_mm: float
    unevenness: float
    cysts: int
    vessels: int
    #: The share of vessels that crowd into one focus, in a slice through its middle.
    clustering: float
    focus_mm: float


class _Anatomy(NamedTuple):
    tissue: _Tissue
    #: (z, x)
    centre_mm: Array
    radii_mm: Array
    #: 1 in solid tissue, and 0 in water and cysts: `[z, x]`.
    solid: Array
    #: 1 at the surface: `[z, x]`.
    radial: Array


def _tissue(ovary: Ovary) -> _Tissue:
    patient = np.random.default_rng((*ovary.seed[:2], 3)).normal(size=6)
    own = np.random.default_rng(ovary.seed).normal(size=6)
    # Radius, unevenness, cysts, vessels, the odds of clustering, and the focus.
    if ovary.malignant:
        typical = (16, 0.55, 1.5, 70, 2.0, 2.2)
    elif ovary.premenopausal:
        typical = (15, 0.35, 5.0, 45, 0.2, 3.0)
    else:
        typical = (12, 0.3, 0.5, 15, 0.2, 3.0)
    spread = np.array([0.15, 0.3, 0.4, 0.4, 0.8, 0.25])
    radius, unevenness, cysts, vessels, odds, focus = typical * np.exp(
        spread * (patient + own) / math.sqrt(2)
    )
    return _Tissue(
        min(radius, 22), unevenness, round(cysts), round(vessels), odds / (1 + odds), focus
    )


@attrs.frozen(kw_only=True)
class Slice:
    """Both images of a plane are drawn from the same anatomy, when they are asked for."""

    ovary: Ovary
    place: int
    probe: str
    pixels: int

    def photoacoustic(self, noise: float) -> Image:
        return self._heard(self.pressure(), noise, passes=1)

    def ultrasound(self) -> Image:
        return self._heard(self.reflectivity(), ECHO_NOISE, passes=2)

    def outline(self) -> Image:
        inside = (self._anatomy().radial < 1).astype(np.uint8)
        return Image(values=inside[None, None], grid=Grid.regular(inside.shape, self.pixel_mm))

    def pressure(self) -> Array:
        """`[z, x]`: absorption times fluence."""
        anatomy, random = self._anatomy(), self.random(1)
        x_mm = self._axis_mm
        beam_x_mm = anatomy.centre_mm[1] + random.normal(0, 2)
        beam = np.exp(-0.5 * ((x_mm - beam_x_mm) * FWHM_PER_SIGMA / _BEAM_FWHM_MM) ** 2)
        depth_mm = np.cumsum(anatomy.radial < 1, axis=0, dtype=np.float32) * self.pixel_mm
        fluence = beam.astype(np.float32) * np.exp(-_LIGHT_LOSS_PER_MM * depth_mm)
        stroma = np.exp(anatomy.tissue.unevenness * self._texture(random, 2.5))
        vessels = self._vessels(anatomy, beam_x_mm, random)
        pressure: Array = anatomy.solid * (stroma + vessels) * fluence
        return pressure

    def reflectivity(self) -> Array:
        """`[z, x]`: the strength of the scatterers."""
        anatomy, random = self._anatomy(), self.random(2)
        texture = np.exp(anatomy.tissue.unevenness * 1.5 * self._texture(random, 1.2))
        from_surface_mm = (anatomy.radial - 1) * np.float32(anatomy.radii_mm.mean())
        capsule = 1.5 * np.exp(-np.minimum(np.square(from_surface_mm / 0.4), 30))
        strength: Array = anatomy.solid * texture + capsule
        return strength

    @property
    def pixel_mm(self) -> float:
        return FIELD_MM / self.pixels

    @property
    def _axis_mm(self) -> Array:
        return (np.arange(self.pixels, dtype=np.float32) + 0.5) * self.pixel_mm

    def random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng((*self.ovary.seed, self.place, stream))

    def _anatomy(self) -> _Anatomy:
        tissue, random = _tissue(self.ovary), self.random(0)
        centre_mm = FIELD_MM / 2 + random.uniform(-6, 6, 2)
        radii_mm = tissue.radius_mm * random.uniform(0.8, 1.05) * np.array([0.72, 1])

        def squared(centre: Array, radii: Array) -> Array:
            z, x = (((self._axis_mm - centre[:, None]) / radii[:, None]) ** 2).astype(np.float32)
            distances: Array = z[:, None] + x
            return distances

        radial = np.sqrt(squared(centre_mm, radii_mm))
        radial *= 1 + 0.12 * tissue.unevenness * self._texture(random, 4)
        solid = radial < 1
        for _ in range(tissue.cysts):
            place_mm = centre_mm + radii_mm * random.uniform(-0.55, 0.55, 2)
            solid &= squared(place_mm, np.full(2, random.uniform(1, 3))) > 1
        return _Anatomy(tissue, centre_mm, radii_mm, solid, radial)

    def _texture(self, random: np.random.Generator, scale_mm: float) -> Array:
        """A smooth random field with a standard deviation of 1, the same for any pixel size."""
        from scipy.ndimage import gaussian_filter

        coarse = gaussian_filter(
            random.standard_normal((_TEXTURE_POINTS,) * 2), scale_mm, mode="wrap"
        )
        picture = PIL.Image.fromarray((coarse / coarse.std()).astype(np.float32))
        return np.asarray(picture.resize((self.pixels,) * 2, PIL.Image.Resampling.BICUBIC))

    def _vessels(self, anatomy: _Anatomy, beam_x_mm: float, random: np.random.Generator) -> Array:
        """Their absorption over the stroma's, where they cross the plane."""
        tissue, (centre_z_mm, _) = anatomy.tissue, anatomy.centre_mm
        places_mm = anatomy.centre_mm + anatomy.radii_mm * random.uniform(
            -1, 1, (tissue.vessels, 2)
        )
        focus_mm = random.normal((centre_z_mm - anatomy.radii_mm[0] / 3, beam_x_mm), 2.5)
        # A plane may pass through the focus, or only graze it.
        crowding = tissue.clustering * random.beta(2, 1)
        crowded = random.random(tissue.vessels) < crowding
        places_mm[crowded] = random.normal(focus_mm, tissue.focus_mm, (crowded.sum(), 2))
        sizes_mm = random.uniform(0.25, 0.8, (2, 1, tissue.vessels))
        offsets = (self._axis_mm[:, None] - places_mm.T[:, None]) / sizes_mm
        along_z, along_x = np.exp(-0.5 * offsets.clip(-7, 7) ** 2).astype(np.float32)
        # Between the vessels that the probe resolves, the focus is filled with microvessels.
        bed = np.exp(
            -0.5 * ((self._axis_mm - focus_mm[:, None]) / tissue.focus_mm).clip(-7, 7) ** 2
        )
        absorption: Array = (_MICROVESSEL_ABSORPTION * crowding * np.outer(*bed)).astype(np.float32)
        for strength, rows, columns in zip(
            random.uniform(1, 4, tissue.vessels), along_z.T, along_x.T, strict=True
        ):
            near = rows > 1e-3
            absorption[near] += np.outer(strength * rows[near], columns)
        return absorption

    def _heard(self, strength: Array, noise: float, passes: int) -> Image:
        """The envelope of unresolved sources with random phases, blurred by the probe."""
        from scipy import fft

        frequency_mhz, bandwidth = PROBES[self.probe]
        wavelength_mm = SOUND_MM_PER_US / frequency_mhz
        fwhm_mm = (
            np.array([0.88 / bandwidth / passes, _F_NUMBER / math.sqrt(passes)]) * wavelength_mm
        )
        cycles = np.outer(fwhm_mm / FWHM_PER_SIGMA, fft.fftfreq(self.pixels, self.pixel_mm))
        gains = np.exp(-2 * np.minimum(np.pi * cycles, 3) ** 2)
        gains = (gains / np.sqrt(np.mean(gains**2, axis=1, keepdims=True))).astype(np.float32)
        sources = (
            self.random(2 + passes)
            .standard_normal((self.pixels, 2 * self.pixels), np.float32)
            .view(np.complex64)
        )
        sources *= np.sqrt((np.square(strength) + noise**2) / 2)
        envelope = np.abs(fft.ifft2(fft.fft2(sources) * np.outer(*gains)))
        grid = Grid.regular((self.pixels, self.pixels), self.pixel_mm)
        return Image(values=envelope[None, None], kind="envelope", grid=grid)
