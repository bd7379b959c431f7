"""What an afternoon's script would do, as plugins, so that it is scored on the same folds."""

import attrs
import numpy as np
from scipy import ndimage
from skimage.measure import perimeter

import pacore
from pacore import Array, Features, Image, Mask


@attrs.frozen(kw_only=True)
class SixFeatures(pacore.FeatureExtractor):
    """A lesion's size, roughness, tallness, mean, deviation and contrast, in pixels."""

    def __call__(self, image: Image, mask: Mask) -> Features:
        picture, inside = image.values[0, 0].astype(float), mask.values[0]
        rim = ndimage.binary_dilation(inside, iterations=5) & ~inside
        depth, width = np.ptp(np.argwhere(inside), axis=0) + 1
        found = {
            "log area": np.log(inside.sum()),
            "roughness": perimeter(inside) ** 2 / inside.sum(),
            "tallness": depth / width,
            "mean": picture[inside].mean(),
            "deviation": picture[inside].std(),
            "contrast": picture[inside].mean() - picture[rim].mean(),
        }
        return Features(values=[list(found.values())], names=list(found))


@attrs.frozen(kw_only=True)
class DarkAndCentral(pacore.Segmenter):
    """Logistic regression on each pixel's blurred brightness and position. Keeps one region."""

    learns_from = Mask

    weights: Array | None = pacore.fitted()

    def fit(self, examples):
        from sklearn.linear_model import LogisticRegression

        pairs = [(_pixels(e.inputs["image"])[::37], e.truth.values.ravel()[::37]) for e in examples]
        values, truth = map(np.concatenate, zip(*pairs, strict=True))
        weights = LogisticRegression(fit_intercept=False, max_iter=999).fit(values, truth).coef_[0]
        logits = values @ weights

        def dice(cut):
            return 2 * np.sum(truth & (logits > cut)) / (truth.sum() + np.sum(logits > cut))

        weights[-1] -= max(np.linspace(-3, 1, 17), key=dice)
        return attrs.evolve(self, weights=weights)

    def __call__(self, image: Image) -> Mask:
        logits = (_pixels(image) @ self.weights).reshape(image.values.shape[2:])
        regions, _ = ndimage.label(logits > 0)
        return Mask(values=[regions == np.bincount(regions.ravel(), minlength=2)[1:].argmax() + 1])


def _pixels(image):
    picture = image.values[0, 0].astype(float)
    picture = (picture - picture.mean()) / picture.std()
    z, x = np.indices(picture.shape) / np.reshape(picture.shape, (2, 1, 1)) * 2 - 1
    blurred = [ndimage.gaussian_filter(picture, sigma) for sigma in (2, 4, 8, 16)]
    return np.stack([*blurred, z, z * z, x, x * x, np.ones_like(x)], axis=-1).reshape(-1, 9)
