import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.core import scenes

CHANNELS = ["--set", "data.sampling_rate_hz=4e7", "--set", "data.pitch_mm=0.3"]
AXES = ["--set", "data.axes=[time,element]"]


@pytest.fixture
def scan(workdir):
    np.save("scan.npy", np.random.default_rng(0).normal(size=(300, 16)))
    Path("cut.npy").write_bytes(Path("scan.npy").read_bytes()[:999])
    Path("broken.toml").write_text('[data]\nmanifest = "C:\\Users\\me.csv"')


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "imag", "scan.npy"], "Did you mean 'image'"),
        (["run", "image"], "nothing to analyse"),
        (["run", "image", "absent.npy"], "absent.npy: there is no such file"),
        (["run", "image", "scan.npy", *CHANNELS], "Set axes"),
        (["run", "image", "scan.npy", *AXES], "sampling_rate_hz"),
        (["run", "image", "cut.npy", *AXES, *CHANNELS], "cut.npy"),
        (["run", "image", "scan.npy", "--set", "das.f_numbr=1"], "Did you mean 'f_number'"),
        (["run", "image", "scan.npy", "--device", "gpu"], "unknown device"),
        (["run", "image", "scan.npy", *AXES, *CHANNELS, "--out", "scan.npy"], "cannot be written"),
        (["run", "image", "scan.npy", "--plugin", "absent.py"], "absent.py: there is no such"),
        (["run", "broken.toml"], "broken.toml: is not valid TOML"),
        (["run", "atlas-study"], "pacore bench"),
        (["bench", "image"], "nothing to analyse"),
        (["apply", "scan.npy", "scan.npy"], "not a whole pacore model"),
        (["inspect", "cut.npy"], "cut.npy"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(cli, scan, arguments, words):
    finished = cli(*arguments)
    assert finished.code == 2
    assert len(finished.err.splitlines()) == 1
    assert words in finished.err


def test_cuda_without_a_gpu_is_a_clear_error(cli, scan):
    from numba import cuda

    if cuda.is_available():
        pytest.skip("this machine has a GPU")
    finished = cli("run", "image", "scan.npy", *AXES, *CHANNELS, "--device", "cuda")
    assert (finished.code, "needs an NVIDIA GPU" in finished.err) == (2, True)


def test_a_run_says_what_it_assumed(cli, scan):
    finished = cli("run", "image", "scan.npy", *AXES, *CHANNELS)
    assert finished.code == 0
    for text in (
        finished.out,
        Path("results/report.html").read_text("utf-8"),
        scenes.record()["notes"][0],
    ):
        assert "1540 m/s was assumed" in text


def test_inspect_says_what_is_missing(cli, scan):
    bare = json.loads(cli("inspect", "scan.npy", "--json", *CHANNELS).out)
    assert (bare["shape"], bare["missing"]) == ([300, 16], ["axes"])
    known = json.loads(cli("inspect", "scan.npy", "--json", *AXES, *CHANNELS).out)
    assert (known["type"], known["shape"]) == ("ChannelData", [1, 1, 16, 300])
    assert (known["geometry"]["kind"], known["missing"]) == ("linear", ["sound_speed_m_s"])


def test_simulated_files_give_the_simulators_results(cli):
    small = {"trials": 1, "frames": 1}
    assert cli("simulate", "phantom", *(f"--set={key}={small[key]}" for key in small)).code == 0
    assert "simulated" in cli("run", "image", "simulated/cases.csv", "--out", "files").out
    assert (
        cli(
            "run", "image", "--set=data.use=phantom", *(f"--set=data.{k}={small[k]}" for k in small)
        ).code
        == 0
    )
    direct, from_files = (
        scenes.stored("trial-1", "envelope/values", out) for out in ("results", "files")
    )
    assert np.abs(from_files - direct).max() < 1e-4 * direct.max()


def test_help_imports_nothing_heavy():
    script = "import sys, pacore.cli.app; print(*{'numpy', 'attrs', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_it_runs_with_no_home_and_with_spaces_and_accents(scan):
    folder = Path("données d'été")
    folder.mkdir()
    Path("scan.npy").rename(folder / "coupe n°1.npy")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), os.devnull)
    command = [sys.executable, "-m", "pacore", "run", "image", folder / "*.npy", *AXES, *CHANNELS]
    subprocess.run([*command, "--out", folder / "résultats"], env=os.environ | nowhere, check=True)
    assert (folder / "résultats/cases/coupe n°1.h5").exists()


def test_view_says_how_to_install_the_viewer(cli, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _name: None)
    refused = cli("view", "scan.hdf5")
    assert (refused.code, "pip install ./contrib/pacore-napari" in refused.err) == (2, True)
