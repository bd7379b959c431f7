"""MSOT scans in PATATO's HDF5 layout."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Metadata, Reader, Scan, into_plane
from pacore_plugins.readers import hdf5, storage

_VALUES = "raw_data"


@attrs.frozen(kw_only=True)
class Patato(Reader):
    """Channel data in the HDF5 layout of PATATO.

    Takes the sampling rate, sound speed, wavelengths, detector positions and each pulse's energy
    correction from the file. Its x-y plane becomes x-z, so images lie as PATATO's own do.
    `variable` picks another dataset instead, such as a stored reconstruction.

    Else et al., Journal of Open Source Software 9(93), 5686, 2024.
    """

    suffixes = hdf5.SUFFIXES

    def accepts(self, path: Path) -> bool:
        return hdf5.holds(path, _VALUES, "GEOMETRY")

    def __call__(self, path: Path, given: Metadata) -> Scan:
        with hdf5.opened(path) as file:
            if given.variable and given.variable.strip("/") != _VALUES:
                return _stored_image(path, file, given.variable)
            values = hdf5.stored(path, file, _VALUES)
            positions_m = hdf5.numbers(file, "GEOMETRY")
            stated = [hdf5.member(file, _VALUES).attrs, file.attrs]
            metadata = Metadata(
                axes=("frame", "wavelength", "element", "time"),
                sampling_rate_hz=_attribute(stated, "fs"),
                sound_speed_m_s=_attribute(stated, "speedofsound"),
                wavelengths_nm=hdf5.numbers(file, "wavelengths"),
                element_positions_mm=None if positions_m is None else into_plane(1e3 * positions_m),
                pulse_energy=hdf5.numbers(file, "OverallCorrectionFactor"),
            )
        return Scan(values=values, metadata=metadata)


def _stored_image(path: Path, file: Any, name: str) -> Scan:
    """PATATO's results are `[frame, wavelength or absorber, slice, y, x]`."""
    values = hdf5.stored(path, file, name)
    if len(values.shape) != 5 or values.shape[2] != 1:
        return Scan(values=values)
    plane = storage.Deferred(
        (*values.shape[:2], *values.shape[3:]),
        values.dtype,
        lambda index: np.array(values[(*index[:2], slice(None), *index[2:])][:, :, 0]),
    )
    wavelengths_nm = hdf5.numbers(file, "wavelengths") if "recons/" in name else None
    metadata = Metadata(axes=("frame", "wavelength", "z", "x"), wavelengths_nm=wavelengths_nm)
    return Scan(values=plane, metadata=metadata)


def _attribute(places: list[Any], name: str) -> float | None:
    return next((float(np.ravel(place[name])[0]) for place in places if name in place), None)
