"""The part of a space in which new points like some known ones will fall."""

from typing import Self

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError

#: Every direction is given this share of the points' whole variance, since a few points show only
#: the main ones.
_FLOOR = 0.01
_FOLDS = 5
_QUANTILE = 0.99
_ITERATIONS = 8


@attrs.frozen(kw_only=True, eq=False)
class Ellipsoid:
    """A ball that is stretched along the directions in which the known points vary most."""

    #: `[dimension]`
    centre: Array
    #: `[dimension]`: what each is multiplied by, to make them comparable.
    scales: Array
    #: `[dimension, axis]`: orthogonal and shorter than 1. The longer, the more it is stretched.
    axes: Array
    radius: float = 0.0

    def __attrs_post_init__(self) -> None:
        parts = [np.asarray(each) for each in (self.centre, self.scales, self.axes, self.radius)]
        fits = [each.ndim for each in parts] == [1, 1, 2, 0]
        if not (fits and len(self.centre) == len(self.scales) == len(self.axes)) or not all(
            each.dtype.kind == "f" and np.isfinite(each).all() for each in parts
        ):
            raise InputError("The model's test of unknown rows is damaged. Train it again.")

    @classmethod
    def around(
        cls,
        points: Array,
        classes: Array,
        groups: Array,
        *,
        axes: int = 6,
        same_unit: bool = True,
        least_radius: float = 0.0,
    ) -> Self:
        """Its size comes from the distances of points that were held out, group by group.

        Groups that were never seen differ by more than a few seen ones show. So the radius is 1.75
        times the distance that holds 99% of every class, and more if groups or points are few.
        """
        points, folds = points.astype(np.float64), _folds(classes, groups)
        held_out = np.zeros(len(points))
        for fold in np.unique(folds):
            if (kept := folds != fold).any():
                without = cls._shaped(points[kept], axes, same_unit)
                held_out[~kept] = without.distances(points[~kept])
        reach = max(np.quantile(held_out[classes == k], _QUANTILE) for k in np.unique(classes))
        margin = 1.75 + 1.5 / len(np.unique(groups)) ** 0.5 + 20 / len(points)
        radius = float(max(least_radius, margin * reach))
        return attrs.evolve(cls._shaped(points, axes, same_unit), radius=radius)

    @classmethod
    def _shaped(cls, points: Array, axes: int, same_unit: bool) -> Self:
        centre, scales = points.mean(axis=0), np.ones(points.shape[1])
        if not same_unit:  # A dimension that never varied has no scale, and is left out.
            scales /= np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), np.inf)
        scaled = (points - centre) * scales / len(points) ** 0.5
        directions, variances = _main_directions(scaled, axes)
        floor = _FLOOR * np.square(scaled).sum() + np.finfo(float).tiny
        stretch = np.sqrt(variances / (variances + floor))
        return cls(centre=centre, scales=scales, axes=directions * stretch)

    def distances(self, points: Array) -> Array:
        """`[point]`: Mahalanobis distances, in the unit of `radius`. None exceeds the plain one."""
        dtype = np.result_type(points, np.float32)
        offsets = points - self.centre.astype(dtype)
        if (self.scales != 1).any():
            offsets *= self.scales.astype(dtype)
        along = self.axes.T.astype(dtype) @ offsets.T
        squares = np.einsum("ij,ij->i", offsets, offsets) - np.einsum("ji,ji->i", along, along)
        distances: Array = np.sqrt(np.maximum(squares, 0))
        return distances

    def holds(self, points: Array) -> Array:
        """`[point]`: whether it lies inside."""
        return self.distances(points) <= self.radius

    def holds_directions(self, points: Array, lengths: Array) -> Array:
        """`holds(points / lengths)` where all scales are 1, in one pass over the points."""
        basis = np.column_stack([self.centre, self.axes]).T
        products = basis.astype(points.dtype) @ points.T
        products /= lengths
        products -= (basis @ self.centre).astype(points.dtype)[:, None]
        # The squared distance from the centre, less what the axes take off.
        squares = 1 - float(self.centre @ self.centre) - 2 * products[0]
        squares -= np.einsum("ji,ji->i", products[1:], products[1:])
        inside: Array = squares <= self.radius**2
        return inside


def _folds(classes: Array, groups: Array) -> Array:
    """A number for each point. A class is held out by groups, or in stretches if it has only one.

    No fold takes a whole class, which would then seem to lie far from everything known.
    """
    folds = np.empty(len(classes), int)
    for each in np.unique(classes):
        units = np.unique(groups[classes == each], return_inverse=True)[1]
        in_stretches = np.arange(len(units)) * _FOLDS // len(units)
        folds[classes == each] = units % _FOLDS if units.any() else in_stretches
    return folds


def _main_directions(centred: Array, count: int) -> tuple[Array, Array]:
    """`[dimension, count]`, and the sum of squares along each. It needs no covariance matrix."""
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], min(count, *centred.shape)))
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    _, lengths, rotation = np.linalg.svd(centred @ basis, full_matrices=False)
    return basis @ rotation.T, lengths**2
