"""The sound speed that focuses a scan."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Self

import attrs
import numpy as np

from pacore import (
    Array,
    ChannelData,
    Grid,
    InputError,
    Preprocessor,
    between,
    default_grid,
    fitted,
    note,
)
from pacore_plugins.beamformers.das import Das
from pacore_plugins.common.acoustics.sampling import as_floats, is_straight
from pacore_plugins.common.lanes import WIDTH
from pacore_plugins.common.tomography.focus import Focus
from pacore_plugins.common.tomography.hearing import is_modelled
from pacore_plugins.preprocessors.analytic import Analytic
from pacore_plugins.preprocessors.bandpass import Bandpass

_MOST_SPEEDS = 6 * WIDTH
#: The best few peaks are looked at closely, at these shares of a step about each.
_PEAKS, _CLOSER = 4, np.array([-2, -1, 1, 2]) / 3


@attrs.frozen(kw_only=True)
class _Clear:
    """When the best score counts as a focus."""

    #: It is this many times the usual score, which noise alone does not reach,
    height: float
    #: and no peak beyond a dip has this share of its rise.
    rival: float


_FIT = _Clear(height=1.25, rival=0.85)
#: A disc's near edge and its far one each give a peak, on either side of the true speed.
_SHARPNESS = _Clear(height=1.1, rival=0.5)


@attrs.frozen(kw_only=True)
class Autofocus(Preprocessor):
    """Set the sound speed to the one that focuses the scan. The values are left as they are.

    One speed is found for the whole scan, on its strongest record. For photoacoustic data, it is
    the speed at which a compact, non-negative picture explains the most of the traces, which
    holds for extended objects as well as points. Pulse-echo data, and arrays that reach out of
    the plane, get the speed of the sharpest image, by `Σ|I|⁴ / (Σ|I|²)²`. If no speed stands out,
    or two do, the scan keeps its own and a note says so.

    The sharpness is after Treeby et al., J. Biomed. Opt. 16(9), 2011.
    """

    #: The lowest and the highest speed to try.
    range_m_s: tuple[float, float] = attrs.field(
        default=(1300.0, 1700.0), validator=between(300, 7000, "m/s")
    )

    found_m_s: float | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.range_m_s[0] >= self.range_m_s[1]:
            raise InputError(f"range_m_s is {list(self.range_m_s)}. Put the lower speed first.")

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        record = max((each for block in blocks for each in _records(block["data"])), key=_strength)
        return attrs.evolve(self, found_m_s=self._focused_m_s(record))

    def __call__(self, data: ChannelData) -> ChannelData:
        speed_m_s = self.found_m_s or self.survey([{"data": data}]).found_m_s
        return attrs.evolve(data, sound_speed_m_s=speed_m_s or data.sound_speed_m_s)

    def _focused_m_s(self, data: ChannelData) -> float:
        (low, high), stated = self.range_m_s, data.sound_speed_m_s
        found = []
        if is_modelled(data):
            focus = Focus(Bandpass()(data), high)
            count = WIDTH * max(1, math.ceil((high - low) / focus.width_m_s / WIDTH))
            found = _peaks_m_s(focus, np.linspace(low, high, min(count, _MOST_SPEEDS)), _FIT)
        if not found:
            # Low frequencies hold much of the energy, and little of the focus.
            data = Analytic()(Bandpass(low_hz=min(5e5, data.sampling_rate_hz / 40))(data))
            sharpness = np.vectorize(partial(_sharpness, data), [float])
            found = _peaks_m_s(sharpness, np.linspace(low, high, 21), _SHARPNESS)
        if len(found) == 1:
            note(f"autofocus found {found[0]:.0f} m/s, in place of {stated:g} m/s.")
            return round(found[0])
        rivals = f": {' and '.join(f'{each:.0f}' for each in sorted(found))} m/s do as well" * bool(
            found
        )
        note(
            f"autofocus found no clear focus between {low:g} and {high:g} m/s{rivals}. It kept "
            f"{stated:g} m/s."
        )
        return stated


def _records(data: ChannelData) -> Iterator[ChannelData]:
    """The parts that each make one image."""
    for frame in map(data.frame, range(len(data.values))):
        if data.is_pulse_echo:
            yield frame
        else:
            yield from (frame.take(wavelength=each) for each in range(data.values.shape[1]))


def _strength(data: ChannelData) -> float:
    return float(np.abs(np.diff(as_floats(data.values))).mean(dtype=float))


def _peaks_m_s(score: Callable[[Array], Array], speeds: Array, clear: _Clear) -> list[float]:
    """The speed of the best score and those of its rivals, or none if it does not stand out."""
    scores = score(speeds)
    usual, tops = np.median(scores), _tops(scores)[:_PEAKS]
    tops = tops[scores[tops] - usual > (scores.max() - usual) / 4]
    closer = np.add.outer(speeds[tops], (speeds[1] - speeds[0]) * _CLOSER).ravel()
    closer = closer[(closer > speeds[0]) & (closer < speeds[-1])]
    speeds, order = np.unique(np.append(speeds, closer), return_index=True)
    scores = np.append(scores, score(closer))[order]
    best, *others = _tops(scores)
    if scores[best] <= max(0, clear.height * usual) or best in (0, speeds.size - 1):
        return []
    rises = (scores - usual) / (scores[best] - usual)
    rivals = [
        speeds[top]
        for top in others
        if rises[top] > clear.rival
        and rises[min(top, best) : max(top, best)].min() < 0.8 * rises[top]
    ]
    near = slice(best - 1, best + 2)
    bend, slope, _ = np.polyfit(speeds[near] - speeds[best], scores[near] / scores[best], 2)
    return [speeds[best] - (slope / (2 * bend) if bend < 0 else 0), *rivals[:1]]


def _tops(scores: Array) -> Array:
    """The local maxima, highest first."""
    around = np.pad(scores, 1, constant_values=-np.inf)
    tops = np.flatnonzero((scores > around[:-2]) & (scores >= around[2:]))
    return np.asarray(tops[np.argsort(-scores[tops])])


def _sharpness(data: ChannelData, speed_m_s: float) -> float:
    data = attrs.evolve(data, sound_speed_m_s=speed_m_s)
    grid = default_grid(data)
    if is_straight(data.element_positions_mm):
        # A focus can be narrower than the pitch, so look between the elements too.
        x_mm = [grid.x_mm, grid.x_mm[:-1] + np.diff(grid.x_mm) / 2]
        grids = [Grid(x_mm=x, z_mm=grid.z_mm) for x in x_mm if x.size]
    else:
        grids = [grid]
    power = np.concatenate([np.abs(Das()(data, g).values, dtype=float).ravel() ** 2 for g in grids])
    return float(np.sum(power**2) / power.sum() ** 2) if power.any() else 0
