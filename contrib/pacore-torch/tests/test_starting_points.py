"""The packages that `pacore new` writes for a network, which pacore's own tests cannot run."""

import runpy
import subprocess
import sys

import pytest

import pacore
from pacore.testing import checks


@pytest.mark.parametrize("shape", ["network", "image"])
def test_a_new_package_passes_its_checks_its_test_and_its_benchmark(shape, tmp_path, monkeypatch):
    name = f"{shape}-2d"
    command = [sys.executable, "-m", "pacore", "new", "classifier", name, "--shape", shape]
    subprocess.run(command, cwd=tmp_path, check=True)
    monkeypatch.chdir(tmp_path / name)
    monkeypatch.syspath_prepend(tmp_path / name)
    tests = runpy.run_path(f"test_pacore_{shape}_2d.py")
    (known,) = (test for key, test in tests.items() if key.startswith("test_it_"))
    known()
    changes = {f"{name}.batches": 20, "evaluate.folds": 2, "report.cases": 0}
    result = pacore.bench("benchmark.toml", plugins=[f"pacore_{shape}_2d.py"], set=changes)
    assert not result.failures
    for check in checks(name, batches=10):
        check()
