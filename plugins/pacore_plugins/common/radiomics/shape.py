"""A lesion's shape. Its outline runs through the middle of each edge to a pixel outside it."""

import math

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from pacore import Array

NAMES = (
    *("log_area", "log_diameter", "elongation", "tallness", "uprightness", "slant", "extent"),
    *("sphericity", "solidity", "convexity", "radial_variation", "ellipse_misfit"),
)
#: By a square of four pixel centres, numbered 1, 2 above and 4, 8 below: the eighths of it that lie
#: inside, and how many corners the outline cuts off.
_EIGHTHS = (0, 1, 1, 4, 1, 4, 2, 7, 1, 2, 4, 7, 4, 7, 7, 8)
_CORNERS = (0, 1, 1, 0, 1, 0, 2, 1, 1, 2, 0, 1, 0, 1, 1, 0)


def measures(inside: Array, pixel: Array) -> list[float]:
    """`inside[z, x]` is cut to the lesion's bounds, and `pixel` is the spacing (z, x)."""
    padded = np.pad(inside, 1).view(np.uint8)
    pairs = padded[:, :-1] + 2 * padded[:, 1:]
    squares = np.bincount((pairs[:-1] + 4 * pairs[1:]).ravel(), minlength=16)
    area = squares @ _EIGHTHS / 8 * pixel.prod()
    straight = np.array([squares[5] + squares[10], squares[3] + squares[12]])
    perimeter = squares @ _CORNERS * math.hypot(*pixel) / 2 + straight @ pixel

    above, left = (
        np.argwhere(padded[1:] != padded[:-1]),
        np.argwhere(padded[:, 1:] != padded[:, :-1]),
    )
    outline = np.vstack([np.add(above, (-0.5, -1)), np.add(left, (-1, -0.5))]) * pixel
    hull = ConvexHull(outline)
    centre, spread = _moments(inside, pixel)
    offsets = outline - centre
    radii = np.hypot(*offsets.T)
    in_ellipse = np.sqrt(np.einsum("ij,ij->i", offsets @ np.linalg.inv(spread), offsets))
    minor, major = np.linalg.eigvalsh(spread)
    depth, width = inside.shape * pixel
    return [
        math.log(area),
        math.log(pdist(outline[hull.vertices]).max()),
        math.sqrt(minor / major),
        math.log(depth / width),
        (spread[0, 0] - spread[1, 1]) / (minor + major),
        2 * abs(spread[0, 1]) / (minor + major),
        area / (depth * width),
        2 * math.sqrt(math.pi * area) / perimeter,
        area / hull.volume,  # In the plane, these two are the hull's area and its perimeter.
        hull.area / perimeter,
        radii.std() / radii.mean(),
        in_ellipse.std() / in_ellipse.mean(),
    ]


def _moments(inside: Array, pixel: Array) -> tuple[Array, Array]:
    """The centre and the covariance of the pixels, each taken as a small rectangle."""
    shares = inside / np.count_nonzero(inside)
    by_row, by_column = shares.sum(axis=1), shares.sum(axis=0)
    z, x = np.arange(len(by_row)) * pixel[0], np.arange(len(by_column)) * pixel[1]
    centre = np.array([by_row @ z, by_column @ x])
    z, x = z - centre[0], x - centre[1]
    cross = z @ shares @ x
    spread = np.array([[by_row @ z**2, cross], [cross, by_column @ x**2]])
    return centre, spread + np.diag(pixel**2 / 12)
