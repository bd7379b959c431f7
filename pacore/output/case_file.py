"""Writes a case's outputs to HDF5, a block at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
import h5py
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError, writing
from pacore.data.channels import ChannelData
from pacore.data.image import Image, Mask
from pacore.data.rows import Estimates, Features, Labels
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.evaluation.applying import Save
from pacore.output.folder import ResultFolder
from pacore.reading.blocks import Block

FORMAT_VERSION = 1


@attrs.frozen
class CaseFile:
    _file: Any
    _plan: Plan
    #: The folder that a message names.
    _out: Path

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
            yield cls(file, plan, out).write
            with writing(out):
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
            self._write(step, output, outputs.block)

    def _write(self, step: str, output: Any, block: Block) -> None:
        is_new = step not in self._file
        group = self._file.require_group(step)
        if isinstance(output, Features):
            self._append_features(group, output, block)
        else:
            for name, values in _by_frame(output).items():
                self._place(group, name, values, block)
        if is_new:
            self._describe(group, output)
        elif isinstance(output, Labels) and tuple(group.attrs["classes"]) != output.classes:
            raise InputError(f"step {step!r} must give the same classes for every frame.")

    def _place(self, group: Any, name: str, values: Array, block: Block) -> None:
        frames, _, depth, _ = self._plan.scan.shape
        if self._plan.blocks.in_strips:
            if name not in group:
                shape = (frames, *values.shape[1:-2], depth, values.shape[-1])
                group.create_dataset(name, shape, values.dtype)
            group[name][block.frames, ..., block.z, block.x] = values
        elif len(range(frames)[block.frames]) == frames:
            group.create_dataset(name, data=values)
        else:  # A step may give any number of frames for a block.
            _append(group, name, values)

    def _append_features(self, group: Any, features: Features, block: Block) -> None:
        """`where` holds each row's frame, with its z and x if it is a pixel."""
        rows = features.rows
        flat = np.arange(len(rows)) if rows.pixels is None else rows.pixels
        where = np.column_stack(np.unravel_index(flat, (rows.frames, *(rows.shape or ()))))
        first = int(group.attrs.get("frames", 0))
        if not (block.z.start or 0):
            group.attrs["frames"] = first + rows.frames
        else:
            first -= rows.frames
        where += [first, block.z.start or 0, 0][: where.shape[1]]
        for name, values in (("values", features.values), ("where", where.astype(np.int32))):
            _append(group, name, values)

    def _describe(self, group: Any, output: Any) -> None:
        values = group["values"]
        for name in (
            "classes",
            "names",
            "kind",
            "sampling_rate_hz",
            "sound_speed_m_s",
            "start_time_s",
        ):
            if (known := getattr(output, name, None)) is not None:
                text = np.array(known, h5py.string_dtype()) if isinstance(known, tuple) else known
                group.attrs[name] = values.attrs[name] = text
        if isinstance(output, ChannelData):
            group["element_positions_mm"] = output.element_positions_mm
        scales = {"wavelengths_nm": (1, getattr(output, "wavelengths_nm", None))}
        grid = getattr(getattr(output, "rows", output), "grid", None)
        if grid is not None and values.ndim > 2:
            grid = self._plan.grid if self._plan.blocks.in_strips else grid
            scales |= {"z_mm": (values.ndim - 2, grid.z_mm), "x_mm": (values.ndim - 1, grid.x_mm)}
        for name, (axis, centres) in scales.items():
            if centres is not None:
                group[name] = centres
                group[name].make_scale(name)
                values.dims[axis].attach_scale(group[name])


def _append(group: Any, name: str, values: Array) -> None:
    rest = values.shape[1:]
    if name not in group:
        chunks = (max(1, 4096 // max(1, math.prod(rest))), *rest)
        group.create_dataset(name, (0, *rest), values.dtype, maxshape=(None, *rest), chunks=chunks)
    start = len(group[name])
    group[name].resize(start + len(values), axis=0)
    group[name][start:] = values


def _by_frame(output: ChannelData | Image | Mask | Labels | Estimates) -> dict[str, Array]:
    """The arrays to store, each with frames first and any pixels last."""
    if isinstance(output, ChannelData | Image | Mask):
        return {"values": output.values}
    columns = {name: getattr(output, name, None) for name in ("values", "scores", "low", "high")}
    laid_out = {}
    for name, values in columns.items():
        if values is not None and values.ndim == 1:
            narrow = np.min_scalar_type(len(getattr(output, "classes", ())))
            laid_out[name] = output.rows.scatter(values.astype(narrow), 0)
        elif values is not None:
            as_floats = values.astype(np.result_type(values, np.float32), copy=False)
            laid_out[name] = np.moveaxis(output.rows.scatter(as_floats, np.nan), -1, 1)
    return laid_out
