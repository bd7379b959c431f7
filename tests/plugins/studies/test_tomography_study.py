import numpy as np

import pacore
from pacore.pipeline import documents
from tests.plugins.beamformers.spheres import SUBJECT, correlation, scan


def test_the_study_ranks_the_model_first_and_draws_its_sections(tmp_path):
    others = ("backprojection", "cf", "dmas", "mv", "slsc", "m-slsc", "lw-slsc")
    study = documents.load(documents.find("tomography-study"))
    study["method"] = [each for each in study["method"] if each["name"] not in others]
    study["data"] |= {"trials": 2, "views": [256, 32], "arc_deg": [360], "snr_db": [40]}
    result = pacore.bench(study, out=tmp_path)
    assert not result.failures and not [note for note in result.notes if "failed" in note]
    sparse = {e.method: e.scores[0].value for e in result.followups if e.condition.startswith("32")}
    assert sparse["model-based"] > 0.98 > 0.9 > max(sparse["fbp"], sparse["das"])
    # The spheres are 0.14 mm wide, and the pixels 0.1 mm.
    assert all(0.1 < row.score("edge-width").value < 0.18 for row in result.methods)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(f">{title}<" in page for title in ("Images", "Views, arc and noise"))


def test_the_recipe_takes_a_ring_by_its_radius_and_is_recommended_for_it(workdir):
    np.save("scan.npy", scan().values[0, 0])
    keys = {"axes": ["element", "time"], "sampling_rate_hz": 40e6, "sound_speed_m_s": 1500}
    changes = {"data": keys | {"ring_radius_mm": 15}}
    result = pacore.run("tomography", "scan.npy", set=changes)
    method = result.methods[0]
    image = result.outputs(method, method.cases[0])["model-based"]
    assert correlation(image.values, SUBJECT.pressure(image.grid)) > 0.98
    assert "of the data unexplained" in (result.out / "report.html").read_text("utf-8")
    assert "tomography" in " ".join(pacore.run("image", "scan.npy", out="image", set=changes).notes)


def test_the_written_sheet_scores_as_the_simulated_one(cli):
    assert cli("simulate", "sheet", "--out", "sheet", "--set", "views=[32]").code == 0
    grid = {"x_mm": [-10, 10], "z_mm": [-10, 10], "pixel_mm": 0.1}
    changes = {"grid": grid, "evaluate.metrics": ["correlation"], "report.cases": 0}
    result = pacore.run("tomography", "sheet/cases.csv", set=changes)
    assert result.methods[0].score("correlation").value > 0.99
