"""The standard figure of each data type, for `.plot()` and the report alike."""

import math
from typing import Any

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacore.base.checks import Array
from pacore.base.errors import InputError, suggest
from pacore.data import plots
from pacore.data.axes import Data
from pacore.data.channels import ChannelData
from pacore.data.grid import Grid
from pacore.data.image import Image, Mask
from pacore.data.look import RANGE_DB, Look
from pacore.data.tables import Estimates, Features, Labels

_MAX_PANELS = 3
_MAX_NAMED = 12
_TALLEST_IN = 5.5
_LEGEND_LINE_IN = 0.25
#: The part of its field's depth under which a map is shown from closer up.
_CLOSE_IN_BELOW = 2 / 3
#: A thumbnail of a frame with more values than this skips pixels.
_THUMBNAIL_VALUES = 8_000_000
_THUMBNAIL_PIXELS = 128


def draw(data: Data, title: str, look: Look | None = None, quantity: int = 0) -> Figure:
    """One frame, or all of a table with a row for each frame."""
    look = look or Look()
    if isinstance(data, ChannelData):
        return _traces(data, title)
    if isinstance(data, Features):
        return _spectrum(data, title)
    if isinstance(data, Labels | Estimates) and data.rows.shape is None:
        return _course(data, title, quantity)
    title += "; true outlines are dashed" if look.true_regions else ""
    if isinstance(data, Image):
        return _bands(data, title, look)
    figure, (panel,) = plots.figure(title)
    _underlay(panel, look)
    if isinstance(data, Labels):
        plots.show_labels(panel, data, look.truth)
        _finish_map(panel, data, data.values == 0, look)
        return shaped(figure, 2.5)
    if isinstance(data, Estimates):
        plots.show_estimates(panel, data, quantity, look.span, look.colours)
        _finish_map(
            panel, data, np.isnan(data.values[:, quantity]), look, _interval(data, quantity)
        )
        return shaped(figure, 1.9)
    assert isinstance(data, Mask)
    marked = np.where(data.values[0], 1.0, np.nan)
    plots.show(panel, marked, data.grid, cmap="autumn", alpha=0.7, interpolation="nearest")
    panel.set_title(f"{data.values.sum():,} pixels in the mask", fontsize=10)
    _overlay(panel, data.grid, look)
    return shaped(figure, 0.8)


def _underlay(panel: Axes, look: Look) -> None:
    if (image := look.backdrop) is not None:
        brightest = np.nan_to_num(np.abs(image.values[0, :, ::8, ::8])).sum(axis=(1, 2)).argmax()
        plots.show_image(
            panel, image, brightest, backdrop=True, range_db=max(RANGE_DB, look.range_db)
        )


def _overlay(panel: Axes, grid: Grid | None, look: Look) -> None:
    for _, inside in look.true_regions:
        plots.outline(panel, inside, grid, linestyle=(0, (3, 2)))
    for name, inside in look.regions:
        plots.outline(panel, inside, grid, name if len(look.regions) <= _MAX_NAMED else "")
    if grid is not None:
        plots.scale_bar(panel)
    if not look.axes:
        panel.set(xticks=[], yticks=[], xlabel="", ylabel="")


def plot(data: Data, frame: int | None, quantity: str | None, look: Look) -> Figure:
    """What `Data.plot` does."""
    names, over = data.names if isinstance(data, Estimates) else (), look.backdrop
    if quantity not in (None, *names):
        raise InputError(f"There is no quantity {quantity!r}. {suggest(str(quantity), names)}")
    if not (over is None or isinstance(over, Image)):
        raise InputError(f"over is {over!r}, expected a pacore.Image.")
    title, count = type(data).__name__, data.sizes["frame"]
    if frame is not None or not _is_by_frame(data):
        frame = first_found(data) if frame is None else frame
        data = data.frame(frame)
        over = over and over.frame(frame if over.sizes["frame"] == count else 0)
    index = names.index(quantity) if quantity else 0
    return draw(data, title, attrs.evolve(look, backdrop=over), index)


def thumbnail(data: Data) -> bytes | None:
    """A small PNG, for which little of a large memory map is read."""
    if not data.values.size:
        return None
    if isinstance(data, Image) and data.values[0].size > _THUMBNAIL_VALUES:
        steps = {axis: math.ceil(data.sizes[axis] / _THUMBNAIL_PIXELS) for axis in "zx"}
        data = data.take(**{axis: slice(None, None, step) for axis, step in steps.items()})
    return plots.png(data.plot(), 60)


def first_found(data: Data) -> int:
    """The first frame in which a mask or a table holds anything."""
    if isinstance(data, Mask):
        return next((index for index, frame in enumerate(data.values) if frame.any()), 0)
    if not isinstance(data, Features | Labels | Estimates):
        return 0
    for index in range(data.rows.frames):
        values = data.values[data.rows.in_frame(index)]
        if (values if isinstance(data, Labels) else np.isfinite(values)).any():
            return index
    return 0


def _is_by_frame(data: Data) -> bool:
    return isinstance(data, Features | Labels | Estimates) and data.rows.shape is None


def shaped(figure: Figure, beside_in: float) -> Figure:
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


def _traces(scan: ChannelData, title: str) -> Figure:
    figure, (panel,) = plots.figure(title, size_in=(5.5, 5))
    traces = scan.values[0, 0].real.T.astype(float)
    times_us = 1e6 * (scan.start_times_s[0] + np.array([0, len(traces)]) / scan.sampling_rate_hz)
    extent = (0.5, traces.shape[1] + 0.5, times_us[1], times_us[0])
    low, high = plots.ends(traces, 0.1)
    drawn = panel.imshow(traces, "gray", aspect="auto", extent=extent, vmin=low, vmax=high)
    panel.set(xlabel="element", ylabel="time (µs)")
    plots.colour_bar(panel, drawn, "value")
    return figure


def _bands(image: Image, title: str, look: Look) -> Figure:
    count = image.values.shape[1]
    as_it_is = not (look.backdrop or look.colours or look.span)
    if count >= 3 and image.kind in ("raw", "reflectance", "grey") and as_it_is:
        figure, (panel,) = plots.figure(f"{title}, in pseudo-colour")
        plots.show(panel, plots.pseudo_colour(image), image.grid)
        _overlay(panel, image.grid, look)
        return shaped(figure, 1.9)
    shown = image.take(wavelength=plots.spread(range(count), _MAX_PANELS))
    figure, panels = plots.figure(title, shown.values.shape[1], size_in=(4.8, 4.8))
    for band, panel in enumerate(panels):
        _underlay(panel, look)
        scale: dict[str, Any] = {k: getattr(look, k) for k in ("range_db", "colours", "span")}
        plots.show_image(panel, shown, band, see_through=look.backdrop is not None, **scale)
        _overlay(panel, image.grid, look)
        if shown.wavelengths_nm is not None:
            panel.set_title(f"{shown.wavelengths_nm[band]:g} nm", fontsize=10)
    return shaped(figure, 1.9)


def _spectrum(features: Features, title: str) -> Figure:
    figure, (panel,) = plots.figure(
        f"{title}: mean and standard deviation of {len(features.values):,} rows"
    )
    values = features.values[np.isfinite(features.values).all(axis=1)].astype(float)
    if features.wavelengths_nm is None:
        along, label = np.arange(len(features.names)), "feature"
    else:
        order = np.argsort(features.wavelengths_nm, kind="stable")
        along, label, values = features.wavelengths_nm[order], "wavelength (nm)", values[:, order]
    if len(values):
        mean, spread = values.mean(axis=0), values.std(axis=0)
        panel.plot(along, mean, color=plots.COLOURS[1], marker="o" if len(along) == 1 else None)
        panel.fill_between(along, mean - spread, mean + spread, color=plots.COLOURS[1], alpha=0.2)
    panel.set(xlabel=label, ylabel="value")
    return figure


def _course(table: Labels | Estimates, title: str, quantity: int) -> Figure:
    """Each frame's answer, against time where that is known."""
    figure, (panel,) = plots.figure(title)
    along = np.arange(len(table.values)) if table.times_s is None else table.times_s
    panel.set_xlabel("frame" if table.times_s is None else "time (s)")
    if isinstance(table, Labels):
        panel.plot(along, table.values, "o", color=plots.COLOURS[1])
        panel.set_yticks(range(len(table.classes) + 1), ["none", *table.classes])
        return figure
    panel.plot(along, table.values[:, quantity], "o", color=plots.COLOURS[1])
    if table.low is not None and table.high is not None:
        panel.vlines(along, table.low[:, quantity], table.high[:, quantity], plots.COLOURS[1])
    panel.set_ylabel(table.heading(quantity))
    return figure


def _interval(table: Estimates, quantity: int) -> str:
    answered = np.isfinite(table.values[:, quantity])
    if table.low is None or table.high is None or not answered.any():
        return ""
    medians = (np.median(v[answered, quantity]) for v in (table.values, table.low, table.high))
    return "\nmedian {:.3g}; a typical pixel's interval {:.3g} to {:.3g}".format(*medians)


def _finish_map(
    panel: Axes, table: Labels | Estimates, unanswered: Array, look: Look, more: str = ""
) -> None:
    """Say what was left out, and close in on a mask that is small beside its field."""
    rows = table.rows
    said = f"{len(rows):,} pixels, {unanswered.sum():,} unanswered{more}"
    panel.set_title(said if len(rows) else "nothing was found", fontsize=10)
    if rows.pixels is not None and rows.grid is not None and len(rows):
        outlined = (inside.any(axis=1) for _, inside in (*look.regions, *look.true_regions))
        z_mm = rows.grid.z_mm[rows.pixels // len(rows.grid.x_mm)]
        z_mm = np.concatenate([z_mm, *(rows.grid.z_mm[each] for each in outlined)])
        margin_mm = max(np.ptp(rows.grid.x_mm) / 4, np.ptp(z_mm) / 4)
        whole_mm = panel.get_ylim()
        part_mm = np.clip((z_mm.max() + margin_mm, z_mm.min() - margin_mm), *whole_mm[::-1])
        # Otherwise it keeps the field of the image that it is shown beside.
        if 0 < np.ptp(part_mm) < _CLOSE_IN_BELOW * np.ptp(whole_mm):
            panel.set_ylim(*part_mm)
    _overlay(panel, rows.grid, look)
