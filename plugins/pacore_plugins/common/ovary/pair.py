"""A photoacoustic image and the ultrasound image of the same area."""

from typing import Self

import attrs
import numpy as np

from pacore import Grid, Image, InputError
from pacore_plugins.common.ovary.window import edges_mm


@attrs.frozen(kw_only=True, eq=False)
class Pair:
    """The images that are in use, each with its grid."""

    photoacoustic: Image | None
    ultrasound: Image | None

    @classmethod
    def of(cls, image: Image, ultrasound: Image | None, modality: str) -> Self:
        if modality == "photoacoustic":
            return cls(photoacoustic=image, ultrasound=None)
        if ultrasound is None and modality == "both":
            raise InputError(
                "it learned from pairs, and this scan has no ultrasound image. Name one in the "
                'manifest\'s `ultrasound` column, or train with modality = "photoacoustic".'
            )
        echo = image if ultrasound is None else _registered(ultrasound, image)
        return cls(photoacoustic=image if modality == "both" else None, ultrasound=echo)

    @property
    def pixel_mm(self) -> float:
        """The longest side of any pixel."""
        images = (self.photoacoustic, self.ultrasound)
        return max(max(image.require_grid().pixel_mm) for image in images if image is not None)


def _registered(ultrasound: Image, image: Image) -> Image:
    """The ultrasound image, with a frame for each of the other's, if both cover one area."""
    frames, grid = len(image.values), image.require_grid()
    if len(ultrasound.values) not in (1, frames):
        raise InputError(
            f"the ultrasound image has {len(ultrasound.values)} frames and the photoacoustic "
            f"image {frames}. Give one for each, or one for all."
        )
    if ultrasound.grid is None and ultrasound.values.shape[2:] == grid.shape:
        ultrasound = attrs.evolve(ultrasound, grid=grid)
    own = ultrasound.require_grid()
    tolerance_mm = 1.01 * np.maximum(grid.pixel_mm, own.pixel_mm)[:, None]
    if not (np.abs(edges_mm(own) - edges_mm(grid)) <= tolerance_mm).all():
        raise InputError(
            f"the pair covers different areas: the photoacoustic image {_area(grid)}, the "
            f"ultrasound image {_area(own)}. Export both over one area, or check their pixel_mm."
        )
    values = np.broadcast_to(ultrasound.values, (frames, *ultrasound.values.shape[1:]))
    return attrs.evolve(
        ultrasound, values=values, pulse_energy=None, noise_peak=None, noise_deviation=None
    )


def _area(grid: Grid) -> str:
    (top, bottom), (left, right) = edges_mm(grid)
    return f"x {left:.1f} to {right:.1f} mm and z {top:.1f} to {bottom:.1f} mm"
