"""Runs DAS and SLSC on an NVIDIA GPU. The geometry is sent once, and serves every frame."""

import math

import numpy as np
from numba import cuda

from pacore import Array, InputError
from pacore_plugins.common.acoustics.coherence import Coherence
from pacore_plugins.common.acoustics.delays import Delays
from pacore_plugins.common.acoustics.gpu_kernels import coherence_kernel, delay_and_sum
from pacore_plugins.common.acoustics.signals import Signals

_SHARED_FLOATS = 48 * 1024 // 4
_MAX_COLUMNS = 65_535


class _OnDevice:
    def __init__(self, delays: Delays, shape: tuple[int, int], settings: Array) -> None:
        if shape[1] > _MAX_COLUMNS:
            raise InputError(f"the GPU takes up to {_MAX_COLUMNS} columns. Use a smaller grid.")
        rows, columns = delays.shape
        arrays = (delays.elements, delays.waves, settings, delays.x[:columns], delays.z[:rows])
        self.geometry = [cuda.to_device(np.ascontiguousarray(array)) for array in arrays]
        self.image = cuda.device_array(shape, np.float32)
        self.shape, self._delays = shape, delays


class Summer(_OnDevice):
    """Delay and sum."""

    def __init__(self, delays: Delays) -> None:
        super().__init__(delays, delays.shape, delays.aperture)

    def __call__(self, records: list[Array], image: Array) -> None:
        threads = (32, min(8, self.shape[1]))
        blocks = tuple(math.ceil(size / n) for size, n in zip(self.shape, threads, strict=True))
        delay_and_sum[blocks, threads](
            cuda.to_device(np.stack(records)), *self.geometry, self.image
        )
        image[...] = self.image.copy_to_host()


class Correlator(_OnDevice):
    """Short-lag spatial coherence, at every row."""

    def __init__(self, coherence: Coherence) -> None:
        super().__init__(coherence.delays, coherence.shape, coherence.weights)
        kernels, lags = coherence.kernels, coherence.max_lag
        sharing = math.ceil(kernels.length / kernels.step)  # The windows that have a row in common.
        for threads in range(min(128, 32 * math.ceil(coherence.delays.slots / 32)), 0, -32):
            # A group of g windows needs (g - 1) × step + length rows of signal, and g of scales.
            spare_rows = _SHARED_FLOATS // ((threads + lags) | 1) - kernels.length - 1
            group = min(sharing, 32, 1 + spare_rows // (kernels.step + 1))
            if group >= 1:
                break
        else:
            raise InputError(
                "kernel_mm and max_lag are too large for the GPU's shared memory. Lower one, "
                "or use --device cpu."
            )
        blocks = (math.ceil(self.shape[0] / group), self.shape[1])
        kernel = coherence_kernel(kernels.length, kernels.step, group, lags, threads)
        self._launch, self._overhang = kernel[blocks, threads], kernels.overhang

    def __call__(self, signals: Signals, image: Array) -> None:
        (records,) = self._delays.lay_out(signals.each())
        self._launch(cuda.to_device(np.stack(records)), *self.geometry, self._overhang, self.image)
        image[...] = self.image.copy_to_host()
