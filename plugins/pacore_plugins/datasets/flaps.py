"""Simulated hyperspectral cubes of a flap of tissue whose blood supply fails."""

from functools import cache, partial
from pathlib import Path

import attrs
import numpy as np
from attrs.validators import max_len, min_len

from pacore import Array, Case, ChannelData, Dataset, Grid, Image, Rectangle, between
from pacore_plugins.common.optics.absorption import absorption_per_cm
from pacore_plugins.datasets import living_tissue

_GRID = Grid.regular((48, 64), 1.0)
#: The flap's shares of blood and water, over the surroundings', and its saturation.
_STATES = {"healthy": (1, 1, 0.75), "ischaemic": (0.4, 0.9, 0.2), "congested": (2.5, 1.2, 0.35)}
_REGIONS = (
    Rectangle(label="flap", x0_mm=28, x1_mm=48, z0_mm=17, z1_mm=31),
    Rectangle(label="surroundings", x0_mm=2, x1_mm=12, z0_mm=17, z1_mm=31),
)


@cache
def _curve() -> np.polynomial.Polynomial:
    """The logarithm of a half-space's reflectance, by that of μa / μs′."""
    from pacore_plugins.common.light.photons import Medium, trace

    anisotropy, cosines, ratios = 0.8, np.linspace(-1, 1, 2001), np.geomspace(1e-3, 10, 13)
    phase = (1 - anisotropy**2) / (
        4 * np.pi * (1 + anisotropy**2 - 2 * anisotropy * cosines) ** 1.5
    )
    found = [
        trace(
            Medium(phase=phase, albedo=1 / (1 + ratio * (1 - anisotropy)), index=1.4),
            photons=round(10_000 * ratio**0.3),
            reach=1e4,
        ).reflected
        for ratio in ratios
    ]
    return np.polynomial.Polynomial.fit(np.log(ratios), np.log(found), 5)


def reflectance(shares: Array, scattering_per_mm: Array, wavelengths_nm: Array) -> Array:
    """`[..., wavelength]`, for the shares `[..., 4]` of Hb, HbO2, water and fat by volume."""
    per_mm = shares @ absorption_per_cm(["Hb", "HbO2", "water", "lipid"], wavelengths_nm) / 10
    return np.asarray(np.exp(_curve()(np.log(per_mm / scattering_per_mm).clip(-8, 3))))


@attrs.frozen(kw_only=True)
class Flaps(Dataset):
    """Reflectance cubes of a healthy, an ischaemic and a congested flap of tissue (simulated).

    Each pixel reflects as an even half-space does in a photon Monte Carlo, under a lamp that is
    brighter in the middle. The regions are the `flap` and its `surroundings`, and the columns are
    `state` and the flap's true `so2`.
    """

    #: The camera's bands.
    wavelengths_nm: tuple[float, ...] = attrs.field(
        default=tuple(float(nm) for nm in range(500, 1000, 5)),
        validator=[min_len(1), max_len(1000), between(450, 1000, "nm")],
    )
    #: The noise's standard deviation, as a share of each value.
    noise: float = attrs.field(default=0.01, validator=between(0, 1))
    #: Another seed gives other tissue and noise.
    seed: int = attrs.field(default=0, validator=between(0, 2**32 - 1))

    def __call__(self) -> list[Case]:
        return [
            Case(
                id=state,
                data=partial(self._cube, state),
                companions={"regions": _REGIONS},
                columns={"state": state, "so2": f"{so2:g}"},
            )
            for state, (_, _, so2) in _STATES.items()
        ]

    def write(self, data: ChannelData | Image, stem: Path) -> Path:
        return living_tissue.write(data, stem)

    def _cube(self, state: str) -> Image:
        from scipy.ndimage import gaussian_filter

        random, nm = (
            np.random.default_rng((self.seed, *state.encode())),
            np.array(self.wavelengths_nm),
        )
        x_mm, z_mm = _GRID.x_mm, _GRID.z_mm[:, None]
        inside = gaussian_filter(1.0 * (np.hypot((x_mm - 38) / 20, (z_mm - 24) / 14) < 1), 1)
        around, flap = np.array(_STATES["healthy"]), np.array(_STATES[state])
        blood, water, so2 = (around + inside.T[..., None] * (flap - around)).T
        uneven = gaussian_filter(random.normal(size=_GRID.shape), 2)
        blood = 0.02 * blood * np.exp(0.15 * uneven / uneven.std())
        shares = np.stack([blood * (1 - so2), blood * so2, 0.6 * water, 0.2 + 0 * water], axis=-1)
        values = reflectance(shares, (nm / 800) ** -1.2, nm)
        values *= np.exp(-((x_mm - 32) ** 2 + (z_mm - 24) ** 2) / 60**2)[..., None]
        values *= random.normal(1, self.noise, values.shape)
        cube = np.moveaxis(values, 2, 0)[None].astype(np.float32)
        return Image(values=cube, kind="reflectance", wavelengths_nm=nm, grid=_GRID)
