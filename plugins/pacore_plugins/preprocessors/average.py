"""The mean of several frames."""

from typing import Any, TypeVar

import attrs
import numpy as np

from pacore import Array, ChannelData, Frames, Image, Preprocessor, between
from pacore_plugins.common.spectra.counts import unusable

Scan = TypeVar("Scan", ChannelData, Image)


@attrs.frozen(kw_only=True)
class Average(Preprocessor):
    """The mean of the frames of each slice, for channel data or images.

    Averaging channel data before the beamformer lowers the noise by the root of the number of
    frames, and saves its work. Where the subject moves, average the images after `register`. The
    pulse energies are averaged too, so that a weak pulse counts for less. A pixel that is
    saturated or missing in any of the frames is missing in their mean.
    """

    cheap = False
    per_wavelength = True

    #: So many frames in a row make one, and the last may have fewer. By default all make one.
    frames: int | None = attrs.field(default=None, validator=between(1, 1e9))

    def pools(self, frames: Frames) -> Array:
        runs = frames.moments // (self.frames or frames.count)
        return np.asarray(frames.slices * frames.count + runs)

    def __call__(self, data: Scan) -> Scan:
        pools = self.pools(Frames.of(data))
        members = (np.flatnonzero(pools == pool) for pool in dict.fromkeys(pools.tolist()))
        means = [_mean(data.take(frame=own), np.full(len(own), 1 / len(own))) for own in members]
        return data.join(means, "frame")

    def merge(self, earlier: Scan, later: Scan, share: float) -> Scan:
        return _mean(earlier.join([earlier, later], "frame"), np.array([1 - share, share]))


def _mean(data: Scan, weights: Array) -> Scan:
    def mean(values: Array) -> Array:
        own = weights.astype(np.finfo(np.result_type(values, np.float32)).dtype)
        return np.tensordot(own[None], values, 1)

    values, changes = mean(data.values), dict[str, Any]()
    if data.pulse_energy is not None:
        changes["pulse_energy"] = mean(data.pulse_energy)
    if data.lost is not None:
        changes["lost"] = data.lost.any(axis=0, keepdims=True)
    if isinstance(data, Image):
        if (blank := unusable(data, data.values)) is not None:
            values[blank.any(axis=0, keepdims=True)] = np.nan
        changes |= _noise(data, weights)
    whole = Frames.of(data).pooled(np.zeros(len(weights), int))
    return attrs.evolve(data.around(values, frame=0), **changes).at(whole)


def _noise(image: Image, weights: Array) -> dict[str, Any]:
    """Signed noise cancels in part, and that of magnitudes does not."""
    power = 2 if image.kind == "rf" else 1
    levels = {}
    for name in ("noise_peak", "noise_deviation"):
        if (stated := getattr(image, name)) is not None:
            each = np.broadcast_to(stated, image.values.shape[:2])
            # A frame of nothing but noise states no level, and has that of the others.
            each = np.where(np.isfinite(each), each, each.min(axis=0))
            levels[name] = np.linalg.norm(weights[:, None] * each, power, axis=0, keepdims=True)
    return levels
