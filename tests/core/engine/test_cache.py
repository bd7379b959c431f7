import errno
import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore.base.recent import Recent
from pacore.engine.disk import Disk
from pacore.plugin import registry
from pacore.reading.files import Files
from tests.core import scenes
from tests.core.scenes import calls, clear_calls, record, study, table

pytestmark = pytest.mark.usefixtures("toys", "no_report")


@pytest.fixture
def done():
    study(2)
    pacore.run("toy.toml")
    assert (len(calls("above")), len(calls("fit")), record()["reused"]) == (4, 1, 0)
    clear_calls()


def test_a_repeated_run_redoes_nothing(done):
    before = table("results/metrics.csv")
    pacore.run("toy.toml")
    assert not Path("calls.log").exists()
    assert record()["reused"] > 0
    assert table("results/metrics.csv") == before


def test_a_changed_classifier_keeps_the_steps_before_it(done):
    pacore.run("toy.toml", set={"nearest.memorise": True})
    assert (len(calls("above")), len(calls("fit"))) == (0, 1)


def test_a_changed_scan_is_redone_alone(done):
    np.save("red1.npy", scenes.cube("blue"))
    pacore.run("toy.toml")
    assert (len(calls("above")), len(calls("fit"))) == (1, 1)
    assert table("results/cases.csv")[2]["predicted"] == "blue"


def test_changed_labels_or_keys_are_never_stale(done):
    study(2, label=lambda row: {"red": "blue", "blue": "red"}[row["label"]])
    assert pacore.run("toy.toml").methods[0].predicted["red0"] == "blue"
    pacore.run("toy.toml", set={"data.pixel_mm": 2})
    assert scenes.stored("red0", "nearest/x_mm")[1] == 2


def test_an_edited_plugin_is_run_again():
    study(2)
    registry._from_files.clear()
    source = scenes.TOYS.read_text()
    for text, found in (
        (source, "red"),
        (source.replace("> self.level", "> 9 * self.level"), None),
    ):
        Path("mine.py").write_text(text)
        if found:
            assert pacore.run("toy.toml", plugins=["mine.py"]).methods[0].predicted["red0"] == found
        else:
            with pytest.raises(pacore.InputError, match="no rows"):
                pacore.run("toy.toml", plugins=["mine.py"])


@pytest.mark.parametrize(
    "harm", [lambda path: path.write_bytes(path.read_bytes()[:90]), Path.unlink]
)
def test_the_cache_may_be_damaged_or_deleted(done, harm):
    before = table("results/metrics.csv")
    for path in Path("results/cache").iterdir():
        harm(path)
    pacore.run("toy.toml")
    shutil.rmtree("results/cache")
    pacore.run("toy.toml")
    assert table("results/metrics.csv") == before


def test_the_cache_keeps_to_its_limit_and_to_its_own_files(done):
    Path("results/cache/mine.npz").write_bytes(bytes(50_000))
    pacore.run("toy.toml", cache_gb=5e-6)
    assert 50_000 < sum(path.stat().st_size for path in Path("results/cache").iterdir()) <= 55_000


def test_a_full_disk_is_one_error_and_costs_nothing(done, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = scenes.published()
    monkeypatch.setattr("pacore.base.state.write_archive", full)
    with pytest.raises(pacore.OutputError, match="the disk is full"):
        pacore.run("toy.toml", set={"above.level": 0.4})
    assert scenes.published() == before


def test_an_edited_reader_is_run_again():
    Path("scan.flat").touch()
    Path("p.toml").write_text("step = [{ use = 'above' }]")
    for level in (0, 1):
        Path("flat.py").write_text(
            "import attrs, numpy, pacore\n@attrs.frozen\nclass Flat(pacore.Reader):\n"
            "    suffixes = ('.flat',)\n    def __call__(self, path, given):\n"
            f"        return pacore.Image(values=numpy.full((1, 1, 2, 2), {level}))"
        )
        pacore.run("p.toml", "scan.flat", plugins=["flat.py"])
        assert scenes.stored("scan", "above/values").all() == level


@pytest.mark.parametrize(
    ("bulky_bytes", "slow_bytes_per_s", "again"), [(1e6, 0, 0), (500, 1e12, 0), (500, 0, 20)]
)
def test_a_bulky_output_is_stored_only_if_it_is_slow_to_make(
    monkeypatch, bulky_bytes, slow_bytes_per_s, again
):
    """Each frame's mask is far under the limit, and the scan's twenty are over it."""
    monkeypatch.setattr("pacore.engine.blocks._BLOCK_VALUES", 1)
    monkeypatch.setattr("pacore.engine.disk._BULKY_BYTES", bulky_bytes)
    monkeypatch.setattr("pacore.engine.disk._SLOW_BYTES_PER_S", slow_bytes_per_s)
    np.save("long.npy", [scenes.cube("red", seed) for seed in range(20)])
    pipeline = {"data": {"axes": ["frame", "wavelength", "z", "x"]}, "step": [{"use": "above"}]}
    for _ in range(2):
        clear_calls()
        pacore.run(pipeline, "long.npy")
    assert len(calls("above")) == again
    assert scenes.stored("long", "above/values").sum() == 20 * 6


def test_a_demo_clears_up_its_own_work_alone(done, monkeypatch):
    studied = set(Path("results/cache").rglob("*.arrays"))
    monkeypatch.setattr("pacore.jobs.demos._CACHE_LEFT_BYTES", 0)
    Path("shown.toml").write_text(Path("toy.toml").read_text() + "[demo]\nabove.level = 0.4")
    pacore.demo("shown.toml")
    assert len(calls("above")) == 4
    assert set(Path("results/cache").rglob("*.arrays")) == studied


ARRAYS = [
    np.float32(3) * np.ones(()),
    np.empty((0, 3)),
    np.arange(24.0).reshape(2, 3, 4).T,
    np.arange(24, dtype=">i2").reshape(4, 6)[::-2, 1:4],
    np.broadcast_to(1j, (2, 2)),
    np.array(["a", "\N{MICRO SIGN}m\n"]),
    np.array([(1, [True, False])], [("count", "u1"), ("flags", "?", 2)]),
]


def test_any_array_comes_back_from_the_cache_as_it_went_in(tmp_path):
    Disk(tmp_path, 1e6).put("key", [np.asarray(each) for each in ARRAYS])
    for array, found in zip(ARRAYS, Disk(tmp_path, 1e6).get("key"), strict=True):
        np.testing.assert_array_equal(found, array, strict=True)
        assert np.isfortran(found) == np.isfortran(array)


def test_an_entry_with_any_byte_changed_or_cut_off_is_a_missing_one(tmp_path):
    (disk := Disk(tmp_path, 1e6)).put("key", {"cutoff": 0.25, "weights": np.arange(3.0)})
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert disk.get("key") is None


def test_a_worker_takes_anothers_hash_only_while_the_file_is_unchanged():
    (path := Path("scan.bin")).write_bytes(b"first")
    (first := Files()).hash(path)
    told = {path: (first.new_hashes[path][0], "as told")}
    assert Files(known=told).hash(path) == "as told"
    path.write_bytes(b"second")
    assert Files(known=told).hash(path) == hashlib.sha256(b"second").hexdigest()


def test_a_memory_lets_go_of_the_chosen_values_that_a_round_did_not_use():
    memory, made = Recent(10), []
    for names in (["a", "b", "KEPT"], ["b"], ["a", "b", "KEPT"]):
        for name in names:
            memory.get(name, lambda name=name: made.append(name) or name)
        memory.drop_unused(str.islower)
    assert made == ["a", "b", "KEPT", "a"]
