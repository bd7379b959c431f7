"""Real scheduler and worker processes, on loopback."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import dask
import numpy as np
import pytest

from pacore.base.compute import available_cores
from tests.core import scenes
from tests.core.scenes import TOYS, calls, clear_calls, study, table, wait_for

pytestmark = pytest.mark.usefixtures("toys")
SLOW = ["--plugin", TOYS, "--set", "above.pause_s=0.25", "--set", "report.cases=0"]
GATED = ["--set", "above.gated=true"]


@pytest.fixture
def start():
    with ExitStack() as stack:

        def process(module, *arguments, **options):
            command = [sys.executable, "-m", module, *map(str, arguments)]
            started = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(started.kill)
            return started

        yield process


@pytest.fixture
def undisturbed(cli):
    study(5)
    assert cli("run", "toy.toml", "--out", "serial", "--set", "report.cases=0").code == 0
    clear_calls()
    return numbers("serial")


def numbers(out):
    return table(f"{out}/metrics.csv"), scenes.stored("red4", "nearest/values", out).tolist()


def test_a_killed_run_resumes(start, cli, undisturbed):
    run = start("pacore", "run", "toy.toml", *SLOW)
    wait_for(lambda: len(calls("above")) >= 4)
    run.kill()
    run.wait()
    assert not scenes.published()
    assert cli("run", "toy.toml", *SLOW).code == 0
    assert len(calls("above")) <= 11
    assert numbers("results") == undisturbed
    assert not [path for path in Path("results/.pacore").iterdir() if path.is_dir()]


def test_two_runs_on_one_folder_leave_one_runs_results(start, undisturbed):
    runs = [
        start("pacore", "run", "toy.toml", *SLOW[:2], *inputs)
        for inputs in ([], ["--set", "above.level=0.6"])
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert numbers("results") == undisturbed


def test_local_workers_match_the_serial_run_and_share_the_cores(cli, undisturbed):
    Path("bad.npy").write_bytes(b"\x93NUMPY")
    Path("cases.csv").write_text(Path("cases.csv").read_text() + "bad.npy,red,P0\n")
    finished = cli("run", "toy.toml", "--workers", 2, *SLOW)
    assert (finished.code, "bad.npy" in finished.err) == (1, True)
    assert numbers("results") == undisturbed
    assert str(os.getpid()) not in {pid for pid, _ in calls("above")}
    assert {threads for _, threads in calls("above")} == {str(max(1, available_cores() // 2))}


def test_late_workers_share_the_cores_and_a_killed_one_costs_time_only(start, undisturbed, workdir):
    quiet = {"stderr": subprocess.DEVNULL, "cwd": workdir / "serial"}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    contact = workdir / "scheduler.json"
    start("dask", "scheduler", "--port", 0, "--scheduler-file", contact, *local, **quiet)
    wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    options = ["--nthreads", 1, "--no-nanny", *local]
    first = start("dask", "worker", address, *options, **quiet)
    run = start("pacore", "run", "toy.toml", "--scheduler", address, *SLOW, *GATED)
    wait_for(lambda: calls("above"))
    late = start("dask", "worker", address, *options, **quiet)
    wait_for(lambda: str(late.pid) in dict(calls("above")))
    assert dict(calls("above"))[str(late.pid)] == str(max(1, available_cores() // 2))
    first.kill()
    Path("gate").touch()
    assert run.wait() == 0
    assert numbers("results") == undisturbed


def test_a_scan_that_kills_its_workers_fails_alone(cli, undisturbed, monkeypatch):
    monkeypatch.setattr("pacore.engine.cluster._batch_size", lambda *_: 2)
    np.save("fatal.npy", scenes.cube("red") - 1e7)
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}):
        finished = cli("apply", "serial/model.npz", "fatal.npy", "red0.npy", "--workers", 2)
    assert finished.code == 1 and "case fatal: each worker that took it died" in finished.err
    assert scenes.table("results/cases.csv")[1]["predicted"] == "red"


def test_a_script_needs_no_main_guard(undisturbed):
    Path("script.py").write_text(
        "import pacore\nprint('once')\n"
        f"pacore.run('toy.toml', workers=2, plugins=[{str(TOYS)!r}], set={{'report.cases': 0}})"
    )
    finished = subprocess.run([sys.executable, "script.py"], capture_output=True, check=True)
    assert finished.stdout.split() == [b"once"]
    assert numbers("results") == undisturbed


def test_workers_share_the_slow_steps_between_two_that_learn(cli):
    study(3)
    Path("level.py").write_text(
        "import attrs, pacore\n@attrs.frozen\nclass Level(pacore.Preprocessor):\n"
        "    top: float = pacore.fitted()\n"
        "    def fit(self, examples):\n"
        "        return Level(top=max(float(e.inputs['image'].values.max()) for e in examples))\n"
        "    def __call__(self, image: pacore.Image) -> pacore.Image:\n"
        "        return attrs.evolve(image, values=image.values / self.top)\n"
    )
    Path("toy.toml").write_text(f"{scenes.DATA}[[step]]\nuse = 'level'{scenes.STEPS}")
    assert cli("run", "toy.toml", "--workers", 2, "--plugin", "level.py", *SLOW).code == 0
    assert len(calls("above")) == 6
    assert len(dict(calls("above"))) == 2
    assert all(row["predicted"] == row["label"] for row in table("results/cases.csv"))


def test_workers_give_a_benchmarks_choices_and_other_conditions(cli, no_report):
    study(6, condition=lambda row: "baseline" if row["patient"] < "P4" else "other")
    method = "[[method]]\npipeline = 'toy.toml'\n"
    sweep = "name = 'swept'\nsweep.'above.level' = [0.4, 0.5]\nchoose = true\n"
    Path("b.toml").write_text(f"{scenes.DATA}{scenes.EVALUATE}[followup]\n{method}{method}{sweep}")
    for workers in (1, 2):
        assert cli("bench", "b.toml", "--workers", workers, "--out", workers).code == 0
    for name in ("metrics.csv", "followup.csv", "cases.csv"):
        assert table(f"2/{name}") == table(f"1/{name}") != []
