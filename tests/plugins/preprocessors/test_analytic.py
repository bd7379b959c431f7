import attrs
import numpy as np

from pacore import create
from tests.plugins.beamformers.oracle import assert_close, noise, with_points

analytic = create("analytic")


def test_a_tone_becomes_its_complex_exponential():
    pulses = [
        with_points(noise(), [(0, 5, 1)], cycles=1.5, analytic=flag) for flag in (False, True)
    ]
    result = analytic(pulses[0])
    assert_close(result.values, pulses[1].values, 1e-3)
    assert result.demodulation_frequency_hz == 0
    np.testing.assert_array_equal(analytic(result).values, result.values)


def test_the_real_part_is_kept_and_an_offset_adds_no_imaginary_part():
    data = attrs.evolve(noise(), values=(noise().values * 100 + 30_000).astype(np.uint16))
    result = analytic(data).values
    np.testing.assert_array_equal(result.real, data.values)
    assert np.abs(result.imag).max() < 600


def test_nothing_wraps_round():
    data = attrs.evolve(noise(), values=np.tile(np.eye(1024)[1], (1, 1, 24, 1)))
    assert np.abs(analytic(data).values[..., -100:]).max() < 1e-3
