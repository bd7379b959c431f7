"""Lays a case's marks on the frames and pixels of an output."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.base.notes import note
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.data.regions import Canvas, Regions
from pacore.engine.plan import Plan
from pacore.pipeline.wiring import SCAN
from pacore.reading.blocks import Block


def pixels_of(output: Any) -> tuple[tuple[int, int], Grid | None] | None:
    """The shape (z, x) and the grid of an image, a mask or a table of pixels."""
    if (rows := getattr(output, "rows", None)) is not None:
        return None if rows.shape is None else (rows.shape, rows.grid)
    return ((output.sizes["z"], output.sizes["x"]), output.grid) if "z" in output.sizes else None


def scan_pixels(plan: Plan, block: Block) -> tuple[tuple[int, int], Grid | None]:
    """Those of the scan, or of the images that are made of it."""
    grid = plan.grid if plan.scan.type is ChannelData else plan.drawn_grid
    depth, width = grid.shape if grid else plan.scan.shape[2:]
    shape = len(range(depth)[block.z]), len(range(width)[block.x])
    return shape, grid and grid.take(block.z, block.x)


def canvases(
    plan: Plan, block: Block, slot: str, shape: tuple[int, int], grid: Grid | None, marks: Regions
) -> Iterator[Canvas]:
    """One for each frame of a block of the output `slot`, or one for all if the marks are."""
    whole = (plan.scan.shape[2], plan.scan.shape[3]) if plan.blocks.in_strips else shape
    where: dict[str, Any] = {"whole": whole, "z": block.z, "x": block.x, "grid": grid}
    where["usual"] = _usual(plan, grid, marks)
    if not marks.has_planes:
        yield Canvas(**where)
        return
    frames, descent = plan.blocks.descent(SCAN).frames, plan.blocks.descent(slot)
    if has_own := descent.is_shared and descent.frames.count > 1:
        frames = descent.frames
    elif descent.is_sliced and plan.slices_mm is not None:
        frames = frames.sliced(plan.slices_mm)
    frames, every = marks.counted(frames)
    for frame in range(descent.frames.count)[descent.span(block)]:
        planes = every[[frame] if has_own else descent.into.ravel() == frame]
        yield Canvas(**where, frames=frames, planes=tuple(planes.tolist()))


def _usual(plan: Plan, grid: Grid | None, marks: Regions) -> Grid | None:
    """The scan's usual pixels, if marks in pixels may have been made on those and not on `grid`."""
    usual = plan.drawn_grid
    if grid and usual and grid.labels != usual.labels:
        if marks.has_planes:
            raise InputError(
                "{}: its regions lie in slices, and this image shows {} against {}. Draw them on "
                "that image, or leave out the step that makes it.".format(marks.name, *grid.labels)
            )
        return None
    # Channel data are only ever seen as the image that is made of them.
    has_size = marks.picture is not None or marks.shape is not None
    return usual if has_size or plan.scan.type is not ChannelData else None


def draw(
    plan: Plan, name: str, block: Block, slot: str, shape: tuple[int, int], grid: Grid | None
) -> tuple[Array, tuple[str, ...]]:
    """A label file as `[frame, z, x]`, with one frame if that serves all, and its classes."""
    marks = plan.opened.marks(name)
    assert marks is not None
    places = list(canvases(plan, block, slot, shape, grid, marks))
    if not marks.outlines or marks.has_planes or plan.blocks.in_strips:
        pictures = [marks.labels(each) for each in places]
        return pictures[0][None] if len(pictures) == 1 else np.stack(pictures), marks.classes
    (canvas,) = places

    def filled() -> tuple[Array, Array]:
        picture = marks.labels(canvas)
        return picture, np.bincount(picture.reshape(-1), minlength=len(marks.classes) + 1)

    key = marks, shape, *(each and each.key for each in (grid, canvas.usual))
    picture, counts = plan.cache.drawn.get(key, filled, lambda made: made[0].nbytes)
    for missing in np.flatnonzero(counts[1:] == 0):
        note(outside(marks, marks.classes[missing], shape, grid))
    return picture[None].copy(), marks.classes


def outside(marks: Regions, region: str, shape: tuple[int, int], grid: Grid | None) -> str:
    """The message for a region that has no pixel in an image."""
    field = f"spans {grid.extent}" if grid else "has {} rows and {} columns".format(*shape)
    return f"{marks.name}: {region!r} holds no pixel. The image {field}; check it, or [grid]."
