"""What is saved is what was marked, and nothing else changes."""

from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore_napari import manifests, marks, stacks

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize("seed", range(6))
def test_painted_pixels_come_back_exactly(seed):
    random = np.random.default_rng(seed)
    painted = random.choice(3, (2, 30, 20), p=random.dirichlet([2, 2, 2])).astype(np.uint8)
    grid = pacore.Grid.regular((30, 20), (0.0385, 0.3)) if seed % 2 else None
    on = stacks.in_memory("a", pacore.Image(values=painted[:, None], grid=grid, y_mm=[4, 7]))
    outlines = marks.traced(painted, ["fat", "blood"], on.grid, on)
    pacore.create("geojson").write("a.geojson", pacore.Regions(outlines=outlines))
    again = marks.outlines_of(pacore.read_regions("a.geojson"), on, None)
    assert np.array_equal(marks.painted(again, ["fat", "blood"], on), painted)
    shapes = [
        marks.drawn(o.label, "polygon", c, on) for o in again for c in marks.corners_of(o, on)
    ]
    assert np.array_equal(marks.painted(shapes, ["fat", "blood"], on), painted)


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
