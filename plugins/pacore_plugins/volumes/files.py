"""Writes a run's outputs as volumes, a slice at a time."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from pacore import (
    Array,
    Estimates,
    Frames,
    Grid,
    Image,
    InputError,
    Labels,
    Mask,
    Result,
    Stream,
    note,
)

#: By this share of a step, a stage may miss its positions.
_JITTER = 0.25


@attrs.frozen(kw_only=True, eq=False)
class Stack:
    """A file's values, which are `[channel, time, y, z, x]` in C order."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    channels: list[str]
    #: Along x, z and y.
    origin_mm: tuple[float, ...]
    step_mm: tuple[float, ...]
    interval_s: float | None

    @classmethod
    def of(cls, frames: Frames, grid: Grid | None, planes: Array, channels: list[str]) -> Self:
        if grid is None:
            raise InputError("its pixels have no size. Set pixel_mm in [data].")
        slices, moments = frames.slices, frames.moments
        y_mm = np.zeros(1) if frames.y_mm is None else frames.pooled(slices).y_mm
        assert y_mm is not None
        axes = {"columns": grid.x_mm, "rows": grid.z_mm, "slices": y_mm}
        times_s = frames.pooled(moments).times_s
        return cls(
            shape=(planes.shape[1], int(moments.max()) + 1, len(y_mm), *grid.shape),
            dtype=planes.dtype,
            channels=channels,
            origin_mm=tuple(float(each[0]) for each in axes.values()),
            step_mm=tuple(_step_mm(*each) for each in axes.items()),
            interval_s=None if times_s is None or not moments.any() else np.diff(times_s).mean(),
        )


#: Writes a file's header, and returns the byte at which its values begin.
Start: TypeAlias = Callable[[Path, Stack], int]


def _step_mm(name: str, centres_mm: Array) -> float:
    even_mm, step_mm = np.linspace(centres_mm[0], centres_mm[-1], len(centres_mm), retstep=True)
    if np.abs(centres_mm - even_mm).max() > _JITTER * step_mm:
        raise InputError(
            f"its {name} are not evenly spaced, as the format needs. The case's .h5 file has them "
            "with their positions."
        )
    return float(step_mm) if len(centres_mm) > 1 else 1.0


def start_nifti(path: Path, stack: Stack) -> int:
    """The voxel axes are x, depth and y, so that a viewer's slices are our frames."""
    import nibabel

    header = (nibabel.Nifti1Header if max(stack.shape) < 2**15 else nibabel.Nifti2Header)()
    shape = stack.shape[::-1]
    shape = shape[: 5 if shape[4] > 1 else 4 if shape[3] > 1 else 3]
    header.set_data_shape(shape)
    header.set_data_dtype(stack.dtype)
    # NIfTI's first two axes point the other way from those of ITK, and of the viewers built on it.
    affine = np.diag([*stack.step_mm, 1.0])
    affine[:3, 3] = stack.origin_mm
    affine[:2] *= -1
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header.set_zooms((*stack.step_mm, stack.interval_s or 1, 1)[: len(shape)])
    header.set_xyzt_units("mm", "sec" if stack.interval_s else "unknown")
    header["descrip"] = ", ".join(stack.channels).encode()[:79]
    with path.open("wb") as file:
        header.write_to(file)
    return int(header.get_data_offset())


def start_ome_tiff(path: Path, stack: Stack) -> int:
    """Its X, Y and Z are our x, depth and y, so that a page is a frame."""
    import tifffile

    metadata: dict[str, Any] = {"axes": "CTZYX", "Channel": {"Name": stack.channels}}
    for axis, step_mm in zip("XYZ", stack.step_mm, strict=True):
        metadata |= {f"PhysicalSize{axis}": step_mm, f"PhysicalSize{axis}Unit": "mm"}
    if stack.interval_s:
        metadata |= {"TimeIncrement": stack.interval_s, "TimeIncrementUnit": "s"}
    place = tifffile.imwrite(
        path,
        shape=stack.shape,
        dtype=stack.dtype,
        ome=True,
        photometric="minisblack",
        metadata=metadata,
        bigtiff=math.prod(stack.shape) * stack.dtype.itemsize > 2**31,
        returnoffset=True,
    )
    assert place is not None
    return place[0]


def write_all(result: Result, folder: Path, suffix: str, start: Start) -> None:
    """`volumes/CASE-STEP`, for the saved steps and the last, of a plain run."""
    if result.is_benchmark:
        raise InputError("only `pacore run` and `pacore apply` write volumes.")
    (method,) = result.methods
    for case in (case for case in method.cases if case.id in method.predicted):
        for name, stream in result.streams(method, case).items():
            if stream.is_saved and stream.type in (Image, Mask, Labels, Estimates):
                path = folder / "volumes" / f"{case.id}-{name}{suffix}"
                try:
                    _write(stream, path, start)
                except InputError as error:
                    path.unlink(missing_ok=True)
                    note(f"{path.name} was not written: {error}")


def _write(stream: Stream, path: Path, start: Start) -> None:
    stack, offset = None, 0
    moments, slices = stream.frames.moments, stream.frames.slices
    for part in stream:
        if (found := _planes(part.output)) is None:
            return
        planes, channels = found
        if stack is None:
            stack = Stack.of(stream.frames, part.grid, planes, channels)
            path.parent.mkdir(exist_ok=True)
            offset = start(path, stack)
            # A last volume that was cut short keeps zeros.
            size = offset + math.prod(stack.shape) * planes.itemsize
            os.truncate(path, max(path.stat().st_size, size))
        places = zip(moments[part.frames], slices[part.frames], planes, strict=True)
        with path.open("r+b") as file:
            for moment, number, frame in places:
                for channel, plane in enumerate(frame):
                    place = channel, moment, number, part.first_row, 0
                    first = int(np.ravel_multi_index(place, stack.shape))
                    file.seek(offset + first * planes.itemsize)
                    file.write(plane.tobytes())


def _planes(output: Image | Mask | Labels | Estimates) -> tuple[Array, list[str]] | None:
    """`[frame, channel, z, x]`, and the channels' names; none for a table of whole frames."""
    if isinstance(output, Mask):
        return output.values[:, None].astype(np.uint8), ["mask"]
    if isinstance(output, Image):
        nm, count = output.wavelengths_nm, output.sizes["wavelength"]
        values = np.abs(output.values) if output.values.dtype.kind == "c" else output.values
        names = [str(output.kind)] * count if nm is None else [f"{each:g} nm" for each in nm]
        return values.astype(np.float32, copy=False), names
    if output.rows.shape is None:
        return None
    if isinstance(output, Labels):
        key = ", ".join(f"{number} {name}" for number, name in enumerate(output.classes, 1))
        return output.rows.scatter(output.values.astype(np.uint16), 0)[:, None], [key]
    maps = [output.rows.scatter(each, np.nan) for each in output.values.T.astype(np.float32)]
    return np.stack(maps, axis=1), list(output.names)
