"""Filtered back-projection."""

import attrs

from pacore_plugins.common.tomography.hearing import Hearing
from pacore_plugins.common.tomography.reconstruction import Former, Reconstruction
from pacore_plugins.common.tomography.survey import Findings


@attrs.frozen(kw_only=True)
class Fbp(Reconstruction):
    """Filtered back-projection: the initial pressure in one pass, signed and filled.

    It is the forward model's adjoint with a ramp filter, which comes to back-projecting the
    Hilbert transform of each trace. The detector's impulse response is undone, or else its phase
    is estimated once for the scan. Few views leave streaks, which `model-based` removes.
    """

    def _former(self, hearing: Hearing, findings: Findings) -> Former:
        return hearing.filtered_backprojection
