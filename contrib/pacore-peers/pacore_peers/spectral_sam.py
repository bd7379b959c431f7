"""Spectral Python's spectral angles."""

from collections.abc import Iterable
from typing import Self

import attrs
import numpy as np

from pacore import Array, Classifier, Example, Features, Labels, fitted, gather, require_fitted
from pacore_peers.needs import peer


@attrs.frozen(kw_only=True)
class SpectralSam(Classifier):
    """Spectral Python's spectral angle mapper, with each class's mean spectrum, like `sam`."""

    endmembers: Array | None = fitted()
    classes: tuple[str, ...] = fitted(default=())

    def fit(self, examples: Iterable[Example]) -> Self:
        rows = gather(examples, Labels)
        means = [rows.values[rows.truth == k].mean(axis=0) for k in range(len(rows.classes))]
        return attrs.evolve(self, endmembers=np.array(means, np.float32), classes=rows.classes)

    def __call__(self, features: Features) -> Labels:
        # Its fastest type. A camera's integers would overflow in it.
        cube = features.values[None].astype(np.float32, copy=False)
        with np.errstate(invalid="ignore"):
            angles = peer("spectral").spectral_angles(cube, require_fitted(self.endmembers))[0]
        nearest = np.where(np.isnan(angles[:, 0]), 0, angles.argmin(axis=1) + 1)
        return Labels(values=nearest, classes=self.classes, rows=features.rows)
