"""The atlas method's features."""

from typing import Any, Literal

import attrs
import numpy as np

from pacore import FeatureExtractor, Features, Image, Mask, Rows, between
from pacore_plugins.common.acoustics.axial_spectra import (
    Window,
    band_order,
    end_to_end,
    feature_names,
)

#: The paper's window, the middle of its band, and the upper edge of a filter that suits them.
_WINDOW_MM, _CENTER_HZ, _HIGH_HZ = 1.8, 2.75e6, 6e6


def _frequency(owner: Any, field: "attrs.Attribute[Any]", value: float | str) -> None:
    between(2e4, 1e9, "Hz")(owner, field, None if value == "filter" else value)


def _below_peak(level_db: float) -> float:
    return -abs(level_db)


@attrs.frozen(kw_only=True)
class AcousticSpectra(FeatureExtractor):
    """The RF's spectra about each pixel at all wavelengths, in dB below their joint peak.

    The joint peak takes out the fluence that the wavelengths share, and keeps their ratio. The
    frequencies are fixed, so a model carries over to another sampling rate or grid.

    Gonzalez, Graham and Bell, Frontiers in Photonics 2, 716656, 2021.
    """

    cheap = True

    #: The length of the Hann window along z. Unset: 1.8 mm, or `window_periods`.
    window_mm: float | None = attrs.field(default=None, validator=between(0.01, 50, "mm"))
    #: The window's length in periods of `center_hz`, so that it suits any band.
    window_periods: float | None = attrs.field(default=None, validator=between(1, 1000))
    #: The lowest level that is kept; 60 and -60 mean the same.
    floor_db: float = attrs.field(default=-60.0, converter=_below_peak, validator=between(-200, -1))
    #: The middle of the band, at which the RF is demodulated. "filter" follows the upper edge of
    #: an earlier `bandpass`, in the paper's ratio of 2.75 MHz to 6 MHz. Without a
    #: filter it is 2.75 MHz.
    center_hz: float | Literal["filter"] = attrs.field(default=_CENTER_HZ, validator=_frequency)
    #: How far the band reaches to either side, as a share of `center_hz`.
    bandwidth: float = attrs.field(default=0.85, validator=between(0.05, 1))
    #: Frequencies in the band.
    bins: int = attrs.field(default=16, validator=between(2, 512))

    def window(self, image: Image) -> Window:
        """The window and the frequencies that are used on this image."""
        center_hz = self.center_hz
        if center_hz == "filter":
            center_hz = _CENTER_HZ * (image.high_hz or _HIGH_HZ) / _HIGH_HZ
        length_mm = self.window_mm or _WINDOW_MM
        if self.window_periods and not self.window_mm and image.axial_rate_hz:
            speed_mm_s = image.axial_rate_hz * image.require_grid().pixel_mm[0]
            length_mm = self.window_periods * speed_mm_s / center_hz
        steps = np.linspace(-self.bandwidth, self.bandwidth, self.bins)
        frequencies_hz = tuple((center_hz * (1 + steps)).tolist())
        return Window(length_mm=length_mm, frequencies_hz=frequencies_hz, demodulate=True)

    def __call__(self, image: Image, mask: Mask | None = None) -> Features:
        rows, window = Rows.of(image, mask), self.window(image)
        spectra = window.magnitudes(image, rows)
        with np.errstate(divide="ignore", invalid="ignore"):  # Silence becomes a blank row.
            if image.pulse_energy is not None:
                for frame, energies in enumerate(image.pulse_energy[:, band_order(image)]):
                    spectra[rows.in_frame(frame)] /= (energies / energies.max())[:, None]
            levels = end_to_end(spectra)
            levels /= levels.max(axis=1, keepdims=True)
        np.log10(np.maximum(levels, 10 ** (self.floor_db / 20), out=levels), out=levels)
        levels *= 20
        return Features(
            values=levels,
            names=feature_names(image, window.frequencies_hz),
            rows=rows,
            signature=window.signatures(image, rows),
        )
