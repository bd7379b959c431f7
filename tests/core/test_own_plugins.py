"""A plugin file as its author works on it."""

import os
import subprocess
import sys
from pathlib import Path

import attrs
import numpy as np
import pytest

import pacore
from pacore.plugin import registry
from pacore.testing import CheckError, checks
from tests.core import scenes

PLUGIN = """
import pathlib, attrs, pacore
from pacore import Image, Mask
from my_levels import LEVEL

@attrs.frozen(kw_only=True)
class Mine(pacore.Segmenter):
    factor_file: str = "factor.txt"

    def __call__(self, image: Image) -> Mask:
        level = LEVEL / float(pathlib.Path(self.factor_file).read_text())
        return Mask(values=image.values.max(axis=1) > level)
"""


@pytest.fixture
def mine(workdir):
    scenes.study(1)
    Path("mine.py").write_text(PLUGIN)
    Path("my_levels.py").write_text("LEVEL = 0.5")
    Path("factor.txt").write_text("1")
    Path("p.toml").write_text("step = [{ use = 'mine' }]\nreport.cases = 0" + scenes.DATA)

    def command(*arguments):
        line = [sys.executable, "-P", "-B", "-m", "pacore", *arguments, "--plugin", "mine.py"]
        return subprocess.run(line, capture_output=True, text=True, check=False)

    return command


def test_the_cache_notices_a_changed_helper_module_or_a_file_named_by_text(mine):
    found = []
    for name, text in (("factor.txt", "1"), ("my_levels.py", "LEVEL = 5"), ("factor.txt", "10")):
        Path(name).write_text(text)
        assert mine("run", "p.toml").returncode == 0
        found.append(scenes.stored("red0", "mine/values").sum())
    assert found == [6, 0, 6]


def test_a_model_says_that_its_plugin_has_changed_and_a_fault_says_where(mine):
    mine("run", "p.toml", "--out", "trained")
    Path("mine.py").write_text(PLUGIN.replace("> level", ">= level"))
    assert (
        "was made with the plugin mine:mine"
        in mine("apply", "trained/model.npz", "red0.npy").stdout
    )
    Path("factor.txt").write_text("0")
    failed = mine("run", "p.toml")
    assert failed.returncode == 1
    assert failed.stderr.strip().endswith("division by zero (mine.py, line 11)")
    assert failed.stderr.count("File ") == 1


def test_the_checks_find_state_that_fits_share():
    shared = {}

    @attrs.frozen(kw_only=True)
    class Leaky(pacore.Estimator):
        """Keeps what it learns outside itself."""

        def fit(self, examples):
            shared["mean"] = pacore.gather(examples).values.mean()
            return attrs.evolve(self)

        def __call__(self, features: pacore.Features) -> pacore.Estimates:
            values = np.asarray(features.values[:, :1]) - shared["mean"]
            return pacore.Estimates(values=values, names=["v"], rows=features.rows)

    with pytest.raises(CheckError, match="folds would leak"):
        for check in checks(Leaky()):
            check()


def test_each_plugin_file_gets_its_own_neighbour_as_it_is_now(workdir, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path[:])
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    for folder, level in (("a", 1), ("b", 2), ("b", 30)):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, f"{folder}.py").write_text(PLUGIN + "    level: float = LEVEL\n")
        Path(folder, "my_levels.py").write_text(f"LEVEL = {level}")
        registry.add_plugin_file(Path(folder, f"{folder}.py"))
        assert pacore.create(f"{folder}:mine").level == level


@pytest.mark.parametrize(
    ("helper", "imports"),
    [
        ("my_levels.py", "from my_levels import LEVEL"),
        ("my_kit/deep/levels.py", "from my_kit.deep.levels import LEVEL"),
        ("lib/far_levels.py", "import sys; sys.path.append('lib'); from far_levels import LEVEL"),
        ("named.py", "import importlib; LEVEL = importlib.import_module('named').LEVEL"),
    ],
)
def test_an_edit_that_keeps_a_helpers_size_and_time_gives_the_new_answer(
    mine, no_report, monkeypatch, helper, imports
):
    monkeypatch.setattr("sys.path", sys.path[:])
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    Path("mine.py").write_text(PLUGIN.replace("from my_levels import LEVEL", imports))
    Path(helper).parent.mkdir(parents=True, exist_ok=True)
    found = []
    for level in (0.5, 5.0):
        Path(helper).write_text(f"LEVEL = {level}")
        os.utime(helper, (1e9, 1e9))
        pacore.run("p.toml", plugins=["mine.py"])
        found.append(scenes.stored("red0", "mine/values").sum())
    assert found == [6, 0]
