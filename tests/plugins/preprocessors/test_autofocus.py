import attrs
import numpy as np
import pytest

from pacore import InputError, create, linear_array, ring_array
from pacore_plugins.datasets import sheet_physics as physics
from tests.plugins.beamformers import oracle
from tests.plugins.beamformers.spheres import scan

autofocus = create("autofocus")
LINE = linear_array(64, 0.3)


@pytest.mark.parametrize(
    ("speed_m_s", "positions_mm", "keys"),
    [
        (1437, LINE, {"shots": 2, "frames": 2}),
        (1603, LINE, {"transmit_angles_deg": [0]}),
        (1471, oracle.arc(32, 14, 270), {}),
    ],
)
def test_finds_a_simulated_speed(speed_m_s, positions_mm, keys):
    data = oracle.noise(positions_mm, 800, sound_speed_m_s=speed_m_s, **keys)
    values = 0.1 * data.values + oracle.with_points(data, [(1.07, 8, 1), (-4, 6, 0.7)]).values
    with pytest.warns(match="autofocus found 1"):
        found = autofocus(attrs.evolve(data, values=values, sound_speed_m_s=1540))
    assert found.sound_speed_m_s == pytest.approx(speed_m_s, abs=10)
    assert found.values is values


@pytest.mark.parametrize("level", [0, 1])
def test_noise_and_silence_keep_their_speed(level):
    data = oracle.noise(LINE, 800, sound_speed_m_s=1500)
    with pytest.warns(match="no clear focus"):
        assert autofocus(attrs.evolve(data, values=level * data.values)).sound_speed_m_s == 1500


def test_the_range_must_rise():
    with pytest.raises(InputError, match="lower speed first"):
        create("autofocus", range_m_s=[1600, 1400])


DISCS = physics.disc(-3 + 1j, 3) + physics.disc(3 + 2j, 3) + physics.disc(-4j, 3)


def narrow(mhz):
    return 1j * np.exp(-(((mhz - 2.25) / 1.1) ** 2))


@pytest.mark.parametrize(
    ("positions_mm", "response"),
    [
        (ring_array(64, 40), lambda _: 1),
        (ring_array(63, 40), narrow),
        (oracle.arc(64, 40, 145), lambda _: 1j),
    ],
)
def test_discs_are_not_collapsed_to_points(positions_mm, response):
    # At 1556 m/s, the near edges of each disc meet in a point, which is the sharpest image.
    data = scan(DISCS, positions_mm, response=response)
    with pytest.warns(match="autofocus found 1"):
        found = autofocus(attrs.evolve(data, sound_speed_m_s=1540))
    assert found.sound_speed_m_s == pytest.approx(1500, abs=3)


def test_it_says_when_two_speeds_do_as_well():
    # Through a short arc and a narrow band, a disc's near edge and its far one are all there is.
    data = scan(DISCS, oracle.arc(64, 40, 145), response=narrow, sound_speed_m_s=1540)
    with pytest.warns(match=r"no clear focus .*: 1\d+ and 1\d+ m/s do as well. It kept 1540"):
        assert autofocus(data).sound_speed_m_s == 1540


def test_one_speed_serves_all_blocks_of_a_scan():
    data = scan(DISCS, sound_speed_m_s=1540)
    silent = attrs.evolve(data, values=0 * data.values)
    with pytest.warns(match="autofocus found 1"):
        surveyed = autofocus.survey([{"data": silent}, {"data": data}])
    assert surveyed(silent).sound_speed_m_s == pytest.approx(1500, abs=5)
