"""Both mixture recipes, trained from a manifest and applied to scans unlike their training set."""

from importlib.resources import files

import attrs
import numpy as np
import pandas as pd
import pytest

import pacore
from pacore.authoring.export import write_dataset
from pacore_plugins.common.optics.absorption import absorption_per_cm, read_spectra

PHANTOM = {"frames": 1, "samples": 1024}
SMALL = {"grid.z_mm": [14, 36], "report.cases": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mixture")


@pytest.fixture(scope="module")
def manifest(folder):
    levels = [0, 0.2, 0.4, 0.6, 0.8, 1]
    return write_dataset("phantom", PHANTOM | {"levels": levels, "trials": 4, "seed": 31}, folder)


def train(recipe, manifest, **changes):
    cache = manifest.parent / "cache"
    return pacore.run(
        recipe, manifest, out=cache.with_name(recipe), set=SMALL | changes, cache=cache
    )


@pytest.fixture(scope="module")
def calibrated(manifest):
    return train("mixture", manifest)


@pytest.fixture(scope="module")
def paper(manifest):
    return train("mixture-paper", manifest)


@pytest.fixture(scope="module")
def unseen(folder):
    """Other levels, positions and saturations."""
    settings = PHANTOM | {"levels": [0.1, 0.3, 0.5, 0.7, 0.9], "trials": 4, "seed": 32}
    path = write_dataset("phantom", settings, folder / "unseen")
    # Trials with the training trials' names would be scored as training data.
    table = pd.read_csv(path)
    table.assign(trial=table.trial + 4).to_csv(path, index=False)
    return path


def scan(manifest, name):
    return pacore.read(manifest.with_name(f"{name}.hdf5"))


def test_unseen_mixtures_are_within_15_points_and_inside_their_intervals(calibrated, unseen):
    applied = pacore.apply(calibrated.out / "model.npz", unseen, out=unseen.parent / "out")
    (method,) = applied.methods
    for level in ("pixel", "case", "value"):
        assert method.score("mae", level=level).value < 0.15
    assert method.score("interval-coverage").value > 0.85
    assert method.score("coverage").value == 1
    assert "Estimates by level" in (applied.out / "report.html").read_text("utf-8")


def test_the_papers_method_learns_from_the_pure_samples_alone(paper, manifest):
    pure = manifest.with_name("pure.csv")
    header, *rows = manifest.read_text("utf-8-sig").splitlines()
    kept = [row for row in rows if "dye-0" in row or "dye-100" in row]
    pure.write_text("\n".join([header, *kept]), "utf-8")
    alone = pacore.run("mixture-paper", pure, out=pure.with_suffix(""), set=SMALL)
    data = scan(manifest, "trial-1-dye-80")
    first, second = (each.model(data)["atlas-mixture"].values for each in (paper, alone))
    assert np.array_equal(first, second)
    predicted = paper.methods[0].predicted
    assert predicted["trial-2-dye-0"] < 0.15
    assert predicted["trial-2-dye-100"] > 0.85


def test_two_levels_stop_and_name_the_papers_recipe(manifest):
    with pytest.raises(pacore.InputError, match="mixture-paper"):
        pacore.run(
            "mixture",
            manifest,
            out=manifest.parent / "two",
            set=SMALL | {"train.where": {"value": [0, 1], "trial": 1}},
        )


@pytest.fixture(params=["calibrated", "paper"])
def estimate(request):
    model = pacore.load(request.getfixturevalue(request.param).out / "model.npz")
    return lambda data: list(model(data).values())[-1]


def test_the_order_of_the_wavelengths_changes_nothing(estimate, unseen):
    data = scan(unseen, "trial-1-dye-70")
    turned = attrs.evolve(data, values=data.values[:, ::-1], wavelengths_nm=[870, 710])
    assert np.array_equal(estimate(data).values, estimate(turned).values)


def test_noise_alone_gives_an_empty_map(estimate, unseen):
    data = scan(unseen, "trial-1-dye-70")
    noise = np.random.default_rng(0).standard_normal(data.values.shape, np.float32)
    assert len(estimate(attrs.evolve(data, values=noise + 5)).values) == 0


def test_the_ultrasound_image_shows_the_chamber_about_the_map(calibrated, tmp_path):
    settings = {"levels": [0.5], "trials": 1, "frames": 1, "depth_mm": [22, 22], "ultrasound": True}
    manifest = write_dataset("phantom", settings, tmp_path)
    result = pacore.apply(
        calibrated.out / "model.npz", manifest, out=tmp_path / "out", set={"report.cases": 1}
    )
    assert not [note for note in result.notes if "failed" in note]
    outputs = result.outputs(result.methods[0], result.methods[0].cases[0])
    echo, mask = outputs["echo"], outputs["threshold"].values[0]
    column = echo.values[0, 0, :, mask.sum(axis=0).argmax()]
    deep = echo.grid.z_mm > 22
    # The far wall lies one radius below the fibre's tip.
    assert echo.grid.z_mm[deep][column[deep].argmax()] == pytest.approx(29.5, abs=0.5)


def test_the_studys_blood_table_is_the_built_in_one_at_70_percent():
    (blood,) = read_spectra(files("pacore_plugins.recipes") / "mixture" / "blood.csv")
    wanted = [0.7, 0.3] @ absorption_per_cm(["HbO2", "Hb"], blood.wavelengths_nm)
    assert blood.absorption_per_cm == pytest.approx(wanted, rel=1e-3)


@pytest.mark.parametrize(("centre_hz", "width_hz"), [(7e6, 5e6), (2.5e6, 2e6)])
def test_a_scan_from_another_probe_gets_no_estimate(estimate, unseen, centre_hz, width_hz):
    data = scan(unseen, "trial-1-dye-50")
    hz = np.fft.rfftfreq(1024, 1 / 40e6)
    gain = np.exp2(4 * ((hz - 5.5e6) / 5e6) ** 2 - 4 * ((hz - centre_hz) / width_hz) ** 2)
    other = np.fft.irfft(np.fft.rfft(data.values) * np.minimum(gain, 3))
    with pytest.warns(UserWarning, match="pixels seem to come from another instrument"):
        found = estimate(attrs.evolve(data, values=other))
    assert len(found.values) > 0
    assert np.isnan(found.values).all()


@pytest.mark.parametrize(
    "condition", [{"fat_mm": [5]}, {"energies_mj": [[0.4, 0.4]]}, {"so2": [0.9, 1]}]
)
def test_fat_weak_pulses_and_other_blood_are_answered(calibrated, tmp_path, condition):
    settings = PHANTOM | condition | {"levels": [0.1, 0.9], "trials": 1, "seed": 33}
    manifest = write_dataset("phantom", settings, tmp_path)
    for name in ("trial-1-dye-10", "trial-1-dye-90"):
        assert calibrated.model(scan(manifest, name))["calibrated-mixture"].usable().mean() > 0.99
