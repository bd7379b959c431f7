"""The parts of a lesion and of its surroundings."""

import math
from typing import Self

import attrs
import numpy as np

from pacore import Array
from pacore_plugins.common.radiomics.kernels import near

#: The width of the rim and of the surround, as a share of the lesion's radius.
_BAND = 0.25
_BORDER_PIXELS = 2


@attrs.frozen(kw_only=True, eq=False)
class Zones:
    """Flat indices into `window`. A part that the image does not hold is the whole lesion."""

    #: The rows and columns of the image that the lesion spans, and those that all parts span.
    bounds: tuple[slice, slice]
    window: tuple[slice, slice]
    #: The radius of a disc with the lesion's area, in pixels along z and x.
    radius: Array
    inside: Array
    core: Array
    rim: Array
    surround: Array
    #: The pixels on either side of the outline.
    border: Array

    @classmethod
    def of(cls, mask: Array, pixel: Array) -> Self:
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        bounds = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        radius = math.sqrt(np.count_nonzero(mask[bounds]) * pixel.prod() / math.pi)
        band, thin = max(_BAND * radius, pixel.max()), _BORDER_PIXELS * pixel.max()
        window = widened(bounds, max(band, thin) / pixel + 1, mask.shape)
        inside = np.array(mask[window], order="C")
        everywhere = np.flatnonzero(inside)

        def within(reach: float, of: Array) -> Array:
            found = np.zeros_like(of)
            near(of, reach * (1 + 1e-9), pixel[0], pixel[1], found)
            return found

        def part(chosen: Array) -> Array:
            return np.flatnonzero(chosen) if chosen.any() else everywhere

        outer = within(band, ~inside)
        return cls(
            bounds=bounds,
            window=window,
            radius=radius / pixel,
            inside=everywhere,
            core=part(inside & ~outer),
            rim=part(inside & outer),
            surround=part(within(band, inside) & ~inside),
            border=part(within(thin, inside) & within(thin, ~inside)),
        )


def widened(
    spans: tuple[slice, slice], by: Array | tuple[int, int], shape: tuple[int, ...]
) -> tuple[slice, slice]:
    """As far as the image goes."""
    z, x = (
        slice(max(0, span.start - int(more)), min(size, span.stop + int(more)))
        for span, more, size in zip(spans, by, shape, strict=True)
    )
    return z, x
