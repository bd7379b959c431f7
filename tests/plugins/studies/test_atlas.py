"""The atlas study, on a manifest of files with other wavelengths than the paper's."""

import attrs
import numpy as np
import pytest

import pacore
from pacore_plugins.studies.atlas import atlas_sweeps


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    from pacore.authoring.export import write_dataset

    folder = tmp_path_factory.mktemp("atlas-study")
    phantom = {"trials": 2, "frames": 1, "samples": 900, "depth_mm": [14, 16], "fat_mm": [0, 3]}
    manifest = write_dataset("phantom", phantom | {"wavelengths_nm": [905, 680, 715]}, folder)
    few = {"sweep": {"amounts.offset_per_cm": [0.1, 1000]}}
    changes = {"method": {"unmixing": few, "NNMF": few}, "followup.best": 1, "report.cases": 0}
    grid = {"grid.z_mm": [11, 19], "report.svg": False}
    return pacore.bench("atlas-study", manifest, out=folder / "out", set=changes | grid)


@pytest.fixture(scope="module")
def sections(result):
    return {section.title: section for section in atlas_sweeps(result)}


def test_every_method_runs_and_every_section_is_in_the_report(result, sections):
    assert len({row.method for row in result.methods if row.choices}) == 6
    assert not [note for note in result.notes if "failed" in note]
    assert len(sections) == 6
    page = (result.out / "report.html").read_text("utf-8")
    assert all(title.split("'")[-1] in page for title in sections)


def test_the_best_five_are_marked_oracle_beside_the_chosen_setting(result, sections):
    table = sections["The paper's best five, beside the fair choice"]
    row = dict(zip(table.header[:4], table.rows[0], strict=False))
    pairs = [each for each in result.methods if each.method == "dual atlas" and each.settings]
    assert len(pairs) == 3
    mean = np.mean([pair.score("accuracy").value for pair in pairs])
    assert row["best five (oracle)"].startswith(f"{mean:.3f}")
    assert row["chosen"].value > 0.98


def test_joint_normalisation_keeps_the_difference_that_physics_gives(sections):
    # At the longer wavelength of any of these pairs, the dye has faded more than the blood.
    *_, (way, _, difference_db, _, p_pixels, _) = sections["Spectra of the materials"].rows
    assert (way, p_pixels) == ("both together", "< 0.001")
    assert difference_db > 3


def test_oracle_naming_never_scores_below_chance(sections):
    rows = sections["Naming the clusters"].rows
    assert [row[0] for row in rows] == ["F-mode", "calibrated spectra"]
    assert all(row[-1] >= 0.5 for row in rows)


def test_other_benchmarks_get_no_section(result):
    others = [row for row in result.methods if row.method != "dual atlas"]
    assert not list(atlas_sweeps(attrs.evolve(result, methods=others)))
