import pytest

from pacore import registry
from tests.core.scenes import TOYS


@pytest.fixture
def toys(workdir, _forget_plugin_files):
    """The toy plugins, in an empty current folder."""
    registry.add_plugin_file(TOYS)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes longer than all the rest of a toy run."""
    monkeypatch.setattr(
        "pacore.report.page.write_report", lambda _result, path: path.write_text("")
    )
