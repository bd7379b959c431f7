"""The wavelengths and pixel size that each dialect of TIFF states."""

from typing import Any
from xml.etree import ElementTree

import numpy as np

from pacore import Array, Metadata, note
from pacore_plugins.readers import units

#: What programs write for a screen or a printer when they know no size.
_STOCK_DPI = (72, 96, 100, 120, 144, 150, 200, 300, 600)
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


def stated(tiff: Any) -> Metadata:
    page = tiff.pages.first
    metadata = Metadata(pixel_mm=_resolution_mm(page, _RESOLUTION_UNITS.get(page.resolutionunit)))
    for applies, dialect in (
        (page.is_gdal, _gdal),
        (tiff.is_imagej, _imagej),
        (tiff.is_ome, _ome),
        (tiff.is_lsm, _lsm),
    ):
        if applies:
            metadata = metadata.under(dialect(tiff))
    return metadata


def _resolution_mm(page: Any, unit: str | None) -> tuple[float, float] | None:
    across, down = page.resolution
    if min(across, down) <= 0 or across == down == 1:
        return None
    pixel_mm = units.pixel_mm(1 / down, 1 / across, unit)
    is_stock = pixel_mm and np.isclose(25.4 / pixel_mm[1], _STOCK_DPI, rtol=2e-3).any()
    return None if is_stock else pixel_mm


def _gdal(tiff: Any) -> Metadata:
    page = tiff.pages.first
    items = ElementTree.fromstring(page.tags.valueof("GDAL_METADATA") or "<none/>")

    def texts(name: str) -> list[str]:
        named = [item for item in items if item.get("name", "").lower() == name]
        return [item.text or "" for item in sorted(named, key=lambda i: int(i.get("sample", -1)))]

    if listed := texts("wavelength"):
        unit = next(iter(texts("wavelength_units")), None)
        wavelengths_nm = units.wavelengths_nm(np.array(listed, float), unit)
    else:
        wavelengths_nm = units.from_names(texts("description"))
    no_data = float(page.tags.valueof("GDAL_NODATA") or "nan")
    return Metadata(wavelengths_nm=wavelengths_nm, no_data=None if np.isnan(no_data) else no_data)


def _imagej(tiff: Any) -> Metadata:
    described = tiff.imagej_metadata
    across, down = tiff.pages.first.resolution
    unit = str(described.get("unit"))
    # ImageJ turns a picture's dots per inch into a calibration; any other unit was set on purpose.
    calibrated = unit != "inch" and min(across, down) > 0
    labels = np.atleast_1d(described.get("Labels", [])).tolist()
    names = [str(label).partition("\n")[0] for label in labels]
    return Metadata(
        pixel_mm=units.pixel_mm(1 / down, 1 / across, unit) if calibrated else None,
        wavelengths_nm=units.from_names(list(dict.fromkeys(names))),  # They repeat in each frame.
    )


def _ome(tiff: Any) -> Metadata:
    pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
    if pixels is None:
        return Metadata()

    def length_nm(element: ElementTree.Element, key: str, default_unit: str) -> float:
        unit_nm = units.unit_nm(element.get(f"{key}Unit", default_unit))
        return float(element.get(key, 0)) * (unit_nm or 0)

    channels = pixels.findall("{*}Channel")
    emitted_nm: Array | None = np.array(
        [length_nm(c, "EmissionWavelength", "nm") for c in channels]
    )
    if not (channels and np.all(emitted_nm)):
        emitted_nm = units.from_names([channel.get("Name", "") for channel in channels])
    if tiff.series[0].kind != "ome":
        note("An OME-TIFF file describes planes that it does not hold. Only its own were read.")
        emitted_nm = None
    height_nm, width_nm = (length_nm(pixels, f"PhysicalSize{axis}", "um") for axis in "YX")
    return Metadata(wavelengths_nm=emitted_nm, pixel_mm=units.pixel_mm(height_nm, width_nm, "nm"))


def _lsm(tiff: Any) -> Metadata:
    described = tiff.lsm_metadata
    edges_m = np.reshape(described.get("ChannelWavelength", ()), (-1, 2))
    return Metadata(
        wavelengths_nm=1e9 * edges_m.mean(axis=1) if edges_m.size and edges_m.all() else None,
        pixel_mm=units.pixel_mm(described["VoxelSizeY"], described["VoxelSizeX"], "m"),
    )
