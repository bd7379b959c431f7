"""Photon Monte Carlo in a slab of tissue whose cross-section is a picture.

One set of paths serves all wavelengths: each photon carries a weight for each, which makes up for
the difference between that wavelength's optics and those that the path was drawn with. The noise
that is left is much the same at neighbouring wavelengths, so it makes no spectrum rough.
"""

import math

import attrs
import numpy as np

from pacore import Array, in_parallel, kernel
from pacore_plugins.common import lanes
from pacore_plugins.common.light.photons import fresnel

#: Each batch has its own seed, so the result does not depend on the number of threads.
_BATCHES = 4
_DIRECTIONS = 1 << 14
#: A photon is worth twice as much for each such step in depth, so that deep pixels get their share.
_DOUBLING_MM = 5.0
_WAITING, _LOOK_EVERY = 256, 4


@attrs.frozen(kw_only=True, eq=False)
class Slab:
    """Tissue that is the same all along y, lit from above by a beam that is as long.

    Scattering is isotropic, at the reduced coefficient. The outer columns go on without end, and
    light that passes the last row is lost.
    """

    #: `[z, x, colour]`. A colour is a wavelength, or the same one in another state of the tissue.
    absorption_per_mm: Array
    scattering_per_mm: Array
    pixel_mm: float
    #: The beam's width, about the middle column.
    beam_mm: float
    #: `[colour]`: the optical thickness of a thin absorbing film on top, such as the epidermis.
    film: Array
    #: The refractive index, over that of what lies above.
    index: float = 1.0


def light(slab: Slab, *, photons: int, seed: tuple[int, ...] = (0,)) -> tuple[Array, Array]:
    """The fluence `[z, x, colour]`, and what the film absorbs `[x, colour]`, over the beam's."""
    absorption, scattering = slab.absorption_per_mm, slab.scattering_per_mm
    depth, width, colours = absorption.shape
    # Collisions come at one rate everywhere. Those that the tissue has no use for change nothing.
    rate = 1.5 * float((absorption + scattering).max())
    drawn = np.sqrt(scattering.min(axis=2) * scattering.max(axis=2)), absorption.min(axis=2)
    chances = np.cumsum(np.stack(drawn, axis=2), axis=2) / rate
    passing = (1 - (absorption + scattering) / rate) / (1 - chances[..., 1:])
    factors = np.stack([scattering / drawn[0][..., None], passing], axis=2)

    cosines = (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS * 2 - 1
    around = np.cos(np.pi * (1 + math.sqrt(5)) * np.arange(_DIRECTIONS))
    directions = np.column_stack([around * np.sqrt(1 - cosines**2), cosines]).astype(np.float32)
    slants = np.append((np.arange(255) + 0.5) / 256, 1)  # The last also serves the beam.
    mirrored = np.array([fresnel(slant, slab.index) for slant in slants])
    through = np.exp(-slab.film / slants[:, None])

    per_batch = -(-photons // _BATCHES)
    # Spare lanes repeat the last colour.
    padded = np.minimum(np.arange(colours + -colours % lanes.WIDTH), colours - 1)
    factors, through = (
        np.ascontiguousarray(a[..., padded], np.float32) for a in (factors, through)
    )
    optics = chances, factors, directions, mirrored, through
    sizes = 1 / (rate * slab.pixel_mm), slab.beam_mm / slab.pixel_mm
    worth = 2 ** (np.arange(depth) * slab.pixel_mm / _DOUBLING_MM) / through[-1].max()
    # The last row is the film's.
    tallies = lanes.aligned_zeros(_BATCHES, depth + 1, width, len(padded))

    def work(start: int, stop: int) -> None:
        for batch in range(start, stop):
            random = np.random.default_rng((*seed, batch))
            _walk(random, per_batch, optics, sizes, worth, tallies[batch])

    in_parallel(work, _BATCHES)
    entering = 1 - fresnel(1.0, slab.index)
    found = tallies.mean(axis=0)[..., :colours] * (entering * sizes[1] / per_batch)
    return found[:-1] * sizes[0], found[-1]


@kernel()
def _walk(
    random: np.random.Generator,
    photons: int,
    optics: tuple[Array, Array, Array, Array, Array],
    sizes: tuple[float, float],
    worth: Array,
    tally: Array,
) -> None:
    """Lengths are in pixels. A photon is split or thinned out to keep weight × worth near 1."""
    chances, factors, directions, mirrored, through = optics
    free_path, beam = sizes
    depth, width, _, colours = factors.shape
    # A stack, whose top is the photon on its way.
    places, weights = np.empty((_WAITING, 4)), np.empty((_WAITING, colours), np.float32)
    for photon in range(photons):
        x = width / 2 + beam * ((photon + random.random()) / photons - 0.5)
        z, ux, uz, top = 0.0, 0.0, 1.0, 0
        for colour in range(colours):
            weights[0, colour] = through[-1, colour]
            if 0 <= x < width:
                tally[depth, int(x), colour] += 1 - through[-1, colour]
        while top >= 0:
            step = free_path * random.standard_exponential()
            x, z, alive = x + step * ux, z + step * uz, True
            if z < 0:
                slant = min(int(-uz * len(mirrored)), len(mirrored) - 1)
                alive, crossing = random.random() < mirrored[slant], x - z * ux / uz
                for colour in range(colours):
                    passed = through[slant, colour] * (through[slant, colour] if alive else 1)
                    if 0 <= crossing < width:
                        tally[depth, int(crossing), colour] += weights[top, colour] * (1 - passed)
                    weights[top, colour] *= passed
                z, uz = -z, -uz
            alive &= z < depth
            if alive:
                row, column, fate = int(z), int(min(max(x, 0), width - 1)), random.random()
                scatters = fate < chances[row, column, 0]
                alive = scatters or fate >= chances[row, column, 1]
                for lane in range(0, colours, lanes.WIDTH):
                    weight, at = lanes.load(weights, (top, lane)), (row, column, lane)
                    if 0 <= x < width:
                        lanes.store(tally, at, lanes.load(tally, at) + weight)
                    factor = lanes.load(factors, (row, column, 0 if scatters else 1, lane))
                    lanes.store(weights, (top, lane), weight * factor)
                if scatters:
                    turn = int(fate / chances[row, column, 0] * len(directions))
                    ux, uz = directions[turn, 0], directions[turn, 1]
                if scatters and turn % _LOOK_EVERY == 0:
                    size = worth[row] * weights[top].max()
                    if size > 2 and top + 1 < _WAITING:
                        for colour in range(colours):
                            weights[top, colour] /= 2
                            weights[top + 1, colour] = weights[top, colour]
                        places[top] = x, z, ux, uz
                        top += 1
                    elif size < 0.5:
                        alive = random.random() < size
                        for colour in range(colours):
                            weights[top, colour] /= size
            if not alive:
                top -= 1
                x, z, ux, uz = places[top]
