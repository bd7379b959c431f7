"""DICOM images, above all from ultrasound scanners."""

import warnings
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, note
from pacore_plugins.readers import colour, storage, units

_END_OF_FRAMES = b"\xfe\xff\xdd\xe0"
_CENTIMETRES = 3
#: Lossless JPEG and JPEG-LS, for which pydicom would need further packages.
_CODECS = {
    **dict.fromkeys(("1.2.840.10008.1.2.4.57", "1.2.840.10008.1.2.4.70"), "jpeg8_decode"),
    **dict.fromkeys(("1.2.840.10008.1.2.4.80", "1.2.840.10008.1.2.4.81"), "jpegls_decode"),
}


@attrs.frozen(kw_only=True)
class Dicom(Reader):
    """A DICOM image or cine loop, whatever the file is called.

    The pixel size comes from the pixel spacing or the ultrasound regions. Ultrasound becomes one
    band of display grey, and bright is always the high value. No patient details are kept.
    """

    suffixes = (".dcm", ".dicom")

    def accepts(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return super().accepts(path) or file.read(132)[128:] == b"DICM"

    def __call__(self, path: Path, given: Metadata) -> Scan:
        # pydicom warns of every slip in a header, and real scanners make many.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            header = _header(path)
        frames, pixel_mm = int(header.get("NumberOfFrames") or 1), _pixel_mm(header)
        is_ultrasound = header.get("Modality") in ("US", "IVUS")
        in_colour = (
            header.SamplesPerPixel == 3 or header.PhotometricInterpretation == "PALETTE COLOR"
        )
        shape = (header.Rows, header.Columns)
        storage.require_room((*shape, 3), np.float64)

        def frame(number: int) -> Array:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                values = _as_shown(_decode(path, header, number), header)
            return colour.luma(values) if in_colour and is_ultrasound else values

        first = frame(0)
        is_still_picture = first.ndim == 3 and frames == 1 and first.dtype == np.uint8
        if is_still_picture and (grey := colour.as_grey(first)) is not None:
            first = grey
        axes: Any = ("z", "x", "wavelength")[: first.ndim]
        is_grey = first.ndim == 2 and (is_ultrasound or first.dtype == np.uint8)
        metadata = Metadata(axes=axes, pixel_mm=pixel_mm, kind="grey" if is_grey else None)
        if frames == 1:
            return Scan(values=first, metadata=metadata)
        return Scan(
            values=storage.stacked(frames, first.shape, first.dtype, frame),
            metadata=attrs.evolve(metadata, axes=("frame", *axes)),
        )


def _header(path: Path) -> Any:
    """Everything but the pixels, once it is certain that those are all there."""
    import pydicom
    from pydicom.pixels.utils import get_expected_length

    with path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        start, size = file.tell(), path.stat().st_size
        file.seek(max(start, size - 65_536))
        tail = file.read()
    if "Rows" not in header or "PhotometricInterpretation" not in header:
        raise InputError("holds no DICOM image, or is cut off before it. Export the image again.")
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax is None or syntax.is_deflated:  # The pixels cannot be reached without the rest.
        header = pydicom.dcmread(path, force=True)
        header.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    elif not syntax.is_encapsulated:
        needed = start + (8 if syntax.is_implicit_VR else 12) + get_expected_length(header)
        storage.require_length(size, needed, "its image")
    elif _END_OF_FRAMES not in tail:
        raise InputError("is cut off: its last frames are missing. Copy or export it again.")
    return header


def _decode(path: Path, header: Any, number: int) -> Array:
    from pydicom.encaps import get_frame
    from pydicom.pixels.processing import convert_color_space
    from pydicom.pixels.utils import pixel_array

    syntax = header.file_meta.TransferSyntaxUID
    if syntax not in _CODECS:
        try:
            return pixel_array(header if "PixelData" in header else path, index=number)
        except (NotImplementedError, RuntimeError):
            raise InputError(
                f"its pixels, stored as {syntax.name}, cannot be decoded. Export it uncompressed."
            ) from None
    import imagecodecs
    import pydicom

    with path.open("rb") as file:
        pydicom.dcmread(file, stop_before_pixels=True, force=True)
        file.seek(12, 1)
        frames = int(header.get("NumberOfFrames") or 1)
        content = get_frame(file, number, number_of_frames=frames)
    values: Array = getattr(imagecodecs, _CODECS[syntax])(content)
    if header.PhotometricInterpretation == "YBR_FULL":
        return convert_color_space(values, "YBR_FULL", "RGB")
    if header.PixelRepresentation:  # These codecs know no sign.
        spare_bits = 8 * values.itemsize - header.BitsStored
        return np.asarray((values << spare_bits).view(f"i{values.itemsize}") >> spare_bits)
    return values


def _as_shown(values: Array, header: Any) -> Array:
    from pydicom.pixels.processing import apply_color_lut

    if header.PhotometricInterpretation == "PALETTE COLOR":
        rgb = apply_color_lut(values, header)[..., :3]
        return (rgb >> 8).astype(np.uint8) if rgb.itemsize == 2 and values.itemsize == 1 else rgb
    if header.PhotometricInterpretation == "MONOCHROME1":
        values = ~values if header.PixelRepresentation else 2**header.BitsStored - 1 - values
    slope, intercept = header.get("RescaleSlope") or 1, header.get("RescaleIntercept") or 0
    if (slope, intercept) == (1, 0):
        return values
    return values * np.float32(slope) + np.float32(intercept)


def _pixel_mm(header: Any) -> tuple[float, float] | None:
    shared = header.get("SharedFunctionalGroupsSequence") or ()
    measures = [one for group in shared for one in group.get("PixelMeasuresSequence") or ()]
    for place, key in (
        *((one, "PixelSpacing") for one in (header, *measures)),
        (header, "ImagerPixelSpacing"),
    ):
        if np.size(spacing := place.get(key)) == 2 and (
            size_mm := units.pixel_mm(spacing[0], spacing[1], "mm")
        ):
            return size_mm
    sizes_mm = [
        units.pixel_mm(abs(region.PhysicalDeltaY), abs(region.PhysicalDeltaX), "cm")
        for region in header.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection")
        == region.get("PhysicalUnitsYDirection")
        == _CENTIMETRES
    ]
    sizes = [size_mm for size_mm in sizes_mm if size_mm]
    if sizes and not np.allclose(sizes, sizes[0], rtol=0.01):
        note("The regions of an ultrasound image differ in pixel size. Set pixel_mm in [data].")
        return None
    return next(iter(sizes), None)
