"""The wavelengths, pixel size, times and slices that each dialect of TIFF states."""

from typing import Any
from xml.etree import ElementTree

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, note, unit_factor
from pacore_plugins.readers import units

#: What programs write for a screen or a printer when they know no size.
_STOCK_DPI = (72, 96, 100, 120, 144, 150, 200, 300, 600)
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


def stated(tiff: Any, series: Any, given: Metadata) -> Metadata:
    """`frame_rate_hz` is that along the file's time, and `slice_mm` the step along its focus."""
    page = series.keyframe
    metadata = Metadata(pixel_mm=_resolution_mm(page, _RESOLUTION_UNITS.get(page.resolutionunit)))
    if "GDAL_METADATA" in page.tags or "GDAL_NODATA" in page.tags:
        metadata = metadata.under(_gdal(page, given))
    if tiff.is_imagej:
        metadata = metadata.under(_imagej(tiff))
    if tiff.is_ome:
        metadata = metadata.under(_ome(tiff, series))
    if tiff.is_lsm:
        metadata = metadata.under(_lsm(tiff))
    if page.tags.valueof("Orientation") in (5, 6, 7, 8) and isinstance(metadata.pixel_mm, tuple):
        return attrs.evolve(metadata, pixel_mm=metadata.pixel_mm[::-1])
    return metadata


def number(text: object, name: str) -> float:
    try:
        return float(str(text))
    except ValueError:
        raise InputError(f"its {name} is {text!r}, expected a number. Export it again.") from None


def _xml(text: object, what: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(str(text))
    except ElementTree.ParseError as error:
        raise InputError(f"its {what} is damaged ({error}). Export it again.") from None


def _rate_hz(interval: float, unit: object) -> float | None:
    interval_s = units.seconds(interval, unit)
    return interval_s and 1 / interval_s


def _resolution_mm(page: Any, unit: str | None) -> tuple[float, float] | None:
    across, down = page.resolution
    if min(across, down) <= 0 or across == down == 1:
        return None
    pixel_mm = units.pixel_mm(1 / down, 1 / across, unit)
    is_stock = pixel_mm and np.isclose(25.4 / pixel_mm[1], _STOCK_DPI, rtol=2e-3).any()
    return None if is_stock else pixel_mm


def gdal_items(page: Any, name: str) -> dict[int, str]:
    """The text of the items of that name, in the order of their bands. The whole image's is -1."""
    items = _xml(page.tags.valueof("GDAL_METADATA") or "<none/>", "GDAL metadata")
    named = [item for item in items if item.get("name", "").lower() == name]
    bands = np.nan_to_num([number(item.get("sample", -1), "band number") for item in named])
    return dict(sorted((int(n), item.text or "") for n, item in zip(bands, named, strict=True)))


def _gdal(page: Any, given: Metadata) -> Metadata:
    wavelengths_nm = None
    if not (listed := gdal_items(page, "wavelength")):
        wavelengths_nm = units.from_names(list(gdal_items(page, "description").values()))
    elif given.wavelengths_nm is None:
        unit = next(iter(gdal_items(page, "wavelength_units").values()), None)
        places = np.array([number(text, "wavelength") for text in listed.values()])
        wavelengths_nm = units.wavelengths_nm(places, unit)
    no_data = number(page.tags.valueof("GDAL_NODATA") or "nan", "no-data value")
    return Metadata(wavelengths_nm=wavelengths_nm, no_data=None if np.isnan(no_data) else no_data)


def _imagej(tiff: Any) -> Metadata:
    described = tiff.imagej_metadata
    across, down = tiff.pages.first.resolution
    unit = _imagej_unit(described, "unit", "")
    pixel_mm = None
    # ImageJ turns a picture's dots per inch into a calibration; any other unit was set on purpose.
    if unit != "inch" and min(across, down) > 0:
        z_mm = units.millimetres(1 / down, _imagej_unit(described, "yunit", unit))
        x_mm = units.millimetres(1 / across, unit)
        pixel_mm = (z_mm, x_mm) if z_mm and x_mm else None
    labels = np.atleast_1d(described.get("Labels", [])).tolist()
    names = [str(label).partition("\n")[0] for label in labels]
    spacing, interval = (number(described.get(key, 0), key) for key in ("spacing", "finterval"))
    return Metadata(
        pixel_mm=pixel_mm,
        wavelengths_nm=units.from_names(list(dict.fromkeys(names))),  # They repeat in each frame.
        slice_mm=units.millimetres(abs(spacing), _imagej_unit(described, "zunit", unit))
        if pixel_mm
        else None,
        frame_rate_hz=_rate_hz(interval, _imagej_unit(described, "tunit", "s")),
    )


def _imagej_unit(described: dict[str, Any], key: str, default: str) -> str:
    return str(described.get(key, default)).replace("\\u00B5", "µ")  # It writes only ASCII.


def _ome(tiff: Any, series: Any) -> Metadata:
    images = _xml(tiff.ome_metadata, "OME description").findall(".//{*}Pixels")
    if not images:
        return Metadata()
    pixels = images[tiff.series.index(series) if len(images) == len(tiff.series) else 0]

    def amount(element: ElementTree.Element, key: str, default_unit: str) -> tuple[float, str]:
        return number(element.get(key, 0), key), element.get(f"{key}Unit", default_unit)

    channels = pixels.findall("{*}Channel")
    emitted = [amount(channel, "EmissionWavelength", "nm") for channel in channels]
    emitted_nm: Array | None = np.array([n * (unit_factor(unit, "nm") or 0) for n, unit in emitted])
    if not (channels and np.all(emitted_nm)):
        emitted_nm = units.from_names([channel.get("Name", "") for channel in channels])
    if series.kind != "ome":
        note("An OME-TIFF file describes planes that it does not hold. Only its own were read.")
        emitted_nm = None
    slice_mm, z_mm, x_mm = (
        units.millimetres(*amount(pixels, f"PhysicalSize{axis}", "um")) for axis in "ZYX"
    )
    planes = pixels.findall("{*}Plane") if series.kind == "ome" else []
    exposures_s = {
        (number(plane.get("TheC", 0), "TheC"), units.seconds(*amount(plane, "ExposureTime", "s")))
        for plane in planes
    }
    is_exposed = channels and len(exposures_s) == len(channels) and all(s for _, s in exposures_s)
    moments = {
        number(plane.get("TheT", 0), "TheT"): amount(plane, "DeltaT", "s")
        for plane in planes
        if "DeltaT" in plane.attrib and plane.get("TheC") == plane.get("TheZ") == "0"
    }
    times_s = [n * (units.seconds(1, unit) or np.nan) for _, (n, unit) in sorted(moments.items())]
    return Metadata(
        wavelengths_nm=emitted_nm,
        pixel_mm=(z_mm, x_mm) if z_mm and x_mm else None,
        slice_mm=slice_mm,
        exposure_ms=1e3 * np.array(sorted(exposures_s))[:, 1] if is_exposed else None,
        frame_rate_hz=_rate_hz(*amount(pixels, "TimeIncrement", "s")),
        times_s=np.array(times_s) if len(times_s) > 1 else None,
    )


def _lsm(tiff: Any) -> Metadata:
    described = tiff.lsm_metadata
    edges_m = np.reshape(described.get("ChannelWavelength", ()), (-1, 2))
    return Metadata(
        wavelengths_nm=1e9 * edges_m.mean(axis=1) if edges_m.size and edges_m.all() else None,
        pixel_mm=units.pixel_mm(described["VoxelSizeY"], described["VoxelSizeX"], "m"),
        slice_mm=units.millimetres(described["VoxelSizeZ"], "m"),
        frame_rate_hz=_rate_hz(described.get("TimeIntervall", 0), "s"),
    )
