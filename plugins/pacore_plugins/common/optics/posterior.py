"""The posterior of the saturation, for many spectra at once."""

import attrs
import numpy as np

from pacore import Array, in_parallel, kernel
from pacore_plugins.common import lanes
from pacore_plugins.common.optics.colouring import Hypotheses

#: The relative noise that is assumed, and how many spare wavelengths that assumption is worth.
_USUAL_NOISE, _ITS_WEIGHT = 0.02, 2
_QUANTILES = (0.05, 0.5, 0.95)
#: Quantiles hold on average over the prior, and fail near 0 and 1, where arteries are. So the
#: interval takes in all that a likelihood-ratio test at 90% accepts: exp(−χ² / 2), for χ² = 2.706.
_LEAST_RATIO = 0.2585
#: The densities are Student's, (1 + χ² / ν)⁻¹⁶: real spectra stray further than Gaussian ones.
_TWICE_THE_POWER = 32


@attrs.frozen(eq=False)
class Posterior:
    """Each is `[spectrum]`. It is NaN for a spectrum that no hypothesis comes near."""

    low: Array
    median: Array
    high: Array
    #: The probabilities of the first two hypotheses.
    bare: Array
    melanin: Array


def posterior(logs: Array, hypotheses: Hypotheses, weights: Array, candidates: Array) -> Posterior:
    """For `logs[wavelength, spectrum]`, which have no mean, and `weights[hypothesis, spectrum]`.

    Weights that are the same for all spectra may have one column.
    """
    bands, count = logs.shape
    inside = hypotheses.basis @ logs
    # What lies outside all that tissue can do is noise.
    spare = np.einsum("ij,ij->j", logs, logs) - np.einsum("ij,ij->j", inside, inside)
    freedom = bands - 1 - len(inside)
    noise = (spare.clip(0) + _ITS_WEIGHT * _USUAL_NOISE**2) / (freedom + _ITS_WEIGHT)

    padded = count + -count % lanes.WIDTH
    given = np.ones((len(inside) + 1, padded), np.float32)
    given[:-1, :count], given[-1, :count] = inside, noise
    priors = np.ones((len(weights), padded if weights.shape[1] > 1 else lanes.WIDTH), np.float32)
    priors[:, : count if weights.shape[1] > 1 else None] = weights
    edges = np.r_[0, (candidates[1:] + candidates[:-1]) / 2, 1].astype(np.float32)
    model = hypotheses.axes, hypotheses.variances, hypotheses.means, edges
    found = np.empty((len(_QUANTILES) + 2, padded), np.float32)
    in_parallel(
        lambda start, stop: _weigh(given, priors, model, start, stop, found),
        padded // lanes.WIDTH,
        grain=1000,
    )
    return Posterior(*found[:, :count])


@kernel()
def _weigh(
    given: Array,
    priors: Array,
    model: tuple[Array, Array, Array, Array],
    start: int,
    stop: int,
    found: Array,
) -> None:
    axes, variances, means, edges = model
    hypotheses, candidates, size = means.shape
    along, precisions = np.empty((2, size, lanes.WIDTH), np.float32)
    chances = np.empty((candidates, lanes.WIDTH), np.float32)
    per_freedom = 1 / (_TWICE_THE_POWER - size)
    for at in range(start * lanes.WIDTH, stop * lanes.WIDTH, lanes.WIDTH):
        chances[:] = 0
        total, noise = lanes.splat(0), lanes.load(given, (size, at))
        for each in range(hypotheses):
            narrowness = lanes.splat(1)
            for axis in range(size):
                place = lanes.splat(0)
                for other in range(size):
                    place += axes[each, axis, other] * lanes.load(given, (other, at))
                precision = 1 / (noise + variances[each, axis])
                narrowness *= noise * precision
                lanes.store(along, (axis, 0), place)
                lanes.store(precisions, (axis, 0), precision * per_freedom)
            weight = lanes.load(priors, (each, at % priors.shape[1])) * lanes.sqrt(narrowness)
            evidence = lanes.splat(0)
            for candidate in range(candidates):
                misfit = lanes.splat(1)
                for axis in range(size):
                    off = lanes.load(along, (axis, 0)) - means[each, candidate, axis]
                    misfit += off * off * lanes.load(precisions, (axis, 0))
                # Any smaller, and the products would be subnormal numbers, which are slow.
                chance = lanes.if_less(misfit, 40, 1 / misfit, 0)
                for _ in range(4):
                    chance *= chance
                chance *= weight
                evidence += chance
                lanes.store(chances, (candidate, 0), lanes.load(chances, (candidate, 0)) + chance)
            total += evidence
            if each < 2:
                lanes.store(found, (len(_QUANTILES) + each, at), evidence)
        for row in range(len(_QUANTILES), len(found)):
            lanes.store(found, (row, at), lanes.load(found, (row, at)) / total)
        for row, quantile in enumerate(_QUANTILES):
            left, so2 = total * quantile, 0 / total
            for candidate in range(candidates):
                chance = lanes.load(chances, (candidate, 0))
                part = lanes.if_less(left, chance, left / chance, 1)
                so2 += lanes.if_less(0, left, part, 0) * (edges[candidate + 1] - edges[candidate])
                left -= chance
            lanes.store(found, (row, at), so2)
        best = lanes.splat(0)
        for candidate in range(candidates):
            chance = lanes.load(chances, (candidate, 0))
            best = lanes.if_less(best, chance, chance, best)
        low, high = lanes.load(found, (0, at)), lanes.load(found, (len(_QUANTILES) - 1, at))
        for candidate in range(candidates):
            chance, least = lanes.load(chances, (candidate, 0)), best * _LEAST_RATIO
            lower = lanes.if_less(least, chance, edges[candidate], low)
            upper = lanes.if_less(least, chance, edges[candidate + 1], high)
            low = lanes.if_less(lower, low, lower, low)
            high = lanes.if_less(high, upper, upper, high)
        lanes.store(found, (0, at), low)
        lanes.store(found, (len(_QUANTILES) - 1, at), high)
