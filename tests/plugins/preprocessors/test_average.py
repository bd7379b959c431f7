from pathlib import Path

import attrs
import h5py
import numpy as np
import pytest

import pacore
from pacore.engine import blocks


def images(frames, **stated):
    values = np.random.default_rng(0).normal(size=(frames, 2, 5, 6))
    return pacore.Image(values=values, kind="rf", **stated)


def test_runs_of_frames_are_averaged_within_their_slice():
    image = images(7, y_mm=[0, 1, 0, 1, 0, 1, 0], times_s=np.arange(7))
    mean = pacore.create("average", frames=2)(image)
    pools = [[0, 2], [1, 3], [4, 6], [5]]
    np.testing.assert_allclose(mean.values, [image.values[pool].mean(axis=0) for pool in pools])
    assert (mean.times_s.tolist(), mean.y_mm.tolist()) == ([1, 2, 5, 5], [0, 1, 0, 1])


def test_a_weak_pulse_counts_for_less_and_integers_do_not_overflow():
    energy = np.array([[1.0], [0.5], [0.0]])
    data = pacore.ChannelData(
        values=(32_000 * energy[:, :, None, None] * np.ones((4, 8))).astype(np.int16),
        element_positions_mm=pacore.linear_array(4, 0.3),
        sampling_rate_hz=4e7,
        pulse_energy=energy,
    )
    mean = pacore.create("average")(data)
    np.testing.assert_allclose(mean.values / mean.pulse_energy, 32_000, rtol=1e-6)


def test_signed_noise_falls_as_the_root_of_the_frames():
    image = attrs.evolve(images(400), noise_deviation=1.0)
    mean = pacore.create("average")(image)
    np.testing.assert_allclose(mean.noise_deviation, 0.05)
    assert mean.values.std() == pytest.approx(0.05, rel=0.25)


def test_a_pixel_that_was_saturated_once_is_missing():
    values = np.full((3, 1, 2, 2), 100, np.uint8)
    values[1, 0, 0, 0] = 255
    mean = pacore.create("average")(pacore.Image(values=values, saturation=255))
    np.testing.assert_allclose(mean.values[0, 0], [[np.nan, 100], [100, 100]], rtol=1e-6)


@pytest.mark.parametrize("frames", [None, 4])
def test_a_scan_that_streams_gives_the_mean_of_the_whole(frames, monkeypatch, workdir):
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 200)
    values = images(11).values
    np.save("scan.npy", values)
    Path("mean.toml").write_text(
        '[data]\naxes = ["frame", "wavelength", "z", "x"]\nframe_rate_hz = 1\n'
        '[report]\ncases = 0\n[[step]]\nuse = "average"'
    )
    pacore.run("mean.toml", "scan.npy", set={"average.frames": frames} if frames else {})
    parts = np.split(values, [4, 8] if frames else [])
    with h5py.File("results/cases/scan.h5") as file:
        np.testing.assert_allclose(file["average/values"], [p.mean(axis=0) for p in parts], 1e-5)


@pytest.mark.parametrize("steps", [["average", "das"], ["das", "average"]])
def test_it_averages_the_channels_before_a_beamformer_and_the_images_after_it(steps):
    data = pacore.ChannelData(
        values=np.random.default_rng(0).normal(size=(4, 1, 8, 64)).astype(np.float32),
        element_positions_mm=pacore.linear_array(8, 0.3),
        sampling_rate_hz=4e7,
    )
    found = pacore.load({"step": [{"use": use} for use in steps]})(data)[steps[-1]]
    each = pacore.create("das")(data, found.grid).values
    np.testing.assert_allclose(found.values, each.mean(axis=0, keepdims=True), atol=1e-4)
