"""Pictures of one case's outputs."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pacore.data import plots
from pacore.data.channels import ChannelData
from pacore.data.figures import RANGE_DB, Span, draw
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.rows import Estimates, Features, Labels
from pacore.engine.outputs import Outputs
from pacore.engine.truths import true_labels
from pacore.evaluation.samples import answered

_MAX_MAPS = 2


def case_figures(outputs: Outputs, span: Span = None) -> Iterator[Figure]:
    """One frame of each saved step, the last one first, then what the plugins draw."""
    plan, frame = outputs.plan, _pictured_frame(outputs)
    steps = list(reversed(plan.steps.values()))
    for step in steps:
        if step.save or step.name == plan.last:
            yield from output_figures(
                outputs, step.name, span=span if step.name == plan.scored else None
            )
    for step in steps:
        if own := getattr(step.stage, "figures", None):
            wanted = plan.wiring.inputs[step.name].keys() & inspect.signature(own).parameters
            slots = plan.wiring.inputs[step.name].values()
            given = next(outputs.parts(*slots)).inputs(step.name) if wanted else {}
            inputs = {name: _in_frame(given[name], frame) for name in wanted}
            yield from own(_in_frame(outputs[step.name], frame), **inputs)


def _pictured_frame(outputs: Outputs) -> int:
    """The first frame in which the last step found anything."""
    output = outputs[outputs.plan.last]
    if isinstance(output, Labels | Estimates):
        found = output.rows.scatter(answered(output), False)
    else:
        found = output.values if isinstance(output, Mask) else np.ones(1)
    return int(found.reshape(len(found), -1).any(axis=1).argmax())


def _in_frame(value: Any, frame: int) -> Any:
    """A companion's only frame serves them all."""
    if isinstance(value, Grid):
        return value
    return value.frame(min(frame, value.sizes["frame"] - 1))


def output_figures(
    outputs: Outputs, name: str, title: str | None = None, span: Span = None
) -> Iterator[Figure]:
    """The standard picture of one frame of a step, if its type has one."""
    frame, frames = _pictured_frame(outputs), outputs.plan.blocks.descent(name).frames.count
    output = _in_frame(outputs[name], frame)
    title = (title or name) + (f", frame {frame + 1} of {frames:,}" if frames > 1 else "")
    if isinstance(output, Image):
        yield draw(output, title, range_db=_range_db(outputs, output))
    elif isinstance(output, Features):
        yield draw(output, title)
    elif isinstance(output, Mask) or (isinstance(output, Labels | Estimates) and output.rows.shape):
        range_db = outputs.plan.pipeline.report.range_db or RANGE_DB
        on_scene = partial(draw, output, range_db=range_db, backdrop=_backdrop(outputs, frame))
        if isinstance(output, Estimates):
            for index, quantity in enumerate(output.names[:_MAX_MAPS]):
                yield on_scene(f"{title}: {quantity}", quantity=index, span=None if index else span)
        else:
            truth = true_labels(outputs, output.rows) if isinstance(output, Labels) else None
            yield on_scene(title, truth=truth)


def _range_db(outputs: Outputs, image: Image) -> float:
    """A photoacoustic picture is mostly background, so its range stops where that begins."""
    stated, header = outputs.plan.pipeline.report.range_db, outputs.plan.scan.header
    if stated or not isinstance(header, ChannelData) or header.is_pulse_echo:
        return stated or RANGE_DB
    return float(np.clip(-np.nanpercentile(plots.decibels(image.values), 75).round(), 18, RANGE_DB))


def _backdrop(outputs: Outputs, frame: int) -> Image | None:
    """An image of the same scene, for a map to lie over."""
    wiring, report = outputs.plan.wiring, outputs.plan.pipeline.report
    used = wiring.needed_for(outputs.plan.last)
    images = [
        slot for slot in reversed(wiring.types) if wiring.types[slot] is Image and slot in used
    ]
    names = [name for name in (*report.backdrop, *images) if name.strip("<>") in outputs]
    image = outputs[names[0]] if names else None
    return _in_frame(image, frame) if isinstance(image, Image) else None
