"""A library as a table that people can read and edit."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import attrs
import numpy as np

from pacore import Array, InputError, Table, create, located, read_table, suggest, write_table
from pacore_plugins.common.spectra.library import Endmember, Library

Files: TypeAlias = Path | tuple[Path, ...] | None
Made = TypeVar("Made")

_BAND = re.compile(r"(?P<nm>\d+([.,]\d+)?)_?(nm|[uµμ]m)?|band_?(?P<number>\d+)")
_CUTOFF_KEYS = ("cutoff_rad", "cut_off_rad", "cutoff", "cut_off")


def write_library(path: Path, library: Library) -> None:
    """A row for each endmember, in full precision: read back, it gives the very same map."""
    if library.wavelengths_nm is None:
        bands = [f"band {number + 1}" for number in range(library.spectra.shape[1])]
    else:
        bands = [f"{nm:.10g} nm" for nm in library.wavelengths_nm]
    header = ["tissue", "endmember", "cutoff_rad", "pixels", *bands, *(f"sd {b}" for b in bands)]
    rows = [
        [e.tissue, e.name, e.cutoff_rad, e.pixels, *e.spectrum.tolist(), *e.deviation.tolist()]
        for e in library.endmembers
    ]
    write_table(path, header, rows)


def read_libraries(files: Files) -> Library | None:
    """The endmembers of all the files, on the bands of the first."""
    paths = [files] if isinstance(files, str | Path) else files or []
    libraries = [read_library(Path(path)) for path in paths]
    return reduce(Library.merged, libraries) if libraries else None


def read_library(path: Path) -> Library:
    """A row for each endmember, or else a column `wavelength_nm` and a column for each tissue."""
    if path.suffix.lower() in (".sli", ".hdr"):
        return _from_envi(path)
    table = read_table(path, ["tissue"], _CUTOFF_KEYS, otherwise=["wavelength_nm"])
    parse = _by_columns if "wavelength_nm" in table.headings else _by_rows
    if not table.rows:
        raise InputError(f"{path}: has a header and no spectra. Add at least one.")
    endmembers, wavelengths_nm = parse(path, table)
    return _made(path, Library, endmembers=tuple(endmembers), wavelengths_nm=wavelengths_nm)


def _from_envi(path: Path) -> Library:
    """Each spectrum's name is a tissue."""
    names, spectra, wavelengths_nm = create("envi").library(path)
    order = (
        slice(None) if wavelengths_nm is None else _order(path, list(wavelengths_nm), in_nm=True)
    )
    unknown = np.full(spectra.shape[1], np.nan)
    endmembers = tuple(
        _made(path, Endmember, name=name, tissue=name, spectrum=spectrum[order], deviation=unknown)
        for name, spectrum in zip(names, spectra, strict=True)
    )
    in_order_nm = None if wavelengths_nm is None else wavelengths_nm[order]
    return _made(path, Library, endmembers=endmembers, wavelengths_nm=in_order_nm)


def _by_rows(path: Path, table: Table) -> tuple[list[Endmember], Array | None]:
    matches = [match for key in table.headings if (match := _BAND.fullmatch(key))]
    if len({match["nm"] is None for match in matches}) != 1:
        raise InputError(
            f"{path}: expected a column for each band, all headed like `480 nm` or like `band 1`."
        )
    places = [float((match["nm"] or match["number"]).replace(",", ".")) for match in matches]
    in_nm = matches[0]["nm"] is not None
    if in_nm:
        factors = [table.name_and_factor(match.string, "nm")[1] for match in matches]
        places = np.round(np.multiply(places, factors), 9).tolist()
    order = _order(path, places, in_nm=in_nm)
    keys = [matches[index].string for index in order]
    for key in table.headings:
        if key[0].isdigit() and key not in keys:
            raise InputError(
                f"{path}: has the column {table.headings[key]!r}. Head it like `480 nm`."
            )
        if key.startswith("cut") and key not in _CUTOFF_KEYS:
            raise InputError(f"{path}: has the column {key!r}. {suggest(key, ['cutoff_rad'])}")
    cutoff = next((key for key in _CUTOFF_KEYS if key in table.headings), "")

    endmembers = []
    for row in table.rows:
        tissue = row.cells["tissue"]
        if not tissue:
            raise InputError(f"{row.where}: names no tissue. Fill it in, or delete the row.")
        stated = {key for key, cell in row.cells.items() if cell}
        deviation = [row.number(f"sd_{key}") if f"sd_{key}" in stated else np.nan for key in keys]
        endmember = _made(
            row.where,
            Endmember,
            name=row.cells.get("endmember") or tissue,
            tissue=tissue,
            spectrum=np.array([row.number(key) for key in keys]),
            deviation=np.array(deviation),
            # Only a remark, so a spreadsheet's thousands separator must not stop the run.
            pixels=int(re.sub(r"\.0{1,2}$|\D", "", row.cells.get("pixels", "")) or 0) or None,
            cutoff_rad=row.number(cutoff) if cutoff in stated else None,
        )
        endmembers.append(endmember)
    return endmembers, np.array(places)[order] if in_nm else None


def _by_columns(path: Path, table: Table) -> tuple[list[Endmember], Array | None]:
    places = [row.number("wavelength_nm") for row in table.rows]
    order = _order(path, places, in_nm=True)
    unknown = np.full(len(order), np.nan)
    endmembers = []
    for key in table.headings:
        if key != "wavelength_nm":
            # Angles between spectra know no unit, but a spectrum in % is drawn beside the others.
            name, factor = table.headings[key], 1.0
            if name.rstrip(")] ").endswith("%") and not re.search(r"\d\s*%", name):
                name, factor = table.name_and_factor(key, "1")
            cells = [table.rows[index] for index in order]
            spectrum = np.array(
                [row.number(key) * (1 if "%" in row.cells[key] else factor) for row in cells]
            )
            endmembers.append(
                _made(path, Endmember, name=name, tissue=name, spectrum=spectrum, deviation=unknown)
            )
    return endmembers, np.array(places)[order]


def _order(path: Path, places: Sequence[float], *, in_nm: bool) -> Array:
    if len(set(places)) < len(places):
        repeated = next(place for place in places if places.count(place) > 1)
        raise InputError(f"{path}: has the band {repeated:g} twice. Keep one.")
    if in_nm and min(places) < 100:
        raise InputError(f"{path}: has a band at {min(places):g}. Give the wavelengths in nm.")
    return np.argsort(places)


def _made(where: object, cls: Callable[..., Made], **fields: Any) -> Made:
    with located(where):
        return cls(**fields)


#: The default of a stage's fitted library: what its `library` parameter names.
FROM_FILES = attrs.Factory(lambda stage: read_libraries(stage.library), takes_self=True)
