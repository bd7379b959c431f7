"""Pictures of one case's outputs."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacore import plots
from pacore.data.channels import ChannelData
from pacore.data.image import Image, Mask
from pacore.data.rows import Estimates, Features, Labels
from pacore.engine.flow import Flow
from pacore.engine.truths import true_labels

_MAX_PANELS = 3
_MAX_MAPS = 2
_RANGE_DB = 40
_TALLEST_IN = 5.5


def case_figures(flow: Flow) -> Iterator[Figure]:
    """The first frame of each saved step, the last one first, then what the plugins draw."""
    plan = flow.plan
    steps = [plan.pipeline.step(name) for name in reversed(plan.wiring.inputs)]
    for step in steps:
        if step.save or step.name == plan.last:
            yield from output_figures(flow, step.name)
    for step in steps:
        if draw := getattr(step.stage, "figures", None):
            wanted = plan.wiring.inputs[step.name].keys() & inspect.signature(draw).parameters
            inputs = (
                {
                    name: _first_frame(v)
                    for name, v in flow.inputs(step.name).items()
                    if name in wanted
                }
                if wanted
                else {}
            )
            yield from draw(_first_frame(flow[step.name]), **inputs)


def _first_frame(value: Any) -> Any:
    return value.frame(0) if hasattr(value, "frame") else value


def output_figures(flow: Flow, name: str, title: str | None = None) -> Iterator[Figure]:
    """The standard picture of a step's first frame, if its type has one."""
    output, title = flow[name].frame(0), title or name
    if isinstance(output, Image):
        yield _shaped(_image_figure(output, title, _range_db(flow, output)), 1.9)
    elif isinstance(output, Features):
        yield _features_figure(output, title)
    elif isinstance(output, Mask):
        figure, panel = _map_panel(flow, title)
        marked = np.where(output.values[0], 1.0, np.nan)
        plots.show(panel, marked, output.grid, cmap="autumn", alpha=0.7, interpolation="nearest")
        panel.set_title(f"{output.values.sum():,} pixels in the mask", fontsize=10)
        yield _shaped(figure, 0.8)
    elif isinstance(output, Labels) and output.rows.shape:
        figure, panel = _map_panel(flow, title)
        plots.show_labels(panel, output, true_labels(flow, output.rows))
        _finish_map(panel, output, int((output.values == 0).sum()))
        yield _shaped(figure, 2.5)
    elif isinstance(output, Estimates) and output.rows.shape:
        for quantity, quantity_name in enumerate(output.names[:_MAX_MAPS]):
            figure, panel = _map_panel(flow, f"{title}: {quantity_name}")
            plots.show_estimates(panel, output, quantity)
            _finish_map(panel, output, int(np.isnan(output.values[:, quantity]).sum()))
            yield _shaped(figure, 1.7)


def _shaped(figure: Figure, beside_in: float) -> Figure:
    """Size the figure to its pictures' proportions; `beside_in` is for each one's axis and key."""
    first, count = figure.axes[0], len(figure.axes)
    if first.get_aspect() != "auto":
        ratio = first.get_data_ratio()
        width_in = min(min(5.5, 11 / count) - beside_in, _TALLEST_IN / ratio)
        figure.set_layout_engine("compressed", wspace=0.08)
        figure.set_size_inches(count * (width_in + beside_in), width_in * ratio + 0.9)
    return figure


def _range_db(flow: Flow, image: Image) -> float:
    """A photoacoustic picture is mostly background, so its range stops where that begins."""
    stated, header = flow.plan.pipeline.report.range_db, flow.plan.files.header
    if stated or not isinstance(header, ChannelData) or header.is_pulse_echo:
        return stated or _RANGE_DB
    return float(
        np.clip(-np.nanpercentile(plots.decibels(image.values), 75).round(), 18, _RANGE_DB)
    )


def _image_figure(image: Image, title: str, range_db: float) -> Figure:
    count = image.values.shape[1]
    if count >= 3 and image.kind in ("raw", "reflectance", "grey"):
        figure, (panel,) = plots.figure(f"{title}, in pseudo-colour")
        plots.show(panel, plots.pseudo_colour(image), image.grid)
        return figure
    bands = np.unique(np.linspace(0, count - 1, min(count, _MAX_PANELS)).round().astype(int))
    figure, panels = plots.figure(title, len(bands), size_in=(4.8, 4.8))
    for band, panel in zip(bands, panels, strict=True):
        plots.show_image(panel, image, band, range_db=range_db)
        if image.wavelengths_nm is not None:
            panel.set_title(f"{image.wavelengths_nm[band]:g} nm", fontsize=10)
    return figure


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


def _map_panel(flow: Flow, title: str) -> tuple[Figure, Axes]:
    """A panel for a map, over a grey image of the same scene where there is one."""
    figure, (panel,) = plots.figure(title)
    wiring, report = flow.plan.wiring, flow.plan.pipeline.report
    used = wiring.needed_for(flow.plan.last)
    images = [
        slot for slot in reversed(wiring.types) if wiring.types[slot] is Image and slot in used
    ]
    if names := [name for name in (*report.backdrop, *images) if name.strip("<>") in flow]:
        image = flow[names[0]] if names[0] in flow else flow.product(names[0]).value
        if isinstance(image, Image):
            brightest = (
                np.nan_to_num(np.abs(image.values[0, :, ::8, ::8])).sum(axis=(1, 2)).argmax()
            )
            range_db = report.range_db or _RANGE_DB
            plots.show_image(panel, image.frame(0), brightest, backdrop=True, range_db=range_db)
    return figure, panel


def _finish_map(panel: Axes, table: Labels | Estimates, unanswered: int) -> None:
    """Say what was left out, and close in on a mask that is small beside its field."""
    rows = table.rows
    said = f"{len(rows):,} pixels, {unanswered:,} unanswered" if len(rows) else "nothing was found"
    panel.set_title(said, fontsize=10)
    if rows.pixels is None or rows.grid is None or not len(rows):
        return
    z_mm = rows.grid.z_mm[rows.pixels // len(rows.grid.x_mm)]
    margin_mm = max(np.ptp(rows.grid.x_mm) / 4, np.ptp(z_mm) / 4)
    deepest_mm, shallowest_mm = panel.get_ylim()
    panel.set_ylim(
        min(deepest_mm, z_mm.max() + margin_mm), max(shallowest_mm, z_mm.min() - margin_mm)
    )
