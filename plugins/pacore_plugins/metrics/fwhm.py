"""Resolution, as the width of a point's image."""

from typing import Literal

import attrs
import numpy as np

from pacore import Array, Image, Labels, Metric, class_key
from pacore_plugins.metrics.amplitude import marked_pictures, mean_of


@attrs.frozen(kw_only=True)
class Fwhm(Metric):
    """Full width at half maximum (−6 dB) of a point target, in mm.

    The profile runs through the brightest pixel of each separate region marked `point`, or
    `target` if there is none, and the widths are averaged. A dip inside the region does not end
    the peak, so a split image scores wide. RF is scored by its envelope, and dB are undone. There
    is no score if a profile leaves the image before it falls to half.
    """

    higher_is_better = False
    #: Across the array (x), or in depth (z).
    axis: Literal["lateral", "axial"] = "lateral"

    def __call__(self, predicted: Image, truth: Labels) -> float:
        from scipy import ndimage

        grid = predicted.require_grid()
        name = "point" if "point" in map(class_key, truth.classes) else "target"
        positions_mm = grid.x_mm if self.axis == "lateral" else grid.z_mm
        widths_mm = []
        for picture, marked in marked_pictures(predicted, truth, name):
            if self.axis == "axial":
                picture, marked = picture.T, marked.T
            regions, count = ndimage.label(marked)
            for number in range(1, count + 1):
                inside = np.where(regions == number, np.nan_to_num(picture), 0)
                line = inside.max(axis=1).argmax()
                widths_mm.append(_width_mm(picture[line], inside[line], positions_mm))
        return mean_of(widths_mm)


def _width_mm(profile: Array, inside: Array, positions_mm: Array) -> float:
    """`inside` is the profile within the marked region, and 0 elsewhere."""
    half = inside.max() / 2
    bright, dim = np.flatnonzero(inside > half), np.flatnonzero(profile <= half)
    if half <= 0 or dim.size == 0 or dim[0] > bright[0] or dim[-1] < bright[-1]:
        return np.nan
    left, right = dim[dim < bright[0]][-1], dim[dim > bright[-1]][0]
    start_mm, end_mm = (
        np.interp(half, profile[pair], positions_mm[pair])
        for pair in ([left, left + 1], [right, right - 1])
    )
    return float(end_mm - start_mm)
