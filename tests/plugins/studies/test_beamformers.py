import pytest

import pacore

BEAMFORMERS = {"das", "backprojection", "fk", "cf", "dmas", "mv", "slsc", "m-slsc", "lw-slsc"}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    speeds = {"sweep": {"data.sound_speed_m_s": [1480, 1540]}}
    changes = {f"method.{name}": speeds for name in BEAMFORMERS}
    changes |= {"data.snr_db": [40, 10], "grid.z_mm": [18, 22], "grid.shape": [105, 136]}
    return pacore.demo("beamformer-study", out=tmp_path_factory.mktemp("study"), set=changes)


@pytest.fixture(scope="module")
def chosen(result):
    return {row.method: row for row in result.methods if row.choices}


def test_every_beamformer_runs_and_every_section_is_in_the_report(result, chosen):
    assert set(chosen) == BEAMFORMERS
    assert not result.failures
    assert not [note for note in result.notes if "failed" in note]
    page = (result.out / "report.html").read_text("utf-8")
    assert all(f">{title}<" in page for title in ("Images", "Noise", "Sound speed"))


def test_delay_and_sum_is_sharpest_at_the_true_speed_and_near_the_diffraction_limit(chosen):
    assert set(chosen["das"].choices) == {"data.sound_speed_m_s=1540"}
    # 0.6 λ / sin θ is 0.24 mm at 5.5 MHz with an aperture of ±44°, whose edges hear less.
    assert 0.24 < chosen["das"].score("fwhm").value < 0.36
    assert chosen["cf"].score("fwhm").value < chosen["das"].score("fwhm").value


def test_noise_lowers_every_beamformers_contrast(result):
    contrast = {
        (each.method, each.condition): next(s.value for s in each.scores if s.metric == "gcnr")
        for each in result.followups
    }
    assert all(contrast[name, "10"] < contrast[name, "40"] for name in BEAMFORMERS)
