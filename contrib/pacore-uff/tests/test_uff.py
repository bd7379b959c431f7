import h5py
import numpy as np
import pytest
import pyuff_ustb as uff

import pacore
from pacore.testing import checks

RATE_HZ, CARRIER_HZ, SPEED_M_S, START_S = 40e6, 5e6, 1480.0, 2e-6
X_M, Z_M = 2e-3, 12e-3
GRID = pacore.Grid(x_mm=np.linspace(-4, 4, 81), z_mm=np.linspace(9, 15, 241))


def wave(front, angle_deg=0.0, delay_s=0.0, distance=np.inf):
    source = uff.Point(distance=distance, azimuth=np.radians(angle_deg), elevation=0.0)
    return uff.Wave(wavefront=uff.Wavefront[front], source=source, delay=delay_s)


def from_point(x_m, z_m, **keys):
    source = uff.Point(distance=np.hypot(x_m, z_m), azimuth=np.arctan2(x_m, z_m), elevation=0.0)
    return uff.Wave(wavefront=uff.Wavefront.spherical, source=source, delay=1e-6, **keys)


def way_out_m(each):
    """From the origin to the point, as the toolbox's own beamformer counts it."""
    source = each.source
    if each.wavefront.name == "photoacoustic":
        return 0
    if np.isinf(source.distance):
        return Z_M * np.cos(source.azimuth) + X_M * np.sin(source.azimuth)
    beyond_m = np.sign(Z_M - source.z) * np.hypot(X_M - source.x, Z_M - source.z)
    return beyond_m + (-source.distance if source.z < -1e-9 else source.distance)


def write(path, waves, *, iq=False, frames=1, name="channel_data"):
    """One point, with UFF's timing: a record starts `delay` after the wave passes the origin."""
    x_m = (np.arange(64) - 31.5) * 3e-4
    times_s = START_S + np.arange(800)[:, None] / RATE_HZ
    records = []
    for each in waves:
        out_m = way_out_m(each)
        late_s = times_s + each.delay - (out_m + np.hypot(x_m - X_M, Z_M)) / SPEED_M_S
        pulse = np.exp(2j * np.pi * CARRIER_HZ * late_s - (late_s * CARRIER_HZ) ** 2)
        records.append(pulse * np.exp(-2j * np.pi * CARRIER_HZ * times_s) if iq else pulse.real)
    data = np.stack(records, axis=-1)[..., None] * np.arange(1, frames + 1)
    uff.ChannelData(
        data=data if frames > 1 else data.squeeze(),
        sampling_frequency=RATE_HZ,
        initial_time=START_S,
        sound_speed=SPEED_M_S,
        modulation_frequency=CARRIER_HZ if iq else 0.0,
        sequence=waves if len(waves) > 1 else waves[0],
        probe=uff.LinearArray(N=64, pitch=3e-4, element_width=2e-4, element_height=5e-3),
        pulse=uff.Pulse(center_frequency=CARRIER_HZ),
    ).write(str(path), name, ignore_missing_compulsory_fields=True)
    return path


@pytest.mark.parametrize("check", checks("uff"), ids=str)
def test_contract(check):
    check()


@pytest.mark.parametrize("iq", [False, True])
@pytest.mark.parametrize(
    "waves",
    [
        [wave("photoacoustic")],
        [wave("spherical", 5, delay_s=0.33e-6)],
        [wave("plane", -8, -0.91e-6), wave("plane", 0), wave("plane", 8, 0.47e-6)],
        [from_point(-3e-3, -5e-3), wave("plane", 4), from_point(1e-3, -9e-3)],
        [from_point(-1.5e-4, 0), from_point(1.05e-3, 0)],
    ],
)
def test_all_elements_and_waves_add_up_at_the_point(tmp_path, waves, iq):
    data = pacore.read(write(tmp_path / "point.uff", waves, iq=iq))
    rf = pacore.create("das", f_number=0.01)(data, GRID).values[0, 0].real
    row, column = np.unravel_index(rf.argmax(), rf.shape)
    assert (GRID.x_mm[column], GRID.z_mm[row]) == pytest.approx((2, 12))
    assert rf.max() == pytest.approx(64 * len(waves), rel=0.1)


def test_frames_and_metadata_are_kept(tmp_path):
    data = pacore.read(write(tmp_path / "a.uff", [wave("plane", -3), wave("plane", 3)], frames=3))
    assert data.values.shape == (3, 2, 64, 800)
    np.testing.assert_allclose(data.values[2], 3 * data.values[0])
    np.testing.assert_allclose(data.transmit_angles_deg, [-3, 3])
    assert (data.sound_speed_m_s, data.center_frequency_hz) == (SPEED_M_S, CARRIER_HZ)


def test_each_wave_keeps_its_samples_and_its_start(tmp_path):
    late = wave("plane", delay_s=-3.5e-6)
    alone = pacore.read(write(tmp_path / "a.uff", [late])).values[0, 0]
    both = pacore.read(write(tmp_path / "b.uff", [wave("plane", delay_s=-9e-6), late]))
    np.testing.assert_array_equal(both.values[0, 1], alone)
    np.testing.assert_allclose(both.start_time_s, [-7e-6, -1.5e-6])


def test_the_image_recipe_runs_on_a_file(tmp_path):
    path = write(tmp_path / "point.uff", [wave("plane")])
    assert not pacore.run("image", path, out=tmp_path / "out").failures


@pytest.mark.parametrize("focus_m", [8e-3, 20e-3])
def test_focused_waves_place_the_point_on_either_side_of_the_focus(tmp_path, focus_m):
    aperture = uff.Apodization(window=uff.Window.boxcar, f_number=np.array([1.5, 1.5]))
    waves = [from_point(x_m, focus_m, apodization=aperture) for x_m in (1e-3, 2e-3, 3e-3)]
    data = pacore.read(write(tmp_path / "focused.uff", waves))
    fired = np.isfinite(data.transmit_delays_s).sum(axis=1)
    assert fired == pytest.approx([focus_m / 1.5 / 3e-4] * 3, abs=1)
    rf = pacore.create("das")(data, GRID).values[0, 0]
    row, column = np.unravel_index(rf.argmax(), rf.shape)
    assert (GRID.x_mm[column], GRID.z_mm[row]) == pytest.approx((2, 12))


def test_light_and_sound_in_one_set_are_refused(tmp_path):
    with pytest.raises(pacore.InputError, match=r"mixed\.uff: its photoacoustic shots are mixed"):
        pacore.read(write(tmp_path / "mixed.uff", [wave("plane"), wave("photoacoustic")]))


def test_variable_picks_among_several(tmp_path):
    path = write(tmp_path / "two.uff", [wave("plane")], name="echo")
    write(path, [wave("photoacoustic")], name="light")
    with pytest.raises(pacore.InputError, match="echo, light"):
        pacore.read(path)
    assert not pacore.read(path, variable="light").is_pulse_echo


@pytest.mark.parametrize("field", ["data", "data/imag", "probe", "sequence/source", "sound_speed"])
def test_a_missing_field_is_named(tmp_path, field):
    with h5py.File(path := write(tmp_path / "a.uff", [wave("plane")], iq=True), "a") as file:
        del file[f"channel_data/{field}"]
    with pytest.raises(pacore.InputError, match=r"a\.uff: its .*(has no|is missing)"):
        pacore.read(path)
