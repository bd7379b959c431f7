"""Keeps napari's layers for the stacks that are shown."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from napari import layers
from napari.utils import Colormap, CyclicLabelColormap

from pacore import Array, Estimates, Image, Labels, plots
from pacore_napari.planes import Planes, Position, Wanted
from pacore_napari.stacks import Stack
from pacore_napari.work import Work

AXES = ("frame", "wavelength", "y", "z", "x")
_RANGE_DB = 40
#: Each band of a cube has a brightness of its own, so its scale follows the picture.
_SELF_SCALED = ("raw", "reflectance")


class Display:
    """Layers come in groups, such as the scan's and a taught map's. A group is replaced whole."""

    def __init__(self, viewer: Any, work: Work) -> None:
        self._viewer, self._work = viewer, work
        self._groups: dict[str, list[Any]] = {}

    def __iter__(self) -> Iterator[Any]:
        """Our layers that are in the viewer, from the bottom up."""
        return (layer for layer in self._viewer.layers if isinstance(layer.data, Planes))

    @property
    def position(self) -> Position:
        moment, band, place = (0, 0, 0, *self._viewer.dims.current_step[:-2])[-3:]
        return moment, band, place

    def face(self, position: Position) -> None:
        """Move the sliders there, and fit the picture to the window."""
        if all(layer.data.shape[2] == 1 for layer in self):
            self._viewer.dims.ndisplay = 2
        self._viewer.dims.set_current_step(range(-5, -2), position)
        self._viewer.reset_view()

    def top(self, *types: type) -> Any:
        """The uppermost layer in sight that shows one of these types."""
        found = [layer for layer in self if isinstance(layer.data.stack.like, types)]
        return next((layer for layer in found[::-1] if layer.visible), None)

    def show(self, group: str, shown: list[Planes]) -> None:
        """A layer that shows the same as before is kept, with what the user has set on it."""
        old = {_identity(layer.data): layer for layer in self._groups.get(group, [])}
        kept, active = [], self._viewer.layers.selection.active
        for planes in shown:
            planes.ask = partial(self._fetch, planes)
            if (layer := old.pop(_identity(planes), None)) in self._viewer.layers:
                self._work.cancel(layer.data)
                self._update(layer, planes)
            else:
                layer = self._add(planes)
            kept.append(layer)
        self._groups[group] = kept
        for layer in old.values():
            self._work.cancel(layer.data)
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
        # A brush stays in hand, and a layer's own controls stay at hand.
        active = active if active in self._viewer.layers else self.top(object)
        self._viewer.layers.selection.active = active
        self._show_one_key()

    def clear(self) -> None:
        for group in list(self._groups):
            self.show(group, [])

    def _add(self, planes: Planes) -> Any:
        like, placed = planes.stack.like, placement(planes.stack, planes.slices_mm, planes.step)
        shared = {"name": planes.name, "multiscale": False, "projection_mode": "none", **placed}
        shared["visible"] = not planes.is_secondary
        if isinstance(like, Image | Estimates):
            layer = layers.Image(
                planes, rgb=planes.in_colour, contrast_limits=_limits(planes), **shared
            )
            if isinstance(like, Estimates):
                layer.colormap, layer.opacity = _colours(like, planes.quantity), 0.8
            layer.events.visible.connect(self._show_one_key)
        else:
            layer = layers.Labels(planes, opacity=0.6, colormap=_class_colours(like), **shared)
            layer.editable = False
        above = [index + 1 for index, each in enumerate(self._viewer.layers) if each in list(self)]
        self._viewer.layers.insert(max(above, default=0), layer)
        return layer

    def _update(self, layer: Any, planes: Planes) -> None:
        placed = placement(planes.stack, planes.slices_mm, planes.step)
        layer.data = planes
        for key in ("scale", "translate"):
            if not np.allclose(getattr(layer, key), placed[key]):
                setattr(layer, key, placed[key])
        if isinstance(planes.stack.like, Image):
            _rescale(layer)
        elif not isinstance(planes.stack.like, Estimates):
            layer.colormap, layer.editable = _class_colours(planes.stack.like), False

    def _show_one_key(self, *_: object) -> None:
        top = self.top(Image, Estimates)
        for layer in self:
            if isinstance(layer, layers.Image):
                layer.colorbar.visible = layer is top and not layer.rgb

    def _fetch(self, planes: Planes, wanted: Wanted) -> None:
        def redraw(_: object = None) -> None:
            for layer in (each for each in self if each.data is planes):
                if getattr(planes.stack.like, "kind", None) in _SELF_SCALED:
                    _rescale(layer)
                layer.refresh(extent=False)

        def load(progress: Any) -> None:
            if planes.is_slow and max(map(len, wanted)) == 1:
                planes.load(wanted, progress, roughly=True)
                self._work.post(redraw)
                progress(0, 0)
            planes.load(wanted, progress)

        def give_up() -> None:
            planes.clear(wanted)
            redraw()

        doing = "Computing" if planes.stack.is_computed else "Reading"
        self._work.start(planes, f"{doing} {planes.stack.name}", load, redraw, give_up)


def placement(stack: Stack, slices_mm: Array, step: int = 1) -> dict[str, Any]:
    """Where a stack lies, as keywords for a layer."""
    grid, unit = stack.grid, "mm" if stack.in_mm else "pixel"
    spacing = np.ptp(slices_mm) / max(1, len(slices_mm) - 1) or 1
    return {
        "scale": (1, 1, spacing, *np.nan_to_num(grid.pixel_mm, nan=1) * step),
        "translate": (0, 0, slices_mm[0] if len(slices_mm) > 1 else 0, grid.z_mm[0], grid.x_mm[0]),
        "units": ("pixel", "pixel", unit, unit, unit),
        "axis_labels": AXES,
    }


def label_colours(colours: list[str]) -> Any:
    """A label without a colour is white. napari's direct colour maps take a second to compile."""
    return CyclicLabelColormap(["transparent", *colours, *["white"] * (255 - len(colours))])


def _class_colours(like: Any) -> Any:
    classes = like.classes if isinstance(like, Labels) else ("mask",)
    return label_colours(list(plots.class_colours(classes).values()))


def _identity(planes: Planes) -> tuple[object, ...]:
    return planes.name, type(planes.stack.like), planes.stack.in_mm


def _colours(like: Estimates, quantity: int) -> Any:
    name = (None if quantity else like.colour_map) or "viridis"
    colours = plots.colour_map(name)(np.linspace(0, 1, 256))
    return Colormap(colours, name=f"pacore {name}", nan_color=(0, 0, 0, 0))


def _rescale(layer: Any) -> None:
    low, high = _limits(layer.data)
    if [low, high] == list(layer.contrast_limits):
        return
    reach = layer.contrast_limits_range
    layer.contrast_limits_range = min(low, reach[0]), max(high, reach[1])
    layer.contrast_limits = low, high


def _limits(planes: Planes) -> tuple[float, float]:
    like, values = planes.stack.like, planes.held
    if planes.in_colour or (
        isinstance(like, Estimates) and like.is_fraction and not planes.quantity
    ):
        return 0, 1
    if planes.is_in_db:
        peak_db = float(np.nanmax(values, initial=-200))
        return peak_db - _RANGE_DB, peak_db
    sample = values.ravel()[:: 1 + values.size // 50_000]
    known = sample[np.isfinite(sample)]
    low, high = np.percentile(known, [0.1, 99.9]) if known.size else (0, 1)
    if getattr(like, "kind", None) == "pressure":
        low = 0
    return float(low), float(high if high > low else low + max(1, abs(low)))
