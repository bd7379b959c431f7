"""A thin sheet of small Gaussian spheres: its sound and its initial pressure, both in closed form.

Nothing here is shared with the forward model, so that a reconstruction cannot be flattered by
inverting its own approximations. Places are x + iz, in mm.
"""

import attrs
import numpy as np

from pacore import Array, Grid, in_parallel, kernel

#: The standard deviation of each sphere.
SPHERE_MM = 0.06
#: Spheres this close merge into a sheet that is even to 0.1%.
_SPACING_MM = 0.1
_REACH = 5


@attrs.frozen(eq=False)
class Spheres:
    places_mm: Array
    #: Each sphere's pressure times its volume, over a slice of 1 mm.
    amounts_mm2: Array

    def __add__(self, other: "Spheres") -> "Spheres":
        return Spheres(
            np.append(self.places_mm, other.places_mm),
            np.append(self.amounts_mm2, other.amounts_mm2),
        )

    def pressure(self, grid: Grid) -> Array:
        """`[z, x]`: the initial pressure, averaged through a slice of 1 mm."""
        down, across = (
            np.exp(-0.5 * (np.subtract.outer(centres_mm, places_mm) / SPHERE_MM) ** 2)
            for centres_mm, places_mm in (
                (grid.z_mm, self.places_mm.imag),
                (grid.x_mm, self.places_mm.real),
            )
        )
        return np.asarray(down * self.amounts_mm2 @ across.T / (2 * np.pi * SPHERE_MM**2))

    def sound(self, positions_mm: Array, sample_mm: float, samples: int) -> Array:
        """`[element, time]` at point detectors, from time 0. Sound goes `sample_mm` in a sample."""
        peaks = self.amounts_mm2 / ((2 * np.pi) ** 1.5 * SPHERE_MM**3)
        traces = np.zeros((len(positions_mm), samples))

        def hear(start: int, stop: int) -> None:
            for (x, y, z), trace in zip(positions_mm[start:stop], traces[start:stop], strict=True):
                _add_waves(
                    np.hypot(np.abs(self.places_mm - x - 1j * z), y), peaks, sample_mm, trace
                )

        in_parallel(hear, len(traces))
        return traces


@kernel()
def _add_waves(distances_mm: Array, peaks: Array, sample_mm: float, trace: Array) -> None:
    """A spherically symmetric p0(r) radiates (R − ct) p0(|R − ct|) / 2R."""
    for sphere, distance_mm in enumerate(distances_mm):
        first = max(0, int((distance_mm - _REACH * SPHERE_MM) / sample_mm) + 1)
        stop = min(trace.size, int((distance_mm + _REACH * SPHERE_MM) / sample_mm) + 1)
        for time in range(first, stop):
            ahead_mm = distance_mm - time * sample_mm
            initial = peaks[sphere] * np.exp(-0.5 * (ahead_mm / SPHERE_MM) ** 2)
            trace[time] += ahead_mm * initial / (2 * distance_mm)


def disc(centre_mm: complex, width_mm: float, pressure: float = 1) -> Spheres:
    """Rings of spheres, which keep its rim smooth."""
    rings = max(1, round(width_mm / 2 / _SPACING_MM))
    step_mm = width_mm / 2 / rings
    places, amounts = [], []
    for ring in range(rings):
        count, radius_mm = round(2 * np.pi * (ring + 0.5)), (ring + 0.5) * step_mm
        places.append(radius_mm * np.exp(1j * (ring + 2 * np.pi * np.arange(count) / count)))
        amounts.append(np.full(count, 2 * np.pi * radius_mm * step_mm / count))
    return Spheres(centre_mm + np.concatenate(places), pressure * np.concatenate(amounts))


def vessel(start_mm: complex, bend_mm: complex, end_mm: complex, width_mm: float) -> Spheres:
    """A band along the Bézier curve of three points, with a pressure of 1."""
    length_mm = abs(bend_mm - start_mm) + abs(end_mm - bend_mm)
    t, step = np.linspace(0, 1, int(2 * length_mm / _SPACING_MM), retstep=True)
    middle_mm = (1 - t) ** 2 * start_mm + 2 * t * (1 - t) * bend_mm + t**2 * end_mm
    along_mm = 2 * step * ((1 - t) * (bend_mm - start_mm) + t * (end_mm - bend_mm))
    strands = int(np.ceil(width_mm / _SPACING_MM))
    aside_mm = ((np.arange(strands) + 0.5) / strands - 0.5) * width_mm
    places_mm = middle_mm + 1j * np.outer(aside_mm, along_mm / np.abs(along_mm))
    return Spheres(places_mm.ravel(), np.tile(np.abs(along_mm) * width_mm / strands, strands))


def point(place_mm: complex) -> Spheres:
    """One sphere, which peaks at a pressure of 1."""
    return Spheres(np.array([place_mm]), np.array([2 * np.pi * SPHERE_MM**2]))
