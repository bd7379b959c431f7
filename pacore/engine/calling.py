"""Calls one step: guards what goes in, and checks and completes what comes out."""

import copy
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.compute import serial_blas
from pacore.base.errors import InputError
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames, in_order_met
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.rows import Estimates, Features, Labels
from pacore.engine.unknown import without_unknown
from pacore.pipeline.step import Step
from pacore.plugin.stages import Beamformer, Classifier, Stage

_PER_FRAME: dict[str, Any] = dict.fromkeys(("pulse_energy", "lost", "times_s", "y_mm"))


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
    with serial_blas():
        try:
            if step.familiar and tested is first and isinstance(stage, Classifier):
                output, doubtful = stage.screen(step.familiar, **arguments)
            elif y_mm is not None and isinstance(stage, Beamformer):
                _, (_, grid), *others = arguments.items()
                form: Any = stage.slices
                output, doubtful = form(y_mm, first, grid, **dict(others)), None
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
    return _placed(_completed(output, first, arguments.get("grid")), first, pools)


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


def _completed(output: Any, first_input: Any, grid: Any) -> Any:
    """With what a plugin's author need not pass on: the grid, wavelengths and pulse energy."""
    if isinstance(output, Image) and isinstance(first_input, ChannelData):
        if len(output.values) != len(first_input.values):
            first_input = attrs.evolve(first_input, **_PER_FRAME)
        known = first_input.image(output.values, output.grid or grid, output.kind)
        stated = attrs.asdict(output, recurse=False, filter=lambda _, value: value is not None)
        return attrs.evolve(known, **stated)
    if not isinstance(first_input, Image):
        return output
    frames, _, *shape = first_input.values.shape
    if isinstance(output, Features | Labels | Estimates):
        if output.rows.frames > frames and output.rows.shape is None:
            raise InputError(
                f"it gave {len(output.values)} rows for {frames} frames without saying where they "
                "lie. Pass rows=pacore.Rows.of(image, mask)."
            )
        if output.rows.grid is None and output.rows.shape == tuple(shape):
            return attrs.evolve(output, rows=attrs.evolve(output.rows, grid=first_input.grid))
    elif isinstance(output, Mask) and output.grid is None:
        return Mask(values=output.over(first_input), grid=first_input.grid)
    elif isinstance(output, Image) and output.values.shape[2:] == tuple(shape):
        same_bands = output.sizes["wavelength"] == first_input.sizes["wavelength"]
        unstated = {
            "grid": output.grid is None,
            "wavelengths_nm": same_bands and output.wavelengths_nm is None,
        }
        passed_on = {name: getattr(first_input, name) for name in unstated if unstated[name]}
        return (
            attrs.evolve(output, **passed_on)
            if any(v is not None for v in passed_on.values())
            else output
        )
    return output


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


def first_table(arguments: Mapping[str, Any]) -> Features | Estimates | None:
    return next(
        (each for each in arguments.values() if isinstance(each, Features | Estimates)), None
    )
