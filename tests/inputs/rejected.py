"""Prints the share of sound, held-out rows that the test of unknown rows rejects.

Give it the folder of public data to include those.
"""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.io import loadmat

import pacore
from pacore.authoring.export import write_dataset

PHANTOM = {"frames": 1, "samples": 1280}


def show(name, verdicts):
    verdicts = np.concatenate(verdicts)
    print(f"{name}: {100 * np.mean(verdicts > 0):.2f}% of {len(verdicts):,}", flush=True)


def simulated(recipe, extractor, dataset, training, conditions, folder):
    changes = {"data": {"use": dataset, **training}, "report.cases": 0}
    model = pacore.run(recipe, out=folder / recipe, set=changes).model
    familiar = model.pipeline.steps[-1].familiar
    for name, condition in conditions.items():
        manifest = write_dataset(dataset, condition | {"seed": 77}, folder / f"{recipe} {name}")
        verdicts = []
        for row in pacore.read_table(manifest).rows:
            files = {key: row.cells.get(key) for key in ("file", "white", "dark", "ultrasound")}
            scans = {key: pacore.read(manifest.parent / f) for key, f in files.items() if f}
            verdicts.append(familiar.unlike(model(scans.pop("file"), **scans)[extractor]))
        show(f"{recipe}, {name}", verdicts)


def held_out(values, classes, groups, splits, kind=None):
    names = [str(index) for index in range(values.shape[1])]
    rows = pacore.Features(values=values, names=names, kind=kind)
    classes, groups = (np.unique(each, return_inverse=True)[1] for each in (classes, groups))
    return [
        pacore.Familiar.of(rows.select(known), classes[known], groups[known]).unlike(
            rows.select(new)
        )
        for known, new in splits
    ]


def by_group(groups):
    folds = np.unique(groups, return_inverse=True)[1] % 5
    return [(folds != fold, folds == fold) for fold in np.unique(folds)]


def ten_marks(classes):
    for seed in range(100, 120):
        draw = np.random.default_rng(seed).choice
        marks = np.hstack([draw(np.flatnonzero(classes == k), 10) for k in np.unique(classes)])
        yield marks, ~np.isin(np.arange(len(classes)), marks)


def real(data):
    cubes = data / "hyperspectral"
    for cube, key, truth in (
        ("samson/Samson.mat", "V", "samson/Samson_GT.mat"),
        ("jasper-ridge/jasperRidge2_R198.mat", "Y", "jasper-ridge/Jasper_GT.mat"),
    ):
        values, classes = loadmat(cubes / cube)[key].T, loadmat(cubes / truth)["A"].argmax(axis=0)
        show(
            f"{cube}, ten marks", held_out(values, classes, 0 * classes, ten_marks(classes), "raw")
        )

    core = pacore.read(cubes / "drill-core" / "REFLECTANCE_CORE_XYZ_ROI_1.tif").values[0]
    values = core.reshape(len(core), -1).T
    same, half = np.zeros(len(values)), np.arange(len(values)) < len(values) // 2
    for name, splits in (("halves", by_group(half)), ("ten marks", ten_marks(same))):
        show(f"drill core, {name}", held_out(values, same, same, splits, "reflectance"))

    with np.load(data / "photoacoustic" / "skin_tone" / "skin_tone.npz") as skin:
        columns = skin["spectrum_mean"], skin["roi"], skin["subject"]
        show("skin_tone, by volunteer", held_out(*columns, by_group(columns[2]), "pressure"))
    with np.load(cubes / "organ_spectra" / "organ_spectra.npz") as organs:
        columns = organs["mean"], organs["organ"], organs["species"]
        show("organs, by species", held_out(*columns, by_group(columns[2]), "reflectance"))
    table = np.unique(
        np.loadtxt(cubes / "skin_cancer_spectra/VNIR_data.txt", delimiter=","), axis=0
    )
    columns = table[:, :-1], table[:, -1], np.arange(len(table))
    show("skin cancer, ten marks", held_out(*columns, ten_marks(columns[1]), "reflectance"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for data in sys.argv[1:]:
        real(Path(data))
    others = {
        "new trials": {},
        "weak pulses": {"energies_mj": [[0.4, 1.8]]},
        "2 mm of fat": {"fat_mm": [2]},
        "5 mm of fat": {"fat_mm": [5]},
        "7 mm of fat": {"fat_mm": [7]},
        "saturated blood": {"so2": [0.9, 1]},
    }
    with TemporaryDirectory() as name:
        folder, few = Path(name), PHANTOM | {"trials": 2, "levels": [0.1, 0.5, 0.9]}
        conditions = {key: PHANTOM | {"trials": 4} | each for key, each in others.items()}
        simulated("atlas", "acoustic-spectra", "phantom", PHANTOM, conditions, folder)
        known = PHANTOM | {"levels": [0, 0.2, 0.4, 0.6, 0.8, 1], "trials": 4}
        conditions = {key: few | each for key, each in others.items()}
        simulated("mixture", "acoustic-spectra", "phantom", known, conditions, folder)
        conditions = {"new specimens": {"specimens": 12, "pixels": 32, "references": False}}
        known = {"specimens": 3, "pixels": 32}
        simulated("margins", "pixel-spectra", "darkfield", known, conditions, folder)
        known = {"patients": 12, "images": 1, "malignant_share": 0.4}
        conditions = {"new patients": {"patients": 50, "images": 1}}
        simulated("ovary", "ovarian", "ovaries", known, conditions, folder)
