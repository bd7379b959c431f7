from pathlib import Path

import pytest

import pacore
from pacore import InputError
from tests.core import scenes
from tests.core.scenes import published, study

pytestmark = pytest.mark.usefixtures("toys", "no_report")


@pytest.fixture
def rows():
    rows = study(2)
    pacore.run("toy.toml")
    return rows


def test_a_new_run_replaces_all_of_the_last_and_nothing_else(rows):
    Path("results/cases/mine.h5").write_text("mine")
    Path("results/cases/red1.h5").write_text("annotated")
    scenes.write_manifest(rows[:2])
    pacore.run("toy.toml")
    names = {path.stem for path in Path("results/cases").iterdir()}
    assert names == {"mine", "red1", "red0", "blue0"}


def test_a_failed_run_leaves_earlier_results_whole(rows):
    before = published()
    with pytest.raises(InputError):
        pacore.run("toy.toml", set={"above.level": 5})
    assert published() == before


def test_the_users_own_file_is_never_overwritten(rows):
    manifest = Path("cases.csv").read_text()
    with pytest.raises(InputError, match=r"cases\.csv: is not pacore's"):
        pacore.run("toy.toml", out=".")
    assert Path("cases.csv").read_text() == manifest


def test_a_run_that_dies_while_publishing_is_not_taken_for_whole(rows, monkeypatch):
    replace = Path.replace

    def dying(source, target):
        if target.name == "metrics.csv":
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        with pytest.raises(KeyboardInterrupt):
            pacore.run("toy.toml", set={"above.level": 0.4})
    assert not Path("results/run.json").exists()
    assert not pacore.run("toy.toml").failures
