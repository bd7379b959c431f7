"""Where the pixels are."""

from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from pacore.base.checks import Array, floats
from pacore.base.errors import InputError
from pacore.base.state import digest
from pacore.data.shown import Shown, counted, span


def _increasing(_grid: Any, field: "attrs.Attribute[Any]", centres: Array) -> None:
    ordered = centres.ndim == 1 and centres.size > 0 and (np.diff(centres) > 0).all()
    if not (ordered and np.isfinite(centres).all()):
        raise InputError(f"{field.name} must be a list of finite pixel centres that increase.")


@attrs.frozen(kw_only=True, eq=False)
class Grid(Shown):
    """Pixel centres in the plane y = 0: x is lateral and z is depth."""

    x_mm: Array = attrs.field(converter=floats, validator=_increasing)
    z_mm: Array = attrs.field(converter=floats, validator=_increasing)
    #: Whether nobody chose the ends, or the spacing. A beamformer may then choose better ones.
    default_field: bool = False
    default_pixel: bool = False
    #: What the rows and columns stand for in a picture. A projection of a volume may show y.
    labels: tuple[str, str] = ("z", "x")

    @classmethod
    def regular(cls, shape: tuple[int, int], pixel_mm: float | tuple[float, ...]) -> Self:
        """A grid of `shape` (z, x) whose first pixel lies at 0. `pixel_mm` may be (z, x)."""
        dz_mm, dx_mm = np.broadcast_to(pixel_mm, 2)
        return cls(x_mm=np.arange(shape[1]) * dx_mm, z_mm=np.arange(shape[0]) * dz_mm)

    def take(self, z: slice | Array = slice(None), x: slice | Array = slice(None)) -> Self:
        """Some of the rows and columns."""
        return attrs.evolve(self, x_mm=self.x_mm[x], z_mm=self.z_mm[z])

    def nearest(self, other: "Grid") -> tuple[Array, Array]:
        """Our row nearest each of `other`'s rows, and likewise the columns; -1 beyond our edge."""
        return _nearest(self.z_mm, other.z_mm), _nearest(self.x_mm, other.x_mm)

    @cached_property
    def key(self) -> str:
        """The same for grids with the same pixels."""
        return digest(self.x_mm, self.z_mm)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns: (z, x)."""
        return self.z_mm.size, self.x_mm.size

    @property
    def pixel_mm(self) -> tuple[float, float]:
        """The mean spacing (z, x); NaN along an axis with one pixel."""
        return _spacing(self.z_mm), _spacing(self.x_mm)

    @property
    def extent(self) -> str:
        """The ends of both axes, in words."""
        return f"{span(self.labels[0], self.z_mm, 'mm')}, {span(self.labels[1], self.x_mm, 'mm')}"

    def _facts(self) -> dict[str, str | None]:
        return {
            "Size": counted(dict(zip("zx", self.shape, strict=True))),
            "Field": self.extent,
            "Pixel": "pixels of {:.3g} by {:.3g} mm".format(*self.pixel_mm),
        }


def _nearest(centres_mm: Array, places_mm: Array) -> Array:
    indices = np.searchsorted((centres_mm[1:] + centres_mm[:-1]) / 2, places_mm)
    half_mm = np.diff(centres_mm).max(initial=0) / 2 + 1e-9
    return np.where(np.abs(centres_mm[indices] - places_mm) <= half_mm, indices, -1)


def _spacing(centres: Array) -> float:
    return float((centres[-1] - centres[0]) / (centres.size - 1)) if centres.size > 1 else np.nan
