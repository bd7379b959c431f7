"""Photon Monte Carlo in one scattering layer under air. Lengths are in mean free paths.

An objective catches under one photon in a thousand, so none is waited for: each collision scores
its chance of sending the photon straight into the aperture.
"""

import math

import attrs
import numpy as np

from pacore import Array, in_parallel, kernel

#: Each batch has its own seed, so the result does not depend on the number of threads.
_BATCHES = 16
_QUANTILES = 8192
_RADII = 4096
#: Light from deeper than this is dimmed by over e⁻¹⁶ on its way out.
_DEEPEST_SEEN = 16.0


@attrs.frozen(kw_only=True, eq=False)
class Medium:
    """A layer that is unbounded sideways."""

    #: The share of scattered light per steradian, at evenly spaced cosines from -1 to 1.
    phase: Array
    albedo: float = 1.0
    index: float = 1.0
    thickness: float = math.inf


@attrs.frozen(kw_only=True, eq=False)
class Escape:
    """Where a pencil beam's light went, as shares of all of it."""

    #: Diffusely, through the top; the mirror reflection is not in it.
    reflected: float
    transmitted: float
    #: Into the aperture, by the distance from the beam at which it left.
    collected: Array
    radii: Array


def trace(
    medium: Medium, *, photons: int, reach: float, incidence_deg: float = 0, aperture: float = 0
) -> Escape:
    """Follow photons until they leave, are absorbed, or are `reach` from where they entered."""
    cosines = np.linspace(-1, 1, len(medium.phase))
    cumulative = np.append(0, (medium.phase[1:] + medium.phase[:-1]).cumsum())
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    turns = np.interp(shares, cumulative / cumulative[-1], cosines)
    optics = float(medium.albedo), float(medium.index), float(medium.thickness)
    geometry = math.sin(math.radians(incidence_deg)), float(aperture), float(reach)
    per_batch = -(-photons // _BATCHES)
    totals, collected = np.zeros((_BATCHES, 2)), np.zeros((_BATCHES, _RADII))

    def work(start: int, stop: int) -> None:
        for batch in range(start, stop):
            random = np.random.default_rng(batch)
            totals[batch] = _walk(
                random, per_batch, medium.phase, turns, optics, geometry, collected[batch]
            )

    in_parallel(work, _BATCHES)
    reflected, transmitted = totals.mean(axis=0) / per_batch
    return Escape(
        reflected=float(reflected),
        transmitted=float(transmitted),
        collected=collected.mean(axis=0) / per_batch,
        radii=(np.arange(_RADII) + 0.5) * reach / _RADII,
    )


@kernel()
def fresnel(cosine: float, index: float) -> float:
    """The reflectance for unpolarised light that meets air from inside, at this cosine."""
    outside_squared = 1 - index * index * (1 - cosine * cosine)
    if outside_squared <= 0:
        return 1.0
    outside = math.sqrt(outside_squared)
    s = (index * cosine - outside) / (index * cosine + outside)
    p = (cosine - index * outside) / (cosine + index * outside)
    return (s * s + p * p) / 2


@kernel(inline="always")
def _azimuth(random: np.random.Generator) -> tuple[float, float]:
    """The cosine and sine of a uniform angle, without trigonometry (von Neumann, 1951)."""
    a, b, squared = 0.0, 0.0, 2.0
    while not 0 < squared <= 1:
        a, b = 2 * random.random() - 1, random.random()
        squared = a * a + b * b
    return (a * a - b * b) / squared, 2 * a * b / squared


@kernel()
def _turn(
    ux: float, uy: float, uz: float, cosine: float, around: tuple[float, float]
) -> tuple[float, float, float]:
    """A direction after scattering, in a frame that has no pole (Duff et al., 2017)."""
    sine, sign = math.sqrt(1 - cosine * cosine), math.copysign(1.0, uz)
    first, second, a = sine * around[0], sine * around[1], -1 / (sign + uz)
    b = ux * uy * a
    return (
        first * (1 + sign * ux * ux * a) + second * b + cosine * ux,
        first * sign * b + second * (sign + uy * uy * a) + cosine * uy,
        -first * sign * ux - second * uy + cosine * uz,
    )


@kernel()
def _walk(
    random: np.random.Generator,
    photons: int,
    phase: Array,
    turns: Array,
    optics: tuple[float, float, float],
    geometry: tuple[float, float, float],
    collected: Array,
) -> tuple[float, float]:
    albedo, index, thickness = optics
    incident_sine, aperture, reach = geometry
    entry_x = incident_sine / index
    entry_z = math.sqrt(1 - entry_x * entry_x)
    entering = 1 - fresnel(entry_z, index)
    cone = 1 - math.sqrt(1 - (aperture / index) ** 2)
    reflected = transmitted = 0.0
    for _ in range(photons):
        x = y = z = 0.0
        ux, uy, uz = entry_x, 0.0, entry_z
        step = random.standard_exponential()
        while x * x + y * y + z * z < reach * reach:
            depth = z + step * uz
            if not 0 <= depth <= thickness:
                wall = 0.0 if depth < 0 else thickness
                path = (wall - z) / uz
                x, y, z, step = x + path * ux, y + path * uy, wall, step - path
                if random.random() < fresnel(abs(uz), index):
                    uz = -uz
                    continue
                reflected += depth < 0
                transmitted += depth > 0
                break
            x, y, z = x + step * ux, y + step * uy, depth
            if albedo < 1 and random.random() >= albedo:
                break
            if z < _DEEPEST_SEEN and cone > 0:
                up = 1 - cone * random.random()
                vx, vy, vz = _turn(0.0, 0.0, -1.0, up, _azimuth(random))
                towards = ux * vx + uy * vy + uz * vz
                chance = phase[int((towards + 1) / 2 * (len(phase) - 1) + 0.5)] * 2 * math.pi * cone
                chance *= math.exp(-z / up) * (1 - fresnel(up, index))
                radius = math.sqrt((x + vx * z / up) ** 2 + (y + vy * z / up) ** 2)
                collected[int(min(radius / reach * _RADII, _RADII - 1))] += entering * chance
            cosine = turns[int(random.random() * _QUANTILES)]
            ux, uy, uz = _turn(ux, uy, uz, cosine, _azimuth(random))
            step = random.standard_exponential()
    return entering * reflected, entering * transmitted
