import sys

import numpy as np
import pytest

import pacore
from pacore.plugin import hooks
from tests.core import distributions

install = distributions.install

HEALTHY = """
import pacore

@pacore.hookimpl
def pacore_report_sections(result):
    yield pacore.Section(title=f"More on {result.name}", text="<b>plain</b>")

@pacore.hookimpl
def pacore_write_files(folder):
    (folder / "extra.txt").write_text("extra")
"""
RAISING = "import pacore\n@pacore.hookimpl\ndef {}():\n    1 / 0\n"
ORDER = ["run_start", "case_start", "step_start", "step_end", "case_end"]
ORDER += ["write_files", "report_sections", "run_end"]


@pytest.fixture
def run(workdir):
    np.save("scan.npy", np.eye(3, 4))
    steps = '[data]\naxes = ["z", "x"]\n[report]\ncases = 0\n[[step]]\nuse = "threshold"'
    (workdir / "mask.toml").write_text(steps)
    return lambda: pacore.run("mask.toml", "scan.npy", out="out")


def add(install, name, source):
    install(name, {"pacore": {"hooks": name.replace("-", "_")}}, source)


def test_the_hooks_are_called_in_order(install, run):
    calls = (f"@pacore.hookimpl\ndef pacore_{name}(): seen.append({name!r})\n" for name in ORDER)
    add(install, "lab-log", "import pacore\nseen = []\n" + "".join(calls))
    run()
    assert sys.modules["lab_log"].seen == ORDER


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "absent_library"),
        (RAISING.format("pacore_run_ended"), "pacore_run_ended"),
        (RAISING.format("pacore_run_end").replace("()", "(outcome)"), "outcome"),
        *((RAISING.format(f"pacore_{name}"), "ZeroDivisionError") for name in ORDER),
    ],
    ids=["import", "misspelt", "argument", *ORDER],
)
def test_a_bad_hook_is_reported_and_the_rest_work(install, run, workdir, source, cause):
    add(install, "lab-bad", source)
    add(install, "lab-good", HEALTHY)
    result = run()
    assert not result.failures
    assert [text for text in result.notes if "lab-bad" in text and cause in text]
    report = (workdir / "out" / "report.html").read_text("utf-8")
    assert "More on mask" in report
    assert "<b>plain</b>" not in report
    assert (workdir / "out" / "extra.txt").read_text() == "extra"


def test_the_list_of_plugins_shows_a_misspelt_hook(install, cli):
    add(install, "lab-bad", RAISING.format("pacore_run_ended"))
    listed = cli("plugins")
    assert listed.code == 0
    assert "PROBLEM: The hooks of lab-bad:hooks are left out" in listed.out
    assert "oximetry" in listed.out


def test_an_observer_is_called_only_while_it_watches():
    names = []

    class Observer:
        @pacore.hookimpl
        def pacore_run_start(self, name):
            names.append(name)

    with hooks.watching(Observer()):
        hooks.call("pacore_run_start", name="inside")
    hooks.call("pacore_run_start", name="outside")
    assert names == ["inside"]
