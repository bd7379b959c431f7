"""The CUDA kernels, in numba's simulator, which must be chosen before numba is imported."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import pacore
from tests.plugins.beamformers import oracle


def compare_with_the_oracle():
    data = oracle.noise(oracle.arc(7, 2, 200), 96, shots=2, transmit_angles_deg=[-5, 9])
    grid = pacore.Grid(x_mm=[-0.3, 0.4], z_mm=0.4 + np.arange(12) * oracle.SAMPLE_MM / 2)
    data.values[0, :, 2] = 0
    analytic, windowed = pacore.create("analytic")(data), {"f_number": 0.5, "apodization": "hann"}
    on_cpu = pacore.create("das", **windowed)(data, grid).values
    kernel = {"max_lag": 3, "kernel_mm": 2.5 * oracle.SAMPLE_MM}

    def form(name, data=data, grid=grid, **keys):
        with pacore.using_device("cuda"):
            return pacore.create(name, **keys)(data, grid).values[0, 0]

    oracle.assert_close(form("das", analytic), oracle.delayed(analytic, grid).sum(axis=-1))
    oracle.assert_close(form("das", **windowed), on_cpu[0, 0])
    oracle.assert_close(form("m-slsc", **kernel), oracle.slsc(data, grid, [3, 2, 1], 5))

    # Focused beams, each with its own clock, and a second slice.
    row_mm = pacore.linear_array(5, 0.2)
    delays_s = [-np.linalg.norm(row_mm - [x_mm, 0, 0.5], axis=1) / 1540e3 for x_mm in (-0.2, 0.3)]
    data = oracle.noise(
        row_mm, 96, shots=2, transmit_delays_s=delays_s, start_time_s=[-4e-7, -6e-7]
    )
    volume = partial(pacore.create("das").slices, np.array([0, 0.1]), data, grid)
    with pacore.using_device("cuda"):
        on_gpu = volume().values
    assert on_gpu.any()
    oracle.assert_close(on_gpu, volume().values)

    # More elements than a block has threads, every other row, and the record's end.
    data = oracle.noise(pacore.linear_array(131, 0.01), 40)
    fine = pacore.Grid(x_mm=[0.1], z_mm=np.arange(33, 42) * oracle.SAMPLE_MM)
    coarse = pacore.Grid(x_mm=[0.1], z_mm=fine.z_mm[::2])
    oracle.assert_close(
        form("slsc", data, coarse, **kernel), oracle.slsc(data, fine, [1] * 3, 3)[::2]
    )
    assert "pacore_plugins.common.acoustics.gpu" in sys.modules


def test_the_kernels_match_the_oracle_in_the_simulator():
    code = "from tests.plugins.beamformers import test_gpu; test_gpu.compare_with_the_oracle()"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[3],
        env={**os.environ, "NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
