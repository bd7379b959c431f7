"""The sound speed that focuses a scan."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Self, TypeAlias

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
from pacore_plugins.common.tomography.survey import encloses
from pacore_plugins.common.tomography.views import Views
from pacore_plugins.preprocessors.analytic import Analytic
from pacore_plugins.preprocessors.bandpass import Bandpass

_Score: TypeAlias = Callable[[Array], Array]

_MOST_BATCHES = 6
#: The best few peaks are looked at closely, at these shares of a step about each.
_PEAKS, _CLOSER = 4, np.array([-2, -1, 1, 2]) / 3


@attrs.frozen(kw_only=True)
class _Clear:
    """When the best score counts as a focus."""

    #: It is this many times the usual score, which noise alone does not reach,
    height: float
    #: and no peak beyond a dip has this share of its rise.
    rival: float


#: Where discs shrink to points, half of their edges agree.
_AGREEMENT = _Clear(height=6, rival=0.8)
_FIT = _Clear(height=1.25, rival=0.85)
#: A disc's near edge and its far one each give a peak, on either side of the true speed.
_SHARPNESS = _Clear(height=1.1, rival=0.5)


@attrs.frozen(kw_only=True)
class Autofocus(Preprocessor):
    """Set the sound speed to the one that focuses the scan. The values are left as they are.

    One speed is found for the whole scan, on its strongest record. For photoacoustic data, it is
    the speed at which opposite elements agree best, or else at which a compact, non-negative
    picture explains the most of the traces. Both hold for extended objects as well as points. If
    they see nothing, and for pulse-echo data, it is the speed of the sharpest image, by
    `Σ|I|⁴ / (Σ|I|²)²`. If no speed stands out, or two do, the scan keeps its own, with a note.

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
        searches = (
            _peaks_m_s(score, np.linspace(low, high, count), clear)
            for score, count, clear in self._measures(data)
        )
        found: list[float] = next(filter(None, searches), [])
        if len(found) == 1:
            note(f"autofocus found {found[0]:.0f} m/s, in place of {stated:g} m/s.")
            return round(found[0])
        tie = ": {:.0f} and {:.0f} m/s do as well".format(*sorted(found)) if found else ""
        note(
            f"autofocus found no clear focus between {low:g} and {high:g} m/s{tie}. It kept "
            f"{stated:g} m/s."
        )
        return stated

    def _measures(self, data: ChannelData) -> Iterator[tuple[_Score, int, _Clear]]:
        """Those that suit the data, surest first, with the number of speeds that each needs."""
        (low, high), rate_hz = self.range_m_s, data.sampling_rate_hz

        def count(focus: Focus) -> int:
            return WIDTH * int(
                np.clip(np.ceil((high - low) / focus.width_m_s / WIDTH), 1, _MOST_BATCHES)
            )

        # Low frequencies hold much of the energy and little of the focus. Only the fit needs them.
        if is_modelled(data):
            if encloses(data) and Views.of(data).face_each_other:
                edges = Focus(Bandpass(low_hz=min(2e5, rate_hz / 200))(data), high)
                yield edges.agreement, count(edges), _AGREEMENT
            whole = Focus(Bandpass()(data), high)
            yield whole.fit, count(whole), _FIT
        data = Analytic()(Bandpass(low_hz=min(5e5, rate_hz / 40))(data))
        yield np.vectorize(partial(_sharpness, data), [float]), 21, _SHARPNESS


def _records(data: ChannelData) -> Iterator[ChannelData]:
    """The parts that each make one image."""
    for frame in map(data.frame, range(len(data.values))):
        if data.is_pulse_echo:
            yield frame
        else:
            yield from (frame.take(wavelength=each) for each in range(data.values.shape[1]))


def _strength(data: ChannelData) -> float:
    return float(np.abs(np.diff(as_floats(data.values))).mean(dtype=float))


def _peaks_m_s(score: _Score, speeds: Array, clear: _Clear) -> list[float]:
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
