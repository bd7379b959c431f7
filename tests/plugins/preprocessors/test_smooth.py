from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import pacore
from pacore import Estimates, Features, InputError, Labels, Mask, Rows

RANDOM = np.random.default_rng(0)


def labels(picture, **more):
    rows = Rows(frames=len(picture), shape=picture.shape[1:])
    return Labels(values=picture.reshape(-1), classes=("a", "b", "c"), rows=rows, **more)


def test_without_a_guide_it_is_the_majority_of_the_answered_pixels_in_each_frame():
    picture = RANDOM.integers(0, 4, (2, 14, 17))
    votes = np.stack(
        [
            ndimage.convolve(1 * (picture == k), np.ones((1, 5, 5)), mode="constant")
            for k in (1, 2, 3)
        ]
    )
    found = pacore.create("smooth")(labels(picture))
    np.testing.assert_array_equal(found.values, ((votes.argmax(0) + 1) * (picture > 0)).reshape(-1))


def test_probabilities_are_averaged_but_margins_are_not():
    picture = np.array([[[1, 2, 1]]])
    sure = np.array([[0.55, 0.45, 0], [0, 1, 0], [0.55, 0.45, 0]])
    smooth = pacore.create("smooth")
    assert smooth(labels(picture, scores=sure)).values.tolist() == [2, 2, 2]
    assert smooth(labels(picture, scores=sure - 2)).values.tolist() == [1, 1, 1]


@pytest.mark.parametrize("noise", [0, 1])
def test_speckle_goes_and_a_thin_vessel_stays(noise):
    truth = np.ones((1, 30, 30), int)
    truth[:, :, 15] = 2
    speckled = np.where((RANDOM.random(truth.shape) < 0.1) & (truth == 1), 3, truth)
    answers = labels(speckled)
    values = 6.0 * truth.reshape(-1, 1) + RANDOM.normal(0, noise, (900, 8))
    guide = Features(values=values, names=list("abcdefgh"), rows=answers.rows)
    np.testing.assert_array_equal(pacore.create("smooth")(answers, guide).values, truth.reshape(-1))
    assert (pacore.create("smooth", keep_edges=False)(answers, guide).values == 1).all()


def test_estimates_are_averaged_within_their_mask_and_blanks_do_not_spread():
    mask = Mask(values=[[[1, 1, 1, 0, 1]]])
    values = np.array([[1], [3], [np.nan], [10]])
    given = Estimates(values=values, low=values - 1, high=values + 1, names=["so2"], rows=mask)
    found = pacore.create("smooth", size=3)(given)
    np.testing.assert_allclose(found.values[:, 0], [2, 2, np.nan, 10])
    np.testing.assert_allclose(found.high - found.low, 2 + 0 * values)


def test_mistakes_are_refused():
    with pytest.raises(InputError, match="odd number, such as 5"):
        pacore.create("smooth", size=4)
    other = Features(values=np.ones((2, 1)), names=["a"])
    with pytest.raises(InputError, match="4 pixels and the features 2"):
        pacore.create("smooth")(labels(np.ones((1, 2, 2), int)), other)


def test_an_operating_point_before_it_is_kept():
    cautious = labels(np.full((1, 3, 3), 2), scores=np.tile([0.8, 0.2, 0], (9, 1)))
    assert (pacore.create("smooth")(cautious).values == 2).all()


@pytest.mark.usefixtures("workdir", "no_report")
@pytest.mark.parametrize("masked", [False, True])
def test_a_large_cube_goes_in_strips_and_shows_no_seams(monkeypatch, masked):
    random = np.random.default_rng(0)
    truth = 1 + (np.arange(23)[:, None] > np.arange(12))
    np.save(
        "cube.npy", 2 + truth * np.reshape([0, 1, -0.5], (3, 1, 1)) + random.random((3, 23, 12)) * 2
    )
    np.save("truth.npy", truth)
    np.save("mask.npy", random.random(truth.shape) < 0.8)
    Path("cases.csv").write_text(f"file,truth,mask\ncube.npy,truth.npy,{'mask.npy' * masked}")
    steps = [{"use": "pixel-spectra"}, {"use": "lda"}, {"use": "smooth", "keep_edges": False}]
    data = {"axes": ["wavelength", "z", "x"], "pixel_mm": 0.1}
    result = pacore.run({"data": data, "step": steps}, "cases.csv")

    def mapped(name):
        blocks = result.every_block(result.methods[0], result.methods[0].cases[0])
        return [outputs[name].scores for outputs in blocks]

    (whole,) = mapped("smooth")
    monkeypatch.setattr("pacore.engine.blocks._STRIP_VALUES", 3 * 12 * 4)
    strips = mapped("smooth")
    assert len(strips) == 6
    np.testing.assert_allclose(np.concatenate(strips), whole, atol=1e-6)
    assert np.abs(np.concatenate(mapped("lda")) - whole).max() > 0.5
