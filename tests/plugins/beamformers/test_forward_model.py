import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pacore import ChannelData, Grid, Image, InputError, linear_array
from pacore_plugins.tomography import ForwardModel
from tests.plugins.beamformers.spheres import ARC, RING, SUBJECT, error, scan

FINE = Grid(x_mm=np.arange(-4, 4, 0.04), z_mm=np.arange(-4, 4, 0.05))


@settings(max_examples=15)
@given(
    positions_mm=st.sampled_from([RING[::4], ARC[::3], linear_array(9, 0.3)]),
    shape=st.tuples(st.integers(2, 40), st.integers(2, 40)),
    pixel_mm=st.sampled_from([0.02, 0.11, 0.7]),
    start_time_s=st.sampled_from([-2e-6, 0, 3e-6]),
    count=st.sampled_from([1, 7, 17]),
    phase_deg=st.integers(-180, 180),
)
def test_the_adjoint_passes_the_dot_product_test(
    positions_mm, shape, pixel_mm, start_time_s, count, phase_deg
):
    random = np.random.default_rng(0)
    like = ChannelData(
        values=np.zeros((1, 1, len(positions_mm), 501)),
        element_positions_mm=positions_mm,
        sampling_rate_hz=25e6,
        start_time_s=start_time_s,
        impulse_response=random.normal(size=8),
    )
    grid = Grid(x_mm=pixel_mm * np.arange(shape[1]) - 3, z_mm=pixel_mm * np.arange(shape[0]) + 6)
    model = ForwardModel(like, grid, phase_deg=phase_deg)
    pictures = random.normal(size=(count, *shape))
    heard = model.forward(pictures)
    # Unrelated traces would make both sides nearly 0, where anything passes.
    traces = heard + heard.std() * random.normal(size=heard.shape)
    assert np.vdot(heard, traces) == pytest.approx(np.vdot(pictures, model.adjoint(traces)), 1e-4)


@pytest.mark.parametrize("phase_deg", [0, 70])
def test_it_gives_the_sound_of_analytic_spheres_in_absolute_terms(phase_deg):
    data = scan(noise=0, response=lambda _: np.exp(1j * np.radians(phase_deg)))
    traces = ForwardModel(data, FINE, phase_deg=phase_deg).forward(SUBJECT.pressure(FINE))
    assert error(traces, data.values) < 0.02


def test_the_impulse_response_is_convolved_about_its_middle():
    impulse, picture = np.array([0, 0, 0, 0, 1, 2, 0.5]), SUBJECT.pressure(FINE)
    data = scan(noise=0)
    expected = [np.convolve(trace, impulse, "same") for trace in data.values[0, 0]]
    model = ForwardModel(attrs.evolve(data, impulse_response=impulse), FINE)
    assert error(model.forward(picture), expected) < 0.02


def test_many_pictures_sound_as_each_does_alone():
    pictures = np.random.default_rng(0).random((3, 3, *FINE.shape))
    image = Image(values=pictures, grid=FINE, wavelengths_nm=[700, 800, 900], times_s=[0, 1, 2])
    model = ForwardModel(scan(positions_mm=RING[::8]), FINE)
    data = model.simulate(image)
    assert error(data.values[2, 1], model.forward(pictures[2, 1])) < 1e-4
    assert (list(data.wavelengths_nm), list(data.times_s)) == ([700, 800, 900], [0, 1, 2])


def test_what_it_cannot_model_is_refused():
    with pytest.raises(InputError, match="evenly spaced"):
        ForwardModel(scan(), Grid(x_mm=[0, 1, 3], z_mm=[0, 1]))
    with pytest.raises(InputError, match="pulse-echo"):
        ForwardModel(scan(transmit_angles_deg=[0]), FINE)
    for picture in (np.zeros((3, 3)), np.full(FINE.shape, np.nan)):
        with pytest.raises(InputError, match=r"finite, real values whose shape ends in \(160, 200"):
            ForwardModel(scan(), FINE).forward(picture)
