"""Locally weighted short-lag spatial coherence."""

from functools import partial
from typing import Self

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, between, in_parallel, require_memory
from pacore_plugins.common.acoustics.arrays import in_order
from pacore_plugins.common.acoustics.coherence import Coherence, coherent_signals, sample_depth_mm
from pacore_plugins.common.acoustics.images import blank_images, coherence_image, each_image
from pacore_plugins.common.acoustics.lag_weights import best_weights
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.acoustics.sampling import Sampling
from pacore_plugins.common.acoustics.signals import Fill, Signals
from pacore_plugins.common.acoustics.tiles import Scratch, Span, paint
from pacore_plugins.common.lanes import WIDTH

_BAND_BYTES = 50_000_000


@attrs.frozen(kw_only=True, eq=False)
class _PatchAxis:
    """Patches that overlap by half, along one axis of the native grid."""

    native_mm: Array
    starts: Array
    size: int

    @classmethod
    def over(cls, centres_mm: Array, native_step_mm: float, patch_mm: float) -> Self:
        size = max(2, round(patch_mm / native_step_mm))
        count = max(size, round(np.ptp(centres_mm) / native_step_mm) + 1)
        starts = np.append(np.arange(0, count - size, size // 2), count - size)
        native_mm = centres_mm[0] + native_step_mm * np.arange(count)
        return cls(native_mm=native_mm, starts=starts, size=size)

    def blend(self, weights: Array, centres_mm: Array, axis: int) -> Array:
        """The patches' weights at pixels: they fade linearly from one middle to the next."""
        middles_mm = (self.native_mm[self.starts] + self.native_mm[self.starts + self.size - 1]) / 2
        place = np.interp(centres_mm, middles_mm, np.arange(self.starts.size))
        before = place.astype(int)
        share = (place - before).astype(np.float32).reshape(-1, *[1] * (weights.ndim - 1 - axis))
        low, high = (weights.take(before + step, axis, mode="clip") for step in (0, 1))
        return np.asarray(low + share * (high - low))


@attrs.frozen(kw_only=True)
class LwSlsc(Beamformer):
    """Locally weighted SLSC: each patch weights the lags so that its image is smoothest.

    The weights are non-negative, add up to 1, and minimise the patch's squared gradient plus
    `alpha`² times their own squared differences. Patches lie on the data's own grid, overlap by
    half, and are blended. This formulation is reconstructed from the papers' text.

    Gonzalez and Bell, IEEE IUS, 2018, as the atlas and mixture papers use it.
    """

    #: The largest distance between a pair of elements, in elements.
    max_lag: int = attrs.field(default=20, validator=attrs.validators.ge(1))
    #: The depth over which signals are correlated.
    kernel_mm: float = attrs.field(default=0.56, validator=between(0.001, 50, "mm"))
    #: A patch's depth and width.
    patch_mm: tuple[float, float] = attrs.field(
        default=(1.25, 1.2), validator=between(0.01, 20, "mm")
    )
    #: How strongly neighbouring lags are held to the same weight.
    alpha: float = attrs.field(default=1.0, validator=between(0, 1e3))

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        data = in_order(mended(data), "coherence")
        sampling, images = Sampling.of(data), blank_images(data, grid)
        wanted = Coherence(data, grid, sampling, np.ones(self.max_lag), self.kernel_mm)
        pitch_mm = np.median(np.linalg.norm(np.diff(data.element_positions_mm, axis=0), axis=1))
        down = _PatchAxis.over(grid.z_mm, sample_depth_mm(data, sampling), self.patch_mm[0])
        across = _PatchAxis.over(grid.x_mm, min(pitch_mm, self.patch_mm[1] / 2), self.patch_mm[1])
        native_grid = Grid(x_mm=across.native_mm, z_mm=down.native_mm)
        native = Coherence(data, native_grid, sampling, np.ones(self.max_lag), self.kernel_mm)
        is_native = native_grid.shape == grid.shape and all(
            np.allclose(*pair, rtol=0, atol=1e-6)
            for pair in ((across.native_mm, grid.x_mm), (down.native_mm, grid.z_mm))
        )

        def weighted(weights: Array, lags: Array, span: Span) -> Array:
            column, rows = span
            local = down.blend(weights[:, column : column + WIDTH], grid.z_mm[rows], 0)
            return np.asarray(np.einsum("zxm,zxm->zx", local, lags[:, : local.shape[1]]))

        def looked_up(weights: Array, lags: Array, span: Span, _scratch: Scratch) -> Array:
            return weighted(weights, lags[span[1], span[0] : span[0] + WIDTH], span)

        def measured(weights: Array, fill: Fill, span: Span, scratch: Scratch) -> Array:
            return weighted(weights, wanted.measure(fill, span, scratch, by_lag=True), span)

        for shots, image in each_image(data, images):
            signals = coherent_signals(shots, sampling, native.delays)
            weights, lags = self._weights(native, signals, down, across)
            weights = across.blend(weights, grid.x_mm, 1)
            if is_native and len(lags) == len(image):
                paint(image, wanted.spans(), partial(looked_up, weights, lags))
            else:
                signals = coherent_signals(shots, sampling, wanted.delays)
                signals.paint(image, wanted.delays, wanted.spans(), partial(measured, weights))
        return coherence_image(data, images, grid, np.ones(self.max_lag))

    def _weights(
        self, native: Coherence, signals: Signals, down: _PatchAxis, across: _PatchAxis
    ) -> tuple[Array, Array]:
        """`[patch down, patch across, lag]`, and the coherence by lag in the last band of rows."""
        shape = (down.starts.size, across.starts.size, self.max_lag)
        require_memory(12.0 * np.prod(shape), "The patches' weights")
        weights = np.empty(shape, np.float32)
        band = max(1, _BAND_BYTES // (2 * down.size * native.shape[1] * self.max_lag))
        for first in range(0, len(weights), band):
            starts = down.starts[first : first + band]
            rows = range(starts[0], starts[-1] + down.size)
            lags = np.empty((len(rows), native.shape[1], self.max_lag), np.float32)
            measure = partial(native.measure, by_lag=True)
            signals.paint(lags, native.delays, native.spans(rows), measure, top=rows.start)
            strips = [lags[start : start + down.size] for start in starts - rows.start]
            in_parallel(partial(self._solve, strips, across, weights[first:]), len(strips))
        return weights, lags

    def _solve(
        self, strips: list[Array], across: _PatchAxis, weights: Array, start: int, stop: int
    ) -> None:
        difference = np.diff(np.eye(self.max_lag), axis=0)
        penalty = self.alpha**2 * difference.T @ difference + 1e-9 * np.eye(self.max_lag)
        columns = across.starts[:, None] + np.arange(across.size)
        for index in range(start, stop):
            patches, forms = strips[index].transpose(1, 0, 2)[columns], penalty
            for axis in (1, 2):
                slopes = np.diff(patches, axis=axis).reshape(len(patches), -1, self.max_lag)
                forms = forms + slopes.mT @ slopes
            weights[index] = best_weights(forms)
