"""PATATO's reference reconstruction."""

import attrs
import numpy as np

from pacore import Beamformer, ChannelData, Grid, Image, InputError
from pacore_peers.needs import peer, require_photoacoustic_rf


@attrs.frozen(kw_only=True)
class PatatoDas(Beamformer):
    """PATATO's reference back-projection on JAX: delay and sum, with delays in whole samples.

    Else et al., "PATATO", Journal of Open Source Software.
    """

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        require_photoacoustic_rf(data)
        axes_mm = (grid.x_mm, np.zeros(1), grid.z_mm)
        if not all(np.allclose(a, np.linspace(a[0], a[-1], len(a))) for a in axes_mm):
            raise InputError("PATATO needs evenly spaced pixels. Use `das` for this grid.")
        # PATATO's records start at time 0, and it repeats the last sample beyond their end.
        late = round(data.start_times_s[0] * data.sampling_rate_hz)
        values = np.pad(data.values[..., max(0, -late) :], [(0, 0)] * 3 + [(max(0, late), 1)])
        pixels, field_m = [len(a) for a in axes_mm], [1e-3 * float(np.ptp(a)) for a in axes_mm]
        # Its field of view is centred on the origin.
        positions_m = 1e-3 * (data.element_positions_mm - [a.mean() for a in axes_mm])
        volume = (
            peer("patato.recon")
            .ReferenceBackprojection(pixels, field_m)
            .reconstruct(
                values.astype(np.float32, copy=False),
                data.sampling_rate_hz,
                positions_m,
                pixels,
                field_m,
                data.sound_speed_m_s,
            )
        )
        return data.image(np.asarray(volume)[:, :, :, 0], grid, "rf")
