"""Numbers, lengths and wavelengths, as headers and file names spell them."""

import re
from collections.abc import Sequence

import numpy as np

from pacore import Array, InputError, note, unit_factor

NUMBER = r"\d+(?:\.\d+)?"
_IN_NM = re.compile(r"(?<!\d)(\d{3,5}(?:[.,]\d+)?)[ _-]?(?:nm|nanomet[er]{2}s?)(?![a-z])", re.I)
_LIGHT_NM = (200, 20_000)


def pixel_mm(z: float, x: float, unit: object) -> tuple[float, float] | None:
    """A pixel's height and width, if they are real lengths."""
    z_mm, x_mm = millimetres(z, unit), millimetres(x, unit)
    return (z_mm, x_mm) if z_mm and x_mm else None


def seconds(amount: float, unit: object) -> float | None:
    """A span of time, if it is a real one."""
    span_s = amount * (unit_factor(unit, "s") or 0)
    return span_s if 0 < span_s < np.inf else None


def millimetres(amount: float, unit: object) -> float | None:
    """A length, if it is a real one."""
    length_mm = amount * (unit_factor(unit, "mm") or 0)
    return float(length_mm) if 0 < length_mm < np.inf else None


def are_positions(positions_m: Array) -> bool:
    """Whether these can be `[element, xyz]` of any probe at all."""
    if positions_m.shape[1:] != (3,) or not (np.abs(positions_m) < 1e6).all():
        return False
    return len(positions_m) == 1 or bool(np.ptp(positions_m, axis=0).max() > 1e-12)


def frame_places(values: Array | None, frames: int) -> Array | None:
    """The time or position of each frame, from one for each frame or `[frame, pulse]`."""
    if values is None or not np.isfinite(values).all():
        return None
    if values.size == frames:
        return values.ravel()
    return values[:, 0] if values.ndim == 2 and len(values) == frames else None


def stage_places(values: Array | None, frames: int) -> Array | None:
    """The same for a stage. A hand-held probe has none, and its positions are all 0 or NaN."""
    places = frame_places(values, frames)
    return places if places is not None and places.any() else None


def wavelengths_nm(values: Array, unit: str | None) -> Array | None:
    """Band centres in nanometres, or none if the values only count the bands."""
    if size_nm := unit_factor(unit, "nm"):
        return np.round(values * size_nm, 9)
    unit = (unit or "").strip().lower()
    per_nm = unit_factor("1/cm" if unit == "wavenumber" else unit, "1/nm")
    if per_nm and values.min() > 0:
        return 1 / (per_nm * values)
    if unit == "index" or (
        values[0] <= 1 and (values == int(values[0]) + np.arange(len(values))).all()
    ):
        return None
    if unit not in ("", "unknown", "<unspecified>", "none"):
        raise InputError(
            f"its bands are given in {unit!r}, which is no unit of wavelength. Mend the unit, or "
            "set wavelengths_nm in [data]."
        )
    if _is_light(values * 1e3):
        note("The file's wavelengths have no unit, and were taken as micrometres.")
        return np.round(values * 1e3, 9)
    return values


def named_nm(name: str) -> float | None:
    """The one wavelength in a name such as `cube_450nm`."""
    found = _IN_NM.findall(name)
    return float(found[0].replace(",", ".")) if len(found) == 1 else None


def from_names(names: Sequence[str]) -> Array | None:
    """The wavelengths of bands that are all called like `450 nm`, or all like `450`."""
    if names and all(re.fullmatch(NUMBER, name.strip()) for name in names):
        values = np.array([float(name) for name in names])
        return values if _is_light(values) else None
    found = [named_nm(name) for name in names]
    return (
        np.array(found) if found and None not in found and len(set(found)) == len(found) else None
    )


def _is_light(values_nm: Array) -> bool:
    return bool(((_LIGHT_NM[0] <= values_nm) & (values_nm <= _LIGHT_NM[1])).all())
