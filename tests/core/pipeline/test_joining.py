"""Several extractors feed one step."""

from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore import InputError

PLUGINS = '''
import attrs
import numpy as np
import pacore

@attrs.frozen(kw_only=True)
class Corner(pacore.FeatureExtractor):
    """One pixel's value in each frame."""

    x: int = 0

    def __call__(self, image: pacore.Image) -> pacore.Features:
        return pacore.Features(values=image.values[:, 0, 0, self.x, None], names=["value"])
'''
LEFT, RIGHT = "{ name = 'left', use = 'corner' }", "{ name = 'right', use = 'corner', x = 1 }"
CORNERS = [(0, 0), (0, 1), (1, 0), (1, 1)]

pytestmark = pytest.mark.usefixtures("workdir", "no_report")


def scan(*values):
    return pacore.Image(values=np.reshape(values, (-1, 1, 1, 2)).astype(float))


def train(*steps, **changes):
    """Four classes, which only both pixels together tell apart."""
    Path("mine.py").write_text(PLUGINS)
    Path("p.toml").write_text(f"step = [{', '.join(steps)}]")
    for index, corner in enumerate(CORNERS):
        noise = np.random.default_rng(index).normal(0, 0.01, (6, 1, 2))
        np.save(f"{index}.npy", corner + noise)
    Path("cases.csv").write_text("file,label\n" + "".join(f"{k}.npy,c{k}\n" for k in range(4)))
    changes |= {"data.axes": ["frame", "z", "x"]}
    return pacore.run("p.toml", "cases.csv", out="out", set=changes, plugins=["mine.py"])


@pytest.mark.parametrize(
    "rest",
    [
        ["{ use = 'lda' }"],
        ["{ use = 'standardize' }", "{ use = 'lda' }"],
        ["{ use = 'corner' }", "{ use = 'lda', inputs.features = ['left', 'right'] }"],
    ],
)
def test_a_saved_classifier_sees_both_and_both_are_tested_for_the_unknown(rest):
    train(LEFT, RIGHT, *rest)
    model = pacore.load("out/model.npz")
    assert model.pipeline.step("lda").learned_on == ("left value", "right value")
    with pytest.warns(UserWarning, match="unlike"):
        labels = model(scan(*CORNERS, (0, np.nan), (0, 99)))["lda"]
    assert labels.values.tolist() == [1, 2, 3, 4, 0, 0]


def test_the_cache_tells_a_change_in_either_part():
    train(LEFT, RIGHT, "{ use = 'lda' }")
    model = train(LEFT, RIGHT, "{ use = 'lda' }", **{"right.x": 0}).model
    assert len(set(model(scan(*CORNERS))["lda"].values)) == 2


def test_rows_of_pixels_do_not_join_rows_of_frames():
    with pytest.raises(InputError, match=r"'left' \(6 rows\) and of 'pixel-spectra' \(12 rows\)"):
        train(LEFT, "{ use = 'pixel-spectra' }", "{ use = 'lda' }")


def test_only_features_can_be_listed():
    with pytest.raises(InputError, match="all must give Features"):
        train(LEFT, "{ use = 'lda', inputs.features = ['left', 'data'] }")


def test_another_plugin_takes_a_step_without_the_old_ones_parameters():
    result = train(LEFT, RIGHT, "{ use = 'lda', shrinkage = 0.5 }", **{"lda.use": "pls-da"})
    assert result.model(scan(*CORNERS))["pls-da"].values.tolist() == [1, 2, 3, 4]
