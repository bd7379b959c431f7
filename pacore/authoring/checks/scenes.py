"""Small seeded scans in which the answer is known."""

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.channels import ChannelData
from pacore.data.geometry import linear_array, ring_array
from pacore.data.grid import Grid
from pacore.data.image import Image, Kind, Mask
from pacore.data.rows import Rows
from pacore.data.tables import Estimates, Features, Labels

#: Off the axis, so that a mirror image shows.
POINT_X_MM, POINT_Z_MM = 2.1, 11.0
#: Neither is the default, so that a plugin which ignores one is caught.
SOUND_SPEED_M_S, START_TIME_S = 1400.0, 1e-6
_RATE_HZ, _CENTER_HZ = 40e6, 5e6
#: The second frame is brighter, so that anything shared between frames shows.
_GAINS = np.array([1, 3])

LINE_MM = linear_array(48, 0.3)
RING_MM = ring_array(128, 12) + np.array([0, 0, 10])


def point_grid() -> Grid:
    """It reaches up to half the point's depth, where a two-way delay would put it."""
    return Grid(x_mm=np.linspace(-3.6, 3.6, 37), z_mm=np.linspace(4.5, 13.5, 258))


def point_image() -> Image:
    """The true image of `point_source`."""
    grid = point_grid()
    squares_mm2 = (grid.z_mm[:, None] - POINT_Z_MM) ** 2 + (grid.x_mm - POINT_X_MM) ** 2
    values = np.multiply.outer(np.outer(_GAINS, [1, 0.5]), np.exp(-squares_mm2 / 0.1))
    return Image(values=values.astype(np.float32), kind="pressure", grid=grid)


def point_source(
    positions_mm: Array = LINE_MM, angles_deg: tuple[float, ...] | None = None, seed: int = 0
) -> ChannelData:
    """Two frames of one absorber at two wavelengths, or of one scatterer under plane waves."""
    x_mm, _, z_mm = positions_mm.T
    paths_mm = np.tile(np.hypot(x_mm - POINT_X_MM, z_mm - POINT_Z_MM), (2, 1))
    if angles_deg is not None:
        angles = np.radians(angles_deg)[:, None]
        paths_mm = paths_mm[:1] + POINT_Z_MM * np.cos(angles) + POINT_X_MM * np.sin(angles)
    times_s = START_TIME_S + np.arange(768) / _RATE_HZ
    cycles = _CENTER_HZ * (times_s - paths_mm[..., None] * 1e-3 / SOUND_SPEED_M_S)
    # Neither even nor odd: round a ring, an odd pulse cancels, and so does an even one's slope.
    pulses = np.cos(2 * np.pi * cycles + np.pi / 4) * np.exp(-2 * cycles**2)
    pulses *= np.linspace(1, 0.5, len(pulses))[:, None, None]
    noise = np.random.default_rng(seed).normal(0, 0.05, (2, *pulses.shape))
    return ChannelData(
        values=(_GAINS[:, None, None, None] * pulses + noise).astype(np.float32),
        element_positions_mm=positions_mm.copy(),
        sampling_rate_hz=_RATE_HZ,
        sound_speed_m_s=SOUND_SPEED_M_S,
        start_time_s=START_TIME_S,
        center_frequency_hz=_CENTER_HZ,
        wavelengths_nm=None if angles_deg else [750, 850],
        transmit_angles_deg=angles_deg,
    )


@attrs.frozen(kw_only=True)
class Scene:
    """Two frames of two blobs, each a mixture of two materials."""

    kind: Kind
    wavelengths_nm: tuple[float, ...]
    #: The second material's share of the left blob and of the right one.
    shares: tuple[float, float] = (0, 1)
    seed: int = 0
    #: 0 gives the true image.
    noise: float = 1

    @property
    def grid(self) -> Grid:
        if self.kind == "rf":
            return Grid.regular((256, 16), (1e3 * SOUND_SPEED_M_S / _RATE_HZ, 0.3))
        return Grid.regular((80, 72), 0.3)

    def _blobs(self) -> Array:
        """`[frame, z, x]`, peaking at 1. The blobs move and grow from one frame to the next."""
        z, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in self.grid.shape), indexing="ij")
        squares = [((abs(x) - 0.25) ** 2 + (z - 0.1 * n) ** 2) / (1 + n / 2) for n in range(2)]
        return np.exp(-60 * np.array(squares))

    def _share(self) -> Array:
        """`[z, x]`"""
        depth, width = self.grid.shape
        return np.tile(np.repeat(self.shares, width // 2), (depth, 1)).astype(float)

    def image(self) -> Image:
        random = np.random.default_rng(self.seed)
        rising = np.linspace(0.05, 0.3, len(self.wavelengths_nm))[:, None, None]
        spectra = self._share() * rising + (1 - self._share()) * (0.32 - rising)
        values = _GAINS[:, None, None, None] * spectra * self._blobs()[:, None]
        values = values * random.normal(1, 0.03 * self.noise, values.shape)
        values = values + random.rayleigh(1e-3 * self.noise + 1e-9, values.shape)
        if self.kind == "rf":
            rows = np.arange(self.grid.shape[0])[:, None]
            values = values * np.cos(
                2 * np.pi * _CENTER_HZ / _RATE_HZ * (1 - self._share() / 2) * rows
            )
        elif self.kind == "db":
            values = 20 * np.log10(values)
        return Image(
            values=values.astype(np.float32),
            kind=self.kind,
            grid=self.grid,
            wavelengths_nm=self.wavelengths_nm,
            axial_rate_hz=_RATE_HZ if self.kind == "rf" else None,
        )

    def uniform(self, level: float) -> Image:
        """One frame that has this level throughout."""
        image = self.image().frame(0)
        return attrs.evolve(image, values=np.full_like(image.values, level))

    def mask(self) -> Mask:
        return Mask(values=self._blobs() > 0.6, grid=self.grid)

    def rows(self) -> Rows:
        pixels = np.flatnonzero(self.mask().values)
        return Rows(frames=2, shape=self.grid.shape, pixels=pixels, grid=self.grid)

    def features(self) -> Features:
        return Features(
            values=self.image().pixels(self.mask()),
            names=[f"{nm:g} nm" for nm in self.wavelengths_nm],
            wavelengths_nm=self.wavelengths_nm,
            rows=self.rows(),
        )

    def estimates(self, rows: Rows, names: tuple[str, ...]) -> Estimates:
        """The second material's share, and under a second name the first's."""
        share = rows.take(self._share()) if rows.shape else np.full(len(rows), self.shares[1])
        values = np.column_stack([share, 1 - share][: len(names)]).astype(float)
        return Estimates(values=values, names=names, rows=rows)

    def labels(self, rows: Rows, classes: tuple[str, str]) -> Labels:
        second = self.estimates(rows, ("share",)).values[:, 0] > 0.5
        return Labels(values=(1 + second).astype(np.uint8), classes=classes, rows=rows)
