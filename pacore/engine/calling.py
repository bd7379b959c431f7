"""Calls one step: guards what goes in, and checks and completes what comes out."""

import copy
from collections.abc import Mapping
from typing import Any

import attrs

from pacore.base.compute import serial_blas
from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.rows import Estimates, Features, Labels
from pacore.pipeline.step import Step


def call(step: Step, arguments: Mapping[str, Any], declared: type) -> Any:
    if step.learned_on is not None and (table := first_table(arguments)):
        table.require_names(step.learned_on)
    try:
        with serial_blas():
            output = step.stage(**arguments)
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise InputError(f"{step.use} writes to its input ({error}). Copy it first.") from error
    if not isinstance(output, declared):
        raise InputError(f"{step.use} returned {type(output).__name__}, not {declared.__name__}.")
    return _completed(output, next(iter(arguments.values())), arguments.get("grid"))


def read_only(data: Any) -> Any:
    """The same data, guarded, since other steps and other methods may share them."""
    if isinstance(data, Grid):
        return data
    guarded, values = copy.copy(data), data.values.view()
    values.flags.writeable = False
    object.__setattr__(guarded, "values", values)  # They have been validated already.
    return guarded


def _completed(output: Any, first_input: Any, grid: Any) -> Any:
    """With what a plugin's author need not pass on: the grid, wavelengths and pulse energy."""
    if isinstance(output, Image) and isinstance(first_input, ChannelData):
        known = first_input.image(output.values, output.grid or grid, output.kind)
        stated = attrs.asdict(output, recurse=False, filter=lambda _, value: value is not None)
        return attrs.evolve(known, **stated)
    if not isinstance(first_input, Image):
        return output
    frames, _, *shape = first_input.values.shape
    if isinstance(output, Features | Labels | Estimates):
        if output.rows.frames != frames:
            raise InputError(
                f"it gave {len(output.values)} rows for {frames} frames without saying where they "
                "lie. Pass rows=pacore.Rows.of(image, mask)."
            )
        if output.rows.grid is None and output.rows.shape == tuple(shape):
            return attrs.evolve(output, rows=attrs.evolve(output.rows, grid=first_input.grid))
    elif isinstance(output, Mask) and output.grid is None:
        return Mask(values=output.over(first_input), grid=first_input.grid)
    return output


def first_table(arguments: Mapping[str, Any]) -> Features | Estimates | None:
    return next(
        (each for each in arguments.values() if isinstance(each, Features | Estimates)), None
    )
