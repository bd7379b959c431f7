"""Calling a stage on its samples, or on parts of them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from pacore.authoring.checks.common import Trial, UnusableError
from pacore.base.checks import Array
from pacore.data.axes import Part
from pacore.data.frames import Frames, in_order_met
from pacore.data.grid import Grid
from pacore.data.tables import Estimates, Features, Labels
from pacore.plugin.stages import Stage
from pacore.plugin.training import Example

StageTrial: TypeAlias = Trial[Stage]
TABLES = (Features, Estimates, Labels)


def fit_and_call(stage: Stage, examples: list[Example]) -> tuple[Stage, Any]:
    fitted = stage.fit(examples) if stage.learns else stage
    if not isinstance(fitted, type(stage)):
        raise UnusableError(
            "fit must return a fitted copy. End it with `return attrs.evolve(self, ...)`."
        )
    return fitted, on_scan(fitted, examples[0].inputs)


def surveyed(stage: Stage, *blocks: Mapping[str, Any]) -> Stage:
    found = stage.survey(blocks) if stage.surveys else stage
    if not isinstance(found, type(stage)):
        raise UnusableError(
            "survey must return a copy. End it with `return attrs.evolve(self, ...)`."
        )
    return found


def on_scan(stage: Stage, inputs: Mapping[str, Any]) -> Any:
    """The output for inputs that are a whole scan."""
    return surveyed(stage, inputs)(**inputs)


def pools_of(stage: Stage, inputs: Mapping[str, Any]) -> Array:
    """`[frame]`: the frame of the output that each goes into."""
    frames = Frames.of(first_input(inputs))
    if (pools := stage.pools(frames)) is None:
        return np.arange(frames.count)
    if np.shape(pools) != (frames.count,):
        raise UnusableError("pools must give one number for each frame.")
    return in_order_met(pools)


def unpacked(trial: StageTrial) -> tuple[Stage, dict[str, Any], Any]:
    """The fitted stage, its inputs and its output."""
    return trial.outcome[0], dict(trial.examples[0].inputs), trial.outcome[1]


def first_input(inputs: Mapping[str, Any]) -> Any:
    return next(iter(inputs.values()))


def on_rows(table: Any, chosen: Any) -> Any:
    """Some of a table's rows, in their places."""
    if table.rows.shape is None:
        return table.select(chosen)
    pixels = np.arange(len(table.rows)) if table.rows.pixels is None else table.rows.pixels
    return attrs.evolve(table.select(chosen), rows=attrs.evolve(table.rows, pixels=pixels[chosen]))


def in_frames(inputs: Mapping[str, Any], part: Part) -> dict[str, Any]:
    return {
        name: each if isinstance(each, Grid) or each.sizes["frame"] == 1 else each.take(frame=part)
        for name, each in inputs.items()
    }
