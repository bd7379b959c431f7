"""What is unlike all of a model's training rows gets no answer, whatever the model ends in."""

from pathlib import Path

import attrs
import numpy as np
import pytest

import pacore
from pacore import InputError
from tests.inputs.cubes import DATA, HALVES, METHODS, NM, answers, image, model, spectra

LEARNERS = [name for name in METHODS if pacore.create(name).learns]
ODD = np.resize([0.1, 0.9], len(NM))[:, None]
THIRD_PARTY = '''
import attrs
import attrs
import numpy as np
import pacore

@attrs.frozen(kw_only=True)
class Sign(pacore.Classifier):
    """It learns nothing itself, and takes no care of blanks."""

    def __call__(self, features: pacore.Features) -> pacore.Labels:
        values = 1 + (features.values[:, 0] > 0)
        return pacore.Labels(values=values, classes=("a", "b"), rows=features.rows)
'''


def with_odd_pixels():
    """Two rows of tissue, in which the first three pixels of the first are something else."""
    cube = spectra(HALVES)
    cube[:, 0, :3] = ODD
    return cube


def train(steps, truth=None, cube=None, **changes):
    np.save("cube.npy", spectra(np.repeat(HALVES, 4, axis=0)) if cube is None else cube)
    np.save("truth.npy", np.repeat(HALVES, 4, axis=0).astype("u1") + 1 if truth is None else truth)
    Path("cases.csv").write_text("file,truth\ncube.npy,truth.npy\n")
    Path("p.toml").write_text(f"step = [{{ use = 'pixel-spectra' }}, {steps}]")
    return pacore.run("p.toml", "cases.csv", out="out", set={"data": DATA} | changes)


@pytest.mark.parametrize("method", LEARNERS)
def test_another_material_and_background_get_no_answer(method):
    cube = with_odd_pixels()
    cube[:, 1, :2] *= [0.02, 1.9 / cube.mean()]
    unanswered = np.isnan(answers(method, image(cube)))
    assert np.argwhere(unanswered).tolist() == [[0, 0], [0, 1], [0, 2], [1, 0], [1, 1]]


@pytest.mark.parametrize("method", ["svm", "glm"])
def test_a_model_of_reflectance_answers_no_raw_counts(method):
    counts = (4000 * spectra(HALVES)).astype(np.uint16)
    with pytest.warns(UserWarning, match="24 pixels are much brighter or darker"):
        assert not model(method)(image(counts))[method].values.any()


def test_blank_pixels_are_not_counted_as_unknown():
    cube = with_odd_pixels()
    cube[0, 1, :5] = np.nan
    with pytest.warns(UserWarning, match="pixels") as notes:
        model("lda")(image(cube))
    assert [str(each.message)[:19] for each in notes][1:] == ["3 pixels are unlike"]


def test_spectral_angles_reject_just_what_the_plain_test_does():
    random, step = np.random.default_rng(0), model("sam").pipeline.step("sam")
    cube = spectra(random.uniform(size=(60, 60))) * random.lognormal(0, 0.3, (60, 60))
    cube[:, :9] *= random.lognormal(0, 0.2, cube[:, :9].shape)
    features = pacore.create("pixel-spectra")(image(cube))
    unlike = step.familiar.unlike(features) > 0
    assert 0.02 < unlike.mean() < 0.5
    assert np.array_equal(np.isnan(answers("sam", image(cube))).reshape(-1), unlike)


@pytest.mark.usefixtures("workdir", "no_report")
class TestPipelines:
    def test_a_third_partys_classifier_is_guarded_against_what_pca_drops(self):
        Path("mine.py").write_text(THIRD_PARTY)
        pacore.plugin.registry.add_plugin_file(Path("mine.py"))
        train("{ use = 'pca', components = 1 }, { use = 'sign' }")
        with pytest.warns(UserWarning, match="3 pixels are unlike.*sign.answer_unknown = true"):
            labels = pacore.load("out/model.npz")(image(with_odd_pixels()))["sign"]
        assert np.flatnonzero(labels.values == 0).tolist() == [0, 1, 2]

    def test_what_a_training_scan_shows_unmarked_stays_unknown(self):
        shares = np.repeat(HALVES, 4, axis=0)
        cube, truth = spectra(shares), shares.astype("u1") + 1
        cube[:, :, :4], truth[:, :4] = ODD[..., None], 0
        result = train("{ use = 'lda' }", truth, cube)
        assert any("32 pixels are unlike" in note for note in result.notes)

    def test_one_key_turns_it_off_for_a_trained_model(self):
        train("{ use = 'lda' }")
        np.save("new.npy", with_odd_pixels())
        for off in (False, True):
            changes = {"lda.answer_unknown": off}
            result = pacore.apply("out/model.npz", "new.npy", out="new", set=changes, cache="cache")
            assert any("3 pixels are unlike" in note for note in result.notes) is not off

    def test_a_model_that_was_trained_without_it_cannot_turn_it_on(self):
        result = train("{ use = 'lda', answer_unknown = true }")
        assert result.model(image(with_odd_pixels()))["lda"].values.all()
        with pytest.raises(InputError, match="no test of unknown rows"):
            pacore.apply("out/model.npz", "cube.npy", out="new", set={"lda.answer_unknown": False})

    def test_bare_glass_is_no_tissue_and_new_specimens_are(self):
        data = {"use": "darkfield", "specimens": 3, "pixels": 32}
        trained = pacore.run("margins", out="out", set={"data": data, "osca.use": "sam"}).model
        for level in (0.02, 0.9):
            glass = np.random.default_rng(0).normal(level, level / 100, (1, 35, 8, 8))
            with pytest.warns(UserWarning, match="64 pixels are much brighter or darker"):
                found = trained(pacore.Image(values=glass, wavelengths_nm=range(480, 655, 5)))
            assert not found["sam"].values.any()
        for case in pacore.create("darkfield", pixels=32, seed=8, references=False)():
            references = {name: read() for name, read in case.companions.items()}
            assert trained(case.data(), **references)["sam"].values.all()

    def test_a_colour_bar_in_an_ovary_image_is_not_taken_for_a_lesion(self):
        data = {"use": "ovaries", "patients": 12, "images": 1, "malignant_share": 0.4}
        trained = pacore.run("ovary", out="out", set={"data": data}).model
        for case in pacore.create("ovaries", patients=2, images=1, seed=5)():
            scan, echo = case.data(), case.companions["ultrasound"]()
            assert trained(scan, ultrasound=echo)["svm"].values.all()
            values = scan.values.copy()
            values[..., 30:-30, -20:-5] = values.max()
            with pytest.warns(UserWarning, match="Some rows are unlike"):
                found = trained(attrs.evolve(scan, values=values), ultrasound=echo)
            assert not found["svm"].values.any()
