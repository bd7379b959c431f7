"""PATATO's model-based reconstruction."""

import io
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import lru_cache
from typing import Any

import attrs
import numpy as np

from pacore import Beamformer, ChannelData, Grid, Image, InputError, between, require_memory
from pacore_peers.needs import peer, require_photoacoustic_rf

#: What building the matrix takes, for each pixel and element.
_BYTES = 280


@attrs.frozen(kw_only=True)
class PatatoModelBased(Beamformer):
    """PATATO's least squares with a sparse matrix and a Laplacian regulariser, on the CPU.

    Else et al., "PATATO", Journal of Open Source Software.
    """

    #: The steps of its LSQR solver.
    iterations: int = attrs.field(default=50, validator=between(1, 10_000))
    #: The weight of the regulariser.
    reg_lambda: float = attrs.field(default=1e-3, validator=between(0, 1e12))

    def prepared(self, data: ChannelData, grid: Grid) -> Any:
        """PATATO's reconstruction with its matrix. The last one is kept."""
        require_photoacoustic_rf(data)
        side_mm, pixels = float(np.ptp(grid.x_mm)), grid.x_mm.size
        square_mm = np.linspace(0, side_mm, pixels)
        if grid.shape != (pixels, pixels) or not all(
            np.allclose(axis_mm - axis_mm[0], square_mm) for axis_mm in (grid.x_mm, grid.z_mm)
        ):
            raise InputError(
                "PATATO needs a square of square pixels. Use `model-based` for this grid."
            )
        if data.start_times_s[0]:
            raise InputError("PATATO's records start at time 0. Use `model-based` for these data.")
        require_memory(_BYTES * pixels**2 * data.values.shape[2], "PATATO's matrix")
        # Its field of view is centred on the origin, in the plane of x and y.
        middle_mm = [grid.x_mm.mean(), grid.z_mm.mean()]
        positions_m = 1e-3 * (data.element_positions_mm[:, ::2] - middle_mm)
        return _reconstruction(
            self,
            tuple(map(tuple, positions_m)),
            (data.sampling_rate_hz, data.values.shape[3], data.sound_speed_m_s),
            None if data.impulse_response is None else tuple(data.impulse_response),
            (pixels, 1e-3 * side_mm),
        )

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        prepared, values = self.prepared(data, grid), data.values.astype(np.float32)
        with redirect_stderr(io.StringIO()):  # Its progress bar.
            volume = prepared.reconstruct(values, None, None, None, None)
        return data.image(volume[:, :, 0].astype(np.float32), grid, "pressure")


@lru_cache(maxsize=1)
def _reconstruction(
    plugin: PatatoModelBased,
    positions_m: tuple[tuple[float, ...], ...],
    record: tuple[float, int, float],
    impulse: tuple[float, ...] | None,
    field: tuple[int, float],
) -> Any:
    (rate_hz, samples, speed_m_s), (pixels, side_m) = record, field
    model = {
        "geometry": np.pad(positions_m, [(0, 0), (0, 1)]),
        "fs": rate_hz,
        "nt": samples,
        "c": speed_m_s,
        "irf_model": None if impulse is None else np.array(impulse),
    }
    with (
        warnings.catch_warnings(action="ignore"),
        redirect_stderr(quiet := io.StringIO()),
        redirect_stdout(quiet),
    ):
        return peer("patato.recon.model_based.model_based").ModelBasedReconstruction(
            (pixels, pixels, 1),
            (side_m, side_m, 0),
            kwargs_model=model,
            regulariser="laplacian",
            reg_lambda=plugin.reg_lambda,
            iter_lim=plugin.iterations,
            gpu=False,
        )
