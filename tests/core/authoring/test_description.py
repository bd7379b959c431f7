import json
from pathlib import Path

import pytest

from pacore.authoring import reference
from pacore.authoring.description import describe
from pacore.plugin import registry

SOURCE = '''
from typing import Literal
import attrs
from pacore import Array, Image, Mask, Segmenter, fitted

@attrs.frozen(kw_only=True)
class _Base(Segmenter):
    #: How fast,
    #: in two lines.
    speed_m_s: float = 1540.0
    #: How deep.
    depth_mm: float = 1.0

@attrs.frozen(kw_only=True)
class MyMethod(_Base):
    """Finds things.

    Author et al., 2020.
    """

    depth_mm: float = 2.0
    #: Which way.
    mode: Literal["up", "down"]
    # Not help.
    wait_s: tuple[float, ...] = attrs.field(factory=lambda: (1.0, 2.0))
    learned: Array | None = fitted()

    def __call__(self, image: Image, white: Image | None = None) -> Mask: ...
'''
BUILT_IN = [entry for entry in registry.entries() if entry.distribution == "pacore"]


@pytest.fixture
def show(cli, workdir):
    (workdir / "mine.py").write_text(SOURCE)
    return lambda *words: cli("plugins", *words, "--plugin", "mine.py")


def test_parameters_come_with_unit_default_and_inherited_help(show):
    found = json.loads(show("my-method", "--json").out)
    assert [tuple(each.values())[:-1] for each in found["parameters"]] == [
        ("speed_m_s", "a number", "m/s", False, 1540, "How fast, in two lines."),
        ("depth_mm", "a number", "mm", False, 2, "How deep."),
        ("mode", 'one of "up", "down"', "", True, None, "Which way."),
        ("wait_s", "a list, each a number", "s", False, [1, 2], ""),
    ]


def test_the_text_shows_the_call_the_reference_and_the_parameters(show):
    text = show("my-method").out
    assert "(image: Image, white: Image or none) -> Mask" in text
    assert "Author et al., 2020." in text
    assert "speed_m_s = 1540.0  (a number, in m/s)" in text
    assert "mode = required" in text


def test_the_list_has_plugins_by_kind_and_recipes(show):
    lines = [" ".join(line.split()) for line in show().out.splitlines()]
    place = lines.index("my-method mine Finds things.")
    assert lines.index("segmenters") < place < lines.index("feature-extractors")
    recipes = {each["name"]: each for each in json.loads(show("--json").out)["recipes"]}
    assert recipes["image"]["summary"].startswith("A clean picture")
    assert (recipes["image"]["command"], recipes["atlas-study"]["command"]) == ("run", "bench")


def test_a_recipe_is_shown_and_an_unknown_name_is_corrected(show):
    assert 'use = "unmix"' in show("oximetry").out
    assert json.loads(show("oximetry", "--json").out)["kind"] == "recipe"
    assert "pacore init atlas" in show("atlas").out
    assert "Did you mean 'oximetry'?" in show("oxymetry").err


@pytest.mark.parametrize("entry", BUILT_IN, ids=lambda entry: entry.name)
def test_every_built_in_plugin_and_parameter_has_help(entry):
    found = describe(entry)
    assert found.problem is None
    assert found.summary
    assert [each.name for each in found.parameters if not each.help] == []


def test_the_reference_is_current():
    written = (Path(__file__).parents[3] / "docs" / "reference.md").read_text("utf-8")
    assert written == reference.page(), "run `make reference`"
