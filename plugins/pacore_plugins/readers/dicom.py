"""DICOM images, above all from ultrasound scanners."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, note
from pacore_plugins.readers import colour, storage
from pacore_plugins.readers.dicom_frames import Frames, numbers

_END_OF_FRAMES = b"\xfe\xff\xdd\xe0"
#: Lossless JPEG and JPEG-LS, for which pydicom would need further packages.
_CODECS = {
    **dict.fromkeys(("1.2.840.10008.1.2.4.57", "1.2.840.10008.1.2.4.70"), "jpeg8_decode"),
    **dict.fromkeys(("1.2.840.10008.1.2.4.80", "1.2.840.10008.1.2.4.81"), "jpegls_decode"),
}


@attrs.frozen(kw_only=True)
class Dicom(Reader):
    """A DICOM image or cine loop, whatever the file is called.

    Values are rescaled, or mapped to their real-world quantity, as the file says. It also gives the
    pixel size, each frame's time and position, and a photoacoustic image's wavelengths. Ultrasound
    becomes one band of display grey, and bright is the high value. No patient details are kept.
    """

    suffixes = (".dcm", ".dicom")

    def accepts(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return super().accepts(path) or file.read(132)[128:] == b"DICM"

    def __call__(self, path: Path, given: Metadata) -> Scan:
        with _parsing():
            header, start = _header(path)
            frames = Frames(header)
            storage.require_room((header.Rows, header.Columns, 3), np.float64)
            storage.require_room((frames.count,), np.complex128)
            plain = _plain(path, frames, start)
            is_ultrasound = header.get("Modality") in ("US", "IVUS")
            # Frames must share one type, although only some of them may be rescaled.
            varying = range(frames.count if "PerFrameFunctionalGroupsSequence" in header else 1)
            is_scaled = any(
                frames.rescale(n) != (1, 0) or frames.items(n, "RealWorldValueMappingSequence")
                for n in varying
            )

            def frame(number: int) -> Array:
                with _parsing():
                    stored = (
                        plain[number : number + 1,][0] if plain else _decode(path, frames, number)
                    )
                    values = _as_shown(stored, frames, number, is_scaled)
                return colour.luma(values) if values.ndim == 3 and is_ultrasound else values

            first = frame(0)
            frames.require_one_quantity()
            wavelengths_nm, energies = frames.excitation()
            metadata = Metadata(pixel_mm=frames.pixel_mm(given), no_data=_padding(header, first))
            times_s, y_mm = frames.times_s(), frames.y_mm()
            if frames.has_margin:
                note(
                    "An ultrasound picture has a margin around its image, which may hold text and "
                    "scales. Give a mask, unless you have, to keep those out of the result."
                )

        if first.ndim == 3 and frames.count == 1 and first.dtype == np.uint8:
            grey = colour.as_grey(first, given)
            first = first if grey is None else grey
        if first.ndim == 2 and (first.dtype == np.uint8 or (is_ultrasound and not is_scaled)):
            metadata = attrs.evolve(metadata, kind="grey")
        if first.ndim == 3:  # Colours only show what was measured.
            wavelengths_nm = energies = None
        order = _by_wavelength(wavelengths_nm, frames.count)
        metadata = attrs.evolve(
            metadata,
            wavelengths_nm=None if wavelengths_nm is None else wavelengths_nm[order[0]],
            pulse_energy=None if energies is None else energies[order],
            times_s=None if times_s is None else times_s[order[:, 0]],
            y_mm=None if y_mm is None else y_mm[order[:, 0]],
        )

        def stack(chosen: Array) -> storage.Deferred:
            def get(place: int) -> Array:
                return frame(int(chosen[place])) if chosen[place] else first

            return storage.stacked(len(chosen), first.shape, first.dtype, get)

        axes: Any = ("z", "x", "wavelength")[: first.ndim]
        values: storage.Stored = first
        if order.shape[1] > 1:
            shape, axes = (order.shape[1], *first.shape), ("frame", "wavelength", *axes)
            values = storage.stacked(len(order), shape, first.dtype, lambda n: stack(order[n]))
        elif frames.count > 1:
            values, axes = stack(order[:, 0]), ("frame", *axes)
        return Scan(values=values, metadata=attrs.evolve(metadata, axes=axes))


@contextmanager
def _parsing() -> Iterator[None]:
    with storage.parsed_by("pydicom", "imagecodecs"), warnings.catch_warnings():
        # pydicom warns of every slip in a header, and real scanners make many.
        warnings.filterwarnings("ignore", category=UserWarning, module="pydicom")
        yield


def _by_wavelength(wavelengths_nm: Array | None, count: int) -> Array:
    """The number of each of the file's frames, as `[frame, wavelength]`."""
    if wavelengths_nm is None:
        return np.arange(count)[:, None]
    each = [np.flatnonzero(wavelengths_nm == nm) for nm in dict.fromkeys(wavelengths_nm)]
    if len(set(map(len, each))) > 1:
        raise InputError(
            "has more frames at some wavelengths than at others. Export whole sweeps, or a file "
            "for each wavelength."
        )
    return np.column_stack(each)


def _header(path: Path) -> tuple[Any, int | None]:
    """Everything but the pixels, once it is certain that those are all there.

    And where they start, if they are not compressed.
    """
    import pydicom
    from pydicom.pixels.utils import get_expected_length

    with path.open("rb") as file:
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        start, size = file.tell(), path.stat().st_size
        file.seek(max(start, size - 65_536))
        tail = file.read()
    sizes = [header.get(key) for key in ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated")]
    shown = header.get("PhotometricInterpretation")
    if not all(isinstance(size, int) and size for size in sizes) or not isinstance(shown, str):
        raise InputError("holds no DICOM image, or is cut off before it. Export the image again.")
    numbers(header, "NumberOfFrames")
    syntax = header.file_meta.get("TransferSyntaxUID")
    if syntax is None or syntax.is_deflated:  # The pixels cannot be reached without the rest.
        header = pydicom.dcmread(path, force=True)
        header.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    elif not syntax.is_encapsulated:
        start += 8 if syntax.is_implicit_VR else 12
        storage.require_length(size, start + get_expected_length(header), "its image")
        return header, start
    elif _END_OF_FRAMES not in tail:
        raise InputError("is cut off: its last frames are missing. Copy or export it again.")
    return header, None


def _plain(path: Path, frames: Frames, start: int | None) -> storage.Raw | None:
    """Grey pixels that need no decoding. pydicom would parse the header again for each frame."""
    header = frames.header
    bits, signed = header.BitsAllocated, header.get("PixelRepresentation")
    if (
        start is None
        or (header.SamplesPerPixel, header.get("BitsStored")) != (1, bits)
        or bits not in (8, 16)
        or signed not in (0, 1)
        or not header.file_meta.TransferSyntaxUID.is_little_endian
    ):
        return None
    shape = (frames.count, header.Rows, header.Columns)
    return storage.raw(path, shape, f"<{'ui'[signed]}{bits // 8}", start)


def _decode(path: Path, frames: Frames, number: int) -> Array:
    from pydicom.encaps import get_frame
    from pydicom.pixels.processing import convert_color_space
    from pydicom.pixels.utils import pixel_array

    header = frames.header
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
        content = get_frame(file, number, number_of_frames=frames.count)
    values: Array = getattr(imagecodecs, _CODECS[syntax])(content)
    if header.PhotometricInterpretation == "YBR_FULL":
        return convert_color_space(values, "YBR_FULL", "RGB")
    if header.PixelRepresentation:  # These codecs know no sign.
        spare_bits = 8 * values.itemsize - header.BitsStored
        return np.asarray((values << spare_bits).view(f"i{values.itemsize}") >> spare_bits)
    return values


def _as_shown(stored: Array, frames: Frames, number: int, is_scaled: bool) -> Array:
    header = frames.header
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return _through_palette(stored, header)
    if stored.ndim == 3:
        return stored
    values = frames.real_values(number, stored)
    if values is None:
        values = _modality_values(stored, header, *frames.rescale(number))
    if is_scaled or "ModalityLUTSequence" in header or "PixelPaddingRangeLimit" in header:
        values = values.astype(storage.float_type(stored.dtype), copy=False)
        ends = [*numbers(header, "PixelPaddingValue"), *numbers(header, "PixelPaddingRangeLimit")]
        if ends:
            values[(min(ends) <= stored) & (stored <= max(ends))] = np.nan
    return values


def _modality_values(stored: Array, header: Any, slope: float, intercept: float) -> Array:
    from pydicom.pixels.processing import apply_modality_lut

    if tables := header.get("ModalityLUTSequence"):
        looked_up = apply_modality_lut(stored, header).astype(np.float32)
        top: int = 2 ** tables[0].LUTDescriptor[2] - 1
        return top - looked_up if _is_inverse(header) else looked_up
    values = _mirrored(stored, header)
    if (slope, intercept) == (1, 0):
        return values
    return values * np.float32(slope) + np.float32(intercept)


def _is_inverse(header: Any) -> bool:
    shown = header.PhotometricInterpretation, header.get("PresentationLUTShape")
    return "MONOCHROME1" in shown or "INVERSE" in shown


def _mirrored(stored: Array, header: Any) -> Array:
    """With bright as the high value."""
    if not _is_inverse(header) or stored.dtype.kind not in "iu":
        return stored
    return ~stored if stored.dtype.kind == "i" else ~stored & (2**header.BitsStored - 1)


def _padding(header: Any, first: Array) -> float | None:
    """The value of pixels outside the image. Floating values have NaN there instead."""
    padding = numbers(header, "PixelPaddingValue")
    if (
        not padding.size
        or first.dtype.kind == "f"
        or not header.PhotometricInterpretation.startswith("MONO")
    ):
        return None
    return float(_mirrored(padding.astype(int).astype(first.dtype), header)[0])


def _through_palette(indices: Array, header: Any) -> Array:
    from pydicom.pixels.processing import apply_color_lut

    rgb = apply_color_lut(indices, header)[..., :3]
    # pydicom takes a whole table's words as little-endian, whatever the file's order.
    is_swapped = not header.file_meta.TransferSyntaxUID.is_little_endian
    if is_swapped and "RedPaletteColorLookupTableData" in header:
        rgb = rgb.byteswap()
    if rgb.itemsize == 2 and indices.itemsize == 1:  # Entries of 8 bits may be stored in 16.
        return np.asarray(rgb >> (header.RedPaletteColorLookupTableDescriptor[2] - 8), np.uint8)
    return rgb
