"""Pictures of one case's outputs."""

import inspect
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacore.data import plots
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.rows import Estimates, Features, Labels
from pacore.engine.outputs import Outputs
from pacore.engine.truths import true_labels
from pacore.evaluation.samples import answered, consensus

#: The ends of a colour scale that all cases share.
Span: TypeAlias = tuple[float, float] | None

_MAX_PANELS = 3
_MAX_MAPS = 2
_RANGE_DB = 40
_TALLEST_IN = 5.5
_LEGEND_LINE_IN = 0.25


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
        if draw := getattr(step.stage, "figures", None):
            wanted = plan.wiring.inputs[step.name].keys() & inspect.signature(draw).parameters
            slots = plan.wiring.inputs[step.name].values()
            given = next(outputs.parts(*slots)).inputs(step.name) if wanted else {}
            inputs = {name: _in_frame(given[name], frame) for name in wanted}
            yield from draw(_in_frame(outputs[step.name], frame), **inputs)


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
        yield _image_figure(output, title, _range_db(outputs, output))
    elif isinstance(output, Features):
        yield _features_figure(output, title)
    elif isinstance(output, Mask):
        figure, panel = _map_panel(outputs, frame, title)
        marked = np.where(output.values[0], 1.0, np.nan)
        plots.show(panel, marked, output.grid, cmap="autumn", alpha=0.7, interpolation="nearest")
        panel.set_title(f"{output.values.sum():,} pixels in the mask", fontsize=10)
        yield _shaped(figure, 0.8)
    elif isinstance(output, Labels) and output.rows.shape:
        figure, panel = _map_panel(outputs, frame, title)
        plots.show_labels(panel, output, true_labels(outputs, output.rows))
        _finish_map(panel, output, int((output.values == 0).sum()))
        yield _shaped(figure, 2.5)
    elif isinstance(output, Estimates) and output.rows.shape:
        for quantity, quantity_name in enumerate(output.names[:_MAX_MAPS]):
            figure, panel = _map_panel(outputs, frame, f"{title}: {quantity_name}")
            plots.show_estimates(panel, output, quantity, None if quantity else span)
            _finish_map(panel, output, int(np.isnan(output.values[:, quantity]).sum()))
            yield _shaped(figure, 1.7)


def _shaped(figure: Figure, beside_in: float) -> Figure:
    """Size the figure to its pictures' proportions; `beside_in` is for each one's axis and key."""
    first, count = figure.axes[0], len(figure.axes)
    if first.get_aspect() != "auto":
        ratio = first.get_data_ratio()
        width_in = min(min(5.5, 11 / count) - beside_in, _TALLEST_IN / ratio)
        figure.set_layout_engine("compressed", wspace=0.08)
        legend = first.get_legend()
        height_in = max(width_in * ratio, _LEGEND_LINE_IN * len(legend.texts) if legend else 0)
        figure.set_size_inches(count * (width_in + beside_in), height_in + 0.9)
    return figure


def _range_db(outputs: Outputs, image: Image) -> float:
    """A photoacoustic picture is mostly background, so its range stops where that begins."""
    stated, header = outputs.plan.pipeline.report.range_db, outputs.plan.scan.header
    if stated or not isinstance(header, ChannelData) or header.is_pulse_echo:
        return stated or _RANGE_DB
    return float(
        np.clip(-np.nanpercentile(plots.decibels(image.values), 75).round(), 18, _RANGE_DB)
    )


def scan_figure(scan: ChannelData | Image) -> Figure:
    """A scan as it is stored: an image, or the traces of the first record."""
    if isinstance(scan, Image):
        return _image_figure(scan, "image", _RANGE_DB)
    figure, (panel,) = plots.figure("channels", size_in=(5.5, 5))
    traces = scan.values[0, 0].real.T.astype(float)
    first_us, last_us = 1e6 * (
        scan.start_time_s + np.array([0, len(traces)]) / scan.sampling_rate_hz
    )
    extent = (0.5, traces.shape[1] + 0.5, last_us, first_us)
    low, high = np.nanpercentile(traces, [0.1, 99.9])
    drawn = panel.imshow(traces, "gray", aspect="auto", extent=extent, vmin=low, vmax=high)
    panel.set(xlabel="element", ylabel="time (µs)")
    plots.colour_bar(panel, drawn, "value")
    return figure


def _image_figure(image: Image, title: str, range_db: float) -> Figure:
    count = image.values.shape[1]
    if count >= 3 and image.kind in ("raw", "reflectance", "grey"):
        figure, (panel,) = plots.figure(f"{title}, in pseudo-colour")
        plots.show(panel, plots.pseudo_colour(image), image.grid)
        return _shaped(figure, 1.9)
    bands = plots.spread(range(count), _MAX_PANELS)
    figure, panels = plots.figure(title, len(bands), size_in=(4.8, 4.8))
    for band, panel in zip(bands, panels, strict=True):
        plots.show_image(panel, image, band, range_db=range_db)
        if image.wavelengths_nm is not None:
            panel.set_title(f"{image.wavelengths_nm[band]:g} nm", fontsize=10)
    return _shaped(figure, 1.9)


def _features_figure(features: Features, title: str) -> Figure:
    figure, (panel,) = plots.figure(
        f"{title}: mean and standard deviation of {len(features.values):,} rows"
    )
    values = features.values[np.isfinite(features.values).all(axis=1)].astype(float)
    along = (
        np.arange(len(features.names))
        if features.wavelengths_nm is None
        else features.wavelengths_nm
    )
    if len(values):
        mean, spread = values.mean(axis=0), values.std(axis=0)
        panel.plot(along, mean, color=plots.COLOURS[1])
        panel.fill_between(along, mean - spread, mean + spread, color=plots.COLOURS[1], alpha=0.2)
    panel.set(
        xlabel="feature" if features.wavelengths_nm is None else "wavelength (nm)", ylabel="value"
    )
    return figure


def _map_panel(outputs: Outputs, frame: int, title: str) -> tuple[Figure, Axes]:
    """A panel for a map, over a grey image of the same scene where there is one."""
    figure, (panel,) = plots.figure(title)
    wiring, report = outputs.plan.wiring, outputs.plan.pipeline.report
    used = wiring.needed_for(outputs.plan.last)
    images = [
        slot for slot in reversed(wiring.types) if wiring.types[slot] is Image and slot in used
    ]
    if names := [name for name in (*report.backdrop, *images) if name.strip("<>") in outputs]:
        image = outputs[names[0]]
        if isinstance(image, Image):
            image = _in_frame(image, frame)
            brightest = (
                np.nan_to_num(np.abs(image.values[0, :, ::8, ::8])).sum(axis=(1, 2)).argmax()
            )
            range_db = report.range_db or _RANGE_DB
            plots.show_image(panel, image, brightest, backdrop=True, range_db=range_db)
    return figure, panel


def _finish_map(panel: Axes, table: Labels | Estimates, unanswered: int) -> None:
    """Say what was left out, and close in on a mask that is small beside its field."""
    rows = table.rows
    said = f"{len(rows):,} pixels, {unanswered:,} unanswered" if len(rows) else "nothing was found"
    if (
        isinstance(table, Estimates)
        and table.low is not None
        and table.high is not None
        and len(rows) > unanswered
    ):
        middle = consensus(table)
        said += "\nmedian {:.2f}, interval {:.2f} to {:.2f}".format(
            *(each[0, 0] for each in (middle.values, middle.low, middle.high))
        )
    panel.set_title(said, fontsize=10)
    if rows.pixels is None or rows.grid is None or not len(rows):
        return
    z_mm = rows.grid.z_mm[rows.pixels // len(rows.grid.x_mm)]
    margin_mm = max(np.ptp(rows.grid.x_mm) / 4, np.ptp(z_mm) / 4)
    deepest_mm, shallowest_mm = panel.get_ylim()
    panel.set_ylim(
        min(deepest_mm, z_mm.max() + margin_mm), max(shallowest_mm, z_mm.min() - margin_mm)
    )
