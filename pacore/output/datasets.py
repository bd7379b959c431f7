"""HDF5 datasets with named axes, which grow along their first."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import attrs
import h5py
import numpy as np

from pacore.base.checks import Array
from pacore.data.rows import Rows

Axes: TypeAlias = tuple[str, ...]

_LEAST_CHUNK_VALUES = 4096
_MAP_CHUNK_PIXELS = 32_768
#: Measured numbers hardly compress, so a chunk that is fuller than this is stored as it is.
_FULLEST_COMPRESSED = 0.75
_NO_FILTERS = 0b11


@attrs.frozen
class Datasets:
    """Those of one group. They stay open, since HDF5 is slow to find one or to tell its axes."""

    group: Any
    _open: dict[str, Any] = attrs.field(factory=dict, init=False)
    _axes: dict[str, Axes] = attrs.field(factory=dict, init=False)

    def __contains__(self, name: str) -> bool:
        return name in self._open

    def __getitem__(self, name: str) -> Any:
        return self._open[name]

    def create(self, name: str, axes: Axes = (), **options: Any) -> Any:
        """One without `axes` can serve as a scale."""
        dataset = self._open[name] = self.group.create_dataset(name, **options)
        if axes:
            self._axes[name] = axes
            dataset.attrs.create("DIMENSION_LABELS", axes, dtype=h5py.string_dtype("ascii"))
        return dataset

    def append(self, name: str, values: Array, axes: Axes) -> None:
        if name in self:
            self[name].resize((start := len(self[name])) + len(values), axis=0)
            self[name][start:] = values
            return
        rest = values.shape[1:]
        length = _LEAST_CHUNK_VALUES // max(1, math.prod(rest))
        chunks = tuple(max(1, size) for size in (min(length, 16 * len(values) or length), *rest))
        self.create(name, axes, data=values, maxshape=(None, *rest), chunks=chunks)

    def put_map(
        self,
        name: str,
        axes: Axes,
        rows: Rows,
        column: tuple[Array, float],
        corner: tuple[int, int],
        depth: int | None,
    ) -> None:
        """Lay `values[row, ...]` out from the `corner` (frame, z), with a fill value around them.

        Chunks without answers are never written. If the rows are a strip of a map that is `depth`
        deep, the first strip gives the chunks their height.
        """
        assert rows.shape is not None
        (values, fill), (height, width) = column, rows.shape
        inner, frames = values.shape[1:], corner[0] + rows.frames
        if name in self:
            self[name].resize(frames, axis=0)
        else:
            band = height if depth else max(1, min(height, _MAP_CHUNK_PIXELS // width))
            rest, chunks = (*inner, depth or height, width), (1, *(1 for _ in inner), band, width)
            layout = {"shape": (frames, *rest), "maxshape": (None, *rest), "chunks": chunks}
            filters = {"shuffle": True, "compression": 1}
            self.create(name, axes, dtype=values.dtype, fillvalue=fill, **layout, **filters)
        dataset = self[name]
        chunk = np.empty(math.prod(dataset.chunks), dataset.dtype)
        is_float = chunk.dtype.kind == "f"
        for frame, z, own, places in _bands(rows, dataset.chunks[-2]):
            is_full = is_float and own.stop - own.start > _FULLEST_COMPRESSED * len(chunk)
            chunk.fill(fill)
            for index in np.ndindex(inner):
                chunk[places] = values[own, *index]
                if not (is_float and np.isnan(chunk).all()):
                    dataset.id.write_direct_chunk(
                        (corner[0] + frame, *index, corner[1] + z, 0),
                        chunk if is_full else _compressed(chunk),
                        filter_mask=_NO_FILTERS * is_full,
                    )

    def attach_scales(self, scales: Mapping[str, str]) -> None:
        """Give each axis the dataset that `scales` names, or its namesake, or else its indices."""
        attached = []
        for name, axes in self._axes.items():
            for place, axis in enumerate(axes):
                if (scale := scales.get(axis, axis)) not in self and (scale := axis) not in self:
                    self.create(axis, data=np.arange(self[name].shape[place]))
                attached.append((self[name].id, scale, place))
        wanted = {*scales.values(), *(scale for _, scale, _ in attached)}
        for scale in filter(wanted.__contains__, self._open):
            h5py.h5ds.set_scale(self[scale].id, scale.encode())
        for dataset, scale, place in attached:
            h5py.h5ds.attach_scale(dataset, self[scale].id, place)


def _compressed(chunk: Array) -> Any:
    """What HDF5's shuffle and deflate filters make of it, in a fraction of their time."""
    from imagecodecs import deflate_encode

    return deflate_encode(chunk.view(np.uint8).reshape(len(chunk), -1).T.tobytes(), level=1)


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
