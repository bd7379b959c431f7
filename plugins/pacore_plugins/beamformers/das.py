"""Delay and sum."""

from typing import Literal

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, between
from pacore_plugins.beamformers.delays import (
    Delays,
    Scratch,
    Span,
    blank_images,
    each_image,
    paint,
    rf_image,
)
from pacore_plugins.beamformers.sampling import Sampling

_EDGE_WEIGHTS = {"none": 1.0, "hann": 0.0, "hamming": 0.08}


@attrs.frozen(kw_only=True)
class Das(Beamformer):
    """Delay and sum: signed, unnormalised RF.

    Each element's signal is read, by linear interpolation, at the time that sound takes to come
    from the pixel, and the signals are added. Plane waves are compounded. Analytic, IQ and
    band-pass sampled data give a complex image, whose real part is the RF.

    Perrot et al., "So you think you can DAS?", Ultrasonics 111, 2021.
    """

    #: Depth over aperture, measured from each element's face. Unset, every element counts.
    f_number: float | None = attrs.field(default=None, validator=between(0.01, 100))
    #: The window over the f-number's aperture, or else over the whole array.
    apodization: Literal["none", "hann", "hamming"] = attrs.field(
        default="none", validator=attrs.validators.in_(tuple(_EDGE_WEIGHTS))
    )

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        sampling = Sampling.of(data)
        images = blank_images(data, grid, is_complex=sampling.gives_complex)
        edge = _EDGE_WEIGHTS[self.apodization]
        delays = Delays(
            data, grid.x_mm, grid.z_mm, sampling=sampling, f_number=self.f_number, edge_weight=edge
        )
        for shots, image in each_image(data, images):
            signals = [self._apodized(sampling.unfolded(shot)) for shot in shots]
            for part in (np.real, np.imag)[: 1 + sampling.gives_complex]:
                delay_and_sum(delays, [part(signal) for signal in signals], part(image))
        return rf_image(data, images, grid)

    def _apodized(self, traces: Array) -> Array:
        if self.apodization != "none" and self.f_number is None:
            edge, count = _EDGE_WEIGHTS[self.apodization], len(traces)
            traces *= (
                edge + (1 - edge) * np.sin(np.pi * (np.arange(count)[:, None] + 0.5) / count) ** 2
            )
        return traces


def delay_and_sum(delays: Delays, signals: list[Array], image: Array) -> None:
    """Set `image[z, x]` to the sum of real `signals[transmit][element, time]`, delayed."""
    records = [delays.lay_out(traces) for traces in signals]

    def form(span: Span, scratch: Scratch) -> Array:
        column, rows = span
        tile = scratch("tile", 1, rows.stop - rows.start)
        delays.fill(tile, records, column, rows.start)
        return np.asarray(tile[0])

    paint(image, delays.spans(256), form)
