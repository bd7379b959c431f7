import attrs
import pytest

from pacore import InputError, create, linear_array
from tests.plugins.beamformers import oracle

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
