"""A camera's stored values."""

from typing import Any

import numpy as np

from pacore import Array, Features, Image, InputError, note

#: Reflectances stay under the first, and a camera's counts lie above the second.
MOST_REFLECTANCE, _LEAST_COUNT = 2, 100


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


def require_like(features: Features, known: Array) -> None:
    """Refuse to hold counts against reflectances: counts carry the lamp's colour."""
    few = features.values[:: len(features.values) // 16 + 1]
    few = few[np.isfinite(few) & (few != 0)]
    typical = np.median(few) if few.size else np.nan
    are_counts = features.kind == "raw" and typical > _LEAST_COUNT
    if are_counts and known.max() < MOST_REFLECTANCE:
        raise InputError(
            f"the cube has values over {_LEAST_COUNT}, and the known spectra are reflectances. If "
            "it holds a camera's counts, give it a `white`. If it holds scaled reflectance, set "
            "reflectance_scale in [data] to the value that stands for 1."
        )
    are_shares = features.kind == "reflectance" and typical < MOST_REFLECTANCE
    if are_shares and np.median(known) > _LEAST_COUNT:
        raise InputError(
            f"the cube holds reflectances, and the known spectra have values over {_LEAST_COUNT}. "
            "If those are a camera's counts, learn them from cubes that have a `white`. If they "
            "are scaled reflectances, bring them to 0 to 1."
        )


def usable(features: Features) -> Array:
    """`features.usable()`. Blank pixels are counted, unless `reflectance` has done that."""
    found = features.usable()
    if features.kind not in (None, "reflectance") and not found.all():
        note("are zero or blank, and are left unanswered.", pixels=len(found) - found.sum())
    return found
