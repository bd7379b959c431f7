"""Each package has its own tests, which .ci/plugins runs once it is installed."""

import ast
from pathlib import Path

import pytest

import pacore
from pacore.authoring.scaffold import write_package
from pacore.plugin.stages import KINDS

CONTRIB = Path(__file__).parents[2] / "contrib"


def names_from_pacore(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            match node:
                case ast.ImportFrom(module=module, names=names):
                    yield from (f"{module}.{each.name}" for each in names)
                case ast.Import(names=names):
                    yield from (each.name for each in names)
                case ast.Attribute(value=ast.Name(id="pacore"), attr=name):
                    yield f"pacore.{name}"


@pytest.mark.parametrize(
    "name", ["pacore-peers", "pacore-sid", "pacore-torch", "pacore-uff", *KINDS]
)
def test_it_uses_only_the_public_api(name, tmp_path):
    folder = write_package(name, "mine", tmp_path) if name in KINDS else CONTRIB / name
    used = [each.split(".") for each in names_from_pacore(folder)]
    ours = {parts[1] for parts in used if parts[0] == "pacore" and parts[1:]}
    assert ours
    assert ours <= set(pacore.__all__)
    assert "pacore_plugins" not in {parts[0] for parts in used}


def test_the_tutorial_quotes_the_example_as_it_is():
    page = (CONTRIB.parent / "docs" / "plugins.md").read_text("utf-8")
    source = (CONTRIB / "pacore-sid" / "pacore_sid.py").read_text("utf-8")
    for start in ("# sid.py\n", "@pacore.hookimpl\n"):
        assert page.split(start)[1].split("```")[0] in source


def test_the_tutorial_lists_every_export():
    exports = (
        (CONTRIB.parent / "docs" / "interface.md").read_text("utf-8").split("## What `pacore`")[1]
    )
    assert [name for name in pacore.__all__ if f"`{name}`" not in exports] == []
