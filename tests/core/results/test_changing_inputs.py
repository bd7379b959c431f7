"""Files that another program writes to while a run reads them."""

from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore.plugin import hooks
from tests.core import scenes

pytestmark = pytest.mark.usefixtures("toys", "no_report")


class _Meddler:
    """Writes over a file once, when the case `long` has had its first block."""

    def __init__(self, name, data):
        self.changes = {name: data}

    @pacore.hookimpl
    def pacore_step_end(self, case):
        if case.id == "long" and self.changes:
            name, data = self.changes.popitem()
            Path(name).write_bytes(data)


@pytest.mark.parametrize("change", ["replaced", "cut short"])
def test_a_scan_that_changes_fails_alone_and_leaves_nothing_in_the_cache(monkeypatch, change):
    monkeypatch.setattr("pacore.engine.blocks._BLOCK_VALUES", 1)
    scenes.study(1)
    pacore.run("toy.toml", out="trained")
    for name, label in (("other", "blue"), ("long", "red")):
        np.save(name, np.stack([scenes.cube(label, size=(64, 64))] * 4))
    np.save("short", np.load("other.npy")[:1])
    original = Path("long.npy").read_bytes()

    def apply():
        axes = {"data.axes": ["frame", "wavelength", "z", "x"]}
        return pacore.apply("trained/model.npz", "long.npy", "short.npy", set=axes).methods[0]

    newer = Path("other.npy").read_bytes() if change == "replaced" else b""
    with hooks.watching(_Meddler("long.npy", newer)):
        disturbed = apply()
    assert "was changed or removed during the run" in disturbed.failures["long"].message
    assert disturbed.predicted == {"short": "blue"}
    Path("long.npy").write_bytes(original)
    assert apply().predicted["long"] == "red"
    assert set(np.unique(scenes.stored("long", "nearest/values"))) == {0, 2}
