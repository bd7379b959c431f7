"""HDF5 datasets with named axes, which grow along their first."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from pacore.base.checks import Array
from pacore.data.rows import Rows

Axes: TypeAlias = tuple[str, ...]

_LEAST_CHUNK_VALUES = 4096
_MAP_CHUNK_PIXELS = 32_768
#: Measured numbers hardly compress, so a chunk that is fuller than this is stored as it is.
_FULLEST_COMPRESSED = 0.75


def create(group: Any, name: str, axes: Axes, **options: Any) -> None:
    for dimension, axis in zip(group.create_dataset(name, **options).dims, axes, strict=True):
        dimension.label = axis


def append(group: Any, name: str, values: Array, axes: Axes) -> None:
    if name not in group:
        rest = values.shape[1:]
        length = _LEAST_CHUNK_VALUES // max(1, math.prod(rest))
        chunks = tuple(max(1, size) for size in (min(length, 16 * len(values) or length), *rest))
        _growing(group, name, axes, rest, dtype=values.dtype, chunks=chunks)
    dataset = group[name]
    dataset.resize((start := len(dataset)) + len(values), axis=0)
    dataset[start:] = values


def put_map(
    group: Any,
    name: str,
    axes: Axes,
    rows: Rows,
    column: tuple[Array, float],
    corner: tuple[int, int],
    depth: int | None,
) -> None:
    """Lay `values[row, ...]` out from the `corner` (frame, z), with a fill value around them.

    Chunks without rows are never written. If the rows are a strip of a map that is `depth` deep,
    the first strip gives the chunks their height.
    """
    from imagecodecs import deflate_encode  # Several times quicker than HDF5's own filter.

    assert rows.shape is not None
    (values, fill), (height, width) = column, rows.shape
    inner = values.shape[1:]
    if name not in group:
        band = height if depth else max(1, min(height, _MAP_CHUNK_PIXELS // width))
        layout = {"chunks": (1, *(1 for _ in inner), band, width), "compression": 1}
        rest = (*inner, depth or height, width)
        _growing(group, name, axes, rest, dtype=values.dtype, fillvalue=fill, **layout)
    dataset = group[name]
    dataset.resize(corner[0] + rows.frames, axis=0)
    chunk = np.empty(math.prod(dataset.chunks), dataset.dtype)
    for frame, z, own, places in _bands(rows, dataset.chunks[-2]):
        is_full = chunk.dtype.kind == "f" and own.stop - own.start > _FULLEST_COMPRESSED * len(
            chunk
        )
        chunk.fill(fill)
        for index in np.ndindex(inner):
            chunk[places] = values[own, *index]
            dataset.id.write_direct_chunk(
                (corner[0] + frame, *index, corner[1] + z, 0),
                chunk if is_full else deflate_encode(chunk.tobytes(), level=1),
                filter_mask=int(is_full),
            )


def _bands(rows: Rows, band: int) -> Iterator[tuple[int, int, slice, slice | Array]]:
    """For each `band` of lines that has rows: its frame and z, its rows, and their places in it."""
    assert rows.shape is not None
    height, width = rows.shape
    for frame in range(rows.frames):
        for z in range(0, height, band):
            first, last = ((frame * height + line) * width for line in (z, min(z + band, height)))
            if rows.pixels is None:
                yield frame, z, slice(first, last), slice(last - first)
            elif (own := slice(*np.searchsorted(rows.pixels, [first, last]))).start < own.stop:
                yield frame, z, own, rows.pixels[own] - first


def _growing(group: Any, name: str, axes: Axes, rest: tuple[int, ...], **options: Any) -> None:
    create(group, name, axes, shape=(0, *rest), maxshape=(None, *rest), **options)
