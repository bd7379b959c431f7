"""`fbp`, `model-based` and `auto`, on data that owe nothing to their forward model."""

import attrs
import h5py
import numpy as np
import pytest

import pacore
from pacore import Grid, InputError, create
from pacore_plugins.datasets import sheet_physics as physics
from pacore_plugins.datasets.sheet import DISCS_MM
from tests.plugins.beamformers.spheres import ARC, GRID, RING, SUBJECT, correlation, error, scan

pytestmark = pytest.mark.filterwarnings("ignore:The scan does not state")
both = pytest.mark.parametrize("name", ["fbp", "model-based"])
TRUE = SUBJECT.pressure(GRID)
DENSE = pacore.ring_array(256, 15)


@pytest.mark.parametrize(
    "keys",
    [{"views": [32]}, {"views": [48]}, {"views": [512]}, {"arc_deg": [145]}, {"phase_deg": -113}],
)
def test_the_defaults_give_the_true_pressure_with_all_discs_alike(keys):
    case = create("sheet", seed=7, **keys)()[0]
    true = case.companions["reference"]()
    picture = create("model-based")(create("bandpass")(case.data()), true.grid).values[0, 0]
    assert correlation(picture, true.values) > 0.98
    places_mm = true.grid.x_mm + 1j * true.grid.z_mm[:, None]
    for centre_mm, width_mm in DISCS_MM:
        inside = (np.abs(places_mm - centre_mm) < width_mm / 2) & (true.values[0, 0] > 0.95)
        assert picture[inside].mean() == pytest.approx(1, abs=0.1)


def test_fbp_of_a_full_ring_is_the_pressure_itself():
    assert error(create("fbp")(scan(positions_mm=DENSE), GRID).values, TRUE) < 0.1


@pytest.mark.parametrize("phase_deg", [-150, 45, 180])
def test_the_phase_and_the_sign_are_found(phase_deg):
    data = scan(response=lambda _: np.exp(1j * np.radians(phase_deg)))
    with pytest.warns(match="was estimated"):
        found = create("fbp").survey([{"data": data, "grid": GRID}]).findings.phase_deg
    assert abs((found - phase_deg + 180) % 360 - 180) < 5


@both
def test_the_impulse_response_is_undone(name):
    impulse = np.r_[np.zeros(12), 3, -1, -0.8]  # It lags five samples, and tilts the band.
    data = scan(positions_mm=DENSE)
    heard = np.apply_along_axis(np.convolve, 3, data.values, impulse, "same")
    data = attrs.evolve(data, values=heard, impulse_response=impulse)
    assert error(create(name)(data, GRID).values, TRUE) < 0.12


@both
def test_wavelengths_and_frames_are_on_one_scale(name):
    discs = [physics.disc(-2 + 0j, 2), physics.disc(2 + 1j, 1)]
    strengths = np.array([[[1, 1], [1, 0.3]], [[0.2, 1], [0.1, 0.1]]] * 2) * 1e-9
    sounds = [scan(disc, noise=0).values[0, 0] for disc in discs]
    data = attrs.evolve(scan(), values=np.tensordot(strengths, sounds, 1))
    stage = create(name).survey([{"data": data, "grid": GRID}])
    images = stage(data, GRID).values
    found = np.stack([images[..., disc.pressure(GRID) > 0.95].mean(-1) for disc in discs], -1)
    np.testing.assert_allclose(found, strengths, rtol=0.06)
    # Eight records share the lanes, and two go one by one.
    assert error(stage(data.frame(1), GRID).values, images[1]) < 1e-3


@both
def test_the_order_of_the_elements_does_not_matter(name):
    data = scan(positions_mm=ARC)
    shuffled = data.take(element=np.random.default_rng(0).permutation(len(ARC)))
    assert error(create(name)(shuffled, GRID).values, create(name)(data, GRID).values) < 1e-3


def test_dead_channels_are_left_out_of_the_misfit():
    data = scan()
    data.values[:, :, ::5], data.values[:, :, 21:27] = 7, np.nan
    with pytest.warns(match="channels hold no signal"):
        assert error(create("model-based")(data, GRID).values, TRUE) < 0.08


def test_so_are_channels_that_hold_only_noise_or_are_inverted():
    data, random = scan(), np.random.default_rng(0)
    for element, level in [
        (3, 0.01),
        (20, 0.5),
        (40, 30),
        *((each, 0.1) for each in range(50, 56)),
    ]:
        data.values[0, 0, element] = level * scan().values.std() * random.normal(size=800)
    data.values[0, 0, 11] *= -1
    with pytest.warns(match="10 of 64 channels are deaf"):
        stage = create("model-based").survey([{"data": data, "grid": GRID}])
    assert error(stage(data, GRID).values, TRUE) < 0.08


def test_a_part_of_the_subject_is_not_disturbed_by_the_rest():
    rows, columns = slice(20, 45), slice(55, 85)
    part = create("model-based")(scan(), GRID.take(rows, columns))
    assert error(part.values, TRUE[rows, columns]) < 0.08


def test_the_default_field_is_the_subject():
    data = scan(physics.disc(9 - 5j, 4) + physics.disc(14 - 3j, 1), pacore.ring_array(128, 40))
    grid = create("model-based")(data, pacore.default_grid(data)).grid
    assert grid.x_mm[0] < 7 and grid.x_mm[-1] > 14.5 and grid.z_mm[0] < -7 and grid.z_mm[-1] > -2.5
    assert max(np.ptp(grid.x_mm), np.ptp(grid.z_mm)) < 22  # The array's own field is 57 mm.


@pytest.mark.parametrize(("views", "width_mm", "pressure"), [(48, 0.2, 1), (256, 1.5, 0.02)])
def test_the_default_field_holds_a_small_or_faint_source_far_out(views, width_mm, pressure):
    spheres = physics.disc(0j, 5) + physics.disc(12 + 5j, width_mm, pressure)
    data = scan(spheres, pacore.ring_array(views, 40))
    grid = create("fbp")(data, pacore.default_grid(data)).grid
    assert grid.x_mm[-1] > 13 and np.ptp(grid.x_mm) < 30


def test_a_response_of_gains_alone_leaves_the_phase_to_be_found():
    even = np.array([0, -0.2, 1, -0.2])
    data = scan(
        response=lambda mhz: 1j * (1 - 0.4 * np.cos(mhz * np.pi / 20)), impulse_response=even
    )
    assert error(create("model-based")(data, GRID).values, TRUE) < 0.08


@both
def test_noise_gives_an_empty_image_and_a_faint_subject_does_not(name):
    faint = scan(positions_mm=DENSE, noise=0.7)
    noise = np.random.default_rng(1).normal(size=faint.values.shape) * faint.values.std()
    noise[..., :10] = 50 * noise.max()  # The laser's spike.
    data = attrs.evolve(faint, values=np.concatenate([noise, faint.values, 0 * noise]))
    with pytest.warns(match="nothing above their noise"), pytest.warns(match="mostly silent"):
        image = create(name)(create("bandpass")(data), GRID)
    assert image.values.any(axis=(1, 2, 3)).tolist() == [False, True, False]
    assert correlation(image.values[1], TRUE) > 0.5


def test_the_stated_noise_is_that_of_the_image():
    noisy, clean = (create("fbp", phase_deg=0)(scan(noise=n), GRID) for n in (0.1, 0))
    assert noisy.noise_deviation.item() == pytest.approx((noisy.values - clean.values).std(), 0.25)


@both
def test_bad_input_is_refused(name):
    with pytest.raises(InputError, match="these data are pulse-echo"):
        create(name)(scan(transmit_angles_deg=[0]), GRID)
    with pytest.raises(InputError, match="outside the record"):
        create(name)(scan(), Grid(x_mm=GRID.x_mm + 100, z_mm=GRID.z_mm))
    for impulse in (np.zeros(9), np.ones((64, 9)), [1, np.inf]):
        with pytest.raises(InputError, match="impulse_response is zero"):
            create(name)(scan(impulse_response=impulse), GRID)
    with pytest.raises(InputError, match="in one plane"):
        create(name)(scan(positions_mm=RING + np.arange(64)[:, None] * [0, 0.2, 0]), GRID)


def test_the_report_says_what_is_left_unexplained():
    def share(data):
        stage = create("model-based")
        (figure,) = stage.figures(stage(data, GRID), data)
        return float(figure.get_label().split("%")[0].split()[-1])

    data = scan()
    assert share(data) < 1
    assert share(attrs.evolve(data, sound_speed_m_s=1600)) > 5


def test_auto_gives_the_pressure_inside_an_arc_and_an_envelope_elsewhere():
    image = create("auto")(scan(positions_mm=ARC), GRID)
    assert image.kind == "pressure" and error(image.values, TRUE) < 0.15
    data = scan(positions_mm=pacore.linear_array(64, 0.3) - [0, 0, 8])
    channels = create("analytic")(create("bandpass", low_hz=1.5e5)(data))
    image = create("auto").survey([{"data": data, "grid": GRID}])(data, GRID)
    assert image.kind == "envelope"
    np.testing.assert_allclose(image.values, np.abs(create("das")(channels, GRID).values), 1e-5)


@both
@pytest.mark.parametrize("every", [1, 4])
def test_the_mouse_is_like_its_stored_image(real_data, name, every):
    path = real_data / "photoacoustic/patato_msot/test_data.hdf5"
    data = pacore.read(path, sound_speed_m_s=1469).take(element=slice(None, None, every))
    axis_mm = np.linspace(-12.4875, 12.4875, 333)
    image = create(name)(create("bandpass")(data), Grid(x_mm=axis_mm, z_mm=axis_mm))
    with h5py.File(path) as file:
        stored = file["recons/Reference Backprojection/0"][0, :, 0]
    assert min(map(correlation, image.values[0], stored)) > 0.9


def test_another_simulators_rods_are_found_under_a_linear_array(real_data):
    stored = np.load(real_data / "photoacoustic/simpa_truth/simpa_truth.npz")
    data = pacore.ChannelData(
        values=stored["time_series"][None, None],
        element_positions_mm=pacore.linear_array(128, 0.3),
        sampling_rate_hz=40e6,
    )
    # Its signals are 0.3 mm shallower than its truth.
    grid = Grid(x_mm=(np.arange(192) - 95) * 0.2, z_mm=np.arange(125) * 0.2 - 0.2)
    image = create("model-based")(create("bandpass")(data), grid)
    assert correlation(image.values, stored["p0"].T) > 0.7
