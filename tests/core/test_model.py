import json
from pathlib import Path

import attrs
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pacore
from pacore import Image, InputError
from pacore.plugin import registry
from pacore_plugins.readers.ipasc_writer import write_ipasc
from tests.core import scenes
from tests.core.scenes import cube, stored, study, table

pytestmark = pytest.mark.usefixtures("toys", "no_report")


@pytest.fixture
def model():
    study(2)
    pacore.run("toy.toml")
    return pacore.load("results/model.npz")


def image(label, wavelengths_nm=(700, 710, 720), seed=0):
    return Image(values=cube(label, seed)[None], wavelengths_nm=wavelengths_nm)


def test_a_loaded_model_repeats_the_run(model):
    labels = model(image("red"))["nearest"]
    assert np.array_equal(labels.rows.scatter(labels.values, 0), stored("red0", "nearest/values"))


def test_apply_needs_no_keys_and_may_write_beside_its_model(model):
    np.save("new.npy", cube("blue", 99))
    np.save("empty.npy", cube("nothing"))
    pacore.apply("results/model.npz", "new.npy", "empty.npy", set={"above.save": True})
    assert [row["predicted"] for row in table("results/cases.csv")] == ["blue", "none"]
    assert stored("new", "above/values").sum() == 6
    assert pacore.load("results/model.npz").pipeline.step("nearest").stage.classes == (
        "blue",
        "red",
    )


def test_wavelengths_are_matched_not_counted(model):
    red = image("red")
    turned = attrs.evolve(
        red, values=red.values[:, [2, 1, 1, 0]], wavelengths_nm=[720, 900, 710, 700]
    )
    assert np.array_equal(model(turned)["values"].values, model(red)["values"].values)
    with pytest.warns(UserWarning, match="resampled"):
        assert set(model(image("red", (698, 709, 721)))["nearest"].values) == {2}
    with pytest.raises(InputError, match=r"700, 710, 720 nm.*800, 810, 820 nm"):
        model(image("red", (800, 810, 820)))


def test_a_missing_plugin_is_named(model):
    registry._from_files.clear()
    with pytest.raises(InputError, match=r"model\.npz: needs the plugin toys:above.*--plugin"):
        pacore.load("results/model.npz")


def rewritten(change):
    with np.load("results/model.npz") as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].item())
    change(header, arrays)
    np.savez("changed.npz", **arrays | {"header": json.dumps(header)})
    return "changed.npz"


def test_a_newer_format_is_refused(model):
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        pacore.load(rewritten(lambda header, _: header.update(version=99)))


def test_opening_a_model_runs_no_code(model):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    for change in (
        lambda _, arrays: arrays.update(array0=np.array([Trap()])),
        lambda header, _: header["steps"][0].update(use="pathlib:Path"),
        lambda header, _: header.update(grid={"class": "Path", "fields": {}}),
    ):
        with pytest.raises(InputError, match=r"changed\.npz"):
            pacore.load(rewritten(change))
    assert not Path("sprung").exists()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_model_is_refused_or_unharmed(model, data):
    content = bytearray(Path("results/model.npz").read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= 0xFF
    Path("damaged.npz").write_bytes(content[: data.draw(st.sampled_from([place, None]))])
    try:
        loaded = pacore.load("damaged.npz")
    except InputError as error:
        assert str(error).startswith("damaged.npz")
    else:
        assert set(loaded(image("red"))["nearest"].values) == {2}


def test_scans_that_a_model_learned_from_are_never_scored_as_held_out(model):
    study(3)
    method = pacore.apply("results/model.npz", "cases.csv", out="again").methods[0]
    assert [method.score("accuracy", split, "case").n for split in ("train", "test")] == [4, 2]


def test_a_key_that_overrode_the_training_files_goes_on_overriding():
    data = pacore.ChannelData(
        values=np.ones((1, 1, 4, 9)),
        element_positions_mm=pacore.linear_array(4, 1),
        sampling_rate_hz=4e7,
    )
    write_ipasc(Path("scan.hdf5"), data)
    Path("p.toml").write_text(
        "step = [{ use = 'first-samples' }]\ndata = { sampling_rate_hz = 2e7, start_time_s = 1e-6 }"
    )
    pacore.run("p.toml", "scan.hdf5")
    with pytest.warns(UserWarning, match="sampling_rate_hz is overridden"):
        z_mm = pacore.load("results/model.npz")(data)["first-samples"].grid.z_mm
    assert z_mm == pytest.approx(1.54 + np.arange(9) * 0.077)


def test_a_file_that_is_set_on_a_model_is_read_and_then_kept():
    study(1)
    Path("p.toml").write_text(
        scenes.DATA + "[[step]]\nuse = 'pixel-spectra'\n[[step]]\nuse = 'sam'"
    )
    pacore.run("p.toml", out="trained")
    Path("library.csv").write_text("tissue,700 nm,710 nm,720 nm\nbeads,1,1,1\n")
    edited = pacore.apply("trained/model.npz", "red0.npy", set={"sam.library": "library.csv"})
    Path("library.csv").unlink()
    again = pacore.apply("results/model.npz", "red0.npy", out="again", set={"sam.cutoff_rad": 3})
    assert edited.methods[0].predicted == again.methods[0].predicted == {"red0": "beads"}
