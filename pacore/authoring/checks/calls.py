"""Calling a stage on its samples, or on parts of them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from pacore.authoring.checks.common import (
    Trial,
    UnusableError,
)
from pacore.data.grid import Grid
from pacore.data.rows import Estimates, Features, Labels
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
    return fitted, fitted(**examples[0].inputs)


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


def in_frame(inputs: Mapping[str, Any], index: int) -> dict[str, Any]:
    return {
        name: value if isinstance(value, Grid) or value.sizes["frame"] == 1 else value.frame(index)
        for name, value in inputs.items()
    }
