"""Spectral unmixing by least squares, with or without a correction for the light."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import attrs
import numpy as np

from pacore import Array, Estimates, Features, Image, InputError, fitted, note
from pacore_plugins.common.optics.correction import LEAST_WAVELENGTHS, Corrected, Correction
from pacore_plugins.common.optics.unmixing import SO2, TOTAL_HB, Unmixer

#: So many frames decide whether a scan's images show its light.
_SURVEYED_FRAMES = 3


@attrs.frozen(kw_only=True)
class Unmix(Unmixer):
    """The amount of each absorber in a spectrum, by least squares.

    Amounts may be negative. They are in the spectrum's unit per 1/cm of whole blood, 100 µM
    methylene blue or 10 µM ICG. With `first = "so2"`, `total_hb` follows them: Hb + HbO2.

    Tissue colours the light on its way. `fluence = "tissue"` takes that colour out first, with no
    training, and gives `so2` a 90% interval. It finds the light from `envelope`, the image that the
    spectra come from, if that shows a background which fades with depth. Otherwise it weighs each
    spectrum against all that tissue can do to it. Blood with no tissue in the way is left as it is.

    Glatz et al., Optics Express 19, 3175, 2011, for least squares.
    """

    #: What colours the light: "none", or "tissue", which suits Hb and HbO2 alone.
    fluence: Literal["none", "tissue"] = "none"
    #: Find the light from how the image fades with depth, where it shows that.
    fading: bool = True

    #: Whether this scan's images show its light. All its frames are treated alike.
    shows_light: bool | None = fitted()

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        is_blood = {name.casefold() for name in self.absorbers} == {"hb", "hbo2"}
        if self.fluence == "tissue" and (not is_blood or self.offset_per_cm):
            raise InputError(
                'fluence = "tissue" tells the light from the spectrum of blood, so it takes the '
                'absorbers Hb and HbO2 alone, and no offset_per_cm. Set fluence = "none" for those.'
            )

    @property
    def per_pixel(self) -> bool:
        return self.fluence == "none"

    @property
    def idle_inputs(self) -> tuple[str, ...]:
        return ("envelope",) if self.fluence == "none" else ()

    @property
    def surveys(self) -> bool:
        return self.fluence == "tissue"

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        votes: list[bool] = []
        for block in blocks if self.surveys else ():
            features, image = self._preferred(block["features"]), block.get("envelope")
            if image is None or not self.fading:
                break
            correction = self._correction(features, self._spectra(features))
            for frame in range(min(features.rows.frames, _SURVEYED_FRAMES - len(votes))):
                fading = correction.fading(features, image, frame)
                votes.append(fading is not None and fading.is_tissue(correction.priors))
            if len(votes) == _SURVEYED_FRAMES:
                break
        return attrs.evolve(self, shows_light=2 * sum(votes) > len(votes))

    def amounts(self, features: Features, spectra: Array, known: Array) -> Array:
        with np.errstate(invalid="ignore"):
            amounts: Array = features.values @ np.linalg.pinv(spectra)
        return amounts

    def __call__(self, features: Features, envelope: Image | None = None) -> Estimates:
        features, spectra, known = self._prepared(features)
        if self.fluence == "none":
            return self._estimates(features, self.amounts(features, spectra, known), known)
        corrected = self._corrected(features, spectra, known, envelope)
        found = self._estimates(features, corrected.amounts[np.argsort(self._blood)].T, known)
        if self.first != SO2:
            return found
        low, high = self._intervals(found.values.T, corrected, spectra[self._blood].mean(axis=1))
        return attrs.evolve(found, low=low.T, high=high.T)

    def _estimates(self, features: Features, amounts: Array, known: Array) -> Estimates:
        found = super()._estimates(features, amounts, known)
        if self.first != SO2:
            return found
        hb, hbo2 = (found.values[:, 1 + column] for column in self._blood)
        return attrs.evolve(
            found,
            values=np.vstack([found.values.T, hb + hbo2]).T,
            names=(*found.names, TOTAL_HB),
            units={TOTAL_HB: "a.u."},
            brightness=TOTAL_HB,
        )

    def _correction(self, features: Features, spectra: Array) -> Correction:
        assert features.wavelengths_nm is not None
        return Correction.of(features.wavelengths_nm, spectra[self._blood])

    def _corrected(
        self, features: Features, spectra: Array, known: Array, image: Image | None
    ) -> Corrected:
        shows_light = self.shows_light
        if shows_light is None:
            shows_light = self.survey([{"features": features, "envelope": image}]).shows_light
        correction = self._correction(features, spectra)
        if not correction.can_tell:
            note(
                f"It takes {LEAST_WAVELENGTHS} wavelengths to tell the light's colour from the "
                "saturation. These values are not corrected, and their intervals allow for that."
            )
        elif shows_light:
            note("The light was found from how the image fades with depth.")
        elif image is not None and self.fading:
            note("The image does not show the light, so that was judged from the spectra alone.")
        found = correction(features, known, image if shows_light else None)
        if found.melanin:
            note(
                "look like melanin rather than blood, and have no saturation.", pixels=found.melanin
            )
        return found

    def _intervals(self, values: Array, so2: Corrected, strengths: Array) -> tuple[Array, Array]:
        """`[quantity, row]`: what would give the same signal at either end of so2's interval."""
        low, high = values.copy(), values.copy()
        hb, hbo2 = (1 + column for column in self._blood)
        signal = values[hb] * strengths[0] + values[hbo2] * strengths[1]
        for end in (so2.low, so2.high):
            total = signal / (strengths[0] + end * (strengths[1] - strengths[0]))
            for row, there in (
                (0, end),
                (hb, total - total * end),
                (hbo2, total * end),
                (3, total),
            ):
                np.minimum(low[row], there, out=low[row])
                np.maximum(high[row], there, out=high[row])
        return low, high
