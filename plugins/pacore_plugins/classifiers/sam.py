"""The spectral angle mapper."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import attrs
import numpy as np

from pacore import (
    Array,
    Classifier,
    Example,
    Familiar,
    Features,
    Labels,
    between,
    fitted,
    require_fitted,
)
from pacore_plugins.common.spectra.library import Library
from pacore_plugins.common.spectra.library_file import FROM_FILES, Files
from pacore_plugins.common.spectra.marked import require_library


@attrs.frozen(kw_only=True)
class AngleClassifier(Classifier):
    """Names each pixel from a library of endmembers, which is learned or read from files."""

    ignores_brightness = True
    offers_files = ("library", "maps", "areas")

    #: A library file, or several to merge. With one, nothing is learned.
    library: Files = None
    #: Learn an endmember for each tissue in each specimen (or other group), not one for all.
    per_group: bool = False
    #: Also give scores, which `auc` needs: how much nearer a class is than the best other.
    scores: bool = False

    known: Library | None = fitted(default=FROM_FILES)

    @property
    def per_pixel(self) -> bool:
        return True

    @property
    def learns(self) -> bool:
        return not self.library

    def cutoffs(self, known: Library) -> list[float | None]:
        """The cut-off to use for each endmember, in radians."""
        raise NotImplementedError

    @cached_property
    def in_use(self) -> Library:
        """The library with the cut-offs that this stage applies."""
        known = require_fitted(self.known)
        return known.with_cutoffs(self.cutoffs(known))

    def __call__(self, features: Features) -> Labels:
        return self._classify(features, None)[0]

    def screen(self, familiar: Familiar, **inputs: Any) -> tuple[Labels, Array | None]:
        if type(self).__call__ is not AngleClassifier.__call__:  # A subclass answers its own way.
            return super().screen(familiar, **inputs)
        labels, unusual = self._classify(inputs["features"], familiar)
        return labels, np.flatnonzero(unusual)

    def _classify(self, features: Features, familiar: Familiar | None) -> tuple[Labels, Array]:
        return self.in_use.screen(
            features, with_scores=self.scores, darkest=self.dark_share(features), familiar=familiar
        )

    def dark_share(self, features: Features) -> float:
        """A pixel with less than this share of the darkest endmember's brightness is none."""
        return 0


@attrs.frozen(kw_only=True)
class Sam(AngleClassifier):
    """Spectral angle mapper: each pixel takes the class whose spectrum points the same way.

    An endmember is the mean spectrum of a class's marked pixels, and the least angle
    arccos(x·μ / |x||μ|) wins, so brightness does not matter. Pixels that are zero or blank are
    none. Cut-offs in a library file are for `osca`, and are not used here.

    Kruse et al., Remote Sensing of Environment 44, 1993.
    """

    #: A pixel that is this far or further from every endmember is none.
    cutoff_rad: float | None = attrs.field(default=None, validator=between(0, math.pi))

    def fit(self, examples: Iterable[Example]) -> Self:
        if not self.learns:
            return self
        return attrs.evolve(self, known=require_library(examples, per_group=self.per_group))

    def cutoffs(self, known: Library) -> list[float | None]:
        return [self.cutoff_rad] * len(known.endmembers)
