"""The photoacoustic exchange format of the IPASC consortium."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, into_plane, natural_order, note
from pacore_plugins.readers import hdf5

VALUES = "binary_time_series_data"
#: Fields of `ChannelData` that IPASC has no key for. They are kept in a group of their own.
EXTRA_GROUP = "pacore"
EXTRA_NUMBERS = ("start_time_s", "center_frequency_hz", "demodulation_frequency_hz")


@attrs.frozen(kw_only=True)
class Ipasc(Reader):
    """Channel data in the IPASC HDF5 format.

    Takes the sampling rate, wavelengths, sound speed, pulse energies and detector positions from
    the file, and turns the plane of its field of view into x and z. Older key names and files
    written from MATLAB are read too.

    Gröhl et al., Photoacoustics 26, 100339, 2022.
    """

    suffixes = hdf5.SUFFIXES

    def accepts(self, path: Path) -> bool:
        return hdf5.holds(path, VALUES)

    def __call__(self, path: Path, given: Metadata) -> Scan:
        with hdf5.opened(path) as file:
            values = hdf5.stored(path, file, VALUES)
            rate_hz = hdf5.numbers(file, "meta_data/ad_sampling_rate")
            energy = hdf5.numbers(file, "meta_data/pulse_energy")
            angles_deg = hdf5.numbers(file, f"{EXTRA_GROUP}/transmit_angles_deg")
            extras: dict[str, Any] = {
                key: hdf5.number(file, f"{EXTRA_GROUP}/{key}") for key in EXTRA_NUMBERS
            }
            metadata = Metadata(
                sampling_rate_hz=None if rate_hz is None else float(rate_hz.flat[0]),
                sound_speed_m_s=_sound_speed_m_s(file, given),
                wavelengths_nm=_wavelengths_nm(file),
                element_positions_mm=_positions_mm(file),
                transmit_angles_deg=angles_deg,
                **extras,
            )
        # MATLAB has no scalars, so its writer gives itself away by a rate of shape (1, 1).
        from_matlab = rate_hz is not None and rate_hz.ndim == 2
        axes = _axes(values.shape, metadata.under(given), from_matlab=from_matlab)
        if energy is not None and given.pulse_energy is None:
            energy = _per_pulse(energy, dict(zip(axes, values.shape, strict=True)))
            metadata = attrs.evolve(metadata, pulse_energy=energy)
        return Scan(values=values, metadata=attrs.evolve(metadata, axes=axes))


def _axes(shape: tuple[int, ...], known: Metadata, *, from_matlab: bool) -> tuple[Any, ...]:
    """The array's own shape decides: `sizes` is often wrong."""
    if not 2 <= len(shape) <= 4:
        raise InputError(
            f"{VALUES} has the shape {shape}, expected [detector, sample, wavelength, measurement]."
        )
    axes = ["element", "time", "wavelength", "frame"]
    if len(shape) == 3 and known.wavelengths_nm is not None and np.size(known.wavelengths_nm) == 1:
        axes.remove("wavelength")
    axes = axes[: len(shape)]
    positions_mm = known.element_positions_mm
    detectors = len(positions_mm) if isinstance(positions_mm, np.ndarray) else None
    first, last = shape[0] == detectors, shape[-1] == detectors
    backwards = from_matlab if first == last else last
    return tuple(axes[::-1] if backwards else axes)


def _wavelengths_nm(file: Any) -> Array | None:
    stated = hdf5.numbers(
        file, "meta_data/acquisition_wavelengths", "meta_data/acquisition_optical_wavelengths"
    )
    if stated is None:
        return None
    in_metres = stated.max() < 1e-4  # As the format asks; older files hold nanometres.
    return np.round(stated.ravel() * (1e9 if in_metres else 1), 3)


def _sound_speed_m_s(file: Any, given: Metadata) -> float | None:
    speeds_m_s = hdf5.numbers(file, "meta_data/speed_of_sound")
    if speeds_m_s is None or not (speeds_m_s := speeds_m_s[speeds_m_s > 0]).size:
        return None
    if np.ptp(speeds_m_s) == 0:
        return float(speeds_m_s[0])
    mean_m_s = float(1 / np.mean(1 / speeds_m_s))  # Travel times add, not speeds.
    if given.sound_speed_m_s is None:
        note(
            f"The file holds a map of the sound speed, and its mean, {mean_m_s:.0f} m/s, was used "
            "throughout. Set sound_speed_m_s in [data] for another."
        )
    return mean_m_s


def _per_pulse(energy: Array, sizes: dict[str, int]) -> Array | None:
    """The energies as `[frame, wavelength]`. `sizes` is in the order of the stored axes."""
    if not energy.any():  # Zero says that the values were already divided by the energy.
        return None
    frames, wavelengths = shape = sizes.get("frame", 1), sizes.get("wavelength", 1)
    energy = energy.squeeze()
    if energy.ndim == 2:
        turns = (energy.T, energy) if next(iter(sizes)) == "element" else (energy, energy.T)
        fits = [turned for turned in turns if turned.shape == shape]
    else:
        # One for all, for each wavelength, for each frame, or for each pulse as they were fired.
        layouts = ((1, 1), (1, wavelengths), (frames, 1), shape)
        fits = [energy.reshape(layout) for layout in layouts if np.prod(layout) == energy.size]
    if not fits:
        note(
            f"The file's {energy.size} pulse energies do not fit its {frames} frames of "
            f"{wavelengths} wavelengths, and were not used. Set pulse_energy in [data]."
        )
        return None
    return np.broadcast_to(fits[0], shape)


def _positions_mm(file: Any) -> Array | None:
    detectors = hdf5.member(file, "meta_data_device/detectors")
    if not hasattr(detectors, "keys") or not len(detectors):
        return None
    positions_m = []
    # Only this order ties a detector to its trace, and older ids are not padded with zeros.
    for name in sorted(detectors, key=natural_order):
        position_m = hdf5.numbers(detectors, f"{name}/detector_position")
        if position_m is None or position_m.size != 3 or not np.isfinite(position_m).all():
            note(f"Detector {name} has no position, so none of the file's positions were used.")
            return None
        positions_m.append(position_m.ravel())
    positions_mm = 1e3 * np.array(positions_m)
    view_m = hdf5.numbers(file, "meta_data_device/general/field_of_view")
    if view_m is None or view_m.size != 6 or not np.isfinite(view_m).all():
        return into_plane(positions_mm)
    return _facing(positions_mm, 1e3 * view_m.reshape(3, 2))


def _facing(positions_mm: Array, view_mm: Array) -> Array:
    """Turn the detectors so that the field of view, `[axis, end]`, lies at y = 0 and ahead.

    `detector_orientation` is no guide: real files have it backwards.
    """
    from_view_mm = positions_mm - view_mm.mean(axis=1)
    extent_mm = np.ptp(positions_mm, axis=0)
    spread = extent_mm > 1e-3 * extent_mm.max()

    def thickness(axis: int) -> tuple[bool, float, float]:
        along_the_array = bool(spread[axis] and spread.sum() == 1)
        distance_mm = np.abs(from_view_mm[:, axis]).mean()
        return along_the_array, round(np.ptp(view_mm[axis]), 6), round(distance_mm, 6)

    normal = min((1, 2, 0), key=thickness)
    turned_mm = into_plane(positions_mm, normal)
    x_mm, turned_mm[:, 1], z_mm = into_plane(from_view_mm, normal).T
    # A flat or convex array whose foremost element is deeper than the view looks backwards.
    middle_mm = z_mm[np.abs(x_mm - x_mm.mean()).argmin()]
    if 0 < middle_mm <= z_mm.min() + 0.01 * extent_mm.max():
        turned_mm[:, 2] = 0 - turned_mm[:, 2]
    return turned_mm
