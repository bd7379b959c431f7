"""The shape, brightness and texture of a masked lesion."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs
import numpy as np

from pacore import Array, FeatureExtractor, Features, Image, InputError, Mask, between, note, plots
from pacore_plugins.common.ovary.display import Display
from pacore_plugins.common.spectra.counts import unusable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNITS = {"log_area": ("_px", "_mm2"), "log_diameter": ("_px", "_mm")}
#: Gradients and texture are measured in pixels, so a greater change of scale shifts the answers.
_HARMLESS_ZOOM = math.sqrt(2)
_OUTLINE_COLOUR = "#F0E442"


@attrs.frozen(kw_only=True)
class Radiomics(FeatureExtractor):
    """Describes what a mask holds by 62 features of shape, intensity, gradients and texture.

    There is one row to a frame. Each further wavelength, and an `ultrasound` image of the same
    area, adds 50 features. A colour picture is read by its brightness. An empty or one-pixel mask
    gives no features, and so no answer. Nor does a model answer a picture whose pixels are much
    finer or coarser than those it learned from.
    """

    #: An envelope, or an image in dB, is shown in this range under its maximum, as on a screen.
    range_db: float = attrs.field(default=40.0, validator=between(1, 200))
    #: Measure the shape in pixels even where their size is known, as it may be for only some cases.
    in_pixels: bool = False

    def __call__(self, image: Image, mask: Mask, ultrasound: Image | None = None) -> Features:
        from pacore_plugins.common.radiomics import appearance, shape

        sources = {"": image} | ({} if ultrasound is None else {"us_": ultrasound})
        in_mm = self._pixel_mm(image) is not None
        names = [f"shape_{name}{_UNITS.get(name, ('', ''))[in_mm]}" for name in shape.NAMES]
        for prefix, source in sources.items():
            names += [prefix + band + name for band in _bands(source) for name in appearance.NAMES]
        values = np.full((len(image.values), len(names)), np.nan)
        for frame, inside in enumerate(mask.over(image)):
            values[frame] = self._measures(image, ultrasound, frame, inside) or np.nan
        signature = np.full((len(values), 1), math.log(self._coarseness(image), _HARMLESS_ZOOM))
        return Features(values=values, names=names, signature=signature)

    def figures(self, output: Features, image: Image, mask: Mask) -> Iterator["Figure"]:
        from pacore_plugins.common.radiomics.zones import Zones

        if not output.usable().all():
            return
        zones = Zones.of(mask.over(image)[0], self._pixel(image))
        picture = next(self._pictures(image, 0))
        figure, (panel,) = plots.figure("The core, rim and surround that radiomics measures")
        plots.show(panel, picture, image.grid, cmap="gray")
        for part, style in ((zones.surround, "--"), (zones.core, "--"), (zones.inside, "-")):
            marked = np.zeros(picture.shape, bool)
            marked[zones.window].flat[part] = True
            plots.outline(panel, marked, image.grid, color=_OUTLINE_COLOUR, linestyle=style)
        yield figure

    def _pixel_mm(self, image: Image) -> Array | None:
        known = image.grid and not self.in_pixels and np.isfinite(image.grid.pixel_mm).all()
        return np.array(image.require_grid().pixel_mm) if known else None

    def _coarseness(self, image: Image) -> float:
        """The side of a pixel: in mm, or else as a share of the picture's."""
        pixel_mm = self._pixel_mm(image)
        area = 1 / math.prod(image.values.shape[2:]) if pixel_mm is None else pixel_mm.prod()
        return math.sqrt(area)

    def _pixel(self, image: Image) -> Array:
        return np.ones(2) if (pixel_mm := self._pixel_mm(image)) is None else pixel_mm

    def _measures(
        self, image: Image, ultrasound: Image | None, frame: int, inside: Array
    ) -> list[float] | None:
        from pacore_plugins.common.radiomics import appearance, shape
        from pacore_plugins.common.radiomics.zones import Zones

        views = [(image, frame, inside)]
        if ultrasound is not None:
            views.append((ultrasound, *_in_companion(image, ultrasound, frame, inside)))
        if min(np.count_nonzero(each) for *_, each in views) < 2:
            note("A mask is empty or holds one pixel, so its image gets no answer.")
            return None
        found: list[float] = []
        for source, index, own in views:
            zones = Zones.of(own, self._pixel(source))
            found = found or shape.measures(own[zones.bounds], self._pixel(source))
            for picture in self._pictures(source, index):
                if (whole := _without_blanks(picture, own)) is None:
                    return None
                found += appearance.measures(whole, zones)
        return found

    def _pictures(self, image: Image, frame: int) -> Iterator[Array]:
        """`[z, x]` for each of the frame's `_bands`, with NaN where a value is missing."""
        if image.kind in ("rf", "envelope", "db") or np.iscomplexobj(image.values):
            linear = image if image.kind == "db" else _as_envelope(image)
            for band in range(image.sizes["wavelength"]):
                yield Display.of(
                    linear.take(wavelength=band), frame, self.range_db, "image"
                ).levels()
            return
        bands = image.values[frame]
        if (blank := unusable(image, bands)) is not None:
            bands = np.where(blank, np.nan, bands)
        if _is_colour(image):
            bands = np.tensordot([[0.299, 0.587, 0.114]], bands, 1)
        yield from bands.view(np.uint8) if bands.dtype == bool else bands


def _as_envelope(image: Image) -> Image:
    if image.kind == "rf" and not np.iscomplexobj(image.values):
        raise InputError(
            "it needs amplitudes, and got signed RF. Put an `envelope` step before it."
        )
    return attrs.evolve(image, kind="envelope")


def _is_colour(image: Image) -> bool:
    three = image.sizes["wavelength"] == 3 and image.wavelengths_nm is None
    return three and image.values.dtype == np.uint8 and image.kind in ("raw", "grey")


def _bands(image: Image) -> list[str]:
    """What the names of each band's features begin with."""
    if image.sizes["wavelength"] == 1 or _is_colour(image):
        return [""]
    if image.wavelengths_nm is None:
        return [f"band {number + 1}, " for number in range(image.sizes["wavelength"])]
    return [f"{nm:g} nm, " for nm in image.wavelengths_nm]


def _in_companion(image: Image, other: Image, frame: int, inside: Array) -> tuple[int, Array]:
    """The frame and the mask in the ultrasound image, which may have other pixels."""
    if len(other.values) not in (1, len(image.values)):
        raise InputError(
            f"the ultrasound image has {len(other.values)} frames and the scan "
            f"{len(image.values)}. Give one for each, or one for all."
        )
    if image.grid and other.grid:
        inside = np.pad(inside, (0, 1))[np.ix_(*image.grid.nearest(other.grid))]
    elif other.values.shape[2:] != inside.shape:
        raise InputError(
            f"the ultrasound image has {other.values.shape[2:]} pixels (z, x) and the scan "
            f"{inside.shape}. Export both on the same pixels, or give each its pixel_mm."
        )
    return min(frame, len(other.values) - 1), inside


def _without_blanks(picture: Array, inside: Array) -> Array | None:
    """Each missing pixel takes the nearest known value. None if that is most of the lesion."""
    from scipy.ndimage import distance_transform_edt

    if picture.dtype.kind != "f" or not (blank := ~np.isfinite(picture)).any():
        return picture
    if blank[inside].mean() > 0.5:
        note("Most of a mask's pixels are missing or saturated, so its image gets no answer.")
        return None
    note("For radiomics, missing or saturated pixels took the value of their nearest neighbour.")
    filled: Array = picture[tuple(distance_transform_edt(blank, None, False, True))]
    return filled
