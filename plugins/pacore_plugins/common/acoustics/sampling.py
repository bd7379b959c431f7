"""How channel data were sampled (RF, band-pass RF or IQ), and signals that can be interpolated."""

import math
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from pacore import Array, ChannelData, InputError, array_shape, in_parallel, thread_count

#: Linear interpolation is then right to 2%.
_SAMPLES_PER_CYCLE = 16
#: The energy below which signals that `Signals` has scaled count as silence.
SILENT = 1e-30


def as_floats(values: Array) -> Array:
    """A copy in single precision and C order. A blank sample takes the mean of its trace."""
    floats = np.array(values, np.complex64 if values.dtype.kind == "c" else np.float32, order="C")
    if values.dtype.kind in "fc" and not (known := np.isfinite(floats)).all():
        floats[~known] = 0
        exact = np.result_type(floats, np.float64)
        counts = known.sum(axis=-1, keepdims=True).clip(1)
        np.copyto(floats, floats.sum(axis=-1, keepdims=True, dtype=exact) / counts, where=~known)
    return floats


def centred(traces: Array) -> Array:
    """Each trace less its mean, in place. A constant leaves exactly nothing."""
    traces -= traces[..., -1:].copy()
    traces -= traces.mean(axis=-1, keepdims=True)
    return traces


def without_offset(traces: Array) -> Array:
    """`[trace, time]` less the means that neither signal nor chance explains; maybe in place."""
    traces = np.ascontiguousarray(traces)
    power = np.vecdot(traces, traces) / traces.shape[1]
    offset = traces.mean(axis=1) ** 2 > np.clip(25 / traces.shape[1], 0.1, 0.6) * power
    traces[offset] = centred(traces[offset])
    return traces


def cosine_spectrum(traces: Array) -> Array:
    """The spectrum of the mirrored traces: their ends neither meet nor make a step."""
    from scipy import fft

    if extra := fft.next_fast_len(traces.shape[-1], real=True) - traces.shape[-1]:
        traces = np.pad(traces, [(0, 0)] * (traces.ndim - 1) + [(0, extra)], "symmetric")
    return np.asarray(fft.dct(traces, norm="forward", workers=thread_count()))


def hilbert(traces: Array) -> Array:
    """The Hilbert transform along the last axis, which turns each cosine into a sine."""
    from scipy import fft

    spectrum = cosine_spectrum(traces)
    sines = fft.idst(
        spectrum[..., 1:], n=spectrum.shape[-1], norm="forward", workers=thread_count()
    )
    return np.asarray(sines[..., : traces.shape[-1]])


def each_shot(
    data: ChannelData, change: Callable[[Array, int], Any], dtype: Any, *shape: int
) -> Array:
    """Apply `change` to one record `[element, time]` at a time, with its shot's number.

    It gives an array of the record's own shape, unless another is stated.
    """
    values: Array = np.empty((*data.values.shape[:2], *(shape or data.values.shape[2:])), dtype)
    shots = list(np.ndindex(values.shape[:2]))

    def work(start: int, stop: int) -> None:
        for shot in shots[start:stop]:
            values[shot] = change(data.values[shot], shot[1])

    in_parallel(work, len(shots))
    return values


def is_straight(positions_mm: Array) -> bool:
    """Whether the array lies along x."""
    return array_shape(positions_mm) == "linear"


def _power_spectrum(values: Array) -> Array:
    """Summed over a spread of the traces."""
    from scipy import fft

    count = math.prod(values.shape[:3])
    picks = np.linspace(0, count - 1, min(count, 31), dtype=int)
    traces = centred(as_floats(values[np.unravel_index(picks, values.shape[:3])]))
    magnitudes = np.abs(fft.fft(traces, fft.next_fast_len(traces.shape[1], real=True)))
    return np.asarray(np.square(magnitudes, dtype=float).sum(axis=0))


def _is_one_sided(values: Array) -> bool:
    """Whether complex values lack negative frequencies, as an analytic signal does."""
    power = _power_spectrum(values)
    return bool(power[len(power) // 2 + 1 :].sum() <= 0.05 * power.sum())


def fits_rate(data: ChannelData, rate_hz: float) -> bool:
    """Whether real RF, its white noise aside, could be sampled at this rate without aliasing."""
    if rate_hz >= 0.9 * data.sampling_rate_hz:
        return True
    power = _power_spectrum(data.values)
    signal = np.maximum(power - 2 * np.median(power), 0)
    above = np.abs(np.fft.fftfreq(power.size, 1 / data.sampling_rate_hz)) > rate_hz / 2
    return bool(signal[above].sum() <= 0.05 * signal.sum() + 0.002 * power.sum())


@attrs.frozen(kw_only=True)
class Sampling:
    """What the stored samples stand for."""

    rate_hz: float
    #: For each wavelength or transmit.
    start_times_s: tuple[float, ...]
    #: The middle of the band; 0 if it is not known.
    centre_hz: float
    #: The carrier that was taken out of IQ values, else 0.
    carrier_hz: float
    #: The values are RF, or their real part is all that can be trusted.
    is_real: bool
    #: Whether beamformers give complex images: a real image of these data could alias.
    gives_complex: bool
    #: Whether `unfolded` takes each trace's mean out.
    centres: bool = False

    @classmethod
    def of(cls, data: ChannelData) -> Self:
        rate_hz, centre_hz = data.sampling_rate_hz, data.center_frequency_hz or 0
        is_complex, carrier_hz = data.values.dtype.kind == "c", data.demodulation_frequency_hz
        folded = centre_hz >= rate_hz / 2
        is_real = not is_complex
        if is_real and carrier_hz:
            raise InputError(
                "demodulation_frequency_hz is set, but the values are real. Give IQ data as "
                "complex numbers, or remove the key for RF."
            )
        if is_complex and carrier_hz is None:
            if _is_one_sided(data.values):
                is_real = folded  # An ordinary Hilbert transform may have kept the wrong side.
            elif centre_hz:
                carrier_hz = centre_hz
            else:
                raise InputError(
                    "The values are baseband IQ, and their carrier is unknown. Set "
                    "demodulation_frequency_hz in [data]; 0 is for an analytic signal."
                )
        if is_real and folded and abs(math.remainder(2 * centre_hz / rate_hz, 1)) < 0.05:
            raise InputError(
                f"center_frequency_hz is {centre_hz:.6g}, a multiple of half the sampling rate, so "
                "the band has folded onto itself. Check it and sampling_rate_hz."
            )
        return cls(
            rate_hz=rate_hz,
            start_times_s=tuple(data.start_times_s.tolist()),
            centre_hz=carrier_hz or centre_hz,
            carrier_hz=carrier_hz or 0,
            is_real=is_real,
            gives_complex=is_complex or folded,
        )

    @property
    def start_time_s(self) -> float:
        """That of all laser pulses, or of the first transmit."""
        return self.start_times_s[0]

    def as_complex(self) -> Self:
        """The same, but `unfolded` makes real RF analytic too."""
        return attrs.evolve(self, gives_complex=True)

    @property
    def zone(self) -> int:
        """How often the band has folded at multiples of half the rate: 0 for ordinary RF."""
        return int(2 * self.centre_hz / self.rate_hz)

    @property
    def factor(self) -> int:
        """How many times more finely the signals must be sampled before they are interpolated."""
        if not self.carrier_hz and self.rate_hz >= 3 * self.centre_hz:
            return 1
        return math.ceil(_SAMPLES_PER_CYCLE * self.centre_hz / self.rate_hz) | 1

    def analytic(self, values: Array) -> Array:
        """The analytic signal, or the IQ values, at the stored rate."""
        if not self.is_real:
            return as_floats(values)
        real = as_floats(values.real)
        if self.zone:
            centred(real)  # An offset would unfold into a tone.
        signal = real.astype(np.complex64)
        signal.imag = (-1) ** self.zone * hilbert(centred(real))  # Each fold mirrors the band.
        return signal

    def is_ready(self, values: Array) -> bool:
        """Whether `unfolded` would only copy them."""
        if self.factor > 1 or self.carrier_hz or self.centres or not values.flags.c_contiguous:
            return False
        dtype = np.float32 if self.is_real else np.complex64
        is_same = values.dtype == dtype and self.gives_complex != self.is_real
        return is_same and bool(np.isfinite(values.view(np.float32)).all())

    def unfolded(self, values: Array, transmit: int = 0) -> Array:
        """RF, or its analytic signal, at `factor` times the stored rate: always a copy."""
        if self.centres:
            values = centred(as_floats(values))
        if self.factor == 1 and not self.carrier_hz:
            return self.analytic(values) if self.gives_complex else as_floats(values)
        from scipy import fft

        samples, factor = values.shape[-1], self.factor
        baseband = self.analytic(values) * self._tone(self.carrier_hz - self.centre_hz, samples, 1)
        spectrum = cosine_spectrum(baseband)
        fine = fft.idct(
            spectrum, n=spectrum.shape[-1] * factor, norm="forward", workers=thread_count()
        )
        count = (samples - 1) * factor + 1
        # The carrier's phase counts from time 0.
        turns = self.carrier_hz * self.start_times_s[transmit]
        signal = fine[..., factor // 2 :][..., :count] * self._tone(
            self.centre_hz, count, factor, turns
        )
        return np.ascontiguousarray(signal if self.gives_complex else signal.real)

    def _tone(self, frequency_hz: float, count: int, factor: int, turns: float = 0) -> Array:
        times_s = np.arange(count) / (factor * self.rate_hz)
        return np.asarray(np.exp(2j * np.pi * (turns + frequency_hz * times_s)), np.complex64)
