"""What the channels say of the noise in their sum.

An image cannot show its noise where a subject, an offset or a single grain of noise fills it.
"""

from functools import partial

import numpy as np

from pacore import Array, ChannelData
from pacore_plugins.common.acoustics.sampling import as_floats, centred, each_shot

_TRACES, _BLOCKS, _LEAST_BLOCK = 8, 16, 16
#: A block that is this many times stronger than the noise holds an echo.
_ECHO = 3.5


def channel_noise(data: ChannelData) -> tuple[Array, Array]:
    """`[frame, wavelength]`: the most that the sum's noise deviates, and whether an echo shows.

    A scanner's gain only rises with time, so no noise is stronger than the end of the record, or
    than its usual level if the end was cut. A record that is too short may hold anything.
    """
    frames, shots, elements, samples = data.values.shape
    block = samples // _BLOCKS
    if block < _LEAST_BLOCK:
        shape = (frames, 1 if data.is_pulse_echo else shots)
        return np.full(shape, np.inf), np.ones(shape, bool)
    whole = np.arange(elements)
    if data.lost is not None and not (lost := data.lost.any(axis=(0, 1))).all():
        whole = whole[~lost]
    every = max(1, len(whole) // _TRACES)
    some = whole[every // 2 :: every]
    variances = np.empty((frames, shots, len(some), _BLOCKS))
    for shot in range(shots):
        traces = centred(as_floats(data.values[:, shot, some, -_BLOCKS * block :].real))
        # Double precision holds the square of any single.
        blocks = traces.astype(float).reshape(frames, -1, _BLOCKS, block)
        variances[:, shot] = np.vecdot(blocks, blocks) / block
    noise = np.maximum(_upper_middle(variances), _upper_middle(variances[..., -2:]))
    has_echo = variances.max(axis=(2, 3)) > _ECHO**2 * noise
    if data.is_pulse_echo:
        noise, has_echo = noise.sum(axis=1, keepdims=True), has_echo.any(axis=1, keepdims=True)
    return np.sqrt(elements * noise), has_echo


def offset_peak(data: ChannelData) -> Array:
    """`[frame, wavelength]`: the most that the channels' offsets add to their sum."""
    elements, samples = data.values.shape[2:]
    # Several times quicker than `mean`.
    total = partial(np.einsum, "ij->i", dtype=np.result_type(data.values, np.float32))
    means = each_shot(data, lambda each, _: total(each).real, float, elements) / samples
    peaks = np.maximum(means.clip(0).sum(axis=2), (-means).clip(0).sum(axis=2))
    return np.asarray(peaks.sum(axis=1, keepdims=True) if data.is_pulse_echo else peaks)


def _upper_middle(variances: Array) -> Array:
    """A little above the median, which lies below the mean of short blocks."""
    ordered = np.sort(variances.reshape(*variances.shape[:2], -1))
    return np.asarray(ordered[..., int(0.6 * ordered.shape[2])])
