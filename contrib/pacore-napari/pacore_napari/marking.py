"""The two layers that the user marks on: drawn regions, and painted classes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from napari import layers

from pacore import Array, InputError, Outline, Regions, class_key, natural_order, plots
from pacore_napari.display import label_colours, placement
from pacore_napari.marks import Marks
from pacore_napari.study import REGIONS, TRUTH

TOOLS = {"Freehand": "add_polygon_lasso", "Polygon": "add_polygon", "Ellipse": "add_ellipse"}
_MOST_CLASSES = 255
_EDGE = "#ffe14d"
#: The width of the one band that a layer of marks has, so that they show at every wavelength.
_ALL_BANDS = 100_000


class Marking:
    """A layer is made once it is needed. It keeps its marks even if it is taken out of view."""

    def __init__(
        self,
        viewer: Any,
        opened: Mapping[str, Marks | str],
        classes: Sequence[str],
        on_change: Callable[[], object],
    ) -> None:
        """`classes` are offered even where this case has none of them."""
        self._viewer, self._opened, self._on_change = viewer, opened, on_change
        self._layers: dict[str, Any] = {}
        found = {name: each.outlines for name, each in opened.items() if isinstance(each, Marks)}
        self.classes = list(dict.fromkeys([*classes, *(o.label for o in found.get(TRUTH, ()))]))
        if found.get(TRUTH):
            self.layer(TRUTH).contour = 2  # So as not to hide the picture, until they are edited.
        if found.get(REGIONS):
            self.layer(REGIONS)
        self._saved = self._state()

    @property
    def painted(self) -> Array | None:
        """`[plane, z, x]`"""
        layer = self._layers.get(TRUTH)
        return None if layer is None else layer.data.reshape(-1, *layer.data.shape[-2:])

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
        return {column: self._to_save(column) for column in self.changed}

    @property
    def changed(self) -> list[str]:
        now = self._state()
        return [column for column in now if now[column] != self._saved[column]]

    def note_saved(self) -> None:
        self._saved = self._state()

    def marks(self, column: str) -> Marks:
        """Those that were opened."""
        if isinstance(opened := self._opened[column], str):
            raise InputError(f"This case's {column} cannot be edited here. {opened}")
        return opened

    def chosen_region(self) -> Outline | None:
        """The region that is selected, if one is."""
        layer = self._layers.get(REGIONS)
        if layer is None or len(layer.selected_data) != 1 or layer not in self._viewer.layers:
            return None
        (index,) = layer.selected_data
        name, corners = str(layer.features["name"].iloc[index]), layer.data[index]
        if len(corners) < 3:
            return None
        return self.marks(REGIONS).drawn(name, layer.shape_type[index], corners)

    def layer(self, column: str) -> Any:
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

    def _to_save(self, column: str) -> Regions:
        if column == TRUTH and self.painted is not None:
            return self.marks(TRUTH).repainted(self.painted, self.classes)
        layer = self._layers[REGIONS]
        names = map(str, layer.features["name"])
        return self.marks(REGIONS).redrawn(zip(names, layer.shape_type, layer.data, strict=True))

    def _colormap(self) -> Any:
        return label_colours(list(map(self.colours.__getitem__, self.classes)))

    def _classes(self) -> Any:
        marks = self.marks(TRUTH)
        layer = layers.Labels(
            marks.painting(self.classes).reshape(marks.shape),
            name="classes",
            colormap=self._colormap(),
            opacity=1,
            **_placement(marks),
        )
        layer.brush_size = max(2, max(marks.on.grid.shape) // 60)
        layer.events.paint.connect(lambda _event: self._on_change())
        layer.events.set_data.connect(lambda _event: self._on_change())  # Undo says no more.
        return layer

    def _regions(self) -> Any:
        marks = self.marks(REGIONS)
        shapes = list(marks.shapes())
        layer = layers.Shapes(
            [corners for _, corners in shapes],
            shape_type="polygon",
            ndim=len(marks.shape),
            name="regions",
            features={"name": np.array([name for name, _ in shapes], object)},
            feature_defaults={"name": "region"},
            text={"string": "{name}", "color": _EDGE, "size": 11},
            face_color="transparent",
            edge_color=_EDGE,
            edge_width=min(marks.on.grid.shape) / 200,
            opacity=1,
            **_placement(marks),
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


def _placement(marks: Marks) -> dict[str, Any]:
    placed = placement(marks.on, marks.on.slices_mm)
    frame, _band, *space = placed["scale"]
    placed["scale"] = frame, _ALL_BANDS, *space
    return {key: values[-len(marks.shape) :] for key, values in placed.items()}
