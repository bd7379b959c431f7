"""Calls one step: guards what goes in, and checks and completes what comes out."""

import copy
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.base.libraries import serial_libraries
from pacore.data.axes import fields_along
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames, in_order_met
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.tables import Estimates, Features, Labels
from pacore.engine.unknown import without_unknown
from pacore.pipeline.step import Step
from pacore.plugin.stages import Beamformer, Classifier, Stage
from pacore.plugin.training import first_table


def call(
    step: Step,
    stage: Stage,
    arguments: Mapping[str, Any],
    declared: type,
    pools: Array | None,
    tested: Features | None = None,
    y_mm: Array | None = None,
) -> Any:
    """`stage` is the step's own, or its copy that has surveyed the scan.

    Rows get no answer where the `tested` features are unlike those that the model learned from.
    A beamformer images the planes `y_mm`, if there are any.
    """
    if step.learned_on is not None and (table := first_table(arguments)):
        table.require_names(step.learned_on)
    first = next(iter(arguments.values()))
    grid = next((each for each in arguments.values() if isinstance(each, Grid)), None)
    with serial_libraries("blas"):
        try:
            if step.familiar and tested is first and isinstance(stage, Classifier):
                output, doubtful = stage.screen(step.familiar, **arguments)
            elif y_mm is not None and isinstance(stage, Beamformer):
                form: Any = stage.slices
                others = {k: v for k, v in arguments.items() if v is not first and v is not grid}
                output, doubtful = form(y_mm, first, grid, **others), None
                outline = (len(first.values) * len(y_mm), *first.values.shape[1:])
                first = first.sliced(y_mm, np.broadcast_to(0, outline))
            else:
                output, doubtful = stage(**arguments), None
        except ValueError as error:
            if "read-only" not in str(error):
                raise
            raise InputError(f"{step.use} writes to its input ({error}). Copy it first.") from error
        if not isinstance(output, declared):
            kind = type(output).__name__
            raise InputError(f"{step.use} returned {kind}, not {declared.__name__}.")
        if tested is not None:
            output = without_unknown(step, output, tested, doubtful)
    return _placed(_completed(output, first, grid), first, pools)


def describe(step: Step, slots: Mapping[str, str]) -> str:
    """A step with those that feed it, for an error."""
    feeders = [repr(slot) for slot in slots.values() if not slot.startswith("<")]
    return f"step {step.name!r}" + (f" (after {', '.join(feeders)})" if feeders else "")


def read_only(data: Any) -> Any:
    """The same data, guarded, since other steps and other methods may share them."""
    if isinstance(data, Grid):
        return data
    guarded, values = copy.copy(data), data.values.view()
    values.flags.writeable = False
    object.__setattr__(guarded, "values", values)  # They have been validated already.
    return guarded


def _completed(output: Any, first: Any, grid: Grid | None) -> Any:
    """With what a plugin's author need not pass on: the grid, wavelengths and pulse energy."""
    if isinstance(first, ChannelData) and isinstance(output, Image):
        return _formed(output, first, grid) if (grid := output.grid or grid) else output
    if not isinstance(first, Image):
        return output
    if isinstance(output, Features | Labels | Estimates):
        if output.rows.frames > len(first.values) and output.rows.shape is None:
            raise InputError(
                f"it gave {len(output.values)} rows for {len(first.values)} frames without saying "
                "where they lie. Pass rows=pacore.Rows.of(image, mask)."
            )
        if output.rows.grid is None and output.rows.shape == first.values.shape[2:]:
            return attrs.evolve(output, rows=attrs.evolve(output.rows, grid=first.grid))
    elif isinstance(output, Mask) and output.grid is None:
        return Mask(values=output.over(first), grid=first.grid)
    elif isinstance(output, Image) and output.values.shape[2:] == first.values.shape[2:]:
        same_bands = output.sizes["wavelength"] == first.sizes["wavelength"]
        if output.wavelengths_nm is None and first.wavelengths_nm is not None and same_bands:
            output = attrs.evolve(output, wavelengths_nm=first.wavelengths_nm)
        if output.grid is None and first.grid is not None:
            output = attrs.evolve(output, grid=first.grid)
    return output


def _formed(image: Image, data: ChannelData, grid: Grid) -> Image:
    if len(image.values) != len(data.values):
        by_frame = (name for name, axes in fields_along(ChannelData).items() if "frame" in axes)
        unknown: dict[str, Any] = {name: None for name in by_frame if name != "values"}
        data = attrs.evolve(data, **unknown)
    stated = attrs.asdict(image, recurse=False, filter=lambda _, value: value is not None)
    return attrs.evolve(data.image(image.values, grid, image.kind), **stated)


def _placed(output: Any, first_input: Any, pools: Array | None) -> Any:
    """With the times and positions of the frames that it was made from."""
    frames, count = Frames.of(first_input), output.sizes["frame"]
    if pools is not None:
        if len(pools) != frames.count or len(set(pools.tolist())) != count:
            raise InputError(
                f"it made {count} frames of {frames.count}, where its pools() make "
                f"{len(set(pools.tolist()))} of {len(pools)}. Every step that changes the number "
                "of frames before it must have pools() too."
            )
        return output.at(frames.pooled(in_order_met(pools)))
    unplaced = frames.coordinates and not Frames.of(output).coordinates
    return output.at(frames) if unplaced and count == frames.count else output
