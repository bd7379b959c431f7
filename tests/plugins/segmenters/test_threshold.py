from pathlib import Path

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import Grid, Image, InputError, Mask, create, linear_array, load, run
from tests.plugins.beamformers import oracle
from tests.plugins.beamformers.test_transmits import delays_of

AMPLITUDES = ["das", "cf", "mv", "dmas", "backprojection", "fk"]


def kept(values, kind="raw", image_keys=None, **keys):
    """`values[frame, wavelength, x]` as one row."""
    image = Image(values=np.asarray(values)[:, :, None], kind=kind, **(image_keys or {}))
    return create("threshold", **keys)(image).values[:, 0].astype(int).tolist()


def test_each_frame_and_wavelength_has_its_own_maximum():
    values = [[[1, 0.71, 0.7, 0], [0, 0, 0, 1e-3]], [[0, 0, 9, 0], [0, 0, 0, 0]]]
    assert kept(values, level_db=-3) == [[1, 1, 0, 1], [0, 0, 1, 0]]
    assert kept(values, level=0.705) == [[1, 1, 0, 0], [0, 0, 1, 0]]
    assert kept(values, level_db=-3, join_frames=True) == [[1, 1, 1, 1]] * 2


def test_kinds():
    values = [[[-1, 0.9, 0.29, 0.1]]]
    assert kept(values, "coherence", {"noise_peak": 0.3}, level_db=-20) == [[0, 1, 0, 0]]
    assert kept(values, "pressure") == [[0, 1, 0, 0]]
    assert kept(values, "coherence", level_db=-20, floor=0.2) == [[0, 1, 1, 0]]
    assert kept(values, "rf") == [[1, 1, 0, 0]]
    assert kept([[[-20, -25, -27, -np.inf]]], "db") == [[1, 1, 0, 0]]
    assert kept(np.int16([[[-32_768, 20_000, 3]]]), "rf") == [[1, 1, 0]]


def test_blanks_are_left_out_and_set_no_maximum():
    assert kept([[[np.nan, np.inf, 1, 0.1]], [[np.nan] * 4]]) == [[0, 0, 1, 0], [0] * 4]
    counts = np.uint16([[[65_535, 4095, 900, 100]]])
    assert kept(counts, image_keys={"no_data": 65_535, "saturation": 4095}) == [[0, 0, 1, 0]]


def test_both_levels_at_once_are_refused():
    with pytest.raises(InputError, match="both set"):
        create("threshold", level=0.7, level_db=-3)


@pytest.mark.parametrize("name", ["slsc", "m-slsc", "lw-slsc", *AMPLITUDES])
@pytest.mark.parametrize("high_hz", [None, 6e6])
def test_noise_or_an_offset_gives_an_empty_mask_and_a_target_does_not(name, high_hz):
    noise = oracle.noise(linear_array(64, 0.3), 600)
    target = oracle.with_points(noise, [(1.05, 12, 3)]).values

    def mask(values):
        data = attrs.evolve(noise, values=values)
        if high_hz or "slsc" not in name:
            data = create("bandpass", high_hz=high_hz)(data)
        return create("threshold", level_db=-20)(create(name)(data, oracle.native(data))).values[0]

    for values in (noise.values, noise.values + 37.3, np.full_like(target, 37.3)):
        assert not mask(values).any()
    found = mask(noise.values + target)
    assert found[round(12 / oracle.SAMPLE_MM) + np.arange(-2, 3), 35].any() and found.mean() < 0.05


@pytest.mark.parametrize("name", AMPLITUDES)
def test_a_field_of_a_few_wavelengths_tells_noise_from_a_target_frame_by_frame(name):
    noise = oracle.noise(linear_array(64, 0.3), 600)
    target = oracle.with_points(noise, [(0, 10, 3)]).values
    data = attrs.evolve(noise, values=np.concatenate([noise.values, noise.values + target]))
    data = create("analytic")(create("bandpass", high_hz=6e6)(data))
    grid = Grid(x_mm=np.linspace(-1.5, 1.5, 61), z_mm=np.linspace(8.5, 11.5, 81))
    image = create("envelope")(create(name)(data, grid))
    empty, found = create("threshold")(image).values
    assert not empty.any() and found[40, 30]
    assert not create("threshold")(image.frame(0)).values.any()
    assert create("threshold", floor=0)(image).values[0].any()


def test_a_wavelength_of_noise_stays_known_as_such_through_the_cache(workdir):
    noise = oracle.noise(linear_array(64, 0.3), 600)
    target = oracle.with_points(noise, [(0.15, 10, 3)]).values
    np.save("scan.npy", np.concatenate([noise.values + target, 100 * noise.values], axis=1))
    keys = {"axes": ["frame", "wavelength", "element", "time"], "wavelengths_nm": [700, 800]}
    keys |= {"sampling_rate_hz": noise.sampling_rate_hz, "pitch_mm": 0.3}
    for level_db in (-6, -7):  # The second run joins the wavelengths from the cache.
        Path("p.toml").write_text(
            f'step = [{{ use = "dmas" }}, {{ use = "threshold", level_db = {level_db} }}]'
        )
        result = run("p.toml", "scan.npy", set={"data": keys, "report.cases": 0})
        (method,) = result.methods
        _, rows, _ = result.outputs(method, method.cases[0])["threshold"].values.nonzero()
        assert rows.size and np.abs(rows * oracle.SAMPLE_MM - 10).max() < 0.5


@pytest.mark.parametrize("elements", [16, 32])
def test_noise_on_a_small_array_gives_an_empty_mask(elements):
    noise = oracle.noise(linear_array(elements, 0.3), 1000)
    data = attrs.evolve(noise, values=np.random.default_rng(0).normal(size=(20, 1, elements, 1000)))
    image = create("slsc")(create("bandpass", high_hz=2e6)(data), oracle.native(data))
    assert image.values.max() > 0.3
    assert not create("threshold")(image).values.any()


def test_a_body_that_fills_the_image_is_not_noise():
    z, x = np.ogrid[-1:1:100j, -1:1:100j]
    texture = np.random.default_rng(0).uniform(0.5, 1, (100, 100))
    for body in (texture, 1.5 + np.sin(3 * x) * z, np.where(x + 0 * z > 0, 1, 0.8)):
        image = Image(values=body[None, None], kind="envelope")
        assert create("threshold", level_db=-20)(image).values.all()


@pytest.mark.parametrize("is_focused", [False, True])
def test_noise_that_is_louder_at_the_sides_or_in_the_middle_is_still_noise(is_focused):
    """Far elements hear the sides late, when the gain is high; and beams overlap in the middle."""
    row_mm = linear_array(64, 0.3)
    keys = {"shots": 13, "transmit_delays_s": delays_of("focused", row_mm)} if is_focused else {}
    data = oracle.noise(row_mm, 640, frames=8, **keys)
    data = attrs.evolve(data, values=data.values * np.geomspace(1, 1 if is_focused else 10, 640))
    image = load("image")(data)["envelope"]
    assert create("threshold", level_db=-40)(image).values.any(axis=(1, 2)).sum() < 3


def test_noise_that_grows_with_depth_is_still_noise():
    noise = oracle.noise(linear_array(64, 0.3), 1200)
    gain, target = np.geomspace(1, 8, 1200), oracle.with_points(noise, [(1.05, 8, 4)]).values

    def mask(values):
        data = create("analytic")(attrs.evolve(noise, values=values))
        image = create("das")(data, oracle.native(data))
        return create("threshold", level_db=-20)(image).values[0]

    assert not mask(gain * noise.values).any()
    found = mask(gain * noise.values + target)
    assert found[round(8 / oracle.SAMPLE_MM), 35] and found[400:].mean() < 1e-3


@pytest.mark.parametrize("apodization", ["none", "hann"])
def test_a_shallow_target_that_few_elements_hear_is_found_through_an_f_number(apodization):
    noise = oracle.noise(linear_array(256, 0.3), 600)
    near = np.abs(noise.element_positions_mm[:, :1]) < 2.5
    target = near * oracle.with_points(noise, [(0.15, 4, 4)]).values
    das = create("das", f_number=1, apodization=apodization)
    grid = Grid(x_mm=np.linspace(-3, 3, 41), z_mm=np.linspace(2, 6, 105))
    threshold = create("threshold")
    assert not threshold(das(noise, grid)).values.any()
    assert threshold(das(attrs.evolve(noise, values=noise.values + target), grid)).values[0, 52, 21]


@pytest.mark.parametrize("offset", [0.1, 0.5, 30])
@pytest.mark.parametrize("steps", [["das"], ["analytic", "das", "envelope"], ["cf"], ["fk"]])
def test_noise_on_an_offset_gives_no_mask_without_a_filter(steps, offset):
    noise = oracle.noise(linear_array(64, 0.3), 600)
    found = attrs.evolve(noise, values=noise.values + offset)
    for name in steps:
        found = create(name)(found, *[oracle.native(noise)] * (name in AMPLITUDES))
    assert not create("threshold", level_db=-20)(found).values.any()


def speckle(grain, seed, shape=(160, 160)):
    from scipy.ndimage import gaussian_filter

    field = np.random.default_rng(seed).normal(size=(2, *shape))
    return np.hypot(*gaussian_filter(field, (0, *np.broadcast_to(grain, 2)), mode="wrap"))


@pytest.mark.parametrize("grain", [0, 1, (2, 0.5)])
@pytest.mark.parametrize("seed", range(3))
def test_an_inclusion_of_6_db_stands_out_of_speckle(grain, seed):
    inside = np.hypot(*np.indices((160, 160)) - 70) < 22
    image = Image(values=(speckle(grain, seed) * (1 + inside))[None, None], kind="envelope")
    (found,) = create("threshold", level_db=-20)(image).values
    assert found[inside].mean() > 0.05 and found[~inside].mean() < 0.002


def test_false_alarms_are_as_rare_as_stated():
    values = [speckle(seed % 4 * 0.7, seed, (96, 96)) for seed in range(300)]
    image = Image(values=np.array(values)[:, None], kind="envelope")
    # At one in a thousand, three or more come by chance once in 300 tries.
    assert create("threshold", level_db=-40)(image).values.any(axis=(1, 2)).sum() < 3


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_filled_pressure_is_kept_and_its_noise_is_not(is_fitted):
    disc = np.hypot(*np.indices((128, 128)) - 64) < 55
    noise = np.random.default_rng(0).normal(0, 0.1, disc.shape)
    values = (disc + noise) * disc if is_fitted else disc + noise
    image = Image(values=values[None, None], kind="pressure")
    (found,) = create("threshold", level_db=-20)(image).values
    assert (
        found[disc].mean() > 0.98 and not found[np.hypot(*np.indices(disc.shape) - 64) > 59].any()
    )
    assert not create("threshold")(attrs.evolve(image, values=noise[None, None])).values.any()


def test_a_mask_narrows_what_is_kept_and_where_the_maximum_is_taken():
    values = speckle(0, 0)
    values[20, 20], values[100, 20], values[100, 30] = 1000, 50, 20
    image = Image(values=values[None, None], kind="envelope")
    rows, columns = np.indices((1, 160, 160))[1:]

    def under(mask):
        return np.argwhere(create("threshold")(image, Mask(values=mask)).values[0]).tolist()

    assert under(rows >= 0) == [[20, 20]]
    assert under(rows > 50) == [[100, 20]]
    assert under(columns > 50) == []


@pytest.mark.usefixtures("workdir", "no_report")
def test_water_under_a_mask_file_has_no_saturation():
    noise = oracle.noise(linear_array(64, 0.3), 600, shots=2)
    np.save("scan.npy", (noise.values + oracle.with_points(noise, [(0.15, 8, 3)]).values)[0])
    keys = {"axes": ["wavelength", "element", "time"], "wavelengths_nm": [710, 870]}
    keys |= {"sampling_rate_hz": 40e6, "pitch_mm": 0.3}
    depths_mm = np.indices((600, 64))[0] * oracle.SAMPLE_MM
    np.save("water.npy", depths_mm > 14)
    np.save("vessel.npy", depths_mm < 14)
    found = {}
    for name in ("water", "vessel"):
        result = run("oximetry", "scan.npy", set={"data": keys | {"mask": f"{name}.npy"}})
        found[name] = result.methods[0].predicted["scan"]
    assert found["water"] == "none" and 0 < found["vessel"] < 1


def test_a_volume_has_one_maximum_and_joins_within_its_slices():
    values = [[[8, 0, 0]], [[0, 1, 0]], [[0, 0, 5]]]
    assert kept(values, image_keys={"y_mm": [2, 2, 2]}) == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    volume = {"y_mm": [0, 1, 1]}
    assert kept(values, image_keys=volume) == [[1, 0, 0], [0, 0, 0], [0, 0, 1]]
    assert kept(values, image_keys=volume, join_frames=True) == [[1, 0, 0], [0, 0, 1], [0, 0, 1]]


@given(st.integers(0, 99), st.booleans(), st.sampled_from([None, [0, 1, 0, 1, 2, 2]]))
def test_blocks_of_frames_give_what_the_whole_scan_gives(seed, join_frames, y_mm):
    values = np.random.default_rng(seed).lognormal(0, 2, (6, 2, 3, 4))
    image, stage = Image(values=values, y_mm=y_mm), create("threshold", join_frames=join_frames)
    blocks = [image.take(frame=slice(start, start + 2)) for start in (0, 2, 4)]
    surveyed = stage.survey([{"image": block} for block in blocks])
    found = np.concatenate([surveyed(block).values for block in blocks])
    np.testing.assert_array_equal(found, stage(image).values)
    assert not stage.spans_frames
