"""Model-based reconstruction."""

import math

import attrs
import numpy as np

from pacore import Array, between
from pacore_plugins.common.tomography.hearing import Hearing
from pacore_plugins.common.tomography.reconstruction import Former, Reconstruction
from pacore_plugins.common.tomography.solver import Misfit, solve
from pacore_plugins.common.tomography.survey import Findings

#: The variation's weight for clean data of one view. The model's errors average out over views.
_FOR_THE_MODEL = 0.08
#: For noise, the weight is its variance over the usual step between pixels.
_USUAL_STEP, _MOST_FOR_NOISE = 0.1, 0.5


@attrs.frozen(kw_only=True)
class ModelBased(Reconstruction):
    """The non-negative initial pressure that best explains the traces.

    It minimises the misfit to the forward model plus the picture's total variation, whose weight
    follows from the number of views and the noise. That removes the streaks of a sparse array, and
    restores much of what an arc does not see. Twice the signal gives exactly twice the image, so
    wavelengths and frames can be compared. The detector's impulse response is undone, or else its
    phase is estimated once for the scan. Inside a ring or an arc, the default field is the subject.

    The solver is that of Chambolle et al., SIAM J. Optim. 28(4), 2018.
    """

    #: Multiplies the weight of the total variation. More gives a flatter picture, and 0 none.
    smoothing: float = attrs.field(default=1, validator=between(0, 1000))
    #: The solver's steps. Each looks at an eighth of the elements, or at 16 or more.
    iterations: int = attrs.field(default=24, validator=between(1, 10_000))

    def _must_cover_mm(self, findings: Findings) -> list[Array]:
        return [findings.sources_mm]

    def _former(self, hearing: Hearing, findings: Findings) -> Former:
        for_model = _FOR_THE_MODEL / math.sqrt(len(hearing.views.order))
        for_noise = min(findings.noise_share**2 / _USUAL_STEP, _MOST_FOR_NOISE)
        variation = self.smoothing * (for_model + for_noise)
        misfit = Misfit(hearing)
        return lambda records: solve(misfit, records, variation, self.iterations)

    def _finished(self, pictures: Array) -> Array:
        return np.maximum(pictures, 0)
