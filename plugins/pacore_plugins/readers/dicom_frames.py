"""What a DICOM file says of each frame: its values' meaning, its place, time and wavelength.

An enhanced image keeps these in functional groups, and an older one at its top.
"""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, note
from pacore_plugins.readers import units

_CENTIMETRES = 3


@attrs.frozen
class Frames:
    """The header of a file, looked at frame by frame."""

    header: Any

    @property
    def count(self) -> int:
        frames = numbers(self.header, "NumberOfFrames")
        return int(frames[0]) if frames.size and frames[0] > 1 else 1

    def items(self, frame: int, sequence: str) -> list[Any]:
        """The items of that sequence: the frame's own, or else those that all frames share."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or ()
        shared = self.header.get("SharedFunctionalGroupsSequence") or ()
        places = [*([own[frame]] if frame < len(own) else []), *shared, self.header]
        return next((list(found) for place in places if (found := place.get(sequence))), [])

    def _each(self, sequence: str) -> Iterator[list[Any]]:
        if "PerFrameFunctionalGroupsSequence" not in self.header:
            return iter([self.items(0, sequence)] * self.count)
        return (self.items(frame, sequence) for frame in range(self.count))

    def table(self, sequence: str, key: str, length: int = 1) -> Array | None:
        """`[frame, length]`, if every frame has one item that states so many numbers."""
        rows = []
        for items in self._each(sequence):
            if len(items) != 1 or (row := numbers(items[0], key)).size != length:
                return None
            rows.append(row)
        return np.array(rows)

    def require_one_quantity(self) -> None:
        kinds = {
            str(i.get("DataType")) for items in self._each("ImageDataTypeSequence") for i in items
        }
        if len(kinds) > 1:
            raise InputError(
                f"its frames hold different quantities ({', '.join(sorted(kinds))}). "
                "Export each in a file of its own."
            )

    def times_s(self) -> Array | None:
        offsets_s = self.table("TemporalPositionSequence", "TemporalPositionTimeOffset")
        if offsets_s is not None:
            return offsets_s[:, 0]
        if (steps_ms := numbers(self.header, "FrameTimeVector")).size == self.count:
            return np.cumsum(steps_ms / 1e3)
        if (step_ms := numbers(self.header, "FrameTime")).size and step_ms[0] > 0:
            return np.arange(self.count) * float(step_ms[0]) / 1e3
        from pydicom.valuerep import DT

        stamps = [
            DT(item.get("FrameAcquisitionDateTime") or "")
            for items in self._each("FrameContentSequence")
            for item in items
        ]
        if len(stamps) != self.count or not all(stamps):
            return None
        return np.array([stamp.timestamp() for stamp in stamps])

    def y_mm(self) -> Array | None:
        in_volume_mm = self.table("PlanePositionVolumeSequence", "ImagePositionVolume", 3)
        if in_volume_mm is not None:
            return in_volume_mm[:, 2]
        corners_mm = self.table("PlanePositionSequence", "ImagePositionPatient", 3)
        edges = self.table("PlaneOrientationSequence", "ImageOrientationPatient", 6)
        if corners_mm is not None and edges is not None:
            if np.ptp(edges, axis=0).max() > 1e-3:
                raise InputError("its frames are not parallel. Export each stack on its own.")
            return np.asarray(corners_mm @ np.cross(edges[0, :3], edges[0, 3:]))
        if (offsets_mm := numbers(self.header, "GridFrameOffsetVector")).size == self.count:
            return offsets_mm
        step_mm = numbers(self.header, "SpacingBetweenSlices")
        is_stack = step_mm.size and self.count > 1 and self.times_s() is None
        return np.arange(self.count) * float(step_mm[0]) if is_stack else None

    def excitation(self) -> tuple[Array | None, Array | None]:
        """Each frame's wavelength in nm, and its energy. A frame made from several has neither."""
        own = "PhotoacousticExcitationCharacteristicsSequence"
        wavelengths_nm = self.table(own, "ExcitationWavelength")
        if wavelengths_nm is None:
            wavelengths_nm = self.table("ExcitationWavelengthSequence", "ExcitationWavelength")
        energies = self.table(own, "ExcitationEnergy")
        return (
            None if wavelengths_nm is None else wavelengths_nm[:, 0],
            None if energies is None else energies[:, 0],
        )

    def pixel_mm(self, given: Metadata) -> tuple[float, float] | None:
        spacings_mm = self.table("PixelMeasuresSequence", "PixelSpacing", 2)
        if spacings_mm is not None and not np.allclose(spacings_mm, spacings_mm[0], rtol=0.01):
            raise InputError("its frames differ in pixel size. Export each stack on its own.")
        for spacing in (
            numbers(self.header, "PixelSpacing"),
            np.empty(0) if spacings_mm is None else spacings_mm[0],
            numbers(self.header, "ImagerPixelSpacing"),
        ):
            if spacing.size == 2 and (size_mm := units.pixel_mm(spacing[0], spacing[1], "mm")):
                return size_mm
        sizes = [
            size_mm
            for region in self.header.get("SequenceOfUltrasoundRegions") or ()
            if (size_mm := _region_pixel_mm(region))
        ]
        if sizes and np.allclose(sizes, sizes[0], rtol=0.01):
            return sizes[0]
        if sizes:
            note("The regions of an ultrasound image differ in pixel size. Set pixel_mm in [data].")
        aspect = numbers(self.header, "PixelAspectRatio")
        if aspect.size == 2 and aspect[0] != aspect[1] and isinstance(given.pixel_mm, float):
            raise InputError(
                f"its pixels are not square: height and width are as {aspect[0]:g} to "
                f"{aspect[1]:g}. Give pixel_mm as [z, x]."
            )
        return None

    @property
    def has_margin(self) -> bool:
        """Whether some of the picture lies outside its ultrasound regions."""
        areas = [
            math.prod(
                1
                + _number(one, f"RegionLocationMax{a}1", 0)
                - _number(one, f"RegionLocationMin{a}0", 0)
                for a in "XY"
            )
            for one in self.header.get("SequenceOfUltrasoundRegions") or ()
            if "RegionLocationMaxX1" in one
        ]
        return 0 < sum(areas) < _number(self.header, "Rows", 0) * _number(self.header, "Columns", 0)

    def real_values(self, frame: int, stored: Array) -> Array | None:
        """The quantity that the stored values stand for, or NaN where the file gives none."""
        mappings = self.items(frame, "RealWorldValueMappingSequence")
        if not mappings:
            return None
        values = np.full(stored.shape, np.nan, np.result_type(stored, np.float32))
        for mapping in reversed(mappings):  # Where ranges overlap, the first is meant.
            first, last = (
                _number(mapping, f"RealWorldValue{end}ValueMapped", default)
                for end, default in (("First", -np.inf), ("Last", np.inf))
            )
            inside = (first <= stored) & (stored <= last)
            if (table := numbers(mapping, "RealWorldValueLUTData")).size == last - first + 1:
                values[inside] = table[stored[inside].astype(int) - int(first)]
            elif (slope := numbers(mapping, "RealWorldValueSlope")).size:
                intercept = _number(mapping, "RealWorldValueIntercept", 0)
                values[inside] = stored[inside] * slope[0] + intercept
            else:
                raise InputError("its real-world value mapping is incomplete. Export it again.")
        return values

    def rescale(self, frame: int) -> tuple[float, float]:
        """The slope and the intercept."""
        place = (*self.items(frame, "PixelValueTransformationSequence"), self.header)[0]
        return _number(place, "RescaleSlope", 1) or 1, _number(place, "RescaleIntercept", 0)


def numbers(place: Any, key: str) -> Array:
    """An attribute's numbers: none if it is absent or empty."""
    value = place.get(key)
    try:
        found = np.array([] if value is None or value == "" else value, float, ndmin=1)
    except (TypeError, ValueError):
        found = np.array([np.nan])
    if not np.isfinite(found).all():
        raise InputError(f"its {key} is {value!r:.40}, expected a number. Export it again.")
    return found


def _number(place: Any, key: str, default: float) -> float:
    return float((*numbers(place, key), default)[0])


def _region_pixel_mm(region: Any) -> tuple[float, float] | None:
    if any(region.get(f"PhysicalUnits{axis}Direction") != _CENTIMETRES for axis in "XY"):
        return None
    z_cm, x_cm = (abs(_number(region, f"PhysicalDelta{axis}", 0)) for axis in "YX")
    return units.pixel_mm(z_cm, x_cm, "cm")
