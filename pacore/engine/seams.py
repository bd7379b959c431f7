"""Lends a strip of a large map the lines around it, for a step that looks at neighbours."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.axes import fields_along
from pacore.data.grid import Grid
from pacore.data.rows import Rows
from pacore.plugin.stages import Stage
from pacore.reading.blocks import Block


def with_neighbours(
    stage: Stage, strip: Block, depth: int, arguments_at: Callable[[Block], Mapping[str, Any]]
) -> Any:
    """What to call in place of the stage, on a strip of a frame that has `depth` lines."""
    start, stop, step = strip.z.indices(depth)
    top, bottom = max(0, start - stage.reach_pixels), min(depth, stop + stage.reach_pixels)
    if (top, bottom) == (start, stop) or step > 1:  # The lines of a preview are no neighbours.
        return stage

    def lines(first: int, last: int) -> list[Mapping[str, Any]]:
        return [arguments_at(attrs.evolve(strip, z=slice(first, last)))] if first < last else []

    def on_strip(**own: Any) -> Any:
        parts = [*lines(top, start), own, *lines(stop, bottom)]
        taller = stage(**{name: _stacked([part[name] for part in parts]) for name in own})
        rows = next(iter(own.values())).rows
        places = _pixels(rows) + (start - top) * rows.shape[1]
        return attrs.evolve(taller.select(np.searchsorted(_pixels(taller.rows), places)), rows=rows)

    return on_strip


def _stacked(maps: Sequence[Any]) -> Any:
    """The tables of strips that lie under each other, as that of one taller strip."""
    parts = [each.rows for each in maps]
    width, depths = parts[0].shape[1], [rows.shape[0] for rows in parts]
    starts = width * np.cumsum([0, *depths[:-1]])
    pixels = [_pixels(rows) + start for rows, start in zip(parts, starts, strict=True)]
    grid = parts[0].grid
    grid = grid and Grid(x_mm=grid.x_mm, z_mm=np.concatenate([rows.grid.z_mm for rows in parts]))
    rows = attrs.evolve(
        parts[0], shape=(sum(depths), width), pixels=np.concatenate(pixels), grid=grid
    )
    names = [name for name in fields_along(type(maps[0])) if getattr(maps[0], name) is not None]
    columns = {name: np.concatenate([getattr(each, name) for each in maps]) for name in names}
    return attrs.evolve(maps[0], rows=rows, **columns)


def _pixels(rows: Rows) -> Array:
    return np.arange(len(rows)) if rows.pixels is None else rows.pixels
