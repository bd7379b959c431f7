"""ENVI cubes: a text header beside a file of bare values."""

import math
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, note, read, read_text
from pacore_plugins.readers import compressed, storage, units
from pacore_plugins.readers.envi_header import Header

_OWN_SUFFIXES = (".raw", ".bil", ".bsq", ".bip", ".sli")
_DATA_SUFFIXES = ("", *_OWN_SUFFIXES, ".dat", ".img", ".bin", ".cube", ".envi", ".gz")
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16"}
_TYPES |= {12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_AXES: dict[str, Any] = {
    "bsq": ("wavelength", "z", "x"),
    "bil": ("z", "wavelength", "x"),
    "bip": ("z", "x", "wavelength"),
}
_SIZE_KEYS = {"wavelength": "bands", "z": "lines", "x": "samples"}


@attrs.frozen(kw_only=True)
class Envi(Reader):
    """An ENVI cube or class map, by the path of its header or of its data.

    Reads every interleave, type and byte order, also gzipped. Gains and offsets are applied, and
    bad bands are left out. The wavelengths, ignore value, reflectance scale factor and class names
    come with the values. A spectral library is an image with a row for each spectrum.
    """

    suffixes = (".hdr", *_OWN_SUFFIXES)

    def accepts(self, path: Path) -> bool:
        return path.is_file() and (super().accepts(path) or _header_of(path) is not None)

    def __call__(self, path: Path, given: Metadata) -> Scan:
        is_header = path.suffix.lower() == ".hdr"
        header_path = path if is_header else _header_of(path)
        if header_path is None:
            raise InputError(f"has no ENVI header. Copy {path.stem}.hdr into the same folder.")
        header = Header.parse(read_text(header_path))
        if _is_library(header):  # Its samples are the bands.
            turned = {"bands": header.text("samples"), "samples": "1", "interleave": "bip"}
            header = Header(header.entries | turned)
        axes, shape, dtype = _layout(header)
        data_path = _data_of(path) if is_header else path
        try:
            values = _values(data_path, header, shape, dtype)
        except InputError as error:
            raise InputError(f"{data_path.name} {error}" if is_header else str(error)) from None
        try:
            wavelengths_nm = _wavelengths_nm(header, shape[axes.index("wavelength")])
        except InputError:
            if given.wavelengths_nm is None:
                raise
            wavelengths_nm = None
        metadata = Metadata(
            axes=axes,
            wavelengths_nm=wavelengths_nm,
            pixel_mm=_pixel_mm(header),
            no_data=header.number("data ignore value"),
            reflectance_scale=header.number("reflectance scale factor") or None,
        )
        values, metadata = _calibrated(values, metadata, header, given)
        values, metadata = _good_bands(values, metadata, header, given)
        return Scan(
            values=values,
            metadata=metadata,
            files=(data_path if is_header else header_path,),
            class_names=dict(enumerate(header.items("class names"))),
        )

    def library(self, path: Path) -> tuple[list[str], Array, Array | None]:
        """A spectral library: its names, its values as `[spectrum, band]`, and their nm."""
        image = read(path, reader="envi")
        header = Header.parse(read_text(_header_of(path) or path))
        names = header.items("spectra names")
        if not _is_library(header) or len(names) != image.sizes["z"]:
            raise InputError(
                f"{path}: is no spectral library with a name for each spectrum. Check its header's "
                "file type and spectra names."
            )
        spectra = image.values[0, :, :, 0].T
        spectra = np.where(
            spectra == image.no_data, np.nan, spectra / (image.reflectance_scale or 1)
        )
        return names, spectra, image.wavelengths_nm


def _spellings(stem: Path, suffix: str) -> list[Path]:
    """The file of that name, with its suffix in lower or else in upper case."""
    files = (stem.with_name(stem.name + ending) for ending in (suffix, suffix.upper()))
    return [file for file in files if file.is_file()][:1]


def _header_of(data: Path) -> Path | None:
    """`x.dat.hdr` before `x.hdr`. A picture called `x.png` has nothing to do with `x.hdr`."""
    suffix = data.suffix.lower()
    found = [] if suffix in (".tif", ".tiff") else _spellings(data, ".hdr")
    if suffix in _DATA_SUFFIXES:
        found += _spellings(data.with_suffix(""), ".hdr")
    return next(iter(found), None)


def _data_of(header: Path) -> Path:
    stem = header.with_suffix("")
    found = [file for suffix in _DATA_SUFFIXES for file in _spellings(stem, suffix)]
    found = [file for file in found if header.samefile(_header_of(file) or file)]
    if not found:
        raise InputError(
            f"its data file is missing. Copy it into the same folder, as {stem.name} with no "
            f"suffix or with one of: {', '.join(_DATA_SUFFIXES[1:])}."
        )
    if len(found) > 1:
        raise InputError(
            f"could describe {' or '.join(file.name for file in found)}. "
            "Give the path of the data file instead."
        )
    return found[0]


def _layout(header: Header) -> tuple[Any, storage.Shape, np.dtype[Any]]:
    interleave = header.text("interleave", "bsq" if header.count("bands") == 1 else None).lower()
    if interleave not in _AXES:
        raise header.mistake("interleave", "bsq, bil or bip")
    if header.count("data type") not in _TYPES:
        raise header.mistake("data type", f"one of {', '.join(map(str, _TYPES))}")
    if header.count("byte order", 0) > 1:
        raise header.mistake("byte order", "0 or 1")
    for key in ("major frame offsets", "minor frame offsets"):
        if np.any(header.numbers(key)):
            raise header.mistake(key, "0: padding between frames is not read")
    if "read procedures" in header.entries:
        raise header.mistake("read procedures", "none: only plain values are read")
    axes = _AXES[interleave]
    dtype = np.dtype("<>"[header.count("byte order", 0)] + _TYPES[header.count("data type")])
    return axes, tuple(header.count(_SIZE_KEYS[axis]) for axis in axes), dtype


def _is_library(header: Header) -> bool:
    return "spectral library" in header.text("file type", "").lower()


def _calibrated(
    values: storage.Stored, metadata: Metadata, header: Header, given: Metadata
) -> tuple[storage.Stored, Metadata]:
    """Times the gain and plus the offset of each band: to reflectance, if the header says how."""
    to_reflectance = "data reflectance gain values" in header.entries
    keys = "data reflectance" if to_reflectance else "data"
    gains, offsets = (header.per_band(f"{keys} {term} values") for term in ("gain", "offset"))
    gains, offsets = (
        np.array(1 if gains is None else gains),
        np.array(0 if offsets is None else offsets),
    )
    scale = metadata.reflectance_scale
    if (gains == 1).all() and not offsets.any():
        return values, metadata
    if to_reflectance or (scale and np.allclose(gains * scale, 1)):  # Or one thing is said twice.
        scale = 1
    elif scale not in (None, 1) and given.reflectance_scale is None:
        raise InputError(
            "the header has both data gain values and a reflectance scale factor, and does not say "
            "whether the factor counts stored or calibrated values. Set reflectance_scale in "
            "[data] to the calibrated value of a reflectance of 1."
        )
    top = given.saturation
    if top is not None and (gains * top + offsets > top).any():
        raise InputError(
            "saturation counts stored values, but the header's gains lift sound values above it. "
            "Remove saturation from [data], or the gains from the header."
        )
    along_bands = [-1 if axis == "wavelength" else 1 for axis in metadata.axes or ()]
    gains, offsets = gains.reshape(along_bands), offsets.reshape(along_bands)
    values = storage.calibrated(values, gains, offsets, metadata.under(given).no_data, top)
    return values, attrs.evolve(metadata, no_data=None, reflectance_scale=scale)


def _good_bands(
    values: storage.Stored, metadata: Metadata, header: Header, given: Metadata
) -> tuple[storage.Stored, Metadata]:
    good = header.per_band("bbl")
    if good is None or good.all():
        return values, metadata
    kept = np.flatnonzero(good)
    if not kept.size:
        raise header.mistake("bbl", "at least one good band, marked 1")
    if given.wavelengths_nm is not None and np.size(given.wavelengths_nm) == len(good):
        raise InputError(
            f"the header's bbl marks {len(good) - len(kept)} bands as bad, and they are left out. "
            f"List only the other {len(kept)} in wavelengths_nm."
        )
    note(f"Bands that an ENVI header marks as bad were left out: {len(good) - len(kept)}.")
    if metadata.wavelengths_nm is not None:
        metadata = attrs.evolve(metadata, wavelengths_nm=np.take(metadata.wavelengths_nm, kept))
    return storage.taken(values, (metadata.axes or ()).index("wavelength"), kept), metadata


def _values(
    path: Path, header: Header, shape: storage.Shape, dtype: np.dtype[Any]
) -> storage.Stored:
    offset = header.count("header offset", 0)
    needed = offset + math.prod(shape) * dtype.itemsize
    if header.count("file compression", 0) or path.suffix.lower() == ".gz":
        return compressed.gzipped(path, shape, dtype, skip=offset)
    values = storage.raw(path, shape, dtype, offset)
    if (surplus := path.stat().st_size - needed) >= max(
        512, (needed - offset) / header.count("lines")
    ):
        note(
            f"{path.name} holds {surplus:,} bytes more than its header describes. Check the "
            "header's samples, lines, bands and data type."
        )
    return values


def _wavelengths_nm(header: Header, bands: int) -> Array | None:
    stated = header.numbers("wavelength")
    if stated is None:
        names = header.items("band names")
        return units.from_names(names) if len(names) == bands else None
    if len(stated) != bands:
        raise InputError(
            f"the header lists {len(stated)} wavelengths for {bands} bands. Mend the list, with "
            "points as decimal marks, or set wavelengths_nm in [data]."
        )
    return units.wavelengths_nm(stated, header.entries.get("wavelength units"))


def _pixel_mm(header: Header) -> tuple[float, float] | None:
    """From `pixel size = {x, y, units=Meters}`."""
    try:
        x, z, unit = header.items("pixel size")
        return units.pixel_mm(float(z), float(x), unit.rpartition("=")[2])
    except ValueError:
        return None
