"""Standard scores."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from pacore import (
    Array,
    Example,
    Features,
    InputError,
    Preprocessor,
    between,
    fitted,
    gather,
    note,
    require_fitted,
    suggest,
)
from pacore_plugins.common.learning.layout import FeatureLayout, require_state
from pacore_plugins.common.learning.scaling import Scaling


@attrs.frozen(kw_only=True)
class Standardize(Preprocessor):
    """Gives each feature a mean of 0 and a standard deviation of 1 over the training rows.

    It needs no labels. A feature that was constant in training is only shifted.
    """

    #: The features to pass on, by name. `*` stands for any text, as in `pa_*`.
    keep: tuple[str, ...] = attrs.field(default=("*",), converter=tuple)

    #: A row with a feature beyond this many deviations is unlike any that was learned, and blank.
    limit: float | None = attrs.field(default=None, validator=between(1, 1e9))

    #: What the features' variances add up to; by default, 1 for each. Give several extractors the
    #: same, and the one with the most features does not drown out the others.
    total_variance: float | None = attrs.field(default=None, validator=between(1e-9, 1e9))

    layout: FeatureLayout | None = fitted()
    scaling: Scaling | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.layout is not None:
            require_state(require_fitted(self.scaling), means=(len(self.layout),))
            if self._kept.size == 0:
                advice = suggest("".join(self.keep[:1]), self.layout.names)
                raise InputError(f"keep matches none of the features. {advice}")

    @cached_property
    def _kept(self) -> Array:
        names = require_fitted(self.layout).names
        return np.flatnonzero([any(fnmatchcase(n, each) for each in self.keep) for n in names])

    @property
    def per_pixel(self) -> bool:
        return True

    def fit(self, examples: Iterable[Example]) -> Self:
        training = gather(examples)
        for pattern in self.keep:
            if not any(fnmatchcase(name, pattern) for name in training.names):
                text = f"keep has {pattern!r}, which matches no feature."
                if "*" not in pattern:  # A whole family may be absent, as without ultrasound.
                    raise InputError(f"{text} {suggest(pattern, training.names)}")
                note(text)
        layout = FeatureLayout.of(training)
        return attrs.evolve(self, layout=layout, scaling=Scaling.of(training.values))

    def __call__(self, features: Features) -> Features:
        layout, kept = require_fitted(self.layout), self._kept
        values, usable = layout.values(features)
        scaled = require_fitted(self.scaling)(values)[:, kept]
        scaled[~usable] = np.nan
        if self.limit is not None and (far := np.abs(scaled) > self.limit).any():
            scaled[far.any(axis=1)] = np.nan
            note(
                f"Some rows are unlike any that the model learned from, and get no answer: a "
                f"feature lies over {self.limit:g} deviations out. Check the scans for captions, "
                "colour bars or another export."
            )
        if self.total_variance is not None:
            scaled *= (self.total_variance / len(kept)) ** 0.5
        return Features(
            values=scaled,
            names=[layout.names[index] for index in kept],
            wavelengths_nm=None if layout.wavelengths_nm is None else layout.wavelengths_nm[kept],
            rows=features.rows,
        )
