"""A method gains nothing by choosing its own pixels."""

import tomllib

import attrs
import numpy as np
import pytest

import pacore
from pacore import Labels
from pacore.evaluation.choosing import Rehearsal, best_settings
from pacore.evaluation.pixels import PixelSample
from pacore.pipeline.settings import Evaluate
from tests.core import scenes
from tests.core.benchmark.test_bench import bench
from tests.core.scenes import SPECTRA, study

pytestmark = pytest.mark.usefixtures("toys", "no_report")

DICE = f"{scenes.DATA}[evaluate]\nmetrics = ['dice']"
WIDE, TIGHT = "name = 'wide'\nset.above.level = 0.3", "name = 'tight'\nset.above.level = 0.8"


def rimmed(patients=4):
    """Scans with a bright core of 6 pixels, and a dim rim of 4 that looks like the other class."""
    rows = study(patients)
    for row in rows:
        values = np.load(row["file"])
        other = SPECTRA["blue" if row["label"] == "red" else "red"]
        values[:, 4, :4] += 0.7 * np.reshape(other, (3, 1))
        np.save(row["file"], values)
    return rows


def test_one_classifier_ties_with_itself_on_a_tighter_mask():
    rimmed()
    result = bench(TIGHT, WIDE)
    tight, wide = result.methods
    assert (tight.score("accuracy").value, wide.score("accuracy").value) == (1, 0.6)
    assert (tight.score("mask-pixels").value, wide.score("mask-pixels").value) == (48, 80)
    assert wide.score("mask-coverage").value == 10 / 48
    (pair,) = result.comparisons
    assert (pair.first, pair.difference, pair.p, pair.level, pair.n) == ("wide", 0, 1, "pixel", 48)
    assert result.leaderboard == [wide, tight]


def test_a_target_that_the_tighter_mask_misses_counts_against_it():
    rimmed()
    np.save("red0.npy", scenes.cube("red", seed=99) * 0.7)
    result = bench(TIGHT, WIDE)
    assert result.methods[0].score("accuracy").value > result.methods[1].score("accuracy").value
    (pair,) = result.comparisons
    assert (pair.first, pair.difference, pair.n) == ("wide", pytest.approx(1 / 8), 48)


def test_the_leaderboard_follows_the_shared_pixels_and_a_sweep_enters_as_chosen():
    rimmed()
    np.save("red0.npy", np.load("red0.npy") * np.where(np.arange(8) == 4, 3, 1))
    picky = "name = 'picky'\nset.above.level = 0.8\nsweep.nearest.limit = [0.6, 0.7]\nchoose = true"
    peeking = "name = 'long'\nsweep.above.level = [0.3, 0.4, 0.5, 0.7, 0.75, 0.8]"
    result = bench(picky, peeking, WIDE, set={"nearest.answer_unknown": True})
    wide, chosen, peeked = result.leaderboard
    assert (wide.label, chosen.label, peeked.method) == ("wide", "picky (chosen)", "long")
    assert wide.score("accuracy").value < chosen.score("accuracy").value
    (pair,) = result.comparisons
    assert (pair.second, pair.difference) == ("picky (chosen)", pytest.approx(2 / 48))


def test_masks_on_other_pixels_are_compared_by_case():
    rimmed()
    head = scenes.DATA.replace("pixel_mm = 1", "") + scenes.EVALUATE
    methods = (f"{WIDE}\nset.data.pixel_mm = 1", f"{TIGHT}\nset.data.pixel_mm = 1.37")
    (pair,) = bench(*methods, head=head).comparisons
    assert (pair.level, pair.n, pair.difference) == ("case", 8, 0)


def test_thinned_pixels_keep_their_shares_and_are_the_same_for_every_method(monkeypatch):
    monkeypatch.setattr("pacore.evaluation.pixels.MAX_PIXELS", 5000)
    for row in rimmed(2):
        np.save(row["file"], np.load(row["file"]).repeat(30, axis=1).repeat(30, axis=2))
    result = bench(TIGHT, WIDE)
    accuracy = result.methods[1].score("accuracy")
    assert 2000 < accuracy.n <= 5000
    assert accuracy.value == pytest.approx(0.6, abs=0.03)
    assert result.methods[1].score("mask-pixels").value == 4 * 10 * 900
    (pair,) = result.comparisons
    assert (pair.difference, pair.n) == (0, pytest.approx(accuracy.value * accuracy.n))


def test_repeats_deal_other_folds_and_count_each_case_once():
    rimmed(7)
    once, seeded, thrice = (
        bench(WIDE, TIGHT, out=f"{n}", set={"evaluate": {"folds": 2, **keys}})
        for n, keys in enumerate([{}, {"seed": 1}, {"repeats": 3}])
    )
    tests = [
        [[c.id for c in f.test] for f, _ in r.methods[0].folds] for r in (once, seeded, thrice)
    ]
    assert tests[0] != tests[1]
    assert tests[2][:4] == tests[0] + tests[1]
    assert str(thrice.methods[0].scores) == str(once.methods[0].scores)
    assert thrice.table("cases")["repeat"].tolist() == [1, 2, 3] * 28


def test_a_result_shows_itself_and_its_tables():
    rimmed(2)
    result = bench(TIGHT, WIDE.replace("wide", "=<b>"))
    assert set(result.table("metrics").method) == {"tight", "=<b>"}
    assert "led by =<b>; test accuracy 0.600" in repr(result)
    assert len(repr(result)) < 250 > len(repr(result.methods[0]))
    assert "=<b>" not in result._repr_html_()
    with pytest.raises(pacore.InputError, match="Did you mean 'cases'"):
        result.table("case")
    bench(TIGHT)
    with pytest.raises(pacore.InputError, match="a later run has replaced them"):
        result.table("metrics")


def test_healthy_scans_count_only_where_something_is_found_in_them():
    rows = study(2, truth=lambda row: f"true-{row['file']}")
    for number, row in enumerate(rows):
        np.save(row["truth"], (scenes.cube("red")[0] > 0.5) * np.uint8(number < 2))
    np.save(rows[3]["file"], scenes.cube("nothing"))
    result = pacore.bench(tomllib.loads(DICE) | {"step": [{"use": "above"}]})
    assert result.table("cases").dice.tolist() == pytest.approx([1, 1, 0, np.nan], nan_ok=True)
    assert result.methods[0].score("dice").value == pytest.approx(2 / 3)
    with pytest.raises(pacore.InputError, match="no class 'lesion'"):
        pacore.run(tomllib.loads(DICE + "\npositive = 'lesion'") | {"step": [{"use": "above"}]})


def test_a_segmenter_is_not_shown_its_truth():
    study(2, truth=lambda _: "true.npy", mask=lambda _: "true.npy")
    np.save("true.npy", scenes.cube("red")[0] > 0.5)
    with pytest.raises(pacore.InputError, match="its mask is the same as its truth"):
        pacore.bench(tomllib.loads(DICE) | {"step": [{"use": "threshold"}]})


def test_choose_gains_nothing_by_a_tight_mask():
    rimmed()
    *_, chosen = bench("sweep.above.level = [0.8, 0.3]\nchoose = true").methods
    assert set(chosen.choices) == {"above.level=0.3"}
    assert chosen.score("accuracy").value == 0.6


@pytest.mark.parametrize(("spoiled_groups", "winner"), [(0, 1), (1, 1), (5, 0)])
def test_a_tight_mask_is_chosen_only_for_a_clear_lead_on_the_shared_pixels(spoiled_groups, winner):
    evaluate, groups = Evaluate(metrics=("accuracy",)), np.arange(200) % 5

    def rehearsal(count, wrong):
        truth = Labels(values=np.ones(count, int), classes=["a", "b"])
        keys = np.arange(1, count + 1, dtype=np.uint64)
        predicted = attrs.evolve(truth, values=1 + (np.arange(count) < wrong))
        rows = PixelSample(
            predicted=predicted, truth=truth, groups=groups[:count], keys=keys, targets=0 * keys
        )
        return [Rehearsal.of(rows, count, evaluate)]

    settings = [rehearsal(100, 0), rehearsal(200, spoiled_groups), [Rehearsal()]]
    assert best_settings(settings, 0, evaluate, 3) == [winner, 1 - winner]
