"""A mixture estimator that is fitted to known mixtures."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Self

import attrs
import numpy as np

from pacore import (
    Array,
    Estimates,
    Estimator,
    Example,
    Features,
    InputError,
    TrainingSet,
    between,
    fitted,
    gather,
    note,
    require_fitted,
    require_memory,
)
from pacore_plugins.common.learning.layout import FeatureLayout, require_state
from pacore_plugins.common.learning.mixing_regression import Basis, Curve
from pacore_plugins.common.learning.rowwise import answer_rows
from pacore_plugins.common.optics.dye_in_blood import DyeInBlood

_RIDGES = (1e-3, 1e-4, 1e-5)
_FOLDS = 5
_MAX_ROWS = 8000
_BLOCK_ROWS = 512
#: The estimates at which the interval's width is stored, and how far each looks to its sides.
_KNOTS = np.linspace(0, 1, 21)
_KNOT_REACH = 0.15
#: Unmixing holds at saturations that training lacks, which is worth an error so many times larger.
_UNMIXING_MARGIN = 1.5


@attrs.frozen(kw_only=True)
class CalibratedMixture(Estimator):
    """The share of one material in a mixture, with an interval, fitted to known mixtures.

    Pressures add, so a normalised amplitude spectrum follows each material's share of the signal.
    Kernel ridge regression estimates that share, and a fitted mixing curve turns it into a
    fraction. Features in dB below a peak, as from `acoustic-spectra`, are made amplitudes first.

    With three or more wavelengths, and blood as the value 0, it unmixes Hb, HbO2 and the other
    material, whose spectrum it learns. That tells a dye from blood of any saturation.

    Each training group is also estimated by a fit without it. Those errors choose the ridge and
    set the interval, which therefore allows for what differs between groups, and for nothing else.
    It needs three or more levels of `value`; train on several trials.
    """

    #: The share of pixels in new groups whose interval should hold the truth.
    coverage: float = attrs.field(default=0.9, validator=between(0.5, 0.99))

    layout: FeatureLayout | None = fitted()
    in_db: bool = fitted(default=False)
    #: The values that the fractions 0 and 1 stand for.
    span: Array | None = fitted()
    basis: Basis | None = fitted()
    curve: Curve | None = fitted()
    #: Takes the curve's place.
    unmixing: DyeInBlood | None = fitted()
    #: Half the interval's width, for evenly spaced estimates.
    margins: Array | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.layout is not None:
            require_state(self, span=(2,), margins=_KNOTS.shape)
            require_state(self.basis, means=(len(self.layout),))
            require_state(self.curve, coefficients=(len(require_fitted(self.basis)),))
            if self.unmixing is not None:
                require_state(self.unmixing, bands=(len(self.layout), None))

    @property
    def per_pixel(self) -> bool:
        return True

    def fit(self, examples: Iterable[Example]) -> Self:
        training = gather(examples, Estimates, max_rows=_MAX_ROWS)
        span = _span(training.truth)
        fractions = (training.truth - span[0]) / np.ptp(span)
        count = len(training.names)
        require_memory(32.0 * count**2, f"A regression on {count:,} features")
        # A sample counts once, however large its mask.
        _, sample, sizes = np.unique(
            training.groups + 1j * fractions, return_inverse=True, return_counts=True
        )
        weights = 1 / (sizes[sample] * len(sizes))

        in_db = bool(training.values.max() <= 0)
        values = _linear(training.values, in_db)
        basis = Basis.of(values, weights)
        terms, folds = basis(values), _folds(training)
        known = fractions, weights, folds
        held_out = [_held_out(partial(Curve.of, ridge=r), terms, *known) for r in _RIDGES]
        errors = np.abs(held_out - fractions) @ weights
        best = int(np.argmin(errors))
        estimates = held_out[best]
        unmixing = None
        if whole := DyeInBlood.of(training.names, values, fractions, weights):
            unmixed = _held_out(
                lambda *part: DyeInBlood.of(training.names, *part) or whole, values, *known
            )
            if np.abs(unmixed - fractions) @ weights < _UNMIXING_MARGIN * errors[best]:
                unmixing, estimates = whole, unmixed
        # As in conformal prediction, a small calibration set needs a higher quantile.
        quantile = min(1, self.coverage * (1 + 1 / len(sizes)))
        return attrs.evolve(
            self,
            layout=FeatureLayout.of(training),
            in_db=in_db,
            span=span,
            basis=basis,
            curve=Curve.of(terms, fractions, weights, _RIDGES[best]),
            unmixing=unmixing,
            margins=_margins(estimates, fractions, weights, quantile),
        )

    def __call__(self, features: Features) -> Estimates:
        values, usable = require_fitted(self.layout).values(features)
        basis, curve = require_fitted(self.basis), require_fitted(self.curve)
        fractions = np.full((len(values), 1), np.nan)
        estimate = self.unmixing or (lambda amplitudes: curve(basis(amplitudes)))
        answer_rows(
            lambda block: (estimate(_linear(block, self.in_db)),),
            values,
            usable,
            (fractions[:, 0],),
            _BLOCK_ROWS,
        )
        margins = np.interp(fractions, _KNOTS, require_fitted(self.margins))
        span = require_fitted(self.span)
        low, middle, high = (
            np.interp(fractions + side * margins, (0, 1), span) for side in (-1, 0, 1)
        )
        is_fraction = span.tolist() == [0, 1]
        names = ("fraction" if is_fraction else "value",)
        return Estimates(
            values=middle,
            low=low,
            high=high,
            names=names,
            is_fraction=is_fraction,
            rows=features.rows,
        )


def _span(truth: Array) -> Array:
    levels = np.unique(truth)
    if len(levels) < 3:
        raise InputError(
            "it needs three or more levels of `value` to learn from, and the training pixels have "
            f"only {' and '.join(f'{level:g}' for level in levels)}. Add known mixtures, or use "
            "the recipe mixture-paper, which needs only the two pure samples."
        )
    return np.array([0.0, 1.0]) if levels[0] >= 0 and levels[-1] <= 1 else levels[[0, -1]]


def _linear(values: Array, in_db: bool) -> Array:
    return 10 ** (np.minimum(values, 0, dtype=float) / 20) if in_db else values.astype(float)


def _folds(training: TrainingSet) -> Array:
    """A number for each row. Whole groups are held out, or whole levels if there is one group."""
    units = training.groups
    if np.ptp(units) == 0:
        note("All training scans are in one group, so the intervals may be too narrow for others.")
        units = training.truth
    folds: Array = np.unique(units, return_inverse=True)[1] % _FOLDS
    return folds


def _held_out(
    fit: Callable[[Array, Array, Array], Callable[[Array], Array]],
    values: Array,
    fractions: Array,
    weights: Array,
    folds: Array,
) -> Array:
    """Each row's estimate from a fit without its fold."""
    estimates = np.empty(len(values))
    for fold in np.unique(folds):
        kept = folds != fold
        estimates[~kept] = fit(values[kept], fractions[kept], weights[kept])(values[~kept])
    return estimates


def _margins(estimates: Array, fractions: Array, weights: Array, quantile: float) -> Array:
    """The typical error near each knot, scaled until it covers `quantile` of the errors."""
    errors = np.abs(estimates - fractions)
    nearness = weights * np.exp(-0.5 * np.square((_KNOTS[:, None] - estimates) / _KNOT_REACH))
    # Partly the overall error, since a pure sample at the end of the scale seems to have none.
    typical = nearness @ errors / nearness.sum(axis=1) + 0.25 * weights @ errors + 1e-12
    ratios = errors / np.interp(estimates, _KNOTS, typical)
    margins: Array = typical * np.quantile(ratios, quantile, weights=weights, method="inverted_cdf")
    return margins
