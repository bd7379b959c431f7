"""Reads the files that mark classes or regions."""

from pathlib import Path

import attrs
import numpy as np

from pacore.base.arguments import checked
from pacore.base.errors import InputError, located
from pacore.data.case import Marks, ScanLike
from pacore.data.frames import Frames
from pacore.data.image import Image
from pacore.data.names import class_key, commonest_spellings
from pacore.data.regions import Outline, Rectangle, Regions
from pacore.data.scan import Metadata
from pacore.reading.blocks import Block
from pacore.reading.open_scan import OpenScan
from pacore.reading.opening import open_labels, open_scan
from pacore.reading.table import TABLE_SUFFIXES, read_table

_MAX_CLASSES = 255


@checked
def read_regions(path: str | Path) -> Regions:
    """The outlines or the label image in any file that `truth`, `mask` and `regions` take."""
    return read_truth(Path(path))


def read_truth(origin: Marks, on: OpenScan | None = None) -> Regions:
    """The regions of `truth`, `mask` or `regions`. `on` is the scan that they mark."""
    if isinstance(origin, Regions):
        return origin
    name = str(origin) if isinstance(origin, Path) else "the truth"
    if isinstance(origin, Path) and origin.suffix.lower() in TABLE_SUFFIXES:
        origin = _read_rectangles(origin)
    elif isinstance(origin, Path):
        given, scan = (Metadata(), None) if on is None else (on.given, on.path)
        origin = open_labels(origin, given, scan)
    if isinstance(origin, tuple):
        origin = Regions(outlines=map(Outline.of, origin))
    with located(name):
        regions = _respelled(origin) if isinstance(origin, Regions) else _from_picture(origin)
    if len(regions.classes) > _MAX_CLASSES:
        raise InputError(
            f"{name}: has {len(regions.classes)} different labels, and the limit is "
            f"{_MAX_CLASSES}. Give the regions of one class the same label."
        )
    return attrs.evolve(regions, name=name)


def _respelled(regions: Regions) -> Regions:
    """`Fat` and `fat` are one region, as they are one class in a manifest."""
    spellings = commonest_spellings([*regions.classes, *(one.label for one in regions.outlines)])
    if regions.picture is not None or len(spellings) == len(regions.classes):
        return regions
    names = {name: spellings[class_key(name)] for name in regions.classes}
    outlines = [attrs.evolve(one, label=names[one.label]) for one in regions.outlines]
    return attrs.evolve(regions, outlines=outlines, classes=dict.fromkeys(names.values()))


def _from_picture(origin: ScanLike) -> Regions:
    scan = open_scan(origin, Metadata())
    is_stack = sum(size > 1 for size in scan.values.shape) > 2
    source = OpenScan.open(scan, Metadata(axes=("frame", "z", "x") if is_stack else ("z", "x")))
    if source.type is not Image or source.shape[1] > 1:
        raise InputError(
            "a label image has one number for each pixel, but this has the shape "
            f"{scan.values.shape}. Save one plane or a stack of them, as grey or in flat colours."
        )
    image = source.read(Block(), [0])
    stored = image.values[:, 0]
    # Only where a run of equal labels starts, which is far quicker on a large image.
    flat = stored.reshape(-1)
    numbers = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))
    numbers = numbers[(numbers != 0) & ~np.isnan(numbers)]
    if len(numbers) > _MAX_CLASSES or (numbers < 0).any() or (numbers % 1 != 0).any():
        raise InputError(
            f"a label image holds up to {_MAX_CLASSES} whole numbers (0: unlabelled), "
            f"but this has {len(numbers)} from {numbers[0]:g} to {numbers[-1]:g}. Is it a picture?"
        )
    picture = np.zeros(stored.shape, np.uint8)
    for index, number in enumerate(numbers, 1):
        picture[stored == number] = index
    classes = tuple(scan.class_names.get(int(n), str(int(n))) for n in numbers)
    return Regions.of_stack(picture, Frames.of(image), classes)


def _read_rectangles(path: Path) -> tuple[Rectangle, ...]:
    label, *edges = attrs.fields_dict(Rectangle)
    boxes = []
    for row in read_table(path, required=(label, *edges)).rows:
        if not row.cells[label]:
            raise InputError(f"{row.where}: the label is empty. Name the rectangle's class.")
        boxes.append(Rectangle(label=row.cells[label], **{key: row.number(key) for key in edges}))
    return tuple(boxes)
