"""Universal back-projection."""

from functools import partial

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, array_shape, kernel
from pacore_plugins.common.acoustics.arrays import require_row
from pacore_plugins.common.acoustics.delays import Delays
from pacore_plugins.common.acoustics.images import blank_images, each_image, rf_image
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.acoustics.signals import Fill, Signals
from pacore_plugins.common.acoustics.summing import noise_peak
from pacore_plugins.common.acoustics.tiles import Scratch, Span
from pacore_plugins.common.lanes import absolute, if_less, load, splat, sqrt, store


@attrs.frozen(kw_only=True)
class Backprojection(Beamformer):
    """Universal back-projection, which estimates the initial pressure.

    A pixel is the mean of the delayed `2p - 2t ∂p/∂t`, weighted by the solid angle under which it
    sees each element. Elements are taken to be equal in size and to face across the array.

    Xu and Wang, Phys. Rev. E 71, 016706, 2005.
    """

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        if array_shape(data.element_positions_mm) != "matrix":  # Whose elements all face along z.
            require_row(data.element_positions_mm, "the solid angle")
        data = mended(data)
        sampling = Sampling.of(data)
        images = blank_images(data, grid, is_complex=sampling.gives_complex)
        delays = Delays(data, grid.x_mm, grid.z_mm, sampling=sampling, by_element=True)

        def form(fill: Fill, span: Span, scratch: Scratch) -> Array:
            column, rows = span
            tile = scratch("tile", rows.stop - rows.start, delays.slots)
            results = scratch("result", 1 + sampling.gives_complex, rows.stop - rows.start)
            for part, result in enumerate(results):
                fill(tile, column, rows.start, part)
                _by_solid_angle(tile, delays.elements, delays.x[column:], delays.z[rows], result)
            return results.transpose(1, 2, 0)

        firsts = (data.start_times_s - data.fire_times_s) * sampling.rate_hz * sampling.factor
        for shots, image in each_image(data, images):
            signals = Signals(shots, sampling, delays, partial(_projected, firsts))
            floats = image[..., None].view(np.float32)
            signals.paint(floats, delays, delays.spans(delays.tile_rows()), form)
            np.ldexp(floats, -signals.exponent, out=floats)
        # The solid angle leaves little beyond this aperture.
        return rf_image(data, images, grid, noise_peak(data, grid, f_number=0.5))


def _projected(first_samples: Array, pressure: Array, shot: int) -> Array:
    times = (first_samples[shot] + np.arange(pressure.shape[1])).astype(np.float32)
    return np.asarray(2 * (pressure - times * np.gradient(pressure, axis=1)))


@kernel()
def _by_solid_angle(tile: Array, elements: Array, x: Array, z: Array, result: Array) -> None:
    for row in range(z.size):
        total = weights = splat(0)
        for slot in range(len(elements)):
            dx, dz = load(x, (0,)) - elements[slot, 0], splat(z[row] - elements[slot, 2])
            # An element is no point: a pixel on its face counts as a tenth of a sample away.
            square = dx * dx + dz * dz + (elements[slot, 1] ** 2 + 0.01)
            ahead = absolute(dz * elements[slot, 3] - dx * elements[slot, 4])
            weight = ahead / (square * sqrt(square))
            total, weights = total + weight * load(tile, (row, slot, 0)), weights + weight
        store(result, (row, 0), if_less(0, weights, total / weights, 0))
