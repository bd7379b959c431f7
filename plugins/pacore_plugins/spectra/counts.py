"""A camera's stored values."""

from typing import Any

import numpy as np

from pacore import Array, Image


def float_type(values: Array) -> np.dtype[Any]:
    """The smallest floating type that holds these values exactly."""
    return np.result_type(values.dtype, np.float32)


def unusable(image: Image, values: Array) -> Array | None:
    """Which of the image's `values` are saturated or stand for a missing one; none if none do."""
    found = []
    if image.saturation is not None:
        found.append(values >= image.saturation)
    if image.no_data is not None:
        found.append(values == image.no_data)
    found = [each for each in found if each.any()]
    return found[0] | found[-1] if found else None
