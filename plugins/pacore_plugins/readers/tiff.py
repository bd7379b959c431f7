"""TIFF stacks, with their OME, ImageJ, GDAL and Zeiss LSM dialects."""

import math
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, Metadata, Reader, Scan, note
from pacore_plugins.readers import colour, storage, tiff_metadata, tiff_storage

_RGB, _PALETTE, _YCBCR = 2, 3, 6


@attrs.frozen(kw_only=True)
class Tiff(Reader):
    """A TIFF image or stack, also OME-TIFF, ImageJ, GeoTIFF and Zeiss LSM.

    Channels or samples are bands, and so are pages that the file does not explain; set `axes` if
    they are frames. Wavelengths and the pixel size are taken where the file states them. One band
    of 8 bits is taken as display grey: set `kind` if it holds linear values.
    """

    suffixes = (".tif", ".tiff", ".lsm", ".btf", ".tf8")

    def __call__(self, path: Path, given: Metadata) -> Scan:
        with tiff_storage.opened(path) as tiff:
            values, letters = tiff_storage.stored(path, tiff)
            metadata = tiff_metadata.stated(tiff)
            # Microscopes say what each axis is. ImageJ calls the pages of any stack slices.
            from_microscope = tiff.series[0].kind in ("ome", "lsm", "mmstack")
            known = metadata.under(given)
            if known.wavelengths_nm is None and not from_microscope:
                values, letters = _as_shown(values, letters, tiff.pages.first)
        axes: Any = given.axes
        if axes is None or len(axes) != len(letters):
            axes = _axes(letters, values.shape, known, "" if from_microscope else "QIZ")
        if axes is not None and axes.count("frame") > 1:
            values, axes = _frames_in_a_row(values, axes)
        sizes = dict(zip(axes or (), values.shape, strict=False))
        is_picture = "z" in sizes and sizes.get("wavelength", 1) == 1 and not from_microscope
        kind: Any = "grey" if is_picture and values.dtype == np.uint8 else None
        return Scan(values=values, metadata=attrs.evolve(metadata, axes=axes, kind=kind))


def _as_shown(values: storage.Stored, letters: str, page: Any) -> tuple[storage.Stored, str]:
    """Undo the ways in which a grey picture of 8 bits is saved in colour."""
    if values.dtype != np.uint8 or math.prod(values.shape) > tiff_storage.WHOLE_BYTES:
        return values, letters
    if page.photometric == _PALETTE and not page.is_imagej:  # ImageJ's palettes are only for show.
        grey = colour.through_palette(values[()], (page.colormap.T >> 8).astype(np.uint8))
        return values if grey is None else grey, letters
    if page.photometric in (_RGB, _YCBCR) and letters.endswith("S") and values.shape[-1] in (3, 4):
        pixels = values[()]
        if (pixels[..., 3:] == 255).all():  # Else the fourth is a band, whatever the file calls it.
            grey = colour.as_grey(pixels)
            return (pixels[..., :3], letters) if grey is None else (grey, letters[:-1])
    return values, letters


def _axes(letters: str, shape: storage.Shape, known: Metadata, unexplained: str) -> Any:
    """A name for each axis, or none if the user's keys say that this is no stack of pictures."""
    if known.sampling_rate_hz is not None and known.axes is None:
        return None
    long = [axis for axis, letter in enumerate(letters) if letter not in "YX" and shape[axis] > 1]
    bands = [axis for kind in "ECS" + unexplained for axis in long if letters[axis] == kind]
    if known.wavelengths_nm is not None:
        count = np.size(known.wavelengths_nm)
        fitting = [axis for axis in bands + long if shape[axis] == count]
        if "Q" in letters and count > 1 and not fitting:  # A bare array, in any order.
            return None
        bands = fitting if fitting or count == 1 else bands
    elif bands and letters[bands[0]] in unexplained:
        note(
            f"The {shape[bands[0]]} pages of a TIFF file were read as bands. If they are frames, "
            'set axes = ["frame", "z", "x"] in [data].'
        )
    names = {"Y": "z", "X": "x"}
    return tuple(
        "wavelength" if [axis] == bands[:1] else names.get(letter, "frame")
        for axis, letter in enumerate(letters)
    )


def _frames_in_a_row(values: storage.Stored, axes: tuple[str, ...]) -> tuple[storage.Stored, Any]:
    """Make one axis of frames out of several, such as time and focus."""
    counts = [size for size, axis in zip(values.shape, axes, strict=True) if axis == "frame"]
    rest = {axis: size for size, axis in zip(values.shape, axes, strict=True) if axis != "frame"}
    shape = tuple(rest.values())

    def frame(number: int) -> storage.Deferred:
        def read(index: storage.Index) -> Array:
            places = iter(slice(place, place + 1) for place in np.unravel_index(number, counts))
            parts = iter(index)
            whole = tuple(next(places if axis == "frame" else parts) for axis in axes)
            return values[whole].reshape(storage.shape_of(shape, index))

        return storage.Deferred(shape, values.dtype, read)

    return storage.stacked(math.prod(counts), shape, values.dtype, frame), ("frame", *rest)
