"""Slips that would give a wrong answer, or cost a result, are caught."""

import threading
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import pacore
from pacore import Features, Grid, Image, InputError, create
from pacore_plugins.common.spectra.library_file import read_library
from tests.core import scenes
from tests.inputs.channels import point
from tests.inputs.cubes import DATA, HALVES, NM, image, model, spectra
from tests.inputs.test_unanswered import oximetry

pytestmark = pytest.mark.usefixtures("workdir", "no_report")


def test_a_total_under_a_library_is_no_tissue():
    Path("library.csv").write_text("tissue,500 nm,600 nm\nfat,1,2\nblood,2,1\nTotal,3,3\n")
    with pytest.warns(UserWarning, match="row 4: 'Total' sums up"):
        assert read_library(Path("library.csv")).tissues == ("fat", "blood")


@pytest.mark.parametrize("cell", ['"40,000,000"', "40 000 000", "4e7"])
def test_grouped_digits_are_one_number(cell):
    np.save("scan.npy", point().values[0, 0])
    Path("cases.csv").write_text(f"file,sampling_rate_hz\nscan.npy,{cell}\n")
    keys = {"axes": ["element", "time"], "pitch_mm": 0.3}
    (case,) = pacore.run("image", "cases.csv", set={"data": keys}).methods[0].cases
    assert case.metadata.sampling_rate_hz == 40e6


def test_a_misspelt_label_is_pointed_out(toys):
    names = {"red0.npy": "malignent", "red1.npy": "malignant"}
    scenes.study(2, label=lambda row: names.get(row["file"], "benign"))
    assert "Is one misspelt?" in " ".join(
        pacore.run("toy.toml", set={"evaluate.positive": "benign"}).notes
    )


def test_a_fraction_is_not_scored_against_percentages():
    model("atlas-mixture").save("model.npz")
    for name in "ab":
        np.save(name, spectra(HALVES, seed=ord(name)))
    Path("cases.csv").write_text("file,value\na.npy,0.5\nb.npy,50\n")
    (failure,) = pacore.apply("model.npz", "cases.csv", set={"evaluate.metrics": ["mae"]}).failures
    assert "case b: its value is 50" in failure and "60%" in failure


@pytest.mark.parametrize(
    ("nm", "works"), [([850, 900], False), ([800, 808], False), ([750, 850], True)]
)
def test_saturation_needs_wavelengths_that_tell_hb_from_hbo2(nm, works):
    features = Features(values=np.ones((1, 2)), names=nm, wavelengths_nm=nm)
    unmix = create("unmix", first="so2")
    if works:
        assert 0 < unmix(features).values[0, 0] < 1
    else:
        with pytest.raises(InputError, match="look so alike"):
            unmix(features)


def test_dead_channels_hardly_move_the_saturation():
    traces = point(shots=2).values[0]
    whole = oximetry(traces)[0]
    traces[:, 1::4] = 0
    assert oximetry(traces)[0] == pytest.approx(whole, abs=0.03)


def test_a_band_without_values_is_named():
    cube = spectra(np.zeros((12, 12)))
    cube[2] = np.nan
    with pytest.warns(UserWarning, match="all lack a value at 720 nm"):
        model("osca")(image(cube))


def test_a_row_far_from_all_training_rows_gets_no_answer():
    rows = Features(values=np.random.default_rng(0).normal(size=(100, 2)), names="ab")
    stage = create("standardize", limit=15).fit([pacore.Example(inputs={"features": rows})])
    with pytest.warns(UserWarning, match="unlike any"):
        found = stage(Features(values=[[0.0, 5], [0, 50]], names="ab"))
    assert found.usable().tolist() == [True, False]


@pytest.mark.parametrize("side_mm", [10, 15, 25])
def test_a_small_image_of_noise_gets_no_window_and_one_of_a_broad_lesion_does(side_mm):
    from scipy.ndimage import gaussian_filter

    grid, window = Grid.regular((128, 128), side_mm / 128), create("radon-window")
    lesion = np.exp(-0.05 * np.square(np.indices(grid.shape) / 64 - 1).sum(axis=0))
    for seed in range(5):
        field = np.random.default_rng(seed).normal(size=(2, *grid.shape))
        speckle = np.hypot(*gaussian_filter(field, (0, 1, 1)))
        with pytest.warns(UserWarning, match="no area that stands out"):
            assert not window(
                Image(values=speckle[None, None], kind="envelope", grid=grid)
            ).values.any()
    assert window(Image(values=lesion[None, None], kind="envelope", grid=grid)).values.any()


def test_one_white_reference_serves_every_scan_even_in_a_watched_folder(toys):
    model("sam").save("model.npz")
    Path("p.toml").write_text("step = [{ use = 'reflectance', save = true }]")
    Path("in").mkdir()
    np.save("in/cube.npy", 800 * spectra(HALVES))
    np.save("in/white.npy", np.full((len(NM), *HALVES.shape), 800.0))
    white = {"data.white": "in/white.npy"}
    pacore.run("p.toml", "in/cube.npy", out="made", set={"data": DATA} | white)
    assert scenes.stored("cube", "reflectance/values", "made")[0] == pytest.approx(spectra(HALVES))

    stop = threading.Event()
    options = {"stop": stop, "set": white}
    thread = threading.Thread(target=pacore.watch, args=("made/model.npz", "in"), kwargs=options)
    thread.start()
    scenes.wait_for(Path("results/latest.html").exists)
    stop.set()
    thread.join()
    assert [row["id"] for row in scenes.table("results/cases.csv")] == ["cube"]

    Path("in/cube.npy").unlink()
    assert list(pacore.watch("made/model.npz", "in", **options).methods[0].predicted) == ["cube"]


def test_a_trained_model_outlives_another_pipelines_run_in_its_folder(toys):
    scenes.study(2)
    pacore.run("toy.toml")
    trained = Path("results/model.npz").read_bytes()
    Path("mask.toml").write_text("step = [{ use = 'above' }]" + scenes.DATA)
    kept = Path("results/.pacore/toy.npz")
    assert f"kept as {kept}" in " ".join(pacore.run("mask.toml").notes)
    assert kept.read_bytes() == trained


@pytest.mark.parametrize(
    "keys", [["axes=[element,time]", "sampling_rate_hz=4e7", "pitch_mm=0.3"], []]
)
def test_inspect_draws_channels_and_images_and_overwrites_nothing(cli, keys):
    np.save("scan.npy", point().values[0, 0])
    Path("scan-picture.png").write_text("mine")
    finished = cli("inspect", "scan.npy", "--picture", *(f"--set={key}" for key in keys))
    assert "scan-picture-2.png" in finished.out
    assert PIL.Image.open("scan-picture-2.png").width > 100
    assert Path("scan-picture.png").read_text() == "mine"


def test_the_beamformer_study_finds_a_users_points_wherever_they_are():
    data = point()
    np.save("scan.npy", data.values[0, 0])
    grid = pacore.default_grid(data)
    picture = np.abs(create("das")(data, grid).values[0, 0])
    row, column = np.unravel_index(picture.argmax(), picture.shape)
    x_mm, z_mm = grid.x_mm[column], grid.z_mm[row]
    edges = f"{x_mm - 1},{x_mm + 1},{z_mm - 1},{z_mm + 1}"
    Path("truth.csv").write_text(f"label,x0_mm,x1_mm,z0_mm,z1_mm\npoint,{edges}\n")
    Path("cases.csv").write_text("file,truth\nscan.npy,truth.csv\n")
    keys = {"axes": ["element", "time"], "sampling_rate_hz": 40e6, "pitch_mm": 0.3}
    result = pacore.bench(
        "beamformer-study", "cases.csv", set={"data": keys | {"sound_speed_m_s": 1540}}
    )
    das = result.methods[0]
    assert not result.failures and 0.1 < das.score("fwhm").value < 0.8
    assert np.isnan(das.score("gcnr").value)
    assert result.outputs(das, das.cases[0])["das"].grid.shape == (76, 76)
