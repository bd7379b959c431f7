"""One rule for what was not recorded: what is lost at one wavelength is left out at all.

Every wavelength of a frame then goes through the same linear filter, so their ratios stay right.
"""

from typing import TypeAlias

import attrs
import numpy as np

from pacore import Array, ChannelData, note
from pacore_plugins.common.acoustics.sampling import as_floats, centred, each_shot

#: How long after it fires a laser may disturb the receivers.
BURST_S = 2e-6
#: Fewer channels than this may share their highest value by chance or by symmetry.
_LEAST_CLIPPED = 3


Pulse: TypeAlias = tuple[int, ...]


def mended(data: ChannelData) -> ChannelData:
    """The data with their losses evened out and marked in `lost`; as they are if that is set.

    A dead channel becomes 0, and a blank sample takes its trace's mean. Clipped samples are bridged
    by a straight line if there is another wavelength. A pulse that lost half its channels, or half
    its signal to clipping, cannot be compared with the others, and gets the energy 0.
    """
    if data.lost is not None:
        return data
    values = np.ascontiguousarray(data.values)
    found = each_shot(data, _extremes, np.result_type(values.real, "f4"), 3, values.shape[2])
    highs, lows, blank = found[:, :, 0], found[:, :, 1], found[:, :, 2] > 0
    dead = highs == lows
    missed = 2 * (~dead).sum(axis=2) <= (~dead).any(axis=1).sum(axis=1, keepdims=True)
    _note_channels(dead[~missed], "hold no signal in some or all records")
    _note_channels((blank & ~dead)[~missed], "have blank samples")
    clipped = {} if values.dtype.kind == "c" else _clipped(data, values, highs, lows)
    at_limit = np.zeros_like(dead)
    for pulse, samples in clipped.items():
        at_limit[pulse] = samples.any(axis=1)
        missed[pulse] |= values.shape[1] > 1 and _holds_most(values[pulse], samples)
    _note_channels(np.concatenate(at_limit), "are clipped, so bright sources look too dim")
    lost, energy = dead | blank | at_limit, data.pulse_energy
    if lost.any():
        values = _evened(data, values, lost, dead, blank, clipped, missed)
    if missed.any() and not data.is_pulse_echo:
        note("Some records are mostly silent or clipped, so no spectrum is taken of their frames.")
        energy = np.where(missed, 0, 1 if energy is None else energy)
    return attrs.evolve(data, values=values, lost=lost, pulse_energy=energy)


def _note_channels(found: Array, what: str) -> None:
    if count := found.any(axis=0).sum():
        note(f"{count} of {found.shape[1]} channels {what}.")


def _extremes(record: Array, _shot: int) -> tuple[Array, Array, Array]:
    """Each trace's highest and lowest finite value, and whether it has any that are not finite."""
    values = record.real + record.imag if record.dtype.kind == "c" else record
    highs, lows = values.max(axis=1), values.min(axis=1)
    blank = ~(np.isfinite(highs) & np.isfinite(lows))
    if blank.any():
        known = np.ma.masked_invalid(values[blank], copy=False)
        highs[blank], lows[blank] = known.max(axis=1).filled(0), known.min(axis=1).filled(0)
    return highs, lows, blank


def _clipped(data: ChannelData, values: Array, highs: Array, lows: Array) -> dict[Pulse, Array]:
    """`[element, time]` for each pulse that reached the converter's limits.

    Values get rarer towards a record's extremes, unless they pile up at a limit.
    """
    found: dict[Pulse, Array] = {}
    live = highs > lows
    bursts_s = BURST_S + data.fire_times_s - data.start_times_s
    for peaks, sign in ((highs, 1.0), (lows, -1.0)):
        peaks = np.where(live, sign * peaks, -np.inf)
        limits = peaks.max(axis=2)
        reaching = live & _at(peaks, limits[..., None])
        for pulse in map(tuple, np.argwhere(reaching.sum(axis=2) >= _LEAST_CLIPPED)):
            after_burst = max(0, round(bursts_s[pulse[1]] * data.sampling_rate_hz))
            record = sign * values[pulse][live[pulse], after_burst:]
            record[~np.isfinite(record)] = -np.inf
            on_limit = _at(record, limits[pulse])
            rest, count = record[~on_limit], np.count_nonzero(on_limit)
            # A value that fills much of the record is its baseline.
            if 0 < 4 * count < rest.size and count > 4 * np.count_nonzero(_at(rest, rest.max())):
                samples = found.setdefault(pulse, np.zeros(values.shape[2:], bool))
                samples[live[pulse], after_burst:] |= on_limit
    return found


def _at(values: Array, highest: Array) -> Array:
    """Which values equal the highest, but for rounding."""
    return np.asarray(values >= highest - 1e-6 * np.abs(highest))


def _holds_most(record: Array, samples: Array) -> bool:
    """Whether these samples hold over half of the record's energy."""
    energy = centred(as_floats(record)).astype(float) ** 2
    return bool(2 * energy[samples].sum() > energy.sum())


def _evened(
    data: ChannelData,
    values: Array,
    lost: Array,
    dead: Array,
    blank: Array,
    clipped: dict[Pulse, Array],
    missed: Array,
) -> Array:
    """A copy without the losses. The transmits of pulse-echo data do not share theirs."""
    values = values.astype(np.result_type(values.dtype, np.float32))
    for frame in np.flatnonzero(lost.any(axis=(1, 2))).tolist():
        # A missed pulse stands alone, so that the others still give a picture.
        alone = missed[frame] | data.is_pulse_echo
        for group in (np.flatnonzero(~alone).tolist(), *np.argwhere(alone).tolist()):
            records = [values[frame, shot] for shot in group]
            silent, holed = dead[frame, group].any(axis=0), blank[frame, group].any(axis=0)
            holes = np.logical_or.reduce([~np.isfinite(record[holed]) for record in records])
            tops = [clipped[frame, shot] for shot in group if (frame, shot) in clipped]
            for record in records:
                record[holed] = as_floats(np.where(holes, np.nan, record[holed]))
                record[silent] = 0
                if tops and len(records) > 1:
                    _bridge(record, np.logical_or.reduce(tops))
    return values


def _bridge(traces: Array, gaps: Array) -> None:
    for element in np.flatnonzero(gaps.any(axis=1) & ~gaps.all(axis=1)):
        trace, gap = traces[element], gaps[element]
        trace[gap] = np.interp(np.flatnonzero(gap), np.flatnonzero(~gap), trace[~gap])
