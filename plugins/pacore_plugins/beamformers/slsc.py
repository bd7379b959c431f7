"""Short-lag spatial coherence, plain and M-weighted."""

from functools import partial

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, between
from pacore_plugins.beamformers.coherence import Coherence, coherent_signal
from pacore_plugins.beamformers.delays import Scratch, Span, blank_images, each_image, paint
from pacore_plugins.beamformers.sampling import Sampling


@attrs.frozen(kw_only=True)
class Slsc(Beamformer):
    """Short-lag spatial coherence: how alike nearby elements' signals are, from -1 to 1.

    The image is the mean, over the first lags, of the normalised correlation between delayed
    signals in a short axial kernel. It does not depend on amplitude, so it finds faint sources.

    Lediju et al., IEEE TUFFC 58(7), 2011.
    """

    #: The largest distance between a pair of elements, in elements.
    max_lag: int = attrs.field(default=5, validator=attrs.validators.ge(1))
    #: The depth over which signals are correlated.
    kernel_mm: float = attrs.field(default=0.56, validator=between(0.001, 50, "mm"))
    #: For masks: sample once per kernel, then compute every row only where this is exceeded.
    refine_above: float | None = attrs.field(default=None, validator=between(0, 1))

    def lag_weights(self) -> Array:
        return np.ones(self.max_lag)

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        sampling, images = Sampling.of(data), blank_images(data, grid)
        coherence = Coherence(data, grid, sampling, self.max_lag, self.kernel_mm)
        weights = (self.lag_weights() / self.lag_weights().sum() / coherence.pairs).astype("f4")

        def form(records: list[Array], span: Span, scratch: Scratch) -> Array:
            return np.asarray(weights @ coherence.lags(records, span, scratch))

        for shots, image in each_image(data, images):
            records = [coherence.delays.lay_out(rf) for rf in coherent_signal(sampling, shots)]
            spans = coherence.spans(range(len(image)))
            paint(image, spans, partial(form, records))
        return data.image(images.clip(-1, 1, out=images), grid, "coherence")


@attrs.frozen(kw_only=True)
class MSlsc(Slsc):
    """M-weighted SLSC: the weight falls linearly with the lag, for masks that hold together.

    Lag m counts `1 - (m - 1) / max_lag`; this weighting is reconstructed from the paper's text.

    Gonzalez and Bell, J. Biomed. Opt. 27(9), 2022.
    """

    #: The largest distance between a pair of elements, in elements.
    max_lag: int = attrs.field(default=20, validator=attrs.validators.ge(1))

    def lag_weights(self) -> Array:
        return 1 - np.arange(self.max_lag) / self.max_lag
