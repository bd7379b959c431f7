"""Acoustic spectra with the probe's own response taken out."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

import attrs
import numpy as np

from pacore import (
    Array,
    Example,
    FeatureExtractor,
    Features,
    Image,
    InputError,
    Labels,
    Mask,
    Rows,
    between,
    fitted,
    read_table,
    require_fitted,
)
from pacore_plugins.common.acoustics.axial_spectra import (
    Window,
    end_to_end,
    feature_names,
    level_db,
)
from pacore_plugins.common.learning.layout import require_state


def _read_reference(stage: "CalibratedSpectra") -> Array | None:
    if stage.reference is None:
        return None
    rows = read_table(stage.reference, required=("frequency_hz", "level_db")).rows
    pairs = sorted((row.number("frequency_hz"), row.number("level_db")) for row in rows)
    low_hz, high_hz = stage.band_hz
    if not pairs or pairs[0][0] > low_hz or pairs[-1][0] < high_hz:
        raise InputError(
            f"{stage.reference}: frequency_hz must cover {low_hz:.0f} to {high_hz:.0f} Hz. "
            "Extend it, or narrow band_hz."
        )
    frequencies_hz, levels_db = np.transpose(pairs)
    reference_db: Array = np.interp(stage.frequencies_hz, frequencies_hz, levels_db)
    return reference_db


@attrs.frozen(kw_only=True)
class CalibratedSpectra(FeatureExtractor):
    """The log spectrum about each pixel, less a reference spectrum, shifted to peak at 0 dB.

    The reference is a file of yours, or else the mean spectrum of the training pixels.

    Cao et al., Photoacoustics 7, 12, 2017, as the atlas paper uses it.
    """

    cheap = True

    #: The length of the Hann window along z.
    window_mm: float = attrs.field(default=3.85, validator=between(0.01, 50, "mm"))
    #: The lowest and the highest frequency.
    band_hz: tuple[float, float] = attrs.field(
        default=(0.5e6, 5e6), validator=between(2e4, 1e9, "Hz")
    )
    #: Frequencies in the band.
    bins: int = attrs.field(default=91, validator=between(2, 2000))
    #: A CSV with the columns frequency_hz and level_db.
    reference: Path | None = None
    #: Learn the reference from this class's pixels alone.
    reference_class: str | None = None

    #: `[frequency]`
    reference_db: Array | None = fitted(default=attrs.Factory(_read_reference, takes_self=True))

    def __attrs_post_init__(self) -> None:
        if self.band_hz[0] >= self.band_hz[1]:
            raise InputError("band_hz must rise. Put the lowest frequency first.")
        if self.reference is not None and self.reference_class is not None:
            raise InputError("reference and reference_class are both set. Keep one.")
        if self.reference_db is not None:
            require_state(self, reference_db=(self.bins,))

    @property
    def frequencies_hz(self) -> tuple[float, ...]:
        return tuple(np.linspace(*self.band_hz, self.bins).tolist())

    @property
    def learns(self) -> bool:
        return self.reference is None

    def fit(self, examples: Iterable[Example]) -> Self:
        if not self.learns:
            return self
        total_db, count = np.zeros(self.bins), 0
        for example in examples:
            image = example.inputs["image"]
            rows = Rows.of(image, self._chosen(image, example.inputs.get("mask"), example.truth))
            levels = self._levels_db(image, rows).reshape(-1, self.bins)
            levels = levels[np.isfinite(levels).all(axis=1)]
            total_db, count = total_db + levels.sum(axis=0, dtype=np.float64), count + len(levels)
        if count == 0:
            whose = (
                "" if self.reference_class is None else f" of the class {self.reference_class!r}"
            )
            raise InputError(
                f"there are no training pixels{whose} to take a reference from. Check the masks "
                "and labels, or give a `reference` file."
            )
        return attrs.evolve(self, reference_db=total_db / count)

    def __call__(self, image: Image, mask: Mask | None = None) -> Features:
        reference_db, rows = require_fitted(self.reference_db), Rows.of(image, mask)
        levels = self._levels_db(image, rows)
        levels -= reference_db.astype(levels.dtype)
        levels -= levels.max(axis=2, keepdims=True)
        names = feature_names(image, self.frequencies_hz)
        return Features(values=end_to_end(levels), names=names, rows=rows)

    def _levels_db(self, image: Image, rows: Rows) -> Array:
        window = Window(length_mm=self.window_mm, frequencies_hz=self.frequencies_hz)
        return level_db(window.magnitudes(image, rows))

    def _chosen(self, image: Image, mask: Mask | None, truth: object) -> Mask | None:
        """The pixels that the reference is learned from."""
        if self.reference_class is None:
            return mask
        chosen = np.zeros(image.values[:, 0].shape, bool)
        if isinstance(truth, Labels):
            members = truth.rows.scatter(
                truth.renumbered((self.reference_class,)).values > 0, False
            )
            chosen |= members if members.ndim == 3 else members[:, None, None]
        return Mask(values=chosen if mask is None else chosen & mask.over(image))
