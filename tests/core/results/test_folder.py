import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

import pacore
from pacore import InputError, OutputError
from pacore.plugin import hooks
from tests.core import scenes
from tests.core.scenes import published, study

pytestmark = pytest.mark.usefixtures("toys", "no_report")


@pytest.fixture
def rows():
    rows = study(2)
    pacore.run("toy.toml")
    return rows


def test_a_new_run_replaces_all_of_the_last_and_nothing_else(rows):
    Path("results/cases/mine.h5").write_text("mine")
    Path("results/cases/red1.h5").write_text("annotated")
    scenes.write_manifest(rows[:2])
    pacore.run("toy.toml")
    names = {path.stem for path in Path("results/cases").iterdir()}
    assert names == {"mine", "red1", "red0", "blue0"}


def test_a_failed_run_leaves_earlier_results_whole(rows):
    before = published()
    with pytest.raises(InputError):
        pacore.run("toy.toml", set={"above.level": 5})
    assert published() == before


def test_the_users_own_file_is_never_overwritten(rows):
    manifest = Path("cases.csv").read_text()
    with pytest.raises(InputError, match=r"cases\.csv: is an input of this run"):
        pacore.run("toy.toml", out=".")
    with pytest.raises(InputError, match=r"cases\.csv: is not pacore's"):
        pacore.apply("results/model.npz", "red0.npy", out=".")
    assert Path("cases.csv").read_text() == manifest


@pytest.mark.parametrize("name", ["run.json", "cases.csv", "model.npz", "cases/red1.h5"])
@pytest.mark.parametrize("error", [PermissionError(13, "in use"), KeyboardInterrupt()])
@pytest.mark.parametrize("way", ["out", "in"])
def test_a_move_that_fails_leaves_all_of_the_old_results(rows, monkeypatch, name, error, way):
    """Windows does not let go of a file that another program has open."""
    before, replace, errors = published(), Path.replace, [error]

    def failing(source, target):
        if errors and (source if way == "out" else target) == Path("results", name):
            raise errors.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises((OutputError, KeyboardInterrupt)) as raised:
        pacore.run("toy.toml", set={"above.level": 0.4, "above.save": True})
    assert raised.type is KeyboardInterrupt or Path(name).name in str(raised.value)
    assert published() == before
    assert not pacore.run("toy.toml").failures


_KILLED = """
import os, pathlib, sys, pacore
replace = pathlib.Path.replace
pathlib.Path.replace = lambda a, b: os._exit(9) if b == pathlib.Path(sys.argv[2]) else replace(a, b)
pacore.run("toy.toml", set={"above.save": True, "report.cases": 0}, plugins=[sys.argv[1]])
"""


def test_a_run_that_is_killed_while_publishing_is_undone_by_the_next(rows):
    before = published()
    assert subprocess.call([sys.executable, "-c", _KILLED, scenes.TOYS, "results/run.json"]) == 9
    assert not Path("results/run.json").exists()
    with pytest.raises(InputError):
        pacore.run("toy.toml", set={"above.level": 5})
    assert published() == before


def test_a_run_keeps_the_earlier_results_that_it_reads(rows):
    model = Path("results/model.npz").read_bytes()
    pacore.apply("results/model.npz", "red0.npy", set={"above.level": 0.4})
    assert Path("results/model.npz").read_bytes() == model
    assert [path.name for path in Path("results/cases").iterdir()] == ["red0.h5"]


class _Writer:
    def __init__(self, **files):
        self.files = files

    @pacore.hookimpl
    def pacore_write_files(self, folder):
        for name, text in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)


def test_a_hook_cannot_replace_our_files(rows):
    ours = ["cases.csv", "MODEL.npz", "cases/red0.h5", "run.json", ".pacore/files.json"]
    with hooks.watching(_Writer(**dict.fromkeys([*ours, "own.txt"], "hook"))):
        result = pacore.run("toy.toml")
    assert [path.name for path, data in published().items() if data == b"hook"] == ["own.txt"]
    assert sum("is left out" in text for text in result.notes) == len(ours)


@pytest.mark.parametrize("name", ["next.toml", "next.csv"])
def test_a_hooks_file_that_the_next_run_reads_is_not_replaced(rows, name):
    text = Path("toy.toml" if name.endswith("toml") else "cases.csv").read_text()
    text = text.replace("cases.csv", "../cases.csv")
    text = re.sub(r"(\w+\.npy)", r"../\1", text)
    with hooks.watching(_Writer(**{name: text})):
        pacore.run("toy.toml")
    with hooks.watching(_Writer(**{name: "newer"})):
        pacore.run(*["toy.toml"] * name.endswith("csv"), f"results/{name}")
    assert Path("results", name).read_text() == text
    assert Path("results", name.replace(".", "-new.")).read_text() == "newer"


def test_results_are_known_by_their_content_also_in_a_copy_or_an_older_ledger(rows):
    shutil.copytree("results", "copy", copy_function=shutil.copyfile)
    names = {path.relative_to("results").as_posix(): data for path, data in published().items()}
    older = {name: [hashlib.sha256(data).hexdigest()] for name, data in names.items()}
    Path("results/.pacore/files.json").write_text(json.dumps(older))
    for out in ("copy", "results"):
        assert not pacore.run("toy.toml", out=out).failures
    with h5py.File("results/cases/red0.h5", "r+") as file:
        file["nearest/x_mm"][0] = 7
    with pytest.raises(InputError, match=r"red0\.h5: was changed after pacore wrote it"):
        pacore.run("toy.toml")


def test_a_trained_model_is_kept_once_one_of_other_scans_replaces_it(rows):
    trained, kept = Path("results/model.npz").read_bytes(), Path("results/.pacore/toy.npz")
    pacore.run("toy.toml")
    assert not kept.exists()
    scenes.write_manifest(rows[:2])
    pacore.run("toy.toml")
    assert kept.read_bytes() == trained
