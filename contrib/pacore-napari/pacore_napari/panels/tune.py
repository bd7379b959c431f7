"""Move a recipe's parameters while the picture follows, and save the result."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

import attrs
from qtpy.QtWidgets import QComboBox, QFormLayout, QScrollArea, QWidget

import pacore
from pacore import ChannelData, InputError
from pacore_napari import widgets
from pacore_napari.opened import IMAGING, Opened, needs_imaging
from pacore_napari.panels.controls import Control, control
from pacore_napari.planes import Planes
from pacore_napari.recipe import Recipe
from pacore_napari.session import SCAN, Session
from pacore_napari.stacks import tried_companions
from pacore_napari.widgets import button, label

SPEED = "data.sound_speed_m_s"
_TISSUE_SPEEDS_M_S = (1400, 1650)
_GROUP = "tuned"


class Tune:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.recipes = QComboBox(placeholderText="Choose a recipe")
        self.controls: dict[str, Control] = {}
        self._form = QScrollArea(widgetResizable=True)
        self.save = button(session, "Save as TOML…", self._save)
        self.widget = widgets.column(
            widgets.row(self.recipes, button(session, "Open TOML…", self._open)),
            self._form,
            self.save,
            margin=6,
        )
        self._recipe: Recipe | None = None
        self._is_listed = False
        self._visit: object = None
        #: What the controls said when they were made, and the changes that held by then.
        self._initial: dict[str, Any] = {}
        self._kept: dict[str, Any] = {}
        self._asked: dict[str, Any] = {}
        self.recipes.activated.connect(lambda index: self.choose(self.recipes.itemData(index)))
        session.switched.connect(self._switch)

    def wake(self) -> None:
        """Finding the recipes imports their plugins, so it waits until this tab is first shown."""
        if self.widget.isVisible() and not self._is_listed:
            self._is_listed = True
            self._session.work.start(
                self.recipes, "Finding recipes", lambda _: _untrained(), self._list
            )

    def choose(self, path: Path) -> None:
        self._session.said.emit("", False)
        speed = {key: value for key, value in self._changes.items() if key == SPEED}
        self._session.work.attempt(partial(self._try, Recipe(path, speed), is_new=True))

    @property
    def _changes(self) -> dict[str, Any]:
        return dict(self._recipe.changes) if self._recipe else {}

    def _list(self, paths: list[Path]) -> None:
        for path in paths:
            self.recipes.addItem(path.stem, path)
        self._switch()

    def _switch(self) -> None:
        """The next case is shown by the same settings, once the user has begun to tune."""
        self._session.work.cancel(self)
        opened = self._session.opened
        if opened is None:
            return
        if opened.study.visit is not self._visit:
            self._visit, self._recipe, self.controls = opened.study.visit, None, {}
            self._form.setWidget(QWidget())
            self._show_choice()
        if opened.scan is None:
            return
        if self._recipe and (self._recipe.changes or self._recipe.path.stem != IMAGING):
            self._try(self._recipe, is_new=True)
        elif self._is_listed and needs_imaging(opened.scan) and not opened.study.results:
            self._try(Recipe(pacore.recipes()[IMAGING]), is_new=True)

    def _try(self, recipe: Recipe, *, is_new: bool) -> None:
        session = self._session
        (opened, _), position = session.require(), session.display.position

        def make(_progress: Any) -> tuple[pacore.Model, list[Planes]]:
            return (model := recipe.model()), opened.tried(model, position)

        def deliver(made: tuple[pacore.Model, list[Planes]]) -> None:
            self._recipe = recipe
            if is_new:
                self._build(made[0], opened)
            # Channel data have no picture but this one. An image stays, under what is made of it.
            replaces = opened.study.results is None and opened.ground.is_computed
            session.show(SCAN if replaces else _GROUP, made[1])
            if not is_new:
                session.said.emit("", False)

        session.work.start(self, f"Running {recipe.path.stem}", make, deliver, self._show_choice)

    def _show_choice(self) -> None:
        path = self._recipe and self._recipe.path
        if path and self.recipes.findText(path.stem) < 0:
            self.recipes.addItem(path.stem, path)
        self.recipes.setCurrentIndex(self.recipes.findText(path.stem) if path else -1)

    def _build(self, model: pacore.Model, opened: Opened) -> None:
        form = QFormLayout(holder := QWidget())
        self.controls, self._initial = {}, {}

        def add(address: str, text: str, tip: str, kind: Any, value: Any, ends: Any) -> None:
            made = control(
                address, kind, value, ends, partial(self._session.work.attempt, self._changed)
            )
            made.widget.setToolTip(tip)
            form.addRow(text, made.widget)
            self.controls[address], self._initial[address] = made, made.get()

        header = opened.scan.header if opened.scan else None
        is_channels = isinstance(header, ChannelData)
        if isinstance(header, ChannelData):
            speed_m_s = model.pipeline.data.given.sound_speed_m_s or header.sound_speed_m_s
            add(
                SPEED,
                "sound speed (m/s)",
                "Type one beyond the slider's ends.",
                float,
                speed_m_s,
                _TISSUE_SPEEDS_M_S,
            )
        companions = tried_companions(opened.scan, opened.companions(model)) if opened.scan else {}
        running = (None, *companions, "channels" if is_channels else None)
        for step in (each for each in model.pipeline.steps if each.when in running):
            described, kinds = pacore.describe(step.use), get_type_hints(type(step.stage))
            if described.parameters:
                form.addRow(heading := label(step.name))
                heading.setStyleSheet("font-weight: bold; padding-top: 6px")
                heading.setToolTip(described.summary)
            for each in described.parameters:
                value, tip = getattr(step.stage, each.name), f"{each.help} ({each.type})".strip()
                add(f"{step.name}.{each.name}", each.name, tip, kinds[each.name], value, each.ends)
        self._kept = self._asked = self._changes
        self._form.setWidget(holder)
        self._show_choice()

    def _changed(self) -> None:
        now = {address: each.get() for address, each in self.controls.items()}
        changes = self._kept | {key: now[key] for key in now if now[key] != self._initial[key]}
        if self._recipe and changes != self._asked:  # A field also speaks when it is merely left.
            self._asked = changes
            self._try(attrs.evolve(self._recipe, changes=changes), is_new=False)

    def _open(self) -> None:
        if path := widgets.file_to_open("A pipeline", "*.toml"):
            self.choose(path)

    def _save(self) -> None:
        if self._recipe is None:
            raise InputError("Choose a recipe first.")
        keys = self._session.require()[0].study.keys
        if path := widgets.file_to_save("Save the pipeline", f"my-{self._recipe.path.name}"):
            self._recipe.save(path, keys)
            self._session.said.emit(f"Saved. To use it: pacore run {path} SCANS", False)


def _untrained() -> list[Path]:
    """The recipes that can be run as they are."""
    found = []
    for name, path in sorted(pacore.recipes().items()):
        with suppress(InputError), pacore.collecting_notes():
            pacore.load(name)
            found.append(path)
    return found
