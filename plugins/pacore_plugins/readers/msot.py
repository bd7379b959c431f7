"""MSOT scans in PATATO's HDF5 layout."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, Grid, InputError, Metadata, Outline, Reader, Regions, Scan, into_plane
from pacore_plugins.readers import annotations, hdf5, storage, units

_VALUES = "raw_data"
#: Timestamps count from the year 1, in seconds or in ticks of 100 ns. No date has more seconds.
_MOST_SECONDS, _TICK_S = 1e13, 1e-7


@attrs.frozen(kw_only=True)
class Patato(Reader):
    """Channel data in the HDF5 layout of PATATO.

    Takes the sampling rate, sound speed, wavelengths, detector positions and impulse response from
    the file, with each pulse's energy and each frame's time and position. Its x-y plane becomes
    x-z, so images lie as PATATO's own do. `variable` picks another dataset instead, such as a
    stored reconstruction. As `truth`, `mask` or `regions`, the file gives its stored regions.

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
            if len(values.shape) != 4:
                raise InputError(
                    f"its {_VALUES} has the shape {values.shape}, expected [frame, wavelength, "
                    "detector, sample]. Import the scan into PATATO again."
                )
            positions_m = hdf5.numbers(file, "GEOMETRY")
            is_placed = positions_m is not None and units.are_positions(positions_m)
            places = [hdf5.member(file, _VALUES), file]
            metadata = Metadata(
                axes=("frame", "wavelength", "element", "time"),
                sampling_rate_hz=_first(hdf5.attribute(places, "fs")),
                sound_speed_m_s=_first(hdf5.attribute(places, "speedofsound")),
                wavelengths_nm=hdf5.numbers(file, "wavelengths"),
                element_positions_mm=into_plane(1e3 * np.array(positions_m)) if is_placed else None,
                pulse_energy=_energies(file),
                impulse_response=_impulse_response(file),
            )
            return Scan(values=values, metadata=metadata.under(_frames(file, values.shape[0])))

    def labels(self, path: Path, given: Metadata, scan: Path | None) -> Regions:
        """The regions that were drawn in PATATO, named like `tumour_left`."""
        with hdf5.opened(path) as file:
            names = [one for kind in hdf5.members(file, "rois") for one in hdf5.members(file, kind)]
            if not names:
                raise InputError("holds no stored regions. Draw some in PATATO first.")
            is_staged = _frames(file, hdf5.stored(path, file, _VALUES).shape[0]).y_mm is not None
            outlines = [each for name in names for each in _outlines(file, name, is_staged)]
        return annotations.nested(outlines)


def _outlines(file: Any, name: str, is_staged: bool) -> list[Outline]:
    """A polygon lies at its position of the stage, or else in the frames of its repetition."""
    dataset, corners_m = hdf5.member(file, name), hdf5.numbers(file, name)
    if corners_m is None or corners_m.ndim != 2:
        raise InputError(f"its region {name} is no list of corners. Draw it again.")
    outline = Outline(label=name.split("/")[1].rstrip("_"), rings=[1e3 * corners_m[:, :2]])
    if is_staged:
        return [attrs.evolve(outline, y_mm=_first(hdf5.attribute([dataset], "z")))]
    own = _first(hdf5.attribute([dataset], "repetition"))
    repetitions = hdf5.numbers(file, "REPETITION")
    if own is None or repetitions is None or repetitions.ndim != 2:
        return [outline]
    if not (frames := np.flatnonzero(repetitions[:, 0] == own).tolist()):
        raise InputError(
            f"its region {name} lies in repetition {own:g}, which it lacks. Delete it."
        )
    return [attrs.evolve(outline, plane=frame) for frame in frames]


def _first(values: Array | None) -> float | None:
    return None if values is None or np.isnan(values[0]) else float(values[0])


def _energies(file: Any) -> Array | None:
    """Older scans have no correction factors, and PATATO then divides by the laser's power."""
    factors = hdf5.numbers(file, "OverallCorrectionFactor")
    if factors is not None and not np.isnan(factors).any():
        return factors
    power = hdf5.numbers(file, "POWER")
    return factors if power is None else power


def _impulse_response(file: Any) -> Array | None:
    response = hdf5.numbers(file, "irf")
    is_stated = response is not None and np.isfinite(response).all() and response.any()
    return np.ravel(response) if is_stated and response is not None else None


def _frames(file: Any, frames: int) -> Metadata:
    times = units.frame_places(hdf5.numbers(file, "timestamp"), frames)
    if times is not None and times.max(initial=0) > _MOST_SECONDS:
        times = (times - times[0]) * _TICK_S
    return Metadata(times_s=times, y_mm=units.stage_places(hdf5.numbers(file, "Z-POS"), frames))


def _stored_image(path: Path, file: Any, name: str) -> Scan:
    """PATATO's results are `[frame, wavelength or absorber, z, y, x]`."""
    values = hdf5.stored(path, file, name)
    if len(values.shape) != 5:
        return Scan(values=values)
    frames, _, *pixels = values.shape
    dataset = hdf5.member(file, name)
    centres_mm = [
        _centres_mm(dataset, axis, size) for axis, size in zip("ZYX", pixels, strict=True)
    ]
    # A plane may be any two of the three axes. A volume is cut along z.
    across = pixels.index(1) if 1 in pixels else 0
    axes = ["z", "x"]
    axes.insert(across, "frame")
    planes, order = storage.frames_in_a_row(values, ("frame", "wavelength", *axes))
    slices_mm = centres_mm.pop(across)
    z_mm, x_mm = centres_mm

    metadata = _frames(file, frames)
    if pixels[across] > 1:
        times_s = None if metadata.times_s is None else metadata.times_s.repeat(pixels[across])
        stage_mm = np.zeros(frames) if metadata.y_mm is None else metadata.y_mm
        y_mm = None if slices_mm is None else np.add.outer(stage_mm, slices_mm).ravel()
        metadata = Metadata(times_s=times_s, y_mm=y_mm)
    wavelengths_nm = None
    if name.lstrip("/").startswith("recons/"):
        own_nm = hdf5.attribute([dataset], "wavelengths")
        wavelengths_nm = hdf5.numbers(file, "wavelengths") if own_nm is None else own_nm
    grid = None if z_mm is None or x_mm is None else Grid(x_mm=x_mm, z_mm=z_mm)
    metadata = attrs.evolve(metadata, axes=order, wavelengths_nm=wavelengths_nm, grid=grid)
    return Scan(values=planes, metadata=metadata)


def _centres_mm(dataset: Any, axis: str, size: int) -> Array | None:
    """The field of view runs between the outermost centres: as two ends, or as its width."""
    view_m = hdf5.attribute([dataset], f"RECONSTRUCTION_FIELD_OF_VIEW_{axis}")
    if view_m is None and (view_m := hdf5.attribute([dataset], "RECON_FOV")) is None:
        return None
    first_m, last_m = view_m[:2] if view_m.size > 1 else (-view_m[0] / 2, view_m[0] / 2)
    return 1e3 * np.linspace(first_m, last_m, size) if first_m < last_m else None
