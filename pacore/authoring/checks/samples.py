"""Sample cases that fit a plugin's annotations, in several forms, the likeliest first."""

from collections.abc import Callable
from itertools import product
from typing import Any

import attrs
import numpy as np

from pacore.authoring.checks import scenes
from pacore.authoring.checks.calls import in_frames
from pacore.authoring.checks.common import Forms
from pacore.authoring.checks.scenes import Scene
from pacore.base.checks import Array
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames
from pacore.data.grid import Grid
from pacore.data.image import Image, Kind, Mask
from pacore.data.rows import Rows
from pacore.data.tables import Estimates, Features, Labels
from pacore.pipeline.wiring import signature, truth_types
from pacore.plugin.companions import registered
from pacore.plugin.stages import Metric, Stage
from pacore.plugin.training import Example

_KINDS: tuple[Kind, ...] = ("envelope", "rf", "reflectance", "raw", "coherence", "db", "grey")
_BANDS_NM = (
    (700.0, 730.0, 760.0, 800.0, 850.0),
    (710.0, 870.0),
    tuple(map(float, range(480, 651, 10))),
    (800.0,),
)
_LONG = (0, 0, 1, 0, 1, 1, 1)
#: The first case, which the checks call the stage on, holds both materials.
_SHARES: dict[type, list[tuple[float, float]]] = {
    Labels: [(0, 1), (1, 0)] * 3,
    Estimates: [(0, 1), *[(share, share) for share in (0, 0.25, 0.5, 0.75, 1)] * 2],
}


def for_stage(stage: Stage) -> list[Forms]:
    """A stage that learns from images may want a truth for each frame, or for each pixel."""
    declared = signature(type(stage))
    takes_images = Image in next(iter(declared.inputs.values()))
    may_judge_frames = takes_images and stage.learns and {Labels, Estimates} & {*declared.returns}
    return [_forms(stage, by_frame) for by_frame in ([True] if may_judge_frames else []) + [False]]


def _forms(stage: Stage, by_frame: bool) -> Forms:
    declared = signature(type(stage))
    classes = ("other", getattr(stage, "positive", None) or "target")
    firsts = next(iter(declared.inputs.values()))
    truths = truth_types(stage) if stage.learns else (Labels,)
    omissions = dict.fromkeys([frozenset[str](), declared.optional])
    for first, omitted, truth in product(firsts, omissions, truths):
        types = {name: each[0] for name, each in declared.inputs.items() if name not in omitted}
        types[next(iter(declared.inputs))] = first
        kinds = _KINDS if Image in types.values() else _KINDS[:1]
        for bands_nm, kind in product(_BANDS_NM, kinds):
            cases = [
                Scene(kind=kind, wavelengths_nm=bands_nm, shares=shares, seed=seed)
                for seed, shares in enumerate(
                    _SHARES.get(truth, _SHARES[Labels]) if stage.learns else [(0, 1)]
                )
            ]
            examples = [_example(scene, types, truth, classes, by_frame) for scene in cases]
            yield examples if type(stage).pools is Stage.pools else [*map(_lengthened, examples)]


def _lengthened(example: Example) -> Example:
    """With enough frames to pool, a second apart."""
    frames = Frames(count=len(_LONG), times_s=np.arange(len(_LONG)))
    inputs = in_frames(example.inputs, _LONG)
    name, first = next(iter(inputs.items()))
    truth = example.truth.take(frame=_LONG)
    return attrs.evolve(example, inputs=inputs | {name: first.at(frames)}, truth=truth)


def _example(
    scene: Scene, types: dict[str, type], truth: type, classes: tuple[str, str], by_frame: bool
) -> Example:
    def made(name: str, cls: type) -> Any:
        companion = registered().get(name) if cls is Image else None
        if companion and companion.sample_level is not None:
            return scene.uniform(companion.sample_level)
        if companion and not companion.shares_bands:
            return attrs.evolve(scene, wavelengths_nm=(800.0,), seed=100 + scene.seed).image()
        makers: dict[type, Callable[[], Any]] = {
            ChannelData: lambda: scenes.point_source(seed=scene.seed),
            Grid: scenes.point_grid,
            Image: scene.image,
            Mask: scene.mask,
            Features: scene.features,
            Labels: lambda: scene.labels(scene.rows(), classes),
            Estimates: lambda: scene.estimates(scene.rows(), classes[::-1]),
        }
        return makers[cls]()

    inputs = {name: made(name, cls) for name, cls in types.items()}
    first = next(iter(inputs.values()))
    by_pixel = isinstance(first, Image) and not by_frame
    rows = Rows.of(first) if by_pixel else getattr(first, "rows", Rows(frames=2))
    known: dict[type, Callable[[], Any]] = {
        Labels: lambda: scene.labels(rows, classes),
        Estimates: lambda: scene.estimates(rows, ("value",)),
        Mask: scene.mask,
        Image: scenes.point_image if Grid in types.values() else attrs.evolve(scene, noise=0).image,
    }
    return Example(inputs=inputs, truth=known[truth](), group=str(scene.seed))


def for_metric(metric: Metric) -> Forms:
    """A good prediction, then a poor one of the same truth."""
    predictions, truths = signature(type(metric)).inputs.values()
    classes = ("background", getattr(metric, "positive", None) or "target")
    for predicted, truth in product(predictions, truths):
        marks = _marks(classes)
        known = {Labels: marks, Mask: marks.where(classes[1]), Image: _picture(_DISC)}.get(
            truth, _values(0)
        )
        yield [
            Example(inputs={"predicted": _prediction(predicted, classes, poor)}, truth=known)
            for poor in (False, True)
        ]


_GRID = Grid.regular((40, 48), 0.1)
_ROWS = Rows(frames=1, shape=_GRID.shape, grid=_GRID)
_RADII = np.hypot(*(np.indices(_GRID.shape) - np.reshape([20, 24], (2, 1, 1)))).ravel()
_DISC = np.exp(-((_RADII / 7.5) ** 16))


def _picture(values: Array) -> Image:
    return Image(values=values.reshape(1, 1, *_GRID.shape), kind="envelope", grid=_GRID)


def _marks(classes: tuple[str, str], radius: float = 8) -> Labels:
    return Labels(values=np.where(radius > _RADII, 2, 1), classes=classes, rows=_ROWS)


def _values(error: float) -> Estimates:
    values = np.linspace(0, 1, len(_ROWS))[:, None]
    values = values + error * np.random.default_rng(0).normal(0.5, 1, values.shape)
    return Estimates(
        values=values, names=["value"], low=values - 0.05, high=values + 0.05, rows=_ROWS
    )


def _prediction(cls: type, classes: tuple[str, str], poor: bool) -> Any:
    random = np.random.default_rng(0)
    if cls is Estimates:
        return _values(0.5 if poor else 0.01)
    if cls is Image:
        values = np.exp(-((_RADII / 12) ** 2)) if poor else _DISC
        return _picture(values + random.rayleigh(0.15 if poor else 0.002, len(values)))
    labels = _marks(classes)
    wrong = random.random(len(_ROWS)) < (0.4 if poor else 0)
    values = np.where(wrong, 3 - labels.values, labels.values)
    labels = attrs.evolve(labels, values=values, scores=np.eye(2)[values - 1])
    return labels.where(classes[1]) if cls is Mask else labels
