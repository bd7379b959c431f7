import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore.plugin import registry
from tests.core import distributions

install = distributions.install

SEGMENTER = '''
import attrs
from pacore import Image, Mask, Segmenter

@attrs.frozen(kw_only=True)
class MyMethod(Segmenter):
    """Bright pixels."""

    level: float = 0.5

    def __call__(self, image: Image) -> Mask:
        return Mask(values=image.values[:, 0] > self.level)
'''


def test_a_plugin_is_found_without_being_imported(install):
    install("lab-tools", {"pacore.segmenters": {"bright": "lab_tools:MyMethod"}}, SEGMENTER)
    entry = registry.find("bright")
    assert (entry.kind, entry.distribution, entry.version) == ("segmenter", "lab-tools", "1.2")
    assert "lab_tools" not in sys.modules
    assert pacore.create("bright", level=2).level == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("raise SystemExit(3)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        ("", "no attribute 'MyMethod'"),
        ("class MyMethod: pass", "derives from pacore.Segmenter"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_work(install, cli, source, cause):
    install("lab-tools", {"pacore.segmenters": {"bright": "lab_tools:MyMethod"}}, source)
    with pytest.raises(pacore.InputError, match=f"'bright' of lab-tools.*{cause}"):
        pacore.create("bright")
    listed = cli("plugins", "--json")
    problems = {each["name"]: each["problem"] for each in json.loads(listed.out)["plugins"]}
    assert listed.code == 0
    assert cause in problems["bright"]
    assert problems["threshold"] is None
    assert cli("plugins", "bright").code == cli("check", "bright").code == 2


def test_a_broken_reader_does_not_hide_files_from_the_others(install, workdir):
    install("lab-tools", {"pacore.readers": {"aaa": "lab_tools:Aaa"}}, "import absent_library")
    np.save("scan.npy", np.ones((3, 4)))
    with pytest.warns(UserWarning, match="'aaa' of lab-tools"):
        assert pacore.read("scan.npy", axes=["z", "x"]).values.shape == (1, 1, 3, 4)


@pytest.mark.parametrize("name", ["threshold", "das"], ids=["same kind", "another kind"])
def test_neither_of_two_namesakes_wins(install, cli, name):
    install("lab-tools", {"pacore.segmenters": {name: "lab_tools:MyMethod"}}, SEGMENTER)
    with pytest.raises(pacore.InputError, match=f"'lab-tools:{name}' or 'pacore:{name}'"):
        pacore.create(name)
    assert type(pacore.create(f"lab_tools:{name}")).__name__ == "MyMethod"
    assert type(pacore.create(f"pacore:{name}")).__name__ == name.capitalize()
    listed = cli("plugins")
    assert listed.code == 0
    assert " ".join(listed.out.split()).count(f"Several plugins are called {name!r}") == 2
    assert cli("check", f"lab-tools:{name}").code == 0


def test_a_wrong_name_or_kind_is_explained():
    with pytest.raises(pacore.InputError, match="Did you mean 'threshold'"):
        registry.find("treshold")
    with pytest.raises(pacore.InputError, match="is a beamformer, but this place takes a metric"):
        registry.find("das", "metric")


def test_a_file_offers_its_classes_under_hyphenated_names(cli, workdir):
    (workdir / "my_method.py").write_text(SEGMENTER)
    (workdir / "mask.toml").write_text('[data]\naxes = ["z", "x"]\n[[step]]\nuse = "my-method"')
    np.save("scan.npy", np.eye(3, 4))
    command = ("run", "mask.toml", "scan.npy", "--set", "report.cases=0")
    assert "unknown plugin 'my-method'" in cli(*command).err
    assert cli(*command, "--plugin", "my_method.py").code == 0
    outputs = pacore.load("results/model.npz")(pacore.Image(values=np.eye(2)[None, None]))
    assert outputs["my-method"].values.tolist() == [[[True, False], [False, True]]]


def test_an_edited_file_is_run_again(workdir):
    path = workdir / "my_method.py"
    for level in ("0.5", "0.7"):
        path.write_text(SEGMENTER.replace("0.5", level))
        registry.add_plugin_file(path)
        assert pacore.create("my-method").level == float(level)


def test_a_broken_file_is_named(cli, workdir):
    (workdir / "my_method.py").write_text("1 / 0")
    finished = cli("plugins", "--plugin", "my_method.py")
    assert finished.code == 2
    assert "my_method.py: cannot be imported (ZeroDivisionError" in finished.err
    assert "(my_method.py, line 1)" in finished.err


@pytest.mark.parametrize(
    "source",
    [
        SEGMENTER.replace("@attrs.frozen(kw_only=True)", ""),
        SEGMENTER.replace("MyMethod", "Base") + "class MyMethod(Base):\n    gain: float = 2",
    ],
)
def test_a_class_whose_fields_would_be_lost_is_refused(source, workdir):
    (workdir / "mine.py").write_text(source)
    registry.add_plugin_file("mine.py")
    with pytest.raises(pacore.InputError, match=r"with @attrs\.frozen"):
        pacore.create("my-method")


def test_a_new_default_without_an_annotation_is_refused(workdir):
    (workdir / "mine.py").write_text(SEGMENTER + "@attrs.frozen\nclass B(MyMethod): level = 0.9")
    with pytest.raises(pacore.InputError, match=r"Write `level: float = 0\.9`"):
        registry.add_plugin_file("mine.py")


def test_a_package_that_is_edited_and_reloaded_gives_its_new_answer(install, workdir, no_report):
    install("lab-tools", {"pacore.segmenters": {"bright": "lab_tools:MyMethod"}}, SEGMENTER)
    image = pacore.Image(values=np.eye(3, 4)[None, None])

    def marked():
        pacore.run({"step": [{"use": "bright"}]}, image)
        saved = pacore.open_results("results")
        return saved.read(saved.ids[0]).values.sum()

    assert marked() == 3
    Path(sys.modules["lab_tools"].__file__).write_text(SEGMENTER.replace(" > self", " <= self"))
    importlib.reload(sys.modules["lab_tools"])
    assert marked() == 9


def test_a_file_stands_in_for_its_installed_self_under_the_installed_name(install, workdir):
    source = SEGMENTER.replace("MyMethod", "Cnn1d")
    install("lab-tools", {"pacore.segmenters": {"cnn-1d": "lab_tools:Cnn1d"}}, source)
    (workdir / "lab_tools.py").write_text(source.replace("0.5", "0.7"))
    registry.add_plugin_file("lab_tools.py")
    assert pacore.create("cnn-1d").level == pacore.create("lab-tools:cnn1d").level == 0.7
