"""Tiny plugins whose answers are plain to see. Each call is logged to `calls.log`."""

import os
import time
from pathlib import Path

import attrs
import numpy as np

import pacore
from pacore import ChannelData, Estimates, Features, Grid, Image, Labels, Mask


def log(*words):
    with Path("calls.log").open("a") as file:
        print(*words, file=file)


@attrs.frozen(kw_only=True)
class FirstSamples(pacore.Beamformer):
    """The first samples of each element, as they are."""

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        log("beamform", data.values.shape[0] * data.values.shape[1])
        return Image(values=data.values.swapaxes(2, 3)[:, :, : len(grid.z_mm)], kind="envelope")


@attrs.frozen(kw_only=True)
class Scale(pacore.Preprocessor):
    factor: float = 2

    def __call__(self, image: Image) -> Image:
        return attrs.evolve(image, values=image.values * self.factor)


@attrs.frozen(kw_only=True)
class Above(pacore.Segmenter):
    level: float = 0.5
    pause_s: float = 0
    #: Whether it waits until there is a file called `gate`.
    gated: bool = False

    def __call__(self, image: Image) -> Mask:
        log("above", os.getpid(), pacore.thread_count())
        time.sleep(self.pause_s)
        while self.gated and not Path("gate").exists():
            time.sleep(0.02)
        if image.values.max() < -1e6:
            os._exit(1)
        if image.values.max() > 1e6:
            raise ZeroDivisionError("too bright")
        return Mask(values=image.values.max(axis=1) > self.level, grid=image.grid)


@attrs.frozen(kw_only=True)
class Values(pacore.FeatureExtractor):
    per_pixel = True
    cheap = True

    def __call__(
        self, image: Image, mask: Mask | None = None, white: Image | None = None
    ) -> Features:
        values = np.moveaxis(image.values if white is None else image.values / white.values, 1, -1)
        values = values.reshape(-1, values.shape[-1]) if mask is None else values[mask.over(image)]
        names = [f"band {band}" for band in range(values.shape[1])]
        return Features(values=values, names=names, rows=pacore.Rows.of(image, mask))


@attrs.frozen(kw_only=True)
class Nearest(pacore.Classifier):
    """The class of the nearest training row, or of the nearest class mean."""

    per_pixel = True
    memorise: bool = False
    limit: float = 1e9
    classes: tuple[str, ...] = pacore.fitted(default=())
    points: np.ndarray = pacore.fitted()
    numbers: np.ndarray = pacore.fitted()
    groups: tuple[str, ...] = pacore.fitted(default=())

    def fit(self, examples):
        log("fit")
        training = pacore.gather(examples, Labels)
        points, numbers = training.values, training.truth
        if not self.memorise:
            numbers = np.unique(numbers)
            points = np.array([training.values[training.truth == n].mean(axis=0) for n in numbers])
        groups = tuple(sorted({example.group for example in examples}))
        return attrs.evolve(
            self, classes=training.classes, points=points, numbers=numbers, groups=groups
        )

    def __call__(self, features: Features) -> Labels:
        distances = np.linalg.norm(features.values[:, None] - self.points, axis=2)
        values = (self.numbers[distances.argmin(axis=1)] + 1) * (distances.min(axis=1) < self.limit)
        return Labels(values=values, classes=self.classes, rows=features.rows)


@attrs.frozen(kw_only=True)
class Share(pacore.Estimator):
    per_pixel = True

    def __call__(self, features: Features) -> Estimates:
        values = features.values[:, :1] / features.values.sum(axis=1, keepdims=True)
        return Estimates(
            values=values, names=["share"], rows=features.rows, low=values - 0.1, high=values + 0.1
        )


@attrs.frozen(kw_only=True)
class Familiar(pacore.FeatureExtractor):
    """1 for a frame that it was fitted on, else 0."""

    cross_fit = True
    seen: np.ndarray = pacore.fitted()

    def fit(self, examples):
        return attrs.evolve(self, seen=np.array([e.inputs["image"].values.sum() for e in examples]))

    def __call__(self, image: Image) -> Features:
        return Features(values=[[float(image.values.sum() in self.seen)]], names=["familiar"])
