"""What a block of a case puts into the steps: its scan, and the companions lined up with it."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.channels import ChannelData
from pacore.data.image import Image, Mask
from pacore.data.rows import Rows
from pacore.data.tables import Features, Labels
from pacore.engine import marks
from pacore.engine.plan import Plan
from pacore.pipeline.wiring import SCAN
from pacore.plugin.stages import Stage
from pacore.reading.blocks import Block


def read(plan: Plan, name: str, block: Block, bands: Sequence[int]) -> Any:
    """A block of the scan, or what goes with it of a companion."""
    opened = plan.opened
    if name not in opened.scans:
        return marked(plan, name, block)
    data = opened.read(name, block, bands)
    if opened.shares_bands(name):
        data = plan.selection.resampled(data)
    if isinstance(data, Image) and opened.types[name] is Features:
        return opened.scans[name].as_features(data)
    # An image that comes with channel data lies on the pixels that are made of them.
    if isinstance(data, Image) and data.grid is None and plan.scan.type is ChannelData:
        return (
            attrs.evolve(data, grid=plan.grid) if data.values.shape[2:] == plan.grid.shape else data
        )
    return data


def marked(plan: Plan, name: str, block: Block, of: str = SCAN, output: Any = None) -> Any:
    """A label file as a mask or as labels, on the pixels of the `output` of the slot `of`.

    Where that has none, they are the scan's, or those of the images that are made of it.
    """
    shape, grid = (output and marks.pixels_of(output)) or marks.scan_pixels(plan, block)
    pictures, classes = marks.draw(plan, name, block, of, shape, grid)
    if plan.opened.types[name] is Labels:
        rows = Rows(frames=len(pictures), shape=shape, grid=grid)
        return Labels(values=pictures.reshape(-1), classes=classes, rows=rows)
    count = output.sizes["frame"] if output else len(range(plan.scan.shape[0])[block.frames])
    return Mask(values=np.broadcast_to(pictures > 0, (count, *shape)), grid=grid)


def lined_up(plan: Plan, block: Block, slot: str, companion: Any, of: str, output: Any) -> Any:
    """A companion's frames for the `output` of the slot `of`, which may not have the scan's."""
    if (frames := companion.sizes["frame"]) in (1, output.sizes["frame"]):
        return companion
    descent = plan.blocks.descent(of)
    if plan.blocks.descent(slot).is_shared:  # It may have a frame for each of the output's.
        is_paired = frames == descent.frames.count
        return companion.take(frame=descent.span(block)) if is_paired else companion
    into = descent.within(block)
    firsts = np.unique(into, return_index=True)[1]  # Of each pool.
    return companion.take(frame=firsts // into.shape[1])


def pools_in(plan: Plan, name: str, block: Block) -> Array | None:
    """`[frame of the step's first input]` within a block: its pool, if the step makes any."""
    may_pool = type(plan.steps[name].stage).pools is not Stage.pools
    if not may_pool or (pools := plan.blocks.descent(name).pools) is None:
        return None
    return pools[plan.blocks.descent(next(iter(plan.wiring.inputs[name].values()))).span(block)]
