"""ImageJ's selections, alone or as the ROI Manager's set."""

import logging
import zipfile
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Outline, Regions
from pacore_plugins.readers import annotations, storage
from pacore_plugins.readers.annotations import CORNER_TO_CENTRE, Annotations

_AREAS = ("POLYGON", "RECT", "OVAL", "FREEHAND", "TRACED")
_QUARTER_TURN = np.linspace(0, np.pi / 2, 91)
_QUIET = logging.NullHandler()


@attrs.frozen(kw_only=True)
class ImagejRoi(Annotations):
    """Regions in an ImageJ .roi file or a .zip of them, for `truth`, `mask` and `regions`.

    Each is named as in the ROI Manager. One that is tied to a slice or frame lies in that alone.
    """

    def accepts(self, path: Path) -> bool:
        if path.suffix.lower() != ".zip":
            return path.suffix.lower() == ".roi"
        with zipfile.ZipFile(path) as archive:
            return bool(_members(archive))

    def labels(self, path: Path, given: Metadata, scan: Path | None) -> Regions:
        logging.getLogger("roifile").addHandler(_QUIET)
        with storage.parsed_by("roifile", "zipfile"):
            selections = _selections(path)
            areas = [(name, roi) for name, roi in selections if _is_area(roi)]
            annotations.leave_out_lines(path, len(selections) - len(areas), len(areas))
            planes = annotations.planes([_place(roi) for _, roi in areas])
            outlines = [
                Outline(label=name, rings=_rings(name, roi), in_mm=False, plane=plane)
                for (name, roi), plane in zip(areas, planes, strict=True)
            ]
        return annotations.nested(outlines)


def _members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Without the hidden twins that macOS adds."""
    return [
        member
        for member in archive.infolist()
        if member.filename.lower().endswith(".roi") and Path(member.filename).name[0] != "."
    ]


def _selections(path: Path) -> list[tuple[str, Any]]:
    import roifile

    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = _members(archive)
            storage.require_room((sum(member.file_size for member in members),), np.float64)
            contents = [(Path(member.filename).stem, archive.read(member)) for member in members]
    else:
        contents = [(path.stem, path.read_bytes())]
    found = [(stem, roifile.ImagejRoi.frombytes(content)) for stem, content in contents]
    return [(roi.name or stem, roi) for stem, roi in found]


def _is_area(roi: Any) -> bool:
    return roi.roitype.name in _AREAS and roi.subtype.name not in ("TEXT", "IMAGE")


def _place(roi: Any) -> tuple[int, int] | None:
    """Its slice and frame. ImageJ counts them from 1, and 0 stands for all."""
    if roi.z_position > 0 or roi.t_position > 0:
        return max(0, roi.z_position - 1), max(0, roi.t_position - 1)
    return (roi.position - 1, 0) if roi.position > 0 else None


def _rings(name: str, roi: Any) -> list[Array]:
    from roifile import ROI_OPTIONS

    if roi.options & ROI_OPTIONS.SPLINE_FIT:
        raise InputError(
            f"{name!r} is a spline, of which ImageJ saves only the knots. Choose Edit > Selection "
            "> Interpolate, and save it again."
        )
    if roi.composite or roi.roitype.name not in ("RECT", "OVAL"):
        rings = [ring for ring in roi.coordinates(multi=True) if len(ring) > 2]
    else:
        corner, size = (roi.left, roi.top), (roi.right - roi.left, roi.bottom - roi.top)
        if roi.subpixelrect:
            corner, size = (roi.xd, roi.yd), (roi.widthd, roi.heightd)
        rounding = np.inf if roi.roitype.name == "OVAL" else roi.rounded_rect_arc_size
        rings = [_rounded_box(np.array(size) / 2, rounding / 2) + corner]
    return [np.asarray(ring, float) + CORNER_TO_CENTRE for ring in rings]


def _rounded_box(half: Array, radius: float) -> Array:
    """From the origin. Its corners are quarters of an ellipse, so at its roundest it is one."""
    radii, turn = np.minimum(half, radius), _QUARTER_TURN if radius else np.zeros(1)
    arc = half - radii + radii * np.column_stack([np.cos(turn), np.sin(turn)])
    side = np.concatenate([arc, arc[::-1] * (-1, 1)])
    return np.asarray(half + np.concatenate([side, -side]))
