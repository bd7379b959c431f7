"""Writes a case's outputs to HDF5, a block at a time."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import h5py
import numpy as np

from pacore.base.errors import InputError, writing
from pacore.data import arrays
from pacore.data.axes import Data, fields_along
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames
from pacore.data.image import Image, Mask
from pacore.data.tables import Estimates, Features, Labels
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.evaluation.applying import Save
from pacore.output.datasets import Datasets
from pacore.output.folder import ResultFolder
from pacore.reading.blocks import Block

FORMAT_VERSION = 2
#: The dataset with the positions along an axis, where they are known.
_SCALES = {"wavelength": "wavelengths_nm", "z": "z_mm", "x": "x_mm", "time": "time_s"}
#: Less is written at once, since the thread would take longer to start.
_LEAST_THREADED_BYTES = 50_000


class _Step(NamedTuple):
    datasets: Datasets
    #: One for each block.
    outlines: list[Data]
    #: The group's attributes, which are written last.
    scalars: dict[str, Any]


@attrs.frozen
class CaseFile:
    _file: Any
    _plan: Plan
    #: The folder that a message names.
    _out: Path
    #: Writes one block while the next is computed.
    _writer: ThreadPoolExecutor
    _under_way: dict[str, Future[None]] = attrs.field(factory=dict, init=False)
    _steps: dict[str, _Step] = attrs.field(factory=dict, init=False)

    @classmethod
    @contextmanager
    def saving(cls, folder: ResultFolder, plan: Plan) -> Iterator[Save]:
        """Writes `cases/<id>.h5`, which is removed again if the case fails."""
        path, out = folder.staging / "cases" / f"{plan.case.id}.h5", folder.out
        with writing(out):
            path.parent.mkdir(exist_ok=True)
            # With a chunk cache, HDF5 meets a full disk while it cleans up, and crashes.
            file = h5py.File(path, "w", rdcc_nbytes=0)
            file.attrs["format_version"] = FORMAT_VERSION
        try:
            with ThreadPoolExecutor(1) as writer:
                written = cls(file, plan, out, writer)
                yield written.write
            with writing(out):
                written._finish()
                file.close()
        except BaseException:
            with suppress(Exception):
                file.close()
            path.unlink(missing_ok=True)
            raise

    def write(self, step: str, outputs: Outputs) -> None:
        """Add one block of a step's output."""
        output = outputs[step]
        with writing(self._out):
            if earlier := self._under_way.get(step):
                earlier.result()
            if output.values.nbytes < _LEAST_THREADED_BYTES:
                self._write(step, output, outputs.block)
                return
        self._under_way[step] = self._writer.submit(self._write, step, output, outputs.block)

    def _write(self, step: str, output: Data, block: Block) -> None:
        if step not in self._steps:
            self._steps[step] = self._begin(step, output)
        saved, outlines, scalars = self._steps[step]
        if isinstance(output, Labels) and scalars["classes"] != output.classes:
            raise InputError(f"step {step!r} must give the same classes for every frame.")
        if not block.z.start:
            outlines.append(_outline(output))
        first = sum(each.sizes["frame"] for each in outlines[:-1])
        if isinstance(output, Features):
            where = np.column_stack(arrays.places(output.rows))
            scalars["frames"] = first + output.rows.frames
            where += [first, block.z.start or 0, 0][: where.shape[1]]
            saved.append("values", output.values, output.axes)
            saved.append("where", where.astype(np.int32), ("row", "place"))
        elif isinstance(output, Labels | Estimates):
            self._write_table(saved, output, (first, block.z.start or 0))
        elif self._plan.blocks.in_strips:
            if "values" not in saved:
                frames, _, depth, _ = self._plan.scan.shape
                shape = (frames, *output.values.shape[1:-2], depth, output.values.shape[-1])
                saved.create("values", output.axes, shape=shape, dtype=output.values.dtype)
            saved["values"][block.frames, ..., block.z, block.x] = output.values
        else:
            saved.append("values", output.values, output.axes)

    def _write_table(
        self, saved: Datasets, table: Labels | Estimates, corner: tuple[int, int]
    ) -> None:
        columns, rows = arrays.columns_of(table), table.rows
        if rows.shape is None:
            for name, column in columns.items():
                saved.append(name, arrays.as_map(rows, *column), arrays.axes_of(table, name))
            return
        columns["inside"] = np.ones(len(rows), np.uint8), 0
        depth = self._plan.scan.shape[2] if self._plan.blocks.in_strips else None
        for name, column in columns.items():
            saved.put_map(name, arrays.axes_of(table, name), rows, column, corner, depth)

    def _begin(self, step: str, output: Data) -> _Step:
        """With what is the same for every block."""
        saved, scalars = Datasets(self._file.create_group(step)), arrays.scalars(output)
        known, in_strips = arrays.coordinates(output), self._plan.blocks.in_strips
        if "z" in known and in_strips:
            known |= {"z": self._plan.grid.z_mm, "x": self._plan.grid.x_mm}
        for axis, positions in known.items():
            scale = saved.create(_SCALES.get(axis, axis), data=_storable(positions))
            if axis in arrays.UNITS:
                scale.attrs["units"] = arrays.UNITS[axis]
        if isinstance(output, Features) and output.rows.shape:
            pixels = self._plan.scan.shape[2:] if in_strips else output.rows.shape
            scalars["pixels"] = np.array(pixels)
        return _Step(saved, [], scalars)

    def _finish(self) -> None:
        """Add what is known of each frame, and give every axis a scale, as netCDF wants."""
        for last in self._under_way.values():
            last.result()
        for saved, outlines, scalars in self._steps.values():
            whole = outlines[0].join(outlines, "frame")
            for name, values in attrs.asdict(whole, recurse=False).items():
                if isinstance(values, np.ndarray) and name not in saved:
                    scalars.pop(name, None)  # It was one number in the first block only.
                    named = fields_along(type(whole)).get(name, ())
                    others = (f"{name}_{place}" for place in range(len(named), values.ndim))
                    saved.create(name, (*named, *others), data=values)
            stated = {name: _storable(each) for name, each in scalars.items()}
            when = " ".join(Frames.of(whole).coordinates)
            saved.group.attrs.update(stated)
            saved["values"].attrs.update(stated | ({"coordinates": when} if when else {}))
            saved.attach_scales(_SCALES | {"feature": _SCALES["wavelength"]})


def _storable(value: Any) -> Any:
    return np.array(value, h5py.string_dtype()) if isinstance(value, tuple | list) else value


def _outline(output: Data) -> Data:
    """What the output says of its frames, with next to none of its values."""
    if isinstance(output, Image):
        return output.take(z=[0], x=[0])
    if isinstance(output, ChannelData):
        return attrs.evolve(output, values=output.values[..., :2].copy())
    frames = Frames.of(output)
    return Mask(values=np.ones((frames.count, 1, 1)), **frames.coordinates)
