"""Keeps the few features that tell most about the truth."""

from collections.abc import Iterable
from typing import Self

import attrs
import numpy as np

from pacore import (
    Array,
    Estimates,
    Example,
    Features,
    Labels,
    Preprocessor,
    TrainingSet,
    fitted,
    gather,
    note,
    require_fitted,
)
from pacore_plugins.common.learning.choosing import Learned, choose, learned_or_between
from pacore_plugins.common.learning.layout import FeatureLayout, damaged, require_state
from pacore_plugins.common.learning.scaling import Scaling

_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
#: A feature of which the chosen ones explain all but this share only repeats them.
_LEAST_NEW = 1e-8


@attrs.frozen(kw_only=True)
class Select(Preprocessor):
    """Keeps the bands or features that together predict the training labels or values best.

    It adds one at a time: the one that most improves a linear fit. So it passes over a band that
    only repeats its neighbour. Like every step that learns, it chooses afresh inside each fold.
    """

    #: How many to keep, at most. `"learned"` chooses up to 32 on held-out training groups.
    count: int | Learned = attrs.field(default="learned", validator=learned_or_between(1, 10_000))

    layout: FeatureLayout | None = fitted()
    #: The indices of the kept features, in the order in which they were chosen.
    kept: Array | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.layout is not None:
            require_state(self, kept=(None,))
            kept = require_fitted(self.kept)
            if kept.dtype.kind == "f" or not np.isin(kept, range(len(self.layout))).all():
                raise damaged("kept features")

    @property
    def per_pixel(self) -> bool:
        return True

    def fit(self, examples: Iterable[Example]) -> Self:
        truth = next((each.truth for each in examples if each.truth is not None), None)
        training = gather(examples, Estimates if isinstance(truth, Estimates) else Labels)
        if self.count == "learned":
            counts = list(dict.fromkeys(min(each, len(training.names)) for each in _COUNTS))
            count = choose(counts, training, _errors)
        else:
            count = self.count
        kept = _forward(training, count)
        note(f"select keeps, best first: {'; '.join(training.names[index] for index in kept)}.")
        return attrs.evolve(self, layout=FeatureLayout.of(training), kept=kept)

    def __call__(self, features: Features) -> Features:
        layout, kept = require_fitted(self.layout), np.sort(require_fitted(self.kept))
        values, usable = layout.values(features)
        return Features(
            values=np.where(usable[:, None], values[:, kept], np.float32(np.nan)),
            names=[layout.names[index] for index in kept],
            wavelengths_nm=None if layout.wavelengths_nm is None else layout.wavelengths_nm[kept],
            kind=features.kind,
            rows=features.rows,
        )


def _targets(rows: TrainingSet) -> tuple[Array, Array]:
    """`[row, target]`, and the root of a weight for each row by which all classes count alike."""
    if not rows.classes:
        return rows.truth[:, None], np.ones((len(rows.truth), 1))
    return np.eye(len(rows.classes))[rows.truth], np.bincount(rows.truth)[rows.truth, None] ** -0.5


def _forward(training: TrainingSet, count: int) -> Array:
    targets, roots = _targets(training)
    left = Scaling.of(training.values)(training.values.astype(np.float64)) * roots
    targets, basis = targets * roots, roots[:, 0]
    least = _LEAST_NEW * np.square(roots).sum()
    kept: list[int] = []
    while len(kept) < count:
        left -= np.outer(basis, basis @ left / (basis @ basis))
        sizes = np.einsum("ij,ij->j", left, left)
        if kept and sizes.max() <= least:
            break
        gains = np.square(targets.T @ left).sum(axis=0) / np.maximum(sizes, least)
        kept.append(int(np.where(sizes > least, gains, -1).argmax()))
        basis = left[:, kept[-1]].copy() if sizes.max() > least else basis
    return np.array(kept)


def _errors(count: int, known: TrainingSet, new: TrainingSet) -> Array:
    """`[new row]`: the squared error of a linear fit, as a share of the targets' variance."""
    kept = _forward(known, count)
    scaling, (targets, roots) = Scaling.of(known.values[:, kept]), _targets(known)

    def design(rows: TrainingSet) -> Array:
        return np.column_stack([scaling(rows.values[:, kept]), np.ones(len(rows.values))])

    slopes = np.linalg.lstsq(design(known) * roots, targets * roots)[0]
    errors: Array = np.square(design(new) @ slopes - _targets(new)[0]).sum(axis=1)
    return errors / (float(targets.var(axis=0).sum()) or 1)
