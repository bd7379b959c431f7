"""A file's typed data, for use from Python: whole, or a part at a time."""

from functools import cached_property
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore.base.arguments import check_methods, checked
from pacore.base.checks import Array
from pacore.base.errors import InputError, located
from pacore.data.axes import Part, as_index
from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.data.regions import Regions
from pacore.data.shown import Shown
from pacore.reading.blocks import Block
from pacore.reading.keys import metadata_from
from pacore.reading.open_scan import OpenScan
from pacore.reading.opening import reading
from pacore.reading.truth import read_truth

_MAP_ABOVE_BYTES = 64_000_000


@attrs.frozen(eq=False)
class LazyData(Shown):
    """Data that stay in their file until a part of them is taken."""

    _source: OpenScan
    _bands: list[int]

    @cached_property
    def header(self) -> ChannelData | Image:
        """All that is known of the data, with zeros in place of the values."""
        whole = self._source.header
        shape = (len(whole.values), len(self._bands), *whole.values.shape[2:])
        zeros = np.broadcast_to(np.zeros((), whole.values.dtype), shape)
        return whole.around(zeros, wavelength=self._bands)

    def take(
        self,
        *,
        frame: int | slice = slice(None),
        wavelength: Part = slice(None),
        z: int | slice = slice(None),
        x: int | slice = slice(None),
    ) -> Any:
        """Read a part, as in `take(frame=3)`. A saved mask or table is taken by frames alone."""
        asked = {"frame": frame, "wavelength": wavelength, "z": z, "x": x}
        parts: dict[str, Any] = {axis: as_index(part) for axis, part in asked.items()}
        for axis, part in parts.items():
            size = self.header.sizes.get(axis)
            if size is None and asked[axis] != slice(None):
                raise InputError(f"{self._source.name}: has no axis {axis!r} to take from.")
            if size is not None and not _is_within(part, size):
                raise InputError(f"{axis} is {asked[axis]}, expected 0 to {size - 1}.")
        block = Block(frames=parts["frame"], z=parts["z"], x=parts["x"])
        if typed := self._source.scan.typed:
            with reading(self._source.name):
                return typed(block.frames)
        return self._source.read(block, np.asarray(self._bands)[parts["wavelength"]].tolist())

    def read_regions(self, path: str | Path) -> Regions:
        """As `pacore.read_regions`, with a label map laid on this scan as a run would lay it."""
        return read_truth(Path(path), self._source)

    def _whole(self) -> Any:
        source = self._source
        is_large = source.header.values.nbytes > _MAP_ABOVE_BYTES
        if source.scan.typed or not (is_large or len(self._bands) < source.shape[1]):
            return self.take()
        # A few bands are picked more quickly from a map, which touches nothing else.
        data = source.read(Block(), self._bands, mapped=True)
        is_kept = is_large or not isinstance(data.values, np.memmap)
        return data if is_kept else attrs.evolve(data, values=np.array(data.values))

    def _facts(self) -> dict[str, str | None]:
        return {"File": Path(self._source.name).name} | self.header._facts()


check_methods(LazyData, "take", "read_regions")


def _is_within(part: slice | Array, size: int) -> bool:
    try:
        return len(np.arange(size)[part]) > 0
    except IndexError:
        return False


@checked
def read_lazily(path: str | Path, **keys: Any) -> LazyData:
    """Open a file as `read` does, and leave its values on disk."""
    with located(path):
        given = metadata_from(keys)
    source = OpenScan.open(Path(path), given)
    source.check()
    return LazyData(source, source.selected_bands(given))


@checked
def read(path: str | Path, **keys: Any) -> Any:
    """A file's `ChannelData` or `Image`, or a saved step. The keywords are the keys of `[data]`.

    A large array is memory-mapped where its format allows.
    """
    return read_lazily(path, **keys)._whole()
