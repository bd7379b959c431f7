"""How like the true image, the companion `reference`, an image is."""

from collections.abc import Iterator

import attrs
import numpy as np

from pacore import Array, Image, InputError, Metric
from pacore_plugins.metrics.amplitude import amplitudes, mean_of

#: Two images of one of these kinds are in one unit. What a beamformer makes is in none.
_WITH_UNIT = ("raw", "grey", "reflectance")


@attrs.frozen(kw_only=True)
class Correlation(Metric):
    """Pearson's correlation with the true image: 1 if they differ only in gain and offset.

    An image that is the same throughout scores 0. RF is scored by its envelope unless the truth is
    RF too, dB are undone, and a blank pixel is as wrong as it can be.
    """

    higher_is_better = True

    def __call__(self, predicted: Image, truth: Image) -> float:
        return mean_of([_pearson(*pair) for pair in _pictures(predicted, truth)])


@attrs.frozen(kw_only=True)
class _Difference(Metric):
    higher_is_better = True
    #: Whether the image is first multiplied by the positive gain that brings it closest to the
    #: truth. By default it is, unless both are raw, both grey or both reflectance.
    fit_gain: bool | None = None

    def _scaled(self, predicted: Image, truth: Image) -> Iterator[tuple[Array, Array, float]]:
        """Each picture on the scale of its truth, that truth, and its range."""
        in_one_unit = predicted.kind == truth.kind and truth.kind in _WITH_UNIT
        fitting = not in_one_unit if self.fit_gain is None else self.fit_gain
        for picture, true in _pictures(predicted, truth):
            known = ~np.isnan(true)
            if fitting and (power := np.square(picture[known]).sum()):
                picture = picture * max(0, (picture * true)[known].sum() / power)
            yield picture, true, float(np.ptp(true[known])) if known.any() else 0.0


@attrs.frozen(kw_only=True)
class Psnr(_Difference):
    """Peak signal-to-noise ratio in dB: the true image's range over the RMS of the error.

    A reconstruction has no unit, so it is first given the gain that suits the truth best. RF is
    scored by its envelope unless the truth is RF too, dB are undone, and a blank pixel is as wrong
    as it can be.
    """

    def __call__(self, predicted: Image, truth: Image) -> float:
        return mean_of([_psnr_db(*each) for each in self._scaled(predicted, truth)])


@attrs.frozen(kw_only=True)
class Ssim(_Difference):
    """Structural similarity to the true image: 1 if they are the same.

    It is scikit-image's, in windows of 7 × 7 pixels and over the true image's range. The image is
    prepared as in `psnr`. An empty background that is left empty scores well, so on sparse scenes
    read it beside `correlation`.

    Wang et al., IEEE Transactions on Image Processing 13(4), 2004.
    """

    def __call__(self, predicted: Image, truth: Image) -> float:
        return mean_of([_ssim(*each) for each in self._scaled(predicted, truth)])


def _pictures(predicted: Image, truth: Image) -> Iterator[tuple[Array, Array]]:
    """Each frame and wavelength `[z, x]` beside its truth, in which NaN is unknown."""
    shape, true_shape = predicted.values.shape, truth.values.shape
    if shape[2:] != true_shape[2:] or any(true_shape[a] not in (1, shape[a]) for a in (0, 1)):
        raise InputError(
            f"the image has the shape {shape} (frame, wavelength, z, x), and its reference "
            f"{true_shape}. Give a reference on the same pixels."
        )
    images = predicted, truth
    if all(image.kind == "rf" and np.isrealobj(image.values) for image in images):
        images = attrs.evolve(predicted, kind="raw"), attrs.evolve(truth, kind="raw")
    values, true_values = np.broadcast_arrays(*map(amplitudes, images))
    for index in np.ndindex(shape[:2]):
        yield _filled(values[index], true_values[index]), true_values[index]


def _filled(picture: Array, true: Array) -> Array:
    """A blank pixel is bright where the truth is dark, and dark where it is bright."""
    blank = np.isnan(picture)
    if blank.all() or np.isnan(true).all():
        return np.zeros_like(picture)
    if not blank.any():
        return picture
    is_dark = true < (np.nanmin(true) + np.nanmax(true)) / 2
    return np.where(blank, np.where(is_dark, np.nanmax(picture), np.nanmin(picture)), picture)


def _pearson(picture: Array, true: Array) -> float:
    picture, true = picture[~np.isnan(true)], true[~np.isnan(true)]
    if true.size == 0 or np.ptp(true) == 0:
        return np.nan
    return float(np.corrcoef(picture, true)[0, 1]) if np.ptp(picture) else 0.0


def _psnr_db(picture: Array, true: Array, span: float) -> float:
    if not span:
        return np.nan
    # A perfect image gets the rounding error of a float, so that means stay finite.
    error = max(np.sqrt(np.nanmean(np.square((picture - true) / span))), np.finfo(float).eps)
    return float(-20 * np.log10(error))


def _ssim(picture: Array, true: Array, span: float) -> float:
    from skimage.metrics import structural_similarity

    if not span or min(true.shape) < 7:
        return np.nan
    known = ~np.isnan(true)
    pair = (np.where(known, each, 0) for each in (picture, true))
    _, similarity = structural_similarity(*pair, data_range=span, full=True)
    whole_windows = similarity[3:-3, 3:-3][known[3:-3, 3:-3]]
    return float(whole_windows.mean()) if whole_windows.size else np.nan
