import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from pacore.cli.app import main
from pacore.plugin import registry
from tests.core.scenes import TOYS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public scans that lies beside the checkout, where there is one."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample scans are not here")
    return folder


@pytest.fixture(autouse=True)
def _forget_plugin_files(monkeypatch):
    monkeypatch.setattr(registry, "_from_files", {})
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(workdir, monkeypatch, capfd):
    """Runs `pacore ARGUMENTS` in this process, in an empty folder."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["pacore", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(code=stopped.value.code, out=out, err=err)

    return run


@pytest.fixture
def toys(workdir, _forget_plugin_files):
    """The toy plugins, in an empty current folder."""
    registry.add_plugin_file(TOYS)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than all the rest of a toy run."""
    monkeypatch.setattr(
        "pacore.output.page.write_report", lambda _result, path: path.write_text("")
    )
