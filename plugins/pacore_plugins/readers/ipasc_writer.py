"""Writes channel data in the IPASC format."""

import hashlib
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from pacore import Array, ChannelData, default_grid
from pacore_plugins.readers.ipasc import EXTRA_ARRAYS, EXTRA_GROUP, EXTRA_NUMBERS, VALUES

_C_TYPES = {"float32": "float", "float64": "double", "int16": "short", "uint16": "unsigned short"}
# PACFISH wants even the optional keys, so what is not known is written as an empty array.
_NO_LIST, _NO_TABLE = np.empty(0), np.empty((2, 0))


def write_ipasc(path: str | Path, data: ChannelData) -> None:
    """Write a file that the `ipasc` reader and PACFISH both open. Pulse energies are in joules.

    The format has one energy for each frame, which is the mean over its wavelengths. The energy of
    each pulse goes in a group that other readers ignore, with all else that the format lacks.
    The same data give the same identifiers, and the file appears whole or not at all.
    """
    import h5py

    path = Path(path)
    values = np.ascontiguousarray(data.values.transpose(2, 3, 1, 0))
    device = _identifier(data.element_positions_mm)
    extras = {key: getattr(data, key) for key in (*EXTRA_NUMBERS, *EXTRA_ARRAYS, "pulse_energy")}
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with h5py.File(partial, "w") as file:
            file[VALUES] = values
            file.create_group("meta_data").update(_acquisition(data, values, device))
            _write_device(file.create_group("meta_data_device"), data, device)
            file.create_group(EXTRA_GROUP).update(
                {key: value for key, value in extras.items() if value is not None}
            )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _identifier(values: Array) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(values).data).digest()
    return str(uuid.UUID(bytes=digest[:16], version=4))


def _acquisition(data: ChannelData, values: Array, device: str) -> dict[str, Any]:
    wavelengths_nm, energy_j = data.wavelengths_nm, data.pulse_energy
    poses, dimensionality = np.empty((0, 6)), "time"
    if data.y_mm is not None:
        poses = np.outer(data.y_mm / 1e3, [0, 1, 0, 0, 0, 0])
        slices = len(np.unique(data.y_mm))
        dimensionality = {len(poses): "space", 1: "time"}.get(slices, "time and space")
    return {
        "uuid": _identifier(values),
        "encoding": "UTF-8",
        "compression": "raw",
        "data_type": _C_TYPES.get(values.dtype.name, values.dtype.name),
        "dimensionality": dimensionality,
        "sizes": np.array(values.shape),
        "ad_sampling_rate": data.sampling_rate_hz,
        "speed_of_sound": data.sound_speed_m_s,
        "acquisition_wavelengths": _NO_LIST if wavelengths_nm is None else wavelengths_nm / 1e9,
        "pulse_energy": _NO_LIST if energy_j is None else energy_j.mean(axis=1),
        "photoacoustic_imaging_device_reference": device,
        "measurements_per_image": 1,
        "overall_gain": 1.0,
        "regions_of_interest/field_of_view": _field_of_view_m(data),
        "measurement_spatial_poses": poses,
        "measurement_timestamps": _NO_LIST if data.times_s is None else data.times_s,
        **dict.fromkeys(("acoustic_coupling_agent", "scanning_method"), "unknown"),
        **dict.fromkeys(("element_dependent_gain", "time_gain_compensation"), _NO_LIST),
        **dict.fromkeys(("frequency_domain_filter", "temperature_control"), _NO_LIST),
    }


def _field_of_view_m(data: ChannelData) -> Array:
    grid = default_grid(data)
    view_mm: Array = np.array([*grid.x_mm[[0, -1]], 0, 0, *grid.z_mm[[0, -1]]])
    return view_mm / 1e3


def _write_device(group: Any, data: ChannelData, device: str) -> None:
    group.create_group("illuminators")
    group.create_group("general").update(
        unique_identifier=device,
        field_of_view=_field_of_view_m(data),
        num_detectors=len(data.element_positions_mm),
        num_illuminators=0,
    )
    common = {
        "detector_geometry_type": "CUBOID",
        "detector_geometry": np.zeros(3),
        "detector_orientation": _NO_LIST,
        "frequency_response": _NO_TABLE,
        "angular_response": _NO_TABLE,
    }
    for number, position_mm in enumerate(data.element_positions_mm):
        detector = group.create_group(f"detectors/{number:010}")
        detector.update(common, detector_position=position_mm / 1e3)
        if number == 0:  # The others link to these datasets, which is far quicker than copies.
            common = {key: detector[key] for key in common}
