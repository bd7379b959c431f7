"""A small scan of one absorber."""

import attrs
import numpy as np

from pacore import Grid, linear_array
from pacore.plugin import registry
from tests.plugins.beamformers.oracle import SAMPLE_MM, noise, with_points

BEAMFORMERS = [e.name for e in registry.entries("beamformer") if e.distribution == "pacore"]
POINT_MM = 0.45, 6
#: The point lies in row 16 and column 5.
GRID = Grid(x_mm=linear_array(32, 0.3)[12:22, 0], z_mm=np.arange(140, 172) * SAMPLE_MM)


def point(samples=300, **keys):
    quiet = noise(linear_array(32, 0.3), samples, **keys)
    loud = with_points(quiet, [(*POINT_MM, 1)])
    return attrs.evolve(loud, values=loud.values + 0.02 * quiet.values)
