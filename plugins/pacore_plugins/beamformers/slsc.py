"""Short-lag spatial coherence, plain and M-weighted."""

from functools import partial

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, between
from pacore_plugins.beamformers.coherence import Coherence, coherent_signal
from pacore_plugins.beamformers.delays import Span, blank_images, each_image, paint
from pacore_plugins.beamformers.lanes import WIDTH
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
        weights = self.lag_weights() / self.lag_weights().sum()
        exact = Coherence(data, grid, sampling, weights, self.kernel_mm)
        gap = exact.kernels.length // exact.kernels.step
        if self.refine_above is not None and gap > 1:
            # Kernels that lie end to end miss no source, and five rows of each are enough to see it.
            sparse = attrs.evolve(grid, z_mm=grid.z_mm[::gap])
            thinning = min(3, max(1, exact.kernels.length // 5))
            rough = Coherence(data, sparse, sampling, weights, self.kernel_mm, thinning)
        for shots, image in each_image(data, images):
            (records,) = exact.delays.lay_out(coherent_signal(sampling, shots))
            if self.refine_above is not None and gap > 1:
                coarse = np.empty(rough.shape, np.float32)
                paint(coarse, rough.spans(), partial(rough.measure, records))
                coarse.take((np.arange(len(image)) + gap // 2) // gap, 0, image, "clip")
                spans = _spans_around(coarse > self.refine_above, gap, exact)
            else:
                spans = exact.spans()
            paint(image, spans, partial(exact.measure, records))
        return data.image(images.clip(-1, 1, out=images), grid, "coherence")


def _spans_around(high: Array, gap: int, coherence: Coherence) -> list[Span]:
    """Tiles that reach from each `high` sample, of every `gap`-th row, to its neighbours."""
    rows, strips = range(coherence.shape[0]), range(0, high.shape[1], WIDTH)
    wanted = np.logical_or.reduceat(high, strips, axis=1)
    wanted[:-1] |= wanted[1:]
    wanted[-1] = True  # No sample follows to speak for the last rows.
    spans = []
    for column, intervals in zip(strips, wanted.T, strict=True):
        edges = gap * np.flatnonzero(np.diff(intervals, prepend=False, append=False))
        for start, stop in edges.reshape(-1, 2):
            spans += coherence.spans(rows[start:stop], [column])
    return spans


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
