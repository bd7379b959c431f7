"""Gaussian classes to learn from."""

import numpy as np

from pacore import Example, Features, Labels

CLASSES = ("a", "b", "c")


def table(values):
    values = np.asarray(values, float)
    return Features(values=values, names=[f"f{index}" for index in range(values.shape[1])])


def example(values, labels, group="", classes=CLASSES):
    truth = Labels(values=np.asarray(labels), classes=classes)
    return Example(inputs={"features": table(values)}, truth=truth, group=group)


def blobs(seed, apart=10, dimensions=3, rows=240):
    """Values and labels of three unit Gaussians, each `apart` along its own axis."""
    labels = np.arange(rows) % 3
    noise = np.random.default_rng(seed).normal(size=(rows, dimensions))
    return noise + apart * np.eye(3, dimensions)[labels], labels + 1
