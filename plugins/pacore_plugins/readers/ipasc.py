"""The photoacoustic exchange format of the IPASC consortium."""

import math
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, into_plane, note
from pacore_plugins.readers import hdf5, ipasc_levels, storage, units

VALUES = "binary_time_series_data"
#: Fields of `ChannelData` that IPASC has no key for. They are kept in a group of their own.
EXTRA_GROUP = "pacore"
EXTRA_NUMBERS = ("center_frequency_hz", "demodulation_frequency_hz")
EXTRA_ARRAYS = ("start_time_s", "transmit_angles_deg", "transmit_delays_s", "impulse_response")
#: A probe that strays less than this, in mm or radians, stands still.
_STILL_MM, _STILL_RAD = 0.01, 1e-3


@attrs.frozen(kw_only=True)
class Ipasc(Reader):
    """Channel data in the IPASC HDF5 format.

    Takes the sampling rate, wavelengths, sound speed, pulse energies, timestamps, slice positions,
    frequency response and detector positions from the file, and turns the plane of its field of
    view into x and z. The gains that the file records are divided out. Older key names and files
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
            extras: dict[str, Any] = {
                **{key: hdf5.number(file, f"{EXTRA_GROUP}/{key}") for key in EXTRA_NUMBERS},
                **{key: hdf5.numbers(file, f"{EXTRA_GROUP}/{key}") for key in EXTRA_ARRAYS},
            }
            detectors = hdf5.members(file, "meta_data_device/detectors")
            positions_mm, normal = _positions_mm(file, detectors)
            metadata = Metadata(
                sampling_rate_hz=None if rate_hz is None else float(rate_hz.flat[0]),
                sound_speed_m_s=_sound_speed_m_s(file, given),
                wavelengths_nm=_wavelengths_nm(file),
                element_positions_mm=positions_mm,
                **extras,
            )
            known = metadata.under(given)
            # MATLAB has no scalars, so its writer gives itself away by a rate of shape (1, 1).
            axes = _axes(values.shape, known, from_matlab=rate_hz is not None and rate_hz.ndim == 2)
            sizes = dict(zip(axes, values.shape, strict=True))
            frames = sizes.get("frame", 1)
            own_energy = hdf5.numbers(file, f"{EXTRA_GROUP}/pulse_energy")
            energy, by_element = ipasc_levels.energies(file, sizes, known, own_energy)
            times_s = hdf5.numbers(file, "meta_data/measurement_timestamps")
            found = Metadata(
                axes=axes,
                pulse_energy=energy,
                times_s=units.frame_places(times_s, frames),
                y_mm=_slices_mm(file, frames, normal, given),
                impulse_response=_impulse_response(file, detectors, known, sizes["time"]),
            )
            values = ipasc_levels.at_unit_gain(values, file, sizes, by_element)
        return Scan(values=values, metadata=found.under(metadata))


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
    return None if stated is None else ipasc_levels.in_nm(stated.ravel())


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


def _slices_mm(file: Any, frames: int, normal: int, given: Metadata) -> Array | None:
    """Where each measurement's plane lies, from poses of three shifts and three angles."""
    poses = hdf5.numbers(file, "meta_data/measurement_spatial_poses")
    if poses is not None and poses.ndim == 3 and poses.shape[::2] == (frames, 5):
        return units.stage_places(poses[..., 1], frames)  # PATATO's export, in mm for each pulse.
    if poses is not None and poses.shape != (frames, 6):
        poses = poses.T
    if poses is None or poses.shape != (frames, 6) or not np.isfinite(poses).all():
        return None
    strays = np.ptp(poses, axis=0)
    is_still = (
        1e3 * np.delete(strays[:3], normal).max() < _STILL_MM and strays[3:].max() < _STILL_RAD
    )
    if is_still:
        return units.stage_places(1e3 * poses[:, normal], frames)
    if given.slice_mm is None and given.y_mm is None:
        raise InputError(
            "its measurement_spatial_poses turn the probe or move it within the image's plane, so "
            "its frames are no parallel slices. To image each frame as the probe saw it, set "
            "slice_mm in [data] to the step between them."
        )
    return None


def _impulse_response(
    file: Any, detectors: list[str], known: Metadata, samples: int
) -> Array | None:
    """The first detector's. The format gives no phase, so the response is symmetric."""
    response = hdf5.numbers(file, *(f"{name}/frequency_response" for name in detectors[:1]))
    if response is None or not known.sampling_rate_hz or not np.isfinite(response).all():
        return None
    storage.require_room((samples,), complex)
    frequencies_hz = np.arange(samples // 2 + 1) * known.sampling_rate_hz / samples
    if response.size == 2 and response.all():  # A centre frequency, and a bandwidth at -6 dB.
        centre_hz, width_hz = response.flat
        gains = 0.5 ** np.minimum((2 * (frequencies_hz - centre_hz) / width_hz) ** 2, 1000)
    elif (curve := ipasc_levels.curve(response)) is not None:
        gains = np.interp(frequencies_hz, curve[0], curve[1], left=0, right=0)
    else:
        return None
    if gains[1:].max(initial=0) < 1e-6:
        return None
    return np.fft.fftshift(np.fft.irfft(gains / gains.max(), samples))


def _positions_mm(file: Any, detectors: list[str]) -> tuple[Array | None, int]:
    """The positions, and which of the file's axes leaves the image's plane."""
    if not detectors:
        return None, 1
    group, positions_m = hdf5.member(file, detectors[0].rpartition("/")[0]), []
    # Only their order ties the detectors to the traces.
    for name in (name.rpartition("/")[2] for name in detectors):
        position_m = hdf5.numbers(group, f"{name}/detector_position")
        if (
            position_m is None
            or position_m.size != 3
            or not all(map(math.isfinite, position_m.flat))
        ):
            note(f"Detector {name} has no position, so none of the file's positions were used.")
            return None, 1
        positions_m.append(position_m.ravel())
    if not units.are_positions(np.array(positions_m)):
        return None, 1
    positions_mm = 1e3 * np.array(positions_m)
    view_m = hdf5.numbers(file, "meta_data_device/general/field_of_view")
    if view_m is None or view_m.size != 6 or not np.isfinite(view_m).all():
        extent_mm = np.ptp(positions_mm, axis=0)
        normal = next((a for a in (1, 2, 0) if extent_mm[a] <= 1e-3 * extent_mm.max()), 1)
        return into_plane(positions_mm, normal), normal
    return _facing(positions_mm, 1e3 * view_m.reshape(3, 2))


def _facing(positions_mm: Array, view_mm: Array) -> tuple[Array, int]:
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
    return turned_mm, normal
