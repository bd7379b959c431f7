"""Images of every kind on one linear scale, for the image metrics."""

from collections.abc import Iterator

import numpy as np

from pacore import Array, Image, InputError, Labels


def amplitudes(image: Image) -> Array:
    """`[frame, wavelength, z, x]`: RF as its envelope, dB undone, negative coherence as 0."""
    values = image.values.astype(np.result_type(image.values, float))
    if np.iscomplexobj(values):
        values = np.abs(values)
    elif image.kind == "rf":
        values = _envelope(values)
    elif image.kind == "db":
        values = 10 ** (values / 20)
    elif image.kind == "coherence":
        values = np.maximum(values, 0)
    return np.where(np.isfinite(values), values, np.nan)


def _envelope(rf: Array) -> Array:
    from scipy.signal import hilbert

    known, depth = np.isfinite(rf), rf.shape[2]
    # The padding keeps the top of a column from wrapping round to its foot.
    analytic = hilbert(np.where(known, rf, 0), 2 * depth, axis=2)[:, :, :depth]
    return np.where(known, np.abs(analytic), np.nan)


def marked_pictures(image: Image, truth: Labels, *classes: str) -> Iterator[tuple[Array, ...]]:
    """Each frame and wavelength as amplitudes `[z, x]`, followed by the pixels of each class."""
    if truth.rows.shape is None:
        raise InputError(
            f"it needs pixels that are marked {' and '.join(classes)}. "
            "Give the manifest a `truth` column."
        )
    regions = [truth.where(name).over(image) for name in classes]
    for bands, *marks in zip(amplitudes(image), *regions, strict=True):
        for picture in bands:
            yield picture, *marks


def mean_of(scores: list[float]) -> float:
    """The mean, which is NaN if there are no scores or one is undefined."""
    return float(np.mean(scores)) if scores else np.nan
