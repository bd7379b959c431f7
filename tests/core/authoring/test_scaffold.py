import csv
import inspect
import runpy
import tomllib
from pathlib import Path

import pytest

from pacore.authoring.scaffold import copy_recipe, shapes, write_package
from pacore.base.errors import InputError
from pacore.pipeline import documents
from pacore.plugin.stages import KINDS
from tests.core import distributions

install, install_folder = distributions.install, distributions.install_folder


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


STARTS = [*KINDS, *(f"{kind} --shape {shape}" for kind in KINDS for shape in shapes(kind))]
#: These need PyTorch, and are tried by the tests of contrib/pacore-torch.
NETWORKS = ["classifier --shape network", "classifier --shape image"]


@pytest.mark.parametrize("start", [start for start in STARTS if start not in NETWORKS])
def test_a_new_package_passes_its_checks_and_its_benchmark(start, cli, install_folder, no_report):
    """.ci/plugins also installs each kind with a real installer."""
    assert cli("new", *start.split(), "my-method").code == 0
    install_folder(Path("my-method"))
    for name, test in runpy.run_path("my-method/test_pacore_my_method.py").items():
        if name.startswith("test_") and not inspect.signature(test).parameters:
            test()
    checked = cli("check", "my-method")
    assert checked.code == 0, checked.out
    benched = cli("bench", "my-method/benchmark.toml")
    assert benched.code == 0, benched.err
    with Path("results/metrics.csv").open(encoding="utf-8-sig") as file:
        scored = {row["method"] for row in csv.DictReader(file) if row["value"]}
    methods = tomllib.loads(Path("my-method/benchmark.toml").read_text("utf-8"))["method"]
    assert scored == {method["name"] for method in methods}


@pytest.mark.parametrize("kind", ["feature_extractor", "Feature-Extractors", "feature extractors"])
def test_a_kind_may_be_spelt_loosely(kind, tmp_path):
    project = tomllib.loads((write_package(kind, "a1", tmp_path) / "pyproject.toml").read_text())
    assert project["project"]["entry-points"] == {
        "pacore.feature_extractors": {"a1": "pacore_a1:A1"}
    }
    # Whoever holds that name on PyPI, it is not this project.
    assert "pacore" not in project["project"]["dependencies"]


def test_a_package_depends_on_what_it_imports(tmp_path):
    file = write_package("classifier", "a1", tmp_path, "network") / "pyproject.toml"
    assert tomllib.loads(file.read_text())["project"]["dependencies"] == ["attrs", "numpy", "torch"]


@pytest.mark.parametrize("name", ["labels", "none", "self"])
def test_a_class_never_hides_an_import_or_a_keyword(name, tmp_path):
    folder = write_package("classifier", name, tmp_path)
    assert f"{name.capitalize()}Plugin" in runpy.run_path(folder / f"pacore_{name}.py")


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("clasifier", "mine", "Did you mean 'classifier'"),
        ("metric", "das", "taken by pacore"),
        ("metric", "oximetry", "taken by a recipe"),
        ("metric", "data", "taken by a TOML table"),
        ("metric", "plugins", "taken by the module pacore_plugins"),
        *(("metric", name, "lower-case") for name in ("My_Method", "../x", "2d", "a-", "")),
    ],
)
def test_a_bad_kind_or_name_writes_nothing(kind, name, message, workdir):
    with pytest.raises(InputError, match=message):
        write_package(kind, name, None)
    assert files_in(workdir) == set()


def test_an_unknown_shape_is_answered_with_the_known(cli):
    assert "segmenter --shape learning" in cli("new", "metric", "a1", "--shape", "learning").err


def test_nothing_is_overwritten(tmp_path):
    for name in ("README.md", "image.toml"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=r"README\.md: already exists"):
        write_package("metric", "mine", tmp_path)
    with pytest.raises(InputError, match=r"image\.toml: already exists"):
        copy_recipe("image", tmp_path)
    with pytest.raises(InputError, match="cannot be written"):
        copy_recipe("image", tmp_path / "README.md")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


@pytest.mark.parametrize(
    ("out", "written"), [(None, "image.toml"), ("a/b", "a/b/image.toml"), ("a/b.toml", "a/b.toml")]
)
def test_a_recipe_is_copied_to_a_folder_or_a_file(out, written, workdir):
    assert copy_recipe("image", out and Path(out)) == Path(written)
    assert Path(written).read_bytes() == documents.recipes()["image"].read_bytes()


def test_a_recipe_brings_the_files_that_it_and_they_name(workdir):
    copy_recipe("mixture-study", Path("first.toml"))
    copy_recipe("mixture-study", Path("second.toml"))
    brought = {"mixture/unmixing.toml", "mixture/blood.csv"}
    assert files_in(workdir) == {"first.toml", "second.toml", *brought}
    Path("mixture/blood.csv").write_text("edited")
    with pytest.raises(InputError, match=r"blood\.csv: already exists"):
        copy_recipe("mixture-study", Path("third.toml"))


def test_an_unknown_recipe_is_corrected(cli):
    assert "Did you mean 'image'?" in cli("init", "imagee").err
