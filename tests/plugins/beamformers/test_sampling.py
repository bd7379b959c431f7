"""IQ and band-pass sampled data give the image that finely sampled RF gives."""

import attrs
import numpy as np
import pytest

from pacore import Grid, InputError, create, linear_array
from tests.plugins.beamformers import oracle

GRID = Grid(x_mm=np.linspace(-2, 2, 21), z_mm=np.linspace(8, 12, 101))
ROUTES = [(), ("bandpass",), ("analytic",), ("bandpass", "analytic"), ("analytic", "bandpass")]


def echoes(rate_hz, analytic=False, **keys):
    data = oracle.noise(
        linear_array(32, 0.3),
        round(16e-6 * rate_hz),
        sampling_rate_hz=rate_hz,
        transmit_angles_deg=[4],
        start_time_s=6.03e-6,
        **keys,
    )
    return oracle.with_points(data, [(0.4, 10, 1), (-1, 11, 0.5)], cycles=2.5, analytic=analytic)


def baseband(rate_hz, **keys):
    data = echoes(rate_hz, analytic=True, **keys)
    times_s = data.start_time_s + np.arange(data.values.shape[-1]) / rate_hz
    return attrs.evolve(data, values=data.values * np.exp(-2j * np.pi * 5e6 * times_s))


def plain_hilbert(data):
    spectrum = np.fft.rfft(data.values)
    return attrs.evolve(data, values=np.fft.ifft(2 * spectrum, data.values.shape[-1]))


FORMS = {
    "second zone": echoes(20e6 / 3, center_frequency_hz=5e6),
    "third zone": echoes(4e6, center_frequency_hz=5e6),
    "folded, then a plain Hilbert transform": plain_hilbert(echoes(6.5e6, center_frequency_hz=5e6)),
    "barely fast enough": echoes(13e6, center_frequency_hz=5e6),
    "iq": baseband(3e6, demodulation_frequency_hz=5e6),
    "iq with a centre frequency only": baseband(5e6, center_frequency_hz=5e6),
    "iq at the RF's rate": baseband(40e6, center_frequency_hz=5e6),
    "analytic, not said": echoes(80e6, analytic=True, center_frequency_hz=5e6),
    "analytic, sparse": echoes(5e6, True, center_frequency_hz=5e6, demodulation_frequency_hz=0),
}
EXPECTED = oracle.delayed(echoes(400e6, analytic=True), GRID).sum(axis=-1)


@pytest.mark.parametrize("route", ROUTES, ids="+".join)
@pytest.mark.parametrize("form", FORMS)
def test_das(form, route):
    data = FORMS[form]
    for name in route:
        data = create(name)(data)
    values = create("das")(data, GRID).values[0, 0]
    oracle.assert_close(values, EXPECTED if np.iscomplexobj(values) else EXPECTED.real, 0.03)


@pytest.mark.parametrize("name", ["slsc", "lw-slsc", "cf", "dmas", "mv", "backprojection", "fk"])
@pytest.mark.parametrize("form", ["second zone", "iq"])
def test_the_other_beamformers(name, form):
    image = create(name)(FORMS[form], GRID).values.real
    expected = create(name)(echoes(80e6), GRID).values.real
    assert np.corrcoef(image.ravel(), expected.ravel())[0, 1] > (0.9 if "slsc" in name else 0.98)


@pytest.mark.parametrize("form", ["second zone", "third zone", "iq", "analytic, sparse"])
def test_the_filter_takes_true_frequencies(form):
    data = FORMS[form]
    kept, cut = (create("bandpass", high_hz=high_hz)(data).values for high_hz in (9e6, 4.2e6))
    oracle.assert_close(kept, data.values, 0.01)
    assert np.abs(cut).max() < 0.2 * np.abs(data.values).max()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (baseband(5e6), "carrier is unknown. Set demodulation_frequency_hz"),
        (echoes(5e6, center_frequency_hz=5e6), "folded onto itself"),
        (echoes(40e6, demodulation_frequency_hz=5e6), "the values are real"),
    ],
)
def test_what_cannot_be_unfolded_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        create("das")(data, GRID)
