"""Delay and sum gives the same on processors with and without a wide shuffle."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import Grid, create, linear_array, ring_array
from pacore_plugins.common.acoustics import patches
from tests.plugins.beamformers import oracle
from tests.plugins.beamformers.test_transmits import delays_of

ROW_MM = linear_array(21, 0.3)
TRANSMITS = [
    {},
    {"shots": 2, "transmit_angles_deg": [-20, 0]},
    {"transmit_angles_deg": [0]},
    {"shots": 13, "transmit_delays_s": delays_of("focused", ROW_MM)},
    {"positions_mm": ring_array(21, 4)},
]


@given(
    keys=st.sampled_from(TRANSMITS),
    frames=st.sampled_from([1, 5, 14]),
    shape=st.tuples(st.integers(1, 70), st.integers(1, 40)),
    pixel_mm=st.tuples(st.floats(0.01, 0.3), st.sampled_from([0.02, 0.075, 0.1, 0.17, 0.3])),
    f_number=st.sampled_from([None, 0.7]),
    is_complex=st.booleans(),
)
def test_patches_give_what_columns_give(keys, frames, shape, pixel_mm, f_number, is_complex):
    data = oracle.noise(**{"positions_mm": ROW_MM, **keys}, frames=frames, start_time_s=1.01e-6)
    data = create("analytic")(data) if is_complex else data
    grid = Grid.regular(shape, pixel_mm)
    grid = Grid(x_mm=grid.x_mm - 1.5, z_mm=grid.z_mm + 0.513)
    das = create("das", f_number=f_number, apodization="hann")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(patches, "can_shuffle", lambda: False)
        expected = das(data, grid).values
    np.testing.assert_allclose(das(data, grid).values, expected, atol=5e-3)
