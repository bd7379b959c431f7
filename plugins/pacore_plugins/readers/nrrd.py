"""NRRD volumes, and 3D Slicer's segmentations. pynrrd parses the header."""

import io
import re
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError
from pacore_plugins.readers import compressed, storage, units
from pacore_plugins.readers.volume import SPACE, Volume, VolumeReader, beside, in_space

#: Every other kind of axis, such as a vector or a colour, is taken as bands.
_IN_SPACE, _IN_TIME = ("domain", "space", "???", "none"), ("time", "list")


@attrs.frozen(kw_only=True)
class Nrrd(VolumeReader):
    """A NRRD image, volume or label map, also with a detached header.

    Its axes of space are x, z and the slices, unless `axes` names them otherwise. The voxels' size
    and place come from the file, and so do the names of 3D Slicer's segments.
    """

    suffixes = (".nrrd", ".nhdr")

    def volume(self, path: Path) -> Volume:
        import nrrd

        with storage.parsed_by("nrrd"), path.open("rb") as file:
            header = dict(nrrd.read_header(file))
            start = file.tell()
        if missing := [key for key in ("sizes", "type", "encoding") if key not in header]:
            raise InputError(
                f"its header has no {missing[0]}, and may be cut off. Export it again."
            )
        name = header.pop("data file", header.pop("datafile", None))
        data, start = (path, start) if name is None else (beside(path, name), 0)
        shape = tuple(map(int, header["sizes"]))
        values = storage.reversed_axes(_values(data, start, header, shape[::-1]))
        axes = _axes(header, len(shape))
        if header.get("kinds", [""])[0] == "complex" and shape[0] == 2:
            values = storage.as_complex(*(storage.taken(values, 0, np.r_[n]) for n in (0, 1)))
        steps_mm, origin_mm, unit = _place_mm(header, axes)
        return Volume(
            values=values,
            axes=axes,
            steps_mm=steps_mm,
            origin_mm=origin_mm,
            has_unit=unit is not None,
            step_s=_step_s(header, axes),
            class_names=_segments(header),
            files=() if name is None else (data,),
        )


def _values(path: Path, start: int, header: dict[str, Any], shape: storage.Shape) -> storage.Stored:
    import nrrd

    one = {"type": header["type"], "encoding": "raw", "dimension": 1, "sizes": np.array([1])}
    order = header.get("endian", "little" if header["encoding"].lower()[:1] in "at" else None)
    with storage.parsed_by("nrrd"):  # pynrrd names a type only by reading a value of it.
        one |= {"endian": order} if order else {}
        dtype = nrrd.read_data(one, io.BytesIO(bytes(8))).dtype
    if dtype.kind not in "iuf":
        raise InputError(f"holds values of type {header['type']}. Export them as plain numbers.")
    if not any(header.get(key) for key in ("byte skip", "byteskip", "line skip", "lineskip")):
        if header["encoding"] == "raw":
            return storage.raw(path, shape, dtype, start)
        if header["encoding"] in ("gzip", "gz"):
            return compressed.gzipped(path, shape, dtype, start=start)
    storage.require_room(shape, dtype)
    with storage.parsed_by("nrrd"), path.open("rb") as file:
        file.seek(start)
        return np.asarray(nrrd.read_data(header, file, index_order="C"))


def _for_each(header: dict[str, Any], key: str, count: int, default: Any) -> list[Any]:
    stated = list(header.get(key, [default] * count))
    if len(stated) != count:
        raise InputError(f"its {key} do not fit its {count} axes. Export it again.")
    return stated


def _axes(header: dict[str, Any], count: int) -> tuple[str, ...]:
    """An axis that has no direction is none of space, whatever its kind."""
    kinds = [kind.lower() for kind in _for_each(header, "kinds", count, "domain")]
    space, names = iter(SPACE), []
    for kind, step in zip(kinds, _for_each(header, "space directions", count, 1), strict=True):
        if kind in _IN_SPACE and step is not None and not np.isnan(step).all():
            names.append(next(space, "frame"))
        else:
            names.append("frame" if kind in _IN_TIME else "wavelength")
    return tuple(names)


def _place_mm(header: dict[str, Any], axes: tuple[str, ...]) -> tuple[Array, Array, str | None]:
    """The steps, the origin, and the unit that the header names."""
    space = [place for place, axis in enumerate(axes) if axis in SPACE]
    if "space directions" in header:
        steps = np.array([header["space directions"][place] for place in space], float, ndmin=2)
        stated = header.get("space units", [])[:3]
    else:
        sizes = np.nan_to_num(_for_each(header, "spacings", len(axes), 1.0), nan=1)
        steps = np.diag(sizes[space])
        stated = [_for_each(header, "units", len(axes), "")[place] for place in space]
    stated = [one for one in stated if one not in ("", "pixel")]  # ImageJ's, when it has no scale.
    unit = next(iter(stated), None)
    size_mm = 1 if unit is None else units.millimetres(1, unit)
    if size_mm is None or len(set(stated)) > 1:
        raise InputError(f"its axes are measured in {', '.join(stated)}. Export it in mm.")
    name = header.get("space", "").lower()
    sides = [word[:1] for word in name.split("-")] if "-" in name else list(name)
    signs = np.where([sides[:2] == ["r", "a"], sides[1:2] == ["a"], False], -size_mm, size_mm)
    origin = np.nan_to_num(header.get("space origin", np.zeros(3)))
    return in_space(steps) * signs, in_space(origin) * signs, unit


def _step_s(header: dict[str, Any], axes: tuple[str, ...]) -> float | None:
    if "frame" not in axes:
        return None
    step, unit = (
        _for_each(header, key, len(axes), default)[axes.index("frame")]
        for key, default in (("spacings", np.nan), ("units", ""))
    )
    return units.seconds(float(step), unit)


def _segments(header: dict[str, Any]) -> dict[int, str]:
    numbers = {
        match[1]: value
        for key, value in header.items()
        if (match := re.fullmatch(r"(Segment\d+)_LabelValue", key)) and value.isdecimal()
    }
    return {int(number): header.get(f"{key}_Name", number) for key, number in numbers.items()}
