"""Joins what a file says with what the user says, and yields typed data a block at a time."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from pacore.base.checks import Array, floats, optional_floats, require_memory
from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.data import bands
from pacore.data.case import ScanLike
from pacore.data.channels import DEFAULT_SOUND_SPEED_M_S, ChannelData
from pacore.data.geometry import linear_array, ring_array
from pacore.data.grid import Grid
from pacore.data.image import Image
from pacore.data.rows import Features
from pacore.data.scan import RIVALS, Metadata, Scan
from pacore.reading import axes, blocks
from pacore.reading.blocks import Block
from pacore.reading.opening import open_scan, reading

#: Up to so many scattered bands are read one by one.
_FEW_BANDS = 4
_CHANNEL_KEYS = {
    "sampling_rate_hz",
    "pitch_mm",
    "ring_radius_mm",
    "element_positions_mm",
    "transmit_angles_deg",
    "transmit_delays_s",
}


@attrs.frozen(kw_only=True, eq=False)
class OpenScan:
    """An open scan whose axes are known."""

    #: None for data in memory.
    path: Path | None
    scan: Scan
    #: The user's keys, and those joined with the file's.
    given: Metadata
    metadata: Metadata
    layout: axes.Layout
    #: The keys for which the user says one thing and the file another.
    overridden: set[str]

    @classmethod
    def open(
        cls,
        origin: ScanLike,
        given: Metadata,
        defaults: Metadata | None = None,
        *,
        companion_of: "OpenScan | None" = None,
    ) -> Self:
        """`given` overrides the file, and `defaults` only fill in what it leaves out."""
        defaults = defaults or Metadata()
        path = origin if isinstance(origin, Path) else None
        scan = open_scan(origin, defaults.under(given))
        metadata = defaults.under(scan.metadata).under(given)
        # A file that knows its axes is right; the user's are for the other files of a study.
        metadata = attrs.evolve(metadata, axes=scan.metadata.axes or metadata.axes)
        with located(path or "the scan"):
            layout = _layout(scan.values.shape, metadata, companion_of)
        own = scan.metadata.stated()
        overridden = _differing(given, own)
        for key in sorted(overridden):
            note(f"The file's {key} is overridden by [data].")
        for key in sorted(
            _differing(defaults, own)
            - given.stated().keys()
            - {"pitch_mm", "pixel_mm", "wavelengths_nm"}
        ):
            note(f"The file's own {key} is used, which differs from that in the model's [data].")
        if defaults.pulse_energy is not None and scan.metadata.under(given).pulse_energy is None:
            note("The model's pulse_energy is used. Set data.pulse_energy if it was another here.")
        return cls(
            path=path,
            scan=scan,
            given=defaults.under(given),
            metadata=metadata,
            layout=layout,
            overridden=overridden,
        )

    @property
    def name(self) -> str:
        return str(self.path or "the scan")

    @property
    def type(self) -> type[ChannelData] | type[Image] | type[Features]:
        if self.scan.feature_names is not None:
            return Features
        return ChannelData if "time" in self.layout else Image

    @property
    def axes(self) -> tuple[str, ...]:
        return ChannelData.axes if self.type is ChannelData else Image.axes

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """In the order of `axes`."""
        sizes = dict(zip(self.layout, self.scan.values.shape, strict=True))
        return tuple(sizes.get(axis, 1) for axis in self.axes)

    @property
    def wavelengths_nm(self) -> Array | None:
        return optional_floats(self.metadata.wavelengths_nm)

    @property
    def missing(self) -> list[str]:
        """The keys without which these data cannot be used."""
        if self.type is not ChannelData:
            return []
        known = self.metadata.stated()
        placed = (
            known.keys() & {"pitch_mm", "ring_radius_mm", "element_positions_mm"}
            or self.shape[2] == 1
        )
        absent = {
            "sampling_rate_hz": "sampling_rate_hz" not in known,
            "pitch_mm or element_positions_mm": not placed,
            "transmit_angles_deg or transmit_delays_s for the axis transmit": "transmit"
            in (self.metadata.axes or ())
            and not known.keys() & {"transmit_angles_deg", "transmit_delays_s"},
        }
        return [key for key, is_absent in absent.items() if is_absent]

    def check(self) -> None:
        """Refuse what is missing or implausible, and say what is assumed."""
        with located(self.name):
            if self.missing:
                raise InputError(
                    f"The file does not give {', or '.join(self.missing)}. Set it in [data], or on "
                    f"the command line as --set data.{self.missing[0].split()[0]}=..."
                )
            self.metadata.check()
            _ = self.header
        if self.type is ChannelData and self.metadata.sound_speed_m_s is None:
            note(
                f"The sound speed is not stated, so {DEFAULT_SOUND_SPEED_M_S:g} m/s was assumed. "
                "Set sound_speed_m_s in [data] if it is known."
            )

    def find_bands(self, want_nm: Array | float | None) -> list[int]:
        """The index of each wanted wavelength; of every band if none is asked for."""
        if want_nm is None:
            return list(range(self.shape[1]))
        have_nm = self.wavelengths_nm
        found = None if have_nm is None else bands.find_bands(have_nm, floats(want_nm))
        if found is None:
            raise InputError(f"{self.name}: {bands.mismatch(have_nm, floats(want_nm))}")
        return [int(index) for index in found]

    def selected_bands(self, keys: Metadata) -> list[int]:
        """The bands that `select_nm` and `range_nm` leave."""
        chosen, have_nm = self.find_bands(keys.select_nm), self.wavelengths_nm
        if keys.range_nm is None:
            return chosen
        low_nm, high_nm = sorted(keys.range_nm)
        inside = [] if have_nm is None else [b for b in chosen if low_nm <= have_nm[b] <= high_nm]
        if not inside:
            raise InputError(
                f"{self.name}: no band lies in range_nm, {low_nm:g} to {high_nm:g} nm. "
                f"Its wavelengths: {bands.listed(have_nm)}."
            )
        return inside

    def read(
        self, block: Block, wanted: Sequence[int], *, mapped: bool = False
    ) -> ChannelData | Image:
        """A block of the `wanted` bands. With `mapped`, a memory map is passed on as it is."""
        low, high = min(wanted), max(wanted) + 1
        with reading(self.name):
            if list(wanted) == list(range(low, high)):
                values = self._values(block, slice(low, high), mapped=mapped)
            elif len(wanted) > _FEW_BANDS:
                values = self._values(block, slice(low, high), mapped=mapped)[
                    :, np.subtract(wanted, low)
                ]
            else:
                each = [self._values(block, slice(b, b + 1), mapped=mapped) for b in wanted]
                values = np.concatenate(each, axis=1)
        parts: dict[str, Any] = {
            "frame": block.frames,
            "wavelength": wanted,
            "z": block.z,
            "x": block.x,
        }
        return self.header.around(values, **{a: parts[a] for a in self.axes if a in parts})

    def as_features(self, read: Image) -> Features:
        """What was read of a table, as the table that it is."""
        names, wavelengths_nm = self.scan.feature_names or (), read.wavelengths_nm
        return Features(
            values=read.values[:, :, 0, 0],
            names=names if wavelengths_nm is None else [f"{nm:g} nm" for nm in wavelengths_nm],
            wavelengths_nm=wavelengths_nm,
            kind=self.metadata.kind,
        )

    def _values(self, block: Block, span: slice, *, mapped: bool) -> Array:
        stored = self.scan.values
        slices = {"frame": block.frames, "wavelength": span, "z": block.z, "x": block.x}
        index = tuple(slices.get(axis or "", slice(None)) for axis in self.layout)
        if mapped and (whole := blocks.as_map(stored)) is not None:
            values = whole[index]
        else:
            sizes = (len(range(size)[part]) for size, part in zip(stored.shape, index, strict=True))
            require_memory(
                math.prod(sizes) * stored.dtype.itemsize, f"An array of shape {stored.shape}"
            )
            values = blocks.load(stored, index)
            values = values.astype(values.dtype.newbyteorder("="), copy=False)
        named = [axis for axis in self.layout if axis is not None]
        values = values.squeeze(tuple(i for i, axis in enumerate(self.layout) if axis is None))
        absent = [axis for axis in self.axes if axis not in named]
        values = values[(..., *[None] * len(absent))]
        return values.transpose([(named + absent).index(axis) for axis in self.axes])

    @cached_property
    def header(self) -> ChannelData | Image:
        """The whole scan with zeros in place of its values. A table is one pixel of an image."""
        kind = ChannelData if self.type is ChannelData else Image
        frames, bands, *rest = self.shape
        stated = self.metadata.stated()
        known = {key: stated[key] for key in attrs.fields_dict(kind).keys() & stated.keys()}
        known["values"] = np.broadcast_to(np.zeros((), self.scan.values.dtype), self.shape)
        if np.size(known.get("exposure_ms", ())) == 1:
            known["exposure_ms"] = np.full(bands, known["exposure_ms"])
        if np.shape(known.get("pulse_energy", ())) == (bands,):
            known["pulse_energy"] = np.broadcast_to(known["pulse_energy"], (frames, bands))
        if "frame_rate_hz" in stated:
            known["times_s"] = np.arange(frames) / stated["frame_rate_hz"]
        if "slice_mm" in stated:
            known["y_mm"] = np.arange(frames) * stated["slice_mm"]
        if "times_s" in stated and self.scan.files:
            known["times_s"] = floats(stated["times_s"]) - stated["times_s"][0]
        if self.type is Image and "pixel_mm" in stated:
            known["grid"] = Grid.regular((rest[0], rest[1]), stated["pixel_mm"])
        elif self.type is ChannelData and "element_positions_mm" not in known:
            known["element_positions_mm"] = (
                ring_array(rest[0], stated["ring_radius_mm"])
                if "ring_radius_mm" in stated
                else linear_array(rest[0], stated.get("pitch_mm", 0))
            )
        return kind(**known)


def _differing(keys: Metadata, own: Mapping[str, Any]) -> set[str]:
    stated = keys.stated()
    shared = stated.keys() & own.keys() - {"axes", "reader", "variable"}
    replaced = {
        key for keys in RIVALS for key in keys & stated.keys() if (keys - {key}) & own.keys()
    }
    return replaced | {key for key in shared if not _same(stated[key], own[key])}


def _same(one: Any, other: Any) -> bool:
    return np.array_equal(one, other, equal_nan=isinstance(one, np.ndarray))


def _layout(
    shape: tuple[int, ...], metadata: Metadata, companion_of: OpenScan | None
) -> axes.Layout:
    sizes = {}
    for per_band in (metadata.wavelengths_nm, metadata.transmit_angles_deg):
        if per_band is not None:
            sizes["wavelength"] = np.size(per_band)
    if isinstance(metadata.transmit_delays_s, np.ndarray):
        sizes["wavelength"], sizes["element"] = np.atleast_2d(metadata.transmit_delays_s).shape[:2]
    if companion_of is not None and companion_of.type is Image:
        bands_of_scan = companion_of.shape[1]
        if bands_of_scan in shape and shape != companion_of.shape[2:]:
            sizes.setdefault("wavelength", bands_of_scan)
    if metadata.element_positions_mm is not None:
        sizes["element"] = len(np.asarray(metadata.element_positions_mm))
    if metadata.axes is not None:
        return axes.named_layout(shape, metadata.axes, sizes, companion=companion_of is not None)
    if companion_of is not None and sizes.get("wavelength") == math.prod(shape):
        return tuple("wavelength" if size > 1 else None for size in shape)
    channels = bool(metadata.stated().keys() & _CHANNEL_KEYS)
    return axes.inferred_layout(shape, sizes, channels=channels)
