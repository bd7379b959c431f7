import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pacore import Grid, Image, InputError, Labels, Rows, create

#: The pictures are drawn on pixels this many times smaller, blurred there, and then sampled.
FINER, PIXEL_MM, SIZE = 5, 0.002, 60
PLACES = np.add.outer(1j * np.arange(SIZE * FINER), np.arange(SIZE * FINER)) / FINER - 30 - 30j
MIDDLE = np.pad(np.ones((24, 24), int), 18)


def width_px(picture, marks=MIDDLE, name="edge"):
    image = Image(values=picture[None, None], grid=Grid.regular(picture.shape, PIXEL_MM))
    truth = Labels(values=marks.ravel(), classes=(name,), rows=Rows.of(image))
    return create("edge-width")(image, truth) / PIXEL_MM


def blurred(shape, fwhm_px):
    return ndimage.gaussian_filter(shape * 1.0, FINER * fwhm_px / 2.3548)[::FINER, ::FINER]


@given(st.integers(0, 359), st.floats(2, 7), st.floats(-4, 4), st.sampled_from([25, 1e4]))
def test_it_is_the_blur_of_an_edge_at_any_angle_and_of_a_rim(angle_deg, fwhm_px, offset, radius):
    centre = (radius + offset) * np.exp(1j * np.radians(angle_deg))
    picture = 5 + 3 * blurred(np.abs(PLACES - centre) < radius, fwhm_px)
    noise = 0.01 * np.random.default_rng(0).normal(size=picture.shape)
    assert width_px(picture + noise) == pytest.approx(fwhm_px, rel=0.04)


def test_the_sides_of_a_bar_target_are_averaged():
    bars = blurred(PLACES.real % 24 < 12, 3)
    marks = np.zeros((SIZE, SIZE), int)
    marks[10:50, 13:23] = marks[10:50, 25:35] = 1
    assert width_px(1 - bars, marks) == pytest.approx(3, rel=0.02)


def test_what_is_no_edge_has_no_score():
    noise = np.random.default_rng(0).normal(size=(SIZE, SIZE))
    ramp = PLACES.real[::FINER, ::FINER]
    line = blurred(np.abs(PLACES.real) < 1, 2)
    assert np.isnan([width_px(each) for each in (noise, 0 * noise, ramp, line)]).all()
    with pytest.raises(InputError, match="edge"):
        width_px(noise, name="point")
