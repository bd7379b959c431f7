"""Absorption spectra: the built-in tables, and the user's own."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import attrs
import numpy as np

from pacore import Array, InputError, located, read_table, suggest

DYE = "methylene blue"

#: Each absorber's file, and the molarity that its absorption is stated for, if it is dissolved.
_BUILT_IN: dict[str, tuple[str, float | None]] = {
    "Hb": ("hb", 2.3e-3),  # Whole blood, counted in tetramers.
    "HbO2": ("hbo2", 2.3e-3),
    "water": ("water", None),
    "lipid": ("lipid", None),
    "ICG": ("icg", 10e-6),
    DYE: ("methylene_blue", 100e-6),
}


@attrs.frozen(kw_only=True, eq=False)
class Spectrum:
    """One absorber's table."""

    name: str
    wavelengths_nm: Array
    absorption_per_cm: Array

    def __attrs_post_init__(self) -> None:
        nm, per_cm = self.wavelengths_nm, self.absorption_per_cm
        if nm.ndim != 1 or nm.size == 0 or nm.shape != per_cm.shape:
            raise InputError(f"The table of {self.name} needs a value for each wavelength.")
        if (repeated := nm[1:][np.diff(nm) <= 0]).size:
            raise InputError(f"The table of {self.name} has {repeated[0]:g} nm twice. Keep one.")

    def at(self, wavelengths_nm: Array) -> Array:
        """The absorption in 1/cm, interpolated linearly."""
        low, high = self.wavelengths_nm[[0, -1]]
        # Rounded, since 700e-9 m does not convert to exactly 700 nm.
        wanted_nm = wavelengths_nm.round(3)
        if (outside := wanted_nm[(wanted_nm < low) | (wanted_nm > high)]).size:
            raise InputError(
                f"The table of {self.name} runs from {low:g} to {high:g} nm, and {outside[0]:g} nm "
                "is needed. Leave that wavelength out, or give a `table` that covers it, in nm."
            )
        found: Array = np.interp(wanted_nm, self.wavelengths_nm, self.absorption_per_cm)
        return found


def find_spectra(names: Sequence[str], own: Sequence[Spectrum] = ()) -> list[Spectrum]:
    """The table of each absorber, in any letter case. One of `own` replaces a built-in one."""
    known: Mapping[str, Spectrum] = {
        spectrum.name.casefold(): spectrum for spectrum in (*_built_in(), *own)
    }
    for name in names:
        if name.casefold() not in known:
            choices = [spectrum.name for spectrum in known.values()]
            raise InputError(f"There is no absorber {name!r}. {suggest(name, choices)}")
    return [known[name.casefold()] for name in names]


def absorption_per_cm(
    names: Sequence[str], wavelengths_nm: Array, own: Sequence[Spectrum] = ()
) -> Array:
    """`[absorber, wavelength]`, for whole blood, 100 µM methylene blue and 10 µM ICG."""
    return np.array([spectrum.at(wavelengths_nm) for spectrum in find_spectra(names, own)])


def nearest_per_cm(names: Sequence[str], wavelengths_nm: Array) -> Array:
    """The same from the built-in tables, each continued beyond its ends, for a rough guess."""
    tables = find_spectra(names)
    return np.array(
        [np.interp(wavelengths_nm, t.wavelengths_nm, t.absorption_per_cm) for t in tables]
    )


def read_spectra(path: Path) -> tuple[Spectrum, ...]:
    """A table with a column of wavelengths and one for each absorber.

    They are in nm and 1/cm, unless a heading such as `ink (1/mm)` says otherwise.
    """
    table = read_table(path)
    keys = list(table.headings)
    if len(keys) < 2 or not table.rows or keys[0] == "1":
        raise InputError(
            f"{path}: expected a header such as `wavelength_nm,my dye`, and under it the "
            "absorption in 1/cm at each wavelength."
        )
    wavelength = next((key for key in keys if key.startswith("wavelength")), keys[0])
    keys.remove(wavelength)
    with located(path):
        _, to_nm = table.name_and_factor(wavelength, "nm")
    spectra = []
    for key in keys:
        if not any(re.match(r"\W*\d", row.cells[key]) for row in table.rows):
            continue  # A column of remarks.
        pairs = {(row.number(wavelength), row.number(key)) for row in table.rows if row.cells[key]}
        nm, per_cm = np.reshape(sorted(pairs), (-1, 2)).T
        with located(path):
            name, to_per_cm = table.name_and_factor(key, "1/cm")
        nm, per_cm = nm if to_nm == 1 else (nm * to_nm).round(9), per_cm * to_per_cm
        spectra.append(Spectrum(name=name, wavelengths_nm=nm, absorption_per_cm=per_cm))
    return tuple(spectra)


@cache
def _built_in() -> tuple[Spectrum, ...]:
    spectra = []
    for name, (stem, molar) in _BUILT_IN.items():
        nm, figures = np.loadtxt(Path(__file__).parent / "tables" / f"{stem}.csv", delimiter=",").T
        per_cm = figures if molar is None else math.log(10) * figures * molar
        spectra.append(Spectrum(name=name, wavelengths_nm=nm, absorption_per_cm=per_cm))
    return tuple(spectra)
