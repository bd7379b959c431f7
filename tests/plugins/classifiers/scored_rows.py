"""Labelled rows for the tests of the classifiers that scikit-learn trains."""

import numpy as np

from pacore import Example, Features, Labels


def table(values):
    return Features(values=values, names=[f"f{i}" for i in range(values.shape[1])])


def clouds(counts, *, seed=0, apart=2.5, features=6):
    """A Gaussian cloud for each class, with features in very different units."""
    truth = np.repeat(np.arange(len(counts)), counts)
    values = np.random.default_rng(seed).normal(size=(len(truth), features))
    values += apart * np.eye(len(counts), features)[truth]
    return values * np.logspace(-3, 3, features) + 50, truth


def examples(values, truth, classes=("zebra", "ant", "moth", "bee", "yak")):
    labels = Labels(values=truth + 1, classes=classes[: truth.max() + 1])
    return [Example(inputs={"features": table(values)}, truth=labels)]
