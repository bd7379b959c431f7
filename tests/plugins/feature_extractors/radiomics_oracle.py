"""The features of `radiomics`, written plainly with scikit-image and SciPy.

Like `radiomics`, it works on the lesion's neighbourhood alone, so that the two can be timed.
"""

import numpy as np
from scipy import ndimage, spatial, stats
from skimage import feature, filters, measure

SCALES = (1, 2, 4)


def lesion(shape=(600, 800), radius=130, seed=0):
    """A speckled picture, and the mask of a dark lobed lesion in it."""
    random = np.random.default_rng(seed)
    z, x = np.indices(shape) - np.reshape(shape, (2, 1, 1)) * random.uniform(0.4, 0.6, (2, 1, 1))
    lobes = 1 + 0.2 * np.sin(5 * np.arctan2(z, x) + seed)
    mask = np.hypot(1.3 * z + 0.2 * x, x) < radius * lobes
    speckle = ndimage.gaussian_filter(random.rayleigh(size=shape), 1)
    return (speckle * np.where(mask, 40, 100)).clip(0, 255).astype(np.uint8), mask


def shape_features(mask, pixel):
    (region,) = measure.regionprops(mask.astype(np.uint8), spacing=pixel)
    contours = [(each - 1) * pixel for each in measure.find_contours(np.pad(mask, 1), 0.5)]
    area = abs(sum(c[1:, 0] @ c[:-1, 1] - c[1:, 1] @ c[:-1, 0] for c in contours)) / 2
    perimeter = sum(np.hypot(*np.diff(each, axis=0).T).sum() for each in contours)
    outline = np.vstack([each[1:] for each in contours])
    hull, offsets = spatial.ConvexHull(outline), outline - region.centroid
    spread = np.cov(region.coords_scaled.T, bias=True) + np.diag(pixel**2 / 12)
    minor, major = np.linalg.eigvalsh(spread)
    depth, width = region.image.shape * pixel
    in_ellipse = spatial.distance.cdist(offsets, [[0, 0]], "mahalanobis", VI=np.linalg.inv(spread))
    return [
        *np.log([area, spatial.distance.pdist(outline[hull.vertices]).max()]),
        *(np.sqrt(minor / major), np.log(depth / width)),
        *np.array([spread[0, 0] - spread[1, 1], 2 * abs(spread[0, 1])]) / spread.trace(),
        *(area / depth / width, np.sqrt(4 * np.pi * area) / perimeter),
        *(area / hull.volume, hull.area / perimeter),
        *(stats.variation(np.hypot(*offsets.T)), stats.variation(in_ellipse[:, 0])),
    ]


def along_the_beam(picture, bounds, reach):
    (z, x), (dz, dx) = bounds, reach
    above, deep = picture[max(0, z.start - dz) : z.start, x], picture[z.stop : z.stop + dz]
    beside = np.hstack([deep[:, max(0, x.start - dx) : x.start], deep[:, x.stop : x.stop + dx]])
    return [above.mean(), deep[:, x].mean(), beside.mean() - deep[:, x].mean()]


def gradients(picture, inside, surround, border):
    offsets = np.indices(inside.shape) - np.reshape(ndimage.center_of_mass(inside), (2, 1, 1))
    away = offsets[:, border] / np.hypot(*offsets[:, border])
    for scale in SCALES:
        blurred = filters.gaussian(np.pad(picture, 1, mode="edge"), scale)
        slopes = np.array(np.gradient(blurred))[:, 1:-1, 1:-1]
        size = np.hypot(*slopes)
        yield from (size[inside].mean(), size[surround].mean())
        yield from (size[border].mean(), size[border].std())
        yield (slopes[:, border] * away).sum() / size[border].sum()
        yield ndimage.laplace(blurred)[1:-1, 1:-1][inside].std()


def textures(picture, inside):
    values, levels = picture[inside], np.zeros(inside.shape, np.uint8)
    levels[inside] = np.minimum(32 * ((values - values.min()) / np.ptp(values)) + 1, 32)
    for scale in SCALES:
        straight = feature.graycomatrix(levels, [scale], [0, np.pi / 2], 33, True)
        angles = [np.pi / 4, 3 * np.pi / 4]
        diagonal = feature.graycomatrix(levels, [scale * 2**0.5], angles, 33, True)
        pairs = (straight + diagonal)[1:, 1:].sum(axis=3, keepdims=True)
        names = ("contrast", "homogeneity", "correlation", "entropy", "ASM")
        found = [feature.graycoprops(pairs, name).item() for name in names]
        yield from np.divide(found, [1, 1, 1, np.log(2), 1])


def features(picture, mask, pixel=(1, 1)):
    pixel = np.array(pixel, float)
    (bounds,) = ndimage.find_objects(mask.astype(np.uint8))
    radius = np.sqrt(mask[bounds].sum() * pixel.prod() / np.pi)
    band, thin = max(radius / 4, pixel.max()) + 1e-9, 2 * pixel.max() + 1e-9
    margins = (max(band, thin) / pixel + 18).astype(int)
    window = tuple(
        slice(max(0, b.start - m), b.stop + m) for b, m in zip(bounds, margins, strict=True)
    )
    near, inside = picture[window].astype(float), mask[window]
    apart = sum(ndimage.distance_transform_edt(each, pixel) for each in (inside, ~inside))
    values, surround = near[inside], ~inside & (apart <= band)
    parts = [near[each] for each in (inside & (apart > band), inside & (apart <= band), surround)]
    return [
        *shape_features(mask[bounds], pixel),
        *(values.mean(), values.std(), stats.skew(values), stats.kurtosis(values)),
        *np.percentile(values, [10, 50, 90]),
        *(statistic(part) for part in parts for statistic in (np.mean, np.std)),
        (values.mean() - parts[2].mean()) / np.sqrt(values.var() + parts[2].var()),
        *along_the_beam(picture, bounds, (radius / pixel + 1).astype(int)),
        *gradients(near, inside, surround, apart <= thin),
        *textures(picture[bounds].astype(float), mask[bounds]),
    ]
