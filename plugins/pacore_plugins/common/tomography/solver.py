"""The non-negative pictures of least misfit and total variation.

The method is the stochastic primal-dual hybrid gradient (Chambolle, Ehrhardt, Richtárik and
Schönlieb, SIAM J. Optim. 28(4), 2018), here with a fixed order. Each iteration looks at a few
views from all round the subject, and remembers what the others last asked for.
"""

import math
from collections.abc import Sequence

import numpy as np

from pacore import Array, thread_count
from pacore_plugins.common.lanes import aligned_zeros
from pacore_plugins.common.tomography.arcs import ALL, MARGIN
from pacore_plugins.common.tomography.hearing import Hearing
from pacore_plugins.common.tomography.variation_kernel import descend

_VIEWS_AT_ONCE, _MOST_SUBSETS = 16, 8
#: Long steps first fill in what no view sees; short ones then average the views.
_FIRST_STEP, _LAST_STEP = 2, 0.8
#: The gain of a subset, there and back, that the steps allow for. They are cut if it is more.
_GAIN = 1.6


class Misfit:
    """The weighted misfit of pictures, on the spectra of the windows.

    Weighting the pressure by 1 / |f| makes a pass there and back nearly the identity. Above the
    frequency at which neighbouring views stop overlapping, the weight falls as 1 / f² instead.
    """

    def __init__(self, hearing: Hearing) -> None:
        self.hearing, line, arcs = hearing, hearing.line, hearing.arcs
        # An element is no point, so nothing comes closer to it than about a millimetre.
        distances_mm = np.maximum(arcs.distances_mm, min(1, 10 * line.pixel_mm))[..., None]
        inward = 0.5 - np.abs(np.linspace(-0.5, 0.5, arcs.samples))[:, None]
        fade = np.sin(np.interp(inward, (0, MARGIN / (1 + 2 * MARGIN)), (0, np.pi / 2))) ** 2
        self._spreading = 1 / distances_mm
        self._gains = (fade * hearing.recorded[..., None] * np.sqrt(distances_mm)).astype("f4")
        self._cycles_per_mm = np.fft.rfftfreq(arcs.samples, line.step_mm)[:, None]
        passed = np.interp(self._cycles_per_mm, line.cycles_per_mm, hearing.passed, right=0)
        self._passed = passed.astype(np.float32)

    def weights(self, widths_mm: Array, subsets: float) -> Array:
        """`[view, frequency, record]`, for views that are that many times as far apart."""
        line, arcs, frequencies = self.hearing.line, self.hearing.arcs, self._cycles_per_mm
        slopes = (2 * np.sin(np.pi * frequencies * line.step_mm)).clip(1e-9)
        ramp = frequencies * line.pixel_band(frequencies) * line.pixel_mm**2 / line.step_mm
        side_mm = line.pixel_mm * math.sqrt(arcs.x.size * arcs.z.size)
        apart_mm = side_mm * subsets * widths_mm * self._spreading[:, arcs.samples // 2, None]
        overlap = 1 / np.sqrt(1 + (apart_mm * frequencies.astype(np.float32)) ** 2)
        return np.asarray(widths_mm * (ramp / slopes**2).astype(np.float32) * overlap)

    def measured(self, records: Sequence[Array]) -> Array:
        """The records' spectra, in the units of `modelled` and blurred as those are."""
        from scipy import fft

        line = self.hearing.line
        turns = line.cycles_per_mm * line.step_mm
        # A difference is the slope half a step earlier.
        blur = line.interpolation() * np.sinc(turns) * np.exp(-1j * np.pi * turns)
        stack = self.hearing.windows(
            records, 4 * np.pi * (line.step_mm / line.pixel_mm) ** 2 * blur
        )
        stack *= self._gains
        return np.asarray(fft.rfft(stack, axis=1, workers=thread_count()))

    def modelled(self, pictures: Array, views: slice = ALL) -> Array:
        from scipy import fft

        sums = self.hearing.arcs.project(pictures, views)
        sums *= self._spreading[views]
        slopes = np.zeros_like(sums)
        np.subtract(sums[:, 1:], sums[:, :-1], out=slopes[:, 1:])
        slopes *= self._gains[views]
        spectra: Array = fft.rfft(slopes, axis=1, workers=_workers(slopes))
        spectra *= self._passed
        return spectra

    def transposed(self, spectra: Array, pictures: Array, views: slice = ALL) -> Array:
        from scipy import fft

        arcs = self.hearing.arcs
        slopes = fft.irfft(spectra * self._passed, arcs.samples, 1, workers=_workers(spectra))
        slopes *= self._gains[views]
        sums = aligned_zeros(*slopes.shape)
        np.subtract(slopes[:, :-1], slopes[:, 1:], out=sums[:, :-1])
        sums *= self._spreading[views]
        return arcs.backproject(sums, pictures, views)

    def unexplained(self, pictures: Array, records: Sequence[Array]) -> Array:
        """`[record]`: the share of each record's weighted energy that its picture leaves."""
        measured, weights = self.measured(records), self.weights(self.hearing.widths_mm(records), 1)
        left = self.energy(self.modelled(pictures) - measured, weights)
        return np.asarray(left / self.energy(measured, weights).clip(1e-300))

    def energy(self, spectra: Array, weights: Array) -> Array:
        """`[record]`"""
        power = (spectra.real**2 + spectra.imag**2) * weights
        return np.asarray(_totals(power) * 2 / self.hearing.arcs.samples)


def _workers(stack: Array) -> int:
    return thread_count() if stack.size > 100_000 else 1


def _totals(stack: Array) -> Array:
    """`[record]`"""
    return np.asarray(stack.sum(axis=0).sum(axis=0, dtype=float))


def _squares(pictures: Array) -> Array:
    """`[record]`"""
    rows = pictures.reshape(len(pictures), -1)
    return _totals(np.einsum("ij,ij->j", rows, rows).reshape(1, *pictures.shape[1:]))


def typical(pictures: Array) -> Array:
    """`[record]`: the mean magnitude, with each pixel counted by its own magnitude."""
    return np.asarray(_squares(pictures) / _totals(np.abs(pictures)).clip(1e-30))


def solve(misfit: Misfit, records: Sequence[Array], variation: float, iterations: int) -> Array:
    """`[z, x, record]`. The variation counts in proportion to each picture's `typical` value."""
    hearing = misfit.hearing
    widths_mm, measured = hearing.widths_mm(records), misfit.measured(records)
    subsets = int(np.clip(len(measured) // _VIEWS_AT_ONCE, 1, _MOST_SUBSETS))
    pictures, gradient, change = (hearing.arcs.blank(measured.shape[2]) for _ in range(3))
    weights = misfit.weights(widths_mm, 1)
    misfit.transposed(measured * weights, pictures)
    scales = typical(pictures).astype(np.float32)
    shrink = 1 / np.where(scales > 0, scales, 1)
    measured *= shrink
    np.maximum(np.multiply(pictures, shrink, out=pictures), 0, out=pictures)

    reach = misfit.weights(hearing.views.widths_mm().astype("f4")[:, None, None], subsets) / _GAIN
    reach += np.float32(1e-20)
    duals = np.zeros_like(measured)
    rows, columns, lanes = pictures.shape
    down, across = (
        aligned_zeros(rows + 1, columns * lanes),
        aligned_zeros(rows, (columns + 1) * lanes),
    )
    flat = pictures.reshape(rows, -1), gradient.reshape(rows, -1), change.reshape(rows, -1)
    steps = np.geomspace(_FIRST_STEP, _LAST_STEP / subsets**0.5, iterations, dtype="f4")
    for turn, step in enumerate(steps):
        views = slice(turn * _stride(subsets) % subsets, None, subsets)
        rates, weight = reach[views] / step, weights[views]
        wanted = weight * (misfit.modelled(pictures, views) - measured[views]) - duals[views]
        wanted *= rates / (rates + weight)
        misfit.transposed(wanted, change, views)
        # Close to the elements the gain has no useful bound, so it is measured along the step.
        allowed = misfit.energy(wanted, 1 / reach[views]) / subsets
        shares = np.minimum(1, allowed / _squares(change).clip(1e-30)).astype(np.float32)
        duals[views] += wanted * shares
        smoothing = step * np.float32(max(variation, 1e-9))
        descend(*flat, np.tile(shares, columns), step, np.float32(subsets), smoothing, down, across)
    pictures *= scales
    return pictures


def _stride(subsets: int) -> int:
    """From one subset to the next, so that successive views lie far apart."""
    return next(n for n in range(round(0.38 * subsets), subsets + 2) if math.gcd(n, subsets) == 1)
