"""A cube that was saved as one picture for each band."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, natural_order, note
from pacore_plugins.readers import storage, units
from pacore_plugins.readers.picture import Picture
from pacore_plugins.readers.tiff import Tiff

_READERS = {suffix: reader for reader in (Picture(), Tiff()) for suffix in reader.suffixes}
_KEPT_BYTES = 256_000_000
_CAMERA_NM = (250, 2600)


@attrs.frozen(kw_only=True)
class BandFolder(Reader):
    """A folder with one TIFF, PNG, JPEG or BMP picture for each band.

    Wavelengths come from names such as `sample_450nm.tif` or `450.png`. Otherwise the bands are in
    the order of their numbers, `2` before `10`. A stray picture, such as a preview, is left out.
    """

    generic = True

    def accepts(self, path: Path) -> bool:
        return path.is_dir()

    def __call__(self, path: Path, given: Metadata) -> Scan:
        files, wavelengths_nm = _bands(path)
        with _band(files[0]) as first:
            shape, dtype, stated = first.values.shape, first.values.dtype, first.metadata

        def read(number: int, index: storage.Index = (slice(None), slice(None))) -> Array:
            with _band(files[number]) as band:
                if (band.values.shape, band.values.dtype.name) != (shape, dtype.name):
                    raise InputError(
                        f"has {storage.describe(band.values.shape)} pixels of "
                        f"{band.values.dtype.name}, and {files[0].name} {storage.describe(shape)} "
                        f"of {dtype.name}. Keep only the bands of one cube in the folder."
                    )
                return np.require(band.values[index], requirements="O")

        def lazily(number: int) -> storage.Deferred:
            return storage.Deferred(shape, dtype, partial(read, number))

        # A small cube is decoded once, however many blocks of it are read.
        is_small = len(files) * math.prod(shape) * dtype.itemsize <= _KEPT_BYTES
        values = storage.stacked(len(files), shape, dtype, cache(read) if is_small else lazily)
        metadata = Metadata(
            axes=("wavelength", "z", "x"),
            wavelengths_nm=wavelengths_nm,
            pixel_mm=stated.pixel_mm,
            no_data=stated.no_data,
        )
        return Scan(values=values, metadata=metadata, files=tuple(files))


@contextmanager
def _band(file: Path) -> Iterator[Scan]:
    """One picture. Whatever goes wrong with it bears its name."""
    try:
        scan = _READERS[file.suffix.lower()](file, Metadata())
        if len(scan.values.shape) != 2:
            raise InputError(
                f"is not one band: it has the shape {scan.values.shape}. "
                "If each file here is a scan of its own, give the files instead of their folder."
            )
        yield scan
    except InputError as error:
        raise InputError(f"{file.name} {error}") from None
    except OSError as error:
        raise InputError(f"{file.name} cannot be read ({error}). Copy it again.") from None


def _bands(folder: Path) -> tuple[list[Path], Array | None]:
    """The pictures in the order of their bands, and their wavelengths."""
    pictures = [
        file
        for file in sorted(folder.iterdir(), key=lambda file: natural_order(file.name))
        if file.suffix.lower() in _READERS and not file.name.startswith(".")
    ]
    if not pictures:
        raise InputError(
            "is a folder with no TIFF, PNG, JPEG or BMP picture, so it is no cube of bands. "
            "Give the scans in it instead."
        )
    named_nm = {file: nm for file in pictures if (nm := units.named_nm(file.stem))}
    if len(set(named_nm.values())) > 1:
        files = sorted(named_nm, key=named_nm.__getitem__)
        for one, other in pairwise(files):
            if named_nm[one] == named_nm[other]:
                raise _two_cubes(one, other)
        wavelengths_nm: Array | None = np.array([named_nm[file] for file in files])
    else:
        files, wavelengths_nm = _by_bare_numbers(_series(pictures))
    if strays := sorted(file.name for file in set(pictures) - set(files)):
        note(f"Not named like the bands beside them, and so left out: {', '.join(strays[:5])}.")
    return files, wavelengths_nm


def _series(pictures: list[Path]) -> list[Path]:
    """The pictures whose names differ only in their numbers; all of them if none do."""
    by_pattern = defaultdict(list)
    for file in pictures:
        by_pattern[re.sub(units.NUMBER, "#", file.name.lower())].append(file)
    series = [files for files in by_pattern.values() if len(files) > 1]
    if len(series) > 1:
        raise _two_cubes(series[0][0], series[1][0])
    return series[0] if series else pictures


def _by_bare_numbers(files: list[Path]) -> tuple[list[Path], Array | None]:
    """A number in the names is the wavelength if it looks like one, and does not just count."""
    numbers = [re.findall(units.NUMBER, file.stem) for file in files]
    if len(set(map(len, numbers))) > 1:
        return files, None
    likely = [
        column
        for column in np.array(numbers, float).T
        if _CAMERA_NM[0] <= column.min() < column.max() <= _CAMERA_NM[1]
        and len(set(column)) == len(files)
        and np.median(np.diff(np.sort(column))) != 1
    ]
    if len(likely) != 1:
        return files, None
    note("The numbers in the names of the band pictures were taken as wavelengths in nm.")
    return [files[number] for number in np.argsort(likely[0])], np.sort(likely[0])


def _two_cubes(one: Path, other: Path) -> InputError:
    return InputError(
        f"seems to hold more than one cube: {one.name} and {other.name}. "
        "Give each cube, and each white or dark reference, a folder of its own."
    )
