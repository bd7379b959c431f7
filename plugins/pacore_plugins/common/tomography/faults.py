"""Elements that record something, but not the subject. A fit to them would draw streaks."""

import numpy as np

from pacore import Array
from pacore_plugins.common.tomography.solver import Misfit

#: An element's usual sample may be this many times the others' root mean square.
_LOUDEST = 3
#: A deaf element hears less than this share of what its neighbours do,
_LEAST_GAIN = 0.3
#: and that is this many times their usual difference.
_SURE = 8


def loud(record: Array) -> Array:
    """`[view]`: which traces are mostly noise that drowns the others' signals."""
    levels = np.sqrt(np.square(record).mean(axis=1))
    limit = _LOUDEST * np.median(levels[levels > 0]) if levels.any() else 0
    found = levels > limit
    found[found] = np.median(np.abs(record[found]), axis=1) > limit
    return np.asarray(found)


def deaf(misfit: Misfit, picture: Array, record: Array) -> Array:
    """`[view]`: which elements miss the sound of a rough picture `[z, x, 1]`, or invert it."""
    from scipy import ndimage

    modelled = misfit.modelled(picture)
    # The lowest frequencies come from outside the plane too, and so say least about an element.
    weights = misfit.weights(misfit.hearing.widths_mm([record]), 1)
    weighted = modelled.conj() * weights * np.arange(modelled.shape[1])[:, None]
    heard, due = (
        (weighted * each).real.sum(axis=(1, 2)) for each in (misfit.measured([record]), modelled)
    )
    # An element whose record hardly reaches the subject cannot be judged.
    judged, found = due > 0.05 * np.median(due), np.zeros(len(due), bool)
    if judged.any():
        gains = heard[judged] / due[judged]
        # A whole cable may have failed, so the neighbours reach far.
        usual = ndimage.median_filter(gains, len(gains) // 3 | 1, mode="mirror")
        spread = np.median(np.abs(gains - usual))
        found[judged] = (gains < _LEAST_GAIN * usual) & (usual - gains > _SURE * spread)
    return found
