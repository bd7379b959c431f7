from pathlib import Path

import numpy as np
import pytest
from scipy.stats import entropy

import pacore
from pacore.testing import checks
from pacore_sid import Sid


def table(values):
    return pacore.Features(values=np.array(values, float), names=["blue", "green", "red"])


@pytest.fixture
def model():
    truth = pacore.Labels(values=[1, 2], classes=["blood", "fat"])
    example = pacore.Example(inputs={"features": table([[1, 2, 7], [3, 4, 3]])}, truth=truth)
    return Sid().fit([example])


@pytest.mark.parametrize("check", checks("sid"), ids=str)
def test_contract(check):
    check()


def test_the_score_is_minus_the_symmetric_kullback_leibler_divergence(model):
    pixel, blood = [20, 30, 50], [1, 2, 7]
    divergence = entropy(pixel, blood) + entropy(blood, pixel)
    assert model(table([pixel])).scores[0, 0] == pytest.approx(-divergence)


def test_brightness_does_not_matter_and_darkness_has_no_class(model):
    assert model(table([[100, 200, 700], [0.3, 0.4, 0.3], [0, 0, 0]])).values.tolist() == [1, 2, 0]


def test_the_report_shows_what_it_learned(tmp_path):
    result = pacore.bench(Path(__file__).parents[1] / "benchmark.toml", out=tmp_path)
    assert not result.failures
    assert "What sid learned" in (tmp_path / "report.html").read_text(encoding="utf-8")
