"""Maximum-intensity projections of a volume."""

from collections.abc import Iterator
from typing import Literal

import attrs
import numpy as np

from pacore import Array, Example, Frames, Grid, Image, InputError, Preprocessor, between
from pacore_plugins.common.spectra.counts import unusable

_Ends = tuple[float, float] | None


@attrs.frozen(kw_only=True)
class Project(Preprocessor):
    """The brightest voxel along one direction of a volume: a maximum-intensity projection.

    Each volume of a series gives one frame. Along z the rows stand for y, and along x the columns
    do. RF counts by its magnitude. Where the file states pulse energies, each slice is first
    divided by its own.
    """

    per_wavelength = True

    #: The direction to look along: z gives the view from the probe.
    along: Literal["x", "y", "z"] = attrs.field(
        default="y", validator=attrs.validators.in_(("x", "y", "z"))
    )
    #: Look only between these depths, such as below the skin.
    z_mm: _Ends = attrs.field(default=None, validator=between(-1e4, 1e4))

    def pools(self, frames: Frames) -> Array:
        if frames.y_mm is None:
            raise InputError(
                "it needs a volume, and these frames have no positions. Set slice_mm in [data] "
                "for a probe that was swept, or y_mm in [grid] for a matrix array."
            )
        return frames.moments

    def __call__(self, image: Image) -> Image:
        frames = Frames.of(image)
        moments, image = self.pools(frames), _amplitudes(self._slab(image))
        views = [
            self._view(image.take(frame=moments == moment) if moments.any() else image)
            for moment in range(moments.max() + 1)
        ]
        return Image.join(views, "frame").at(frames.pooled(moments))

    def merge(self, earlier: Image, later: Image, share: float) -> Image:
        if self.along == "y":
            return attrs.evolve(earlier, values=np.fmax(earlier.values, later.values))
        axis, grids = 2 + (self.along == "x"), (earlier.require_grid(), later.require_grid())
        y_mm = np.concatenate([grid.x_mm if self.along == "x" else grid.z_mm for grid in grids])
        return self._by_y(earlier, np.concatenate([earlier.values, later.values], axis), y_mm)

    def samples(self) -> Iterator[Example]:
        """Two small volumes, for `pacore check`."""
        values = np.random.default_rng(0).rayleigh(size=(6, 2, 12, 10)).astype(np.float32)
        grid, y_mm = Grid.regular((12, 10), 0.1), np.tile([0, 0.1, 0.2], 2)
        volumes = Image(
            values=values, kind="envelope", grid=grid, y_mm=y_mm, wavelengths_nm=[750, 850]
        )
        yield Example(inputs={"image": volumes})

    def _slab(self, image: Image) -> Image:
        if self.z_mm is None:
            return image
        depths_mm = image.require_grid().z_mm
        inside = np.flatnonzero((depths_mm >= min(self.z_mm)) & (depths_mm <= max(self.z_mm)))
        if not inside.size:
            raise InputError(
                f"z_mm is {list(self.z_mm)}, and the image's rows lie from {depths_mm[0]:g} to "
                f"{depths_mm[-1]:g} mm. Choose depths within that."
            )
        return image.take(z=slice(inside[0], inside[-1] + 1))

    def _view(self, volume: Image) -> Image:
        assert volume.y_mm is not None
        peaks = np.fmax.reduce(volume.values, axis={"y": 0, "z": 2, "x": 3}[self.along])
        if self.along == "y":
            return volume.around(peaks[None], frame=0)
        values = np.moveaxis(peaks, 0, 1 + (self.along == "x"))[None]
        return self._by_y(volume.frame(0), values, volume.y_mm)

    def _by_y(self, like: Image, values: Array, y_mm: Array) -> Image:
        """An image whose rows or columns lie at `y_mm`, in any order."""
        grid, order = like.require_grid(), np.argsort(y_mm)
        if self.along == "x":
            values, grid = (
                values[..., order],
                Grid(x_mm=y_mm[order], z_mm=grid.z_mm, labels=("z", "y")),
            )
        else:
            values, grid = (
                values[:, :, order],
                Grid(x_mm=grid.x_mm, z_mm=y_mm[order], labels=("y", "x")),
            )
        return attrs.evolve(like, values=values, grid=grid)


def _amplitudes(image: Image) -> Image:
    """Values whose maximum means something, without what holds only for a single slice."""
    values, kind = image.values, image.kind
    if kind == "rf" or values.dtype.kind == "c":
        values, kind = np.abs(values.astype(np.result_type(values, np.float32))), "envelope"
    if (blank := unusable(image, image.values)) is not None:
        values = np.where(blank, np.float32("nan"), values)
    if (gain := image.pulse_gain) is not None:
        values = values * gain[..., None, None].astype(np.float32)
    return Image(
        values=values,
        kind=kind,
        grid=image.grid,
        wavelengths_nm=image.wavelengths_nm,
        exposure_ms=image.exposure_ms,
        reflectance_scale=image.reflectance_scale,
        **Frames.of(image).coordinates,
    )
