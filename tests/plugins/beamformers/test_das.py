import tracemalloc

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import Grid, InputError, create, linear_array
from tests.plugins.beamformers import oracle
from tests.plugins.beamformers.oracle import assert_close, native, noise

das = create("das")


@pytest.mark.parametrize("scene", oracle.SCENES)
def test_matches_the_definition(scene):
    data, grid = oracle.SCENES[scene]
    image = das(data, grid)
    assert (image.kind, image.values.shape) == ("rf", (1, 1, *grid.shape))
    assert_close(image.values[0, 0], oracle.delayed(data, grid).sum(axis=-1))


@given(
    st.integers(1, 40), st.integers(2, 90), st.integers(1, 40), st.integers(1, 40), st.booleans()
)
def test_any_sizes(elements, samples, rows, columns, at_the_pitch):
    data = noise(linear_array(elements, 0.1), samples)
    grid = Grid(
        x_mm=-1.03 + np.arange(columns) * (0.1 if at_the_pitch else 0.07),
        z_mm=np.arange(rows) * 0.083,
    )
    assert_close(das(data, grid).values[0, 0], oracle.delayed(data, grid).sum(axis=-1))


@pytest.mark.parametrize("analytic", [False, True])
def test_many_frames_give_exactly_what_each_gives_alone(analytic):
    data, grid = noise(frames=9, shots=2, wavelengths_nm=[710, 870]), oracle.FREE_GRID
    data = create("analytic")(data) if analytic else data
    windowed = create("das", apodization="hann")
    together = windowed(data, grid).values
    alone = [windowed(data.frame(index), grid).values[0] for index in range(9)]
    np.testing.assert_array_equal(together, alone)


def test_complex_in_gives_complex_out():
    data = create("analytic")(noise(shots=2))
    for grid in (native(data), oracle.FREE_GRID):
        expected = oracle.delayed(data, grid, wavelength=1).sum(axis=-1)
        assert_close(das(data, grid).values[0, 1], expected)


@pytest.mark.parametrize("dtype", ["int16", ">i2", "uint16", "float16", "bool"])
def test_any_dtype_and_strides_at_full_scale(dtype):
    values = np.where(noise().values > 0, 32_767, 0).astype(dtype)
    data = attrs.evolve(noise(), values=np.asfortranarray(values)[..., ::-1])
    data.values.flags.writeable = False
    expected = oracle.delayed(attrs.evolve(data, values=data.values.astype(float)), native(data))
    assert_close(das(data, native(data)).values[0, 0], expected.sum(axis=-1))


def test_a_blank_channel_counts_as_dead():
    blank, dead = noise(), noise()
    blank.values[0, 0, 3], blank.values[0, 0, 9], dead.values[0, 0, [3, 9]] = np.nan, np.inf, 0
    assert_close(das(blank, native(dead)).values, das(dead, native(dead)).values)


def test_beyond_the_record_is_zero():
    assert not das(noise(), Grid(x_mm=[0, 1e30], z_mm=[20, 1e6])).values.any()


@pytest.mark.parametrize(("apodization", "edge"), [("none", 1), ("hann", 0), ("hamming", 0.08)])
def test_f_number_and_window(apodization, edge):
    data, grid = noise(), oracle.FREE_GRID
    offsets_mm = grid.x_mm[:, None] - data.element_positions_mm[:, 0]
    reach = np.abs(offsets_mm) * 2 * 1.47 / grid.z_mm[:, None, None]
    weights = (reach < 1) * (edge + (1 - edge) * np.cos(np.pi * reach / 2) ** 2)
    image = create("das", f_number=1.47, apodization=apodization)(data, grid)
    assert_close(image.values[0, 0], (weights * oracle.delayed(data, grid)).sum(axis=-1))


def test_a_rings_f_number_is_measured_from_each_face():
    data, centre = noise(oracle.arc(32, 5, 360)), Grid(x_mm=[0], z_mm=[0])
    assert_close(create("das", f_number=3)(data, centre).values, das(data, centre).values)


def test_a_window_without_an_f_number_spans_the_array():
    data = noise()
    weights = np.hanning(49)[1::2]
    image = create("das", apodization="hann")(data, native(data))
    assert_close(image.values[0, 0], oracle.delayed(data, native(data)) @ weights)


def test_a_grid_that_cannot_fit_is_refused():
    with pytest.raises(InputError, match="GB of memory"):
        das(noise(), Grid.regular((2_000_000, 2_000_000), 0.01))


def test_memory_stays_far_below_the_pixels_times_elements():
    data = noise(linear_array(128, 0.3), 2048)
    das(noise(), oracle.FREE_GRID)
    tracemalloc.start()
    image = das(data, Grid.regular((1024, 512), 0.05))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.values.nbytes + 20e6


@pytest.mark.parametrize(
    ("keys", "f_number"),
    [
        ({}, None),
        ({"transmit_angles_deg": [0]}, 3**0.5 / 2),  # The pitch stands in for the wavelength: 30°.
        ({"transmit_angles_deg": [0], "center_frequency_hz": 1540 / 0.3e-3 / 2**0.5}, 0.5),  # 45°
        ({"transmit_angles_deg": [0], "center_frequency_hz": 2.5e6}, None),  # A phased array.
    ],
)
def test_the_automatic_aperture_ends_where_grating_lobes_begin(keys, f_number):
    data = oracle.noise(**keys)
    found, expected = (
        create("das", f_number=f)(data, oracle.FREE_GRID) for f in ("auto", f_number)
    )
    np.testing.assert_allclose(found.values, expected.values, atol=1e-3)
