"""What is saved is what was marked, and nothing else changes."""

from pathlib import Path

import attrs
import numpy as np
import pytest

import pacore
from pacore_napari import manifests, stacks
from pacore_napari.marks import Marks
from pacore_napari.study import Study

pytestmark = pytest.mark.usefixtures("workdir")
CLASSES = ["fat", "blood"]


def saved_and_opened(regions, on):
    pacore.create("geojson").write("a.geojson", regions)
    return Marks.of(pacore.read_regions("a.geojson"), on)


@pytest.mark.parametrize("seed", range(6))
def test_painted_pixels_come_back_exactly(seed):
    random = np.random.default_rng(seed)
    painted = random.choice(3, (2, 30, 20), p=random.dirichlet([2, 2, 2])).astype(np.uint8)
    grid = pacore.Grid.regular((30, 20), (0.0385, 0.3)) if seed % 2 else None
    on = stacks.in_memory("a", pacore.Image(values=painted[:, None], grid=grid, y_mm=[4, 7]))
    again = saved_and_opened(Marks.none(on).repainted(painted, CLASSES), on)
    assert np.array_equal(again.painting(CLASSES), painted)
    shapes = [(name, "polygon", corners) for name, corners in again.shapes()]
    redrawn = saved_and_opened(Marks.none(on).redrawn(shapes), on)
    assert np.array_equal(redrawn.painting(CLASSES), painted)
    painted[:, :, 5:9] = random.choice(3, (30, 4))
    repainted = saved_and_opened(again.repainted(painted, CLASSES), on)
    assert np.array_equal(repainted.painting(CLASSES), painted)


def test_what_is_not_edited_is_saved_as_it_was():
    grid = pacore.Grid.regular((30, 20), 0.3)
    on = stacks.in_memory("a", pacore.Image(values=np.ones((2, 1, 30, 20)), grid=grid, y_mm=[4, 7]))
    wide = pacore.Outline.of(pacore.Rectangle(label="fat", x0_mm=-9, x1_mm=0.9, z0_mm=0, z1_mm=50))
    outlines = [wide, attrs.evolve(wide, label="blood", y_mm=20)]
    marks = Marks.of(pacore.Regions(outlines=outlines), on)
    (painted := marks.painting(CLASSES))[1, 5, 15] = 2
    shapes = [(name, "polygon", corners) for name, corners in marks.shapes()]
    for saved in (marks.repainted(painted, CLASSES), marks.redrawn(shapes)):
        for before, after in zip(outlines, (saved.outlines[0], saved.outlines[-1]), strict=True):
            assert np.array_equal(before.rings, after.rings)
            assert (before.label, before.y_mm, None) == (after.label, after.y_mm, after.plane)


def test_a_stroke_on_an_outline_keeps_its_parts_outside_the_field():
    whole = pacore.Grid.regular((40, 40), 0.3)
    field = whole.take(z=slice(12, 25), x=slice(10, 30))
    on, wider = (
        stacks.in_memory("a", pacore.Image(values=np.ones((1, 1, *grid.shape)), grid=grid))
        for grid in (field, whole)
    )
    circle = np.exp(2j * np.pi * np.arange(17) / 17).view(float).reshape(-1, 2)
    rings = [[whole.x_mm[20], whole.z_mm[20]] + radius_mm * circle for radius_mm in (5.03, 1.91)]
    regions = pacore.Regions(outlines=[pacore.Outline(label="fat", rings=rings, in_mm=True)])
    marks, expected = Marks.of(regions, on), Marks.of(regions, wider).painting(CLASSES)
    (painted := marks.painting(CLASSES))[0, 0, :3] = expected[0, 12, 10:13] = 0
    saved = saved_and_opened(marks.repainted(painted, CLASSES), wider)
    assert np.array_equal(saved.painting(CLASSES), expected)


def test_a_region_across_the_slices_is_not_saved_as_a_sliver():
    on = stacks.in_memory("a", pacore.Image(values=np.ones((3, 1, 5, 5)), y_mm=[1, 2, 3]))
    with pytest.raises(pacore.InputError, match="across the slices"):
        Marks.none(on).redrawn([("a", "polygon", np.array([[0, 1, 2], [2, 1, 2], [2, 4, 2]]))])


def test_marks_that_could_not_be_saved_again_are_not_opened():
    scan = pacore.Image(values=np.ones((4, 1, 5, 5)), y_mm=[1, 2, 1, 2])
    each = pacore.Regions.of_stack(np.ones((4, 5, 5), int), pacore.Frames.of(scan), ["a"])
    with pytest.raises(pacore.InputError, match="both from slice to slice and in time"):
        Marks.of(each, stacks.in_memory("a", scan), scan)
    by_slice = pacore.Regions(outlines=[pacore.Outline(label="a", rings=[np.eye(3, 2)], y_mm=2)])
    with pytest.raises(pacore.InputError, match="these results have joined"):
        Marks.of(by_slice, stacks.in_memory("projection", scan.frame(0)), scan)


@pytest.mark.parametrize("used_as", ["regions", "regions,mask", "foreign"])
def test_only_the_viewers_own_file_for_that_one_purpose_is_replaced(used_as):
    np.save("a.npy", np.ones((5, 5)))
    regions = pacore.Regions(outlines=[pacore.Outline(label="a", rings=[np.eye(3, 2) / 3])])
    pacore.create("geojson").write(path := Path("a-regions.geojson"), regions)
    if used_as == "foreign":
        path.write_text(path.read_text().replace('"name"', '"area": 7, "name"'))
    cells = f",{path}" * (1 + used_as.count(","))
    Path("cases.csv").write_text(f"file,{used_as.replace('foreign', 'regions')}\na.npy{cells}")
    Study.open([Path("cases.csv")], {})[0].saved(0, {"regions": regions})
    assert Path("a-regions-2.geojson").exists() == (used_as != "regions")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("before", "row", "after"),
    [
        ('file,x\na,"1\n""2"""\nb,é', 1, 'file,x,regions\na,"1\n""2""",\nb,é,r'),
        (
            "Mice\r\n\r\nFile;Regions;x\r\na\r\nb;old;é\r\n",
            0,
            "Mice\r\n\r\nFile;Regions;x\r\na;r\r\nb;old;é\r\n",
        ),
        ("file\tpixel\n\tmm\n# é\na\t007\n", 0, "file\tpixel\tregions\n\tmm\t\n# é\na\t007\tr\n"),
        ("x,file\né,a", None, "x,file,regions\né,a,\n,,r\n"),
    ],
)
def test_no_other_byte_of_a_manifest_changes(before, row, after, encoding):
    (path := Path("cases.csv")).write_bytes(before.encode(encoding))
    manifests.enter(path, row, {"regions": "r"})
    assert path.read_bytes() == after.encode(encoding)


def test_a_name_stays_one_cell_and_no_formula():
    for row in (None, 0):
        manifests.enter(Path("cases.csv"), row, {"file": '=a,"b".npy'})
        assert pacore.read_table(Path("cases.csv"), ["file"]).rows[0].cells["file"] == '=a,"b".npy'
        assert "'=a" in Path("cases.csv").read_text()


def test_results_are_not_laid_over_another_study_with_the_same_names(monkeypatch):
    for level, folder in enumerate((Path("ours"), Path("other")), 1):
        folder.mkdir()
        np.save(folder / "a.npy", np.full((4, 5), level))
    monkeypatch.chdir("ours")
    pacore.run({"step": [{"use": "threshold"}], "report": {"cases": 0}}, "a.npy")
    monkeypatch.chdir("../other")
    (case,) = Study.open([Path("../ours/results")], {})[0].cases
    assert case.data.resolve().parent.name == "ours"
