import os
import queue
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore import InputError
from pacore.output.page import write_report
from tests.core import scenes
from tests.core.scenes import cube, table, wait_for

MODEL = "trained/model.npz"


@pytest.fixture(autouse=True)
def _trained(toys, no_report, monkeypatch):
    monkeypatch.setattr("pacore.jobs.arrivals._REST_S", 0.05)
    monkeypatch.setattr("pacore.jobs.watcher._POLL_S", 0.01)
    monkeypatch.setattr("pacore.jobs.watcher._PATIENCE_S", 0.1)
    monkeypatch.setattr("pacore.jobs.watcher.Watcher._draw", lambda *_: None)
    scenes.study(2)
    pacore.run("toy.toml", out="trained")
    Path("in").mkdir()


@contextmanager
def watching(model=MODEL, **keywords):
    """Gives a function that waits for the next scan, as (id, answer or error)."""
    stop, scans = threading.Event(), queue.Queue()
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(pacore.watch, model, "in", stop=stop, on_scan=scans.put, **keywords)

        def following():
            wait_for(lambda: not scans.empty() or ended.done())
            scan = scans.get_nowait()
            return scan.id, scan.error or scan.predicted

        try:
            yield following
        finally:
            stop.set()
            ended.result()
    assert scans.empty()


def save(name, label):
    np.save("in/.part.npy", cube(label))
    Path("in/.part.npy").replace(f"in/{name}.npy")


def answers(out="results"):
    return [(row["id"], row["predicted"]) for row in table(f"{out}/cases.csv")]


def envi_header(name):
    Path(name).write_text(
        "ENVI\nsamples = 8\nlines = 6\nbands = 3\ndata type = 5\ninterleave = bsq\n"
        "wavelength = {700, 710, 720}"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process there")
def test_the_command_keeps_its_model_survives_a_kill_and_ends_on_ctrl_c():
    Path("trained").rename("results")
    model = Path("results/model.npz").read_bytes()
    command = [sys.executable, "-m", "pacore", "apply", "results/model.npz", "--watch", "in"]
    for name, label, ending in (("a", "blue", signal.SIGKILL), ("b", "red", signal.SIGINT)):
        Path("results/latest.png").unlink(missing_ok=True)
        save(name, label)
        with subprocess.Popen([*command, "--plugin", scenes.TOYS], stdout=subprocess.PIPE) as watch:
            try:
                wait_for(Path("results/latest.png").exists)
            finally:
                watch.send_signal(ending)
            assert watch.communicate()[0].splitlines()[1] == f"{name}: {label}".encode()
        Path(f"in/{name}.npy").unlink()
    assert watch.returncode == 0
    assert answers() == [("a", "blue"), ("b", "red")]
    assert Path("results/model.npz").read_bytes() == model
    assert sorted(scenes.record()["inputs"]) == ["in/a.npy", "in/b.npy"]
    assert not [text for text in scenes.record()["notes"] if "failed" in text]


def test_every_version_of_a_scan_keeps_its_answer_also_over_a_restart():
    with watching() as following:
        for name, label in (("scan", "red"), ("scan-2", "blue")):
            save("scan", label)
            assert following() == (name, label)
            assert answers()[-1] == (name, label)
    os.utime("in/scan.npy", (1e9, 1e9))  # The same bytes are no new version.
    save("scan-3", "blue")
    with watching() as following:
        assert following() == ("scan-3", "blue")
        save("scan", "red")
        assert following() == ("scan-4", "red")
    assert answers() == [("scan", "red"), ("scan-2", "blue"), ("scan-3", "blue"), ("scan-4", "red")]
    saved = pacore.open_results("results")
    assert [saved.read(name).values.max() for name in saved.ids] == [2, 1, 1, 2]


@pytest.mark.parametrize("data", ["in/x.dat", "in/x.raw"])
def test_a_scan_is_answered_once_for_each_version_of_all_its_files(data, monkeypatch):
    envi_header("in/x.hdr")
    Path(data).write_bytes(cube("red").tobytes()[:100])
    monkeypatch.setattr("pacore.jobs.watcher.Watcher._due", lambda _: [])
    with watching() as following:
        save("first", "blue")
        assert following() == ("first", "blue")
        cube("red").tofile(data)
        assert following() == ("x", "red")
        cube("blue").tofile(data)
        assert following() == ("x-2", "blue")
    assert answers() == [("first", "blue"), ("x", "red"), ("x-2", "blue")]


def test_a_scan_that_is_copied_in_again_counts_as_still_there():
    for name in "ab":
        save(name, "red")
        with watching() as following:
            assert following() == (name, "red")
        os.utime("in/a.npy", (1e9, 1e9))
    assert not scenes.record()["notes"]
    assert not pacore.run("toy.toml").failures


def test_a_scan_waits_until_its_last_file_rests(monkeypatch):
    now_s = [0.0]
    monkeypatch.setattr("pacore.jobs.arrivals.time.monotonic", lambda: now_s[0])
    arrivals = pacore.jobs.arrivals.Arrivals(Path("in"), pacore.Metadata(), [])
    envi_header("in/x.hdr")
    found = []
    for second in range(6):
        if second < 3:  # A camera fills a file that has its full size from the start.
            cube("red", second).tofile("in/x.dat")
            os.utime("in/x.dat", (second, second))
        now_s[0] = second
        found += [(second, sorted(stamps)) for _, stamps in arrivals.scans(arrivals.look())]
    assert found == [(3, ["x.dat", "x.hdr"])]


def test_a_bad_scan_is_told_and_listed_until_it_is_mended():
    Path("in/bad.npy").write_bytes(Path("red0.npy").read_bytes()[:200])
    Path("in/notes").mkdir()
    with watching() as following:
        assert "bad.npy" in following()[1]
        save("good", "red")
        assert following() == ("good", "red")
        Path("in/new").mkdir()
        assert following()[0] == "new"
    assert answers() == [("good", "red"), ("bad", ""), ("new", "")]
    save("bad", "blue")
    with watching() as following:
        assert following() == ("bad", "blue")
    assert answers() == [("good", "red"), ("bad", "blue")]


def test_a_subfolder_may_be_a_scan_and_the_results_may_lie_in_the_folder():
    from tifffile import imwrite

    Path("new").mkdir()
    for band, nm in zip(cube("red"), (700, 710, 720), strict=True):
        imwrite(f"new/{nm}nm.tif", band)
    with watching(out="in/results") as following:
        Path("new").rename("in/bands")
        assert following() == ("bands", "red")


def test_a_table_that_another_program_holds_gets_its_rows_later(monkeypatch, capsys):
    opened, held = Path.open, []

    def refusing(path, mode="r", *arguments, **keywords):
        if held and path.name == "cases.csv" and "a" in mode:
            raise PermissionError(13, "in use")
        return opened(path, mode, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", refusing)
    with watching() as following:
        for name, is_held in (("a", False), ("b", True), ("c", False)):
            held[:] = [True] * is_held
            save(name, "red")
            following()
            assert [row for row, _ in answers()] == {"a": ["a"], "b": ["a"], "c": [*"abc"]}[name]
    assert "cases.csv: cannot be written" in capsys.readouterr().err


def test_the_results_of_scans_that_are_gone_are_never_replaced():
    save("scan", "red")
    with watching() as following:
        following()
        with pytest.raises(InputError, match="another watch"):
            pacore.watch(MODEL, "in")
    with watching(set={"above.level": 0.4}) as following:  # Nothing is lost by starting afresh.
        assert following() == ("scan", "red")
    Path("in/scan.npy").unlink()
    before = scenes.published()
    for job, arguments in ((pacore.watch, (MODEL, "in")), (pacore.run, ("toy.toml",))):
        with pytest.raises(InputError, match="saved over or removed, such as scan"):
            job(*arguments)
    assert scenes.published() == before


def test_a_late_scan_costs_no_more_reading_and_writing_than_an_early_one():
    """Counts the files that are opened, and checks that the growing ones are only appended to."""
    opened, counts, stop = [], [], threading.Event()
    for number in range(30):
        np.save(f"in/{number:02}.npy", cube("red", number))

    def on_scan(_):
        counts.append(sorted(opened))
        opened.clear()
        if len(counts) == 30:
            stop.set()

    def counting(path, mode="r", *arguments, _open=Path.open, **keywords):
        opened.append((path.suffix, mode))
        return _open(path, mode, *arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "open", counting)
        pacore.watch(MODEL, "in", stop=stop, on_scan=on_scan)
    assert counts[3] == counts[-1]
    assert {mode for suffix, mode in counts[-1] if suffix.startswith(".json")} == {"a", "ab"}


def test_the_regions_table_grows_with_each_scan_and_over_a_restart():
    Path("box.csv").write_text("label,x0_mm,x1_mm,z0_mm,z1_mm\npatch,4,6,1,2\n")
    for name in ("red", "blue"):
        save(name, name)
        with watching(set={"data.regions": "box.csv"}) as following:
            following()
            assert table("results/regions.csv")[-1]["id"] == name
    shares = {(row["id"], row["quantity"]): row["mean"] for row in table("results/regions.csv")}
    assert [float(shares[name, "red"]) for name in ("red", "blue")] == [1, 0]


def test_a_watch_whose_scans_are_all_gone_still_ends_and_keeps_their_further_files(monkeypatch):
    monkeypatch.setattr("pacore.output.page.write_report", write_report)
    changes = {"report.files": ["ome-tiff"], "report.cases": 0}
    save("a.1", "red")
    with watching(set=changes) as following:
        following()
    (further,) = Path("results").rglob("a.1*.tif")
    Path("in/a.1.npy").unlink()
    save("b", "blue")
    with watching(set=changes | {"report.cases": 1}) as following:
        following()
        Path("in/b.npy").unlink()
    assert answers() == [("a.1", "red"), ("b", "blue")]
    assert further.exists()
    assert ["2 of the scans" in text for text in scenes.record()["notes"]] == [True]


@pytest.mark.parametrize(
    ("key", "message"), [("compare.by", "a watch has none"), ("train.where", "unknown key 'train'")]
)
def test_a_setting_that_cannot_hold_is_refused_before_any_scan_comes(key, message):
    (stop := threading.Event()).set()
    with pytest.raises(InputError, match=message):
        pacore.watch(MODEL, "in", stop=stop, set={key: "file"})
