"""A mask of the brightest pixels."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import attrs
import numpy as np

from pacore import Array, Frames, Image, InputError, Mask, Segmenter, between, fitted
from pacore_plugins.common.acoustics.artefacts import clear_of_artefacts
from pacore_plugins.common.acoustics.noise import Noise, heard
from pacore_plugins.common.spectra.counts import unusable

_DEFAULT_DB = -6.0
_ACOUSTIC = ("rf", "envelope", "pressure", "coherence")


@attrs.frozen(kw_only=True, eq=False)
class Survey:
    """What all frames of a scan share."""

    #: `[wavelength]`: the maxima of a volume.
    peaks: Array | None = None
    slices: int = 1
    #: `[slice]`, and `[slice, z, x]`: where each slice lies, and the union of its frames' masks.
    y_mm: Array | None = None
    joined: Array | None = None


@attrs.frozen(kw_only=True)
class Threshold(Segmenter):
    """Keep the pixels that are near the maximum at any wavelength; noise alone gives none.

    Each wavelength is compared with its own maximum: that of the frame, or of the whole volume. A
    `mask` narrows both the search for it and what is kept. RF counts by its magnitude, and pressure
    only where it is positive. Blank and saturated pixels are never kept, and set no maximum.
    """

    cheap = True
    replaces = "mask"

    #: Keep pixels within this many dB of their own frame's and wavelength's maximum. Unset: -6.
    level_db: float | None = attrs.field(default=None, validator=between(-200, 0))
    #: Or keep pixels of at least this value, in the image's own unit.
    level: float | None = None
    #: Never keep less. Unset, `level_db` stops at the image's noise.
    floor: float | None = None
    #: What a beamformer leaves this far under the maximum is kept only if it stands out, as a deep
    #: vessel does.
    artefacts_db: float | None = attrs.field(default=None, validator=between(-200, 0))
    #: Give every frame the union of all frames' masks; in a volume, of those of its slice.
    join_frames: bool = False

    surveyed: Survey | None = fitted()

    def __attrs_post_init__(self) -> None:
        if self.level is not None and self.level_db is not None:
            raise InputError("level and level_db are both set. Keep one.")

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        found = Survey() if self.level is not None else _of_volume(blocks)
        if not self.join_frames:
            return attrs.evolve(self, surveyed=found)
        unions: dict[float, Array] = {}
        for block in blocks:
            image = block["image"]
            masks = self._kept(image, block.get("mask"), found)
            for y_mm, kept in zip(_places_mm(image).tolist(), masks, strict=True):
                unions[y_mm] = kept | unions.get(y_mm, False)
        places_mm, masks = np.array(list(unions)), np.array(list(unions.values()))
        slices = Frames(count=len(unions), y_mm=places_mm).slices
        joined = np.array([masks[slices == each].any(axis=0) for each in slices])
        return attrs.evolve(self, surveyed=attrs.evolve(found, y_mm=places_mm, joined=joined))

    def __call__(self, image: Image, mask: Mask | None = None) -> Mask:
        found = self.surveyed or self.survey([{"image": image, "mask": mask}]).surveyed
        assert found is not None
        if found.y_mm is None or found.joined is None:
            kept = self._kept(image, mask, found)
        else:
            kept = found.joined[np.abs(_places_mm(image)[:, None] - found.y_mm).argmin(axis=1)]
        if mask is not None:
            kept &= mask.over(image)
        return Mask(values=kept, grid=image.grid, times_s=image.times_s, y_mm=image.y_mm)

    def _kept(self, image: Image, mask: Mask | None, found: Survey) -> Array:
        peaks = found.peaks
        kept = np.zeros((len(image.values), *image.values.shape[2:]), bool)
        for frame, wavelength in np.ndindex(image.values.shape[:2]):
            values = _strength(image, frame, wavelength)
            inside = True if mask is None else mask.over(image)[frame]
            peak = _peak(values, inside) if peaks is None else float(peaks[wavelength])
            lowest = self._lowest_kept(image, peak)
            near = values >= lowest if mask is None else (values >= lowest) & inside
            if self.level is None and self.floor is None and near.any():
                noise = _noise(image, values, frame, wavelength, found.slices)
                if lowest <= noise.floor.max():
                    near &= noise.exceeded_by(values)
            kept[frame] |= near
        if self.artefacts_db is not None:
            kept &= clear_of_artefacts(image, mask, self.artefacts_db, peaks)
        return kept

    def _lowest_kept(self, image: Image, peak: float) -> float:
        level_db = _DEFAULT_DB if self.level_db is None else self.level_db
        if self.level is not None:
            lowest = self.level
        elif image.kind == "db":
            lowest = peak + level_db if peak > -np.inf else np.inf
        else:
            lowest = peak * 10 ** (level_db / 20) if peak > 0 else np.inf
        return lowest if self.floor is None else max(lowest, self.floor)


def _places_mm(image: Image) -> Array:
    return np.zeros(len(image.values)) if image.y_mm is None else image.y_mm


def _of_volume(blocks: Iterable[Mapping[str, Any]]) -> Survey:
    """The maxima over all frames, if those lie in several slices."""
    peaks, places_mm = [], []
    for block in blocks:
        image, mask = block["image"], block.get("mask")
        if image.y_mm is None:
            return Survey()
        places_mm += image.y_mm.tolist()
        for frame in range(len(image.values)):
            inside = True if mask is None else mask.over(image)[frame]
            bands = range(image.values.shape[1])
            peaks.append([_peak(_strength(image, frame, band), inside) for band in bands])
    slices = int(Frames(count=len(places_mm), y_mm=places_mm).slices.max()) + 1
    return Survey(peaks=np.max(peaks, axis=0) if slices > 1 else None, slices=slices)


def _peak(values: Array, inside: Array | bool) -> float:
    return float(np.fmax.reduce(values, axis=None, initial=-np.inf, where=inside))


def _strength(image: Image, frame: int, wavelength: int) -> Array:
    """What is compared with the level; NaN where there is no measurement."""
    plane = image.values[frame, wavelength]
    values = plane if plane.dtype.kind in "fc" else plane.astype(np.float64)
    if image.kind == "rf" or values.dtype.kind == "c":
        values = np.abs(values)
    blank = np.isinf(values)
    if (spoiled := unusable(image, plane)) is not None:
        blank |= spoiled
    return np.where(blank, np.nan, values) if blank.any() else values


def _noise(image: Image, values: Array, frame: int, wavelength: int, slices: int) -> Noise:
    """What the beamformer says of the noise, and what the image shows of it."""

    def stated(values: Array | float | None, otherwise: float) -> float:
        known = otherwise if values is None else values
        return float(np.broadcast_to(known, image.values.shape[:2])[frame, wavelength])

    peak = stated(image.noise_peak, 0)
    # The first and last pixels nearly always spare the comparison of them all.
    first = values.flat[0]
    if values.size > 1 and first == values.flat[-1] and (values == first).all():
        peak = np.inf  # An offset, with nothing on it.
    is_known = image.kind == "coherence" and image.noise_peak is not None
    if is_known or peak == np.inf or image.kind not in _ACOUSTIC:
        return Noise.below(peak or -np.inf)
    # Noise is as often negative as positive, and a subject's pressure never is.
    amplitudes = heard(np.minimum(values, 0) if image.kind == "pressure" else values)
    parts = 2 if image.kind == "envelope" or image.values.dtype.kind == "c" else 1
    at_most = stated(image.noise_deviation, np.inf)
    return Noise.measure(amplitudes, parts, offset=peak, at_most=at_most, slices=slices)
