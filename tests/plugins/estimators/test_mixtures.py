import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pacore import Estimates, Example, Features, InputError, create
from pacore_plugins.common.optics.absorption import absorption_per_cm

NAMES = ("710 nm, 1 MHz", "710 nm, 2 MHz", "870 nm, 1 MHz", "870 nm, 2 MHz")
DYE, BLOOD = np.array([[1.5, 1.2, 0.05, 0.04], [3.6, 2.0, 5.3, 3.0]])
BOTH = ("atlas-mixture", "calibrated-mixture")


def features(values):
    return Features(values=values, names=NAMES)


def truth(level, rows):
    return Estimates(values=np.full((rows, 1), level), names=["value"])


def example(values, level, group=0):
    return Example(
        inputs={"features": features(values)}, truth=truth(level, len(values)), group=str(group)
    )


def spectra(level, random, drift=0.0, noise=0.003, rows=30):
    """Pressures that add, in dB below their peak. `drift` changes the blood at 710 nm."""
    amplitudes = level * DYE + (1 - level) * BLOOD * np.exp([drift, drift, 0, 0])
    amplitudes = amplitudes * random.lognormal(0, noise, (rows, 4))
    return 20 * np.log10(amplitudes / amplitudes.max(axis=1, keepdims=True))


def trials(levels, count=3, seed=0, drift=0.0, **options):
    random = np.random.default_rng(seed)
    return [
        example(spectra(level, random, shift, **options), level, trial)
        for trial, shift in enumerate(random.normal(0, drift, count))
        for level in levels
    ]


def score(metric, model, examples):
    return np.mean([create(metric)(model(**each.inputs), each.truth) for each in examples])


@given(st.floats(-0.5, 1.5))
def test_the_atlas_is_exact_for_features_that_mix_linearly(level):
    model = create("atlas-mixture").fit([example(DYE[None], 1), example(BLOOD[None], 0)])
    mixed = level * DYE + (1 - level) * BLOOD
    assert model(features(mixed[None])).values == pytest.approx(np.clip(level, 0, 1), abs=1e-6)


def test_the_atlas_takes_the_median_over_pairs():
    ones = np.outer([1, 1, 1, 1, 10], np.ones(4))
    model = create("atlas-mixture").fit([example(ones, 1), example(np.zeros((1, 4)), 0)])
    assert model(features(np.full((700, 4), 0.5))).values == pytest.approx(0.5)


def test_the_atlas_ignores_mixed_training_rows():
    everything = trials([0, 0.5, 1])
    pure = [each for each in everything if each.truth.values[0, 0] != 0.5]
    first, second = (create("atlas-mixture").fit(each) for each in (everything, pure))
    probe = everything[1].inputs["features"]
    assert np.array_equal(first(probe).values, second(probe).values)


@pytest.mark.parametrize(("levels", "missing"), [([0, 0.5], "1"), ([0.2, 0.5], "0 or 1")])
def test_the_atlas_names_the_pure_sample_that_it_lacks(levels, missing):
    with pytest.raises(InputError, match=rf"`value` {missing}\."):
        create("atlas-mixture").fit(trials(levels))


def test_the_atlas_refuses_identical_samples():
    with pytest.raises(InputError, match="look the same"):
        create("atlas-mixture").fit([example(DYE[None], 1), example(DYE[None], 0)])


@pytest.mark.parametrize(("levels", "bound"), [([0, 0.5, 1], 0.1), (np.arange(6) / 5, 0.04)])
def test_calibration_finds_unseen_levels_where_the_atlas_cannot(levels, bound):
    unseen = trials([0.1, 0.3, 0.7, 0.9], seed=1)
    atlas, calibrated = (score("mae", create(name).fit(trials(levels)), unseen) for name in BOTH)
    assert calibrated < bound
    assert atlas > 0.25


def test_features_that_are_not_in_db_and_values_that_are_not_fractions():
    def scan(micromolar):
        return example(np.tile(BLOOD + micromolar * DYE, (5, 1)), micromolar, micromolar % 20)

    model = create("calibrated-mixture").fit([scan(level) for level in range(10, 70, 10)])
    found = model(**scan(35).inputs)
    assert found.names == ("value",)
    assert found.values == pytest.approx(35, abs=0.5)


@pytest.mark.parametrize("coverage", [0.7, 0.9])
def test_intervals_cover_held_out_trials_as_promised(coverage):
    # Trials differ far more than pixels do, so an interval from the pixels' scatter would fail.
    levels, options = np.arange(11) / 10, {"drift": 0.1, "noise": 0.01, "rows": 8}
    held_out = trials(levels, 30, seed=99, **options)
    models = [
        create("calibrated-mixture", coverage=coverage).fit(trials(levels, 15, seed, **options))
        for seed in range(5)
    ]
    covered = np.mean([score("interval-coverage", model, held_out) for model in models])
    assert covered == pytest.approx(coverage, abs=0.06)


def test_intervals_hold_the_estimate_and_are_narrow_where_the_dye_dominates():
    model = create("calibrated-mixture").fit(trials(np.arange(11) / 10, 6, drift=0.1))
    weak, strong = (model(**each.inputs) for each in trials([0.3, 0.9], 1))
    assert (np.diff([0 * weak.low, weak.low, weak.values, weak.high], axis=0) >= 0).all()
    assert (strong.high - strong.low).mean() < (weak.high - weak.low).mean() / 1.5


def test_one_trial_is_enough_to_fit():
    with pytest.warns(UserWarning, match="one group"):
        model = create("calibrated-mixture").fit(trials(np.arange(6) / 5, count=1))
    assert score("mae", model, trials([0.3, 0.7], seed=1)) < 0.04


def test_two_levels_stop_and_name_the_other_recipe():
    with pytest.raises(InputError, match=r"only 0 and 1\..*mixture-paper"):
        create("calibrated-mixture").fit(trials([0, 1]))


@pytest.fixture(scope="module", params=BOTH)
def model(request):
    return create(request.param).fit(trials([0, 0.5, 1]))


def test_blank_rows_stay_unanswered_and_no_rows_give_none(model):
    values = spectra(0.5, np.random.default_rng(0), rows=3)
    values[0, 1], values[2, 0] = np.nan, -np.inf
    before = values.copy()
    assert np.isnan(model(features(values)).values[:, 0]).tolist() == [True, False, True]
    assert np.array_equal(values, before, equal_nan=True)
    assert model(features(values[:0])).values.shape == (0, 1)


def test_other_wavelengths_are_refused(model):
    other = Features(values=np.zeros((1, 4)), names=[name.replace("87", "85") for name in NAMES])
    with pytest.raises(InputError, match=r"870 nm.*850 nm"):
        model(other)


def test_a_damaged_model_is_refused(model):
    name = "slopes" if hasattr(model, "slopes") else "margins"
    with pytest.raises(InputError, match="damaged"):
        attrs.evolve(model, **{name: getattr(model, name)[1:]})


@pytest.mark.parametrize("name", BOTH)
def test_it_must_learn_first(name):
    with pytest.raises(InputError, match="learn first"):
        create(name)(features(DYE[None]))


THREE_NM = np.array([690.0, 760, 870])


def dyed(level, so2, random, base=None, jitter=0.02):
    """One sample at three wavelengths and two frequencies, with each pulse's error in energy."""
    hb, hbo2, dye = absorption_per_cm(["Hb", "HbO2", "methylene blue"], THREE_NM)
    base = hb + so2 * (hbo2 - hb) if base is None else base
    amplitudes = (level * dye + (1 - level) * base + 0.02) * random.lognormal(0, jitter, 3)
    values = np.outer(amplitudes, [1, 0.6]).ravel() * random.lognormal(0, 0.003, (10, 6))
    names = [f"{nm:g} nm, {mhz} MHz" for nm in THREE_NM for mhz in (1, 2)]
    return Features(values=20 * np.log10(values / values.max(axis=1, keepdims=True)), names=names)


def fitted_on(levels, random, **keys):
    return create("calibrated-mixture").fit(
        Example(
            inputs={"features": dyed(level, so2, random, **keys)},
            truth=truth(level, 10),
            group=str(so2),
        )
        for so2 in (0.6, 0.7, 0.8)
        for level in levels
    )


@pytest.mark.parametrize("levels", [[0, 0.3, 0.6, 1], [0, 0.2, 0.4, 0.6]])
def test_three_wavelengths_tell_dye_from_a_saturation_that_training_lacked(levels):
    random = np.random.default_rng(0)
    model = fitted_on(levels, random)
    for level in (0, 0.3, 0.5, max(levels)):
        found = [model(dyed(level, so2, random)).values.mean() for so2 in np.linspace(0.2, 1, 9)]
        assert np.abs(np.array(found) - level).mean() < 0.04


def test_another_material_is_not_taken_for_blood():
    random, ink = np.random.default_rng(0), np.array([1.0, 6, 1])
    model = fitted_on([0, 0.25, 0.5, 0.75, 1], random, base=ink)
    assert model.unmixing is None
    assert model(dyed(0.4, 0, random, ink)).values.mean() == pytest.approx(0.4, abs=0.05)
