"""Resolution, from the image of a sharp edge."""

from collections.abc import Iterator

import attrs
import numpy as np

from pacore import Array, Example, Grid, Image, Labels, Metric, Rows
from pacore_plugins.metrics.amplitude import marked_pictures, mean_of

_FWHM_IN_DEVIATIONS = np.sqrt(8 * np.log(2))
#: A region shows an edge if one explains this share of its variance.
_LEAST_EXPLAINED = 0.5
_LEAST_PIXELS, _MOST_PIXELS = 8, 20_000


@attrs.frozen(kw_only=True)
class EdgeWidth(Metric):
    """The full width at half maximum of the blur across an edge, in mm.

    Each separate region marked `edge` must hold one step between two even levels, such as a side
    of a bar or the rim of a disc. It may lie at any angle, and be gently curved. A step with a
    Gaussian blur is fitted to all of the region's pixels, so the width compares with `fwhm`, and
    may be less than a pixel. The rise from 10% to 90% is 1.09 times as long. The widths are
    averaged over regions and wavelengths. There is no score if a region shows no such step.
    """

    higher_is_better = False

    def __call__(self, predicted: Image, truth: Labels) -> float:
        from scipy import ndimage

        grid, widths_mm = predicted.require_grid(), []
        places_mm = grid.x_mm + 1j * grid.z_mm[:, None]
        for picture, marked in marked_pictures(predicted, truth, "edge"):
            regions, count = ndimage.label(marked)
            for number in range(1, count + 1):
                inside = (regions == number) & np.isfinite(picture)
                widths_mm.append(_width_mm(picture[inside], places_mm[inside]))
        return mean_of(widths_mm)

    def samples(self) -> Iterator[Example]:
        """A sharp edge and a blurred one, for `pacore check`."""
        grid = Grid.regular((9, 41), 0.05)
        for blur_mm in (0.1, 0.3):
            values = np.tile(1 + np.tanh((grid.x_mm - 1) / blur_mm), (1, 1, 9, 1))
            image = Image(values=values, grid=grid)
            truth = Labels(values=np.ones(values.size, int), classes=("edge",), rows=Rows.of(image))
            yield Example(inputs={"predicted": image}, truth=truth)


def _width_mm(values: Array, places_mm: Array) -> float:
    """Places are x + iz."""
    from scipy import optimize, special

    if values.size < _LEAST_PIXELS or np.ptp(values) == 0:
        return np.nan
    picks = np.random.default_rng(0).permutation(values.size)[:_MOST_PIXELS]
    radius_mm = np.abs(places_mm - places_mm.mean()).max()
    places = (places_mm[picks] - places_mm.mean()) / radius_mm
    values = (values[picks] - values.mean()) / values.std()

    def across(angle: float, offset: float, bend: float) -> Array:
        """The signed distance from a circle of that curvature, which may be 0."""
        turned = places * np.exp(-1j * angle) - offset
        return np.asarray(
            (2 * turned.real - bend * np.abs(turned) ** 2) / (1 + np.abs(1 - bend * turned))
        )

    def misfit(guess: Array) -> Array:
        low, high, log_deviation, *line = guess
        return np.asarray(
            low + (high - low) * special.ndtr(across(*line) / np.exp(log_deviation)) - values
        )

    # A plane through the values rises across the edge.
    design = np.column_stack([places.real, places.imag, np.ones(places.size)])
    slope_x, slope_z, _ = np.linalg.lstsq(design, values)[0]
    angle = np.arctan2(slope_z, slope_x)
    offset = np.quantile(across(angle, 0, 0), np.mean(values < 0))
    start = [values[values < 0].mean(), values[values >= 0].mean(), np.log(0.1), angle, offset, 0]
    limits = np.array([np.inf, np.inf, 12, np.inf, np.inf, 4])
    fit = optimize.least_squares(misfit, start, bounds=(-limits, limits))
    width, distances = _FWHM_IN_DEVIATIONS * np.exp(fit.x[2]), across(*fit.x[3:])
    # Without both levels in sight, a slope would pass for a part of a wide edge.
    has_both_levels = min(distances.max(), -distances.min()) > 0.7 * width
    is_step = has_both_levels and np.mean(fit.fun**2) < 1 - _LEAST_EXPLAINED
    return float(width * radius_mm) if is_step else np.nan
