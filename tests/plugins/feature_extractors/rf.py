"""RF images whose signal is known."""

import numpy as np

from pacore import Grid, Image, Mask


def rf_image(*bands, rate_hz=40e6, wavelengths_nm=None, **known):
    """One column, 20 mm deep; each band is a function of the time in µs from its middle."""
    times_us = np.arange(-round(6.5e-6 * rate_hz), round(6.5e-6 * rate_hz) + 1) / rate_hz * 1e6
    return Image(
        values=np.array([band(times_us) for band in bands])[None, :, :, None],
        grid=Grid(x_mm=[0], z_mm=15 + 1.54 * times_us),
        wavelengths_nm=wavelengths_nm,
        **{"kind": "rf", "axial_rate_hz": rate_hz, **known},
    )


def middle(image):
    values = np.zeros((1, *image.values.shape[2:]), bool)
    values[0, values.shape[1] // 2] = True
    return Mask(values=values)


def tone(mhz, amplitude=1):
    return lambda times_us: amplitude * np.cos(2 * np.pi * mhz * times_us + 0.4)


def pulse(amplitude=1, width_us=0.1):
    return lambda t: amplitude * (t - 0.1) / width_us * np.exp(-(((t - 0.1) / width_us) ** 2))
