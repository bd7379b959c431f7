"""What the beamformers that need each element's delayed signal at once have in common."""

from collections.abc import Callable

import numpy as np

from pacore import Array, ChannelData, Grid, Image
from pacore_plugins.common.acoustics.delays import Delays
from pacore_plugins.common.acoustics.images import blank_images, each_image, rf_image
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.acoustics.signals import Fill, Signals
from pacore_plugins.common.acoustics.summing import noise_peak
from pacore_plugins.common.acoustics.tiles import Scratch, Span


def combined(
    data: ChannelData,
    grid: Grid,
    combine: Callable[[Array, Array], None],
    *,
    analytic: bool,
    by_element: bool = False,
) -> Image:
    """An RF image from `combine(tile[part, row, slot, lane], result[part, row, lane])`.

    The parts are the real and, for analytic signals, the imaginary one. The result must be
    proportional to the signals, which are rescaled on the way.
    """
    data = mended(data)
    sampling = Sampling.of(data)
    if analytic:
        sampling = sampling.as_complex()
    images = blank_images(data, grid, is_complex=sampling.gives_complex)
    delays = Delays(data, grid.x_mm, grid.z_mm, sampling=sampling, by_element=by_element)

    def form(fill: Fill, span: Span, scratch: Scratch) -> Array:
        column, rows = span
        tiles = scratch("tile", parts, rows.stop - rows.start, delays.slots)
        for part, tile in enumerate(tiles):
            fill(tile, column, rows.start, part)
        result = scratch("result", parts, rows.stop - rows.start)
        combine(tiles, result)
        return result.transpose(1, 2, 0)

    parts = 1 + sampling.gives_complex
    for shots, image in each_image(data, images):
        signals, floats = Signals(shots, sampling, delays), image[..., None].view(np.float32)
        signals.paint(floats, delays, delays.spans(delays.tile_rows(parts)), form)
        np.ldexp(floats, -signals.exponent, out=floats)
    return rf_image(data, images, grid, noise_peak(data, grid))
