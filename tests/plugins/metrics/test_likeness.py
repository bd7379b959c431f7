from pathlib import Path

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import pacore
from pacore import Image, InputError, create

NAMES = ("correlation", "psnr", "ssim")
Z, X = np.mgrid[:40, :50]
TRUE = 0.2 + (np.hypot(Z - 15, X - 20) < 8) + 0.5 * (np.hypot(Z - 30, X - 38) < 5)
NOISY = TRUE + np.random.default_rng(0).normal(0, 0.1, TRUE.shape)


def score(name, picture, true=TRUE, kinds=("raw", "raw"), **parameters):
    pair = (
        Image(values=np.reshape(values, (1, -1, *np.shape(values)[-2:])), kind=kind)
        for values, kind in zip((picture, true), kinds, strict=True)
    )
    return create(name, **parameters)(*pair)


def oracle(name, picture):
    if name == "correlation":
        return np.corrcoef(picture.ravel(), TRUE.ravel())[0, 1]
    function = structural_similarity if name == "ssim" else peak_signal_noise_ratio
    return function(TRUE, picture, data_range=np.ptp(TRUE))


@pytest.mark.parametrize("name", NAMES)
def test_images_in_one_unit_score_as_in_scikit_image_and_numpy(name):
    assert score(name, 0.8 * NOISY) == pytest.approx(oracle(name, 0.8 * NOISY))
    both = np.mean([oracle(name, NOISY), oracle(name, NOISY.clip(0, 1))])
    assert score(name, [NOISY, NOISY.clip(0, 1)]) == pytest.approx(both)


@pytest.mark.parametrize("name", NAMES)
def test_a_reconstruction_scores_the_same_at_any_gain_but_not_inverted(name):
    (gain,), *_ = np.linalg.lstsq(NOISY.reshape(-1, 1), TRUE.ravel())
    kinds = "pressure", "raw"
    for factor in (1e-9, 1, 3e4):
        assert score(name, factor * NOISY, kinds=kinds) == pytest.approx(oracle(name, gain * NOISY))
    assert score(name, -NOISY, kinds=kinds) <= score(name, 0 * NOISY, kinds=kinds)


def test_the_gain_can_be_left_alone_or_fitted_on_request():
    assert score("psnr", TRUE / 2, kinds=("pressure",) * 2, fit_gain=False) < 20
    assert score("psnr", TRUE / 2, fit_gain=True) > 200


def test_decibels_are_undone_and_rf_keeps_its_sign_only_against_rf():
    assert score("ssim", 20 * np.log10(TRUE), kinds=("db", "raw")) == pytest.approx(1)
    envelope = np.exp(-((Z - 20) ** 2) / 40)
    rf = envelope * np.cos(1.5 * Z)
    assert score("correlation", rf, envelope, ("rf", "raw")) > 0.99
    assert score("correlation", -rf, rf, ("rf", "rf")) == pytest.approx(-1)


@pytest.mark.parametrize("name", NAMES)
def test_blanking_the_worst_pixels_does_not_help_and_unknown_truth_is_left_out(name):
    worst = np.abs(NOISY - TRUE) > 0.2
    assert score(name, np.where(worst, np.nan, NOISY)) < score(name, NOISY)
    spoilt, unknown = np.where(X < 5, 9, TRUE), np.where(X < 5, np.nan, TRUE)
    assert score(name, spoilt, unknown) == pytest.approx(score(name, TRUE))
    assert np.isnan(score(name, NOISY, np.ones_like(TRUE)))


def run_on(reference, metrics=NAMES, **changes):
    np.save("scan.npy", NOISY[None])
    np.save("true.npy", reference[None])
    Path("cases.csv").write_text("file,reference\nscan.npy,true.npy")
    Path("p.toml").write_text(
        "[data]\naxes = ['wavelength', 'z', 'x']\n[[step]]\nuse = 'scale'\nfactor = 0.8"
    )
    return pacore.run("p.toml", "cases.csv", set={"evaluate.metrics": list(metrics), **changes})


@pytest.mark.usefixtures("toys", "no_report")
def test_a_run_scores_its_image_against_the_reference():
    (method,) = run_on(TRUE).methods
    for name in NAMES:
        assert method.score(name).value == pytest.approx(oracle(name, 0.8 * NOISY), rel=1e-5)
    with pytest.raises(InputError, match=r"reference has 20 × 25 pixels.*'scale' 40 × 50"):
        run_on(TRUE[::2, ::2])
