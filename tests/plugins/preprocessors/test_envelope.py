import attrs
import numpy as np
import pytest

from pacore import Grid, Image, InputError, create
from tests.plugins.beamformers import oracle

das, envelope = create("das"), create("envelope")
ROWS = np.arange(300)[:, None]
BELL = np.exp(-(((ROWS - [100, 180]) / 25) ** 2))
RF = (BELL * np.cos(0.7 * ROWS))[None, None]


@pytest.mark.parametrize("values", [RF, (BELL * np.exp(0.7j * ROWS))[None, None]])
def test_the_bell_comes_back(values):
    result = envelope(Image(values=values, kind="rf"))
    assert result.kind == "envelope"
    oracle.assert_close(result.values[0, 0], BELL, 1e-3)


def test_a_blank_pixel_stays_one_pixel():
    values = RF.copy()
    values[0, 0, 5, 1] = np.nan
    np.testing.assert_array_equal(np.isnan(envelope(Image(values=values)).values), np.isnan(values))


@pytest.mark.parametrize("kind", ["envelope", "db", "coherence", "reflectance"])
def test_other_kinds_are_refused(kind):
    with pytest.raises(InputError, match=f"got {kind}"):
        envelope(Image(values=RF, kind=kind))


def test_a_picture_is_not_taken_for_rf():
    with pytest.raises(InputError, match="no negative values"):
        envelope(Image(values=np.abs(RF)))


def test_real_rf_is_refused_wherever_z_is_the_wrong_way():
    straight = oracle.with_points(oracle.noise(), [(0, 5, 1)])
    ring = oracle.with_points(oracle.noise(oracle.arc(24, 5, 360)), [(0, 0, 1)])
    fine = Grid(x_mm=[0], z_mm=np.arange(3, 7, 0.06))
    exact = np.abs(das(create("analytic")(straight), fine).values)
    oracle.assert_close(envelope(das(straight, fine)).values, exact, 0.05)
    for data, z_mm in [
        (ring, fine.z_mm),
        (straight, np.arange(1, 9, 0.3)),
        (straight, np.geomspace(4, 6, 100)),
        (straight, [5]),
    ]:
        with pytest.raises(InputError, match="`analytic` step"):
            envelope(das(data, attrs.evolve(fine, z_mm=z_mm)))


def test_a_value_that_stands_for_a_missing_one_does_not_ring():
    blank = np.zeros(RF.shape, bool)
    blank[..., 5:8, :] = True
    marked = envelope(Image(values=np.where(blank, -9999, RF), kind="rf", no_data=-9999))
    expected = envelope(Image(values=np.where(blank, np.nan, RF), kind="rf"))
    np.testing.assert_array_equal(marked.values, expected.values)
