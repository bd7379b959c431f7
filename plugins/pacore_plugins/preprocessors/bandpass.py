"""A zero-phase filter for channel data."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Literal, Self

import attrs
import numpy as np

from pacore import (
    Array,
    ChannelData,
    Example,
    InputError,
    Preprocessor,
    between,
    fitted,
    note,
    require_fitted,
    thread_count,
)
from pacore_plugins.common.acoustics.band import upper_edge_hz
from pacore_plugins.common.acoustics.losses import BURST_S, mended
from pacore_plugins.common.acoustics.sampling import (
    Sampling,
    as_floats,
    centred,
    cosine_spectrum,
    each_shot,
    is_straight,
)
from pacore_plugins.common.learning.layout import damaged

#: In samples: at a very high rate, the first 2 µs hold much of the picture.
_LONGEST_BURST = 256
#: A burst that begins so soon comes from the firing, and cannot be sound from the subject.
_AT_ONCE_S = 0.5e-6
#: A learned band is taken from this many training scans, and its edges lie in this ratio.
_SCANS, _SPAN = 8, 6


@attrs.frozen(kw_only=True)
class Bandpass(Preprocessor):
    """Remove offsets, drift and the laser's spike, and keep a band of frequencies.

    The filter has no delay and a gain of 1 in the band, falling to a half at each edge. A band
    narrower than an octave is weakened in its middle too. The defaults suit any probe: only the
    lowest frequencies go. Frequencies are the true ones, also for IQ and band-pass sampled data.
    """

    per_wavelength = True

    #: The lower edge. Unset: 0.1 MHz (curved arrays: 25 kHz), and at most 1/400 of the rate.
    #: "learned" is a sixth of the upper edge.
    low_hz: float | Literal["learned"] | None = attrs.field(
        default=None, validator=between(1e2, 1e10, "Hz", word="learned")
    )
    #: The upper edge. Unset: none. "learned" keeps about 95% of the training scans' signal.
    high_hz: float | Literal["learned"] | None = attrs.field(
        default=None, validator=between(1e4, 1e11, "Hz", word="learned")
    )
    #: Silence a burst that most elements pick up together within 2 µs of the laser pulse.
    mute_spike: bool = True

    #: The upper edge of the training scans' band.
    learned_hz: float | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.learned_hz is not None and not 0 < self.learned_hz < np.inf:
            raise damaged("frequencies")
        if self.learned_hz or not self.learns:
            low_hz, high_hz = self.edges_hz
            if low_hz and high_hz and low_hz >= high_hz:
                raise InputError(f"low_hz is {low_hz:g}, expected less than high_hz ({high_hz:g}).")

    @property
    def learns(self) -> bool:
        return "learned" in (self.low_hz, self.high_hz)

    @property
    def edges_hz(self) -> tuple[float | None, float | None]:
        """The lower and the upper edge that are used."""
        high_hz = require_fitted(self.learned_hz) if self.high_hz == "learned" else self.high_hz
        if self.low_hz == "learned":
            return (high_hz or require_fitted(self.learned_hz)) / _SPAN, high_hz
        return self.low_hz, high_hz

    def fit(self, examples: Iterable[Example]) -> Self:
        if not self.learns:
            return self
        wide, frames = Bandpass(mute_spike=self.mute_spike), []
        for example in islice(examples, _SCANS):
            with suppress(InputError):  # That case will fail when it is filtered, and alone.
                frames.append(wide._filtered(example.inputs["data"].frame(0)))
        return attrs.evolve(self, learned_hz=upper_edge_hz(frames))

    def __call__(self, data: ChannelData) -> ChannelData:
        return self._filtered(mended(data))

    def _filtered(self, data: ChannelData) -> ChannelData:
        low_hz, high_hz = self.edges_hz
        if high_hz:
            data = attrs.evolve(data, high_hz=min(high_hz, data.high_hz or high_hz))
        sampling, straight = Sampling.of(data), is_straight(data.element_positions_mm)
        # A ring or an arc sees the bulk of a body, which lies in the lowest frequencies.
        usual_hz = 1e5 if straight else 2.5e4
        gain = partial(self._gain, low_hz or min(usual_hz, sampling.rate_hz / 400))

        starts_s = data.start_times_s - data.fire_times_s

        def muted(traces: Array, shot: int) -> Array:
            began_s, end = (
                _burst(traces, starts_s[shot], sampling.rate_hz) if self.mute_spike else (0, 0)
            )
            # Without a laser, only the transmit itself makes a burst.
            if not end or (data.is_pulse_echo and began_s > _AT_ONCE_S):
                return traces
            if straight and began_s > _AT_ONCE_S:
                note(
                    "A burst that reached all elements within 2 µs was removed. If it came from "
                    "a flat layer so close to the probe, set bandpass.mute_spike = false."
                )
            # Holding the level that follows leaves no step on a baseline that drifts.
            held = traces[:, end : end + 8].mean(axis=1, keepdims=True)
            traces[:, :end] = held + 1e-4 * (traces[:, :end] - held)
            return traces

        if sampling.carrier_hz or (sampling.zone and not sampling.is_real):
            values = each_shot(
                data,
                lambda raw, shot: _filter_iq(gain, sampling, muted(as_floats(raw), shot)),
                np.complex64,
            )
            return attrs.evolve(data, values=values, demodulation_frequency_hz=sampling.carrier_hz)
        dtype = np.complex64 if data.values.dtype.kind == "c" else np.float32
        values = each_shot(
            data,
            lambda raw, shot: _filter_rf(gain, sampling, muted(centred(as_floats(raw)), shot)),
            dtype,
        )
        return attrs.evolve(data, values=values)

    def _gain(self, low_hz: float, frequencies_hz: Array) -> Array:
        """A Butterworth filter run both ways. The default edge is gentle, so as not to ring."""
        rise = (frequencies_hz / low_hz) ** (8 if self.low_hz else 4)
        gain = rise / (1 + rise) / (1 + (frequencies_hz / (self.edges_hz[1] or np.inf)) ** 12)
        if gain.max() < 0.1 or low_hz > frequencies_hz.max():
            raise InputError(
                f"low_hz and high_hz leave nothing of data that hold {frequencies_hz.min():.3g} to "
                f"{frequencies_hz.max():.3g} Hz. Choose a band within that."
            )
        return np.asarray(gain, np.float32)


def _filter_rf(gain: Callable[[Array], Array], sampling: Sampling, traces: Array) -> Array:
    from scipy import fft

    spectrum = cosine_spectrum(traces)
    share = np.arange(spectrum.shape[-1]) / spectrum.shape[-1]
    folds = sampling.zone + (1 - share if sampling.zone % 2 else share)
    spectrum *= gain(folds * sampling.rate_hz / 2)
    kept = fft.idct(spectrum, norm="forward", overwrite_x=True, workers=thread_count())
    return np.asarray(kept[:, : traces.shape[-1]])


def _filter_iq(gain: Callable[[Array], Array], sampling: Sampling, traces: Array) -> Array:
    from scipy import fft

    length, rate_hz = fft.next_fast_len(2 * traces.shape[-1]), sampling.rate_hz
    spectrum = fft.fft(traces, length, workers=thread_count())
    lowest_hz = sampling.centre_hz - rate_hz / 2
    aliases_hz = sampling.carrier_hz + fft.fftfreq(length, 1 / rate_hz)
    spectrum *= gain(np.abs(lowest_hz + (aliases_hz - lowest_hz) % rate_hz))
    return np.asarray(fft.ifft(spectrum, workers=thread_count())[:, : traces.shape[-1]])


def _burst(traces: Array, start_s: float, rate_hz: float) -> tuple[float, int]:
    """When a burst on most elements at once begins, and the sample where it ends; 0 for none.

    Sound from so shallow a source would reach few elements at a time, and tissue does not fall
    silent after it. Steps between samples are compared, since they know no offset or drift.
    """
    fired = max(0, round(-start_s * rate_hz))
    early = round((BURST_S - max(0, start_s)) * rate_hz)
    head = min(early, _LONGEST_BURST, (traces.shape[1] - fired) // 4)
    if head < 4:
        return 0, 0
    some = traces[:: len(traces) // 32 + 1, fired : fired + 2 * head + 1]
    steps = np.sort(np.abs(np.diff(some)).T)
    common, strongest = steps[:, len(some) // 2], steps[:head, 9 * len(some) // 10]
    usual = np.sort(common[head:])[head // 2]
    loud = np.flatnonzero(common[:head] > np.maximum(5 * usual, strongest / 5))
    if not loud.size:
        return 0, 0
    return start_s + (fired + loud[0]) / rate_hz, fired + loud[-1] + 4
