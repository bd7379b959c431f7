"""What the beamformers that need each element's delayed signal at once have in common."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pacore import Array, ChannelData, Grid, Image
from pacore_plugins.common.acoustics.delays import Delays, drained
from pacore_plugins.common.acoustics.images import blank_images, each_image, rf_image
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.acoustics.sampling import Sampling, rescale
from pacore_plugins.common.acoustics.summing import noise_peak
from pacore_plugins.common.acoustics.tiles import Scratch, Span, paint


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

    def form(records: list[list[Array]], span: Span, scratch: Scratch) -> Array:
        column, rows = span
        tiles = scratch("tile", len(records), rows.stop - rows.start, delays.slots)
        for tile, transmits in zip(tiles, records, strict=True):
            delays.fill(tile, transmits, column, rows.start)
        result = scratch("result", len(records), rows.stop - rows.start)
        combine(tiles, result)
        return result.transpose(1, 2, 0)

    for shots, image in each_image(data, images):
        signals = [sampling.unfolded(shot) for shot in shots]
        exponent = rescale(signals)
        records = delays.lay_out(drained(signals))
        floats = image[..., None].view(np.float32)
        paint(floats, delays.spans(delays.tile_rows(len(records))), partial(form, records))
        np.ldexp(floats, -exponent, out=floats)
    return rf_image(data, images, grid, noise_peak(data, grid))
