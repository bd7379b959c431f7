"""Shapes that were drawn in LabelMe."""

import base64
import io
import math
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Outline, Regions, read_text
from pacore_plugins.readers import annotations, storage
from pacore_plugins.readers.annotations import Annotations

_LINES = ("point", "points", "line", "linestrip")
#: LabelMe's names for pixels that belong to no class.
_UNMARKED = ("_background_", "__ignore__")
_FARTHEST_PIXELS = 1e6


@attrs.frozen(kw_only=True)
class LabelMe(Annotations):
    """Regions in a LabelMe .json file, for `truth`, `mask` and `regions`.

    Polygons, rectangles, circles and masks cover the same pixels as in LabelMe's own export.
    """

    def accepts(self, path: Path) -> bool:
        return path.suffix.lower() == ".json" and '"shapes"' in read_text(path)

    def labels(self, path: Path, given: Metadata, scan: Path | None) -> Regions:
        with annotations.document(path, "a LabelMe file") as document:
            size = int(document["imageHeight"]), int(document["imageWidth"])
            storage.require_room(size, np.float64)
            shapes = document["shapes"]
            areas = [shape for shape in shapes if shape.get("shape_type") not in _LINES]
            annotations.leave_out_lines(path, len(shapes) - len(areas), len(areas))
            outlines, erased = [], np.zeros(size, bool)
            for shape in reversed(areas):
                canvas, label = _drawn(shape, size), annotations.label(shape["label"])
                left, top, right, bottom = box = canvas.getbbox() or (0, 0, 0, 0)
                pixels, within = np.array(canvas.crop(box)) > 0, np.s_[top:bottom, left:right]
                if label in _UNMARKED:
                    erased[within] |= pixels
                elif rings := _traced(pixels & ~erased[within], (left, top)):
                    outlines.append(Outline(label=label, rings=rings, in_mm=False))
        return Regions(outlines=outlines[::-1], shape=size)


def _drawn(shape: Any, size: tuple[int, int]) -> Any:
    """Drawn by Pillow, as in LabelMe, where a shape includes the pixels under its edge."""
    from PIL import Image, ImageDraw

    points = [(float(x), float(z)) for x, z in shape["points"]]
    if not (np.abs(points) < _FARTHEST_PIXELS).all():
        raise InputError(f"its shape {shape['label']!r} lies far off the picture. Draw it again.")
    canvas = Image.new("L", size[::-1])
    pen, kind = ImageDraw.Draw(canvas), shape.get("shape_type") or "polygon"
    if kind in ("polygon", "oriented_rectangle"):
        pen.polygon(points, fill=1, outline=1)
    elif kind == "rectangle":
        pen.rectangle([*np.min(points, axis=0), *np.max(points, axis=0)], fill=1, outline=1)
    elif kind == "circle":
        (x, z), radius = points[0], math.dist(*points)
        pen.ellipse([x - radius, z - radius, x + radius, z + radius], fill=1, outline=1)
    elif kind == "mask":
        with storage.parsed_by("PIL"):
            patch = Image.open(io.BytesIO(base64.b64decode(shape["mask"])), formats=("PNG",))
            canvas.paste(patch.convert("L"), (int(points[0][0]), int(points[0][1])))
    else:
        raise InputError(f"has a shape of the unknown type {kind!r}. Draw it as a polygon.")
    return canvas


def _traced(pixels: Array, corner: tuple[int, int]) -> list[Array]:
    """Rings of (x, z) that enclose exactly these pixels, so that shapes can overlap."""
    from skimage.measure import find_contours

    rings = find_contours(np.pad(pixels, 1), 0.5) if pixels.any() else []
    return [ring[:-1, ::-1] + corner - 1 for ring in rings]
