"""Joins what a file says with what the user says, and yields typed data a block at a time."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import attrs
import numpy as np

from pacore.base.checks import Array, floats, optional_floats, require_memory
from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.data import bands
from pacore.data.case import ScanLike
from pacore.data.channels import DEFAULT_SOUND_SPEED_M_S, ChannelData
from pacore.data.image import Image
from pacore.data.scan import Metadata, Scan
from pacore.data.tables import Features
from pacore.reading import blocks
from pacore.reading.axes import Layout, is_raster, layout_of
from pacore.reading.blocks import Block
from pacore.reading.header import header_of, missing_keys
from pacore.reading.opening import open_scan, reading
from pacore.reading.overrides import overridden

#: Up to so many scattered bands are read one by one.
_FEW_BANDS = 4


@attrs.frozen(kw_only=True, eq=False)
class OpenScan:
    """An open scan whose axes are known."""

    #: None for data in memory.
    path: Path | None
    scan: Scan
    #: The user's keys, and those joined with the file's.
    given: Metadata
    metadata: Metadata
    layout: Layout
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
        scan = open_scan(origin, keys := defaults.under(given))
        metadata = defaults.under(scan.metadata).under(given)
        # A file that knows its axes is right; the user's are for the other files of a study.
        metadata = attrs.evolve(metadata, axes=scan.metadata.axes or metadata.axes)
        with located(path or "the scan"):
            of_image = companion_of.shape if companion_of and companion_of.type is Image else None
            layout = layout_of(scan.values.shape, metadata, of_image)
        return cls(
            path=path,
            scan=scan,
            given=keys,
            metadata=metadata,
            layout=layout,
            overridden=overridden(scan.metadata, given, defaults),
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
    def missing(self) -> list[tuple[str, ...]]:
        """What these data cannot be used without. Any one key of each tuple will do."""
        return missing_keys(self.metadata, dict(zip(self.axes, self.shape, strict=True)))

    @property
    def is_acoustic(self) -> bool:
        """Whether its samples are in time, and so need a sound speed."""
        return self.type is ChannelData or is_raster(self.metadata.axes)

    @property
    def is_pulse_echo(self) -> bool:
        """Whether it holds channel data whose second axis counts transmits."""
        return isinstance(self.header, ChannelData) and self.header.is_pulse_echo

    def check(self) -> None:
        """Refuse what is missing or implausible, and say what is assumed."""
        with located(self.name):
            if missing := self.missing:
                listed = ", or ".join(" or ".join(keys[:2]) for keys in missing)
                raise InputError(
                    f"The file does not give {listed}. Set it in [data], or on the command line "
                    f"as --set data.{missing[0][0]}=..."
                )
            self.metadata.check()
            _ = self.header
        if self.is_acoustic and self.metadata.sound_speed_m_s is None:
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
                values = self._values(block, slice(low, high), mapped=mapped)
                values = values[:, np.subtract(wanted, low)]
            else:
                each = [self._values(block, slice(b, b + 1), mapped=mapped) for b in wanted]
                values = np.concatenate(each, axis=1)
        parts = block.parts(wanted)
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
        index: tuple[slice, ...] = tuple(
            block.parts(span).get(axis or "", slice(None)) for axis in self.layout
        )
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
        known = self.metadata
        zeros = np.broadcast_to(np.zeros((), self.scan.values.dtype), self.shape)
        if known.times_s is not None and self.scan.files:
            known = attrs.evolve(known, times_s=floats(known.times_s) - known.times_s[0])
        return header_of(ChannelData if self.type is ChannelData else Image, known, zeros)
