"""Reads the files that mark classes or regions."""

from collections.abc import Iterable
from pathlib import Path

import attrs
import numpy as np

from pacore.base.errors import InputError, located
from pacore.data.case import Marks
from pacore.data.image import Image
from pacore.data.regions import Outline, Rectangle, Regions
from pacore.data.rows import natural_order
from pacore.data.scan import Metadata
from pacore.reading.blocks import Block
from pacore.reading.manifest import commonest_spellings
from pacore.reading.open_scan import OpenScan
from pacore.reading.opening import open_labels
from pacore.reading.table import TABLE_SUFFIXES, read_table

_MAX_CLASSES = 255


def ordered_classes(names: Iterable[str]) -> tuple[str, ...]:
    """One spelling of each class, sorted so that 2 comes before 10."""
    spellings = commonest_spellings(names)
    return tuple(spellings[key] for key in sorted(spellings, key=natural_order))


def read_truth(origin: Marks) -> Regions:
    if isinstance(origin, Regions):
        return origin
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
        return Regions(name=name, outlines=map(Outline.of, origin))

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
    return Regions(name=name, classes=classes, picture=picture)


def _read_rectangles(path: Path) -> tuple[Rectangle, ...]:
    label, *edges = attrs.fields_dict(Rectangle)
    boxes = []
    for row in read_table(path, required=(label, *edges)).rows:
        if not row.cells[label]:
            raise InputError(f"{row.where}: the label is empty. Name the rectangle's class.")
        boxes.append(Rectangle(label=row.cells[label], **{key: row.number(key) for key in edges}))
    return tuple(boxes)
