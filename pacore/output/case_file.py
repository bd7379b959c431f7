"""Writes a case's outputs to HDF5, a block at a time."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
import h5py
import numpy as np

from pacore.base.errors import InputError, writing
from pacore.data import arrays
from pacore.data.axes import Data, fields_along
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames
from pacore.data.image import Image, Mask
from pacore.data.rows import Estimates, Features, Labels
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.evaluation.applying import Save
from pacore.output.datasets import append, create, put_map
from pacore.output.folder import ResultFolder
from pacore.reading.blocks import Block

FORMAT_VERSION = 2
_SCALE_NAMES = {"wavelength": "wavelengths_nm", "z": "z_mm", "x": "x_mm", "time": "time_s"}


@attrs.frozen
class CaseFile:
    _file: Any
    _plan: Plan
    #: The folder that a message names.
    _out: Path
    #: Writes one block while the next is computed.
    _writer: ThreadPoolExecutor
    _under_way: dict[str, Future[None]] = attrs.field(factory=dict, init=False)
    #: For each step, an outline of each block.
    _outlines: dict[str, list[Data]] = attrs.field(factory=dict, init=False)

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
        if earlier := self._under_way.get(step):
            with writing(self._out):
                earlier.result()
        self._under_way[step] = self._writer.submit(self._write, step, output, outputs.block)

    def _write(self, step: str, output: Data, block: Block) -> None:
        group = self._file.require_group(step)
        if step not in self._outlines:
            self._describe(group, output)
        elif isinstance(output, Labels) and tuple(group.attrs["classes"]) != output.classes:
            raise InputError(f"step {step!r} must give the same classes for every frame.")
        outlines = self._outlines.setdefault(step, [])
        if not block.z.start:
            outlines.append(_outline(output))
        first = sum(each.sizes["frame"] for each in outlines[:-1])
        if isinstance(output, Features):
            where = np.column_stack(arrays.places(output.rows))
            group.attrs["frames"] = first + output.rows.frames
            where += [first, block.z.start or 0, 0][: where.shape[1]]
            append(group, "values", output.values, output.axes)
            append(group, "where", where.astype(np.int32), ("row", "place"))
        elif isinstance(output, Labels | Estimates):
            self._write_table(group, output, (first, block.z.start or 0))
        elif self._plan.blocks.in_strips:
            if "values" not in group:
                frames, _, depth, _ = self._plan.scan.shape
                shape = (frames, *output.values.shape[1:-2], depth, output.values.shape[-1])
                create(group, "values", output.axes, shape=shape, dtype=output.values.dtype)
            group["values"][block.frames, ..., block.z, block.x] = output.values
        else:
            append(group, "values", output.values, output.axes)

    def _write_table(self, group: Any, table: Labels | Estimates, corner: tuple[int, int]) -> None:
        columns, rows = arrays.columns_of(table), table.rows
        if rows.shape is None:
            for name, column in columns.items():
                append(group, name, arrays.as_map(rows, *column), arrays.axes_of(table, name))
            return
        columns["inside"] = np.ones(len(rows), np.uint8), 0
        depth = self._plan.scan.shape[2] if self._plan.blocks.in_strips else None
        for name, column in columns.items():
            put_map(group, name, arrays.axes_of(table, name), rows, column, corner, depth)

    def _describe(self, group: Any, output: Data) -> None:
        """What is the same for every block."""
        known, in_strips = arrays.coordinates(output), self._plan.blocks.in_strips
        if "z" in known and in_strips:
            known |= {"z": self._plan.grid.z_mm, "x": self._plan.grid.x_mm}
        for axis, positions in known.items():
            scale = group.create_dataset(_scale_name(axis), data=_storable(positions))
            scale.attrs.update({"units": arrays.UNITS[axis]} if axis in arrays.UNITS else {})
        if isinstance(output, Features) and output.rows.shape:
            group.attrs["pixels"] = self._plan.scan.shape[2:] if in_strips else output.rows.shape
        group.attrs.update({key: _storable(each) for key, each in arrays.scalars(output).items()})

    def _finish(self) -> None:
        """Add what is known of each frame, and give every axis a scale, as netCDF wants."""
        for last in self._under_way.values():
            last.result()
        for step, outlines in self._outlines.items():
            group, whole = self._file[step], outlines[0].join(outlines, "frame")
            for name, values in attrs.asdict(whole, recurse=False).items():
                if isinstance(values, np.ndarray) and name not in group:
                    group.attrs.pop(name, None)  # It was one number in the first block only.
                    named = fields_along(type(whole)).get(name, ())
                    others = (f"{name}_{place}" for place in range(len(named), values.ndim))
                    create(group, name, (*named, *others), data=values)
            when = " ".join(Frames.of(whole).coordinates)
            group["values"].attrs.update({**group.attrs, **({"coordinates": when} if when else {})})
            for dataset in list(group.values()):
                for dimension in dataset.dims:
                    if dimension.label:
                        dimension.attach_scale(_scale(group, dimension.label, dataset))
            for name in group.keys() & {*_SCALE_NAMES.values()}:
                group[name].make_scale(name)


def _scale_name(axis: str) -> str:
    return _SCALE_NAMES.get(axis, axis)


def _scale(group: Any, axis: str, dataset: Any) -> Any:
    """The positions along an axis of the dataset, or else their numbers."""
    is_spectrum = axis == "feature" and "wavelengths_nm" in group
    name = _scale_name("wavelength" if is_spectrum else axis)
    if name not in group and (name := axis) not in group:
        group[name] = np.arange(dataset.shape[[each.label for each in dataset.dims].index(axis)])
    group[name].make_scale(name)
    return group[name]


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
