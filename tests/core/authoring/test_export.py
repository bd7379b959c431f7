from pathlib import Path

import numpy as np

import pacore

TRIANGLES = """
import attrs, numpy as np, pacore
@attrs.frozen(kw_only=True)
class Triangles(pacore.Dataset):
    seed: int = 7
    def __call__(self):
        outline = pacore.Outline(label="a", rings=[[(0, 0), (3, 0), (0, 2)]])
        drawn = pacore.Regions(outlines=[outline])
        box = pacore.Rectangle(label="b", x0_mm=0, x1_mm=1, z0_mm=2, z1_mm=3)
        image = pacore.Image(values=np.ones((1, 1, 4, 4)))
        return [pacore.Case(id="a", data=image, truth=drawn, companions={"regions": (box,)})]
    def write(self, data, stem):
        np.save(stem, data.values)
        return stem.with_suffix(".npy")
"""


def test_a_simulated_polygon_keeps_its_shape(cli):
    Path("mine.py").write_text(TRIANGLES)
    assert cli("simulate", "triangles", "--plugin", "mine.py").code == 0
    (case,) = pacore.list_cases("simulated/cases.csv")
    (outline,) = pacore.read_regions(case.truth).outlines
    assert np.array_equal(outline.rings[0], [(0, 0), (3, 0), (0, 2)])
    assert (case.companions["regions"].suffix, case.columns["seed"]) == (".csv", "7")


def test_classes_that_a_label_image_would_garble_are_refused(cli):
    picture = 'pacore.Regions(picture=np.ones((4, 4), int), classes=["fat, brown"])'
    Path("mine.py").write_text(TRIANGLES.replace("pacore.Regions(outlines=[outline])", picture))
    assert "no comma" in cli("simulate", "triangles", "--plugin", "mine.py").err
