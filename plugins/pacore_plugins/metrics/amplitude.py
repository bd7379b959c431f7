"""Images of every kind on one linear scale, for the image metrics."""

from collections.abc import Iterator

import numpy as np

from pacore import Array, Image, InputError, Labels, create


def amplitudes(image: Image) -> Array:
    """`[frame, wavelength, z, x]`: RF as its envelope, dB undone, negative coherence as 0."""
    if image.kind == "rf":
        image = create("envelope")(image)
    values = np.asarray(
        np.abs(image.values) if np.iscomplexobj(image.values) else image.values, float
    )
    if image.kind == "db":
        values = 10 ** (values / 20)
    elif image.kind == "coherence":
        values = np.maximum(values, 0)
    return np.where(np.isfinite(values), values, np.nan)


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
