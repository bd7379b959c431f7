"""Volumes from a matrix array, a bowl and a raster: formed, streamed, projected and written."""

import tracemalloc

import attrs
import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.io import loadmat

import pacore
from pacore import ChannelData, Grid, Image, InputError, create
from pacore.engine import blocks

pytestmark = pytest.mark.filterwarnings("ignore:.*(clipped|m/s)")

POINT_MM = np.array([0.9, -1.3, 6.2])
MATRIX_MM = np.column_stack([*(np.indices((12, 12)).reshape(2, -1) - 5.5) * 0.5, np.zeros(144)])
SMALL = {"x_mm": [-2, 2], "y_mm": [-2, 2], "z_mm": [4, 8], "pixel_mm": 0.1}
STEPS = [{"use": "analytic"}, {"use": "das"}, {"use": "envelope"}]


def bowl_mm(count=100, radius_mm=12):
    depth, turn = (np.arange(count) + 0.5) / count, np.arange(count) * 2.39996
    aside = np.sqrt(1 - depth**2)
    return radius_mm * np.column_stack([aside * np.cos(turn), aside * np.sin(turn), -depth])


def point(positions_mm=MATRIX_MM, gains=((1,),), samples=220, **keys):
    """A small absorber's pulse, with `gains[frame, wavelength]`."""
    late = np.arange(samples) - np.linalg.norm(positions_mm - POINT_MM, axis=1)[:, None] / 0.077
    values = np.array(gains)[..., None, None] * -late * np.exp(-(late**2) / 4)
    return ChannelData(
        values=values, element_positions_mm=positions_mm, sampling_rate_hz=20e6, **keys
    )


def brightest_mm(volume):
    frame, _, row, column = np.unravel_index(np.abs(volume.values).argmax(), volume.values.shape)
    return volume.grid.x_mm[column], volume.y_mm[frame], volume.grid.z_mm[row]


def saved(out, step):
    return pacore.read(next(out.glob("cases/*.h5")), variable=step)


def test_the_image_recipe_gives_a_matrix_array_its_volume_unasked(tmp_path):
    changes = {"report.files": ["nifti", "ome-tiff"]}
    result = pacore.run("image", point(), out=tmp_path, set=changes)
    assert not result.failures and not [note for note in result.notes if "failed" in note]
    volume = saved(tmp_path, "envelope")
    assert brightest_mm(volume) == pytest.approx(POINT_MM, abs=0.15)
    assert "from three sides" in (tmp_path / "report.html").read_text()
    spacing_mm = (*volume.grid.pixel_mm[::-1], np.diff(volume.y_mm).mean())

    nifti = nibabel.load(path := next(tmp_path.glob("volumes/*-envelope.nii")))
    np.testing.assert_array_equal(nifti.get_fdata().T, volume.values[:, 0])
    assert nifti.header.get_zooms() == pytest.approx(spacing_mm)
    assert brightest_mm(pacore.read(path)) == pytest.approx(brightest_mm(volume), abs=1e-4)
    with tifffile.TiffFile(next(tmp_path.glob("volumes/*.ome.tif"))) as file:
        np.testing.assert_array_equal(file.asarray(), volume.values[:, 0])
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == pytest.approx(spacing_mm)


def test_a_bowl_gets_the_cube_inside_it():
    pipeline = {"step": STEPS, "grid": {"pixel_mm": 0.3}}
    volume = pacore.load(pipeline)(point(bowl_mm(), samples=330))["envelope"]
    assert volume.values.shape == (47, 1, 47, 47)
    assert brightest_mm(volume) == pytest.approx(POINT_MM, abs=0.3)


@pytest.mark.parametrize("name", ["das", "cf", "dmas", "backprojection"])
@pytest.mark.parametrize("pixel_mm", [0.1, 0.9])
def test_a_slice_is_the_image_of_an_array_that_was_moved(name, pixel_mm):
    data = point(gains=[[1, 2], [3, 4]], times_s=[0, 0.5], pulse_energy=[[1, 2], [3, 4]])
    grid = Grid(x_mm=np.arange(-1, 2, pixel_mm), z_mm=np.arange(5, 7, pixel_mm))
    volume = create(name).slices(np.array([-1.3, 0.4]), data, grid)
    assert volume.y_mm.tolist() == [-1.3, 0.4] * 2 and volume.times_s.tolist() == [0, 0, 0.5, 0.5]
    assert volume.pulse_energy[:, 0].tolist() == [1, 1, 3, 3]
    moved = attrs.evolve(data, element_positions_mm=MATRIX_MM + np.array([0, 1.3, 0]))
    expected = create(name)(moved, grid).values
    np.testing.assert_allclose(volume.values[::2], expected, atol=1e-3 * np.abs(expected).max())


def test_echoes_under_a_matrix_array_give_a_volume():
    paths_mm = np.linalg.norm(MATRIX_MM - [0.5, 1, -4], axis=1)
    arrival_s = np.linalg.norm(POINT_MM - [0.5, 1, -4]) / 1540e3
    data = point(transmit_delays_s=paths_mm / 1540e3, start_time_s=arrival_s)
    volume = pacore.load({"step": STEPS, "grid": SMALL})(data)["envelope"]
    assert brightest_mm(volume) == pytest.approx(POINT_MM, abs=0.11)


@pytest.mark.parametrize(
    "more",
    [
        [{"use": "threshold"}],
        [{"use": "project"}],
        [{"use": "project", "along": "z", "z_mm": [5, 7]}],
        [{"use": "average"}, {"use": "project", "along": "x"}],
    ],
)
def test_blocks_of_slices_give_what_the_whole_volume_gives(tmp_path, monkeypatch, no_report, more):
    data = point(gains=[[1, 2], [5, 3], [2, 2]], wavelengths_nm=[700, 800], times_s=[0, 1, 2])
    steps = [STEPS[0] | {"save": True}, STEPS[1], STEPS[2] | {"save": True}, *more]
    pipeline = {"step": steps, "grid": SMALL | {"pixel_mm": 0.2}}
    whole = pacore.load(pipeline)(data)
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 5000)
    assert not pacore.run(pipeline, data, out=tmp_path).failures
    with h5py.File(next(tmp_path.glob("cases/*.h5"))) as file:
        for name in file:
            np.testing.assert_allclose(file[name]["values"], whole[name].values, atol=0.05)
        np.testing.assert_allclose(file["envelope/y_mm"], np.tile(np.linspace(-2, 2, 21), 3))


def test_memory_does_not_grow_with_the_slices(tmp_path, monkeypatch, no_report):
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 100_000)

    def peak_bytes(slice_mm):
        grid = SMALL | {"pixel_mm": 0.04, "slice_mm": slice_mm}
        pipeline = {"step": STEPS, "grid": grid, "report": {"files": ["nifti"]}}
        tracemalloc.start()
        pacore.run(pipeline, point(), out=tmp_path / str(slice_mm))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)
    assert peak_bytes(0.02) < 1.5 * peak_bytes(0.1)


@given(st.permutations(range(8)), st.sampled_from("xyz"), st.integers(1, 7))
def test_a_projection_is_the_maximum_in_any_order_and_in_parts(order, along, cut):
    values = np.random.default_rng(0).normal(size=(8, 2, 3, 4))
    volume = Image(values=values, kind="rf", grid=Grid.regular((3, 4), 0.1), y_mm=np.arange(8))
    project, mixed = create("project", along=along), volume.take(frame=order)
    expected = np.abs(values).max(axis={"y": 0, "z": 2, "x": 3}[along])
    expected = expected if along == "y" else np.moveaxis(expected, 0, 1 + (along == "x"))
    parts = [project(mixed.take(frame=part)) for part in (slice(cut), slice(cut, None))]
    for view in (project(mixed), project.merge(*parts, 0.5)):
        np.testing.assert_array_equal(view.values[0], expected)
        assert ("y" in view.grid.labels) == (along != "y")


def test_a_projection_leaves_out_missing_values_and_the_pulse_energy():
    values = np.reshape([[20, 65535], [30, 40]], (2, 1, 1, 2)).astype(np.uint16)
    volume = Image(values=values, y_mm=[0, 1], no_data=65535, pulse_energy=[[1], [2]])
    assert create("project")(volume).values.ravel().tolist() == [20, 20]


def test_repeated_slices_are_projected_volume_by_volume(tmp_path, monkeypatch, no_report):
    values = np.random.default_rng(0).random((12, 1, 5, 6))
    y_mm, grid = np.repeat(np.arange(6), 2), Grid.regular((5, 6), 1)
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 90)
    pacore.run(
        {"step": [{"use": "project"}]}, Image(values=values, grid=grid, y_mm=y_mm), out=tmp_path
    )
    expected = values.reshape(6, 2, 1, 5, 6).max(axis=0)
    np.testing.assert_array_equal(saved(tmp_path, "project").values, expected)


def test_maps_of_a_series_of_volumes_are_written_with_their_channels(tmp_path, no_report):
    data = point(gains=[[1, 2], [3, 1]], wavelengths_nm=[750, 850], times_s=[0, 0.25])
    more = [
        {"use": "threshold", "save": True},
        {"use": "pixel-spectra"},
        {"use": "unmix", "absorbers": ["Hb", "HbO2"]},
    ]
    pipeline = {
        "step": [*STEPS, *more],
        "grid": SMALL | {"pixel_mm": 0.2},
        "report": {"files": ["nifti"]},
    }
    pacore.run(pipeline, data, out=tmp_path)
    mask, maps = (
        nibabel.load(next(tmp_path.glob(f"volumes/*-{s}.nii"))) for s in ("threshold", "unmix")
    )
    assert maps.shape == (21, 21, 21, 2, 2) and maps.header.get_zooms()[3] == 0.25
    assert mask.get_fdata().any()
    np.testing.assert_array_equal(np.isfinite(maps.get_fdata()[..., 0]), mask.get_fdata())


def test_what_makes_no_volume_is_refused(tmp_path, no_report):
    row = point(pacore.linear_array(16, 0.3))
    with pytest.raises(InputError, match="cannot tell the slices apart"):
        pacore.load({"step": STEPS, "grid": SMALL})(row)
    with pytest.raises(InputError, match="the limit is 10,000"):
        pacore.load({"step": STEPS, "grid": {"y_mm": [-900, 900], "slice_mm": 0.01}})(point())
    with pytest.raises(InputError, match="it needs a volume"):
        pacore.load({"step": [*STEPS, {"use": "project"}]})(row)
    uneven = Image(values=np.ones((3, 1, 2, 2)), grid=Grid.regular((2, 2), 1), y_mm=[0, 1, 5])
    pipeline = {"step": [{"use": "threshold"}], "report": {"files": ["ome-tiff"]}}
    assert "not evenly spaced" in " ".join(pacore.run(pipeline, uneven, out=tmp_path).notes)


def test_the_vessels_under_a_sparse_array(real_data):
    folder = real_data / "photoacoustic/vessels_3d"
    pressure = loadmat(folder / "sensor_Vessel_data_matrix_64.mat")["simulation_data"]
    places_m = loadmat(folder / "sensor_Vessel_location_64.mat")["detector_locations"]
    term = -np.arange(4096) * ndimage.gaussian_filter1d(pressure, 6, order=1)
    data = ChannelData(
        values=(np.sign(term) * np.sqrt(np.abs(term)))[None, None],
        element_positions_mm=1e3 * places_m,
        sampling_rate_hz=40e6,
        sound_speed_m_s=1500,
    )
    assert pacore.default_grid(data).z_mm[-1] == pytest.approx(25.5)
    grid = {"x_mm": [-25.6, 25.4], "y_mm": [-25.6, 25.4], "z_mm": [-12.8, 12.7], "pixel_mm": 0.3}
    volume = pacore.load({"step": [{"use": "das"}], "grid": grid})(data)["das"]
    assert brightest_mm(volume) == pytest.approx((-3.4, 10.7, -2.6), abs=0.31)


def test_a_raster_of_unsigned_counts_gives_its_envelope(tmp_path):
    late = np.arange(200) - 120
    counts = np.full((4, 5, 200), 2048.0)
    counts[1, 3] += 500 * np.cos(late) * np.exp(-(late**2) / 60)
    np.save(path := tmp_path / "raster.npy", counts.astype(np.uint16))
    raster = pacore.read(path, axes=["y", "x", "time"], sampling_rate_hz=154e6, pixel_mm=0.02)
    volume = pacore.load("image")(raster)["envelope"]
    assert brightest_mm(volume) == pytest.approx((0.06, 0.02, 1.2), abs=0.011)
    assert volume.values.max() == pytest.approx(500, rel=0.02) and not volume.values[0].any()


def test_the_holes_in_a_measured_raster(real_data):
    data = pacore.read(
        real_data / "ultrasound/raster_3d/PlaneScan3D_PlexiAluFBH.mat",
        variable="ptxy",
        axes=["time", "x", "y"],
        sampling_rate_hz=12.5e6,
        sound_speed_m_s=2730,
        pixel_mm=1,
        slice_mm=1,
        transmit_angles_deg=0,
    )
    volume = pacore.load("image")(data)["envelope"]
    depths_mm = (
        volume.grid.z_mm - volume.grid.z_mm[volume.values.mean(axis=(0, 1, 3))[:150].argmax()]
    )
    inside = (depths_mm > 4) & (depths_mm < 28)
    for (x, y), depth_mm in {(79, 12): 7.0, (59, 12): 13.2, (39, 11): 19.0, (19, 11): 24.6}.items():
        line = volume.values[y, 0, inside, x]
        assert depths_mm[inside][line.argmax()] == pytest.approx(depth_mm, abs=0.5)
