"""PyMUST's delay and sum."""

from functools import lru_cache
from typing import Any

import attrs
import numpy as np

from pacore import Beamformer, ChannelData, Grid, Image, InputError, linear_array, require_memory
from pacore_peers.needs import peer, require_photoacoustic_rf


@attrs.frozen(kw_only=True)
class PymustDas(Beamformer):
    """PyMUST's delay and sum: a product with a sparse matrix, for a linear array.

    Building the matrix takes seconds and gigabytes, so the last one is kept, as float32 CSR. A
    benchmark leaves the first call out of its times, and so times PyMUST at its best.

    Perrot et al., Ultrasonics 111, 2021.
    """

    def matrix(self, data: ChannelData, grid: Grid) -> Any:
        """From samples `[element, time]` to pixels `[x, z]`, both flattened."""
        require_photoacoustic_rf(data)
        elements, samples = data.values.shape[2:]
        centre_mm = data.element_positions_mm.mean(axis=0)
        pitch_mm = np.ptp(data.element_positions_mm[:, 0]) / max(1, elements - 1)
        line_mm = linear_array(elements, pitch_mm) + centre_mm * [1, 0, 1]
        if not np.allclose(data.element_positions_mm, line_mm, atol=1e-3):
            raise InputError("PyMUST needs evenly spaced elements along x. Use `das` for these.")
        require_memory(100 * elements * np.prod(grid.shape), "PyMUST's matrix")
        return _matrix(
            (samples, elements),
            (data.sampling_rate_hz, data.sound_speed_m_s, data.start_times_s[0], 1e-3 * pitch_mm),
            (1e-3 * (grid.x_mm - centre_mm[0])).tobytes(),
            (1e-3 * (grid.z_mm - centre_mm[2])).tobytes(),
        )

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        shots = data.values.shape[:2]
        columns = np.ascontiguousarray(data.values.reshape(np.prod(shots), -1).T, np.float32)
        pixels = (self.matrix(data, grid) @ columns).reshape(*grid.shape[::-1], -1)
        return data.image(pixels.T.reshape(*shots, *grid.shape), grid, "rf")


@lru_cache(maxsize=1)
def _matrix(shape: tuple[int, int], settings: tuple[float, ...], x_m: bytes, z_m: bytes) -> Any:
    pymust = peer("pymust")
    param = pymust.utils.Param()
    param.fs, param.c, start_time_s, param.pitch = settings
    param.t0, param.Nelements, param.radius = np.array([start_time_s]), shape[1], np.inf
    # Together these give one-way delays.
    param.passive, param.TXdelay = True, np.zeros((1, shape[1]))
    pixels_m = np.meshgrid(np.frombuffer(x_m), np.frombuffer(z_m))
    return pymust.dasmtx(np.zeros(shape), *pixels_m, param).astype(np.float32).tocsr()
