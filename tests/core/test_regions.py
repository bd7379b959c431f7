"""Regions, time and groups, on images whose every pixel is known."""

import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon
from scipy import stats

import pacore
from pacore.data.regions import Canvas
from pacore.engine import blocks

pytestmark = pytest.mark.usefixtures("workdir")

PLUGIN = """
import attrs, numpy as np, pacore

@attrs.frozen(kw_only=True)
class Level(pacore.Estimator):
    per_pixel = True
    def __call__(self, image: pacore.Image) -> pacore.Estimates:
        rows = pacore.Rows.of(image)
        values = image.values[:, 0].reshape(-1, 1)
        values = np.where(values > 0, values, np.nan)
        return pacore.Estimates(values=values, names=["level"], rows=rows, units={"level": "kPa"})

@attrs.frozen(kw_only=True)
class High(pacore.Classifier):
    def __call__(self, level: pacore.Estimates) -> pacore.Labels:
        values = np.select([level.values[:, 0] > 5, level.values[:, 0] > 0], [2, 1])
        return pacore.Labels(values=values, classes=["low", "high"], rows=level.rows)
"""
STUDY = """
[data]
manifest = "cases.csv"
axes = ["frame", "wavelength", "z", "x"]
wavelengths_nm = [700, 800]
pixel_mm = 1
regions = "regions.csv"
[report]
cases = 0
[[step]]
use = "level"
"""
BOXES = "label,x0_mm,x1_mm,z0_mm,z1_mm\ntumour,0,3,0,3\nmuscle,2,7,2,5\n"
TUMOUR, MUSCLE = np.s_[..., 0:4, 0:4], np.s_[..., 2:6, 2:8]


def run(scans, columns="", cells=None, boxes=BOXES, more="", **changes):
    for name, values in scans.items():
        np.save(f"{name}.npy", values)
    rows = [f"{name}.npy,{(cells or {}).get(name, '')}" for name in scans]
    Path("cases.csv").write_text("\n".join([f"file,{columns or 'remark'}", *rows]))
    Path("regions.csv").write_text(boxes)
    Path("mine.py").write_text(PLUGIN)
    Path("study.toml").write_text(STUDY + more)
    return pacore.run("study.toml", plugins=["mine.py"], set=changes)


def table(name, **wanted):
    with Path(f"results/{name}.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def scan(seed=0, frames=4):
    return np.random.default_rng(seed).uniform(1, 9, (frames, 2, 6, 8))


def numbers(row):
    return [float(row[key]) for key in ("mean", "median", "sd", "pixels", "answered")]


def summary(values, pixels=None):
    known = values[values > 0]
    pixels = pixels or values.size
    return pytest.approx([known.mean(), np.median(known), known.std(ddof=1), pixels, known.size])


@pytest.mark.parametrize("cut", ["_BLOCK_VALUES", "_STRIP_VALUES", None])
def test_overlapping_regions_are_summarised_however_the_scan_is_cut(cut, monkeypatch):
    if cut:
        monkeypatch.setattr(blocks, cut, 40)
    values = scan()
    values[:, :, 3, 3] = 0
    run({"a": values}, data={"frame_rate_hz": 0.5})
    assert list(table("regions")[0])[-10:] == [
        *("region", "frame", "time_s", "step", "quantity"),
        *("mean", "median", "sd", "pixels", "answered"),
    ]
    for region, inside in (("tumour", TUMOUR), ("muscle", MUSCLE)):
        rows = table("regions", region=region, step="level", quantity="level")
        assert [(row["frame"], row["time_s"]) for row in rows] == [
            (f"{n}", f"{2.0 * n}") for n in range(4)
        ]
        for row, frame in zip(rows, values, strict=True):
            assert numbers(row) == summary(frame[0][inside])


def test_regions_pool_the_slices_of_a_volume(monkeypatch):
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 100)
    values = scan(frames=6)
    run({"a": values}, data={"y_mm": [0, 0, 1, 1, 2, 2]})
    first, second = table("regions", region="tumour")
    assert numbers(first) == summary(values[0::2, 0][TUMOUR])
    assert numbers(second) == summary(values[1::2, 0][TUMOUR])


def test_a_label_map_gives_shares_and_an_image_its_wavelengths():
    values = scan(frames=1)
    run({"a": values}, more='[[step]]\nuse = "average"\nsave = true\n[[step]]\nuse = "high"')
    (high,) = table("regions", region="muscle", step="high", quantity="high")
    assert float(high["mean"]) == pytest.approx((values[0, 0][MUSCLE] > 5).mean())
    (band,) = table("regions", region="muscle", step="average", quantity="800")
    assert numbers(band) == summary(values[0, 1][MUSCLE])


def test_a_further_quantity_gets_its_time_course_once_the_report_names_it():
    image = pacore.Image(values=np.ones((2, 3, 2, 2)), wavelengths_nm=[700, 800, 900])
    steps = [{"use": "pixel-spectra"}, {"use": "unmix", "absorbers": ["Hb", "HbO2", "ICG"]}]
    Path("box.csv").write_text(BOXES.rpartition("muscle")[0])
    data, report = {"regions": "box.csv", "pixel_mm": 1}, {"cases": 0, "colour_map": {"ICG": "hot"}}
    pacore.run({"step": steps, "data": data, "report": report}, image)
    assert Path("results/figures/regions_icg-over-time.svg").exists()


def test_a_region_with_no_signal_has_no_value():
    values = scan(frames=1)
    values[TUMOUR] = 0
    run({"a": values})
    (row,) = table("regions", region="tumour")
    assert [row[key] for key in ("mean", "median", "pixels", "answered")] == ["", "", "16", "0"]
    assert "No pixel has an answer in: tumour." in Path("results/report.html").read_text("utf-8")


def test_a_region_outside_the_image_is_named():
    with pytest.raises(pacore.InputError, match=r"'liver' holds no pixel.*x 0 to 7 mm"):
        run({"a": scan()}, boxes=BOXES + "liver,20,30,0,5\n")


def study(rises, **compare):
    """Two scans of each animal, whose tumour rises from its third frame on."""
    scans, cells = {}, {}
    for animal, (group, rise) in enumerate(rises):
        for repeat in (0, 1):
            name = f"m{animal}-{repeat}"
            scans[name], cells[name] = scan(2 * animal + repeat), f"{animal},{group}"
            scans[name][2:][TUMOUR] += rise
    windows = {"by": "treatment", "baseline_s": [0, 10], "response_s": [20, 30]}
    run(scans, "animal,treatment", cells, compare=windows | compare, data={"frame_rate_hz": 0.1})
    return np.reshape(list(scans.values()), (len(rises), 2, 4, 2, 6, 8))[:, :, :, 0]


def test_groups_are_compared_by_animal_and_corrected_over_regions():
    values = study([("sham", 1), ("sham", 1.5), ("sham", 0.5), ("drug", 4), ("drug", 6)])
    changes = values[:, :, 2:] - values[:, :, :2]
    tests = {}
    for region, inside in (("tumour", TUMOUR), ("muscle", MUSCLE)):
        animals = changes[inside].mean(axis=(1, 2, 3, 4))
        tests[region] = test = stats.ttest_ind(animals[3:], animals[:3], equal_var=False)
        (row,) = table("groups", region=region)
        assert [row[key] for key in ("a", "b", "n_a", "n_b")] == ["sham", "drug", "3", "2"]
        assert [float(row[key]) for key in ("difference", "low", "high")] == pytest.approx(
            [animals[3:].mean() - animals[:3].mean(), *test.confidence_interval()]
        )
        assert [float(row[key]) for key in ("mean_b", "sd_a")] == pytest.approx(
            [animals[3:].mean(), animals[:3].std(ddof=1)]
        )
        (last,) = table("animals", region=region, animal="4", group="drug", scans="2")
        assert [float(last[key]) for key in ("baseline", "measure")] == pytest.approx(
            [values[4, :, :2][inside].mean(), animals[4]]
        )
    least, most = sorted(test.pvalue for test in tests.values())
    corrected = sorted(float(row["p"]) for row in table("groups"))
    assert corrected == pytest.approx([min(1, 2 * least), min(1, max(2 * least, most))])
    names = [path.name for path in Path("results/figures").iterdir()]
    assert any("by-group" in name for name in names)
    (course,) = Path("results/figures").glob("*over-time*.svg")
    for text in ("time (s)", "change in level (kPa)", "sham"):
        assert f">{text}</text>" in course.read_text()


PAIRS = [("sham", 0), ("sham", 1), ("drug", 0), ("drug", 1)]


@pytest.mark.parametrize(
    ("rises", "compare", "message"),
    [
        (PAIRS[:3], {}, "the group 'drug' has only one animal, '2'"),
        (PAIRS[:2], {}, "every case's treatment is 'sham'"),
        (PAIRS, {"by": "treatmnt"}, "no such column. Did you mean 'treatment'"),
        (PAIRS, {"response_s": [40, 50]}, r"response_s is \[40.0, 50.0\].*from 0 to 30 s"),
        (PAIRS, {"response_s": [10, 30]}, "frame at 10 s in both"),
        (PAIRS, {"paired": True}, "fewer than two animals are in both 'sham' and 'drug'"),
        (PAIRS, {"baseline_s": [9, 1]}, "earlier time first"),
    ],
)
def test_a_study_that_cannot_be_tested_is_refused(rises, compare, message):
    with pytest.raises(pacore.InputError, match=message):
        study(rises, **compare)


def test_one_file_of_regions_serves_the_animals_that_have_none_of_their_own():
    Path("own.csv").write_text(BOXES.replace("0,3,0,3", "0,1,0,1"))
    cells = {"a": "air,own.csv", "b": "air,", "c": "oxygen,", "d": "oxygen,"}
    run({name: scan(frames=1) for name in cells}, "gas,regions", cells, compare={"by": "gas"})
    assert [row["pixels"] for row in table("regions", region="tumour")] == ["4", "16", "16", "16"]


def test_animals_that_are_in_both_groups_are_held_against_themselves_if_that_is_asked_for():
    cells = dict(
        zip("abcdefg", ["1,air", "2,Air", "3,air", "4,air", "3,O2", "1,o2", "2,O2"], strict=True)
    )
    scans = {name: scan(seed, frames=1) for seed, name in enumerate(cells)}
    with pytest.raises(pacore.InputError, match=r"'1' is in both 'air' and 'O2'.*paired = true"):
        run(scans, "mouse,gas", cells, compare={"by": "gas"})
    run(scans, "mouse,gas", cells, compare={"by": "gas", "paired": True}, report={"svg": False})
    air, oxygen = ([scans[name][0, 0][TUMOUR].mean() for name in each] for each in ("abc", "fge"))
    changes = np.subtract(oxygen, air)
    margin = stats.t.ppf(0.975, 2) * changes.std(ddof=1) / 3**0.5
    (row,) = table("groups", region="tumour", a="air", b="O2", n_a="3", n_b="3")
    assert [float(row["low"]), float(row["high"])] == pytest.approx(
        [changes.mean() - margin, changes.mean() + margin]
    )


def test_the_groups_of_a_table_of_spectra_are_no_wavelength():
    # Prahl's extinctions of Hb and HbO2.
    spectra = [np.array([[1405.24, 518], [691.32, 1058]]) @ [1 - s, s] for s in (0.5, 0.6, 0.8, 1)]
    rows = [f"{dose},{a},{b}" for dose, (a, b) in zip((0, 0, 5, 5), spectra, strict=True)]
    Path("spectra.csv").write_text("\n".join(["dose,750,850", *rows]))
    steps, report = [{"use": "unmix", "first": "so2"}], {"cases": 0, "svg": False}
    pacore.run({"step": steps, "compare": {"by": "dose"}, "report": report}, "spectra.csv")
    assert float(table("groups", quantity="so2")[0]["difference"]) == pytest.approx(0.35)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(3, 12))
def test_outlines_hold_the_pixels_that_matplotlib_finds_inside(seed, corners):
    ring = np.random.default_rng(seed).uniform(-3, 15, (corners, 2))
    grid = pacore.Grid.regular((20, 30), (0.5, 0.4))
    centres = np.stack(np.meshgrid(grid.x_mm, grid.z_mm), -1).reshape(-1, 2)
    regions = pacore.Regions(outlines=[pacore.Outline(label="a", rings=[ring])])
    ((_, inside),) = regions.masks(Canvas(whole=grid.shape, grid=grid))
    np.testing.assert_array_equal(inside.reshape(-1), Polygon(ring).contains_points(centres))


def test_a_hole_is_left_out_and_a_slice_keeps_its_own_outline():
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    ring = pacore.Outline(label="a", rings=[3 * square - 0.5, square + 0.5], in_mm=False, y_mm=2.1)
    regions, frames = pacore.Regions(outlines=[ring]), pacore.Frames(count=3, y_mm=[3, 2, 1])
    drawn = [regions.labels(Canvas(whole=(3, 4), frames=frames, planes=(n,))) for n in range(3)]
    assert drawn[1].tolist() == [[1, 1, 1, 0], [1, 0, 1, 0], [1, 1, 1, 0]]
    assert not (drawn[0].any() or drawn[2].any())
