"""What a reader finds in a file, before it becomes typed data."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeAlias

import attrs
import numpy as np

from pacore.base.checks import Array, between
from pacore.base.errors import InputError
from pacore.data.axes import Data
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.data.image import Image, Kind
from pacore.data.shown import Shown, listed, span
from pacore.data.tables import Features

Axis: TypeAlias = Literal["frame", "wavelength", "transmit", "element", "time", "z", "y", "x"]
_IMAGE_AXES: Any = Image.axes
#: Several ways to say one thing: stating any of them puts the others aside.
RIVALS = (
    {"pitch_mm", "ring_radius_mm", "element_positions_mm"},
    {"pixel_mm", "grid"},
    {"frame_rate_hz", "times_s"},
    {"slice_mm", "y_mm"},
    {"transmit_angles_deg", "transmit_delays_s"},
)


@attrs.frozen(kw_only=True, eq=False)
class Metadata:
    """What is known about an array: from its file, or from the user's `[data]` keys.

    Nothing is checked on construction, so that a file with a senseless value can still be
    inspected, and the value overridden.
    """

    reader: str | None = None
    variable: str | None = None
    axes: tuple[Axis, ...] | None = None
    select_nm: Array | float | None = None
    #: Of the selected bands, keep those between these ends.
    range_nm: tuple[float, float] | None = None
    wavelengths_nm: Array | float | None = None

    #: `[frame]`, from any origin.
    times_s: Array | None = None
    frame_rate_hz: float | None = None
    #: `[frame]`
    y_mm: Array | None = None
    #: The step from one frame's plane to the next.
    slice_mm: float | None = None

    sampling_rate_hz: float | None = None
    sound_speed_m_s: float | None = None
    #: One for all, or `[transmit]`.
    start_time_s: Array | float | None = None
    center_frequency_hz: float | None = None
    demodulation_frequency_hz: float | None = None
    transmit_angles_deg: Array | float | None = None
    #: `[transmit, element]`. With "single-element", each element fires alone in its turn, at 0.
    transmit_delays_s: Literal["single-element"] | Path | Array | None = None
    pitch_mm: float | None = None
    #: A full ring around the origin, whose elements run from +x towards +z.
    ring_radius_mm: float | None = None
    element_positions_mm: Path | Array | None = None
    #: `[wavelength]` or `[frame, wavelength]`
    pulse_energy: Array | None = None
    impulse_response: Path | Array | None = None
    lost: Array | None = None

    kind: Kind | None = None
    pixel_mm: float | tuple[float, float] | None = None
    grid: Grid | None = None
    axial_rate_hz: float | None = None
    high_hz: float | None = None
    axial_rf: bool | None = None
    noise_peak: Array | float | None = None
    noise_deviation: Array | float | None = None
    exposure_ms: Array | float | None = None
    saturation: float | None = None
    no_data: float | None = None
    reflectance_scale: float | None = None

    def stated(self) -> dict[str, Any]:
        """The keys that have a value."""
        return {
            key: value
            for key, value in zip(_KEYS, _values_of(self), strict=True)
            if value is not None
        }

    def under(self, other: "Metadata") -> Self:
        """These keys, with `other`'s laid over them."""
        if not (changes := other.stated()):
            return self
        for rivals in RIVALS:
            if changes.keys() & rivals:
                changes = dict.fromkeys(rivals) | changes
        return attrs.evolve(self, **changes)

    def without(self, *keys: str) -> Self:
        unset: dict[str, Any] = dict.fromkeys(keys)
        return attrs.evolve(self, **unset)

    def without_selection(self) -> Self:
        """What describes the scan, whichever of its bands are used."""
        return self.without("select_nm", "range_nm")

    def check(self) -> None:
        """Refuse an implausible value."""
        for key, value in self.stated().items():
            if isinstance(value, np.ndarray) and value.size == 0:
                raise InputError(f"{key} is empty. List its values, or remove it.")
            is_shorthand = key == "transmit_delays_s" and isinstance(value, str)
            if (validator := _VALIDATORS.get(key)) and not (
                is_shorthand or isinstance(value, Path)
            ):
                validator(self, getattr(attrs.fields(Metadata), key), value)


_KEYS = tuple(attrs.fields_dict(Metadata))
_values_of = attrgetter(*_KEYS)
_VALIDATORS: dict[str, Any] = {
    **{f.name: f.validator for f in (*attrs.fields(Image), *attrs.fields(ChannelData))},
    "select_nm": attrs.fields(Image).wavelengths_nm.validator,
    "range_nm": attrs.fields(Image).wavelengths_nm.validator,
    "pitch_mm": between(0.003, 50, "mm"),
    "ring_radius_mm": between(1, 1000, "mm"),
    "frame_rate_hz": between(1e-6, 1e7),
    "slice_mm": between(-1e3, 1e3),
    "times_s": between(-1e15, 1e15),
    "y_mm": between(-1e4, 1e4),
    "pixel_mm": between(1e-6, 1e6),
    "pulse_energy": between(0, 1e30),
    "exposure_ms": between(1e-9, 1e9),
}


class LazyArray(Protocol):
    """An array, a memory map, an HDF5 dataset: anything that a tuple of slices can index.

    One that holds neither values nor an open file can set `is_light`, and is then opened only once.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, index: tuple[slice, ...], /) -> Array: ...


@attrs.frozen(kw_only=True, eq=False)
class Scan(Shown):
    """An array in its file's own axis order, which is read a block at a time."""

    values: LazyArray
    metadata: Metadata = attrs.field(factory=Metadata)
    #: Other files that the scan was read from, so that the cache notices when they change.
    #: The core adds the file itself.
    files: tuple[Path, ...] = ()
    #: For a label image that names its classes: the name of each stored number.
    class_names: dict[int, str] = attrs.field(factory=dict)
    #: For a table, whose rows are frames and whose columns are bands: the columns' names.
    feature_names: tuple[str, ...] | None = None
    #: For a saved mask or table: gives these frames as that type, for `pacore.read`.
    typed: Callable[[slice], Data] | None = None
    #: Companions that lie in the same file, by name. One that the user gives takes their place.
    companions: Mapping[str, "Scan"] = attrs.field(factory=dict)
    #: For a bare array: gives the single numbers that lie beside it, for `pacore inspect`.
    settings: Callable[[], Mapping[str, float]] = dict

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values[(slice(None),) * len(self.values.shape)], dtype, copy=copy)

    def _facts(self) -> dict[str, str | None]:
        stated = self.metadata
        return {
            "Shape": f"shape {self.values.shape}",
            "Axes": f"axes {listed(stated.axes)}" if stated.axes else None,
            "Values": str(self.values.dtype),
            "Wavelengths": span("", stated.wavelengths_nm, "nm"),
            "Files": listed(path.name for path in self.files),
        }

    @classmethod
    def of(cls, data: ChannelData | Image | Features) -> Self:
        """Data that are already in memory."""
        if isinstance(data, Features):
            stated = Metadata(axes=_IMAGE_AXES, wavelengths_nm=data.wavelengths_nm, kind=data.kind)
            values = data.values[:, :, None, None]
            return cls(values=values, metadata=stated, feature_names=data.names)
        known = attrs.asdict(data, recurse=False)
        if "start_time_s" in known and not np.any(known["start_time_s"]):
            del known["start_time_s"]  # The default, which says nothing.
        axes: Any = data.axes
        return cls(values=known.pop("values"), metadata=Metadata(axes=axes, **known))
