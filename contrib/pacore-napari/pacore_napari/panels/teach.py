"""A tissue map that is learned from the strokes so far."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox

import pacore
from pacore import Array, Image, InputError, Regions
from pacore_napari import stacks, widgets
from pacore_napari.files import replace
from pacore_napari.opened import Opened
from pacore_napari.panels.brushes import Brushes
from pacore_napari.planes import Planes, Position, planes_of
from pacore_napari.session import Session
from pacore_napari.stacks import Stack
from pacore_napari.widgets import button, label

RECIPE = "tissue-map"
_GROUP = "taught"


class Teach:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.brushes = Brushes(session)
        self.is_on = QCheckBox("Show the map", checked=True)
        self.status = label()
        self.save = button(session, "Save as a model…", self._save)
        self.widget = widgets.column(
            label(
                "Add two or more classes, and paint a stroke on each. The map follows. Where it is "
                "wrong, or empty because the tissue is like none of yours, paint there too."
            ),
            self.brushes.widget,
            self.is_on,
            self.status,
            self.save,
            None,
            margin=6,
        )
        self._taught: Array | None = None
        self._soon = QTimer(self.widget, singleShot=True)  # Once the stroke is on the layer.
        self._soon.timeout.connect(lambda: session.work.attempt(self.learn))
        self.is_on.clicked.connect(self._forget)
        session.marked.connect(lambda: self._soon.start())
        session.switched.connect(self._forget)

    def wake(self) -> None:
        self._soon.start()

    def learn(self) -> None:
        """Once it has been begun, the map follows the strokes from any tab."""
        session = self._session
        is_wanted = self.is_on.isChecked() and (self.widget.isVisible() or self._taught is not None)
        if not (is_wanted and session.marking and session.marking.painted is not None):
            return
        if np.array_equal(session.marking.painted, self._taught):  # type: ignore[arg-type]
            return
        opened, truth = self._truth()
        self._taught, position = session.marking.painted.copy(), session.display.position
        assert truth.picture is not None
        if len(np.unique(truth.picture[truth.picture > 0])) < 2:
            session.work.cancel(self)
            session.show(_GROUP, [])
            self.status.setText("Paint a stroke of a second class.")
            return
        session.work.start(self, "Learning", lambda _: _map(opened, truth, position), self._show)

    def _truth(self) -> tuple[Opened, Regions]:
        opened, marking = self._session.require()
        scan = opened.scan
        if (
            scan is None
            or not isinstance(scan.header, Image)
            or scan.header.sizes["wavelength"] < 2
        ):
            raise InputError("Teach needs a cube: an image with two or more bands.")
        if marking.painted is None or opened.ground.grid.shape != scan.header.values.shape[2:]:
            raise InputError("Open the cube itself, and paint two or more classes on it.")
        if marking.painted.max() > len(marking.classes):
            raise InputError(f"The painted label {marking.painted.max()} has no name. Add a class.")
        picture = marking.painted if len(marking.painted) > 1 else marking.painted[0]
        return opened, Regions(picture=picture.copy(), classes=marking.classes)

    def _show(self, shown: list[Planes]) -> None:
        self._session.show(_GROUP, shown)
        self._session.said.emit("", False)
        labels: Any = shown[0].stack.like
        self.status.setText(f"{np.mean(labels.values > 0):.0%} of the pixels have a class.")

    def _forget(self, *_: object) -> None:
        self._taught = None
        self._session.work.cancel(self)
        self._session.show(_GROUP, [])
        self.status.clear()
        self._soon.start()

    def _save(self) -> None:
        opened, truth = self._truth()
        if path := widgets.file_to_save("Save the model", "model.npz"):
            said = f"Saved. For new scans: pacore apply {path} SCANS"
            self._session.work.start(
                self.save,
                "Training on the whole scan",
                lambda _: _train(opened, truth, path),
                lambda _: self._session.said.emit(said, False),
            )


def _map(opened: Opened, truth: Regions, position: Position) -> list[Planes]:
    """From the frames that were painted on, thinned if they are large."""
    scan, painted = opened.scan, truth.picture
    assert scan is not None
    assert painted is not None
    step = stacks.thinning(scan.header)
    planes = painted.reshape(-1, *painted.shape[-2:])[:, ::step, ::step]
    is_by_frame = len(planes) > len(opened.ground.slices_mm)
    frames = [
        n if is_by_frame else opened.ground.frame_at(position[0], n) for n in range(len(planes))
    ]
    cases = [
        pacore.Case(
            id=f"frame {frame}",
            data=stacks.tried_frame(scan, frame),
            truth=Regions(picture=plane, classes=truth.classes),
            companions=stacks.tried_companions(scan, opened.case.companions),
        )
        for frame, plane in zip(frames, planes, strict=True)
        if plane.any()
    ]
    learned = opened.tried(pacore.fit(RECIPE, cases), position)[-1].stack
    return planes_of([_numbered(learned, truth.classes)], opened.extent, position)


def _numbered(stack: Stack, classes: Sequence[str]) -> Stack:
    """With the classes that have no stroke yet, so that the colours are those of the brushes."""
    labels: Any = stack.like
    like = labels.renumbered(tuple(sorted(classes, key=pacore.natural_order)))
    numbers = np.array([0, *map(like.number, labels.classes)])
    return attrs.evolve(
        stack, name="tissue map", like=like, values=lambda *part: numbers[stack.values(*part)]
    )


def _train(opened: Opened, truth: Regions, path: Path) -> None:
    keys = {f"data.{key}": value for key, value in opened.study.keys_of(opened.case).items()}
    columns = {key: text for key, text in opened.case.columns.items() if key != "split"}
    case = attrs.evolve(opened.case, truth=truth, columns=columns)
    replace(path, pacore.fit(RECIPE, case, set=keys).save)
