"""Spectra of the RF in an axial window about each pixel, at fixed physical frequencies."""

from collections.abc import Sequence
from functools import lru_cache

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pacore import Array, Image, InputError, Rows, in_parallel, require_memory

#: Windows are gathered this many at a time, so that they stay in the processor's cache.
_BLOCK = 512
_FILTER_PERIODS = 4
#: A signature has this many overlapping shares of the band.
_SHARES = 6
#: Spectra that differ by this much (root mean square) may be of one probe: tissue that takes
#: 0.5 dB/cm/MHz tilts the papers' band that far in 4 cm.
_HARMLESS_DB = 2.25
#: The weakest level that a signature tells, as a share of the strongest one's power.
_WEAKEST = 0.01


@attrs.frozen(kw_only=True)
class Window:
    """A Hann window, and the frequencies at which its spectrum is taken."""

    length_mm: float
    frequencies_hz: tuple[float, ...]
    #: First demodulate at the middle of `frequencies_hz`, and low-pass at their ends.
    demodulate: bool = False

    def magnitudes(self, image: Image, rows: Rows) -> Array:
        """`[row, wavelength, frequency]`, in the order of `band_order`. A unit sine gives 1."""
        taps = _taps(self, *self._sampling(image))
        frames, bands, depth, width = image.values.shape
        shape = (len(rows), bands, len(self.frequencies_hz))
        require_memory(12.0 * len(rows) * bands * shape[2], f"A table of {shape} spectra")
        found = np.empty(shape, np.float32)
        for frame in range(frames):
            pixels = rows.frame(frame).pixels
            z, x = np.divmod(np.arange(depth * width) if pixels is None else pixels, width)
            if z.size:
                for place, band in enumerate(band_order(image)):
                    out = found[rows.in_frame(frame), place]
                    _filter(image.values[frame, band].real, z, x, taps, out)
        return found

    def signatures(self, image: Image, rows: Rows) -> Array:
        """`[row, number]`: the shape of the spectrum of all the sound at the depths of the rows.

        A pixel's own spectrum changes with the focus, so fat changes it as much as another probe
        does. Sound that misses the focus lands in other columns, so their sum shows the probe.
        """
        rate_hz, row_mm = self._sampling(image)
        frames, _, depth, width = image.values.shape
        edges = np.linspace(min(self.frequencies_hz), max(self.frequencies_hz), _SHARES + 2)
        reach = int(self.length_mm / row_mm / 2)
        found = np.empty((len(rows), _SHARES), np.float32)
        for frame in range(frames):
            pixels = rows.frame(frame).pixels
            if pixels is None or pixels.size:
                top, bottom = (0, depth) if pixels is None else pixels[[0, -1]] // width
                rf = image.values[frame, :, max(0, top - reach) : bottom + reach + 1].real
                found[rows.in_frame(frame)] = _signature(rf, edges / rate_hz)
        return found

    def _sampling(self, image: Image) -> tuple[float, float]:
        """The rows' rate and spacing, if they can carry this window."""
        if image.kind != "raw":
            image.require_kind("rf")
        row_mm, rate_hz = image.require_grid().pixel_mm[0], image.axial_rate_hz
        if rate_hz is None:
            raise InputError(
                "it needs evenly spaced rows of RF and their rate. Use a [grid] with several "
                "rows, or set axial_rate_hz in [data] for an image file."
            )
        # The window spreads each frequency, and what spreads past half the rate folds back.
        top_hz = max(self.frequencies_hz)
        needed_hz = 2 * top_hz + 4 * rate_hz * row_mm / self.length_mm
        if not rate_hz >= needed_hz:
            raise InputError(
                f"the rows are {row_mm:.3g} mm apart, too far for spectra up to "
                f"{top_hz / 1e6:.3g} MHz in {self.length_mm:g} mm. Use a [grid] with rows at most "
                f"{0.99 * row_mm * rate_hz / needed_hz:.3g} mm apart."
            )
        return rate_hz, row_mm


def band_order(image: Image) -> Array:
    """The bands by ascending wavelength, so that a file's own order changes nothing."""
    if image.wavelengths_nm is None:
        return np.arange(image.values.shape[1])
    return np.argsort(image.wavelengths_nm, kind="stable")


def feature_names(image: Image, frequencies_hz: tuple[float, ...]) -> tuple[str, ...]:
    """Such as `710 nm, 2.75 MHz`, for the spectra of all bands end to end."""
    nm = image.wavelengths_nm
    bands = [f"band {i + 1}" if nm is None else f"{nm[i]:.0f} nm" for i in band_order(image)]
    return tuple(f"{band}, {hz / 1e6:.4g} MHz" for band in bands for hz in frequencies_hz)


def named_frequencies_mhz(names: Sequence[str]) -> Array:
    """The frequencies of one wavelength's spectrum, from `feature_names`."""
    first = names[0].rpartition(",")[0] + ","
    return np.array([float(name.split()[-2]) for name in names if name.startswith(first)])


def end_to_end(spectra: Array) -> Array:
    """`[row, wavelength, frequency]` as `[row, feature]`."""
    rows, bands, frequencies = spectra.shape
    return spectra.reshape(rows, bands * frequencies)


def level_db(magnitudes: Array) -> Array:
    """20 log10, and NaN for silence or overflow."""
    known = (magnitudes > 0) & (magnitudes < np.inf)
    levels: Array = 20 * np.log10(np.where(known, magnitudes, np.nan))
    return levels


def _signature(rf: Array, edges: Array) -> Array:
    """Of `rf[wavelength, z, x]`, in shares of a band whose `edges` are in cycles per row."""
    from scipy import fft

    if not np.isfinite(peak := max(rf.max(), -float(rf.min()))):
        rf = np.where(np.isfinite(rf), rf, 0)
        peak = np.abs(rf).max()
    length = fft.next_fast_len(max(rf.shape[1], int(2 / (edges[1] - edges[0]))), real=True)
    spectra = fft.rfft(np.divide(rf, peak or 1, dtype=np.float32), length, axis=1)
    offsets = (fft.rfftfreq(length) - edges[1:-1, None]) / (edges[1] - edges[0])
    shares = np.maximum(0, 1 - np.abs(offsets)).astype(np.float32)
    used = np.flatnonzero(shares.any(axis=0))
    powers = (shares[:, used] @ np.square(np.abs(spectra[:, used]))).sum(axis=0)
    # Most columns hold only noise, which would otherwise tell a weak pulse from a strong one.
    power = np.maximum(0, powers.mean(axis=1) - 0.97 * np.median(powers, axis=1))
    levels_db = 10 * np.log10(power + _WEAKEST * power.max() + 1e-30)
    signature: Array = (levels_db - levels_db.mean()) / (_HARMLESS_DB * _SHARES**0.5)
    return signature


@lru_cache(maxsize=16)
def _taps(window: Window, rate_hz: float, row_mm: float) -> Array:
    """`[row of the window, frequency]` as pairs of real and imaginary parts."""
    frequencies_hz = np.array(window.frequencies_hz)[:, None]
    offsets, taper = _hann(window.length_mm / row_mm)
    taps = 2 * taper / taper.sum() * np.exp(-2j * np.pi * frequencies_hz * offsets / rate_hz)
    if window.demodulate:
        # Demodulation, low-pass and transform are all linear, so one set of taps does the three.
        carrier_hz, cut_hz = frequencies_hz.mean(), np.ptp(frequencies_hz) / 2
        offsets, taper = _hann(_FILTER_PERIODS * rate_hz / cut_hz)
        low_pass = taper * np.sinc(2 * cut_hz * offsets / rate_hz)
        band_pass = low_pass / low_pass.sum() * np.exp(-2j * np.pi * carrier_hz * offsets / rate_hz)
        taps = np.array([np.convolve(row, band_pass) for row in taps])
    return np.ascontiguousarray(taps.T, np.complex64).view(np.float32)


def _hann(length: float) -> tuple[Array, Array]:
    """Offsets and weights. The length need not be whole, so every sampling gets one shape."""
    require_memory(1e4 * length, f"A window of {length:,.0f} rows")
    offsets = np.arange(-int(length / 2), int(length / 2) + 1)
    return offsets, np.cos(np.pi * offsets / length) ** 2


def _filter(rf: Array, z: Array, x: Array, taps: Array, out: Array) -> None:
    """Apply the taps about each pixel of `rf[z, x]`, which is taken as 0 beyond its ends."""
    reach = len(taps) // 2
    top, bottom, left = z[0] - reach, z[-1] + reach + 1, x.min()
    part = rf[max(top, 0) : bottom, left : x.max() + 1].T
    columns = np.zeros((len(part), bottom - top), np.float32)
    columns[:, max(-top, 0) :][:, : part.shape[1]] = part
    windows = sliding_window_view(columns, len(taps), axis=1)

    def work(start: int, stop: int) -> None:
        for block in range(start, stop):
            span = slice(block * _BLOCK, (block + 1) * _BLOCK)
            spectra = windows[x[span] - left, z[span] - z[0]] @ taps
            out[span] = np.abs(spectra.view(np.complex64))

    with np.errstate(invalid="ignore"):  # An infinite sample blanks its windows.
        in_parallel(work, -(-len(z) // _BLOCK), grain=2)
