import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pacore
from tests.core import scenes
from tests.core.scenes import wait_for


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process there")
def test_a_watch_takes_whole_scans_survives_bad_ones_and_loses_nothing(toys, no_report):
    scenes.study(2)
    pacore.run("toy.toml", out="trained")
    Path("in").mkdir()
    np.save("in/early.npy", scenes.cube("blue"))
    command = [sys.executable, "-m", "pacore", "apply", "trained/model.npz", "--watch", "in"]
    with subprocess.Popen(
        [*command, "--plugin", scenes.TOYS], stderr=subprocess.PIPE, text=True
    ) as watch:
        try:
            wait_for(Path("results/latest.png").exists)
            picture, whole = Path("results/latest.png").read_bytes(), Path("red0.npy").read_bytes()
            Path("in/bad.npy").write_bytes(whole[:200])
            assert "bad.npy" in watch.stderr.readline()
            Path("in/slow.npy").write_bytes(whole[:500])
            Path("in/slow.npy").write_bytes(whole)
            wait_for(lambda: Path("results/latest.png").read_bytes() != picture)
            watch.send_signal(signal.SIGINT)
            assert watch.wait() == 1
        finally:
            watch.kill()
    predicted = {row["id"]: row["predicted"] for row in scenes.table("results/cases.csv")}
    assert predicted == {"early": "blue", "bad": "", "slow": "red"}
    assert scenes.stored("slow", "nearest/values").max() == 2
    assert "slow" in Path("results/report.html").read_text(encoding="utf-8")
