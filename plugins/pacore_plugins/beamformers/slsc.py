"""Short-lag spatial coherence, plain and M-weighted."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, between, device
from pacore_plugins.common.acoustics.arrays import in_order
from pacore_plugins.common.acoustics.coherence import Coherence, coherent_signals
from pacore_plugins.common.acoustics.images import blank_images, coherence_image, each_image
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.acoustics.signals import Signals
from pacore_plugins.common.acoustics.tiles import Span, for_each
from pacore_plugins.common.lanes import WIDTH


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
        data = in_order(mended(data), "coherence")
        sampling, images = Sampling.of(data), blank_images(data, grid)
        weights = self.lag_weights() / self.lag_weights().sum()
        coherence = partial(
            Coherence, data, sampling=sampling, weights=weights, kernel_mm=self.kernel_mm
        )
        on_gpu = device() == "cuda"
        exact = coherence(grid, by_element=on_gpu)
        gap = exact.kernels.length // exact.kernels.step
        form: Callable[[Signals, Array], None] = partial(_every_row, exact)
        if on_gpu:
            from pacore_plugins.common.acoustics.gpu import Correlator

            form = Correlator(exact)
        elif self.refine_above is not None and gap > 1:
            # Kernels that lie end to end miss no source, and five rows of each will show it.
            thinning = min(3, max(1, exact.kernels.length // 5))
            rough = coherence(attrs.evolve(grid, z_mm=grid.z_mm[::gap]), thinning=thinning)
            form = partial(_coarse_to_fine, rough, exact, gap, self.refine_above)
        each = list(each_image(data, images))

        def form_image(index: int) -> None:
            shots, image = each[index]
            form(coherent_signals(shots, sampling, exact.delays), image)

        for_each(form_image, range(len(each)), side_by_side=not on_gpu)
        return coherence_image(data, images, grid, weights)


def _every_row(exact: Coherence, signals: Signals, image: Array) -> None:
    signals.paint(image, exact.delays, exact.spans(), exact.measure)


def _coarse_to_fine(
    rough: Coherence, exact: Coherence, gap: int, level: float, signals: Signals, image: Array
) -> None:
    coarse = np.empty(rough.shape, np.float32)
    _every_row(rough, signals, coarse)
    coarse.take((np.arange(len(image)) + gap // 2) // gap, axis=0, out=image, mode="clip")
    signals.paint(image, exact.delays, _spans_around(coarse > level, gap, exact), exact.measure)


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

    As used by Gonzalez and Bell, J. Biomed. Opt. 27(9), 2022.
    """

    #: The largest distance between a pair of elements, in elements.
    max_lag: int = attrs.field(default=20, validator=attrs.validators.ge(1))

    def lag_weights(self) -> Array:
        return 1 - np.arange(self.max_lag) / self.max_lag
