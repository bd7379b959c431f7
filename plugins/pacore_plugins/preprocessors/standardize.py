"""Standard scores."""

from collections.abc import Iterable
from typing import Self

import attrs

from pacore import Example, Features, Preprocessor, fitted, gather, require_fitted
from pacore_plugins.feature_layout import FeatureLayout, require_state
from pacore_plugins.scaling import Scaling


@attrs.frozen(kw_only=True)
class Standardize(Preprocessor):
    """Gives each feature a mean of 0 and a standard deviation of 1 over the training rows.

    It needs no labels. A feature that was constant in training is only shifted.
    """

    layout: FeatureLayout | None = fitted()
    scaling: Scaling | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.layout is not None:
            require_state(require_fitted(self.scaling), means=(len(self.layout),))

    @property
    def per_pixel(self) -> bool:
        return True

    def fit(self, examples: Iterable[Example]) -> Self:
        training = gather(examples)
        layout = FeatureLayout.of(training)
        return attrs.evolve(self, layout=layout, scaling=Scaling.of(training.values))

    def __call__(self, features: Features) -> Features:
        layout = require_fitted(self.layout)
        return Features(
            values=require_fitted(self.scaling)(layout.values(features)),
            names=layout.names,
            wavelengths_nm=layout.wavelengths_nm,
            rows=features.rows,
        )
