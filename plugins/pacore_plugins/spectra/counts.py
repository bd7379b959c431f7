"""A camera's stored values."""

from typing import Any

import numpy as np

from pacore import Array, Image


def float_type(values: Array) -> np.dtype[Any]:
    """The smallest floating type that holds these values exactly."""
    return np.result_type(values.dtype, np.float32)


def for_kernel(values: Array) -> Array:
    """A view in a type that numba reads; read-only, so that memory maps need no second version."""
    if values.dtype.char not in "bBhHiIlLqQfd" or not values.dtype.isnative:
        values = values.astype(np.float64)
    values = np.asarray(values).view()
    values.flags.writeable = False
    return values


def unusable(image: Image, values: Array) -> Array | None:
    """Which of the image's `values` are saturated or stand for a missing one; none if none do."""
    found = []
    if image.saturation is not None:
        found.append(values >= image.saturation)
    if image.no_data is not None:
        found.append(values == image.no_data)
    found = [each for each in found if each.any()]
    return found[0] | found[-1] if found else None
