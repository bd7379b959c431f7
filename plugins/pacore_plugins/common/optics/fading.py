"""The light in tissue that is lit from above, from the image of what it absorbed.

Diffuse light obeys ∇²φ ∝ μs′ p, where p is the pressure: all the light that passes a depth is
absorbed below it. So the image, integrated twice, gives φ at each wavelength, whatever the skin and
the laser did to it. What is absorbed below the image follows from how the deep background fades.
"""

from typing import Self

import attrs
import numpy as np

from pacore import Array, Grid
from pacore_plugins.common.optics.colouring import Priors

_CELL_MM = 0.5
#: Light is not yet diffuse above the first. It takes the second to measure how it fades.
_DIFFUSE_MM, _LEAST_SPAN_MM = 2.0, 4.0
#: Diffuse light would fall to zero so far above the surface.
_BEYOND_MM = 1.5
#: Finer ripples of the beam die out within a few millimetres.
_FINEST_RIPPLE_PER_MM = 0.27
_ATTENUATIONS_PER_MM = np.geomspace(0.04, 0.8, 200)
#: The background varies by the first. A cell that is off by the second holds something else.
_UNEVENNESS, _OTHER_TISSUE = 0.1, 0.35
#: The share of a layer's cells that must be background.
_LEAST_BACKGROUND = 0.6
#: The two halves of an even layer fade at rates within this factor.
_UNSTEADY = 1.33


@attrs.frozen(kw_only=True, eq=False)
class Fading:
    """One frame's light, in cells that begin under the skin and end where the signal does."""

    #: `[z, x, wavelength]`: the pressure divided by it is 3 μa μs′, in 1/mm².
    light: Array
    #: `[z, x]`: the relative change of the light with that of the attenuation.
    sensitivity: Array
    #: `[wavelength]`: the background's effective attenuation, in 1/mm.
    attenuation: Array
    #: The share of the deep cells that fade with that attenuation, and by how many e-folds.
    background: float
    e_folds: float
    #: How fast their lower half fades, over their upper half. An offset or a noise floor slows it.
    steadiness: float
    #: `[z]` and `[x]`: the cell of each of the image's rows and columns.
    rows: Array
    columns: Array
    cell_depth_mm: float

    @classmethod
    def of(cls, pressure: Array, grid: Grid) -> Self | None:
        """From `pressure[wavelength, z, x]`; none unless it shows a layer some millimetres deep."""
        steps = [np.diff(mm) for mm in (grid.z_mm, grid.x_mm)]
        if any(len(step) < 8 or not 0 <= np.ptp(step) < 0.01 * step[0] for step in steps):
            return None
        down, across = (max(1, round(_CELL_MM / step[0])) for step in steps)
        cell_mm = down * steps[0][0], across * steps[1][0]
        cells = _binned(pressure, down, across)
        if min(cells.shape[1:]) < 8:
            return None
        brightness = cells.mean(axis=0)
        profile = np.median(brightness, axis=1)
        noise = 1.05 * float(np.median(np.abs(np.diff(cells[:, -len(profile) // 4 :], axis=2))))
        # The skin's own cell, and the next, which it spills into.
        first = int(np.argmax(profile >= profile.max() / 4)) + 2
        # Signed noise averages out over a row. Noise without a sign is a floor under each pixel.
        is_signed = (pressure[0] <= 0).any()
        floor = noise * np.sqrt(1 / cells[:, 0].size if is_signed else down * across)
        visible = profile[first:] > 4 * floor
        last = first + int(np.argmin(np.r_[visible, False]))
        if (last - first) * cell_mm[0] < _DIFFUSE_MM + _LEAST_SPAN_MM:
            return None
        cells, brightness = cells[:, first:last], brightness[first:last]
        layer = _Layer.of(cells, cell_mm)

        # First the deeper half, which is then extended upwards for as long as it fits.
        depth, expected = last - first, profile[first:last, None] + 0 * brightness
        top, highest = depth // 2, max(depth // 4, round(_DIFFUSE_MM / cell_mm[0]))
        margin = 3 * noise / np.sqrt(len(cells))
        alike = brightness < 2 * expected + margin
        for _ in range(3):
            weights = _inner(alike) / (noise**2 + (_UNEVENNESS * expected) ** 2)
            weights[:top] = 0
            if np.count_nonzero(weights.any(axis=1)) < 6:
                return None
            moments = layer.moments(weights)
            attenuation = _best_attenuation(moments)
            light = layer.light(attenuation, moments)
            expected = np.tensordot(attenuation**2, light, 1) / len(light)
            alike = np.abs(brightness - expected) < _OTHER_TISSUE * expected + margin
            other = np.flatnonzero(alike[: depth // 2].mean(axis=1) < _LEAST_BACKGROUND)
            top = min(depth // 2, max(highest, other.max(initial=0) + 2))
        used = np.flatnonzero(weights.any(axis=1))
        is_lower = np.arange(depth)[:, None] > np.median(used)
        upper, lower = (
            _best_attenuation(layer.moments(weights * half)).mean()
            for half in (~is_lower, is_lower)
        )
        nearby = layer.light(1.01 * attenuation, moments).mean(axis=0)
        with np.errstate(all="ignore"):
            sensitivity = 100 * np.abs(nearby / light.mean(axis=0) - 1)
        return cls(
            light=np.ascontiguousarray(np.moveaxis(light, 0, -1), np.float32),
            sensitivity=np.nan_to_num(sensitivity).astype(np.float32),
            attenuation=attenuation,
            background=float(alike[top:].mean()),
            e_folds=float(attenuation.mean() * (depth - top) * cell_mm[0]),
            steadiness=float(lower / upper),
            cell_depth_mm=cell_mm[0],
            rows=np.arange(len(grid.z_mm)) // down - first,
            columns=(np.arange(len(grid.x_mm)) // across).clip(max=light.shape[2] - 1),
        )

    def is_tissue(self, priors: Priors) -> bool:
        """Whether the background is even, and both it and its light have a tissue's colours.

        An echo or a streak of something brighter fades too, but alike at all wavelengths.
        """
        is_steady = 1 / _UNSTEADY < self.steadiness < _UNSTEADY
        if self.background < _LEAST_BACKGROUND or self.e_folds < 1 or not is_steady:
            return False
        light, logs = self.light.mean(axis=1)[len(self.light) // 2], np.log(self.attenuation)
        if (self.light <= 0).mean() > 0.02 or (light <= 0).any():
            return False
        as_tissue, as_streak = (
            max(_log_density(logs, draws, noise) for noise in (0.005, 0.015, 0.05))
            for draws in (priors.attenuations, 0 * priors.attenuations)
        )
        # What was integrated is the light over the scattering, which the noise here allows for.
        usual = np.quantile(_log_density(priors.lights, priors.lights, 0.1), 0.001)
        is_usual = _log_density(np.log(light), priors.lights, 0.1) > usual
        return bool(as_tissue > as_streak and is_usual)

    def at(self, pixels: Array) -> tuple[Array, Array]:
        """The light `[pixel, wavelength]` and its sensitivity, for flat indices into the image."""
        depth, width, bands = self.light.shape
        rows = self.rows.clip(0, depth - 1)
        cells = (rows[:, None] * width + self.columns).take(pixels)
        light = self.light.reshape(-1, bands).take(cells, axis=0)
        below = (self.rows - rows).clip(0).repeat(len(self.columns)).take(pixels)
        deep = np.flatnonzero(below)
        e_folds = np.outer(below[deep] * self.cell_depth_mm, self.attenuation)
        light[deep] *= np.exp(-e_folds.clip(max=20))
        return light, self.sensitivity.take(cells)


@attrs.frozen(eq=False)
class _Layer:
    """Where the tissue is even, the pressure is μ² times the light.

    The light is the integral, and what that leaves open: how much passes on below the image, which
    adds 1 + μ × height, and how uneven the beam is.
    """

    #: `[wavelength, z, x]`
    pressure: Array
    integral: Array
    #: `[term, z, x]`: 1, the height above the bottom, and the light under ripples of the beam.
    terms: Array

    @classmethod
    def of(cls, pressure: Array, cell_mm: tuple[float, float]) -> Self:
        depth, width = pressure.shape[1:]
        z_mm, x_mm = (np.indices((depth, width)) + 0.5) * np.reshape(cell_mm, (2, 1, 1))
        slowest = np.pi / (width * cell_mm[1])
        ripples = slowest * np.arange(1, np.clip(_FINEST_RIPPLE_PER_MM / slowest, 2, 8).round() + 1)
        beams = [np.cos(per_mm * x_mm) * np.exp(-per_mm * z_mm) for per_mm in ripples]
        terms = np.array([z_mm**0, depth * cell_mm[0] - z_mm, *beams])
        return cls(pressure, _integrated(pressure, cell_mm), terms)

    def moments(self, weights: Array) -> Array:
        """`[wavelength, term, term]`: weighted products of the pressure, the integral and terms."""
        used = weights > 0
        both = np.stack([self.pressure[:, used], self.integral[:, used]], axis=1)
        terms = np.broadcast_to(self.terms[:, used], (len(both), len(self.terms), used.sum()))
        stacked = np.concatenate([both, terms], axis=1)
        moments = (stacked * weights[used]) @ stacked.swapaxes(1, 2)
        # A ripple that has died out above the deep cells cannot be measured, and is left out.
        beams = np.arange(4, moments.shape[1])
        moments[:, beams, beams] += 1e-5 * weights.sum()
        return np.asarray(moments)

    def light(self, attenuation: Array, moments: Array) -> Array:
        """`[wavelength, z, x]`, by least squares."""
        mu = attenuation[:, None]
        free = np.tile(np.eye(len(self.terms))[:, 1:], (len(mu), 1, 1))
        free[:, 0, 0], free[:, 1, 0] = 1, attenuation
        lacking = moments[:, 2:, 0] / mu**2 - moments[:, 2:, 1]
        turned = free.swapaxes(1, 2)
        shares = np.linalg.solve(turned @ moments[:, 2:, 2:] @ free, turned @ lacking[..., None])
        return np.asarray(self.integral + np.tensordot((free @ shares)[..., 0], self.terms, 1))


def _best_attenuation(moments: Array) -> Array:
    """`[wavelength]`: the μ that leaves the least misfit, whatever the beam and its strength."""
    beams = np.linalg.solve(moments[:, 4:, 4:], moments[:, 4:, :4])
    moments, mu = moments[:, :4, :4] - moments[:, :4, 4:] @ beams, _ATTENUATIONS_PER_MM
    own, tail = np.zeros((2, 4, len(mu)))
    own[0], own[1], tail[2], tail[3] = 1, -(mu**2), 1, mu
    squares, shared, size = (
        (left * (moments @ right)).sum(axis=1)
        for left, right in ((own, own), (own, tail), (tail, tail))
    )
    misfit = squares - shared**2 / size
    best = misfit.argmin(axis=1).clip(1, len(mu) - 2)
    before, at, after = (misfit[np.arange(len(best)), best + step] for step in (-1, 0, 1))
    between = (before - after) / np.maximum(2 * (before - 2 * at + after), 1e-300)
    return np.asarray(mu[best] * (mu[1] / mu[0]) ** between.clip(-1, 1))


def _binned(values: Array, down: int, across: int) -> Array:
    """The means of whole cells, in which a blank counts as zero."""
    depth, width = values.shape[1] // down * down, values.shape[2] // across * across
    rows = sum(values[:, start:depth:down].astype(np.float32) for start in range(down))
    cells = sum(np.asarray(rows)[..., start:width:across] for start in range(across))
    return np.asarray(np.nan_to_num(cells, posinf=0, neginf=0) / (down * across), float)


def _inner(alike: Array) -> Array:
    """The cells whose neighbours are alike too, since an edge spills into the next cell."""
    padded = np.pad(alike, 1, constant_values=True)
    beside = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    return np.asarray(alike & beside)


def _integrated(pressure: Array, cell_mm: tuple[float, float]) -> Array:
    """The φ with ∇²φ = p that is zero at the bottom, under an even beam, with mirrors as sides."""
    from scipy import fft

    step_mm, (_, depth, width) = cell_mm[0], pressure.shape
    modes = np.ascontiguousarray(np.moveaxis(fft.dct(pressure, axis=2), 1, 0))
    per_mm = 2 * np.sin(np.pi * np.arange(1, width) / (2 * width)) / cell_mm[1]
    # An absorber's shadow falls off exponentially in each lateral mode, upwards and downwards.
    kept = np.exp(-per_mm * step_mm)
    from_above, from_below = modes[..., 1:].copy(), modes[..., 1:].copy()
    for row in range(1, depth):
        from_above[row] += kept * from_above[row - 1]
        from_below[-1 - row] += kept * from_below[-row]
    mirrored = (1 - per_mm * _BEYOND_MM) / (1 + per_mm * _BEYOND_MM) * from_below[0]
    shadows = from_above + from_below - modes[..., 1:]
    shadows -= mirrored * kept ** (np.arange(depth)[:, None, None] + 1)
    modes[..., 1:] = -shadows * step_mm / (2 * per_mm)
    absorbed = modes[::-1, :, 0].cumsum(axis=0)
    modes[::-1, :, 0] = (absorbed.cumsum(axis=0) - absorbed) * step_mm**2
    return np.asarray(fft.idct(np.moveaxis(modes, 0, 1), axis=2))


def _log_density(logs: Array, draws: Array, noise: float) -> Array:
    """Of `logs[..., wavelength]` at any brightness, under the draws' Gaussian with added noise."""
    covariance = np.cov(draws.T) + noise**2 * np.eye(draws.shape[1]) + 1e3
    off = logs - draws.mean(axis=0)
    misfit = (off * np.linalg.solve(covariance, off.T).T).sum(axis=-1)
    return np.asarray(-(misfit + np.linalg.slogdet(covariance)[1]) / 2)
