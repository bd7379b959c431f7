"""ENVI cubes: a text header beside a file of bare values."""

import gzip
import math
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, note, read_text
from pacore_plugins.readers import storage, units
from pacore_plugins.readers.envi_header import Header

_OWN_SUFFIXES = (".raw", ".bil", ".bsq", ".bip")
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

    Reads every interleave, type and byte order, also gzipped. The values stay as stored; the
    wavelengths, ignore value, reflectance scale factor and class names come with them.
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
        axes, shape, dtype = _layout(header)
        data_path = _data_of(path) if is_header else path
        try:
            values = _values(data_path, header, shape, dtype)
        except InputError as error:
            raise InputError(f"{data_path.name} {error}" if is_header else str(error)) from None
        metadata = Metadata(
            axes=axes,
            wavelengths_nm=_wavelengths_nm(header) if given.wavelengths_nm is None else None,
            pixel_mm=_pixel_mm(header),
            no_data=header.number("data ignore value"),
            reflectance_scale=header.number("reflectance scale factor") or None,
        )
        return Scan(
            values=values,
            metadata=metadata,
            files=(data_path if is_header else header_path,),
            class_names=dict(enumerate(header.items("class names"))),
        )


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
    axes = _AXES[interleave]
    dtype = np.dtype("<>"[header.count("byte order", 0)] + _TYPES[header.count("data type")])
    return axes, tuple(header.count(_SIZE_KEYS[axis]) for axis in axes), dtype


def _values(
    path: Path, header: Header, shape: storage.Shape, dtype: np.dtype[Any]
) -> storage.Stored:
    offset = header.count("header offset", 0)
    needed = offset + math.prod(shape) * dtype.itemsize
    if header.count("file compression", 0) or path.suffix.lower() == ".gz":
        return _gzipped(path, shape, dtype, offset, needed)
    values = storage.mapped(path, shape, dtype, offset)
    if (surplus := path.stat().st_size - needed) >= max(512, values.nbytes / header.count("lines")):
        note(
            f"{path.name} holds {surplus:,} bytes more than its header describes. Check the "
            "header's samples, lines, bands and data type."
        )
    return values


def _gzipped(
    path: Path, shape: storage.Shape, dtype: np.dtype[Any], offset: int, needed: int
) -> storage.Stored:
    def decode() -> Array:
        try:
            with gzip.open(path) as file:
                content = file.read(needed)
                file.read(1)  # Reaching the end makes gzip compare its checksum.
        except EOFError:
            raise InputError("is cut off: its gzip stream has no end. Copy it again.") from None
        storage.require_length(len(content), needed, f"its {storage.describe(shape)} array")
        return np.frombuffer(content, dtype, offset=offset).reshape(shape)

    storage.require_room((needed,), np.uint8)
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4))
        ends_well = int.from_bytes(file.read(), "little") == needed % 2**32
    # A whole stream ends with its length. If this one does not, find out now what is wrong.
    return storage.decoded(shape, dtype, decode) if ends_well else decode()


def _wavelengths_nm(header: Header) -> Array | None:
    bands, stated = header.count("bands"), header.numbers("wavelength")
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
