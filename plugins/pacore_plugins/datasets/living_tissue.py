"""Skin, fat and muscle with blood in them, and their photoacoustic image by photon Monte Carlo.

Scattering is from Jacques's review (Physics in Medicine and Biology 58, R37, 2013), as his program
mcxyz and the SIMPA toolkit list it. Only the absorption tables are shared with any method.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import attrs
import numpy as np

from pacore import Array, ChannelData, Grid, Image
from pacore_plugins.common.optics.absorption import absorption_per_cm

PIXEL_MM = 0.25
GRID = Grid.regular((80, 96), PIXEL_MM)
#: `[z]`: each row's depth below the skin's surface. The first rows hold water.
DEPTHS_MM = GRID.z_mm - 3.5 * PIXEL_MM
WAVELENGTHS_NM = tuple(float(nm) for nm in range(700, 901, 20))
#: The share of melanosomes in the epidermis.
SKIN_TONES = {"light": 0.025, "medium": 0.12, "dark": 0.3}

_WATER_ROWS = int((DEPTHS_MM < 0).sum())
#: The tissue goes on below the image, since light comes back from there.
_Z_MM = (np.arange(112)[:, None] + 0.5) * PIXEL_MM
_EPIDERMIS_MM, _BEAM_MM, _INDEX = 0.06, 26.0, 1.4 / 1.33


@attrs.frozen(kw_only=True)
class Tissue:
    """Shares by volume, and the reduced scattering: at 500 nm, Rayleigh's part and Mie's power."""

    blood: float
    so2: float
    water: float
    fat: float = 0.0
    scattering_per_mm: float
    rayleigh: float
    mie: float

    def varied(self, random: np.random.Generator) -> Self:
        """Another subject's."""
        return attrs.evolve(
            self,
            blood=self.blood * random.lognormal(0, 0.4),
            so2=self.so2 + random.uniform(-0.15, 0.15),
            water=self.water * random.uniform(0.85, 1.15),
            scattering_per_mm=self.scattering_per_mm * random.lognormal(0, 0.2),
            mie=self.mie * random.uniform(0.7, 1.3),
        )


DERMIS = Tissue(blood=0.005, so2=0.67, water=0.65, scattering_per_mm=4.24, rayleigh=0.62, mie=1.0)
FAT = Tissue(
    blood=0.007, so2=0.7, water=0.15, fat=0.75, scattering_per_mm=1.93, rayleigh=0.174, mie=0.447
)
MUSCLE = Tissue(blood=0.025, so2=0.65, water=0.68, scattering_per_mm=1.61, rayleigh=0.21, mie=1.5)
TUMOUR = Tissue(blood=0.05, so2=0.5, water=0.75, scattering_per_mm=1.91, rayleigh=0.153, mie=1.091)
BLOOD = Tissue(blood=1, so2=0.7, water=0.8, scattering_per_mm=2.34, rayleigh=0, mie=0.93)


@attrs.frozen(kw_only=True)
class Inclusion:
    """An ellipse of one tissue, which runs across the image's plane."""

    tissue: Tissue
    x_mm: float
    depth_mm: float
    #: Along x and along z.
    radii_mm: tuple[float, float]

    def covers(self, depths_mm: Array) -> Array:
        """`[z, x]` on the columns of `GRID`."""
        across, down = GRID.x_mm - self.x_mm, depths_mm.reshape(-1, 1) - self.depth_mm
        inside: Array = np.hypot(across / self.radii_mm[0], down / self.radii_mm[1]) <= 1
        return inside


@attrs.frozen(kw_only=True)
class Body:
    """Layers whose borders wave, and whose blood is spread unevenly, with inclusions in them."""

    melanosomes: float
    dermis_mm: float
    fat_mm: float
    inclusions: tuple[Inclusion, ...]
    #: Draws the layers' tissues, and the photons.
    seed: tuple[int, ...]

    def optics(self, wavelengths_nm: Array) -> tuple[Array, Array]:
        """The absorption and the reduced scattering in 1/mm, `[z, x, wavelength]`."""
        from scipy.ndimage import gaussian_filter

        random = np.random.default_rng(self.seed)
        dermis, fat, muscle = (attrs.astuple(each.varied(random)) for each in (DERMIS, FAT, MUSCLE))
        uneven = gaussian_filter(random.normal(size=(3, len(_Z_MM), len(GRID.x_mm))), (0, 6, 6))
        uneven /= uneven.std(axis=(1, 2), keepdims=True)
        below_mm = (_Z_MM - self.dermis_mm)[..., None]
        fat_mm = self.fat_mm * (1 + 0.15 * uneven[0, 0, :, None])
        made_of = np.where(below_mm < 0, dermis, np.where(below_mm < fat_mm, fat, muscle))
        made_of[..., 0] *= np.exp(0.15 * uneven[1])
        made_of[..., 1] += 0.03 * uneven[2]
        for inclusion in self.inclusions:
            made_of[inclusion.covers(_Z_MM)] = attrs.astuple(inclusion.tissue)

        blood, so2, water, lipid, scattering, rayleigh, mie = np.moveaxis(made_of[..., None], 2, 0)
        hb, hbo2, h2o, oil = absorption_per_cm(["Hb", "HbO2", "water", "lipid"], wavelengths_nm)
        per_cm = blood * (so2 * hbo2 + (1 - so2) * hb) + water * h2o + lipid * oil
        relative = wavelengths_nm / 500
        return per_cm / 10, scattering * (rayleigh * relative**-4 + (1 - rayleigh) * relative**-mie)


def pressures(states: Sequence[Body], wavelengths_nm: Sequence[float], photons: int) -> Array:
    """`[state, wavelength, z, x]` on `GRID`: the energy absorbed per mm, over the beam's fluence.

    The states of one body share their photons, so that only a true change tells them apart.
    """
    from scipy.ndimage import gaussian_filter

    from pacore_plugins.common.light.slab import Slab, light

    nm = np.array(wavelengths_nm)
    optics = zip(*(body.optics(nm) for body in states), strict=True)
    absorption, scattering = (np.concatenate(each, axis=2) for each in optics)
    melanosome_per_mm = 51.9 * (nm / 500) ** -3.5
    slab = Slab(
        absorption_per_mm=absorption,
        scattering_per_mm=scattering,
        pixel_mm=PIXEL_MM,
        beam_mm=_BEAM_MM,
        film=np.concatenate([b.melanosomes * _EPIDERMIS_MM * melanosome_per_mm for b in states]),
        index=_INDEX,
    )
    fluence, in_epidermis = light(slab, photons=photons, seed=states[0].seed)
    # Light is smooth over a pixel or two, and the photons' noise is not.
    absorbed = absorption * gaussian_filter(fluence, (1, 1, 0), mode="nearest")
    absorbed[0] += gaussian_filter(in_epidermis, (2, 0), mode="nearest") / PIXEL_MM
    seen = np.pad(absorbed, ((_WATER_ROWS, 0), (0, 0), (0, 0)))[: len(GRID.z_mm)]
    return np.moveaxis(seen, 2, 0).reshape(len(states), len(nm), *GRID.shape).astype(np.float32)


def recorded(
    clean: Array, wavelengths_nm: Sequence[float], noise: float, jitter: float, seed: Sequence[int]
) -> Image:
    """`clean[frame, wavelength, z, x]`, with each pulse's unrecorded error in energy, and noise."""
    random = np.random.default_rng((*seed, 1))
    energies = random.lognormal(0, jitter, (*clean.shape[:2], 1, 1))
    values = clean * energies + noise * random.standard_normal(clean.shape, np.float32)
    return Image(
        values=values.astype(np.float32), kind="pressure", wavelengths_nm=wavelengths_nm, grid=GRID
    )


def write(data: ChannelData | Image, stem: Path) -> Path:
    """As OME-TIFF, which holds the wavelengths, the pixel size and the frames' spacing."""
    import tifffile

    assert isinstance(data, Image)
    pixel_um = 1000 * data.require_grid().pixel_mm[0]
    # Without a UUID of its own, the file would differ every time.
    stated = {"axes": "TCYX", "PhysicalSizeY": pixel_um, "PhysicalSizeX": pixel_um, "UUID": "0"}
    if data.wavelengths_nm is not None:
        stated["Channel"] = {"EmissionWavelength": data.wavelengths_nm.tolist()}
    if data.times_s is not None and len(data.times_s) > 1:
        stated["TimeIncrement"] = float(data.times_s[1] - data.times_s[0])
    path = stem.with_name(f"{stem.name}.tif")
    tifffile.imwrite(path, data.values, ome=True, photometric="minisblack", metadata=stated)
    return path
