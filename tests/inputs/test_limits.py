"""The limits of docs/data.md, and places where nothing can be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pacore
import pacore_plugins
from pacore import InputError
from pacore.reading.truth import read_truth
from tests.core.scenes import stored, table
from tests.inputs.cubes import DATA, HALVES, model, spectra

pytestmark = pytest.mark.usefixtures("workdir", "no_report")


@pytest.mark.parametrize("arguments", [["image", "big.csv"], ["image", "big.xlsx"], ["big.toml"]])
def test_a_table_or_toml_file_holds_up_to_64_mb(arguments):
    with Path(arguments[-1]).open("wb") as file:
        file.truncate(65_000_000)
    with pytest.raises(InputError, match=rf"{arguments[-1]}: holds 65 MB.*64 MB"):
        pacore.run(*arguments)


def test_a_label_image_holds_up_to_255_classes():
    numbers = np.arange(256).reshape(16, 16)
    np.save("most.npy", 3 * numbers)
    np.testing.assert_array_equal(read_truth(Path("most.npy")).picture, numbers)
    np.save("more.npy", numbers + 1)
    with pytest.raises(InputError, match=r"more\.npy.*up to 255.*has 256"):
        read_truth(Path("more.npy"))


@pytest.mark.parametrize(
    ("samples", "grid"),
    [(3_000_000, {"shape": [8, 8]}), (200_000, {})],
    ids=["a frame", "the default grid"],
)
def test_more_than_the_machines_memory_is_refused(monkeypatch, samples, grid):
    monkeypatch.setattr("pacore.base.checks.machine_memory_bytes", lambda: 100_000_000)
    np.lib.format.open_memmap("scan.npy", "w+", np.int16, (1, 32, samples))
    keys = {"axes": ["frame", "element", "time"], "sampling_rate_hz": 40e6, "pitch_mm": 0.3}
    with pytest.raises(InputError, match=r"needs 0\.2 GB of memory.*has 0\.1 GB"):
        pacore.run("image", "scan.npy", set={"data": keys, "grid": grid})


@pytest.mark.parametrize("shape", [(40, 20, 25), (1, 800, 25)], ids=["frames", "rows"])
def test_a_scan_that_is_larger_than_the_memory_is_streamed(monkeypatch, shape):
    model("lda").save("model.npz")
    shares = np.random.default_rng(0).integers(0, 2, shape)
    np.save("scan.npy", [spectra(frame) for frame in shares])
    monkeypatch.setattr("pacore.base.checks.machine_memory_bytes", lambda: 500_000)
    for name in ("_BLOCK_VALUES", "_STRIP_VALUES"):
        monkeypatch.setattr(f"pacore.engine.blocks.{name}", 20_000)
    assert Path("scan.npy").stat().st_size > 500_000
    pacore.apply("model.npz", "scan.npy", set={"data.axes": ["frame", *DATA["axes"]]})
    np.testing.assert_array_equal(stored("scan", "lda/values"), 1 + shares)


def test_it_runs_from_a_read_only_install_without_a_home(workdir):
    site = workdir / "programmes installés"
    for package in (pacore, pacore_plugins):
        source = Path(package.__file__).parent
        shutil.copytree(source, site / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions bind neither root nor Windows, so a file takes the place of each cache folder.
    for folder in [path for path in site.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    before = set(site.rglob("*"))
    np.save("a.npy", spectra(HALVES))
    Path("p.toml").write_text("step = [{ use = 'pixel-spectra' }, { use = 'nnls' }]")
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), os.devnull)
    environment = {key: os.environ[key] for key in os.environ.keys() - {"NUMBA_CACHE_DIR"}}
    script = (
        f"import pacore; pacore.run('p.toml', 'a.npy', set={{'data': {DATA}, 'report.cases': 0}})\n"
        f"import pacore_plugins; assert {str(site)!a} in pacore_plugins.__file__"
    )
    environment |= nowhere | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert table("results/cases.csv")[0]["predicted"] != "none"
    assert set(site.rglob("*")) == before
