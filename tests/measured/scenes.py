"""Maps Samson and Jasper Ridge from ten marked pixels a class, and scores all other pixels.

python tests/measured/scenes.py DATA
"""

import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats
from scipy.io import loadmat
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pacore

DRAWS, MARKS = 20, 10
SCENES = {
    "Samson": ("samson/Samson.mat", "V", "samson/Samson_GT.mat"),
    "Jasper Ridge": ("jasper-ridge/jasperRidge2_R198.mat", "Y", "jasper-ridge/Jasper_GT.mat"),
}
QUIET = {"data.axes": ["z", "x", "wavelength"], "report": {"cases": 0, "sections": [], "files": []}}


def read(folder, cube, key, truth):
    """`[z, x, band]` and `[z, x]`. The class of a pixel is its most abundant material."""
    spectra, classes = loadmat(folder / cube)[key].T, loadmat(folder / truth)["A"].argmax(axis=0)
    side = round(len(classes) ** 0.5)
    return spectra.reshape(side, side, -1, order="F"), classes.reshape(side, side, order="F") + 1


def maps(cube, marks, work):
    marked = marks > 0
    baseline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    baseline.fit(cube[marked], marks[marked])
    yield "logistic regression", baseline.predict(cube.reshape(marks.size, -1))
    np.save(work / "cube.npy", cube)
    np.save(work / "marks.npy", marks)
    (work / "cases.csv").write_text("file,truth\ncube.npy,marks.npy\n")
    for recipe, steps in (("tissue-map", ["smooth", "classifier"]), ("margins", ["osca"])):
        model = pacore.run(recipe, work / "cases.csv", out=work / recipe, set=QUIET).model
        outputs = model(pacore.Image(values=np.moveaxis(cube, -1, 0)[None]))
        yield from ((f"{recipe}, {step}", outputs[step].values) for step in steps)


def mean_with_interval(values):
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):.3f} [{np.mean(values) - reach:.3f}, {np.mean(values) + reach:.3f}]"


def compare(cube, truth, work):
    scores = {}
    for seed in range(DRAWS):
        random, marks = np.random.default_rng(seed), np.zeros(truth.shape, np.uint8)
        for each in np.unique(truth):
            marks.flat[random.choice(np.flatnonzero(truth == each), MARKS, replace=False)] = each
        for method, found in maps(cube, marks, work):
            scores.setdefault(method, []).append(
                np.mean((found == truth.ravel())[marks.ravel() == 0])
            )
    for method, values in scores.items():
        gain = mean_with_interval(np.subtract(values, scores["logistic regression"]))
        print(f"  {method}: {mean_with_interval(values)}, worst {min(values):.3f}, gain {gain}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, files in SCENES.items():
        print(name)
        with TemporaryDirectory() as folder:
            compare(*read(Path(sys.argv[1]) / "hyperspectral", *files), Path(folder))
