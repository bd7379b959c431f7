"""ITK's MetaImage volumes.

The header is parsed here. SimpleITK is 250 MB, and MetaImageIO fails on every image of two axes.
"""

import math
from pathlib import Path

import attrs
import numpy as np

from pacore import Array, InputError
from pacore_plugins.readers import compressed, storage
from pacore_plugins.readers.volume import SPACE, Volume, VolumeReader, beside, in_space

_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _TYPES.items()}
_TYPES |= {"FLOAT": "f4", "DOUBLE": "f8"}
_LONGEST_LINE = 1_000_000


@attrs.frozen(kw_only=True)
class MetaImage(VolumeReader):
    """A MetaImage image, volume or label map: a .mha file, or a .mhd header beside its values.

    Its axes are x, z, the slices and time, unless `axes` names them otherwise, and its channels are
    bands. The voxels' size and place come from the file, and its slope and offset are applied.
    """

    suffixes = (".mha", ".mhd")

    def volume(self, path: Path) -> Volume:
        header = _Header.read(path)
        shape = header.counts("DimSize")
        # A recording of the PLUS toolkit or of 3D Slicer calls its third axis a list of frames.
        space = 2 if header.entries.get("Kinds", "").split()[2:3] == ["list"] else 3
        count, axes = len(shape), (*SPACE[:space], *["frame"] * len(shape))[: len(shape)]
        if (channels := header.counts("ElementNumberOfChannels", 1)[:1]) != (1,):
            shape, axes = channels + shape, ("wavelength", *axes)
        name = header.text("ElementDataFile")
        data, start = (path, header.length) if name.upper() == "LOCAL" else (beside(path, name), 0)
        values = storage.reversed_axes(_values(data, start, header, shape[::-1]))
        slope = header.numbers(np.ones(1), "ElementToIntensityFunctionSlope")
        offset = header.numbers(np.zeros(1), "ElementToIntensityFunctionOffset")
        if slope != 1 or offset:
            values = storage.calibrated(values, slope, offset, None)
        sizes_mm = header.numbers(np.ones(count), "ElementSpacing", "ElementSize")
        directions = header.numbers(np.eye(count), "TransformMatrix", "Orientation", "Rotation")
        return Volume(
            values=values,
            axes=axes,
            steps_mm=in_space(directions * sizes_mm[:, None])[:space],
            origin_mm=in_space(header.numbers(np.zeros(count), "Offset", "Position", "Origin")),
            files=() if data == path else (data,),
        )


@attrs.frozen
class _Header:
    entries: dict[str, str]
    length: int

    @classmethod
    def read(cls, path: Path) -> "_Header":
        entries = {}
        with path.open("rb") as file:
            while (line := file.readline(_LONGEST_LINE)) and b"\0" not in line:
                key, _, value = line.decode("utf-8-sig", "replace").partition("=")
                entries[key.strip()] = value.strip()
                if key.strip() == "ElementDataFile":
                    return cls(entries, file.tell())
        raise InputError("is cut off, or no MetaImage: it has no ElementDataFile. Copy it again.")

    def text(self, key: str) -> str:
        if key not in self.entries:
            raise InputError(f"its header has no {key}. Export it again.")
        return self.entries[key]

    def says(self, *keys: str) -> bool:
        return any(self.entries.get(key, "")[:1] in ("T", "t", "1") for key in keys)

    def counts(self, key: str, default: int | None = None) -> tuple[int, ...]:
        words = (self.text(key) if default is None else self.entries.get(key, str(default))).split()
        if not words or not all(word.removeprefix("-").isdecimal() for word in words):
            raise self.mistake(key, "whole numbers")
        return tuple(map(int, words))

    def numbers(self, default: Array, *keys: str) -> Array:
        """From the first of these keys that it has, in the shape of `default`."""
        for key in (key for key in keys if key in self.entries):
            try:
                return np.array(self.entries[key].split(), float).reshape(default.shape)
            except ValueError:
                raise self.mistake(key, f"{default.size} numbers") from None
        return default

    def mistake(self, key: str, expected: str) -> InputError:
        return InputError(f"its {key} is {self.text(key)[:40]!r}, expected {expected}. Mend it.")


def _values(path: Path, start: int, header: _Header, shape: storage.Shape) -> storage.Stored:
    code = _TYPES.get(header.text("ElementType").removeprefix("MET_").removesuffix("_ARRAY"))
    if code is None:
        raise header.mistake("ElementType", "a type of number, such as MET_SHORT")
    if "BinaryData" in header.entries and not header.says("BinaryData"):
        raise InputError("holds its values as text. Export it as binary.")
    dtype = np.dtype("<>"[header.says("BinaryDataByteOrderMSB", "ElementByteOrderMSB")] + code)
    skip, size_bytes = header.counts("HeaderSize", 0)[0], path.stat().st_size
    if header.says("CompressedData"):
        start = max(start, skip)
        needed = start + header.counts("CompressedDataSize", 0)[0]
        storage.require_length(size_bytes, needed, f"its {storage.describe(shape[::-1])} array")
        return compressed.deflated(path, shape, dtype, start)
    if skip == -1:  # The values end the file.
        skip = size_bytes - math.prod(shape) * dtype.itemsize
    return storage.raw(path, shape, dtype, max(start, skip))
