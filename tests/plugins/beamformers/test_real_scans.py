"""The `image` recipe and the beamformers on public scans with known answers."""

import attrs
import h5py
import numpy as np
import pytest
from scipy.io import loadmat

import pacore
from pacore import Grid, create
from tests.plugins.beamformers import oracle

pytestmark = pytest.mark.filterwarnings("ignore:.*(m/s|overrid)")

ALPINION = {
    "20180124-144741": (1400, [(-9.6, 25.2), (5.3, 14.05)]),
    "20180124-144553": (1400, [(5.5, 14.0), (-13.2, 16.45)]),
    "20180124-145542": (1400, [(-5.1, 18.6), (9.2, 9.1), (1.0, 26.8)]),
    "20170419-171247": (1480, [(1.9, 20.4), (2.0, 25.3)]),
    "20170419-171551": (1480, [(-7.2, 22.85)]),
}


def alpinion(real_data, stamp, **keys):
    return pacore.read(next(real_data.glob(f"photoacoustic/jhu_alpinion/{stamp}/10*")), **keys)


def picture(data, grid=None, **keys):
    """The steps of the `image` recipe."""
    data = create("analytic")(create("bandpass")(data))
    return create("envelope")(create("das", **keys)(data, grid or pacore.default_grid(data)))


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize("stamp", ALPINION)
def test_alpinion_targets(real_data, stamp):
    speed_m_s, targets = ALPINION[stamp]
    data = alpinion(real_data, stamp, sound_speed_m_s=speed_m_s)
    image = picture(data)
    assert min(np.hypot(*np.subtract(oracle.peak_mm(image), at)) for at in targets) < 0.5
    for target in targets:
        assert oracle.peak_mm(image, target) == pytest.approx(target, abs=0.5)
    filtered = create("bandpass")(data)
    exact, quick = (
        create("threshold", level_db=-3)(create("m-slsc", refine_above=at)(filtered, image.grid))
        for at in (None, 0.2)
    )
    assert exact.values.flat[image.values.argmax()]
    assert (
        2 * (exact.values & quick.values).sum() / (exact.values.sum() + quick.values.sum()) > 0.99
    )


def test_autofocus_sharpens_measured_targets(real_data):
    data = alpinion(real_data, "20180124-144741", sound_speed_m_s=1540)
    focused = create("autofocus")(data)
    assert focused.sound_speed_m_s == pytest.approx(1380, abs=20)
    assert picture(focused).values.max() > 1.7 * picture(data).values.max()


def test_the_recipe_finds_the_ipasc_rods(real_data, tmp_path):
    pacore.run("image", next(real_data.glob("photoacoustic/ipasc_simpa/*.hdf5")), out=tmp_path)
    with h5py.File(next(tmp_path.glob("cases/*.h5"))) as saved:
        step = saved["envelope"]
        grid = Grid(x_mm=step["x_mm"][()], z_mm=step["z_mm"][()])
        image = pacore.Image(values=step["values"][()], grid=grid)
    for x_mm in (-7.5, -2.5, 2.5, 7.5):
        for z_mm in (4.65, 9.7, 14.8, 19.85):
            assert oracle.peak_mm(image, (x_mm, z_mm)) == pytest.approx((x_mm, z_mm), abs=0.5)


def test_the_mouse(real_data):
    path = real_data / "photoacoustic/patato_msot/test_data.hdf5"
    data = pacore.read(path, sound_speed_m_s=1469)
    with h5py.File(path) as file:
        stored = file["recons/Reference Backprojection/0"][0, :, 0]
    centres_mm = np.linspace(-12.4875, 12.4875, 333)
    grid = Grid(x_mm=centres_mm, z_mm=centres_mm)
    for channels in (data, create("bandpass")(data)):
        rf = create("das")(create("analytic")(channels), grid).values[0]
        assert min(map(correlation, rf.imag, stored)) > 0.95
    mask = create("threshold", level_db=-16)(picture(data, grid)).values[0]
    assert mask[stored[0] > 0.25 * stored.max()].mean() > 0.9
    x_mm, z_mm = oracle.peak_mm(picture(data))
    assert np.hypot(x_mm, z_mm) < 12


def disk(real_data):
    return pacore.ChannelData(
        values=loadmat(real_data / "ultrasound/pymust_disk/PWI_disk.mat")["RF"].T[:1, None],
        element_positions_mm=pacore.linear_array(128, 0.298),
        sampling_rate_hz=20e6 / 3,
        center_frequency_hz=5e6,
        sound_speed_m_s=1480,
        start_time_s=9.95e-6,
        transmit_angles_deg=[0],
    )


@pytest.mark.parametrize(("filtered", "least"), [(False, 0.88), (True, 0.905)])
def test_the_band_pass_sampled_disk(real_data, filtered, least):
    """Interpolating this RF directly gives 0.5."""
    folder = real_data / "ultrasound/pymust_disk"
    data = disk(real_data)
    if filtered:
        data = create("analytic")(create("bandpass", low_hz=4.25e6, high_hz=5.75e6)(data))
    grid = Grid(x_mm=np.linspace(-12.5, 12.5, 251), z_mm=np.linspace(10, 35, 251))
    values = create("envelope")(create("das", f_number=1)(data, grid)).values
    grey = 20 * np.log10(np.maximum(values / values.max(), 10**-1.5))
    assert correlation(grey, np.load(folder / "bmode_frame0.npy")) > least


@pytest.mark.parametrize("name", ["image", "auto"])
def test_the_defaults_show_no_grating_lobes_beside_the_disk(real_data, name):
    """With every element, the water in the top corners is nearly as bright as the disk."""
    data, grid = disk(real_data), Grid(x_mm=np.linspace(-18, 18, 145), z_mm=np.linspace(8, 35, 109))
    image = (
        pacore.load("image")(data)["envelope"] if name == "image" else create("auto")(data, grid)
    )
    x_mm, z_mm = np.meshgrid(image.grid.x_mm, image.grid.z_mm)
    inside, corners = np.hypot(x_mm, z_mm - 22) < 7, (np.abs(x_mm) > 13) & (z_mm < 20)
    assert image.values[0, 0][corners].mean() < 0.2 * image.values[0, 0][inside].mean()


def test_steered_plane_waves(real_data):
    with h5py.File(real_data / "ultrasound/pybf_points/rf_dataset.hdf5") as file:
        shots = np.array([file[f"data/rf_data/frame_1/shot_{n}"] for n in (1, 2, 3)])
    data = pacore.ChannelData(
        values=shots[None],
        element_positions_mm=pacore.linear_array(192, 0.23),
        sampling_rate_hz=20e6,
        center_frequency_hz=5.2083e6,
        start_time_s=-3.6625e-6,
        transmit_angles_deg=[-12, 0, 12],
    )
    steered = attrs.evolve(data, values=shots[None, 2:], transmit_angles_deg=[12])
    grid = Grid(x_mm=np.linspace(-2, 2, 41), z_mm=np.arange(8, 36, 0.03))
    for image in (picture(data, grid, f_number=1), picture(steered, grid, f_number=1)):
        for z_mm in (10.51, 22.34, 34.18):
            assert oracle.peak_mm(image, (0, z_mm), 1) == pytest.approx((0, z_mm), abs=0.07)
