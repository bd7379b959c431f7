"""Pictures of one case's outputs."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from matplotlib.figure import Figure

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.data import plots
from pacore.data.case import MASK, REGIONS
from pacore.data.channels import ChannelData
from pacore.data.figures import draw, first_found
from pacore.data.frames import Frames
from pacore.data.grid import Grid
from pacore.data.image import Image
from pacore.data.look import RANGE_DB, Ends, Look
from pacore.data.tables import Estimates, Features, Labels
from pacore.engine import marks
from pacore.engine.outputs import Outputs
from pacore.engine.truths import true_labels
from pacore.pipeline.wiring import SCAN

#: A truth that marks more of the picture than this has no outline worth drawing.
_MOST_OUTLINED = 0.9


def case_figures(outputs: Outputs, span: Ends | None = None) -> Iterator[Figure]:
    """Those of the steps; or if no step has any, the image that the answer rests on."""
    figure, plan = None, outputs.plan
    for figure in _step_figures(outputs, span):
        yield figure
    used = [name for name in (SCAN, *plan.steps) if name in plan.wiring.needed_for(plan.last)]
    images = [name for name in reversed(used) if plan.wiring.types[name] is Image]
    if figure is None and images:
        yield from output_figures(outputs, images[0], images[0].strip("<>"), outlined=MASK)


def _step_figures(outputs: Outputs, span: Ends | None) -> Iterator[Figure]:
    """One frame of each saved step, the last one first, then what the plugins draw."""
    plan, frame = outputs.plan, first_found(outputs[outputs.plan.last])
    steps = list(reversed(plan.steps.values()))
    for step in steps:
        if step.save or step.name == plan.last:
            yield from output_figures(
                outputs, step.name, span=span if step.name == plan.scored else None
            )
    for step in (each for each in steps if hasattr(each.stage, "figures")):
        stage: Any = outputs.surveyed(step)[0] if step.stage.surveys else step.stage
        wanted = plan.wiring.inputs[step.name].keys() & inspect.signature(stage.figures).parameters
        slots = plan.wiring.inputs[step.name].values()
        given = next(outputs.parts(*slots)).inputs(step.name) if wanted else {}
        inputs = {name: _in_frame(given[name], frame) for name in wanted}
        yield from stage.figures(_in_frame(outputs[step.name], frame), **inputs)


def _in_frame(value: Any, frame: int) -> Any:
    """A companion's only frame serves them all."""
    if isinstance(value, Grid):
        return value
    return value.frame(min(frame, value.sizes["frame"] - 1))


def output_figures(
    outputs: Outputs,
    name: str,
    title: str | None = None,
    span: Ends | None = None,
    outlined: str = REGIONS,
) -> Iterator[Figure]:
    """The standard picture of one frame of a step, if its type has one."""
    plan, whole = outputs.plan, outputs[name]
    frame = min(first_found(outputs[plan.last]), whole.sizes["frame"] - 1)
    frames, title = plan.blocks.descent(name).frames, title or name
    if frames.slices.any() and isinstance(whole, Image) and name == plan.last:
        frame = int(np.nan_to_num(np.abs(whole.values)).max(axis=(1, 2, 3)).argmax())
    output = whole.frame(frame)
    when = f", frame {frame + 1} of {frames.count:,}" if frames.count > 1 else ""
    if frames.slices.any() and output.y_mm is not None:
        when = f", the slice at y = {output.y_mm[0]:.4g} mm"
    if isinstance(output, Features):
        yield draw(output, title + when)
    if isinstance(output, Features) or marks.pixels_of(output) is None:
        return
    report = plan.pipeline.report
    look = Look(
        range_db=report.range_db or _range_db(outputs, output),
        backdrop=_backdrop(outputs, name, frame),
        regions=_outlined(outputs, outlined, name, frame),
        true_regions=_outlined(outputs, "truth", name, frame),
        axes=report.axes,
    )
    if isinstance(output, Labels) and (truth := true_labels(outputs, whole.rows, name)):
        look = attrs.evolve(look, truth=truth.frame(frame))
    # Fractions keep their whole range, whatever range their truth has.
    span = None if getattr(output, "is_fraction", False) else span
    quantities = output.names if isinstance(output, Estimates) else (name,)
    named = [*_by_name(report.range), *_by_name(report.colour_map)]
    for index, quantity in enumerate(quantities):
        if quantity in (*getattr(output, "featured", quantities), *named):
            leads = name == plan.last and not index
            colours = _chosen(report.colour_map, quantity, leads)
            ends = _chosen(report.range, quantity, leads) or (None if index else span)
            said = f"{title}: {quantity}" if isinstance(output, Estimates) else title
            yield draw(output, said + when, attrs.evolve(look, colours=colours, span=ends), index)


def _by_name(setting: Any) -> dict[str, Any]:
    return setting if isinstance(setting, dict) else {}


def _chosen(setting: Any, name: str, leads: bool) -> Any:
    """A setting that names no picture is for the leading one."""
    return setting.get(name) if isinstance(setting, dict) else setting if leads else None


def _range_db(outputs: Outputs, output: Any) -> float:
    """A photoacoustic picture is mostly background, so its range stops where that begins."""
    header = outputs.plan.scan.header
    if not (isinstance(output, Image) and isinstance(header, ChannelData)) or header.is_pulse_echo:
        return RANGE_DB
    return float(
        np.clip(-np.nanpercentile(plots.decibels(output.values), 75).round(), 18, RANGE_DB)
    )


def _backdrop(outputs: Outputs, name: str, frame: int) -> Image | None:
    """An image of the same scene: one that `[report]` names, or else the map's own."""
    wiring, output = outputs.plan.wiring, outputs[name]
    stated = [each for each in outputs.plan.pipeline.report.backdrop if each in outputs]
    used = wiring.needed_for(name)
    own = [slot for slot in reversed(wiring.types) if slot in used and wiring.types[slot] is Image]
    if isinstance(output, Image) or getattr(output, "brightness", None):
        # It shows its own signal, so only another view of the scene adds anything.
        stated, own = [each for each in stated if each not in own], []
    images = (outputs[each] for each in (*stated, *own))
    if (image := next((each for each in images if isinstance(each, Image)), None)) is None:
        return None
    shape, grid = marks.pixels_of(output) or ((), None)
    if image.grid and grid and image.grid.labels != grid.labels:  # It is seen from another side.
        return None
    if image.grid is None or grid is None:
        if image.values.shape[2:] != shape:
            raise InputError("the backdrop has other pixels than the map. Set pixel_mm for both.")
        image = attrs.evolve(image, grid=grid)
    return _in_frame(image, frame)  # type: ignore[no-any-return]


def _outlined(outputs: Outputs, column: str, name: str, frame: int) -> list[tuple[str, Array]]:
    plan, pixels = outputs.plan, marks.pixels_of(outputs[name])
    regions = plan.opened.marks(column)
    if regions is None or pixels is None or (column == "truth" and not _is_marked(outputs, name)):
        return []
    canvases = list(marks.canvases(plan, outputs.block, name, *pixels, regions))
    found = list(regions.masks(canvases[min(frame, len(canvases) - 1)]))
    found = [("", inside) for _, inside in found] if column == MASK else found
    covered = sum(inside.mean() for _, inside in found)
    return [] if column == "truth" and covered > _MOST_OUTLINED else found


def _is_marked(outputs: Outputs, name: str) -> bool:
    """Whether a step has the pixels that the truth is for, which are the scored step's."""
    own, scored = (marks.pixels_of(outputs[each]) for each in (name, outputs.plan.scored))
    return bool(own and scored and own[0] == scored[0])


def timeline(answers: Sequence[str | float], frames: Frames, heading: str) -> Figure:
    """Each frame's class or value. A frame without an answer leaves a gap."""
    figure, (panel,) = plots.figure("Answers by frame", size_in=(4.2, 2.6))
    has_values = any(isinstance(each, float) for each in answers)
    shown: list[Any] = [np.nan if has_values and each == "none" else each for each in answers]
    along, label = np.arange(1, len(shown) + 1), "frame"
    if frames.y_mm is not None and not frames.moments.any():
        along, label = frames.y_mm, "y (mm)"
    elif frames.times_s is not None:
        along, label = frames.times_s, "time (s)"
    else:
        panel.locator_params(axis="x", integer=True)
    panel.plot(along, shown, ".-" if has_values else "s", color=plots.COLOURS[1])
    panel.set(xlabel=label, ylabel=f"median {heading}" if has_values else "commonest class")
    panel.margins(y=0.2)
    return figure
