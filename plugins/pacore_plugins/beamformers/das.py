"""Delay and sum."""

from typing import Any, Literal

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, between
from pacore_plugins.common.acoustics.arrays import in_order, lobeless_f_number, require_row
from pacore_plugins.common.acoustics.channel_noise import channel_noise, offset_peak
from pacore_plugins.common.acoustics.images import rf_image
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.acoustics.summing import EDGE_WEIGHTS, sums


@attrs.frozen(kw_only=True)
class Das(Beamformer):
    """Delay and sum: signed, unnormalised RF.

    Each element's signal is read, by linear interpolation, at the time that sound takes to come
    from the pixel, and the signals are added. Transmits are compounded. Analytic, IQ and
    band-pass sampled data give a complex image, whose real part is the RF.

    Perrot et al., "So you think you can DAS?", Ultrasonics 111, 2021.
    """

    adds_transmits = True

    #: Depth over aperture, measured from each element's face. Unset, every element counts.
    #: "auto" gives echoes the widest aperture without grating lobes, and other data every element.
    f_number: float | Literal["auto"] | None = attrs.field(
        default=None, validator=between(0.01, 100, word="auto")
    )
    #: The window over the f-number's aperture, or else over the whole array.
    apodization: Literal["none", "hann", "hamming"] = attrs.field(
        default="none", validator=attrs.validators.in_(tuple(EDGE_WEIGHTS))
    )

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        return self._image(*self._sums(data, grid, [0]), grid)

    def slices(self, y_mm: Array, data: ChannelData, grid: Grid, **others: Any) -> Image:
        y_mm = np.array(y_mm, float, ndmin=1)
        data, values = self._sums(data, grid, y_mm.tolist())
        return self._image(data, values[:: len(y_mm)], grid).sliced(y_mm, values)

    def _sums(self, data: ChannelData, grid: Grid, y_mm: list[float]) -> tuple[ChannelData, Array]:
        data = mended(data)
        f_number = lobeless_f_number(data) if self.f_number == "auto" else self.f_number
        if f_number is not None:
            require_row(data.element_positions_mm, "f_number")
        elif self.apodization != "none":
            data = in_order(data, "apodization")
        return data, sums(data, grid, f_number, self.apodization, y_mm=y_mm)

    def _image(self, data: ChannelData, values: Array, grid: Grid) -> Image:
        image = rf_image(data, values, grid, offset_peak(data))
        return attrs.evolve(image, noise_deviation=channel_noise(data)[0])
