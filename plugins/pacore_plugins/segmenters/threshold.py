"""A mask of the brightest pixels."""

import attrs
import numpy as np

from pacore import Array, Image, InputError, Mask, Segmenter, between

_DEFAULT_DB = -6.0
_COHERENCE_FLOOR = 0.3


@attrs.frozen(kw_only=True)
class Threshold(Segmenter):
    """Keep the pixels that are near the maximum at any wavelength; noise alone gives none.

    Each frame and wavelength is compared with its own maximum. RF counts by its magnitude. Blank
    and saturated pixels are never kept, and do not set the maximum.
    """

    cheap = True

    #: Keep pixels within this many dB of their own frame's and wavelength's maximum. Unset: -6.
    level_db: float | None = attrs.field(default=None, validator=between(-200, 0))
    #: Or keep pixels of at least this value, in the image's own unit.
    level: float | None = None
    #: Never keep less. Unset, `level_db` stops at a coherence of 0.3, or at the image's noise.
    floor: float | None = None
    #: Give every frame the union of all frames' masks.
    join_frames: bool = False

    def __attrs_post_init__(self) -> None:
        if self.level is not None and self.level_db is not None:
            raise InputError("level and level_db are both set. Keep one.")

    @property
    def spans_frames(self) -> bool:
        return self.join_frames

    def __call__(self, image: Image) -> Mask:
        kept = np.zeros((len(image.values), *image.values.shape[2:]), bool)
        for frame, wavelength in np.ndindex(image.values.shape[:2]):
            values = _strength(image, image.values[frame, wavelength])
            kept[frame] |= values >= self._lowest_kept(image, values)
        if self.join_frames:
            kept[:] = kept.any(axis=0)
        return Mask(values=kept, grid=image.grid)

    def _lowest_kept(self, image: Image, values: Array) -> float:
        floor = -np.inf if self.floor is None else self.floor
        if self.level is not None:
            return max(self.level, floor)
        peak = float(np.fmax.reduce(values, axis=None, initial=-np.inf))
        level_db = _DEFAULT_DB if self.level_db is None else self.level_db
        if image.kind == "db":
            return max(peak + level_db, floor) if peak > -np.inf else np.inf
        if peak <= 0:
            return np.inf
        if self.floor is None and image.kind == "coherence":
            floor = _COHERENCE_FLOOR
        elif self.floor is None and image.kind in ("rf", "envelope"):
            floor = _noise_floor(values, peak)
        return max(peak * 10 ** (level_db / 20), floor)


def _noise_floor(amplitudes: Array, peak: float) -> float:
    """The level that noise stays under; infinite if the image holds nothing else.

    Noise shows in the steps between pixels, whereas a histogram cannot tell it from a body that
    fills the image. A step of Rayleigh noise is typically 0.6 σ.
    """
    sample = amplitudes.flat[:: 1 + 2 * (amplitudes.size // 40_000)]
    sample = sample[sample > 0]
    if sample.size < 256:
        return 0
    dark, lower, upper = np.quantile(sample, [0.1, 0.25, 0.75])
    # Adaptive beamformers raise noise to a power, which the spread of its quartiles reveals.
    power = np.log(upper / lower) / np.log(2.2)
    root = 1 / min(power, 4) if power > 2.2 else 1
    far_step = _typical_step(amplitudes, 1 / 32, root)
    if dark**root > 1.5 * far_step:
        return 0  # Noise comes close to zero here and there; these steps are texture.
    if peak**root < 14 * min(far_step, 6 * dark**root):
        return np.inf
    return float(8 * min(_typical_step(amplitudes, 0, 1), 6 * dark))


def _typical_step(amplitudes: Array, share: float, root: float) -> float:
    """The median difference between pixels this share of the image apart, or else neighbours."""
    medians = [0.0]
    for lines in (amplitudes, amplitudes.T):
        gap, stride = max(1, int(share * len(lines))), 1 + lines.size // 20_000
        here, there = lines[gap::stride], lines[:-gap:stride]
        heard = (here > 0) & (there > 0)
        if heard.any():
            medians.append(float(np.median(np.abs(here[heard] ** root - there[heard] ** root))))
    return max(medians)


def _strength(image: Image, plane: Array) -> Array:
    """What is compared with the level; NaN where there is no measurement."""
    values = plane if plane.dtype.kind in "fc" else plane.astype(np.float64)
    if image.kind == "rf" or values.dtype.kind == "c":
        values = np.abs(values)
    blank = np.isinf(values)
    if image.no_data is not None:
        blank |= plane == image.no_data
    if image.saturation is not None:
        blank |= plane >= image.saturation
    return np.where(blank, np.nan, values) if blank.any() else values
