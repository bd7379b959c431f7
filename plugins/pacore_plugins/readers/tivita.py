"""Cubes from Diaspective Vision's TIVITA cameras."""

import struct
from pathlib import Path

import attrs
import numpy as np

from pacore import InputError, Metadata, Reader, Scan
from pacore_plugins.readers import storage

_ENDING = "speccube.dat"
_SHAPE = struct.Struct(">3i")
_WAVELENGTHS_NM = np.arange(500.0, 1000, 5)


@attrs.frozen(kw_only=True)
class Tivita(Reader):
    """A TIVITA cube of reflectances: the file that ends in SpecCube.dat, or its folder.

    It is turned to lie like the camera's own pictures. Its 100 bands run from 500 to 995 nm.
    """

    suffixes = (".dat",)

    def accepts(self, path: Path) -> bool:
        return _cube_of(path) is not None

    def __call__(self, path: Path, given: Metadata) -> Scan:
        cube = _cube_of(path) or path
        with cube.open("rb") as file:
            start = file.read(_SHAPE.size)
        storage.require_length(len(start), _SHAPE.size, "its header")
        values = storage.raw(cube, shape := _SHAPE.unpack(start), ">f4", _SHAPE.size)
        if cube.stat().st_size != _SHAPE.size + 4 * np.prod(shape):
            raise InputError(
                f"holds more than the {storage.describe(shape)} values that its header gives. "
                "Export it again."
            )
        metadata = Metadata(
            axes=("x", "z", "wavelength"),
            wavelengths_nm=_WAVELENGTHS_NM if shape[2] == len(_WAVELENGTHS_NM) else None,
            kind="reflectance",
        )
        files = () if cube == path else (cube,)
        return Scan(values=storage.flipped(values, 1), metadata=metadata, files=files)


def _cube_of(path: Path) -> Path | None:
    files = path.glob("[!.]*") if path.is_dir() else [path]
    cubes = [file for file in files if file.name.lower().endswith(_ENDING)]
    return cubes[0] if len(cubes) == 1 else None
