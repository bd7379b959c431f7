"""The images that a beamformer fills in."""

from collections.abc import Iterator

import attrs
import numpy as np

from pacore import Array, ChannelData, Grid, Image, require_memory
from pacore_plugins.common.acoustics.noise import coherence_floor
from pacore_plugins.common.acoustics.sampling import fits_rate, is_straight


def blank_images(
    data: ChannelData, grid: Grid, *, is_complex: bool = False, slices: int = 1, zeros: bool = True
) -> Array:
    """`[frame, wavelength, z, x]`; all of a frame's transmits make one image."""
    frames, shots = data.values.shape[:2]
    shape = (frames * slices, 1 if data.is_pulse_echo else shots, *grid.shape)
    require_memory(np.prod(shape, dtype=float) * (8 if is_complex else 4), f"An image of {shape}")
    return (np.zeros if zeros else np.empty)(shape, np.complex64 if is_complex else np.float32)


def each_image(data: ChannelData, images: Array) -> Iterator[tuple[Array, Array]]:
    """The records `[transmit, element, time]` that make each image, and that image `[z, x]`."""
    for frame, wavelength in np.ndindex(images.shape[:2]):
        shots = slice(None) if data.is_pulse_echo else slice(wavelength, wavelength + 1)
        yield data.values[frame, shots], images[frame, wavelength]


def rf_image(data: ChannelData, images: Array, grid: Grid, noise_peak: Array) -> Image:
    """The image, which says whether its columns can be analysed as signals, and if it is noise."""
    image = data.image(images, grid, "rf")
    straight = is_straight(data.element_positions_mm)
    fine = images.dtype.kind == "c" or fits_rate(data, image.axial_rate_hz or 0)
    return attrs.evolve(image, axial_rf=straight and fine, noise_peak=noise_peak)


def coherence_image(data: ChannelData, images: Array, grid: Grid, lag_weights: Array) -> Image:
    """The image, which says how coherent noise can look: the fewer the elements, the more."""
    image = data.image(images.clip(-1, 1, out=images), grid, "coherence")
    floor = coherence_floor(data.values.shape[2], lag_weights, images[0, 0].size)
    return attrs.evolve(image, noise_peak=floor)
