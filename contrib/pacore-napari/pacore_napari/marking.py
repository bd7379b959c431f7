"""The two layers that the user marks on: drawn regions, and painted classes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from napari import layers

from pacore import Array, InputError, Outline, Regions, class_key, natural_order, plots
from pacore_napari import marks
from pacore_napari.display import label_colours, placement
from pacore_napari.stacks import Stack
from pacore_napari.study import REGIONS, TRUTH

TOOLS = {"Freehand": "add_polygon_lasso", "Polygon": "add_polygon", "Ellipse": "add_ellipse"}
_MOST_CLASSES = 255
_EDGE = "#ffe14d"


class Marking:
    """A layer is made once it is needed. It keeps its marks even if it is taken out of view."""

    def __init__(
        self,
        viewer: Any,
        ground: Stack,
        outlines: Mapping[str, Sequence[Outline]],
        classes: Sequence[str],
        on_change: Callable[[], object],
    ) -> None:
        """`classes` are offered even where this case has none of them."""
        self._viewer, self.ground, self._on_change = viewer, ground, on_change
        self._columns, self._ndim = set(outlines), 3 if len(ground.slices_mm) > 1 else 2
        self._layers: dict[str, Any] = {}
        self.classes = list(dict.fromkeys([*classes, *(o.label for o in outlines.get(TRUTH, ()))]))
        if truth := outlines.get(TRUTH):
            self.layer(TRUTH).data = marks.painted(truth, self.classes, ground)
            self.layer(TRUTH).contour = 2  # So as not to hide the picture, until they are edited.
        for outline in outlines.get(REGIONS, ()):
            for corners in marks.corners_of(outline, ground):
                self.name_next_region(outline.label)
                self.layer(REGIONS).add_polygons([corners])
        self._saved = self._state()

    @property
    def painted(self) -> Array | None:
        return self._layers[TRUTH].data if TRUTH in self._layers else None

    @property
    def is_drawing(self) -> bool:
        return REGIONS in self._layers and self._layers[REGIONS].mode in TOOLS.values()

    @property
    def colours(self) -> dict[str, str]:
        """As in a map that is learned from them, which sorts the classes."""
        return plots.class_colours(sorted(self.classes, key=natural_order))

    @property
    def unsaved(self) -> dict[str, Regions]:
        """The marks that differ from those in the files, by the manifest's column."""
        return {column: self.regions(column) for column in self.changed}

    @property
    def changed(self) -> list[str]:
        now = self._state()
        return [column for column in now if now[column] != self._saved[column]]

    def note_saved(self) -> None:
        self._saved = self._state()

    def regions(self, column: str) -> Regions:
        layer, ground = self.layer(column), self.ground
        if column == TRUTH:
            return Regions(outlines=marks.traced(layer.data, self.classes, ground.grid, ground))
        shapes = zip(layer.features["name"], layer.shape_type, layer.data, strict=True)
        return Regions(outlines=[marks.drawn(str(n), kind, c, ground) for n, kind, c in shapes])

    def chosen_region(self) -> Outline | None:
        """The region that is selected, if one is."""
        layer = self._layers.get(REGIONS)
        if layer is None or len(layer.selected_data) != 1 or layer not in self._viewer.layers:
            return None
        (index,) = layer.selected_data
        name, corners = str(layer.features["name"].iloc[index]), layer.data[index]
        return (
            marks.drawn(name, layer.shape_type[index], corners, self.ground)
            if len(corners) > 2
            else None
        )

    def layer(self, column: str) -> Any:
        if column not in self._columns:
            raise InputError(f"This case's {column} file could not be opened, so it is not edited.")
        if column not in self._layers:
            self._layers[column] = self._classes() if column == TRUTH else self._regions()
        if self._layers[column] not in self._viewer.layers:
            self._viewer.layers.append(self._layers[column])
        return self._layers[column]

    def take_up(self, column: str, tool: str) -> None:
        """Put a brush, an eraser or a shape in the user's hand."""
        layer = self.layer(column)
        self._viewer.dims.ndisplay, layer.visible = 2, True
        self._viewer.layers.selection.active = layer
        layer.mode = tool
        if column == TRUTH:
            layer.contour = 0

    def paint(self, name: str) -> None:
        """Take up the brush for this class, which is added if it is new."""
        layer, keys = self.layer(TRUTH), [class_key(each) for each in self.classes]
        if not class_key(name):
            raise InputError("Type the name of a class first.")
        if class_key(name) not in keys:
            if len(keys) == _MOST_CLASSES:
                raise InputError(f"There can be {_MOST_CLASSES} classes at most.")
            self.classes.append(name.strip())
            keys.append(class_key(name))
            layer.colormap = self._colormap()
        layer.selected_label = keys.index(class_key(name)) + 1
        self.take_up(TRUTH, "paint")

    def name_next_region(self, name: str) -> None:
        layer = self.layer(REGIONS)
        layer.selected_data = set()
        layer.current_properties = {"name": [name]}

    def rename_chosen(self, name: str) -> None:
        layer = self.layer(REGIONS)
        if not layer.selected_data:
            raise InputError("Select a region in the picture first.")
        layer.current_properties = {"name": [name]}

    def remove(self) -> None:
        for layer in self._layers.values():
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def _colormap(self) -> Any:
        return label_colours([self.colours[name] for name in self.classes] or ["white"])

    def _classes(self) -> Any:
        layer = layers.Labels(
            marks.painted([], [], self.ground),
            name="classes",
            colormap=self._colormap(),
            opacity=1,
            **placement(self.ground, self.ground.slices_mm, ndim=self._ndim),
        )
        layer.brush_size = max(2, max(self.ground.grid.shape) // 60)
        layer.events.paint.connect(lambda _event: self._on_change())
        layer.events.set_data.connect(lambda _event: self._on_change())  # Undo says no more.
        return layer

    def _regions(self) -> Any:
        layer = layers.Shapes(
            ndim=self._ndim,
            name="regions",
            features={"name": np.empty(0, object)},
            feature_defaults={"name": "region"},
            text={"string": "{name}", "color": _EDGE, "size": 11},
            face_color="transparent",
            edge_color=_EDGE,
            edge_width=max(self.ground.grid.shape) / 300,
            opacity=1,
            **placement(self.ground, self.ground.slices_mm, ndim=self._ndim),
        )
        layer.events.highlight.connect(lambda _event: self._on_change())
        return layer

    def _state(self) -> dict[str, object]:
        painted, shapes = self.painted, self._layers.get(REGIONS)
        where = np.empty(0, int) if painted is None else np.flatnonzero(painted)
        strokes = [] if painted is None or not where.size else [where, painted.ravel()[where]]
        drawn = zip(shapes.features["name"], shapes.data, strict=True) if shapes else ()
        return {
            TRUTH: [each.tobytes() for each in strokes],
            REGIONS: [(name, corners.tobytes()) for name, corners in drawn],
        }
