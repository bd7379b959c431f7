"""Measures of one record: its band, its noise, and where its picture has detail."""

from typing import Self

import attrs
import numpy as np

from pacore import Array, Grid
from pacore_plugins.common.acoustics.noise import FALSE_ALARM_RATE
from pacore_plugins.common.tomography.fields import box_mm
from pacore_plugins.common.tomography.hearing import Hearing

_TRACES, _BANDS = 64, 48
#: What makes fewer cycles than this in a record is drift.
_DRIFT = 8
#: Detail is averaged over cells, of which there are about this many across the field.
_CELLS = 64
#: Detail counts from this share of the strongest: to be shown, and to disturb the rest.
_VISIBLE, _DISTURBING = 0.04, 0.2
#: Clutter reaches this many times its median. Beyond that share of the strongest, it may hide all.
_CLEAR, _MOST_CLUTTER = 5, 0.4
#: Views may agree on an artefact that is fainter than this, if the data have no noise.
_FAINTEST, _TAIL_STEPS = 0.003, 41
_NOISE_TRACES, _NOISE_BLOCK = 16, 16


@attrs.frozen(kw_only=True, eq=False)
class Band:
    """The spectrum of a record's signal, above its white noise."""

    cycles_per_mm: Array
    #: The share of the power at each frequency that is signal.
    clarity: Array
    #: The wavelengths of sound above which lie a half, and 99%, of the signal's power.
    usual_mm: float
    shortest_mm: float

    @classmethod
    def of(cls, record: Array, sample_mm: float) -> Self:
        from scipy import fft, ndimage

        samples = record.shape[1]
        fade = np.interp(np.arange(samples) / samples, (0, 0.05, 0.95, 1), (0, 1, 1, 0)) ** 2
        length = fft.next_fast_len(samples, real=True)
        spectra = fft.rfft(record[:: -(-len(record) // _TRACES)] * fade.astype("f4"), length)
        power = (spectra.real**2 + spectra.imag**2).mean(axis=0, dtype=float)
        power[:_DRIFT] = power[min(_DRIFT, power.size - 1)]
        bins = 1 + power.size // _BANDS
        smooth = ndimage.uniform_filter1d(power, bins).clip(1e-300)
        floor = np.quantile(smooth, 0.2)
        clarity = (1 - floor / smooth) * (smooth > floor * (1 + 6 / np.sqrt(len(spectra) * bins)))
        signal, frequencies = np.cumsum(clarity * power), fft.rfftfreq(length, sample_mm)
        usual_mm, shortest_mm = 32 * sample_mm, 8 * sample_mm
        if signal[-1] > 0:
            edges = np.searchsorted(signal, np.array([0.5, 0.99]) * signal[-1]).clip(1)
            usual_mm, shortest_mm = (1 / frequencies[edges]).tolist()
        return cls(
            cycles_per_mm=frequencies, clarity=clarity, usual_mm=usual_mm, shortest_mm=shortest_mm
        )


def noise(record: Array, hearing: Hearing) -> float:
    """The deviation of the noise in the record's back-projection, by its quiet parts."""
    views = slice(None, None, -(-len(record) // _NOISE_TRACES))
    length = hearing.arcs.samples // _NOISE_BLOCK * _NOISE_BLOCK
    blocks = hearing.filtered([record], 0, views)[:, :length].reshape(-1, _NOISE_BLOCK)
    whole = hearing.recorded[views, :length].reshape(blocks.shape).all(axis=1)
    variances = blocks.var(axis=1)[whole]
    variances = variances[variances > 0]
    # For the eight independent values of a block, the lower quartile is about half the variance.
    return float(np.sqrt(2 * len(record) * np.quantile(variances, 0.25))) if variances.size else 0


def stands_out(record: Array, hearing: Hearing) -> bool:
    """Whether the views agree anywhere, by more than traces as loud would do by chance."""
    from scipy import ndimage, special

    arcs, filtered = hearing.arcs, hearing.filtered([record])
    span = arcs.samples // 4
    recorded = ndimage.uniform_filter1d(hearing.recorded.astype(float), span).clip(1 / span)
    power = ndimage.uniform_filter1d(filtered[..., 0] ** 2, span) * hearing.recorded / recorded
    picture, variance = (arcs.backproject(y, arcs.blank(1)) for y in (filtered, power[..., None]))
    return bool((picture**2 > special.chdtri(1, FALSE_ALARM_RATE / picture.size) * variance).any())


def boxes_mm(picture: Array, grid: Grid, *, is_enclosed: bool) -> Array:
    """`[2, xz, 2]`: the box about all that can be seen, and that about the strong sources.

    They go by local contrast, which no drift or haze adds to. Where clutter may hide a part of the
    subject they are widened, up to the whole grid.
    """
    from scipy import ndimage

    size = 2 ** int(np.clip(round(np.log2(max(grid.shape) / _CELLS)), 1, 4))
    x_mm, z_mm = _means(grid.x_mm, size, 0), _means(grid.z_mm, size, 0)
    detail = picture - ndimage.uniform_filter(picture, 4 * size + 1, mode="nearest")
    contrast = np.sqrt(ndimage.gaussian_filter(_means(_means(detail**2, size, 0), size, 1), 1))
    usual = np.median(contrast)
    if is_enclosed:  # Light that falls on a ring's own elements brightens the rim of its field.
        radii = np.hypot(*np.meshgrid(*(np.linspace(-1, 1, each.size) for each in (x_mm, z_mm))))
        contrast *= np.interp(radii, (0.7, 1), (1, 0.2))
    if not _CLEAR * usual < _MOST_CLUTTER * contrast.max():
        return np.array([box_mm(grid)] * 2)
    clutter, found_mm = _CLEAR * usual / contrast.max(), []
    for share in (_VISIBLE, _DISTURBING):
        rows, columns = np.nonzero(contrast > max(share, clutter) * contrast.max())
        spare_mm = max(0, clutter - share) * np.ptp(x_mm) / 3 + size * grid.pixel_mm[1] / 2
        ends_mm = x_mm[[columns.min(), columns.max()]], z_mm[[rows.min(), rows.max()]]
        found_mm.append(np.add(ends_mm, [-spare_mm, spare_mm]))
    return np.array(found_mm)


def agreed_mm(record: Array, hearing: Hearing) -> Array:
    """`[pixel, xz]`: the places on whose sign the views agree, as they do on no streak.

    They include sources that are too small or too faint to show in a rough picture.
    """
    from scipy import ndimage, special

    arcs, filtered = hearing.arcs, hearing.filtered([record])
    # The long tails of a strong source would decide every sign.
    filtered -= ndimage.uniform_filter1d(filtered, _TAIL_STEPS, axis=1)
    picture, votes = (arcs.backproject(y, arcs.blank(1)) for y in (filtered, np.sign(filtered)))
    voters = np.count_nonzero(record.any(axis=1))
    by_chance = np.sqrt(voters * special.chdtri(1, FALSE_ALARM_RATE / votes.size))
    found = (votes > min(by_chance, 0.9 * voters)) & (picture > _FAINTEST * picture.max())
    rows, columns = np.nonzero(found[..., 0])
    return np.column_stack([hearing.grid.x_mm[columns], hearing.grid.z_mm[rows]])


def _means(values: Array, size: int, axis: int) -> Array:
    """Of each run of so many along the axis."""
    return np.asarray(np.add.reduceat(values, np.arange(0, values.shape[axis], size), axis) / size)
