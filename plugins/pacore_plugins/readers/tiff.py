"""TIFF stacks, with their OME, ImageJ, GDAL and Zeiss LSM dialects."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Metadata, Reader, Scan, note
from pacore_plugins.readers import masks, storage, tiff_metadata, tiff_storage, tiff_values


@attrs.frozen(kw_only=True)
class Tiff(Reader):
    """A TIFF image or stack, also OME-TIFF, ImageJ, GeoTIFF and Zeiss LSM.

    Channels or samples are bands, and so are pages that the file does not explain; set `axes` if
    they are frames. Wavelengths, the pixel size, times and slice positions are taken where the file
    states them, and its calibration is applied. Bright is always the high value. One band of 8 bits
    is taken as display grey: set `kind` if it holds linear values.
    """

    suffixes = (".tif", ".tiff", ".lsm", ".btf", ".tf8")

    def __call__(self, path: Path, given: Metadata) -> Scan:
        with tiff_storage.opened(path) as tiff:
            numbers = tiff_storage.chosen(tiff, given.variable)
            series = tiff.series[numbers[0]]
            page = series.keyframe
            values, letters = tiff_storage.stored(path, tiff, numbers)
            metadata = tiff_metadata.stated(tiff, series, given)
            known, stored_type = metadata.under(given), values.dtype
            # Microscopes say what each axis is. ImageJ calls the pages of any stack slices.
            from_microscope = series.kind in ("ome", "lsm", "mmstack")
            values = tiff_values.upright(values, letters, page)
            values, letters = tiff_values.as_shown(values, letters, tiff, page, known)
            shown, shown_letters = tiff_values.in_rgb(values, letters, page)
            colours = shown.shape
            if not from_microscope:
                shown, shown_letters = tiff_values.without_colour(shown, shown_letters, page, known)
            # Planes that stay as they are keep their order, which is the one that `axes` names.
            if page.photometric != tiff_values.RGB or shown.shape != colours:
                values, letters = shown, shown_letters
        if values.dtype != stored_type:  # Calibration has put NaN in its place.
            metadata = attrs.evolve(metadata, no_data=None)
        is_explained = from_microscope or metadata.slice_mm or metadata.frame_rate_hz
        axes: Any = given.axes
        if axes is None or len(axes) != len(letters):
            axes = _axes(
                letters,
                values.shape,
                known,
                "QI" * (not from_microscope) + "Z" * (not is_explained),
            )
        metadata = _with_frames(metadata, letters, values.shape, axes or ())
        if axes is not None and axes.count("frame") > 1:
            values, axes = storage.frames_in_a_row(values, axes)
        sizes = dict(zip(axes or (), values.shape, strict=False))
        is_picture = "z" in sizes and sizes.get("wavelength", 1) == 1 and not from_microscope
        kind: Any = "grey" if is_picture and values.dtype == np.uint8 else None
        if (exposure_ms := metadata.exposure_ms) is not None and np.size(exposure_ms) != sizes.get(
            "wavelength", 1
        ):
            metadata = attrs.evolve(metadata, exposure_ms=None)
        return Scan(values=values, metadata=attrs.evolve(metadata, axes=axes, kind=kind))

    def labels(self, path: Path, given: Metadata, scan: Path | None) -> Scan:
        """The image as a label image: the numbers that it stores, however they are shown."""
        with tiff_storage.opened(path) as tiff:
            numbers = tiff_storage.chosen(tiff, None)
            page = tiff.series[numbers[0]].keyframe
            values, letters = tiff_storage.stored(path, tiff, numbers)
            values = tiff_values.upright(values, letters, page)
            values, letters = tiff_values.in_rgb(values, letters, page)
            is_picture = letters == "YX" or (letters == "YXS" and values.shape[2] <= 4)
            if not is_picture or page.photometric == tiff_values.PALETTE:
                return Scan(values=values)
            return masks.painted(values[()], lossy=tiff_values.is_lossy(page))


def _with_frames(
    metadata: Metadata, letters: str, shape: storage.Shape, axes: tuple[str, ...]
) -> Metadata:
    """Each frame's time and position, from the steps along the file's own axes."""
    if not (metadata.frame_rate_hz or metadata.slice_mm or metadata.times_s is not None):
        return metadata
    frames = {letters[n]: n for n, axis in enumerate(axes) if axis == "frame" and shape[n] > 1}
    places = dict(zip(frames, np.indices([shape[n] for n in frames.values()]), strict=True))
    # A plain ImageJ stack has only slices, even if they follow each other in time.
    clock = "Z" if "T" not in letters and metadata.frame_rate_hz and not metadata.slice_mm else "T"
    times_s = y_mm = None
    stamps_s = metadata.times_s
    if clock in places and stamps_s is not None and len(stamps_s) == shape[frames[clock]]:
        times_s = stamps_s[places[clock].ravel()]
    elif clock in places and metadata.frame_rate_hz:
        times_s = places[clock].ravel() / metadata.frame_rate_hz
    if "Z" in places and metadata.slice_mm:
        y_mm = places["Z"].ravel() * metadata.slice_mm
    return attrs.evolve(metadata, times_s=times_s, y_mm=y_mm, frame_rate_hz=None, slice_mm=None)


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
