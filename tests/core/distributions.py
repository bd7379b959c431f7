"""Distributions that are installed for one test."""

import sys
import textwrap
import tomllib

import pytest

from pacore.plugin import registry


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """`install(name, entry_points, source)` puts a one-module distribution on the path."""
    modules = []

    def install(name, entry_points, source):
        folder, module = tmp_path_factory.mktemp("site"), name.replace("-", "_")
        (folder / f"{module}.py").write_text(textwrap.dedent(source), encoding="utf-8")
        info = folder / f"{module}-1.2.dist-info"
        info.mkdir()
        lines = [
            line
            for group, entries in entry_points.items()
            for line in (f"[{group}]", *(f"{key} = {target}" for key, target in entries.items()))
        ]
        (info / "entry_points.txt").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(folder)
        modules.append(module)
        registry._installed.cache_clear()

    yield install
    for module in modules:
        sys.modules.pop(module, None)
    registry._installed.cache_clear()


@pytest.fixture
def install_folder(install):
    """Installs a package's one module under the entry points of its pyproject.toml."""

    def install_folder(folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
        source = (folder / f"{project['name'].replace('-', '_')}.py").read_text("utf-8")
        install(project["name"], project["entry-points"], source)

    return install_folder
