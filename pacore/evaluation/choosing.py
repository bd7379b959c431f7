"""Which of a sweep's settings did best within a fold's training cases."""

import math
from collections.abc import Sequence
from typing import Self

import attrs
import numpy as np

from pacore.evaluation.pixels import PixelSample, at_most, on_own_mask, on_shared_pixels
from pacore.evaluation.resampling import tolerant
from pacore.evaluation.samples import Sample
from pacore.evaluation.scores import RESAMPLED_PIXELS, first_metric
from pacore.pipeline.settings import Evaluate

_PARTS = 5


@attrs.frozen(kw_only=True, eq=False)
class Rehearsal:
    """How one setting did, by folds within the training cases."""

    #: The first metric, signed so that higher is better. NaN if the setting could not be fitted.
    merit: float = math.nan
    #: Where the setting chose its own pixels: how many, and a sample of them.
    mask_pixels: int = 0
    pixels: PixelSample | None = None

    @classmethod
    def of(cls, rows: Sample, mask_pixels: int, evaluate: Evaluate) -> Self:
        if not isinstance(rows, PixelSample):
            return cls(merit=_merit(rows, evaluate))
        pixels = at_most(rows, RESAMPLED_PIXELS) if mask_pixels else None
        merit = _merit(on_own_mask(rows), evaluate)
        return cls(merit=merit, mask_pixels=mask_pixels, pixels=pixels)

    def beats(self, wider: Self, evaluate: Evaluate) -> bool:
        """Two masks are compared on the pixels that they share, so the tighter gains nothing.

        It has learned from just those pixels, so it tends to lead there by a hair. The more it
        leaves out, the clearer its lead must be: two standard errors, from half of them on.
        """
        mine, other = self.pixels, wider.pixels
        if not (mine and other) or np.array_equal(mine.keys, other.keys):
            return self.merit > wider.merit
        if (both := on_shared_pixels(mine, other)) is None:
            return False
        lead = _merit(both[0], evaluate) - _merit(both[1], evaluate)
        left_out = min(1, wider.mask_pixels / self.mask_pixels - 1)
        return lead > 0 and lead > 2 * left_out * _standard_error(*both, evaluate)


def _standard_error(first: Sample, second: Sample, evaluate: Evaluate) -> float:
    """That of the difference in merit, by the jackknife over a few parts of the groups."""
    groups = np.unique(first.groups)
    count, leads = min(_PARTS, len(groups)), []
    for part in range(count if count > 1 else 0):
        kept = (each.select(~np.isin(each.groups, groups[part::count])) for each in (first, second))
        one, other = (_merit(each, evaluate) for each in kept)
        leads.append(one - other)
    known = [lead for lead in leads if np.isfinite(lead)]
    return math.sqrt((count - 1) * np.var(known)) if known else 0


def _merit(rows: Sample, evaluate: Evaluate) -> float:
    _, scorer, sign = first_metric(evaluate, rows)
    return round(sign * float(tolerant(scorer, rows.pair())), 12)


def best_settings(
    rehearsals: Sequence[Sequence[Rehearsal]], fold: int, evaluate: Evaluate, count: int
) -> list[int]:
    """The places of a fold's best settings in `rehearsals[setting][fold]`, the best first.

    The widest mask leads until another setting beats it. It is empty if none could be fitted.
    """
    widths = {
        place: each.mask_pixels
        for place, each in enumerate(own[fold] for own in rehearsals)
        if not math.isnan(each.merit)
    }
    left, ranked = sorted(widths, key=lambda place: -widths[place]), list[int]()
    while left and len(ranked) < count:
        best = left[0]
        for place in left[1:]:
            if rehearsals[place][fold].beats(rehearsals[best][fold], evaluate):
                best = place
        ranked.append(best)
        left.remove(best)
    return ranked
