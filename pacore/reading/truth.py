"""The class of each pixel: from a label image or from rectangles."""

from collections.abc import Iterable
from pathlib import Path

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.data.case import Rectangle, ScanLike
from pacore.data.grid import Grid
from pacore.data.image import Image
from pacore.data.rows import natural_order
from pacore.data.scan import Metadata
from pacore.reading.blocks import Block
from pacore.reading.manifest import commonest_spellings
from pacore.reading.open_scan import OpenScan
from pacore.reading.opening import open_labels
from pacore.reading.table import TABLE_SUFFIXES, read_table

_MAX_CLASSES = 255


@attrs.frozen(kw_only=True, eq=False)
class PixelTruth:
    """A label image, or rectangles that can be drawn on any grid."""

    name: str
    classes: tuple[str, ...]
    #: `[z, x]`: 0 for unlabelled, k for the k-th class.
    picture: Array | None = None
    rectangles: tuple[Rectangle, ...] = ()

    def draw(self, block: Block, whole: tuple[int, int], grid: Grid | None) -> Array:
        """`[z, x]` for one block of an image of the shape `whole`. `grid` is the block's."""
        if self.picture is not None:
            if self.picture.shape != whole:
                raise InputError(
                    f"{self.name}: the label image has the shape {self.picture.shape} (z, x), but "
                    f"the image has {whole}. Save the labels on the image's own pixels."
                )
            return self.picture[block.z, block.x]
        if grid is None:
            raise InputError(f"{self.name}: rectangles are in mm, so set pixel_mm in [data].")
        picture = np.zeros(grid.shape, np.uint8)
        for box in self.rectangles:
            inside = np.ix_(
                _within(grid.z_mm, box.z0_mm, box.z1_mm), _within(grid.x_mm, box.x0_mm, box.x1_mm)
            )
            if block.z == slice(None) and picture[inside].size == 0:
                note(
                    f"{self.name}: a rectangle of {box.label!r} holds no pixel. The image spans "
                    f"x = {grid.x_mm[0]:g} to {grid.x_mm[-1]:g} and z = {grid.z_mm[0]:g} to "
                    f"{grid.z_mm[-1]:g} mm; check it, or [grid]."
                )
            picture[inside] = self.classes.index(box.label) + 1
        return picture


def _within(centres_mm: Array, *ends_mm: float) -> Array:
    return (centres_mm >= min(ends_mm) - 1e-9) & (centres_mm <= max(ends_mm) + 1e-9)


def ordered_classes(names: Iterable[str]) -> tuple[str, ...]:
    """One spelling of each class, sorted so that 2 comes before 10."""
    spellings = commonest_spellings(names)
    return tuple(spellings[key] for key in sorted(spellings, key=natural_order))


def read_truth(origin: ScanLike | tuple[Rectangle, ...]) -> PixelTruth:
    name = str(origin) if isinstance(origin, Path) else "the truth"
    if isinstance(origin, Path) and origin.suffix.lower() in TABLE_SUFFIXES:
        origin = _read_rectangles(origin)
    if isinstance(origin, tuple):
        classes = tuple(dict.fromkeys(box.label for box in origin))
        if len(classes) > _MAX_CLASSES:
            raise InputError(
                f"{name}: has {len(classes)} different labels, and the limit is {_MAX_CLASSES}. "
                "Give the rectangles of one class the same label."
            )
        return PixelTruth(name=name, classes=classes, rectangles=origin)

    with located(name):
        source = OpenScan.open(open_labels(origin), Metadata(axes=("z", "x")))
    if source.type is not Image or source.shape[:2] != (1, 1):
        raise InputError(
            f"{name}: a label image has one number for each pixel, but this has the shape "
            f"{source.scan.values.shape}. Save one plane, as grey or in flat colours."
        )
    stored = source.read(Block(), [0]).values[0, 0]
    # Only where a run of equal labels starts, which is far quicker on a large image.
    flat = stored.reshape(-1)
    numbers = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))
    numbers = numbers[(numbers != 0) & ~np.isnan(numbers)]
    if len(numbers) > _MAX_CLASSES or (numbers < 0).any() or (numbers % 1 != 0).any():
        raise InputError(
            f"{name}: a label image holds up to {_MAX_CLASSES} whole numbers (0: unlabelled), "
            f"but this has {len(numbers)} from {numbers[0]:g} to {numbers[-1]:g}. Is it a picture?"
        )
    picture = np.zeros(stored.shape, np.uint8)
    for index, number in enumerate(numbers, 1):
        picture[stored == number] = index
    classes = tuple(source.scan.class_names.get(int(n), str(int(n))) for n in numbers)
    return PixelTruth(name=name, classes=classes, picture=picture)


def _read_rectangles(path: Path) -> tuple[Rectangle, ...]:
    label, *edges = attrs.fields_dict(Rectangle)
    boxes = []
    for row in read_table(path, required=(label, *edges)).rows:
        if not row.cells[label]:
            raise InputError(f"{row.where}: the label is empty. Name the rectangle's class.")
        boxes.append(Rectangle(label=row.cells[label], **{key: row.number(key) for key in edges}))
    return tuple(boxes)
