import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

import pacore
from pacore import ChannelData, Features, Grid, Image, InputError, Labels, Mask, Rows


def channels(positions_mm=None, **changes):
    positions_mm = pacore.linear_array(8, 0.3) if positions_mm is None else positions_mm
    known = {
        "sampling_rate_hz": 40e6,
        "sound_speed_m_s": 1500,
        "element_positions_mm": positions_mm,
    }
    return ChannelData(values=np.zeros((1, 1, len(positions_mm), 100), np.int16), **known | changes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sound_speed_m_s": 1.54}, "Did you mean 1540"),
        ({"sampling_rate_hz": 40}, "Did you mean 40000000"),
        ({"wavelengths_nm": [0.71]}, "Did you mean 710"),
        ({"wavelengths_nm": [7.1e-7]}, "Did you mean 710"),
        ({"wavelengths_nm": [710, 870]}, "one for each wavelength"),
        ({"element_positions_mm": pacore.linear_array(8, 0.3e-3)}, "metres"),
        ({"start_time_s": 10}, "Did you mean 1e-05"),
    ],
)
def test_a_slip_of_unit_is_refused_with_the_likely_value(change, message):
    with pytest.raises(InputError, match=message):
        channels(**change)


def test_a_linear_array_gets_a_column_per_element_and_a_row_per_sample():
    grid = pacore.default_grid(channels(start_time_s=1e-6))
    assert grid.x_mm == pytest.approx((np.arange(8) - 3.5) * 0.3)
    assert grid.z_mm == pytest.approx(1.5 + np.arange(100) * 1.5 / 40)
    echo = pacore.default_grid(channels(start_time_s=1e-6, transmit_angles_deg=[0]))
    assert echo.z_mm == pytest.approx(grid.z_mm / 2)


@pytest.mark.parametrize(
    ("degrees", "centre_z_mm", "shape"),
    [
        ((0, 354), 0, "ring"),
        ((-135, 135), 0, "arc"),
        ((120, 240), 40, "arc"),
        ((-30, 30), -40, "convex"),
    ],
)
def test_curved_arrays_get_the_field_that_they_face(degrees, centre_z_mm, shape):
    angles = np.radians(np.linspace(*degrees, 60))
    positions_mm = np.column_stack(
        [40 * np.sin(angles), 0 * angles, centre_z_mm + 40 * np.cos(angles)]
    )
    grid = pacore.default_grid(channels(positions_mm))
    assert pacore.array_shape(positions_mm) == shape
    assert grid.x_mm.mean() == pytest.approx(0, abs=1e-6)
    if shape == "convex":
        assert grid.z_mm[0] == pytest.approx(0, abs=0.01)
    else:
        assert grid.z_mm.mean() == pytest.approx(centre_z_mm, abs=1e-6)


@given(arrays(bool, (3, 4, 5)))
def test_rows_lie_at_the_masks_pixels_in_c_order(chosen):
    image = Image(values=np.arange(60).reshape(3, 1, 4, 5))
    mask = Mask(values=chosen)
    features = Features(values=image.pixels(mask), names=["index"], rows=mask)
    assert features.values[:, 0].tolist() == np.flatnonzero(chosen).tolist()
    back = features.rows.scatter(features.values[:, 0], -1)
    assert np.array_equal(back, np.where(chosen, image.values[:, 0], -1))
    last = features.frame(2)
    assert np.array_equal(last.rows.scatter(last.values[:, 0], -1)[0], back[2])


def test_labels_are_matched_by_name():
    labels = Labels(values=[0, 1, 2], classes=["Fat", "blood"], scores=[[0, 0], [1, 0], [0, 1]])
    moved = labels.renumbered(("blood", "tumour", "fat"))
    assert moved.values.tolist() == [0, 3, 1]
    assert moved.scores[1].tolist() == [0, -np.inf, 1]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Labels(values=[3], classes=["a", "b"]),
        lambda: Features(values=np.zeros((2, 3)), names=["a"]),
        lambda: Features(values=np.zeros((2, 1)), names=["a"], rows=Rows(frames=3)),
        lambda: Image(values=np.zeros((4, 4))),
        lambda: Image(values=np.zeros((1, 1, 4, 4)), grid=Grid.regular((4, 5), 1)),
        lambda: Grid(x_mm=[1, 0], z_mm=[0]),
    ],
)
def test_an_inconsistent_value_cannot_be_built(make):
    with pytest.raises(InputError):
        make()


def test_close_bands_are_interpolated_and_distant_ones_refused():
    have_nm = np.arange(650.0, 479, -5)
    want_nm = np.array([482.5, 600, 651])
    assert pacore.band_weights(have_nm, want_nm) @ have_nm == pytest.approx([482.5, 600, 650])
    with pytest.raises(InputError, match=r"750 nm.*710, 870 nm"):
        pacore.band_weights(np.array([710.0, 870]), np.array([750.0]))


def test_what_runs_along_an_axis_follows_its_values():
    image = pacore.Image(
        values=np.arange(24).reshape(3, 2, 2, 2),
        wavelengths_nm=[700, 800],
        pulse_energy=np.arange(6).reshape(3, 2),
        times_s=[0, 1, 2],
        grid=pacore.Grid.regular((2, 2), 1),
    )
    part = image.take(frame=[2, 0], wavelength=1, x=slice(1, None))
    assert part.values.reshape(-1).tolist() == [21, 23, 5, 7]
    assert (part.times_s.tolist(), part.pulse_energy.tolist()) == ([2, 0], [[5], [1]])
    assert (part.wavelengths_nm.tolist(), part.grid.x_mm.tolist()) == ([800], [1])
    for axis, size in (("frame", 3), ("wavelength", 2)):
        joined = image.join([image.take(**{axis: index}) for index in range(size)], axis)
        for name in ("values", "wavelengths_nm", "pulse_energy", "times_s"):
            np.testing.assert_array_equal(getattr(joined, name), getattr(image, name))


@pytest.mark.parametrize("step_mm", [0.0002, 0.001, 0.5])
def test_the_fine_slices_of_a_microscope_stay_apart(step_mm):
    y_mm = np.tile(7 + step_mm * np.arange(30), 2)
    assert pacore.Frames(count=60, y_mm=y_mm).slices.tolist() == [*range(30)] * 2


def test_a_stage_that_repeats_a_position_roughly_makes_one_slice():
    y_mm = np.tile([5.0, 4.5], 20) + np.random.default_rng(0).uniform(-7e-4, 7e-4, 40)
    assert pacore.Frames(count=40, y_mm=y_mm).slices.tolist() == [1, 0] * 20


def test_regions_know_their_frames():
    def lying(frames, in_scan_order=False, **where):
        outline = pacore.Outline(label="a", rings=[[(0, 0), (1, 0), (0, 1)]], **where)
        regions = pacore.Regions(outlines=[outline], in_scan_order=in_scan_order)
        return np.flatnonzero(regions.in_frames(frames)[0]).tolist()

    falling, series = pacore.Frames(count=6, y_mm=[3, 2, 1] * 2), pacore.Frames(count=3)
    assert lying(falling) == [*range(6)]
    assert lying(falling, plane=0) == lying(falling, y_mm=0.6) == [2, 5]
    assert lying(falling, in_scan_order=True, plane=0) == [0, 3]
    assert lying(falling, y_mm=0.4) == []
    assert (lying(series, plane=1), lying(series, y_mm=9)) == ([1], [0, 1, 2])
    stack = pacore.Regions.of_stack(np.ones((6, 2, 2), int), falling, ["a"])
    assert np.array_equal(stack.in_frames(falling), np.eye(6))
