"""A saved step comes back as it was computed, in pacore and in xarray."""

from pathlib import Path

import attrs
import h5py
import numpy as np
import pytest
import xarray

import pacore
from pacore.engine import blocks
from pacore.plugin import registry
from tests.core import scenes

pytestmark = pytest.mark.filterwarnings("ignore:The file's")

STEPS = ("scale", "above", "values", "share", "nearest")
#: Saved by release 0.2.0, of the scan `red` below.
FORMAT_1 = Path(__file__).parents[2] / "stored" / "cases-1" / "red.h5"
KEYS = {"axes": ["frame", "wavelength", "z", "x"], "wavelengths_nm": [700, 710, 720], "pixel_mm": 1}
MORE = {"frame_rate_hz": 4, "pulse_energy": [[1, 2, 3], [4, 5, 6]]}
SAME = """
import attrs, pacore
@attrs.frozen
class Same(pacore.Preprocessor):
    def __call__(self, data: pacore.ChannelData) -> pacore.ChannelData:
        return data
"""


def run(steps=STEPS, **keys):
    """What the model gives in memory, for a square scan of two frames whose steps are all saved."""
    for seed, label in enumerate(scenes.SPECTRA):
        cube = scenes.cube(label, seed, (7, 7))
        np.save(f"{label}.npy", [cube, cube / 1.25])
    scenes.write_manifest([{"file": f"{label}.npy", "label": label} for label in scenes.SPECTRA])
    Path("t.toml").write_text("".join(f'[[step]]\nuse = "{s}"\nsave = true\n' for s in steps))
    result = pacore.run("t.toml", "cases.csv", set={"data": KEYS | keys})
    return result.model(pacore.read("red.npy", **KEYS, **keys))


def assert_same(found, expected):
    assert type(found) is type(expected)
    for name, value in attrs.asdict(expected, recurse=False).items():
        if attrs.has(type(value)):
            assert_same(getattr(found, name), value)
        else:
            np.testing.assert_array_equal(getattr(found, name), value, name)


@pytest.mark.usefixtures("toys", "no_report")
@pytest.mark.parametrize("limit", [None, "_BLOCK_VALUES", "_STRIP_VALUES"])
def test_every_type_comes_back_however_it_was_streamed(limit, monkeypatch):
    if limit:
        monkeypatch.setattr(blocks, limit, 45)
    expected = run(STEPS[2:] if limit == "_STRIP_VALUES" else STEPS, **MORE)
    for step, output in expected.items():
        assert_same(pacore.read("results/cases/red.h5", variable=step), output)
        lazy = pacore.read_lazily("results/cases/red.h5", variable=step)
        assert_same(lazy.take(frame=1), output.frame(1))


@pytest.mark.usefixtures("toys", "no_report")
def test_xarray_keeps_the_axes_of_a_square_image_apart():
    expected = run(**MORE)
    with xarray.open_datatree("results/cases/red.h5", engine="h5netcdf") as tree:
        image, share = tree["scale"]["values"], tree["share"]["values"]
        assert image.dims == ("frame", "wavelengths_nm", "z_mm", "x_mm")
        assert np.array_equal(image, expected["scale"])
        assert image.times_s.values.tolist() == [0, 0.25]
        assert share.sel(quantity="share").isel(z_mm=1, x_mm=5).notnull().all()
        assert tree["above"]["values"].dims == tree["nearest"]["values"].dims
        assert tree["values"]["values"].dims == ("row", "feature")


@pytest.mark.usefixtures("toys", "no_report")
def test_a_file_of_format_1_is_read():
    for step, output in run().items():
        found = pacore.read(FORMAT_1, variable=step)
        assert type(found) is type(output)
        np.testing.assert_allclose(found.to_xarray(), output.to_xarray())
        assert found.grid is None if step == "values" else found.grid.key == output.grid.key


@pytest.mark.usefixtures("toys", "no_report")
def test_channel_data_come_back_and_feed_another_run():
    Path("same.py").write_text(SAME)
    registry.add_plugin_file(Path("same.py"))
    Path("t.toml").write_text('[[step]]\nuse = "same"\n')
    values = np.random.default_rng(0).normal(size=(2, 4, 256))
    np.save("a.npy", values)
    keys = {"axes": ["transmit", "element", "time"], "pitch_mm": 0.3, "sampling_rate_hz": 4e7}
    keys |= {"transmit_delays_s": (np.eye(2, 4) * 1e-7).tolist(), "start_time_s": [0, 1e-6]}
    model = pacore.run("t.toml", "a.npy", set={"data": keys}).model
    assert_same(pacore.read("results/cases/a.h5"), model(pacore.read("a.npy", **keys))["same"])
    again = pacore.run("t.toml", "results/cases/a.h5", out="again")
    assert pacore.read(again.out / "cases" / "a.h5").start_time_s.tolist() == [0, 1e-6]


def test_a_missing_step_or_a_newer_format_is_refused(tmp_path):
    with pytest.raises(pacore.InputError, match="holds the steps above, nearest"):
        pacore.read(FORMAT_1)
    with pytest.raises(pacore.InputError, match="Did you mean 'share'"):
        pacore.read(FORMAT_1, variable="shares")
    assert pacore.read(FORMAT_1, variable="above/values", axes=["frame", "z", "x"]).kind == "raw"
    (newer := tmp_path / "a.h5").write_bytes(FORMAT_1.read_bytes())
    with h5py.File(newer, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(pacore.InputError, match="Upgrade pacore"):
        pacore.read(newer, variable="share")
