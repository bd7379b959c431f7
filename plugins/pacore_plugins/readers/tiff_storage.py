"""The pixels of a TIFF file: read in place, decoded whole, or decoded a few strips at a time.

tifffile does the parsing and the decoding. It reads whole pages only, unless it maps the file or
goes through Zarr, and it passes a cut-off stack for a shorter one. Both gaps are filled here.
"""

import logging
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from pacore import Array, InputError, thread_count
from pacore_plugins.readers import choice, storage

#: A compressed stack above this size is never held in memory whole.
WHOLE_BYTES = 256_000_000
_QUIET = logging.NullHandler()


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    import tifffile

    # tifffile logs damage and goes on. What matters is checked here, and is an error.
    logging.getLogger("tifffile").addHandler(_QUIET)
    with (
        storage.parsed_by("tifffile", "imagecodecs"),
        tifffile.TiffFile(path, _multifile=False) as tiff,
    ):
        yield tiff


def stored(path: Path, tiff: Any, numbers: list[int]) -> tuple[storage.Stored, str]:
    """The image that these series make up, and tifffile's letter for each of its axes."""
    parts = [tiff.series[number] for number in numbers]
    first = parts[0]
    if first.dtype is None or first.keyframe.dtype is None or not first.size:
        raise InputError("holds no pixels of a known type. Export it again.")
    shape, letters = tuple(first.shape), first.axes
    if len(parts) > 1:
        shape, letters = (len(parts), *shape), "I" + letters
    elif first.dataoffset is not None and first.transform is None:
        dtype = first.dtype.newbyteorder(tiff.byteorder)
        return storage.raw(path, shape, dtype, first.dataoffset), letters
    pages = [page for part in parts for page in part]
    if any(page is None for page in pages):
        raise InputError(
            "lacks some of its planes, or keeps them in other files, which are not read. "
            "Export the image as one file."
        )
    # All the values of a tag have one type.
    if not all(
        isinstance(n, int) for p in pages for n in (*p.dataoffsets[:1], *p.databytecounts[:1])
    ):
        raise InputError("is damaged: it does not say where its pixels lie. Export it again.")
    end = max(max(map(add, page.dataoffsets, page.databytecounts), default=0) for page in pages)
    storage.require_length(tiff.filehandle.size, end, f"its {storage.describe(shape)} image")

    page_shape = tuple(first.keyframe.shape)
    stack = shape[: len(shape) - len(page_shape)]
    is_large = math.prod(shape) * first.dtype.itemsize > WHOLE_BYTES
    if is_large and (*stack, *page_shape) == shape and math.prod(stack) == len(pages):
        return _by_strips(path, numbers, shape, first.dtype, stack), letters

    def decode() -> Array:
        values = np.empty(shape, first.dtype)
        with opened(path) as again:
            for number, out in zip(numbers, values.reshape(-1, *first.shape), strict=True):
                again.series[number].asarray(out=out, maxworkers=thread_count())
        return values

    return storage.decoded(shape, first.dtype, decode), letters


def _require_all_pages(tiff: Any) -> None:
    """Each page points to the next, and the last of a whole file points to none."""
    count = len(tiff.pages)
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    ends = (
        len(pointer) == tiff.tiff.offsetsize
        and not struct.unpack(tiff.tiff.offsetformat, pointer)[0]
    )
    # ImageJ describes only the first page of a very large stack.
    lost = (
        count
        and tiff.is_imagej
        and tiff.series[0].kind == "generic"
        and tiff.imagej_metadata.get("images", 1) > count
    )
    if not (count and ends) or lost:
        raise InputError(
            f"is cut off: page {count + 1} and any after it are missing. Copy it again."
        )


def chosen(tiff: Any, variable: str | None) -> list[int]:
    """The series that make up the image: pages that were saved one by one are one stack.

    Of several images, `variable` names one: `image1`, `image2` and so on.
    """
    _require_all_pages(tiff)
    images: dict[object, list[int]] = {}
    has_full_size = any(not one.keyframe.is_reduced for one in tiff.series)
    for number, one in enumerate(tiff.series):
        if not (has_full_size and one.keyframe.is_reduced):
            images.setdefault(number if tiff.is_ome else (one.shape, one.dtype), []).append(number)
    if len(images) < 2:
        return next(iter(images.values()), [0])
    named = {f"image{place}": numbers for place, numbers in enumerate(images.values(), 1)}
    shapes = {
        name: (len(numbers),) * (len(numbers) > 1) + tuple(tiff.series[numbers[0]].shape)
        for name, numbers in named.items()
    }
    return named[choice.array(shapes, variable)]


def _by_strips(
    path: Path, series: list[int], shape: storage.Shape, dtype: np.dtype[Any], stack: storage.Shape
) -> storage.Deferred:
    def read(index: storage.Index) -> Array:
        values = np.empty(storage.shape_of(shape, index), dtype)
        numbers = np.arange(math.prod(stack)).reshape(stack)[index[: len(stack)]]
        with opened(path) as tiff:
            pages = [page for number in series for page in tiff.series[number]]
            for place, number in np.ndenumerate(numbers):
                values[place] = _part_of_page(path, pages[number], index[len(stack) :])
        return values

    return storage.Deferred(shape, dtype, read)


def _part_of_page(path: Path, page: Any, index: storage.Index) -> Array:
    key = page.keyframe
    if key.is_final:
        dtype = key.dtype.newbyteorder(page.parent.byteorder)
        return storage.raw(path, key.shape, dtype, page.dataoffsets[0])[index]
    axis = key.axes.index("Y")
    rows = range(key.imagelength)[index[axis]]
    top, bottom = min(rows, default=0), max(rows, default=-1) + 1
    planes, depth, _, width, samples = key.shaped
    storage.require_room((planes, depth, bottom - top, width, samples), key.dtype)
    slab = np.zeros((planes, depth, bottom - top, width, samples), key.dtype)
    file = page.parent.filehandle
    for number, (offset, length) in enumerate(
        zip(page.dataoffsets, page.databytecounts, strict=True)
    ):
        _, (plane, level, row, column, _), (_, height, _, _) = key.decode(None, number)
        if length and row < bottom and row + height > top:
            file.seek(offset)
            strip = key.decode(file.read(length), number, jpegtables=key.jpegtables)[0]
            strip = strip[: depth - level, max(0, top - row) : bottom - row, : width - column]
            corner = (level, max(0, row - top), column, 0)
            slab[plane][tuple(map(slice, corner, np.add(corner, strip.shape)))] = strip
    slab = slab.reshape(*key.shape[:axis], bottom - top, *key.shape[axis + 1 :])
    return slab[(*index[:axis], slice(None, None, rows.step), *index[axis + 1 :])]
