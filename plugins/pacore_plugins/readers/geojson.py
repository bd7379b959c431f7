"""Polygons in GeoJSON: QuPath's in pixels, and pacore's own in millimetres."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import InputError, Metadata, Outline, Regions
from pacore_plugins.readers import annotations, units
from pacore_plugins.readers.annotations import CORNER_TO_CENTRE, Annotations

_UNIT, _PIXELS = "unit", "pixel"
_LINES = ("Point", "MultiPoint", "LineString", "MultiLineString")


@attrs.frozen(kw_only=True)
class GeoJson(Annotations):
    """Regions as GeoJSON polygons, for `truth`, `mask` and `regions`.

    Coordinates count pixels from the image's top left corner, as QuPath's do, unless the file says
    `"unit": "mm"`, as pacore's own do. A region is named by its classification, or else its name.
    """

    generic = True

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() in (".geojson", ".json")

    def labels(self, path: Path, given: Metadata, scan: Path | None) -> Regions:
        with annotations.document(path, "GeoJSON") as document:
            shapes = list(_shapes(document, {}))
            areas = [(shape, known) for shape, known in shapes if shape["type"] not in _LINES]
            annotations.leave_out_lines(path, len(shapes) - len(areas), len(areas))
            outlines = [
                _outline(rings, known, plane)
                for (shape, known), plane in zip(areas, _planes(areas), strict=True)
                for rings in _polygons(shape)
            ]
        is_ours = all(_UNIT in known for _, known in areas)
        return Regions(outlines=outlines) if is_ours else annotations.nested(outlines)

    def write(self, path: str | Path, regions: Regions) -> None:
        """Save outlines, as in `pacore.create("geojson").write(path, regions)`."""
        write_geojson(path, regions)


def _shapes(member: Any, known: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each geometry, with the properties of what it lies in."""
    if isinstance(member, list):
        for each in member:
            yield from _shapes(each, known)
    elif member:  # The root of QuPath's hierarchy has an empty geometry.
        own = member.get("properties") or {}
        yield from _shapes(own.get("childObjects"), known)
        known = known | {_UNIT: member[_UNIT]} if _UNIT in member else known
        known = known | own
        within = {"FeatureCollection": "features", "Feature": "geometry"}
        if key := (within | {"GeometryCollection": "geometries"}).get(member["type"]):
            yield from _shapes(member[key], known)
        else:
            yield member, known


def _polygons(shape: Any) -> Any:
    if shape["type"] not in ("Polygon", "MultiPolygon"):
        raise InputError(f"has a shape of the unknown type {shape['type']!r}. Export it again.")
    polygons = [shape["coordinates"]] if shape["type"] == "Polygon" else shape["coordinates"]
    return filter(None, polygons)


def _planes(areas: list[tuple[Any, dict[str, Any]]]) -> list[int | None]:
    """QuPath states a shape's plane unless that is the first."""
    if not any("plane" in shape for shape, _ in areas):
        return [known.get("plane") for _, known in areas]
    stated = (shape.get("plane", {}) for shape, _ in areas)
    return annotations.planes([(int(one.get("z", 0)), int(one.get("t", 0))) for one in stated])


def _outline(rings: Any, known: dict[str, Any], plane: int | None) -> Outline:
    unit = known.get(_UNIT, _PIXELS)
    size_mm = units.millimetres(1, unit)
    if size_mm is None and unit not in (_PIXELS, "pixels", "px"):
        raise InputError(f'its unit is {unit!r}. Give the corners in "mm" or in "{_PIXELS}".')
    corners = [np.array(ring, float)[:, :2] for ring in rings]
    corners = [ring[:-1] if (ring[0] == ring[-1]).all() else ring for ring in corners]
    return Outline(
        label=_label(known),
        rings=[ring * size_mm if size_mm else ring + CORNER_TO_CENTRE for ring in corners],
        in_mm=size_mm is not None,
        plane=None if plane is None else int(plane),
        y_mm=None if known.get("y_mm") is None else float(known["y_mm"]),
    )


def _label(known: dict[str, Any]) -> str:
    kind = known.get("classification") or {}
    if isinstance(kind, dict):
        kind = kind.get("name") or ": ".join(kind.get("names", ()))
    return annotations.label(kind, known.get("name"), known.get("label"))


def write_geojson(path: str | Path, regions: Regions) -> None:
    """Save outlines as polygons of (x, z). Each says whether it is in millimetres or in pixels."""
    if regions.picture is not None:
        raise InputError("GeoJSON holds outlines, and these regions are a label image.")
    collection = {"type": "FeatureCollection", "features": list(map(_feature, regions.outlines))}
    Path(path).write_text(json.dumps(collection, ensure_ascii=False), "utf-8")


def _feature(outline: Outline) -> dict[str, Any]:
    shift = 0 if outline.in_mm else -CORNER_TO_CENTRE
    properties: dict[str, Any] = {"name": outline.label, _UNIT: "mm" if outline.in_mm else _PIXELS}
    if outline.plane is not None:
        properties["plane"] = int(outline.plane)
    if outline.y_mm is not None:
        properties["y_mm"] = float(outline.y_mm)
    rings = [(np.vstack([ring, ring[:1]]) + shift).tolist() for ring in outline.rings]
    geometry = {"type": "Polygon", "coordinates": rings}
    return {"type": "Feature", "properties": properties, "geometry": geometry}
