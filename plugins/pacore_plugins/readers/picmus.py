"""Plane waves in the HDF5 layout of the PICMUS challenge."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import InputError, Metadata, Reader, Scan
from pacore_plugins.readers import hdf5, storage, units

_SET = "US/US_DATASET0000"


@attrs.frozen(kw_only=True)
class Picmus(Reader):
    """Plane-wave RF or IQ data, as the PICMUS challenge keeps them.

    Takes the angles, element positions, sampling rate, start time, sound speed and carrier.
    """

    suffixes = hdf5.SUFFIXES

    def accepts(self, path: Path) -> bool:
        if not hdf5.holds(path, "US"):
            return False
        with hdf5.opened(path) as file:  # Its phantoms and images have the same groups.
            return hdf5.member(file, f"{_SET}/angles") is not None

    def __call__(self, path: Path, given: Metadata) -> Scan:
        with hdf5.opened(path) as file:
            values = hdf5.stored(path, file, f"{_SET}/data/real")
            imaginary, carrier_hz = hdf5.stored(path, file, f"{_SET}/data/imag"), None
            if imaginary[(slice(1),)].any():  # RF data have that part too, filled with zeros.
                values = storage.as_complex(values, imaginary)
                carrier_hz = hdf5.number(file, f"{_SET}/modulation_frequency")
            angles, places_m = (
                hdf5.numbers(file, f"{_SET}/{key}") for key in ("angles", "probe_geometry")
            )
            if angles is None or places_m is None or not units.are_positions(places_m.T):
                raise InputError("lacks its angles or its probe_geometry. Download it again.")
            axes: Any = ("frame", "transmit", "element", "time")
            metadata = Metadata(
                axes=axes[-max(2, len(values.shape)) :],
                transmit_angles_deg=np.degrees(angles.ravel()),
                element_positions_mm=1e3 * places_m.T,
                sampling_rate_hz=hdf5.number(file, f"{_SET}/sampling_frequency"),
                start_time_s=hdf5.number(file, f"{_SET}/initial_time"),
                sound_speed_m_s=hdf5.number(file, f"{_SET}/sound_speed"),
                demodulation_frequency_hz=carrier_hz or None,
            )
        return Scan(values=values, metadata=metadata)
