"""What a map says of its case."""

from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore.evaluation.answers import consensus
from tests.core import scenes
from tests.core.scenes import SPECTRA, study

pytestmark = pytest.mark.usefixtures("toys", "no_report")

ANY = {"evaluate.levels": {"patient": "any"}}


def answer(picture, changes=ANY):
    """The row of cases.csv for a map of 0 (unknown), 1 (blue) and 2 (red, the positive class)."""
    study(2)
    steps = "[[step]]\nuse = 'values'\n[[step]]\nuse = 'nearest'\nlimit = 0.2\n"
    Path("toy.toml").write_text(scenes.DATA + scenes.EVALUATE + steps)
    spectra = np.array([(5, 5, 5), SPECTRA["blue"], SPECTRA["red"]])
    for number, label in enumerate(["blue0", "red0", "blue1", "red1"]):
        np.save(label, spectra[np.full((3, 3 + number), 1 + number % 2)].transpose(2, 0, 1))
    np.save("new.npy", spectra[picture].transpose(2, 0, 1))
    Path("new.csv").write_text("file,label,patient\nnew.npy,red,P9")
    result = pacore.apply(pacore.fit("toy.toml"), "new.csv", set=changes)
    return result.table("cases").iloc[0], result.methods[0]


def test_a_patch_of_the_positive_class_decides_under_any():
    picture = np.ones((20, 20), int)
    picture[:9] = 2
    row, method = answer(picture)
    assert (row.predicted, row.share_red, row.share_blue, row.share_none) == ("red", 0.45, 0.55, 0)
    assert method.score("sensitivity", level="patient").value == 1
    assert answer(picture, {})[0].predicted == "blue"


def test_stray_pixels_are_no_patch():
    picture = 1 + (np.random.default_rng(0).random((100, 100)) < 0.08)
    assert answer(picture)[0].predicted == "blue"
    assert answer(picture, ANY | {"evaluate.patch_pixels": 2})[0].predicted == "red"


@pytest.mark.parametrize(("length", "wanted"), [(15, "blue"), (16, "red")])
def test_a_patch_is_found_across_the_strips_of_a_large_cube(monkeypatch, length, wanted):
    monkeypatch.setattr("pacore.engine.blocks._STRIP_VALUES", 200)
    picture = np.ones((30, 20), int)
    picture[5 : 5 + length, 7] = 2
    assert answer(picture)[0].predicted == wanted


def test_a_map_that_is_nearly_all_none_is_none():
    picture = np.zeros((20, 20), int)
    picture[0, 0] = 1
    row, _ = answer(picture)
    assert (row.predicted, row.share_none) == ("none", pytest.approx(399 / 400))
    picture[:2] = 1
    assert answer(picture)[0].predicted == "blue"


def test_the_scores_decide_between_two_pictures_that_disagree():
    scores = np.array([[0.55, 0.45], [0.05, 0.95]])
    for order in ([0, 1], [1, 0]):
        two = pacore.Labels(values=[1, 2], classes=["a", "b"], scores=scores[order][:, order])
        assert consensus(two).values.tolist() == [order[1] + 1]
