"""Photoacoustic amplitudes, from an image that any tool may have made."""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any, Literal, Self

import attrs
import numpy as np

from pacore import Image, InputError, Preprocessor, fitted
from pacore_plugins.common.optics.absorption import nearest_per_cm
from pacore_plugins.common.optics.unmixing import look_reflected
from pacore_plugins.preprocessors.envelope import Envelope

_Kind = Literal["rf", "envelope", "pressure"]
_FOR_CAMERAS = "For a camera's cube, use the recipe perfusion."
#: On a scale from −1 for all negative to 1 for all positive, RF stays within this of 0.
_ONE_SIDED = 0.6


@attrs.frozen(kw_only=True)
class Amplitude(Preprocessor):
    """A photoacoustic image on a linear scale: a pressure or an envelope as it is, RF's envelope.

    Where a file does not state its `kind`, the scan's strongest frame decides. It is an envelope if
    it has no negative values, a pressure if it is mostly positive, and RF if it swings about zero.
    One that is mostly negative, as an image in dB is, is refused.
    """

    #: What this scan holds, if its file does not say.
    found: _Kind | None = fitted()

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        images = takewhile(lambda image: image.kind == "raw", (each["image"] for each in blocks))
        frames = (_blanked(each.frame(n)) for each in images for n in range(len(each.values)))
        strongest = max(frames, key=_strength, default=None)
        return self if strongest is None else attrs.evolve(self, found=_kind(strongest))

    def __call__(self, image: Image) -> Image:
        image = _blanked(image)
        if image.kind == "raw":
            found = self.found or self.survey([{"image": image}]).found
            image = attrs.evolve(image, kind=found or image.kind)
        if image.kind not in ("rf", "envelope", "pressure"):
            remedy = "Export the image without compression, or state its `kind` in [data]."
            raise InputError(
                f"it needs photoacoustic amplitudes on a linear scale, and got {image.kind}. "
                + (_FOR_CAMERAS if image.kind in ("reflectance", "absorbance") else remedy)
            )
        return Envelope()(image) if image.kind == "rf" else image


def _blanked(image: Image) -> Image:
    """With NaN for the value that stands for a missing one, which would pass for a signal."""
    if image.no_data is None:
        return image
    values = np.where(image.values == image.no_data, np.nan, image.values)
    return attrs.evolve(image, values=values, no_data=None)


def _strength(frame: Image) -> float:
    return float(np.fmax.reduce(np.abs(frame.values), axis=None, initial=0))


def _kind(image: Image) -> _Kind:
    if np.iscomplexobj(image.values):
        return "rf"
    if not (image.values[0] < 0).any():
        if _is_reflected(image):
            raise InputError(
                f"the spectra look like reflected light rather than absorption. {_FOR_CAMERAS} If "
                'they are photoacoustic amplitudes, set kind = "envelope" in [data].'
            )
        return "envelope"
    # Cubed, so that the subject decides and not the noise around it.
    values = np.nan_to_num(image.values[0].astype(float), posinf=0, neginf=0).mean(axis=0)
    lean = (values**3).sum() / ((np.abs(values) ** 3).sum() or 1)
    if lean < -_ONE_SIDED:
        raise InputError(
            "the image is mostly negative, as one in dB or with its sign turned would be. Export "
            'it on a linear scale. If it is RF, set kind = "rf" in [data].'
        )
    return "pressure" if lean > _ONE_SIDED else "rf"


def _is_reflected(image: Image) -> bool:
    if image.reflectance_scale or image.exposure_ms is not None:
        return True
    if (nm := image.wavelengths_nm) is None:
        return False
    blood = nearest_per_cm(["Hb", "HbO2"], nm)
    spectra = image.values[0].reshape(len(nm), -1).T
    some = spectra[:: 1 + len(spectra) // 2000].astype(float)
    return bool(look_reflected(some, blood).mean() > 0.25)
