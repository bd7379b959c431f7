"""ImageJ's selections, alone or as the ROI Manager's set."""

import logging
import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Outline, Regions
from pacore_plugins.readers import annotations, storage
from pacore_plugins.readers.annotations import CORNER_TO_CENTRE, Annotations

_AREAS = ("POLYGON", "RECT", "OVAL", "FREEHAND", "TRACED")
_QUARTER_TURN = np.linspace(0, np.pi / 2, 361)
_ALONG_A_CURVE = np.linspace(0, 1, 65)[1:, None]
#: The commands of Java's paths, with the number of points that follow each.
_MOVE, _POINTS = 0, {0: 1, 1: 1, 2: 2, 3: 3, 4: 0}
#: Of a pixel whose centre lies on an edge, ImageJ's outlines hold the one on their right side.
_TO_CENTRES = np.array([CORNER_TO_CENTRE + 1e-6, CORNER_TO_CENTRE])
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
        with storage.parsed_by("roifile", "zipfile", "scipy"), np.errstate(all="ignore"):
            selections = _selections(path)
            areas = [(name, roi) for name, roi in selections if _is_area(roi)]
            annotations.leave_out_lines(path, len(selections) - len(areas), len(areas))
            planes = annotations.planes([_place(roi) for _, roi in areas])
            outlines = [
                Outline(label=name, rings=_rings(roi), in_mm=False, plane=plane)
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


def _rings(roi: Any) -> list[Array]:
    from roifile import ROI_OPTIONS

    if roi.multi_coordinates is not None:
        rings = _path(roi.multi_coordinates)
    elif roi.roitype.name in ("RECT", "OVAL"):  # ImageJ measures within their whole bounds.
        half = np.array([roi.right - roi.left, roi.bottom - roi.top]) / 2
        rounding = np.inf if roi.roitype.name == "OVAL" else roi.rounded_rect_arc_size
        rings = [_rounded_box(half, rounding / 2) + np.array([roi.left, roi.top])]
    elif roi.options & ROI_OPTIONS.SPLINE_FIT:
        rings = [_spline(roi.coordinates())]
    else:
        rings = [roi.coordinates()]
    return [ring + _TO_CENTRES for ring in rings if len(ring) > 2]


def _path(numbers: Array) -> list[Array]:
    """The rings of a joined selection. roifile refuses those with curved edges."""
    rings, place = list[list[Array]](), 0
    while place < len(numbers):
        command, end = numbers[place], place + 1 + 2 * _POINTS.get(numbers[place], len(numbers))
        if end > len(numbers) or not (rings or command == _MOVE):
            raise InputError("holds a selection whose outline is damaged. Save it again.")
        points, place = numbers[place + 1 : end].reshape(-1, 2).astype(float), end
        if command == _MOVE:
            rings.append([points])
        elif len(points):
            rings[-1].append(_bezier([rings[-1][-1][-1], *points]) if points[1:].size else points)
    return [np.concatenate(ring) for ring in rings]


def _bezier(points: list[Array]) -> Array:
    while len(points) > 1:
        points = [a + _ALONG_A_CURVE * (b - a) for a, b in pairwise(points)]
    return points[0]


def _spline(knots: Array) -> Array:
    """ImageJ saves only the knots, and spaces them by the square root of their distances."""
    from scipy.interpolate import CubicSpline

    closed = np.vstack([knots, knots[:1]], dtype=float)
    steps = np.sqrt(np.linalg.norm(np.diff(closed, axis=0), axis=1)).clip(1e-3)
    places = np.append(0, steps.cumsum())
    curve = CubicSpline(places, closed, bc_type="periodic")
    return np.asarray(curve((places[:-1] + _ALONG_A_CURVE * steps).T.ravel()))


def _rounded_box(half: Array, radius: float) -> Array:
    """From the origin. Its corners are quarters of an ellipse, so at its roundest it is one."""
    radii, turn = np.minimum(half, radius), _QUARTER_TURN if radius else np.zeros(1)
    arc = half - radii + radii * np.column_stack([np.cos(turn), np.sin(turn)])
    side = np.concatenate([arc, arc[::-1] * (-1, 1)])
    return np.asarray(half + np.concatenate([side, -side]))
