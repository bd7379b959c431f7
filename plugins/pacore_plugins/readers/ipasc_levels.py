"""What scales the values of an IPASC file: the energies of its pulses, and its gains."""

from typing import Any

import numpy as np

from pacore import Array, InputError, Metadata, note
from pacore_plugins.readers import hdf5, storage

#: The length of each axis, in the order in which they are stored.
Sizes = dict[str, int]


def energies(
    file: Any, sizes: Sizes, known: Metadata, own: Array | None
) -> tuple[Array | None, Array | None]:
    """The energies as `[frame, wavelength]`, and each detector's share as `[element, frame]`.

    `own` are those of each pulse, which pacore's writer keeps beside the format's means.
    """
    stated = hdf5.numbers(file, "meta_data/pulse_energy")
    frames, bands = shape = sizes.get("frame", 1), sizes.get("wavelength", 1)
    if known.pulse_energy is not None or (stated is not None and stated.size == 1 and not stated):
        return None, None  # A single 0 says that the values were already divided by the energy.
    laser = _laser_profile(file, known, bands)
    if stated is None or not stated.any():
        return None if laser is None else np.broadcast_to(laser, shape), None
    stated, shares = stated.squeeze(), None
    by_element = _fitted(stated, sizes, "element", "frame") if sizes["element"] > 1 else None
    if by_element is not None and stated.size != frames and stated.size != frames * bands:
        stated = by_element.mean(axis=0)  # A pulse was fired for each detector.
        shares = by_element / np.where(stated, stated, 1)
    if stated.size in (1, frames) and stated.ndim < 2:
        if own is not None and own.shape == shape and np.allclose(own.mean(axis=1), stated, atol=0):
            return own, shares
        relative = np.ones(bands) if laser is None else laser / laser.mean()
        return np.broadcast_to(np.outer(stated, relative), shape), shares
    # Not in the specification, but written by converters: for each wavelength or each pulse.
    if stated.ndim == 1 and stated.size in (bands, frames * bands):
        return np.broadcast_to(stated.reshape(-1, bands), shape), None
    timestamps = hdf5.numbers(file, "meta_data/measurement_timestamps")
    if timestamps is not None and stated.shape == shape == timestamps.shape:
        return stated, None  # PATATO's export, which would be ambiguous if it were square.
    if (by_pulse := _fitted(stated, sizes, "wavelength", "frame")) is not None:
        return by_pulse.T, None
    raise InputError(
        f"its {storage.describe(stated.shape)} pulse energies do not fit its {frames} measurements "
        f"of {bands} wavelengths. Set pulse_energy in [data]."
    )


def _laser_profile(file: Any, known: Metadata, bands: int) -> Array | None:
    """The energy of all illuminators at each wavelength, if they state it there."""
    if known.wavelengths_nm is None or np.size(known.wavelengths_nm) != bands:
        return None
    total = np.zeros(bands)
    for name in hdf5.members(file, "meta_data_device/illuminators"):
        if (found := curve(hdf5.numbers(file, f"{name}/beam_energy_profile"))) is None:
            return None
        places_nm = in_nm(found[0])
        total += np.interp(known.wavelengths_nm, places_nm, found[1], left=np.nan, right=np.nan)
    return total if (total > 0).all() else None


def in_nm(wavelengths: Array) -> Array:
    """The format asks for metres, and older files hold nanometres."""
    return np.round(wavelengths * (1e9 if wavelengths.max() < 1e-4 else 1), 3)


def curve(table: Array | None) -> Array | None:
    """Places in rising order and their values, from a table of two rows or two columns."""
    if table is None or table.ndim != 2 or 2 not in table.shape:
        return None
    rows = table if len(table) == 2 else table.T
    return rows[:, np.argsort(rows[0])]


def at_unit_gain(
    values: storage.Stored, file: Any, sizes: Sizes, energy_shares: Array | None
) -> storage.Stored:
    """What the detectors recorded, before each of the factors that the file says were applied."""
    factors = [
        _gain(file, "overall_gain", sizes),
        _gain(file, "element_dependent_gain", sizes, ("element",)),
        _gain(file, "time_gain_compensation", sizes, ("time",), ("element", "time")),
        None if energy_shares is None else _along(energy_shares, sizes, "element", "frame"),
    ]
    dtype = np.finfo(storage.float_type(values.dtype)).dtype
    # What was multiplied by 0 stays 0, and so counts as a dead channel.
    inverses = [
        np.divide(1, factor, out=np.zeros(factor.shape), where=factor != 0).astype(dtype)
        for factor in factors
        if factor is not None and (factor != 1).any()
    ]

    def undo(stored: Array, first: Array, *others: Array) -> Array:
        found: Array = stored * first
        for other in others:
            found *= other
        return found

    return storage.converted(values, undo, *inverses) if inverses else values


def _gain(file: Any, key: str, sizes: Sizes, *layouts: tuple[str, ...]) -> Array | None:
    """The factors, in a shape that broadcasts against the values."""
    stated = hdf5.numbers(file, f"meta_data/{key}")
    if stated is None or not stated.any() or np.isnan(stated).all():  # Not filled in.
        return None
    stated = stated.squeeze()
    if not np.isfinite(stated).all():
        raise InputError(f"its {key} is partly infinite or NaN. Mend or remove it.")
    if np.ptp(stated) == 0:
        return np.array(stated.flat[0])
    for axes in layouts:
        if (table := _fitted(stated, sizes, *axes)) is not None:
            return _along(table, sizes, *axes)
    problem = (
        f"{key} has the shape {stated.shape}, which does not fit {sizes['element']} detectors of "
        f"{sizes['time']} samples"
    )
    if stated.ndim < 2 or {sizes["element"], sizes["time"]} & set(stated.shape):
        raise InputError(f"its {problem}. Mend or remove it.")
    # A table that shares no length with the values is filler, as in PACFISH's own sample file.
    note(f"An IPASC file's {problem}. It describes other data.")
    return None


def _fitted(table: Array, sizes: Sizes, *axes: str) -> Array | None:
    """The table along these axes. MATLAB's writer stores it transposed, as it does the values."""
    shape = tuple(sizes.get(axis, 1) for axis in axes)
    turns = (table, table.T) if next(iter(sizes)) == "element" else (table.T, table)
    long = tuple(size for size in shape if size > 1)
    return next((turned.reshape(shape) for turned in turns if turned.shape == long), None)


def _along(table: Array, sizes: Sizes, *axes: str) -> Array:
    stored = table if next(iter(sizes)) == "element" else table.T
    return stored.reshape([size if axis in axes else 1 for axis, size in sizes.items()])
