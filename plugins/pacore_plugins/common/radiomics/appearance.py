"""A lesion's brightness, its gradients and its texture."""

import math
from collections.abc import Iterator

import numpy as np

from pacore import Array
from pacore_plugins.common.radiomics import kernels
from pacore_plugins.common.radiomics.zones import Zones, widened

#: In pixels: the blurs before a gradient, and the distances between the pixels of a pair.
_SCALES = (1, 2, 4)
_GREY_LEVELS = 32
_GRADIENTS = ("inside", "surround", "border", "border_sd", "outward", "curvature")
_TEXTURES = ("contrast", "homogeneity", "correlation", "entropy", "uniformity")

NAMES = (
    *(f"intensity_{each}" for each in ("mean", "sd", "skewness", "kurtosis", "p10", "p50", "p90")),
    *(
        f"intensity_{zone}_{each}"
        for zone in ("core", "rim", "surround")
        for each in ("mean", "sd")
    ),
    *(f"intensity_{each}" for each in ("contrast", "above", "behind", "shadow")),
    *(f"gradient_{each}_{scale}" for scale in _SCALES for each in _GRADIENTS),
    *(f"texture_{each}_{scale}" for scale in _SCALES for each in _TEXTURES),
)


def measures(picture: Array, zones: Zones) -> list[float]:
    """`picture[z, x]` is the whole image, and finite."""
    window = np.array(picture[zones.window], np.float64, order="C")
    return [
        *_intensities(window.ravel(), zones),
        *_along_the_beam(picture, zones),
        *_gradients(picture, zones),
        *_textures(window, zones.inside),
    ]


def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else 0.0


def _intensities(values: Array, zones: Zones) -> Iterator[float]:
    inside, surround = np.sort(values[zones.inside]), values[zones.surround]
    mean = inside.mean()
    centred = inside - mean if inside[-1] > inside[0] else 0 * inside
    squares = centred * centred
    variance = squares.mean()
    yield from (mean, math.sqrt(variance), _ratio(squares @ centred / len(inside), variance**1.5))
    yield _ratio(squares @ squares / len(inside) - 3 * variance**2, variance**2)
    yield from np.interp(
        np.array([0.1, 0.5, 0.9]) * (len(inside) - 1), np.arange(len(inside)), inside
    )
    for part in (values[zones.core], values[zones.rim], surround):
        yield from (part.mean(), part.std())
    yield _ratio(mean - surround.mean(), math.sqrt(variance + surround.var()))


def _along_the_beam(picture: Array, zones: Zones) -> Iterator[float]:
    """The means within a radius above and behind it, and how much darker that is than beside."""
    (z, x), (far_z, far_x) = zones.bounds, widened(zones.bounds, zones.radius + 1, picture.shape)
    above, deep = picture[far_z.start : z.start, x], picture[z.stop : far_z.stop]
    beside = np.hstack([deep[:, far_x.start : x.start], deep[:, x.stop : far_x.stop]])
    own, behind = picture[z, x], deep[:, x]
    yield from ((each if each.size else own).mean(dtype=float) for each in (above, behind))
    yield beside.mean(dtype=float) - behind.mean(dtype=float) if beside.size else 0.0


def _gradients(picture: Array, zones: Zones) -> Iterator[float]:
    z, x = zones.window
    shape = z.stop - z.start, x.stop - x.start
    centre_z, centre_x = (each.mean() for each in np.divmod(zones.inside, shape[1]))
    found = np.empty((3, *shape), np.float32)
    size, outward, curvature = found.reshape(3, -1)
    for scale in _SCALES:
        weights = np.exp(-0.5 * (np.arange(-4 * scale, 4 * scale + 1) / scale) ** 2)
        blurred = np.zeros((shape[0] + 2, shape[1] + 2), np.float32)
        padded = _with_margin(picture, zones.window, 4 * scale + 1)
        kernels.blur(padded, (weights / weights.sum()).astype(np.float32), blurred)
        kernels.derivatives(blurred, centre_z, centre_x, found)
        border = size[zones.border]
        yield from (size[zones.inside].mean(), size[zones.surround].mean())
        yield from (border.mean(), border.std(), _ratio(outward[zones.border].sum(), border.sum()))
        yield curvature[zones.inside].std()


def _with_margin(picture: Array, window: tuple[slice, slice], margin: int) -> Array:
    """Beyond the image, its edge is repeated. The offset goes, since single precision follows."""
    there = widened(window, (margin, margin), picture.shape)
    lacking = [
        (margin - inner.start + outer.start, margin - outer.stop + inner.stop)
        for inner, outer in zip(window, there, strict=True)
    ]
    part = picture[there]
    return np.pad((part - part.min()).astype(np.float32, order="C"), lacking, mode="edge")


def _textures(window: Array, inside: Array) -> Iterator[float]:
    values = window.ravel()[inside]
    levels = np.zeros(window.shape, np.uint8)  # 0 is outside.
    shares = (values - values.min()) / (np.ptp(values) or 1)
    levels.ravel()[inside] = np.minimum(_GREY_LEVELS * shares + 1, _GREY_LEVELS)
    grey = np.arange(_GREY_LEVELS)
    squared_gaps = (grey[:, None] - grey) ** 2
    for scale in _SCALES:
        counts = np.zeros((_GREY_LEVELS + 1, _GREY_LEVELS + 1), np.int64)
        kernels.count_pairs(levels, scale, counts)
        pairs = (counts + counts.T)[1:, 1:].astype(float)
        pairs[0, 0] += not pairs.any()  # A lesion too small for a pair counts as flat.
        pairs /= pairs.sum()
        single = pairs.sum(axis=0)
        contrast, variance = np.vdot(pairs, squared_gaps), single @ (grey - single @ grey) ** 2
        yield from (
            contrast,
            (pairs / (1 + squared_gaps)).sum(),
            1 - _ratio(contrast, 2 * variance),
        )
        yield from (-pairs[pairs > 0] @ np.log2(pairs[pairs > 0]), np.vdot(pairs, pairs))
