"""The analytic signal of channel data."""

import attrs
import numpy as np

from pacore import ChannelData, Preprocessor
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.acoustics.sampling import Sampling, each_shot


@attrs.frozen(kw_only=True)
class Analytic(Preprocessor):
    """Make each channel complex, so that an image's envelope is simply its magnitude.

    The real part is the RF and the imaginary part its Hilbert transform. This is right for any
    array and any grid. IQ data pass through, with their carrier recorded.
    """

    per_wavelength = True

    def __call__(self, data: ChannelData) -> ChannelData:
        data = mended(data)
        sampling = Sampling.of(data)
        return attrs.evolve(
            data,
            values=each_shot(data, lambda record, _: sampling.analytic(record), np.complex64),
            demodulation_frequency_hz=sampling.carrier_hz,
        )
