import numpy as np
import pytest
from scipy.stats import linregress

import pacore
from pacore_plugins.studies.mixture import mixture_levels
from pacore_plugins.studies.mixture.spectra import correlations

TITLES = ("Estimates by level", "Maps", "Spectra by level", "Masks", "Settings")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    phantom = {"levels": [0, 0.5, 0.9, 1], "trials": 2, "samples": 1024, "depth_mm": [10, 11]}
    changes = {
        "data": phantom,
        "grid": {"z_mm": [7, 14]},
        "report.svg": False,
        "method.paper, mask": {"sweep": {"threshold.level_db": [-6, -1]}},
    }
    return pacore.demo("mixture-study", out=tmp_path_factory.mktemp("study"), set=changes)


def test_every_method_runs_and_every_section_is_in_the_report(result):
    assert not result.failures
    assert not [note for note in result.notes if "failed" in note]
    page = (result.out / "report.html").read_text("utf-8")
    assert all(f">{title}<" in page for title in TITLES)


def test_the_methods_are_scored_on_the_same_pixels_and_calibration_beats_the_paper(result):
    errors = {row.method: row.score("mae") for row in result.methods if not row.setting}
    assert list(errors) == ["calibrated", "paper", "unmixing"]
    assert len({score.n for score in errors.values()}) == 1
    assert errors["calibrated"].value < errors["paper"].value


def test_the_plots_show_the_physics_and_the_scores(result):
    sections = {section.title: section for section in mixture_levels(result)}
    # The dye is clear at 870 nm, so the signal there falls as its share rises.
    rho_at_870_nm = sections["Spectra by level"].figures[1].axes[-1].lines[-1].get_ydata()
    assert rho_at_870_nm[0] < -0.7
    cells = sections["Settings"].figures[0].axes[0].images[0].get_array()
    rows = [row for row in result.methods if row.method == "paper, spectra"]
    assert cells.ravel().tolist() == [row.score("r2").value for row in rows]


def test_correlations_match_scipy():
    random = np.random.default_rng(0)
    truth = random.random(50)
    values = np.column_stack([random.normal(-truth, 0.3), np.ones(50)])
    wanted = [linregress(truth, values[:, 0]).rvalue, np.nan]
    assert correlations(values, truth) == pytest.approx(wanted, nan_ok=True)
