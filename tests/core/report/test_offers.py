"""Further sections and files come only to a pipeline that asks for them by name."""

import json
from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore import InputError
from pacore.base import state
from pacore.plugin import registry
from tests.core import scenes

OFFERS = '''
import pacore

@pacore.offer_sections("first")
def one(result):
    """Says one."""
    yield pacore.Section(title="Section one")

@pacore.offer_sections("second")
def two(result):
    yield pacore.Section(title="Section two")

@pacore.offer_files("count")
def count(result, folder):
    (folder / "count.txt").write_text(str(len(result.methods[0].cases)))
'''
QUIET = {"report.cases": 0}
MARGINS = {"library.csv", "areas.csv", "maps"}


@pytest.fixture
def study(toys):
    scenes.study(2)
    Path("offers.py").write_text(OFFERS)
    registry.add_plugin_file("offers.py")


def report(out="results"):
    return Path(out, "report.html").read_text("utf-8")


def names(out):
    return {path.name for path in Path(out).iterdir()}


def test_only_what_is_named_is_made_and_in_that_order(study):
    pacore.run("toy.toml", set=QUIET, out="plain")
    assert "Section one" not in report("plain")
    assert "count.txt" not in names("plain")
    asked = {"sections": ["second", "first"], "files": ["count"], "cases": 0}
    pacore.run("toy.toml", set={"report": asked})
    assert report().index("Section two") < report().index("Section one")
    assert Path("results/count.txt").read_text() == "4"


@pytest.mark.parametrize(
    ("key", "wrong", "meant"), [("sections", "frist", "first"), ("files", "counts", "count")]
)
def test_an_unknown_name_is_refused_before_any_work(study, key, wrong, meant):
    with pytest.raises(InputError, match=rf"toy.toml: \[report\].*Did you mean '{meant}'"):
        pacore.run("toy.toml", set={f"report.{key}": [wrong]})
    assert not scenes.calls("above")


def test_a_benchmark_takes_its_pipelines_sections_unless_it_names_its_own(study):
    Path("own.toml").write_text('[report]\nsections = ["first"]\n' + scenes.STEPS)
    Path("b.toml").write_text(scenes.DATA + scenes.EVALUATE + '[[method]]\npipeline = "own.toml"')
    assert pacore.bench("b.toml", set=QUIET).report.sections == ("first",)
    assert "Section one" in report()
    assert not pacore.bench("b.toml", set=QUIET | {"report.sections": []}).report.sections


def test_a_model_keeps_the_names_and_still_runs_where_they_are_not_offered(study, no_report):
    pacore.run("toy.toml", set={"report.files": ["count"]}, out="trained")
    pacore.apply("trained/model.npz", "red0.npy")
    assert Path("results/count.txt").read_text() == "1"
    Path("offers.py").write_text("")
    result = pacore.apply("trained/model.npz", "red0.npy", plugins=["offers.py"])
    assert [text for text in result.notes if "No installed plugin" in text and "count" in text]


def test_the_list_of_plugins_shows_the_names(study, cli):
    assert json.loads(cli("plugins", "--json").out)["sections"]["first"] == "Says one."


def test_a_plugin_alone_brings_no_files_but_says_how_to_get_them(workdir, no_report):
    scenes.study(2)
    steps = '[[step]]\nuse = "pixel-spectra"\n[[step]]\nuse = "sam"\n'
    Path("mine.toml").write_text(scenes.DATA + steps)
    (hint,) = (text for text in pacore.run("mine.toml").notes if "further files" in text)
    assert not MARGINS & names("results")

    line = hint.partition("add ")[2].partition(" to [report]")[0]
    Path("mine.toml").write_text(f"{scenes.DATA}{steps}[report]\n{line}")
    assert "further files" not in " ".join(pacore.run("mine.toml").notes)
    assert names("results") >= MARGINS


def test_an_older_model_of_a_recipe_writes_that_recipes_files(workdir, no_report):
    header, arrays = state.read_archive(Path(__file__).parents[2] / "stored/format-2/cube-sam.npz")
    with Path("old.npz").open("wb") as file:
        state.write_archive(file, header | {"name": "margins"}, arrays)
    np.save("cube.npy", np.ones((2, 4, 4)))
    data = {"axes": ["wavelength", "z", "x"], "wavelengths_nm": [710, 870]}
    result = pacore.apply("old.npz", "cube.npy", set={"data": data})
    assert names("results") >= MARGINS
    assert result.report.sections == ("tissue-maps",)


@pytest.mark.parametrize(("ring", "asked"), [(True, True), (False, True), (True, False)])
def test_a_recipe_is_recommended_for_the_arrays_that_it_declares(toys, no_report, ring, asked):
    Path("round.toml").write_text('[suits]\narrays = ["ring"]\n[[step]]\nuse = "das"')
    hook = "@pacore.hookimpl\ndef pacore_recipes(): return [pathlib.Path('round.toml')]"
    Path("lab.py").write_text(f"import pacore, pathlib\n{hook}")
    np.save("scan.npy", np.random.default_rng(0).normal(size=(16, 64)))
    data = {"axes": ["element", "time"], "sampling_rate_hz": 40e6}
    data |= {"ring_radius_mm": 1} if ring else {"pitch_mm": 0.3}
    Path("copy.toml").write_text('[[step]]\nuse = "bandpass"')
    changes = {"data": data, "report.recommend": asked}
    result = pacore.run("copy.toml", "scan.npy", set=changes, plugins=["lab.py"])
    assert ("pacore run round" in " ".join(result.notes)) == (ring and asked)
