"""Images, from beamformers and cameras alike, and masks over them."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

import attrs
import numpy as np

from pacore.base import checks
from pacore.base.checks import Array
from pacore.base.errors import InputError, suggest
from pacore.data.axes import Framed, along
from pacore.data.grid import Grid

Kind: TypeAlias = Literal[
    "raw", "rf", "envelope", "pressure", "db", "grey", "coherence", "reflectance", "absorbance"
]


def _known_kind(_image: Any, _field: Any, kind: str) -> None:
    if kind not in get_args(Kind):
        raise InputError(f"kind is {kind!r}. {suggest(kind, get_args(Kind))}")


def _booleans(values: Any) -> Array:
    return np.asarray(values, dtype=bool)


@attrs.frozen(kw_only=True, eq=False)
class _OnGrid(Framed):
    grid: Grid | None = None

    def __attrs_post_init__(self) -> None:
        self._check_axes()
        if self.grid is not None and self.grid.shape != self.values.shape[-2:]:
            raise InputError(
                f"The grid has {self.grid.shape} pixels (z, x), the values "
                f"{self.values.shape[-2:]}."
            )

    def _taken(self, parts: dict[str, slice | Array], but: str = "") -> dict[str, Any]:
        taken = super()._taken(parts, but)
        if self.grid is not None and (cut := {a: parts[a] for a in parts.keys() & {"z", "x"}}):
            taken["grid"] = self.grid.take(**cut)
        return taken


@attrs.frozen(kw_only=True, eq=False)
class Mask(_OnGrid):
    """The pixels of interest: `values[frame, z, x]`, boolean."""

    axes = ("frame", "z", "x")

    values: Array = attrs.field(converter=_booleans, metadata=along(*axes))

    def over(self, image: "Image") -> Array:
        """The values as `[frame, z, x]` of `image`: a mask with one frame serves them all."""
        shape = (len(image.values), *image.values.shape[2:])
        if self.values.shape not in (shape, (1, *shape[1:])):
            raise InputError(
                f"The mask has the shape {self.values.shape} (frame, z, x) and the image {shape}. "
                "Make both on one grid."
            )
        return np.broadcast_to(self.values, shape)


@attrs.frozen(kw_only=True, eq=False)
class Image(_OnGrid):
    """`values[frame, wavelength, z, x]`: a beamformed image or a hyperspectral cube.

    `kind` says what the values are. `pressure` is the initial pressure, signed and on a linear
    scale, and `grey` is a picture that was already compressed for display.
    """

    axes = ("frame", "wavelength", "z", "x")

    values: Array = attrs.field(converter=checks.array, metadata=along(*axes))
    kind: Kind = attrs.field(default="raw", validator=_known_kind)
    wavelengths_nm: Array | None = attrs.field(
        default=None,
        converter=checks.optional_floats,
        validator=checks.plausible_wavelengths,
        metadata=along("wavelength"),
    )
    #: Rows per second of the acoustic signal, for spectra of RF.
    axial_rate_hz: float | None = attrs.field(default=None, validator=checks.between(1, 1e12))
    #: The upper edge of the band that a filter kept of the channel data, where one did.
    high_hz: float | None = None
    #: Whether real RF can be analysed along z: not from a ring, nor on rows too coarse for it.
    axial_rf: bool = True
    #: No value up to this is a signal, where the beamformer knows that: one number, or
    #: `[frame, wavelength]`. It is infinite for an image of nothing but noise.
    noise_peak: Array | float | None = attrs.field(
        default=None, metadata=along("frame", "wavelength", neutral=0.0)
    )
    #: The most that the standard deviation of the noise in the RF can be, going by the channels.
    noise_deviation: Array | float | None = attrs.field(
        default=None, metadata=along("frame", "wavelength", neutral=np.inf)
    )
    #: In any unit. The values are not divided by it.
    pulse_energy: Array | None = attrs.field(
        default=None,
        converter=checks.optional_floats,
        metadata=along("frame", "wavelength", neutral=1.0),
    )
    #: The images that were formed from a record with lost traces, where there are any.
    lost: Array | None = attrs.field(
        default=None,
        converter=checks.optional_booleans,
        metadata=along("frame", "wavelength", neutral=False),
    )
    #: The camera's exposure for each band.
    exposure_ms: Array | None = attrs.field(
        default=None, converter=checks.optional_floats, metadata=along("wavelength")
    )
    #: Counts at or above this are clipped.
    saturation: float | None = None
    #: The stored value that stands for a missing one.
    no_data: float | None = None
    #: The stored value that stands for a reflectance of 1.
    reflectance_scale: float | None = None

    @property
    def pulse_gain(self) -> Array | None:
        """`[frame, wavelength]`: 1 / the pulse energy, where the values are in proportion to it.

        It is NaN for a pulse that did not fire.
        """
        if self.pulse_energy is None or self.kind not in ("raw", "rf", "envelope", "pressure"):
            return None
        return 1 / np.where(self.pulse_energy > 0, self.pulse_energy, np.nan)

    def pixels(self, mask: Mask) -> Array:
        """The values at the mask's pixels, in C order: `[pixel, wavelength]`."""
        return np.moveaxis(self.values, 1, -1)[mask.over(self)]

    def plus(self, other: "Image") -> "Image":
        """The sum of two images of one scene whose noise is independent."""

        def both(name: str, combine: Callable[[Any, Any], Any]) -> Any:
            pair = getattr(self, name), getattr(other, name)
            return None if any(each is None for each in pair) else combine(*pair)

        return attrs.evolve(
            self,
            values=self.values + other.values,
            axial_rf=self.axial_rf and other.axial_rf,
            noise_peak=both("noise_peak", np.add),
            noise_deviation=both("noise_deviation", np.hypot),
        )

    def require_kind(self, *kinds: Kind) -> None:
        """Refuse an image that the calling step cannot make sense of."""
        if self.kind not in kinds:
            raise InputError(
                f"it needs an image of kind {' or '.join(kinds)}, and got {self.kind}. Give it "
                "another step's image with `inputs`, or state a file's `kind` in [data]."
            )

    def require_grid(self) -> Grid:
        """The grid, for a step that works in millimetres."""
        if self.grid is None:
            raise InputError("it needs the size of a pixel. Set pixel_mm in [data].")
        return self.grid
