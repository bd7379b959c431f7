"""Turns what is stated about an array into the fields of its data type."""

from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array, floats
from pacore.base.errors import InputError
from pacore.data.channels import DEFAULT_SOUND_SPEED_M_S, ChannelData
from pacore.data.geometry import linear_array, ring_array
from pacore.data.grid import Grid
from pacore.data.image import Image
from pacore.data.scan import Metadata
from pacore.reading.axes import is_raster

_ARRAY = ("pitch_mm", "element_positions_mm", "ring_radius_mm")
_TRANSMITS = ("transmit_angles_deg", "transmit_delays_s")


def missing_keys(known: Metadata, sizes: dict[str, int]) -> list[tuple[str, ...]]:
    """What the data cannot be used without. Any one key of each tuple will do."""
    axes, raster, needs = known.axes or (), is_raster(known.axes), list[tuple[str, ...]]()
    if raster or "time" in sizes:
        needs.append(("sampling_rate_hz",))
    if sizes.get("element", 1) > 1:
        needs.append(_ARRAY)
    if raster:
        needs.append(("pixel_mm", "pitch_mm"))
    if "transmit" in axes:
        needs.append(_TRANSMITS)
    if "y" in axes and sizes["frame"] > 1 and not (raster and known.pixel_mm is not None):
        needs.append(("slice_mm", "y_mm"))
    return [keys for keys in needs if all(getattr(known, key) is None for key in keys)]


def header_of(
    kind: type[ChannelData | Image], known: Metadata, zeros: Array
) -> ChannelData | Image:
    """Typed data around `zeros`, which stand in for the values."""
    frames, bands, *rest = zeros.shape
    stated = (_raster(known, rest[0], rest[1]) if is_raster(known.axes) else known).stated()
    fields = {key: stated[key] for key in attrs.fields_dict(kind).keys() & stated.keys()}
    if np.size(fields.get("exposure_ms", ())) == 1:
        fields["exposure_ms"] = np.full(bands, fields["exposure_ms"])
    if np.shape(fields.get("pulse_energy", ())) == (bands,):
        fields["pulse_energy"] = np.broadcast_to(fields["pulse_energy"], (frames, bands))
    if "frame_rate_hz" in stated:
        fields["times_s"] = np.arange(frames) / stated["frame_rate_hz"]
    if "slice_mm" in stated:
        fields["y_mm"] = np.arange(frames) * stated["slice_mm"]
    if kind is ChannelData:
        fields |= _elements(known, rest[0])
    elif "pixel_mm" in stated:
        fields["grid"] = Grid.regular((rest[0], rest[1]), stated["pixel_mm"])
    return kind(values=zeros, **fields)


def _elements(known: Metadata, count: int) -> dict[str, Any]:
    """What the shorthands for an array and for its transmits stand for."""
    fields = {}
    if known.ring_radius_mm is not None:
        fields["element_positions_mm"] = ring_array(count, known.ring_radius_mm)
    elif known.element_positions_mm is None:
        fields["element_positions_mm"] = linear_array(count, known.pitch_mm or 0)
    if isinstance(known.transmit_delays_s, str):
        fields["transmit_delays_s"] = np.where(np.eye(count), 0, np.nan)
    return fields


def _raster(known: Metadata, samples: int, columns: int) -> Metadata:
    """Each trace is a column of an image, whose depths follow from the samples' times."""
    assert known.sampling_rate_hz is not None
    start_s = floats(0 if known.start_time_s is None else known.start_time_s)
    if start_s.size > 1:
        raise InputError("start_time_s is a list, and a raster scan has one. Give one number.")
    is_echo = any(getattr(known, key) is not None for key in _TRANSMITS)
    speed_mm_s = 1e3 * (known.sound_speed_m_s or DEFAULT_SOUND_SPEED_M_S) / (2 if is_echo else 1)
    step_y_mm, step_x_mm = np.broadcast_to(known.pixel_mm or known.pitch_mm or 0, 2)
    z_mm = speed_mm_s * (start_s + np.arange(samples) / known.sampling_rate_hz)
    follows = Metadata(kind="rf", slice_mm=step_y_mm if "y" in (known.axes or ()) else None)
    grid = Grid(x_mm=step_x_mm * np.arange(columns), z_mm=z_mm)
    return follows.under(known).under(Metadata(grid=grid, axial_rate_hz=known.sampling_rate_hz))
