"""Every step, metric and simulator on a small and a large input, with its memory."""

import itertools
import json
import tempfile
from functools import partial
from pathlib import Path

import attrs
import numpy as np

import pacore
from pacore.data.scan import Metadata
from pacore.pipeline.wiring import signature
from pacore.plugin import registry
from pacore.plugin.stages import STAGE_KINDS
from pacore.reading.blocks import Block
from pacore.reading.open_scan import OpenScan
from tests.speed.harness import Timing, best_of, traced_mb

#: For each simulator, its parameters at the two sizes.
SIZES = {
    "phantom": ({"trials": 2, "frames": 1, "samples": 1280}, {"trials": 2, "frames": 6}),
    "darkfield": tuple({"specimens": 2, "fields": 1, "pixels": side} for side in (64, 512)),
    "ovaries": tuple(
        {"patients": 12, "images": 1, "malignant_share": 0.5, "pixels": side} for side in (128, 512)
    ),
    "sheet": ({"views": [64]}, {"views": [256]}),
    "flaps": ({"wavelengths_nm": list(range(500, 1000, 20))}, {}),
}
#: Those of the simulators that no step here is timed on.
OTHER_SIZES = {
    "targets": ({"trials": 1}, {"trials": 10}),
    "vessels": ({"subjects": 1}, {"subjects": 4}),
    "gas-challenge": ({"animals": 1}, {"animals": 4}),
}
MASKED = [
    {"use": "bandpass"},
    {"use": "das"},
    {"use": "m-slsc", "refine_above": 0.2},
    {"use": "threshold", "inputs.image": "m-slsc"},
]
RF = {"inputs.image": "das"}
SPECTRA = [*MASKED, {"use": "acoustic-spectra", **RF}]
AMPLITUDES = [{"use": each} for each in ("analytic", "das", "envelope", "pixel-spectra")]
PIXELS = [{"use": "reflectance"}, {"use": "pixel-spectra"}]
WINDOW = [{"use": "radon-window"}]
MEASURED = [*WINDOW, {"use": "radiomics"}]
#: Further keys of `[data]` that a plugin needs.
DATA = {
    "atlas-mixture": {"levels": [0, 0.5, 1]},
    "calibrated-mixture": {"levels": [0, 0.5, 1]},
    "project": {"slice_mm": 0.5, "frames": 6},
}

#: The plugins that come last in a pipeline, with its simulator, earlier steps and their own keys.
PIPELINES = [
    ("analytic autofocus bandpass backprojection cf das dmas fk", "phantom", [], {}),
    ("auto average lw-slsc m-slsc mv slsc", "phantom", [], {}),
    ("fbp model-based", "sheet", MASKED[:1], {}),
    ("amplitude envelope", "phantom", MASKED[:2], {}),
    ("project register", "phantom", AMPLITUDES[:3], {}),
    ("threshold", "phantom", MASKED[:3], {"inputs.image": "m-slsc"}),
    ("acoustic-spectra calibrated-spectra f-mode", "phantom", MASKED, RF),
    ("pca standardize", "phantom", SPECTRA, {}),
    ("atlas fuzzy-cmeans lda sparse", "phantom", [*SPECTRA, {"use": "pca"}], {}),
    ("atlas-mixture calibrated-mixture", "phantom", [*SPECTRA], {}),
    ("nnls nnmf unmix", "phantom", AMPLITUDES, {}),
    ("largest", "phantom", [*AMPLITUDES, {"use": "unmix"}], {}),
    ("reflectance", "darkfield", [], {}),
    ("absorbance pixel-spectra", "darkfield", PIXELS[:1], {}),
    ("normalize pls-da select spectral-lda", "darkfield", PIXELS, {}),
    ("smooth", "darkfield", [*PIXELS, {"use": "spectral-lda"}], {}),
    ("tissue-indices", "flaps", [{"use": "absorbance"}, PIXELS[1]], {}),
    ("glm kmeans kmeans-abundance mlp osca sam scattering sklearn svm", "darkfield", PIXELS, {}),
    ("radon-window", "ovaries", [], {}),
    ("ovarian radiomics", "ovaries", WINDOW, {}),
    ("calibrate", "ovaries", [*MEASURED, {"use": "glm"}], {}),
    ("operating-point", "ovaries", [*MEASURED, {"use": "glm"}], {"positive": "malignant"}),
]


def toml(table):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())


def time_step(name, data, steps):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "pipeline.toml"
        tables = "".join(f"[[step]]\n{toml(step)}" for step in steps)
        path.write_text(f"report.cases = 0\n[data]\n{toml(data)}{tables}")
        result = pacore.run(path, out=Path(folder) / "out")
        (method,) = result.methods
        stage = method.pipeline.step(name).stage
        inputs = result.outputs(method, method.cases[0]).inputs(name)
        shape = " × ".join(map(str, next(iter(inputs.values())).values.shape))
        seconds, peak_mb = best_of(lambda: stage(**inputs), 2), traced_mb(lambda: stage(**inputs))
        return Timing(f"{name}, {shape}", seconds, peak_mb=peak_mb)


def time_metrics(side):
    random, grid = np.random.default_rng(0), pacore.Grid.regular((side, side), 0.1)
    distance = np.hypot(*np.indices(grid.shape) - side // 2).ravel()
    image = pacore.Image(
        values=(np.exp(-((10 * distance / side) ** 2)) + random.random(side**2) / 20).reshape(
            1, 1, side, side
        ),
        kind="envelope",
        grid=grid,
    )
    known = {"classes": ["target", "background"], "rows": pacore.Rows.of(image)}
    truth = pacore.Labels(values=1 + (distance > side / 4), **known)
    scores = random.random((side**2, 2))
    labels = pacore.Labels(values=1 + scores.argmax(axis=1), scores=scores, **known)
    guess, true = (
        pacore.Estimates(values=v, names=["v"], low=v - 0.1, high=v + 0.1)
        for v in scores.T[..., None]
    )
    mask = pacore.Mask(values=image.values[:, 0] > 0.5, grid=grid)
    reference = attrs.evolve(image, values=image.values.round(1))
    disc = attrs.evolve(image, values=image.values / 10 + truth.where("target").values)
    z, x = np.indices(grid.shape).reshape(2, -1) / side
    across = (abs(z - 0.5) < 0.03) & (abs(x - 0.75) < 0.1)
    edge = pacore.Labels(values=across.astype(int), classes=["edge"], rows=truth.rows)
    pairs = (labels, truth), (guess, true), (image, truth), (image, reference), (mask, truth)
    for entry in registry.entries("metric"):
        metric = pacore.create(entry.name)
        accepted = signature(type(metric)).inputs.values()
        pair = next(each for each in pairs if all(map(isinstance, each, accepted)))
        work = partial(metric, *((disc, edge) if entry.name == "edge-width" else pair))
        yield Timing(f"{entry.name}, {side**2:,} rows", best_of(work, 3), peak_mb=traced_mb(work))


def simulate(name, parameters, seeds):
    """With a new seed each time, or a cache would answer."""
    for case in pacore.create(name, **parameters, seed=next(seeds))():
        source = OpenScan.open(case.data, Metadata())
        source.read(Block(), source.find_bands(None))


def time_simulators():
    for name, sizes in (SIZES | OTHER_SIZES).items():
        for parameters in sizes:
            work = partial(simulate, name, parameters, itertools.count())
            yield Timing(f"{name}, {parameters}", best_of(work, 2), peak_mb=traced_mb(work))


def measure():
    built_in = {e.name for e in registry.entries(*STAGE_KINDS) if e.distribution == "pacore"}
    untimed = built_in - {name for names, *_ in PIPELINES for name in names.split()}
    assert not untimed, f"Add {untimed} to PIPELINES."
    for names, simulator, earlier, keys in PIPELINES:
        for name in names.split():
            for parameters in SIZES[simulator]:
                data = {"use": simulator, **parameters, **DATA.get(name, {})}
                yield time_step(name, data, [*earlier, {"use": name, **keys}])
    for side in (100, 1000):
        yield from time_metrics(side)
    yield from time_simulators()
