"""An image's values as a network can take them."""

import numpy as np

from pacore import Array, Image


def real_values(image: Image, frame: int) -> Array:
    """`[band, z, x]` in single precision, with NaN for every value that is missing."""
    values = image.values[frame]
    real = (np.abs(values) if np.iscomplexobj(values) else values).astype(np.float32)
    return np.where(np.isfinite(real) & (values != image.no_data), real, np.nan)


def resized(image: Array, shape: tuple[int, ...]) -> Array:
    """`[band, z, x]` on another number of pixels."""
    import torch

    tensor = torch.tensor(image[None], dtype=torch.float32)
    tensor = torch.nn.functional.interpolate(tensor, shape, mode="bilinear", antialias=True)
    values: Array = tensor[0].numpy()
    return values
