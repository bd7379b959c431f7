import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pacore
from pacore import InputError
from pacore.reading.axes import inferred_layout, layout_of, named_layout


def spelled(layout):
    return " ".join(axis or "-" for axis in layout)


@pytest.mark.parametrize(
    ("shape", "axes", "sizes", "layout"),
    [
        ((9, 4, 3), "time element transmit", {}, "time element wavelength"),
        ((9, 4), "time element wavelength frame", {}, "time element"),
        ((9, 4, 2), "time element wavelength frame", {"wavelength": 2}, "time element wavelength"),
        ((9, 4, 2), "time element wavelength frame", {"wavelength": 1}, "time element frame"),
        ((9, 4, 1), "time element wavelength frame", {}, "time element wavelength"),
        ((1, 4, 9, 1), "frame element time", {}, "frame element time -"),
        ((1, 4, 9, 1), "element time frame", {}, "- element time frame"),
        ((1, 2, 1, 5, 6), "frame wavelength z x", {"wavelength": 2}, "frame wavelength - z x"),
        ((5, 1), "frame wavelength z x", {}, "z x"),
        ((5, 9), "frame time", {}, "frame time"),
        ((9,), "element time", {}, "time"),
    ],
)
def test_named_axes_fit_an_array_that_lost_or_gained_thin_ones(shape, axes, sizes, layout):
    assert spelled(named_layout(shape, tuple(axes.split()), sizes, companion=False)) == layout


@pytest.mark.parametrize(
    ("shape", "axes", "message"),
    [
        ((4, 4), "x x", "Name each once"),
        ((4, 4), "z time", "Name each once"),
        ((4, 4), "z wavelength", "Name each once"),
        ((4, 5, 6), "z x", r"shape \(4, 5, 6\)"),
        ((9, 4, 2), "time element wavelength frame", "one name for each axis"),
        ((1, 7, 1), "z x", "one name for each axis"),
        ((9,), "z x", "one name for each axis"),
    ],
)
def test_named_axes_that_do_not_fit(shape, axes, message):
    with pytest.raises(InputError, match=message):
        named_layout(shape, tuple(axes.split()), {}, companion=False)


@pytest.mark.parametrize(("shape", "layout"), [((20, 8), "x wavelength"), ((8,), "wavelength")])
def test_a_reference_may_be_one_line_or_one_spectrum(shape, layout):
    found = named_layout(shape, ("z", "x", "wavelength"), {"wavelength": 8}, companion=True)
    assert spelled(found) == layout


@pytest.mark.parametrize(
    ("shape", "sizes", "channels", "layout"),
    [
        ((5, 6), {}, False, "z x"),
        ((1, 6), {}, False, "z x"),
        ((5, 6, 1), {}, False, "z x -"),
        ((3, 5, 6), {"wavelength": 3}, False, "wavelength z x"),
        ((5, 3, 6), {"wavelength": 3}, False, "z wavelength x"),
        ((9, 4), {"element": 4}, True, "time element"),
        ((2, 4, 9), {"element": 4, "wavelength": 2}, True, "wavelength element time"),
        ((9, 1), {}, True, "time -"),
    ],
)
def test_one_order_fits_what_is_known(shape, sizes, channels, layout):
    assert spelled(inferred_layout(shape, sizes, channels=channels)) == layout


@pytest.mark.parametrize(
    ("shape", "sizes", "channels"),
    [
        ((3, 5, 6), {}, False),
        ((3, 5, 3), {"wavelength": 3}, False),
        ((2048, 128), {}, True),
        ((4, 4), {"element": 4}, True),
        ((9, 4, 2), {"element": 4}, True),
    ],
)
def test_an_ambiguous_shape_asks_for_axes(shape, sizes, channels):
    with pytest.raises(InputError, match=r'ambiguous.*axes = \["'):
        inferred_layout(shape, sizes, channels=channels)


@given(order=st.permutations(range(4)), frames=st.integers(1, 2), spare=st.integers(0, 4))
def test_any_stored_order_gives_the_same_image(tmp_path_factory, order, frames, spare):
    values = np.arange(frames * 60).reshape(frames, 3, 4, 5)
    axes = [("frame", "wavelength", "z", "x")[axis] for axis in order]
    stored = values.transpose(order)
    folder = tmp_path_factory.mktemp("axes")
    for number, array in enumerate((stored, stored.squeeze(), np.expand_dims(stored, spare))):
        np.save(folder / f"{number}.npy", array)
        image = pacore.read(folder / f"{number}.npy", axes=axes, wavelengths_nm=[500, 600, 700])
        np.testing.assert_array_equal(image.values, values)


def test_a_companion_without_the_images_bands_has_one():
    known = pacore.Metadata(axes=("frame", "wavelength", "z", "x"))
    assert spelled(layout_of((5, 6, 7), known, of_image=(5, 3, 6, 7))) == "frame z x"
    assert spelled(layout_of((3, 6, 7), known, of_image=(5, 3, 6, 7))) == "wavelength z x"
