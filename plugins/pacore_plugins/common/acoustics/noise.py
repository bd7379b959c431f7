"""What noise can reach: the one test of whether a pixel holds a signal.

Noise is taken to be Gaussian, with a level that may rise with depth. The limits are set so that an
image of nothing else passes them anywhere with a chance of `FALSE_ALARM_RATE`.
"""

import functools
import math
import operator
from typing import Self

import attrs
import numpy as np

from pacore import Array

FALSE_ALARM_RATE = 1e-3

#: Noise also varies across a row, since fewer elements hear the sides.
_UNEVENNESS = 1.25
#: The level is read from the darkest share of the pixels, which a subject seldom covers.
_DARK_SHARE = 0.25
#: A cell is a patch of pixels whose noise is independent of the next one's.
_LEAST_CELLS, _CELLS_IN_A_BAND, _MOST_BANDS = 64, 400, 16
#: The channels give the level about as well as a mean of so many squares.
_STATED_SQUARES = 200
_PROBES = 2048
_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48])
#: The mean difference between the logarithms of two cells of noise, by its number of parts.
_NOISE_STEP = {1: 1.166, 2: math.log(2)}
#: An area stands out by its share of cells that are brighter than this share of the noise.
_BRIGHT, _AREA_SIDES = 0.95, (7, 15)


@attrs.frozen(kw_only=True, eq=False)
class Noise:
    """The limits of the noise in an image `[z, x]`."""

    #: `[z, 1]`: no single pixel of noise exceeds this.
    floor: Array
    #: `[z, 1]`: most pixels of noise stay under this,
    bright: Array
    #: and this share exceeds it at most.
    bright_share: float = 1
    #: Rows and columns in a cell.
    cell: tuple[int, int] = (1, 1)
    #: The chance that this image's noise passes the limits.
    rate: float = FALSE_ALARM_RATE

    @classmethod
    def below(cls, level: float) -> Self:
        """Noise whose peak is known."""
        return cls(floor=np.full((1, 1), level), bright=np.full((1, 1), level))

    @classmethod
    def measure(
        cls,
        amplitudes: Array,
        parts: int,
        *,
        offset: float = 0,
        at_most: float = math.inf,
        slices: int = 1,
    ) -> Self:
        """From the magnitudes of real (1 part) or complex (2 parts) values; NaN where unheard.

        The channels may tell what their `offset` adds to a pixel, and the deviation `at_most`. The
        `slices` of a volume share one chance of a false alarm.
        """
        from scipy import special

        steps = _log_steps(amplitudes)
        down, across = (
            _cell_size(*pair, parts) for pair in zip(steps, amplitudes.shape, strict=True)
        )
        cells = amplitudes[::down, ::across]
        count = cells.size * np.isfinite(steps[:, 0]).mean(axis=1).max()
        bands = int(np.clip(count // _CELLS_IN_A_BAND, 1, min(_MOST_BANDS, len(cells))))
        # Noise is grainy. Where neighbours are alike, a body or an offset hides it.
        by_band = np.array_split(steps.reshape(-1, _PROBES), bands, axis=1)
        grain = np.array([_means(band).max() for band in by_band])
        most = at_most * _chi(parts, _DARK_SHARE)
        dark = np.array([_level(band, most) for band in np.array_split(cells, bands)])
        shown = (grain > _NOISE_STEP[parts] / 2) & np.isfinite(dark) & (count >= _LEAST_CELLS)

        rate = FALSE_ALARM_RATE / slices
        chance = rate / 2 / min(amplitudes.size, 8 * cells.size)
        deviation = _over_depth(dark, shown) / _chi(parts, _DARK_SHARE)
        # That level is itself uncertain, by as much as a mean of so many squares would be.
        squares = count / bands * (0.16, 0.5)[parts - 1]
        stated_peak = offset + _UNEVENNESS * _chi(parts, 1 - chance) * at_most
        # The darkest pixels are no noise on an offset, nor in a subject that fills the image.
        is_lifted = offset > at_most / 2 or np.fmax.reduce(cells, axis=None) > 2 * stated_peak
        if at_most < math.inf and not shown.any():
            deviation, squares = np.full(bands, at_most), _STATED_SQUARES
        elif not shown.any():
            return cls.below(offset)
        elif is_lifted and at_most < deviation.max():
            deviation, squares = np.minimum(deviation, at_most), max(squares, _STATED_SQUARES)
        peak = _UNEVENNESS * math.sqrt(parts * special.fdtri(parts, squares, 1 - chance))
        usual = _chi(parts, _BRIGHT)
        band = np.arange(len(amplitudes))[:, None] * bands // len(amplitudes)
        # Noise falls with depth where the record ends, but hardly in the middle of the row.
        above = np.minimum(np.maximum.accumulate(deviation), at_most)
        middle = np.clip(above, deviation, 1.6 * deviation)
        # The level also changes within a band, but not beyond that of its neighbours.
        padded = np.pad(middle, 1)
        highest = np.maximum.reduce([padded[:-2], middle, padded[2:]])
        return cls(
            floor=(offset + peak * highest)[band],
            bright=(offset + usual * highest)[band],
            bright_share=special.fdtrc(parts, squares, (usual / _UNEVENNESS) ** 2 / parts),
            cell=(down, across),
            rate=rate,
        )

    def exceeded_by(self, values: Array) -> Array:
        """`[z, x]`: the pixels that stand out alone, and those in an area that does."""
        found: Array = values > self.floor
        if self.bright_share < 1:
            down, across = self.cell
            areas = self._areas(values[::down, ::across] > self.bright[::down])
            if areas.any():
                rows = (np.arange(len(found)) + down // 2) // down
                columns = (np.arange(found.shape[1]) + across // 2) // across
                found |= areas.take(columns, 1, mode="clip").take(rows, 0, mode="clip")
        return found

    def _areas(self, is_bright: Array) -> Array:
        from scipy import special

        found = np.zeros(is_bright.shape, bool)
        chance = self.rate / 2 / is_bright.size
        for side in _AREA_SIDES:
            chances = special.bdtrc(np.arange(side**2), side**2, self.bright_share)
            found |= _box_sums(is_bright, side) > np.count_nonzero(chances > chance)
        return found


def coherence_floor(elements: int, lag_weights: Array, pixels: int) -> float:
    """The coherence that no pixel of noise exceeds, which depends on the array alone.

    The weighted sum of the pairs' correlations is a scaled χ² variable, less its mean. The worst
    case is narrow-band noise, of which a kernel holds only two independent numbers.
    """
    from scipy import special

    weights = lag_weights / lag_weights.sum()
    variance = np.sum(weights**2 / (elements - np.arange(1, len(weights) + 1))) / 2
    freedom = elements * np.sum(weights**2)
    excess = special.chdtri(freedom, FALSE_ALARM_RATE / pixels) - freedom
    # A correlation cannot pass 1, as a χ² variable can.
    return math.tanh(excess * math.sqrt(variance / (2 * freedom)))


def heard(values: Array) -> Array:
    """The magnitudes, and NaN for exact zeros: they lie beyond the record or the probe's view."""
    amplitudes: Array = np.abs(values)
    amplitudes[amplitudes == 0] = np.nan
    return amplitudes


def _chi(parts: int, share: float) -> float:
    """The amplitude that this share of the noise stays under, in deviations of one part."""
    from scipy import special

    return math.sqrt(special.chdtri(parts, 1 - share))


def _log_steps(amplitudes: Array) -> Array:
    """`[axis, lag, probe]`: how much pixels differ, at probes that are spread from top to bottom.

    Blank pairs give NaN, as do lags that are too long for the image.
    """
    shape = np.array(amplitudes.shape)
    spread = np.arange(_PROBES) + 0.5
    z, x = (shape[:, None] * [spread / _PROBES, spread * 0.6180339887 % 1]).astype(int)
    steps = np.full((2, len(_LAGS), _PROBES), np.nan, np.float32)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        for axis, (size, at) in enumerate(zip(shape, (z, x), strict=True)):
            lags = _lags(size)[:, None]
            if size > 1:
                moved = np.where(at + lags < size, at + lags, at - lags)
                others = amplitudes[z, moved] if axis else amplitudes[moved, x]
                # A target's edge counts for no more than a large step of noise.
                steps[axis, : len(lags)] = np.abs(np.log(others / amplitudes[z, x])).clip(max=5)
    return steps


def _means(steps: Array) -> Array:
    known = np.isfinite(steps)
    return np.asarray(np.sum(steps, axis=-1, where=known) / known.sum(axis=-1).clip(1))


def _lags(size: int) -> Array:
    """They reach a twelfth of the way across, so that a body's own shape counts for little."""
    return _LAGS[: max(1, np.count_nonzero(size >= 12 * _LAGS))]


def _cell_size(steps: Array, size: int, parts: int) -> int:
    """The lag from which on pixels are as unlike as they get."""
    lags, unlike = _lags(size), _NOISE_STEP[parts]
    means = _means(steps[: len(lags)])
    alike = np.flatnonzero(means < 0.9 * min(means.max(), unlike))
    first = alike[-1] + 1 if alike.size else 0
    if first < len(lags) - 1 or means[-1] >= 0.9 * unlike:
        # The steps of real values reach their full size while those are still correlated.
        return int(lags[first] * (1.5 if parts == 1 else 1))
    # The steps are still growing, in proportion to the lag.
    return min(size, math.ceil(1.5 * lags[-1] * unlike / max(means[-1], 1e-3)))


def _level(band: Array, most: float) -> float:
    """The dark level of some rows, or of their noisiest part.

    Under a gain that rises with time, that is both sides, which far elements hear late. Where the
    record or the beams end it is the middle, which is no subject only if it is under `most`.
    """
    level, columns = _dark_level(band), band.shape[1]
    side = columns // 12
    if side * len(band) < _LEAST_CELLS:
        return level
    sides = np.minimum(_dark_level(band[:, :side]), _dark_level(band[:, -side:]))
    middle = _dark_level(band[:, columns // 2 - side : columns // 2 + side])
    return float(np.fmax.reduce([level, sides, middle if middle < most < math.inf else 0]))


def _dark_level(band: Array) -> float:
    sample = band.flat[:: 1 + 2 * (band.size // 8000)]
    sample = sample[np.isfinite(sample)]
    rank = int(_DARK_SHARE * sample.size)
    return float(np.partition(sample, rank)[rank]) if sample.size else math.nan


def _over_depth(levels: Array, seen: Array) -> Array:
    """The noise's level in each band of rows, some of which a subject may fill."""
    if not seen.any():
        return np.zeros(len(levels))
    # Bands beyond the record have no level, and are no evidence that the last one's is too high.
    known = np.flatnonzero(np.isfinite(levels))
    filled = np.where(seen, levels, np.median(levels[seen]))[known]
    # Noise rises or falls with depth. A band above those on both sides of it holds a subject.
    sides = [(filled[: band + 1], filled[band:]) for band in range(len(filled))]
    usual = [max(np.sort(side)[len(side) // 2] for side in pair) for pair in sides]
    return np.asarray(np.interp(np.arange(len(levels)), known, np.minimum(filled, usual)))


def _box_sums(flags: Array, side: int) -> Array:
    """How many are set in the square about each place."""
    sums = np.pad(flags, side // 2).view(np.uint8)
    for _ in range(2):
        first, *others = (sums[at : len(sums) - side + 1 + at] for at in range(side))
        sums = functools.reduce(operator.iadd, others, first.copy(order="K")).T
    return np.asarray(sums)
