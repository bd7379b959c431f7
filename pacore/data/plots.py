"""Pictures of the data types, in the report's style."""

import io
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from contourpy import contour_generator
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Patch
from matplotlib.text import Text
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from pacore.base.checks import Array
from pacore.data.grid import Grid
from pacore.data.image import Image
from pacore.data.look import RANGE_DB, Ends, colour_map
from pacore.data.tables import Estimates, Labels

Item = TypeVar("Item")

#: Okabe and Ito's colours, and six more. All stay distinct with each kind of colour blindness.
COLOURS = (
    *("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#E69F00"),
    *("#332288", "#882255", "#225522", "#99DDFF", "#8877FF", "#003300"),
)
WRONG_COLOUR = "#F0E442"
NONE_COLOUR = "#CCCCCC"
_MARKERS = "osD^vP*X<>ph"
_PSEUDO_COLOUR_NM = (630, 530, 480)
#: The brightness of a map's weakest pixel, whose colour can still be told.
_DIMMEST = 0.15
#: The part of its scale over which an image fades in, over a backdrop.
_FADING = (0.15, 0.5)
_LABEL_BOX = {"facecolor": "black", "alpha": 0.45, "edgecolor": "none", "pad": 1}


class _Figure(Figure):
    """pyplot does not know of it, so a notebook shows it once, and it is freed when dropped."""

    def draw(self, renderer: Any) -> None:
        _keep_literal(self)
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        layout = self.get_layout_engine()
        try:
            return png(self, self.dpi)
        finally:
            self.set_layout_engine(layout)  # The user may go on to change the figure.

    def show(self, warn: bool = True) -> None:
        """Open it in a window."""
        from matplotlib import pyplot

        manager: Any = pyplot.figure(figsize=tuple(self.get_size_inches())).canvas.manager
        manager.canvas.figure = self
        self.set_canvas(manager.canvas)
        pyplot.show()


def _keep_literal(made: Figure) -> None:
    """A class called "$5 or $6" is no formula. Only matplotlib's own tick labels are."""
    for text in made.findobj(Text):
        if "$" in text.get_text() and "mathdefault" not in text.get_text():
            text.set_parse_math(False)


def png(made: Figure, dpi: float = 110) -> bytes:
    """It also fixes the figure's layout, which a second format then need not find again."""
    _keep_literal(made)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Missing glyphs, layout.
        made.set_dpi(dpi)
        if layout := made.get_layout_engine():
            layout.execute(made)
            made.set_layout_engine(None)
        made.savefig(file, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return file.getvalue()


def figure(
    title: str, columns: int = 1, rows: int = 1, size_in: tuple[float, float] = (4.6, 3.6)
) -> tuple[Figure, list[Axes]]:
    """A figure with a flat list of panels, each of `size_in`. The report captions it `title`."""
    made = _Figure(figsize=(size_in[0] * columns, size_in[1] * rows), layout="constrained")
    made.set_label(title)
    panels = list(made.subplots(rows, columns, squeeze=False).flat)
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return made, panels


def style(index: int) -> dict[str, Any]:
    """A colour and a marker for the n-th series, so that a print in grey can be read too."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` of the items to picture, evenly from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    return [items[place] for place in places]


def legend_beside(panel: Axes, **options: Any) -> None:
    panel.legend(loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, **options)


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    """A colour for each class, by its place in the list."""
    spare = colormaps["turbo"](np.linspace(0, 1, max(0, len(classes) - len(COLOURS))))
    return dict(zip(classes, [*COLOURS, *map(to_hex, spare)], strict=False))


def show(panel: Axes, picture: Array, grid: Grid | None, **options: Any) -> AxesImage:
    """Draw `picture[z, x]` to scale: in millimetres, or in pixels if their size is unknown."""
    unit = "px" if grid is None else "mm"
    grid = grid or Grid.regular((picture.shape[0], picture.shape[1]), 1)
    dz, dx = np.nan_to_num(grid.pixel_mm, nan=0.1) / 2
    extent = (grid.x_mm[0] - dx, grid.x_mm[-1] + dx, grid.z_mm[-1] + dz, grid.z_mm[0] - dz)
    elongation = (extent[1] - extent[0]) / (extent[2] - extent[3])
    panel.set(xlabel=f"{grid.labels[1]} ({unit})", ylabel=f"{grid.labels[0]} ({unit})")
    aspect: Any = "equal" if 0.1 < elongation < 10 else "auto"
    return panel.imshow(picture, extent=extent, aspect=aspect, **options)


def colour_bar(panel: Axes, drawn: AxesImage, label: str) -> None:
    """A colour bar as tall as the picture beside it."""
    key = ScalarMappable(drawn.norm, drawn.cmap)  # Solid, however the picture fades.
    bar = panel.figure.colorbar(key, cax=panel.inset_axes((1.04, 0, 0.05, 1)), label=label)
    # Formulas are slow to set, so only long numbers get a power of ten.
    if not 1e-2 <= np.abs(drawn.get_clim()).max() < 1e4:
        bar.ax.ticklabel_format(axis="y", scilimits=(0, 0), useMathText=True)
        bar.ax.yaxis.set_offset_position("left")


def decibels(amplitude: Array, peak: float | None = None) -> Array:
    """20 log10 of the magnitude, relative to `peak` or to its own maximum."""
    magnitude = np.abs(amplitude.astype(np.result_type(amplitude, np.float32)))
    peak = peak or float(np.max(magnitude, initial=0, where=np.isfinite(magnitude))) or 1
    level_db: Array = 20 * np.log10(np.maximum(magnitude / peak, 1e-10))
    return level_db


def ends(values: Array, percent: float) -> tuple[float, float]:
    """The ends of a colour scale that leaves out so many percent of the values on each side."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [percent, 100 - percent]) if known.size else (0, 1)
    return low, high


def show_image(
    panel: Axes,
    image: Image,
    band: int = 0,
    *,
    backdrop: bool = False,
    range_db: float = RANGE_DB,
    colours: str | None = None,
    span: Ends | None = None,
    see_through: bool = False,
) -> None:
    """One band of the first frame, scaled as its kind asks. A `backdrop` is grey, with no bar.

    One that is to `see_through` fades out where it is weak, so that a backdrop shows there.
    """
    picture = _known(image, band)
    low, high, label, own = None, None, image.kind.replace("raw", "value"), "gray"
    if image.kind in ("rf", "envelope") or np.iscomplexobj(picture):
        picture = decibels(image.values[0])[band]
        low, high, label, own = -range_db, 0.0, "amplitude (dB)", "inferno"
    elif image.kind == "pressure":
        # Pressure cannot be negative, so the scale starts at 0. All bands share it.
        low, high, own = 0, max(0, ends(image.values[0], 0.02)[1]) or 1, "inferno"
        label = "initial pressure (a.u.)"
    elif image.kind == "coherence":
        low, high = 0, None if backdrop else 1
    elif image.kind == "db":
        label = "dB"
    low, high = span or (low, high)
    own = "gray" if backdrop else "inferno" if see_through else own
    drawn = show(panel, picture, image.grid, cmap=colour_map(colours or own), vmin=low, vmax=high)
    if not backdrop:
        colour_bar(panel, drawn, label)
    if see_through:
        level = np.nan_to_num(np.asarray(drawn.norm(picture)))
        drawn.set_alpha(np.interp(level, _FADING, (0, 1)))


def _known(image: Image, bands: int | list[int]) -> Array:
    """Those bands of the first frame, with NaN for what is missing."""
    values: Array = image.values[0, bands]
    return values if image.no_data is None else np.where(values == image.no_data, np.nan, values)


def colour_bands(image: Image) -> list[int]:
    """The bands nearest 630, 530 and 480 nm; without those colours, the last, middle and first."""
    count, have_nm = image.values.shape[1], image.wavelengths_nm
    if have_nm is not None and have_nm.min() < 520 and have_nm.max() > 600:
        return [int(np.abs(have_nm - nm).argmin()) for nm in _PSEUDO_COLOUR_NM]
    return [count - 1, count // 2, 0]


def pseudo_colour(image: Image) -> Array:
    """`[z, x, rgb]` from the first frame's `colour_bands`."""
    chosen = _known(image, colour_bands(image))
    rgb = np.nan_to_num(np.moveaxis(chosen, 0, -1).astype(np.float32), posinf=0)
    scaled: Array = np.clip(rgb / (np.percentile(rgb, 99.5) or 1), 0, 1)
    return scaled


def show_labels(panel: Axes, labels: Labels, truth: Labels | None = None) -> None:
    """The first frame's classes with a legend; with `truth` on the same rows, the wrong pixels."""
    legend = {"none": NONE_COLOUR, **class_colours(labels.classes)}
    shown = labels.values.astype(np.int16)
    if truth is not None:
        wrong = (
            (truth.values > 0) & (shown > 0) & (truth.renumbered(labels.classes).values != shown)
        )
        shown[wrong] = len(labels.classes) + 1
    colours = to_rgba_array(
        [NONE_COLOUR, *class_colours(labels.classes).values(), WRONG_COLOUR, "none"]
    )
    picture = labels.rows.scatter(shown, -1)[0]
    show(panel, colours.astype(np.float32)[picture], labels.rows.grid, interpolation="nearest")
    if truth is not None:
        legend["wrong"] = WRONG_COLOUR
    patches = [Patch(color=colour, label=name) for name, colour in legend.items()]
    legend_beside(panel, handles=patches)


def show_estimates(
    panel: Axes,
    estimates: Estimates,
    quantity: int = 0,
    span: Ends | None = None,
    colours: str | None = None,
) -> None:
    """The first frame's map of one quantity. Fractions are shown on their whole range.

    Where the estimates name a quantity for their brightness, weak pixels fade into what lies under
    them, which is black unless an image is there.
    """

    def picture(index: int) -> Array:
        return np.asarray(
            estimates.rows.scatter(estimates.values[:, index].astype("f4"), np.nan)[0]
        )

    values = picture(quantity)
    low, high = span or ((0, 1) if estimates.is_fraction and not quantity else ends(values, 1))
    own = None if quantity else estimates.colour_map
    options = {"cmap": colour_map(colours or own or "viridis"), "interpolation": "nearest"}
    drawn = show(panel, values, estimates.rows.grid, vmin=low, vmax=high, **options)
    label = estimates.heading(quantity)
    if not quantity and estimates.brightness in estimates.names:
        signal = np.nan_to_num(picture(estimates.names.index(estimates.brightness)))
        colour_bar(panel, drawn, f"{label}\nbrightness: {estimates.brightness}")
        drawn.set_alpha(np.interp(signal, (0, ends(signal[signal > 0], 2)[1]), (_DIMMEST, 1)))
        panel.set_facecolor("black")
    else:
        colour_bar(panel, drawn, label)


def outline(panel: Axes, inside: Array, grid: Grid | None, name: str = "", **style: Any) -> None:
    """The edge of `inside[z, x]` over a picture, with its name above it."""
    if not inside.any():
        return
    grid = grid or Grid.regular((inside.shape[0], inside.shape[1]), 1)
    dz, dx = np.nan_to_num(grid.pixel_mm, nan=0.1)
    # A border closes the outline of a region that meets the picture's edge.
    x_mm = np.r_[grid.x_mm[0] - dx, grid.x_mm, grid.x_mm[-1] + dx]
    z_mm = np.r_[grid.z_mm[0] - dz, grid.z_mm, grid.z_mm[-1] + dz]
    edges = contour_generator(x_mm, z_mm, np.pad(inside, 1), line_type="ChunkCombinedNan")
    points: Any = edges.lines(0.5)[0][0]
    fixed: dict[str, Any] = {"scalex": False, "scaley": False}
    panel.plot(*points.T, color="black", lw=1.7, alpha=0.6, **fixed)  # For pale pictures.
    fixed.update(color="white", lw=0.9)
    panel.plot(*points.T, **(fixed | style))
    if name:
        top = points[:, 1] == np.nanmin(points[:, 1])
        at_edge = points[top, 1][0] < np.interp(0.08, (0, 1), z_mm[[0, -1]])
        panel.annotate(
            name,
            points[top].mean(axis=0),
            (0, -3 if at_edge else 3),
            textcoords="offset points",
            ha="center",
            va="top" if at_edge else "bottom",
            color="white",
            fontsize=8,
            bbox=_LABEL_BOX,
            annotation_clip=False,
        ).set_in_layout(False)


def scale_bar(panel: Axes) -> None:
    """A bar of a round length, on a picture that is drawn in millimetres."""
    left, right = panel.get_xlim()
    most_mm = (right - left) / 4
    length_mm = max(
        n for n in np.array([1, 2, 5]) * 10 ** np.floor(np.log10(most_mm)) if n <= most_mm
    )
    said = f"{length_mm:g} mm" if length_mm >= 1 else f"{1e3 * length_mm:g} µm"
    bar = AnchoredSizeBar(
        panel.transData,
        length_mm,
        said,
        "lower right",
        pad=0.3,
        sep=3,
        color="white",
        label_top=True,
        fontproperties={"size": 8},
    )
    bar.size_bar.get_children()[0].set_linewidth(2)
    bar.patch.set(facecolor="black", alpha=0.45, edgecolor="none")
    panel.add_artist(bar).set_in_layout(False)
