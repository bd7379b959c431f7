"""Every step, metric and simulator on a small and a large input: from Python, and in a run."""

import itertools
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import pacore
from pacore.data.scan import Metadata
from pacore.pipeline.wiring import signature
from pacore.plugin import registry
from pacore.plugin.stages import STAGE_KINDS
from pacore.reading.blocks import Block
from pacore.reading.open_scan import OpenScan
from tests.speed.harness import Timing, best_of, command, traced_mb

#: For each simulator, its parameters at the two sizes.
SIZES = {
    "phantom": ({"trials": 2, "frames": 1, "samples": 1280}, {"trials": 2, "frames": 6}),
    "darkfield": tuple({"specimens": 2, "fields": 1, "pixels": side} for side in (64, 512)),
    "ovaries": tuple(
        {"patients": 12, "images": 1, "malignant_share": 0.5, "pixels": side} for side in (128, 512)
    ),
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
MIXTURES = {"levels": [0, 0.5, 1]}

#: The plugins that come last in a pipeline, with its simulator, earlier steps and their own keys.
PIPELINES = [
    ("analytic autofocus bandpass backprojection cf das dmas fk", "phantom", [], {}),
    ("lw-slsc m-slsc mv slsc", "phantom", [], {}),
    ("envelope", "phantom", MASKED[:2], {}),
    ("threshold", "phantom", MASKED[:3], {"inputs.image": "m-slsc"}),
    ("acoustic-spectra calibrated-spectra f-mode", "phantom", MASKED, RF),
    ("pca standardize", "phantom", SPECTRA, {}),
    ("atlas fuzzy-cmeans lda sparse", "phantom", [*SPECTRA, {"use": "pca"}], {}),
    ("atlas-mixture calibrated-mixture", "phantom", [*SPECTRA], {}),
    ("nnls nnmf unmix", "phantom", AMPLITUDES, {}),
    ("largest", "phantom", [*AMPLITUDES, {"use": "unmix"}], {}),
    ("reflectance", "darkfield", [], {}),
    ("pixel-spectra", "darkfield", PIXELS[:1], {}),
    ("glm kmeans kmeans-abundance mlp osca sam scattering sklearn svm", "darkfield", PIXELS, {}),
    ("radon-window", "ovaries", [], {}),
    ("ovarian", "ovaries", [{"use": "radon-window"}], {}),
]


def toml(table):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())


def time_step(name, data, steps, size):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "pipeline.toml"
        tables = "".join(f"[[step]]\n{toml(step)}" for step in steps)
        path.write_text(f"report.cases = 1\n[data]\n{toml(data)}{tables}")
        result = pacore.run(path, out=Path(folder) / "out")
        (method,) = result.methods
        stage = method.pipeline.step(name).stage
        inputs = result.outputs(method, method.cases[0]).inputs(name)
        shape = " × ".join(map(str, next(iter(inputs.values())).values.shape))
        seconds, peak_mb = best_of(lambda: stage(**inputs), 2), traced_mb(lambda: stage(**inputs))
        yield Timing(f"{name}, {shape}", seconds, peak_mb=peak_mb)
        yield command(f"{name}, pacore run on the {size} study", "run", path)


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
    pairs = {
        pacore.Labels: (labels, truth),
        pacore.Estimates: (guess, true),
        pacore.Image: (image, truth),
    }
    for entry in registry.entries("metric"):
        metric = pacore.create(entry.name)
        accepted = signature(type(metric)).inputs["predicted"]
        pair = next(pairs[kind] for kind in accepted if kind in pairs)
        work = partial(metric, *pair)
        yield Timing(f"{entry.name}, {side**2:,} rows", best_of(work, 3), peak_mb=traced_mb(work))


def simulate(name, parameters, seeds):
    """With a new seed each time, or a cache would answer."""
    for case in pacore.create(name, **parameters, seed=next(seeds))():
        source = OpenScan.open(case.data, Metadata())
        source.read(Block(), source.find_bands(None))


def time_simulators():
    for name, sizes in (SIZES | {"targets": ({"trials": 1}, {"trials": 10})}).items():
        for parameters in sizes:
            work = partial(simulate, name, parameters, itertools.count())
            yield Timing(f"{name}, {parameters}", best_of(work, 2), peak_mb=traced_mb(work))


def measure():
    built_in = {e.name for e in registry.entries(*STAGE_KINDS) if e.distribution == "pacore"}
    assert built_in == {name for names, *_ in PIPELINES for name in names.split()}
    for names, simulator, earlier, keys in PIPELINES:
        for name in names.split():
            for size, parameters in zip(("small", "large"), SIZES[simulator], strict=True):
                data = {"use": simulator, **parameters, **(MIXTURES if "mixture" in name else {})}
                yield from time_step(name, data, [*earlier, {"use": name, **keys}], size)
    for side in (100, 1000):
        yield from time_metrics(side)
    yield from time_simulators()
