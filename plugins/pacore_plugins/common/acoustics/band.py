"""The band of frequencies in which some scans hold their signal."""

import math
import statistics
from collections.abc import Iterable

import numpy as np

from pacore import Array, ChannelData
from pacore_plugins.common.acoustics.sampling import Sampling

#: The edges that can be found are this one, which suits the papers' probe, and its neighbours in
#: steps of half an octave. So most subsets of a study find the same edge, and share their images.
_USUAL_HZ = 6e6
_ENERGY_BELOW = 0.95
#: Spectra up to the edge need a little room below half the sampling rate.
_MOST_OF_RATE = 0.44
_STRETCHES = 8
_ELEMENTS = 32


def upper_edge_hz(scans: Iterable[ChannelData]) -> float:
    """About the frequency below which 95% of the signal's energy lies, in a typical one of them."""
    edges_hz, highest_hz = [], math.inf
    for data in scans:
        sampling = Sampling.of(data)
        if not (sampling.carrier_hz or sampling.zone):
            highest_hz = min(highest_hz, _MOST_OF_RATE * sampling.rate_hz)
        frequencies_hz, power = _signal_spectrum(data, sampling)
        if power.any():
            edges_hz.append(
                np.quantile(frequencies_hz, _ENERGY_BELOW, weights=power, method="inverted_cdf")
            )
    edge_hz = statistics.median_high(edges_hz) if edges_hz else _USUAL_HZ
    steps = round(2 * math.log2(max(edge_hz, 1e5) / _USUAL_HZ))
    while _USUAL_HZ * 2 ** (steps / 2) > highest_hz:
        steps -= 1
    return float(f"{_USUAL_HZ * 2 ** (steps / 2):.2g}")


def _signal_spectrum(data: ChannelData, sampling: Sampling) -> tuple[Array, Array]:
    """Frequencies, and the power by which each trace's loudest stretch exceeds its quiet ones."""
    from numpy.lib.stride_tricks import sliding_window_view
    from scipy import fft

    _, _, elements, samples = data.values.shape
    traces = sampling.analytic(data.values[0, :, :: -(-elements // _ELEMENTS)].reshape(-1, samples))
    length = max(2, samples // _STRETCHES)
    stretches = sliding_window_view(traces, length, axis=1)[:, :: max(1, length // 4)]
    frequencies_hz = fft.fftfreq(length, 1 / sampling.rate_hz)
    if sampling.carrier_hz or sampling.zone:
        lowest_hz = sampling.centre_hz - sampling.rate_hz / 2
        aliases_hz = sampling.carrier_hz + frequencies_hz
        frequencies_hz = lowest_hz + (aliases_hz - lowest_hz) % sampling.rate_hz
    # The analytic signal of real samples fills only the half of the spectrum that is its zone.
    in_zone = 2 * frequencies_hz // sampling.rate_hz == sampling.zone
    held = (frequencies_hz > 0) & (in_zone | bool(sampling.carrier_hz))
    if not (held.any() and traces.any()):
        return frequencies_hz[:0], np.empty(0)
    spectra = fft.fft(stretches * np.hanning(length + 2)[1:-1])
    powers = np.abs(spectra[..., held]) ** 2
    # A scanner's gain may grow with depth. The weakest frequencies, which are noise, show that.
    gains = np.quantile(powers.mean(axis=0), 0.25, axis=1, keepdims=True)
    powers /= gains + 1e-3 * gains.max() + 1e-6 * powers.mean()
    loudest = powers[np.arange(len(powers)), powers.sum(axis=2).argmax(axis=1)].mean(axis=0)
    noise = np.quantile(powers.mean(axis=0), 0.25, axis=0)
    # The loudest of several stretches of noise is louder than a quiet one, but not twice.
    return frequencies_hz[held], np.where(loudest > 2 * noise, loudest - noise, 0)
